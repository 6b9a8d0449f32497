//! The log as it is read back: by people, and by a model whose earlier steps have left its context. Pure.

use superagent_domain::transcript::Step;
use superagent_model::{Message, Turn};
use superagent_store::LogEntry;

use super::context::Entry;
use crate::render;

/// How an entry's position is written in a prompt.
pub const STEP_PREFIX: &str = "log_";
const SHORTEST_EXCERPT_BYTES: usize = 200;

/// A stored entry, as people read it.
pub fn steps(entry: &str) -> Vec<Step> {
    serde_json::from_str(entry).map(|entry| steps_of(&entry)).unwrap_or_default()
}

fn steps_of(entry: &Entry) -> Vec<Step> {
    let said = |turn: &Turn| {
        Some(turn.text()).filter(|text| !text.trim().is_empty()).map(|text| Step::Text { text })
    };
    let usage = |turn: &Turn| Step::Usage { model: turn.model().into(), usage: turn.usage() };
    match entry {
        Entry::Message(Message::User(text)) | Entry::Restart(text) => {
            vec![Step::Input { text: text.clone() }]
        }
        Entry::Brief(brief) => vec![Step::Input { text: brief.text.clone() }],
        Entry::Message(Message::Image(image)) => {
            vec![Step::Input { text: format!("[{}]", image.media_type) }]
        }
        Entry::Message(Message::ToolResult { content, is_error, .. }) => {
            vec![Step::Result { text: content.clone(), failed: *is_error }]
        }
        Entry::Message(Message::Assistant(turn)) => {
            let calls = turn
                .calls()
                .into_iter()
                .map(|call| Step::Call { tool: call.name, arguments: call.arguments });
            said(turn).into_iter().chain(calls).chain([usage(turn)]).collect()
        }
        Entry::Notes(turn) => said(turn).into_iter().chain([usage(turn)]).collect(),
        Entry::Epoch { .. } | Entry::System(_) | Entry::Began(_) => Vec::new(),
    }
}

/// An entry as a model reads it, with `bytes` of it at most.
fn told(LogEntry { seq, entry }: &LogEntry<Entry>, bytes: usize) -> Option<String> {
    let tell = |step| match step {
        Step::Input { text } => Some(format!("You were told: {text}")),
        Step::Text { text } => Some(format!("You wrote: {text}")),
        Step::Call { tool, arguments } => Some(format!("You called {tool} {arguments}")),
        Step::Result { text, failed } => {
            Some(format!("{}: {text}", if failed { "Failed" } else { "Result" }))
        }
        Step::Usage { .. } => None,
    };
    let text =
        steps_of(entry).into_iter().filter_map(tell).reduce(|first, second| format!("{first}\n{second}"))?;
    let id = format!("{STEP_PREFIX}{seq}");
    Some(format!("{id} {}", render::both_ends(&text, bytes, &id)))
}

/// As many of the last entries as fit `bytes`. The later one is, the more of it is shown.
pub(super) fn latest(entries: &[&LogEntry<Entry>], bytes: usize) -> String {
    let (mut left, mut lines) = (bytes, Vec::new());
    for entry in entries.iter().rev() {
        let line = match entry.entry {
            // Mail has tags that say whose words are whose, and a copy would lose them.
            Entry::Message(Message::User(_)) => Some(format!("{STEP_PREFIX}{} [mail]", entry.seq)),
            _ => told(entry, (left / 4).max(SHORTEST_EXCERPT_BYTES)),
        };
        let Some(line) = line else { continue };
        let Some(rest) = left.checked_sub(line.len()) else { break };
        left = rest;
        lines.push(line);
    }
    lines.reverse();
    lines.join("\n")
}

/// Whole entries from the first on, until they pass `bytes`, and the way to the next.
pub(super) fn from_first(entries: &[LogEntry<Entry>], bytes: usize) -> Option<String> {
    let (mut text, mut next) = (String::new(), entries.first()?.seq);
    for entry in entries {
        let line = told(entry, usize::MAX).map(|line| line + "\n").unwrap_or_default();
        if !text.is_empty() && text.len() + line.len() > bytes {
            next = entry.seq;
            break;
        }
        (text, next) = (text + &line, entry.seq + 1);
    }
    Some(format!("{text}[next: {STEP_PREFIX}{next}]"))
}
