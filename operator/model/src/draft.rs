//! A request body under construction, and what each protocol must do to extend it.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use superagent_domain::config::Model;

use crate::decode::Decoder;
use crate::dialect::Dialect;
use crate::message::Fields;
use crate::{Tool, Turn};

/// Providers reject an assistant message with nothing in it.
pub(crate) const NO_REPLY: &str = "(no reply)";

/// The caller keeps the order valid: results follow their turn, and a turn never comes first or after a turn.
pub(crate) trait Format: Sync {
    /// Top-level fields that `extraBody` may replace.
    fn settings(&self, model: &Model, dialect: Dialect) -> Fields;

    /// Writes the tools and the system prompt, and opens the list of messages.
    fn begin(&self, draft: &mut Draft, system: &str, tools: &[Tool]);

    fn user(&self, draft: &mut Draft, text: &str);

    fn image(&self, draft: &mut Draft, media_type: &str, base64: &str);

    fn assistant(&self, draft: &mut Draft, replay: &Replay<'_>);

    fn result(&self, draft: &mut Draft, call_id: &str, content: &str, is_error: bool);

    /// The whole body, in pieces that share the draft's memory.
    fn body(&self, draft: &Draft) -> Vec<Bytes>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// A turn, with what is needed to send it back.
pub(crate) struct Replay<'a> {
    pub turn: &'a Turn,
    /// Whether this protocol and model made it. If not, only its text and calls carry over.
    pub own: bool,
    /// Whether all that precedes it is unchanged, so that its signatures still hold.
    pub in_place: bool,
    /// One for each call of the turn, in order.
    pub calls: Vec<SafeCall<'a>>,
}

/// A call in a form that the provider accepts, whatever the model wrote.
pub(crate) struct SafeCall<'a> {
    pub id: String,
    pub name: String,
    /// The text of a JSON object.
    pub arguments: Cow<'a, str>,
    pub extra: Option<&'a Fields>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    System,
    User,
    /// The user, with an image.
    Image,
    Assistant,
    Tool,
}

#[derive(Clone)]
pub(crate) struct Draft {
    pub dialect: Dialect,
    /// Who wrote the latest message.
    pub last: Role,
    /// Where the request that led to the latest turn ended.
    pub previous_end: Option<usize>,
    /// Shared with a request in flight, so that sending copies nothing.
    bytes: Arc<Vec<u8>>,
    /// Of the bytes from the end of the settings to `hashed`.
    hash: u64,
    hashed: usize,
}

impl Draft {
    pub fn new(dialect: Dialect, settings: &Fields) -> Self {
        let mut draft = Self {
            dialect,
            last: Role::System,
            previous_end: None,
            bytes: Arc::default(),
            hash: 0,
            hashed: 0,
        };
        draft.json(settings).reopen("}");
        draft.hashed = draft.bytes.len();
        draft
    }

    pub fn raw(&mut self, json: &str) -> &mut Self {
        Arc::make_mut(&mut self.bytes).extend_from_slice(json.as_bytes());
        self
    }

    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(Arc::make_mut(&mut self.bytes), value)
            .expect("strings and JSON values serialise");
        self
    }

    /// Starts a member of the open object, which already has one.
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.raw(",").json(key).raw(":")
    }

    pub fn fields<'a>(&mut self, fields: impl IntoIterator<Item = &'a Fields>) -> &mut Self {
        for (key, value) in fields.into_iter().flatten() {
            self.key(key).json(value);
        }
        self
    }

    /// Starts an element of the open array.
    pub fn element(&mut self) -> &mut Self {
        if self.is_list_empty() { self } else { self.raw(",") }
    }

    pub fn is_list_empty(&self) -> bool {
        self.bytes.ends_with(b"[")
    }

    /// Takes back the closing characters that were written last.
    pub fn reopen(&mut self, closing: &str) -> &mut Self {
        debug_assert!(self.bytes.ends_with(closing.as_bytes()));
        let bytes = Arc::make_mut(&mut self.bytes);
        bytes.truncate(bytes.len() - closing.len());
        self
    }

    /// Adds a paragraph to the string that was written last.
    pub fn extend_string(&mut self, text: &str) -> &mut Self {
        let opening_quote = self.reopen("\"").raw(r"\n\n").bytes.len();
        Arc::make_mut(&mut self.json(text).bytes).remove(opening_quote);
        self
    }

    /// Identifies the system prompt, tools and messages so far, in every process and release.
    pub fn fingerprint(&self) -> u64 {
        fnv(self.hash, &self.bytes[self.hashed..])
    }

    /// Notes that a request could have ended here, and gives its fingerprint.
    pub fn end_request(&mut self) -> u64 {
        (self.hash, self.hashed) = (self.fingerprint(), self.bytes.len());
        self.previous_end = Some(self.hashed);
        self.hash
    }

    pub fn shared(&self) -> Bytes {
        struct Owner(Arc<Vec<u8>>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Bytes::from_owner(Owner(self.bytes.clone()))
    }
}

/// FNV-1a. The standard library's hashers may change between releases, and these values are stored.
pub(crate) fn fnv(seed: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(seed, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}
