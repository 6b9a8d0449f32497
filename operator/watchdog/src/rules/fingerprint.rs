//! When two results count as the same. Counts and percentages tell progress, so they are not noise.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What differs from one run to the next, whatever happens.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?",
        r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?",
        r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
        r"\b(?:job|out|txt|log|trg|apr|agt)_[0-9a-z]+",
        r"\b0x[0-9a-f]+|==\d+==",
        r"(?P<hex>[0-9a-f]{7,})",
        r"\b(?:\d+(?:\.\d+)? ?(?:ns|us|ms|s|secs?|seconds?|m|mins?|minutes?|h))+\b",
        r"(?:/tmp|/var/folders)/[\w.-]+",
        r"\b(?:pid|port|seed|attempt|try|retry|localhost:|127\.0\.0\.1:)[ =:#]*\d+",
    ];
    Regex::new(&format!("(?i-u){}", kinds.join("|"))).expect("the pattern is fixed")
});

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Of the text without its noise, and of that without any number.
pub(super) fn of(text: &str) -> (u64, u64) {
    let quiet = NOISE.replace_all(text, |found: &Captures<'_>| {
        // Seven digits are more likely a count than an id.
        let is_count = |hex: &str| hex.len() < 10 && hex.bytes().all(|byte| byte.is_ascii_digit());
        found.name("hex").map(|hex| hex.as_str()).filter(|hex| is_count(hex)).unwrap_or_default().to_owned()
    });
    let words = || quiet.split_whitespace();
    let shape =
        words().flat_map(|word| word.split(|c: char| c.is_ascii_digit())).filter(|piece| !piece.is_empty());
    (hash(Vec::from_iter(words())), hash(Vec::from_iter(shape)))
}

#[cfg(test)]
mod tests {
    use super::of;

    #[test]
    fn times_and_ids_are_noise_and_counts_are_not() {
        let run = of("2027-01-04T10:00:00Z pid 41 /tmp/a1 job_x3 at 9f2c1ab0: 3 failed in 1.2s");
        assert_eq!(
            run,
            of("2027-02-01T11:30:09.5Z pid 977 /tmp/zz job_77k at 00e1d2c4aa:  3 failed in 1m3s")
        );
        let (three, two) = (of("3 failed"), of("2 failed"));
        assert!(three.0 != two.0 && three.1 == two.1);
    }
}
