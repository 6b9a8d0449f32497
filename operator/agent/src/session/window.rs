//! How a model's context window is shared out. Pure.

use serde::{Deserialize, Serialize};
use superagent_domain::config::Model;

/// Prose has about four, and code and Chinese about three. Where that is too few, the overflow is dealt with.
const BYTES_PER_TOKEN: u64 = 3;
const MESSAGE_TOKENS: u64 = 20;
pub(super) const TOOL_TOKENS: u64 = 1500;
/// Providers scale an image down to about this.
pub(super) const IMAGE_TOKENS: u64 = 1600;
/// No work can be done in less.
const SMALLEST: u64 = 5000;
/// For the turn that fills an epoch, and the request for notes after it.
const LAST_TURN_TOKENS: u64 = 1600;
const NOTES_REQUEST_TOKENS: u64 = 500;
const LEAST_ROOM_BYTES: usize = 2048;

pub(super) fn tokens_in(text: &str) -> u64 {
    text.len() as u64 / BYTES_PER_TOKEN + MESSAGE_TOKENS
}

fn bytes_in(tokens: u64) -> usize {
    usize::try_from(tokens * BYTES_PER_TOKEN).unwrap_or(usize::MAX)
}

/// A window that proved smaller than its `contextTokens`. It is part of the log.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Learnt {
    model: String,
    configured: u32,
    tokens: u64,
}

#[derive(Clone, Copy)]
pub struct Window {
    tokens: u64,
    output: u64,
}

impl Default for Window {
    fn default() -> Self {
        Self { tokens: 16_000, output: 4000 }
    }
}

impl Window {
    pub(super) fn of(model: &Model, learnt: Option<&Learnt>) -> Self {
        let output = u64::from(model.output_tokens());
        match learnt.filter(|learnt| learnt.model == model.name && learnt.configured == model.context_tokens)
        {
            Some(&Learnt { tokens, .. }) => Self { tokens, output: output.min(tokens / 4) },
            None => Self {
                tokens: model.context_tokens.into(),
                output: output.min(u64::from(model.context_tokens) / 2),
            },
        }
    }

    /// What to take the window for, since a prompt of about `refused` tokens did not fit. None if that is too little.
    pub(super) fn after_overflow(self, model: &Model, refused: u64) -> Option<Learnt> {
        let tokens = self.tokens.min(refused).min(model.context_tokens.into()) * 9 / 10;
        (tokens >= SMALLEST).then(|| Learnt {
            model: model.name.clone(),
            configured: model.context_tokens,
            tokens,
        })
    }

    /// The largest prompt that leaves room for the answer.
    pub(super) fn usable(self) -> u64 {
        self.tokens - self.output
    }

    /// It is late, since each compaction costs a cold cache. An epoch whose opening is large still gets some steps.
    pub(super) fn is_full(self, tokens: u64, opening_tokens: u64) -> bool {
        tokens
            > (self.usable() - (self.tokens / 16).max(LAST_TURN_TOKENS)).max(opening_tokens + self.tokens / 8)
    }

    /// The bytes that one thing may take, such as an opening, a batch of mail or the results of a turn.
    pub fn share(self) -> usize {
        bytes_in(self.tokens / 4)
    }

    /// The bytes that results may add to a conversation of `tokens`, so that it can still be asked for notes.
    pub(super) fn room(self, tokens: u64) -> usize {
        let left = self.usable().saturating_sub(tokens + NOTES_REQUEST_TOKENS);
        bytes_in(left).min(self.share()).max(LEAST_ROOM_BYTES)
    }
}
