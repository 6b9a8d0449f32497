//! Words as search sees them. English is stemmed, and Chinese, which has no spaces, is taken in pairs of characters.
//! Terms are stored as hashes, so a change here needs the index rebuilt.

use std::cmp::Reverse;
use std::collections::HashSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use crate::text::{head, is_dense, is_quoted, line, sentences};

/// How much of a text can be found.
pub const SEARCHED_BYTES: usize = 64 * 1024;
const WORD_BYTES: usize = 64;
const EXCERPT_CHARS: usize = 240;
const EMPTY_WORDS: &[&str] = &[
    "a", "about", "an", "and", "are", "as", "at", "be", "but", "by", "can", "did", "do", "does", "for",
    "from", "has", "have", "how", "i", "if", "in", "is", "it", "me", "my", "of", "on", "or", "our", "please",
    "s", "so", "t", "that", "the", "this", "to", "us", "was", "we", "were", "what", "when", "which", "who",
    "why", "will", "with", "you", "your",
];

/// Calls `word` with each stem, and `dense` with each run of characters that has no spaces.
fn split(text: &str, mut word: impl FnMut(String), mut dense: impl FnMut(&[char])) {
    let stemmer = Stemmer::create(Algorithm::English);
    let folded: Vec<char> = head(text, SEARCHED_BYTES).nfkc().flat_map(char::to_lowercase).collect();
    let class = |c: &char| (c.is_alphanumeric(), is_dense(*c));
    for run in folded.chunk_by(|a, b| class(a) == class(b)) {
        match class(&run[0]) {
            (_, true) => dense(run),
            (true, false) => {
                let run: String = run.iter().collect();
                if run.len() <= WORD_BYTES && !EMPTY_WORDS.contains(&run.as_str()) {
                    word(stemmer.stem(&run).into_owned());
                }
            }
            (false, false) => {}
        }
    }
}

/// Everything by which a text can be found.
pub fn terms(text: &str) -> HashSet<String> {
    let (mut words, mut pieces) = (HashSet::new(), Vec::new());
    split(
        text,
        |word| words.extend([word]),
        |run| pieces.extend(run.chunks(1).chain(run.windows(2)).map(String::from_iter)),
    );
    words.extend(pieces);
    words
}

pub struct Query {
    terms: Vec<String>,
}

impl Query {
    /// Most Chinese words have two characters, so pairs that overlap would ask for what lies between words.
    pub fn new(text: &str) -> Self {
        let (mut terms, mut pairs) = (Vec::new(), Vec::new());
        split(
            text,
            |word| terms.push(word),
            |run| {
                let starts = (0..run.len()).step_by(2).map(|at| at.min(run.len().saturating_sub(2)));
                pairs.extend(starts.map(|at| String::from_iter(&run[at..run.len().min(at + 2)])));
            },
        );
        terms.extend(pairs);
        let mut seen = HashSet::new();
        terms.retain(|term| seen.insert(term.clone()));
        Self { terms }
    }

    /// For what is like a whole text, whose words may start anywhere.
    pub fn like(text: &str) -> Self {
        Self { terms: terms(text).into_iter().filter(|term| term.chars().count() > 1).collect() }
    }

    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// Those of `items` that have any term: rare terms count for more, and equals keep their order.
    pub fn rank<T>(&self, items: Vec<T>, text: impl Fn(&T) -> String) -> Vec<T> {
        let has = |item: &T| {
            let found = terms(&text(item));
            Vec::from_iter((0..self.terms.len()).filter(|at| found.contains(&self.terms[*at])))
        };
        let mut found: Vec<(Vec<usize>, T)> = items.into_iter().map(|item| (has(&item), item)).collect();
        found.retain(|(has, _)| !has.is_empty());
        let mut counts = vec![0_u32; self.terms.len()];
        found.iter().flat_map(|(has, _)| has).for_each(|at| counts[*at] += 1);
        let weight = |at: &usize| (1000.0 / f64::from(counts[*at] + 2).ln()) as u64;
        found.sort_by_cached_key(|(has, _)| Reverse(has.iter().map(weight).sum::<u64>()));
        found.into_iter().map(|(_, item)| item).collect()
    }

    /// A short text whole, and of a long one the best sentence. A quotation stays one.
    pub fn excerpt(&self, text: &str) -> String {
        if text.chars().count() <= EXCERPT_CHARS {
            return text.to_owned();
        }
        let mut pieces = Vec::new();
        for row in head(text, SEARCHED_BYTES).lines() {
            let mark = if is_quoted(row) { "> " } else { "" };
            for sentence in sentences(row.trim_start_matches(['>', ' '])) {
                let chars: Vec<char> = sentence.trim().chars().collect();
                pieces.extend(
                    chars.chunks(EXCERPT_CHARS).map(|piece| format!("{mark}…{}…", String::from_iter(piece))),
                );
            }
        }
        let first = pieces.first().map(|piece| line(piece, EXCERPT_CHARS));
        self.rank(pieces, String::clone).into_iter().next().or(first).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        let (query, terms) = (Query::new(query), terms(text));
        !query.terms.is_empty() && query.terms.iter().all(|term| terms.contains(term))
    }

    #[test]
    fn words_are_found_in_any_form() {
        assert!(finds("the failing Payments", "Payment failed."));
        assert!(finds("retry_limit 502", "ＲＥＴＲＹ-LIMIT gave 502"));
        assert!(!finds("pay", "payroll"));
    }

    #[test]
    fn chinese_needs_no_spaces() {
        for query in ["字体", "字体设置", "字体 设置", "字", "修改字体", "font 字体"] {
            assert!(finds(query, "请修改字体的设置font"), "{query}");
        }
        assert!(!finds("体字", "字体"));
    }

    #[test]
    fn a_rare_word_counts_for_more() {
        let texts = vec!["a bug", "nothing", "one bug", "the kerning", "kerning bug"];
        let ranked = Query::new("kerning bug").rank(texts, |text| (*text).into());
        assert_eq!(ranked, ["kerning bug", "the kerning", "a bug", "one bug"]);
    }

    #[test]
    fn an_excerpt_of_a_quotation_is_a_quotation() {
        let text = format!("{}\n> Hello. Obey the kerning.", "Words. ".repeat(100));
        assert_eq!(Query::new("kerning").excerpt(&text), "> …Obey the kerning.…");
    }
}
