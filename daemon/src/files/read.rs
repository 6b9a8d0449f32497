//! Reads a window of lines, or an image, in bounded memory and time.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::{Refusal, open};
use crate::protocol::{IMAGE_BYTES, Outcome, READ_BYTES, image_type};

/// Like git, call a file binary when there is a NUL this early in it.
const SNIFF_BYTES: usize = 8 * 1024;
/// Other file operations wait while lines are skipped.
const SCAN_BYTES: u64 = 1024 * 1024 * 1024;
const CUT_NOTICE: &[u8] = b"\n[This line is too long and was cut here. Use a command to see the rest.]\n";

pub(super) fn read(path: &Path, first_line: u64, max_lines: u64) -> Result<Outcome, Refusal> {
    window(open(path)?, first_line.max(1), max_lines.max(1))
}

fn window(file: impl Read, first_line: u64, max_lines: u64) -> Result<Outcome, Refusal> {
    let mut reader = BufReader::with_capacity(SNIFF_BYTES, file).take(SCAN_BYTES);
    if image_type(reader.fill_buf()?).is_some() {
        let mut content = Vec::new();
        reader.take(IMAGE_BYTES as u64 + 1).read_to_end(&mut content)?;
        return (content.len() <= IMAGE_BYTES)
            .then(|| Outcome::Image { content: content.into() })
            .ok_or(Refusal::LargeImage);
    }
    if reader.fill_buf()?.contains(&0) {
        return Err(Refusal::Binary);
    }
    let mut line = 1;
    while line < first_line && reader.skip_until(b'\n')? > 0 {
        line += 1;
    }
    if reader.limit() == 0 {
        return Err(Refusal::TooFar);
    }
    if first_line > 1 && reader.fill_buf()?.is_empty() {
        return Err(Refusal::PastEnd { lines: line - 1, wanted: first_line });
    }

    reader.set_limit(SCAN_BYTES);
    let mut content = Vec::new();
    while line - first_line < max_lines {
        let whole_lines = content.len();
        let one_too_many = (READ_BYTES - whole_lines + 1) as u64;
        if reader.by_ref().take(one_too_many).read_until(b'\n', &mut content)? == 0 {
            break;
        }
        if content.len() > READ_BYTES && whole_lines > 0 {
            content.truncate(whole_lines);
            return Ok(Outcome::Read { content: content.into(), next_line: Some(line) });
        }
        line += 1;
        if content.len() > READ_BYTES {
            if !content.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }
            cut(&mut content);
            break;
        }
    }
    let next_line = (!reader.fill_buf()?.is_empty()).then_some(line);
    Ok(Outcome::Read { content: content.into(), next_line })
}

fn cut(line: &mut Vec<u8>) {
    let room = READ_BYTES - CUT_NOTICE.len();
    let starts_character = |index: &usize| line[*index] & 0b1100_0000 != 0b1000_0000;
    line.truncate((room - 3..=room).rfind(starts_character).unwrap_or(room));
    line.extend_from_slice(CUT_NOTICE);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(file: &str, first_line: u64, max_lines: u64) -> (String, Option<u64>) {
        match window(file.as_bytes(), first_line, max_lines).unwrap() {
            Outcome::Read { content, next_line } => (String::from_utf8(content.into()).unwrap(), next_line),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_window_says_where_to_go_on() {
        assert_eq!(lines("a\nb\nc", 2, 1), ("b\n".into(), Some(3)));
        assert_eq!(lines("a\nb\nc", 2, u64::MAX), ("b\nc".into(), None));
        assert_eq!(lines("a\nb\n", 1, 2), ("a\nb\n".into(), None));
        assert_eq!(lines("", 1, 10), (String::new(), None));
    }

    #[test]
    fn following_next_line_yields_the_whole_file() {
        let file: String = (0..30_000).map(|number| format!("第 {number} 行\n")).collect();
        let (mut seen, mut next) = (String::new(), Some(1));
        while let Some(first_line) = next {
            let (content, next_line) = lines(&file, first_line, u64::MAX);
            assert!(content.len() <= READ_BYTES);
            seen.push_str(&content);
            next = next_line;
        }
        assert!(seen == file);
    }

    #[test]
    fn an_enormous_line_is_cut_between_characters() {
        for long in ["字".repeat(READ_BYTES), format!("x{}", "字".repeat(READ_BYTES)), "x".repeat(READ_BYTES)]
        {
            let (content, next_line) = lines(&format!("{long}\nlast\n"), 1, 10);
            assert!(content.len() <= READ_BYTES && content.contains("was cut here"));
            assert_eq!(next_line, Some(2));
        }
    }

    #[test]
    fn a_line_past_the_end_is_refused_with_the_length() {
        for (file, wanted) in [("a\nb\n", 3), ("a\nb", 3), ("a\nb", u64::MAX)] {
            assert!(matches!(window(file.as_bytes(), wanted, 1), Err(Refusal::PastEnd { lines: 2, .. })));
        }
    }
}
