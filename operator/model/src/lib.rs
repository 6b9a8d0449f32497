//! Streaming clients for Chat Completions and Anthropic Messages.
//!
//! A [`Conversation`] takes [`Message`]s and gives the model's next [`Turn`]. Turns are stored as the model
//! wrote them and repaired only on the way out, so a stored log can continue on any model.

mod anthropic;
mod calls;
mod chat;
mod conversation;
mod decode;
mod dialect;
mod draft;
mod endpoint;
mod error;
mod exchange;
mod message;
mod sse;

pub use conversation::Conversation;
pub use error::ModelError;
pub use message::{Call, Image, Message, Stop, Tool, Turn};
pub use superagent_domain::Usage;
