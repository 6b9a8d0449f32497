//! Messages that code acts on, and no model.

use crate::ApprovalId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// The Worker of this name, or else the obvious one.
    Stop(Option<String>),
    Status,
    /// The approval with this id, or else the obvious one.
    Decide {
        id: Option<ApprovalId>,
        granted: bool,
    },
    /// Asks for a code that this login can redeem, or else anyone in a direct message.
    OfferLink(Option<String>),
    /// Proves that its author is the person who was given this code.
    Link(String),
    Unlink,
}

pub const LINK_CODE_PREFIX: &str = "code-";

impl Command {
    /// Only a message that is nothing but the command, and mentions, counts.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = |word: &str| word.trim_matches(|c: char| "`*\".,:!?。，！？".contains(c)).to_lowercase();
        let is_politeness = |word: &String| matches!(word.as_str(), "" | "please" | "now");
        let words = text.split_whitespace().filter(|word| !word.starts_with('@')).map(bare);
        let words: Vec<String> = words.filter(|word| !is_politeness(word)).take(3).collect();
        let (verb, object) = match &words[..] {
            [verb] => (verb.as_str(), None),
            [verb, object] => (verb.as_str(), Some(object.clone())),
            _ => return None,
        };
        let decide =
            |granted| Some(Self::Decide { id: object.as_deref().map(str::parse).transpose().ok()?, granted });
        match verb {
            "stop" | "停止" => Some(Self::Stop(object.filter(|object| object != "it"))),
            "status" | "状态" if object.is_none() => Some(Self::Status),
            "approve" | "批准" => decide(true),
            "deny" | "拒绝" => decide(false),
            "link" => Some(match object {
                Some(code) if code.starts_with(LINK_CODE_PREFIX) => Self::Link(code),
                login => Self::OfferLink(login.or_else(|| {
                    let mut rest = text.split_whitespace().map(bare).skip_while(|word| word != verb);
                    rest.find(|word| word.starts_with('@') && word != "@agent")
                })),
            }),
            "unlink" if object.is_none() => Some(Self::Unlink),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_whole_message() {
        for (text, command) in [
            (" Link `CODE-12AB`. @agent\r\n", Command::Link("code-12ab".into())),
            ("@agent, please STOP!", Command::Stop(None)),
            ("link @Alice", Command::OfferLink(Some("@alice".into()))),
            ("@agent link", Command::OfferLink(None)),
            ("停止。", Command::Stop(None)),
            ("status?", Command::Status),
            ("approve apr_1", Command::Decide { id: "apr_1".parse().ok(), granted: true }),
        ] {
            assert_eq!(Command::parse(text), Some(command));
        }
        for text in [
            "link code-12ab to the docs",
            "> link code-12ab",
            "stop using tabs",
            "approve this",
            "status page",
            "don't stop",
        ] {
            assert_eq!(Command::parse(text), None, "{text}");
        }
    }
}
