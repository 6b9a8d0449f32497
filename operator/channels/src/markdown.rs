//! Making a model's text safe to post.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};
use superagent_domain::{OutboxId, text};

const MARKER_START: &str = "<!-- superagent:";
/// A zero-width space. It ends a mention, and nobody sees it.
const BREAK: char = '\u{200b}';

pub(crate) fn marker(id: &OutboxId) -> String {
    format!("{MARKER_START}{id} -->")
}

/// `body` as it is posted: it notifies no team, and its only marker is that of `id`.
pub(crate) fn marked(body: &str, id: &OutboxId) -> String {
    let body = text::storable(body).replace(MARKER_START, &format!("<!-- superagent{BREAK}:"));
    let mut post = without_team_mentions(body.trim_end()) + "\n\n";
    let end = post.len();
    post += &marker(id);
    // The marker would show inside a code block that was never closed.
    if let Some(open) = code_ranges(&post).pop().filter(|code| code.contains(&end)) {
        let fence: String = post[open].trim_start().chars().take_while(|c| "`~".contains(*c)).collect();
        post.insert_str(end - 1, &(fence + "\n"));
    }
    post
}

/// Code and links are left alone: they notify nobody, and `@scope/package` must survive being copied.
pub(crate) fn without_team_mentions(text: &str) -> String {
    let mut code = code_ranges(text).into_iter().peekable();
    let mut safe = String::with_capacity(text.len());
    let (mut copied, mut word) = (0, 0);
    for (at, c) in text.char_indices() {
        if c.is_whitespace() || "()<>[]\"`|".contains(c) {
            word = at + c.len_utf8();
        }
        let Some(name) = after_at_sign(&text[at..]) else { continue };
        while code.next_if(|range| range.end <= at).is_some() {}
        let in_code = code.peek().is_some_and(|range| range.contains(&at));
        if !in_code && !is_path_of_link(&text[word..at]) && could_name_a_team(name) {
            let end = text.len() - name.len();
            safe.push_str(&text[copied..end]);
            safe.push(BREAK);
            copied = end;
        }
    }
    safe + &text[copied..]
}

fn code_ranges(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter();
    let code = events.filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    code.map(|(_, range)| range).collect()
}

/// Mentions are found after rendering, so a character reference is as good as the sign.
fn after_at_sign(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix('@').or_else(|| text.strip_prefix("&commat;")) {
        return Some(rest);
    }
    let number = text.strip_prefix("&#")?;
    let (digits, at_sign) = number.strip_prefix(['x', 'X']).map_or((number, "64"), |hex| (hex, "40"));
    let rest = digits.trim_start_matches('0').strip_prefix(at_sign)?;
    Some(rest.strip_prefix(';').unwrap_or(rest))
}

/// The slash, or any letter before it, may be written as an escape or a reference too.
fn could_name_a_team(name: &str) -> bool {
    name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c))
        .starts_with(['/', '\\', '&'])
}

fn is_path_of_link(before: &str) -> bool {
    let host = before.strip_prefix("https://").or_else(|| before.strip_prefix("http://"));
    host.is_some_and(|host| host.starts_with(|c: char| c.is_ascii_alphanumeric()) && host.ends_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_is_never_mentioned() {
        for text in [
            "@acme/core",
            "请@acme/core看",
            "_@acme/core_",
            "&#64;acme/core",
            "&#x040;acme/core",
            "&commat;acme/core",
            "@acme\\/core",
            "@acme&#47;core",
            "` @acme/core",
            "<div>\n```\n@acme/core\n```",
            "[x](https://example.com/)@acme/core",
        ] {
            let safe = without_team_mentions(text);
            assert!(safe.contains("\u{200b}acme"), "{text}");
            assert_eq!(safe.replace(BREAK, ""), text);
        }
    }

    #[test]
    fn people_code_and_links_are_left_alone() {
        for text in [
            "@maintainer, see a/b",
            "`npm i @types/node`",
            "1. Run:\n   ```\n   npm i @types/node\n   ```",
            "[types](https://example.com/package/@types/node)",
        ] {
            assert_eq!(without_team_mentions(text), text);
        }
    }

    #[test]
    fn a_marker_cannot_be_forged() {
        let (id, other) = (OutboxId::generate(), OutboxId::generate());
        let post = marked(&format!("{}\n`{0}` <!--", marker(&other)), &id);
        assert!(post.ends_with(&marker(&id)) && !post.contains(&marker(&other)), "{post}");
    }

    #[test]
    fn an_open_code_block_is_closed_before_the_marker() {
        let id = OutboxId::generate();
        assert_eq!(marked("````sh\nls\n", &id), format!("````sh\nls\n````\n\n{}", marker(&id)));
        assert_eq!(marked("```\nls\n```", &id), format!("```\nls\n```\n\n{}", marker(&id)));
    }
}
