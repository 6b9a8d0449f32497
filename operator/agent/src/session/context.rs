//! An epoch of the log, as the loop holds it. Replaying the log and living through it are the same code.

use serde::{Deserialize, Serialize};
use superagent_domain::config::Model;
use superagent_model::{Conversation, Message, Tool, Turn};
use superagent_store::LogEntry;

use super::turn::TurnState;
use super::window::{IMAGE_TOKENS, Learnt, TOOL_TOKENS, tokens_in};

/// A row of the log. This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// What came before is left out of later prompts.
    Epoch {
        system: String,
        /// The model's latest notes, for an epoch after this one that gets no new ones.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        notes: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        window: Option<Learnt>,
    },
    /// The instructions were edited, or the prompt was upgraded.
    System(String),
    Message(Message),
    /// The model's notes on an epoch that is full.
    Notes(Turn),
    /// This call of the open turn is about to have an effect that must not happen twice.
    Began(String),
    Brief(Brief),
    /// The watchdog wants a new epoch, and says this.
    Restart(String),
}

/// What a Worker asks of its subagent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Brief {
    /// The Worker's turn, and the call's position in it.
    pub call: (i32, usize),
    pub text: String,
}

#[derive(Default)]
pub(super) struct Context {
    /// None before the first epoch.
    pub system: Option<String>,
    /// The conversation's size: as the model counted it at its latest turn, and an estimate of what came after.
    pub tokens: u64,
    /// Its size with no more than its opening.
    pub opening_tokens: Option<u64>,
    pub notes: Option<String>,
    /// The model has been asked for notes on this epoch.
    pub is_noted: bool,
    pub has_images: bool,
    pub restart: Option<String>,
    pub awaits_model: bool,
    pub window: Option<Learnt>,
    /// Of all epochs.
    pub briefs: Vec<Brief>,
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
        match entry {
            Entry::Epoch { system, notes, window } => {
                let (tokens, briefs) = (tokens_in(&system) + TOOL_TOKENS, std::mem::take(&mut self.briefs));
                *self = Self { system: Some(system), tokens, notes, window, briefs, ..Self::default() };
            }
            Entry::System(system) => {
                let earlier = self.system.as_deref().map_or(0, tokens_in);
                self.tokens += tokens_in(&system).saturating_sub(earlier);
                self.system = Some(system);
            }
            Entry::Message(message) => self.push_message(seq, message),
            Entry::Notes(turn) => {
                // Words beside a call are about that call.
                let notes =
                    Some(turn.text()).filter(|text| !text.trim().is_empty() && turn.calls().is_empty());
                (self.notes, self.is_noted, self.open_turn) = (notes.or(self.notes.take()), true, None);
            }
            Entry::Began(call_id) => {
                self.open_turn.iter_mut().for_each(|turn| turn.began.push(call_id.clone()))
            }
            Entry::Restart(why) => (self.restart, self.open_turn) = (Some(why), None),
            Entry::Brief(brief) => {
                self.push_message(seq, Message::User(brief.text.clone()));
                self.briefs.push(brief);
            }
        }
    }

    fn push_message(&mut self, seq: i32, message: Message) {
        self.awaits_model = self.opening_tokens.is_some() && !matches!(message, Message::Assistant(_));
        match &message {
            Message::User(text) => {
                (self.tokens, self.open_turn) = (self.tokens + tokens_in(text), None);
                self.opening_tokens.get_or_insert(self.tokens);
            }
            Message::Image(_) => (self.tokens, self.open_turn) = (self.tokens + IMAGE_TOKENS, None),
            Message::Assistant(turn) => {
                self.tokens = turn.usage().context();
                self.open_turn = Some(TurnState::new(seq, turn));
            }
            Message::ToolResult { call_id, content, is_error, image } => {
                self.tokens += tokens_in(content) + image.as_ref().map_or(0, |_| IMAGE_TOKENS);
                self.open_turn.iter_mut().for_each(|turn| turn.answered(call_id, content, *is_error));
            }
        }
        self.has_images |= matches!(message, Message::Image(_) | Message::ToolResult { image: Some(_), .. });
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
