//! An epoch of the log, as the loop holds it. Replaying the log and living through it are the same code.

use serde::{Deserialize, Serialize};
use superagent_domain::config::Model;
use superagent_domain::transcript::Step;
use superagent_model::{Conversation, Message, Tool};
use superagent_store::LogEntry;

use super::turn::TurnState;

/// A row of the log. This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// What came before is left out of later prompts.
    Epoch {
        system: String,
    },
    /// The instructions were edited, or the prompt was upgraded.
    System(String),
    Message(Message),
}

/// A stored entry, as people read it.
pub fn steps(entry: &str) -> Vec<Step> {
    match serde_json::from_str(entry) {
        Ok(Entry::Message(Message::User(text))) => vec![Step::Input { text }],
        Ok(Entry::Message(Message::Image { media_type, .. })) => {
            vec![Step::Input { text: format!("[{media_type}]") }]
        }
        Ok(Entry::Message(Message::ToolResult { content, is_error, .. })) => {
            vec![Step::Result { text: content, failed: is_error }]
        }
        Ok(Entry::Message(Message::Assistant(turn))) => {
            let text =
                Some(turn.text()).filter(|text| !text.trim().is_empty()).map(|text| Step::Text { text });
            let calls = turn
                .calls()
                .into_iter()
                .map(|call| Step::Call { tool: call.name, arguments: call.arguments });
            text.into_iter().chain(calls).collect()
        }
        Ok(Entry::Epoch { .. } | Entry::System(_)) | Err(_) => Vec::new(),
    }
}

#[derive(Default)]
pub(super) struct Context {
    /// None before the first epoch.
    pub system: Option<String>,
    /// The size of the conversation at its latest turn.
    pub tokens: u64,
    /// The latest turn, if nothing but its results has followed it.
    open_turn: Option<TurnState>,
    /// Messages that `encoded` does not hold yet.
    unencoded: Vec<Message>,
    encoded: Option<(Model, Conversation)>,
}

impl Context {
    pub fn replay(entries: Vec<LogEntry<Entry>>) -> Self {
        let mut context = Self::default();
        entries.into_iter().for_each(|LogEntry { seq, entry }| context.push(seq, entry));
        context
    }

    pub fn push(&mut self, seq: i32, entry: Entry) {
        let message = match entry {
            Entry::Epoch { system } => return *self = Self { system: Some(system), ..Self::default() },
            Entry::System(system) => return self.system = Some(system),
            Entry::Message(message) => message,
        };
        match &message {
            Message::User(_) | Message::Image { .. } => self.open_turn = None,
            Message::Assistant(turn) => {
                self.tokens = turn.usage().context();
                self.open_turn = Some(TurnState::new(seq, turn));
            }
            Message::ToolResult { call_id, content, is_error } => {
                self.open_turn.iter_mut().for_each(|turn| turn.answered(call_id, content, *is_error));
            }
        }
        self.unencoded.push(message);
    }

    pub fn take_open_turn(&mut self) -> Option<TurnState> {
        self.open_turn.take()
    }

    /// Whether messages were encoded for another model, so that the log must be read again.
    pub fn is_encoded_for_another(&self, model: &Model) -> bool {
        self.encoded.as_ref().is_some_and(|(encoded_for, _)| encoded_for != model)
    }

    pub fn conversation(&mut self, model: &Model, tools: &[Tool]) -> &Conversation {
        let system = self.system.as_deref().unwrap_or_default();
        let (_, conversation) =
            self.encoded.get_or_insert_with(|| (model.clone(), Conversation::new(model, system, tools)));
        self.unencoded.drain(..).for_each(|message| conversation.push(&message));
        conversation
    }
}
