//! Turns what a model wrote as a tool call into one that providers accept back.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::json;
use superagent_domain::text;

use crate::dialect::Dialect;
use crate::draft::{SafeCall, fnv};
use crate::message::{CallPart, Fields};

/// The one form that every provider takes is Mistral's: nine letters or digits.
const INVENTED_ID_CHARS: usize = 9;
const FOREIGN_ID_CHARS: usize = 40;
/// Gateways carry signatures in ids, so the limit is generous.
const ID_BYTES: usize = 64 * 1024;
const NAME_CHARS: usize = 64;
/// Enough of broken arguments for the model to recognise its call.
const EXCERPT_BYTES: usize = 500;

/// The ids that a conversation has sent. Anthropic wants them unique across all its turns.
#[derive(Clone, Default)]
pub(crate) struct Ids(HashSet<String>);

impl Ids {
    /// Gives each call of a new turn an id of its own, and arguments.
    pub fn repair<'a>(&self, calls: impl Iterator<Item = &'a mut CallPart>, seed: u64) {
        let mut in_turn = HashSet::new();
        for call in calls {
            let taken = |id: &str| self.0.contains(id) || in_turn.contains(id);
            let usable =
                (1..=ID_BYTES).contains(&call.id.len()) && call.id.bytes().all(|c| c.is_ascii_graphic());
            if !usable || taken(&call.id) {
                call.id = invent(seed, taken);
            }
            in_turn.insert(call.id.clone());
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
        }
    }

    /// The result depends only on the conversation so far, so a rebuilt request has the same bytes.
    pub fn replay<'a>(&mut self, call: &'a CallPart, own: bool, dialect: Dialect, seed: u64) -> SafeCall<'a> {
        let portable = if dialect.mistral_template {
            call.id.len() == INVENTED_ID_CHARS && call.id.bytes().all(|c| c.is_ascii_alphanumeric())
        } else {
            call.id.len() <= FOREIGN_ID_CHARS && call.id.chars().all(is_plain)
        };
        let taken = |id: &str| self.0.contains(id);
        let id = if (own || portable) && !taken(&call.id) { call.id.clone() } else { invent(seed, taken) };
        self.0.insert(id.clone());
        SafeCall {
            id,
            name: safe_name(&call.name),
            arguments: safe_arguments(&call.arguments),
            extra: (own && !dialect.known_fields_only).then_some(&call.extra),
        }
    }
}

pub(crate) fn is_object(json: &str) -> bool {
    // A full parse, because skipping over values would let lone surrogates through.
    serde_json::from_str::<Fields>(json).is_ok()
}

fn invent(seed: u64, taken: impl Fn(&str) -> bool) -> String {
    let mut attempt = 0u64;
    loop {
        let id = format!("{:09x}", fnv(seed, &attempt.to_le_bytes()) >> (64 - 4 * INVENTED_ID_CHARS));
        if !taken(&id) {
            return id;
        }
        attempt += 1;
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn safe_name(name: &str) -> String {
    if name.is_empty() {
        return "unnamed".into();
    }
    name.chars().take(NAME_CHARS).map(|c| if is_plain(c) { c } else { '_' }).collect()
}

fn safe_arguments(arguments: &str) -> Cow<'_, str> {
    if is_object(arguments) {
        arguments.into()
    } else {
        json!({"invalid_arguments": text::head(arguments, EXCERPT_BYTES)}).to_string().into()
    }
}
