//! Cutting and cleaning text without splitting a character.

use std::borrow::Cow;

/// Postgres text cannot hold NUL, which is the one character that Rust strings can and it cannot.
pub fn storable(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

/// The first `bytes` bytes or fewer.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The last `bytes` bytes or fewer.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Of a script that is written without spaces, or in whole syllables.
pub(crate) fn is_dense(c: char) -> bool {
    c >= '\u{2e80}' && c.is_alphabetic()
}

/// Whether a line of Markdown is someone else's words.
pub fn is_quoted(line: &str) -> bool {
    line.trim_start().starts_with('>')
}

/// Each keeps its closing mark and the space before it.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let ends = |(at, c): &(usize, char)| {
            "。！？".contains(*c) || (".!?".contains(*c) && rest[at + 1..].starts_with(' '))
        };
        let end = rest.char_indices().find(ends).map_or(rest.len(), |(at, c)| at + c.len_utf8());
        let sentence;
        (sentence, rest) = rest.split_at(end);
        (end > 0).then_some(sentence)
    })
}

/// In a code block that the text cannot close.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// About how many words a reader sees. Chinese and Japanese have no spaces, and about two characters to a word.
pub fn words(text: &str) -> usize {
    let spaced = text
        .split(|c: char| c.is_whitespace() || is_dense(c))
        .filter(|word| word.contains(char::is_alphanumeric));
    // No word is this long, so nothing long passes for one.
    spaced.map(|word| word.len().div_ceil(100)).sum::<usize>()
        + text.chars().filter(|c| is_dense(*c)).count().div_ceil(2)
}

/// `text`, or as much of its start as has `limit` words.
pub fn brief(text: &str, limit: usize) -> Cow<'_, str> {
    if words(text) <= limit {
        return text.into();
    }
    let ends: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
    let fitting = ends.partition_point(|end| words(&text[..*end]) <= limit);
    format!("{}…", text[..ends[fitting - 1]].trim_end()).into()
}

/// One line of at most `chars` characters that is safe to print in a terminal or a table.
pub fn line(text: &str, chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut spaced = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(chars).collect();
    if spaced.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("字体设置", 7), "字体");
        assert_eq!(tail("字体设置", 7), "设置");
        assert_eq!((head("ab", 9), tail("ab", 9)), ("ab", "ab"));
    }

    #[test]
    fn a_line_has_no_breaks_or_escapes() {
        assert_eq!(line(" fix\r\n the\0\u{1b}[0m test ", 80), "fix the [0m test");
        assert_eq!(line("字体设置", 4), "字体设置");
        assert_eq!(line("字体设置", 3), "字体…");
    }
}
