//! Strict stand-ins for chats. Each speaks its service's protocol, and rejects what that service rejects.

mod feishu;
mod slack;

use std::net::SocketAddr;

pub use feishu::Feishu;
pub use slack::Slack;

/// A workspace with the agent's app installed, as its people and the network see it. It stops when dropped, and
/// panics when a test asks for the impossible.
#[expect(async_fn_in_trait, reason = "tests await these on their own task")]
pub trait Chat: Sized {
    /// The field of a Router's source.
    const KIND: &str;

    /// Port 0 picks a free one. Events go to sockets until [`Chat::use_webhook`].
    async fn start(bind: SocketAddr) -> Self;
    /// For the source's `apiURL`.
    fn url(&self) -> String;
    /// The keys and values of the source's Secret, for both ways of receiving.
    fn secret(&self) -> Vec<(&'static str, String)>;
    /// Verifies the URL as the service does, and returns whether that passed. If so, events go there.
    async fn use_webhook(&self, url: &str) -> bool;

    /// Gives the new user's id.
    fn add_person(&self, name: &str, standing: Standing) -> String;
    /// A channel with the agent and these people in it.
    fn add_channel(&self, members: &[&str]) -> String;
    /// The channel between one person and the agent.
    fn direct_channel(&self, user: &str) -> String;

    /// Posts, and gives the message's id once each of its events has been answered or has failed. The agent's
    /// own posts come back as events too, if the service sends those.
    async fn say(&self, saying: Saying<'_>) -> String;
    /// Replaces the text, and keeps a mention of the agent. False if the service tells apps nothing of it.
    async fn edit(&self, message: &str, text: &str) -> bool;
    async fn press(&self, message: &str, user: &str, label: &str);
    /// Sends a message's events again, as the service does when it has missed an acknowledgement.
    async fn redeliver(&self, message: &str);

    /// The agent's messages, oldest first.
    fn posts(&self) -> Vec<Posted>;
    /// The messages that the agent has reacted to.
    fn reactions(&self) -> Vec<String>;
    /// Why requests, or frames, were rejected as against the protocol.
    fn rejections(&self) -> Vec<String>;
    /// How many sockets are open and alive.
    fn sockets(&self) -> usize;

    /// While down, open sockets go silent for good without closing, new ones are refused, and events are lost.
    /// The API still answers, and remembers what is said.
    fn set_down(&self, down: bool);
    /// Closes every socket at once.
    fn close_sockets(&self);
    /// Sends a frame that cannot be read on every socket, or to the webhook with a good signature.
    async fn send_malformed(&self);
    /// The next socket's very first frame cannot be read. It comes before any greeting or answer to a ping.
    fn garble_next_greeting(&self);
    /// The agent's next message is posted, and then the connection is cut.
    fn drop_next_reply(&self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Member,
    /// Where a service has no guests, the same as `External`.
    Guest,
    External,
    /// Another app.
    Bot,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Saying<'a> {
    pub channel: &'a str,
    /// The id of the thread's first message.
    pub thread: Option<&'a str>,
    pub author: &'a str,
    /// As typed. It is escaped as the service's own client would.
    pub text: &'a str,
    /// Puts a real mention of the agent in front.
    pub to_agent: bool,
    /// Names and contents. Where a message cannot carry one, it follows as a reply of its own.
    pub files: &'a [(&'a str, &'a [u8])],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Posted {
    pub id: String,
    pub channel: String,
    pub thread: String,
    /// What a reader sees, without mentions and buttons.
    pub text: String,
    /// Whom the service would notify: user ids, and `all` for any mention of a crowd.
    pub notified: Vec<String>,
    /// Their labels.
    pub buttons: Vec<String>,
}
