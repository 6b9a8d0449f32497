//! Messages that code acts on, and no model.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Proves that its author is the Kubernetes user who was given this code.
    Link(String),
}

pub const LINK_CODE_PREFIX: &str = "code-";

impl Command {
    /// Only a message that is nothing but the command, and mentions, counts.
    pub fn parse(text: &str) -> Option<Self> {
        let words = text.split_whitespace().filter(|word| !word.starts_with('@')).take(3);
        let words: Vec<String> =
            words.map(|word| word.trim_matches(['`', '.', '"']).to_ascii_lowercase()).collect();
        match &words[..] {
            [verb, code] if verb == "link" && code.starts_with(LINK_CODE_PREFIX) => {
                Some(Self::Link(code.clone()))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_whole_message() {
        for text in ["@agent link code-12ab", " Link `CODE-12AB`. @agent\r\n"] {
            assert_eq!(Command::parse(text), Some(Command::Link("code-12ab".into())));
        }
        for text in ["@agent link this", "@agent link code-12ab to the docs", "> link code-12ab"] {
            assert_eq!(Command::parse(text), None);
        }
    }
}
