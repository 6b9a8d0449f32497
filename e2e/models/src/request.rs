//! A request as scripts and tests see it, whichever protocol brought it.

use std::fmt;
use std::time::Instant;

use axum::body::Bytes;
use serde_json::Value;

/// Keeps a failed wait's report readable.
const SHOWN_CHARS: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    ChatCompletions,
    AnthropicMessages,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub protocol: Protocol,
    pub model: String,
    pub system: String,
    pub tools: Vec<String>,
    pub messages: Vec<Said>,
    pub received: Instant,
    /// The size of the body.
    pub bytes: usize,
    pub(crate) body: Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Said {
    User(String),
    Assistant { text: String, calls: Vec<(String, Value)> },
    ToolResult { tool: String, content: String },
}

impl Request {
    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// The number of assistant messages so far.
    pub fn turn(&self) -> usize {
        self.messages.iter().filter(|said| said.heard().is_none()).count()
    }

    /// All user text and results since the last assistant message.
    pub fn news(&self) -> String {
        let latest = self.messages.rsplit(|said| said.heard().is_none()).next();
        join(latest.unwrap_or_default())
    }

    /// All user text and results.
    pub fn transcript(&self) -> String {
        join(&self.messages)
    }

    /// How many bytes at its start are as in `earlier`. A cache takes no notice of where its breakpoints are.
    pub fn repeats(&self, earlier: &Self) -> usize {
        let [own, earlier] = [self, earlier].map(|request| {
            String::from_utf8_lossy(&request.body)
                .replace(r#","cache_control":{"type":"ephemeral"}"#, "")
                .into_bytes()
        });
        let same_blocks = own.chunks(4096).zip(earlier.chunks(4096)).take_while(|(a, b)| a == b).count();
        let start = own.len().min(same_blocks * 4096);
        start + own[start..].iter().zip(&earlier[start..]).take_while(|(a, b)| a == b).count()
    }

    pub fn asks_for_notes(&self) -> bool {
        self.news().contains("Your context is nearly full")
    }

    pub fn is_subagents(&self) -> bool {
        self.offers("run") && !self.offers("report")
    }

    pub fn is_watchdogs(&self) -> bool {
        self.offers("verdict") || self.offers("propose")
    }

    pub fn is_routers(&self) -> bool {
        self.offers("dispatch")
    }

    /// The ids in the news that start with `prefix`, such as `job_`, each once and in order.
    pub fn ids(&self, prefix: &str) -> Vec<String> {
        ids(&self.news(), prefix)
    }

    /// The triggers that the Router is asked to decide, which its prompt lists last.
    pub fn to_decide(&self) -> Vec<String> {
        ids(self.news().lines().last().unwrap_or_default(), "trg_")
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (model, turn, tools) = (&self.model, self.turn(), self.tools.join(" "));
        write!(f, "{model}, turn {turn}, offering [{tools}]:\n{:.SHOWN_CHARS$}", self.news())
    }
}

impl Said {
    fn heard(&self) -> Option<&str> {
        match self {
            Self::User(text) | Self::ToolResult { content: text, .. } => Some(text),
            Self::Assistant { .. } => None,
        }
    }
}

fn join(messages: &[Said]) -> String {
    messages.iter().filter_map(Said::heard).collect::<Vec<_>>().join("\n\n")
}

/// The words of `text` that start with `prefix`, each once and in order.
pub fn ids(text: &str, prefix: &str) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        if word.starts_with(prefix) && !ids.iter().any(|id| id == word) {
            ids.push(word.into());
        }
    }
    ids
}
