//! Forges: verify and parse what they deliver, and speak to their APIs.
//!
//! [`receive`] is pure. [`Forges`] hands out one [`Forge`] for each connection. GitHub and Gitea share
//! most of their payloads and routes; what differs is behind `Dialect`.

mod api;
pub mod chat;
mod dialect;
mod error;
mod feishu;
mod forge;
mod gitea;
mod github;
mod markdown;
mod posts;
mod slack;
mod socket;
mod webhook;
mod wire;

pub use api::API_DEADLINE;
pub use error::ChannelError;
pub use feishu::Feishu;
pub use forge::{Forge, Forges};
pub use slack::Slack;
pub use webhook::{Delivery, SignatureError, WebhookError, receive};
