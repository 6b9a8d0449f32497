//! Forges and chats: verify and parse what they deliver, and speak to their APIs.
//!
//! [`receive`] is pure. [`Forges`] hands out one [`Forge`] for each connection. GitHub and Gitea share
//! most of their payloads and routes; what differs is behind `Dialect`. [`Chats`] does the same
//! for chats, each of which is a [`chat::Chat`].

mod api;
pub mod chat;
mod chats;
mod dialect;
mod error;
mod feishu;
mod forge;
mod gitea;
mod github;
mod images;
mod lfs;
mod markdown;
mod memo;
mod missed;
mod pages;
mod posts;
mod pull_requests;
mod slack;
mod socket;
mod tokens;
mod webhook;
mod wire;

pub use api::API_DEADLINE;
pub use chats::{ChatHandle, Chats};
pub use error::ChannelError;
pub use feishu::Feishu;
pub use forge::{Forge, Forges};
pub use lfs::{LfsObject, LfsOperation};
pub use missed::{Cursor, Missed};
pub use pull_requests::Said;
pub use slack::Slack;
pub use webhook::{Delivery, SignatureError, WebhookError, authenticate, key, merged_key, receive};
