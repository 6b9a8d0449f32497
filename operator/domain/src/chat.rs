//! What chats have in common.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::Secret;

/// A file that came with a message. It stays in the chat until someone needs it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    /// How its chat finds it again. It holds no credential.
    pub handle: String,
}

/// A message of the agent's, as a reply in a thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    pub channel: String,
    /// The thread's first message.
    pub root: String,
    /// Markdown. Nothing in it may notify anyone.
    pub text: String,
    /// The one person who is notified.
    pub mention: Option<String>,
    pub buttons: Vec<Button>,
}

/// Pressing it is the same as saying `says` to the agent in that thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    pub says: String,
}

/// For a place that has no buttons.
pub fn with_listed(text: &str, buttons: &[Button]) -> String {
    buttons.iter().fold(text.to_owned(), |text, button| format!("{text}\n- {}", button.label))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ChatConnection {
    Slack(SlackConnection),
    Feishu(FeishuConnection),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SlackConnection {
    /// As the user wrote it: the site, or its `/api`.
    pub api_url: Url,
    pub bot_token: Secret,
    pub inbound: SlackInbound,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SlackInbound {
    Webhook { signing_secret: Secret },
    Socket { app_token: Secret },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FeishuConnection {
    /// As the user wrote it: the site, or its `/open-apis`.
    pub api_url: Url,
    pub app_id: String,
    pub app_secret: Secret,
    pub inbound: FeishuInbound,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FeishuInbound {
    Webhook { encrypt_key: Secret, verification_token: Secret },
    Socket,
}

impl ChatConnection {
    pub fn uses_socket(&self) -> bool {
        matches!(
            self,
            Self::Slack(SlackConnection { inbound: SlackInbound::Socket { .. }, .. })
                | Self::Feishu(FeishuConnection { inbound: FeishuInbound::Socket, .. })
        )
    }
}
