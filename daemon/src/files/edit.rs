//! Replaces exact text and keeps every other byte.

use std::io::Read;
use std::path::Path;

use memchr::{memchr, memmem, memrchr};

use super::{Refusal, open, write};
use crate::protocol::{EDIT_FILE_BYTES, Outcome, WRITE_BYTES};

pub(super) fn edit(path: &Path, old: &str, new: &str, all: bool) -> Result<Outcome, Refusal> {
    if old.len() + new.len() > WRITE_BYTES {
        return Err(Refusal::TooMuchText);
    }
    let mut file = Vec::new();
    open(path)?.take(EDIT_FILE_BYTES + 1).read_to_end(&mut file)?;
    let (edited, replacements) = substitute(within_limit(&file)?, old, new, all)?;
    write::replace(path, &edited)?;
    Ok(Outcome::Edited { replacements })
}

fn within_limit(file: &[u8]) -> Result<&[u8], Refusal> {
    if file.len() as u64 > EDIT_FILE_BYTES { Err(Refusal::TooLarge) } else { Ok(file) }
}

fn substitute(file: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, u64), Refusal> {
    if old.is_empty() {
        return Err(Refusal::EmptyOld);
    }
    if old == new {
        return Err(Refusal::NoChange);
    }
    // Whoever spells out a carriage return means it, and may be changing the line endings.
    let view = if old.contains('\r') { View::exact(file) } else { View::with_lf_endings(file) };
    let finder = memmem::Finder::new(old);
    let first = finder.find(&view.text).ok_or(Refusal::NoMatch)?;
    // Searching from the next byte also notices a second match that overlaps the first.
    if !all && finder.find(&view.text[first + 1..]).is_some() {
        return Err(Refusal::Ambiguous(finder.find_iter(&view.text).count().max(2)));
    }

    let new_with_crlf = new.replace("\r\n", "\n").replace('\n', "\r\n");
    let mut edited = Vec::with_capacity(file.len());
    let (mut copied, mut replacements) = (0, 0);
    let last_newline = memrchr(b'\n', &view.text).unwrap_or(0);
    let mut line_end = 0;
    for start in finder.find_iter(&view.text) {
        // New lines end as the match's own line does. Many matches may share one enormous line.
        if line_end <= start && line_end < last_newline {
            line_end = memchr(b'\n', &view.text[start..]).map_or(last_newline, |distance| start + distance);
        }
        let new = if view.was_crlf(line_end) { &new_with_crlf } else { new };
        edited.extend_from_slice(&file[copied..view.offset_in_file(start)]);
        edited.extend_from_slice(new.as_bytes());
        within_limit(&edited)?;
        copied = view.offset_in_file(start + old.len());
        replacements += 1;
    }
    edited.extend_from_slice(&file[copied..]);
    if within_limit(&edited)? == file {
        return Err(Refusal::NoChange);
    }
    Ok((edited, replacements))
}

/// The text that is searched, and the way back from it to the file.
struct View {
    text: Vec<u8>,
    /// Where `text` has a line feed whose carriage return was left out, in order.
    shortened: Vec<usize>,
}

impl View {
    fn exact(file: &[u8]) -> Self {
        Self { text: file.to_vec(), shortened: Vec::new() }
    }

    fn with_lf_endings(file: &[u8]) -> Self {
        let mut view = Self { text: Vec::with_capacity(file.len()), shortened: Vec::new() };
        let mut copied = 0;
        for carriage_return in memmem::find_iter(file, "\r\n") {
            view.text.extend_from_slice(&file[copied..carriage_return]);
            view.shortened.push(view.text.len());
            copied = carriage_return + 1;
        }
        view.text.extend_from_slice(&file[copied..]);
        view
    }

    fn was_crlf(&self, newline: usize) -> bool {
        self.shortened.binary_search(&newline).is_ok()
    }

    fn offset_in_file(&self, offset: usize) -> usize {
        offset + self.shortened.partition_point(|newline| *newline < offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(file: &str, old: &str, new: &str) -> String {
        String::from_utf8(substitute(file.as_bytes(), old, new, true).unwrap().0).unwrap()
    }

    #[test]
    fn bytes_outside_the_match_are_kept() {
        let (edited, count) = substitute(b"\xef\xbb\xbfa \xff\0 old\r\nb\n", "old", "新", false).unwrap();
        assert_eq!((edited, count), ([b"\xef\xbb\xbfa \xff\0 ", "新\r\nb\n".as_bytes()].concat(), 1));
    }

    #[test]
    fn lf_text_matches_a_crlf_file_which_stays_crlf() {
        assert_eq!(edited("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz"), "x\r\ny\r\nz\r\nc\r\n");
        assert_eq!(edited("a\r\nb\r\n", "\nb\n", "\n"), "a\r\n");
        assert_eq!(edited("a\r\nb", "b", "b\nc"), "a\r\nb\r\nc");
        assert_eq!(edited("a\r\na\na\r\n", "a", "1\n2"), "1\r\n2\r\n1\n2\n1\r\n2\r\n");
    }

    #[test]
    fn spelling_out_a_carriage_return_changes_line_endings() {
        assert_eq!(edited("a\r\nb\r\n", "\r\n", "\n"), "a\nb\n");
    }

    #[test]
    fn doubtful_edits_are_refused() {
        let refusal = |file: &str, old, new| substitute(file.as_bytes(), old, new, false).unwrap_err();
        assert!(matches!(refusal("a a a", "a", "b"), Refusal::Ambiguous(3)));
        assert!(matches!(refusal("aaa", "aa", "b"), Refusal::Ambiguous(2)));
        assert!(matches!(refusal("a", "b", "c"), Refusal::NoMatch));
        assert!(matches!(refusal("a", "", "c"), Refusal::EmptyOld));
        assert!(matches!(refusal("a", "a", "a"), Refusal::NoChange));
        assert!(matches!(refusal("a\r\n", "a\n", "a\r\n"), Refusal::NoChange));
    }

    #[test]
    fn replacing_all_cannot_grow_a_file_without_bound() {
        let grown = substitute(&[b'a'; 100_000], "a", &"b".repeat(100_000), true);
        assert!(matches!(grown, Err(Refusal::TooLarge)));
    }
}
