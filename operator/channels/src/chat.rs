//! What the operator needs of a chat. Ids are the chat's own, and a user's may arrive in lower case.

use std::time::SystemTime;

use futures_util::future::BoxFuture;
use http::HeaderMap;
use superagent_domain::OutboxId;
use superagent_domain::chat::{Attachment, Post};

use crate::ChannelError;

pub type Call<'a, T> = BoxFuture<'a, Result<T, ChannelError>>;

/// Every call but [`Chat::listen`] and [`Chat::missed`] ends within [`crate::API_DEADLINE`], and none is retried.
/// No error holds a credential.
pub trait Chat: Send + Sync {
    /// The agent's own id, as it appears in [`Message::author`] and [`Message::mentions`]. It is asked until it
    /// has been answered once.
    fn account(&self) -> Call<'_, String>;

    /// Fails, naming the fix, unless the agent is in the channel.
    fn check_channel<'a>(&'a self, channel: &'a str) -> Call<'a, ()>;

    fn profile<'a>(&'a self, user: &'a str) -> Call<'a, Profile>;

    fn members<'a>(&'a self, channel: &'a str) -> Call<'a, Vec<String>>;

    /// Verifies and reads a webhook, with no I/O. A connection that uses a socket takes none.
    fn receive(&self, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Result<Received, Rejected>;

    /// Holds a socket, and replaces it when the chat asks for that. It returns once it has none that is alive:
    /// a socket that is silent although it was pinged counts as dead. A frame that cannot be read does not end it.
    fn listen<'a>(&'a self, listener: &'a dyn Listener) -> BoxFuture<'a, ChannelError>;

    /// None if it has been deleted.
    fn message<'a>(&'a self, channel: &'a str, id: &'a str) -> Call<'a, Option<Message>>;

    /// What was posted in a channel after `since`, oldest first, with the keys that live events would have had.
    /// Replies are looked for in new threads, and in those that start at `roots`.
    fn missed<'a>(
        &'a self,
        channel: &'a str,
        direct: bool,
        roots: &'a [String],
        since: SystemTime,
    ) -> Call<'a, Vec<Message>>;

    /// Refuses a file of more than `limit` bytes.
    fn download<'a>(&'a self, attachment: &'a Attachment, limit: usize) -> Call<'a, Vec<u8>>;

    /// After [`ChannelError::Unavailable`] it may have landed, so call [`Chat::find`] before trying again.
    fn send<'a>(&'a self, id: &'a OutboxId, post: &'a Post) -> Call<'a, ()>;

    /// Whether sending again would make a duplicate. It deletes later copies.
    fn find<'a>(&'a self, id: &'a OutboxId, post: &'a Post) -> Call<'a, bool>;

    /// Marks a message as taken. Doing so twice, or to one that was deleted, is no error.
    fn react<'a>(&'a self, channel: &'a str, message: &'a str) -> Call<'a, ()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The same however one happening arrives: as two events, again, or from [`Chat::missed`].
    pub key: String,
    pub kind: MessageKind,
    pub channel: String,
    /// It is between one person and the agent.
    pub direct: bool,
    pub id: String,
    /// The first message of its thread, which may be itself.
    pub root: String,
    pub author: String,
    pub is_bot: bool,
    /// Markdown with no NUL, whatever the chat's own format. A mention reads `@` and the user's id.
    pub text: String,
    /// Those whom the chat says that it mentions.
    pub mentions: Vec<String>,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    Posted,
    /// Its author changed its text.
    Edited,
    /// `author` pressed a button of the message `id`, and `text` is what that says.
    Pressed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: String,
    pub membership: Membership,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    Full,
    Guest,
    /// Of another organisation.
    External,
    Bot,
    /// Deactivated, or not known to the chat.
    Gone,
}

#[derive(Debug, PartialEq)]
pub struct Received {
    pub message: Option<Message>,
    /// The JSON that the chat expects with its 200, such as the answer to a challenge.
    pub reply: serde_json::Value,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejected {
    /// Anyone could have sent it.
    #[error("{0}")]
    Unverified(String),
    /// The chat did send it.
    #[error("{0}")]
    Malformed(String),
}

/// What a socket reports. Each is a fact of its own, and none undoes another.
pub trait Listener: Send + Sync {
    /// The chat has accepted a socket.
    fn connected(&self);

    /// Any frame has come, also a ping's answer.
    fn heard(&self);

    fn malformed(&self, cause: String);

    /// The frame is acknowledged once this gives true, and not otherwise. Messages come one after another.
    fn message(&self, message: Message) -> BoxFuture<'_, bool>;
}

/// How far back in a channel a post that is in no thread is looked for.
pub(crate) const LOOK_BACK: std::time::Duration = std::time::Duration::from_secs(6 * 60 * 60);
