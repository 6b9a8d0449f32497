//! Tokens that say what they are. A guess from entropy would also hide hashes and lockfiles.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Only the prefixes that could end an ordinary word must start one. Others may follow a colour code or an escape.
const SHAPES: &[&str] = &[
    r"gh[pour]_[A-Za-z0-9]{30,}",
    r"ghs_[\w-]{30,}(?:\.[\w-]{10,})*",
    r"ghs_\d+_[\w-]{10,}(?:\.[\w-]{10,})+",
    r"github_pat_\w{40,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-\d[A-Za-z0-9-]{20,}",
    r"xapp-\d-[A-Za-z0-9-]{20,}",
    r"sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{30,}",
    r"\bsk-[A-Za-z0-9]{32,}",
    r"\b[rs]k_live_[A-Za-z0-9]{20,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{35}\b",
    r"\b(?:npm|hf)_[A-Za-z0-9]{34,}",
    r"pypi-AgE[\w-]{40,}",
    r"sa(?:wk|mk|jt)_[A-Za-z0-9]{32,}",
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
];
/// Its lines may be numbered or quoted, and its end cut off. Code that only names the first line has no body.
const PRIVATE_KEY: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s+(?:Proc-Type|DEK-Info):[^\n]*)*(?:(?:[\s\d:>+\x22',-]|\\[rn])+[A-Za-z0-9+/=]{32,})+(?:[^-]{0,60}-?-----END [A-Z ]*PRIVATE KEY-----)?";

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?-u){}|{PRIVATE_KEY}", SHAPES.join("|"))).expect("the pattern is fixed")
});

pub(crate) fn find(content: &[u8]) -> impl Iterator<Item = Range<usize>> {
    PATTERN.find_iter(content).map(|found| found.range())
}

#[cfg(test)]
mod tests {
    use crate::{MARK, Redactor};

    fn hidden(text: &str) -> String {
        let mut text = text.to_owned();
        Redactor::default().text(&mut text);
        text
    }

    #[test]
    fn tokens_are_hidden_whole() {
        let random = "aB3".repeat(12);
        let key =
            format!("-----BEGIN RSA PRIVATE KEY-----\r\n{random}\r\nab==\r\n-----END RSA PRIVATE KEY-----");
        let prefixed = ["ghp_", "sk-", "sk-ant-api03-", "xoxb-1-", "npm_", "sawk_"]
            .map(|prefix| format!("{prefix}{random}"));
        for token in prefixed.into_iter().chain([key, format!("ghs_12_eyJ{random}.eyJ{random}.{random}")]) {
            assert_eq!(
                hidden(&format!("是{token}.")),
                format!("是{MARK}{}.", "\n".repeat(token.matches('\n').count()))
            );
        }
    }

    #[test]
    fn a_prefix_or_line_numbers_hide_nothing() {
        let random = "aB3".repeat(12);
        let numbered = format!(
            "1\t-----BEGIN PRIVATE KEY-----\n  2\t{random}\n-{random}\n  4\t-----END PRIVATE KEY-----"
        );
        for text in [format!("\x1b[32mghp_{random}"), format!("x%3Aghp_{random}"), numbered] {
            assert!(!hidden(&text).contains("aB3"), "{text}");
        }
    }

    #[test]
    fn look_alikes_stay() {
        for text in [
            "task-0123456789abcdef0123456789abcdef",
            "sk-learn-is-a-long-name-for-this-module-too",
            "npm_package_dependencies_typescript_eslint",
            "if line == \"-----BEGIN PRIVATE KEY-----\" {",
            "sha512-Tpp60P6IUJDTuOq/5Z8cdskzJujfwqfOTkrwIwj7IRISpnkJnT6SyJ4PCPnGMoFjC9ddhal5KVIYtAt97ix05A==",
        ] {
            assert_eq!(hidden(text), text);
        }
    }
}
