//! Reads an event, which is the same by webhook and by socket. Feishu has none for an edit.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use superagent_domain::text;

use super::card::ButtonValue;
use super::content::{self, Mention, MessageType};
use super::id::{self, ChatId, MessageId, UserId};
use crate::chat::{Message, MessageKind};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SenderType {
    User,
    #[serde(alias = "app")]
    Bot,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ChatMode {
    P2p,
    /// With or without topics.
    #[serde(other)]
    Group,
}

#[derive(Deserialize)]
struct Identity {
    #[serde(default, deserialize_with = "id::optional")]
    open_id: Option<UserId>,
}

#[derive(Deserialize)]
struct Posting {
    sender: Sender,
    message: Posted,
}

#[derive(Deserialize)]
struct Sender {
    sender_id: Option<Identity>,
    sender_type: SenderType,
}

#[derive(Deserialize)]
struct Posted {
    message_id: MessageId,
    #[serde(default, deserialize_with = "id::optional")]
    root_id: Option<MessageId>,
    chat_id: ChatId,
    chat_type: ChatMode,
    message_type: MessageType,
    content: String,
    mentions: Option<Vec<Mentioned>>,
}

#[derive(Deserialize)]
struct Mentioned {
    key: String,
    id: Option<Identity>,
}

#[derive(Deserialize)]
struct Press {
    operator: Operator,
    /// Issued for this one press.
    token: String,
    action: Action,
    context: Place,
}

#[derive(Deserialize)]
struct Operator {
    open_id: UserId,
}

#[derive(Deserialize)]
struct Action {
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct Place {
    open_message_id: MessageId,
    open_chat_id: ChatId,
}

/// `None` for an event that is no concern of ours. An error says what could not be read.
pub(super) fn read(envelope: &Value) -> Result<Option<Message>, String> {
    match envelope["header"]["event_type"].as_str() {
        Some(name @ "im.message.receive_v1") => posted(body(name, envelope)?),
        Some(name @ "card.action.trigger") => Ok(pressed(body(name, envelope)?)),
        Some(_) => Ok(None),
        // The first version of the envelope, which only other events still use.
        None if envelope["type"] == "event_callback" => Ok(None),
        None => Err("an event has no header.event_type".into()),
    }
}

fn body<T: DeserializeOwned>(name: &str, envelope: &Value) -> Result<T, String> {
    T::deserialize(&envelope["event"])
        .map_err(|error| format!("cannot read {name}: {}", text::line(&error.to_string(), 200)))
}

fn posted(Posting { sender, message }: Posting) -> Result<Option<Message>, String> {
    let Some(author) = sender.sender_id.and_then(|id| id.open_id) else {
        // Notices, and a group's own webhook bots, have nobody behind them.
        return match sender.sender_type {
            SenderType::User => Err("a person's message has no sender_id.open_id".into()),
            SenderType::Bot | SenderType::Unknown => Ok(None),
        };
    };
    if message.message_type == MessageType::System {
        return Ok(None);
    }
    let mentions: Vec<Mention> = (message.mentions.into_iter().flatten())
        .filter_map(|mention| Some(Mention { key: mention.key, user: mention.id?.open_id? }))
        .collect();
    let content = content::read(&message.message_id, message.message_type, &message.content, &mentions)
        .ok_or_else(|| format!("cannot read the content of {}", message.message_id))?;
    Ok(Some(Message {
        key: message.message_id.to_string(),
        kind: MessageKind::Posted,
        channel: message.chat_id.into(),
        direct: message.chat_type == ChatMode::P2p,
        id: message.message_id.to_string(),
        root: message.root_id.unwrap_or(message.message_id).into(),
        author: author.into(),
        is_bot: sender.sender_type != SenderType::User,
        text: content.text,
        mentions: mentions.into_iter().map(|mention| mention.user.into()).collect(),
        attachments: content.attachments,
    }))
}

fn pressed(Press { operator, token, action, context }: Press) -> Option<Message> {
    // A copy of the card in another chat does not speak for the thread of the original.
    let button =
        ButtonValue::deserialize(action.value).ok().filter(|button| button.chat == context.open_chat_id)?;
    Some(Message {
        key: format!(
            "{}:{}",
            context.open_message_id,
            id::fingerprint(&format!("{} {token}", operator.open_id))
        ),
        kind: MessageKind::Pressed,
        channel: context.open_chat_id.into(),
        direct: button.direct,
        id: context.open_message_id.into(),
        root: button.root.into(),
        author: operator.open_id.into(),
        is_bot: false,
        text: text::storable(&button.says).into_owned(),
        mentions: Vec::new(),
        attachments: Vec::new(),
    })
}
