//! Hides known secrets and common token shapes. The operator and the daemon share it.

mod shapes;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use memchr::memmem;

pub const MARK: &str = "[redacted]";
/// A shorter value would be found in ordinary text.
const SHORTEST_SECRET: usize = 8;
/// At a cut, less than this of a secret says next to nothing.
const SHORTEST_PART: usize = 6;

/// The default knows no secret, and hides only shapes.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Redactor {
    spellings: Vec<Vec<u8>>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MARK)
    }
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets = secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
        let secrets = secrets.flat_map(|secret| [Some(secret.to_owned()), password_in(secret)]).flatten();
        let mut spellings: Vec<Vec<u8>> =
            secrets.flat_map(|secret| spellings(&secret)).map(String::into_bytes).collect();
        spellings.sort();
        spellings.dedup();
        Self { spellings }
    }

    pub fn bytes<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        self.excerpt(content, false, false)
    }

    pub fn text(&self, text: &mut String) {
        if let Cow::Owned(hidden) = self.bytes(text.as_bytes()) {
            *text = String::from_utf8_lossy(&hidden).into_owned();
        }
    }

    /// For a piece of something longer, where a known secret may be cut in two.
    pub fn excerpt<'a>(&self, content: &'a [u8], cut_before: bool, cut_after: bool) -> Cow<'a, [u8]> {
        let mut found: Vec<Range<usize>> = self.known(content).chain(shapes::find(content)).collect();
        let ending = if cut_before {
            self.longest_part(|secret, n| content.starts_with(&secret[secret.len() - n..]))
        } else {
            0
        };
        let beginning = if cut_after { self.beginning_at_end(content) } else { 0 };
        let parts = [0..ending, content.len() - beginning..content.len()];
        found.extend(parts.into_iter().filter(|part| part.len() >= SHORTEST_PART));
        if found.is_empty() {
            return content.into();
        }
        found.sort_by_key(|range| range.start);
        let (mut hidden, mut done) = (Vec::with_capacity(content.len()), 0);
        for range in found {
            if range.start >= done {
                hidden.extend([&content[done..range.start], MARK.as_bytes()].concat());
            }
            // Later lines keep their numbers.
            hidden.extend(
                content[range.start.max(done).min(range.end)..range.end]
                    .iter()
                    .filter(|byte| **byte == b'\n'),
            );
            done = done.max(range.end);
        }
        hidden.extend(&content[done..]);
        hidden.into()
    }

    /// Overwrites known secrets with asterisks. The length stays, and shapes are left alone, so a download stays whole.
    pub fn mask(&self, content: &mut [u8]) {
        let found: Vec<_> = self.known(content).collect();
        found.into_iter().for_each(|range| content[range].fill(b'*'));
    }

    fn known<'a>(&'a self, content: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.spellings
            .iter()
            .flat_map(|secret| memmem::find_iter(content, secret).map(|at| at..at + secret.len()))
    }

    fn beginning_at_end(&self, content: &[u8]) -> usize {
        self.longest_part(|secret, n| content.ends_with(&secret[..n]))
    }

    fn longest_part(&self, fits: impl Fn(&[u8], usize) -> bool) -> usize {
        let parts =
            self.spellings.iter().filter_map(|secret| (1..secret.len()).rev().find(|n| fits(secret, *n)));
        parts.max().unwrap_or(0)
    }
}

/// [`Redactor::mask`] for a stream. It holds back only what could be the start of a secret.
pub struct Masker {
    redactor: Redactor,
    held: Vec<u8>,
}

impl Masker {
    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, held: Vec::new() }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut content = std::mem::take(&mut self.held);
        content.extend_from_slice(chunk);
        self.redactor.mask(&mut content);
        self.held = content.split_off(content.len() - self.redactor.beginning_at_end(&content));
        content
    }

    pub fn finish(self) -> Vec<u8> {
        self.held
    }
}

/// A secret for Basic authentication is `user:password` in base64.
fn password_in(secret: &str) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(secret.trim_end_matches('=')).ok()?).ok()?;
    Some(pair.split_once(':')?.1.trim().to_owned()).filter(|password| password.len() >= SHORTEST_SECRET)
}

/// As it is, in a URL, in JSON, and inside base64 at each of its three offsets.
fn spellings(secret: &str) -> Vec<String> {
    let in_base64 = (0..3).map(|offset: usize| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        // The characters at either end also depend on what is around the secret.
        encoded[(offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3].to_owned()
    });
    let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_json = secret.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    in_base64.chain([secret.to_owned(), in_url, in_json.replace('/', "\\/"), in_json]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "c0rrect/horse+battery";

    #[test]
    fn a_secret_is_hidden_in_each_spelling() {
        let basic = ["", "a", "me:"].map(|user| BASE64_STANDARD_NO_PAD.encode(format!("x{user}{SECRET}\n")));
        for text in basic.iter().map(String::as_str).chain([
            SECRET,
            "c0rrect%2Fhorse%2Bbattery",
            r"c0rrect\/horse+battery",
        ]) {
            let mut text = format!("字{text}体");
            Redactor::new([SECRET]).text(&mut text);
            assert!(text.contains(MARK) && text.len() < MARK.len() + 16, "{text}");
        }
    }

    #[test]
    fn the_password_of_a_basic_pair_is_hidden() {
        let redactor = Redactor::new([&*BASE64_STANDARD_NO_PAD.encode(format!("me:{SECRET}"))]);
        assert_eq!(*redactor.bytes(SECRET.as_bytes()), *MARK.as_bytes());
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_cut() {
        let text = format!("c0r{SECRET}{SECRET} c0rrect");
        for size in 1..=text.len() {
            let mut masker = Masker::new(Redactor::new([SECRET]));
            let mut masked: Vec<u8> =
                text.as_bytes().chunks(size).flat_map(|chunk| masker.push(chunk)).collect();
            masked.extend(masker.finish());
            assert_eq!(masked, format!("c0r{} c0rrect", "*".repeat(2 * SECRET.len())).as_bytes());
        }
    }

    #[test]
    fn half_a_secret_at_a_cut_is_hidden() {
        let (redactor, piece) = (Redactor::new([SECRET]), b"battery and c0rrect/ho");
        assert_eq!(*redactor.excerpt(piece, true, true), *b"[redacted] and [redacted]");
        assert_eq!(*redactor.bytes(piece), *piece);
    }
}
