//! What the two stream decoders share.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use crate::message::{Fields, Part};
use crate::{ModelError, Stop, Usage};

/// Calls or content blocks in one turn. It bounds the search for the one that a fragment belongs to.
const MOST_PARTS: usize = 1024;

pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str) -> Result<(), ModelError>;

    /// Whether the model has said why it stopped. Only usage can follow.
    fn is_complete(&self) -> bool;

    /// Nothing if the stream ended early.
    fn finish(self: Box<Self>) -> Option<Reply>;
}

/// A turn as it was streamed, before ids and usage are made good.
pub(crate) struct Reply {
    pub stop: Stop,
    pub usage: Usage,
    pub parts: Vec<Part>,
    pub fields: Fields,
}

/// A string that is copied only if it holds escapes. Serde never borrows a `Cow` inside an `Option`.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub(crate) fn or_empty<'a>(text: &'a Option<Text<'_>>) -> &'a str {
    text.as_ref().map_or("", |text| &text.0)
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(json)
        .map_err(|error| ModelError::unavailable(format!("the stream holds an unreadable event: {error}")))
}

/// Capped, so that no sum of counts can overflow.
pub(crate) fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().map(|count| count.min(u32::MAX.into()))
}

pub(crate) fn add_part<T>(parts: &mut Vec<T>, part: T) -> Result<&mut T, ModelError> {
    if parts.len() == MOST_PARTS {
        return Err(ModelError::unavailable(format!("the answer has more than {MOST_PARTS} parts")));
    }
    Ok(parts.push_mut(part))
}

pub(crate) fn append(fields: &mut Fields, key: &str, more: &str) {
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(fields.insert(key.to_owned(), more.into())),
    }
}

pub(crate) fn kind(block: &Fields) -> &str {
    block.get("type").and_then(Value::as_str).unwrap_or_default()
}
