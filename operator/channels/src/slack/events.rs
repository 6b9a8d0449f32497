//! From Slack's payloads to messages. Keys come from the channel and the `ts`, never from `event_id`, which
//! differs between the `app_mention` and the `message` of one mention.

use ring::digest;
use serde_json::Value;
use superagent_domain::text;

use super::compose::BUTTON_ACTION;
use super::content::Content;
use super::wire::{Fields, SLACKBOT, is_id};
use crate::chat::{Message, MessageKind};

/// The others are notices: someone joined, the topic changed, a message was deleted.
const SPOKEN_SUBTYPES: [&str; 5] = ["", "file_share", "thread_broadcast", "bot_message", "me_message"];

/// `None` for what is of no concern, and the cause for what cannot be read.
pub(super) type Reading = Result<Option<Message>, String>;

pub(super) fn read(payload: &Value) -> Reading {
    match payload.string("type") {
        "event_callback" => event(&payload["event"]),
        "block_actions" => pressed(payload),
        "" => Err(lacks("payload", "type")),
        _ => Ok(None),
    }
}

fn event(event: &Value) -> Reading {
    let channel = event.string("channel");
    match (event.string("type"), event.string("subtype")) {
        ("message", "message_changed") => changed(channel, &event["message"], &event["previous_message"]),
        ("app_mention", _) if event["edited"].is_object() => edited(channel, event),
        ("message" | "app_mention", _) => posted(channel, event),
        ("", _) => Err(lacks("event", "type")),
        _ => Ok(None),
    }
}

pub(super) fn posted(channel: &str, message: &Value) -> Reading {
    if !SPOKEN_SUBTYPES.contains(&message.string("subtype")) {
        return Ok(None);
    }
    if !is_id(channel) {
        return Err(lacks("message", "channel"));
    }
    let id = message.timestamp("ts").ok_or_else(|| lacks("message", "ts"))?;
    let author = message.id("user").or(message.id("bot_id")).ok_or_else(|| lacks("message", "user"))?;
    let content = Content::of(message, is_bot(message));
    Ok(Some(Message {
        key: format!("{channel}:{id}"),
        kind: MessageKind::Posted,
        channel: channel.to_owned(),
        direct: is_direct(channel),
        id: id.to_string(),
        root: message.timestamp("thread_ts").unwrap_or(id).to_string(),
        author: author.to_owned(),
        is_bot: is_bot(message),
        text: content.markdown(),
        mentions: content.mentions,
        attachments: content.files,
    }))
}

/// Slack also reports a change when it unfurls a link or counts a reply.
fn changed(channel: &str, message: &Value, previous: &Value) -> Reading {
    if !message.is_object() {
        return Err(lacks("message_changed event", "message"));
    }
    let words = |message| Content::of(message, is_bot(message)).own;
    let same = message["text"] == previous["text"] && words(message) == words(previous);
    if same || !message["edited"].is_object() { Ok(None) } else { edited(channel, message) }
}

fn edited(channel: &str, message: &Value) -> Reading {
    let Some(posted) = posted(channel, message)? else { return Ok(None) };
    let time = message["edited"].timestamp("ts").ok_or_else(|| lacks("edit", "ts"))?;
    // That time is in whole seconds, so two edits can share it.
    let words = digest::digest(&digest::SHA256, Content::of(message, posted.is_bot).own.as_bytes());
    let key = format!("{}:edit:{time}:{}", posted.key, hex::encode(&words.as_ref()[..4]));
    Ok(Some(Message { key, kind: MessageKind::Edited, ..posted }))
}

fn pressed(payload: &Value) -> Reading {
    let ours = |action: &&Value| action.string("action_id").starts_with(BUTTON_ACTION);
    let Some(action) = payload.list("actions").iter().find(ours) else { return Ok(None) };
    let container = &payload["container"];
    let channel = container.id("channel_id").ok_or_else(|| lacks("press", "channel_id"))?;
    let id = container.timestamp("message_ts").ok_or_else(|| lacks("press", "message_ts"))?;
    let author = payload["user"].id("id").ok_or_else(|| lacks("press", "user"))?;
    let time = action.timestamp("action_ts").ok_or_else(|| lacks("press", "action_ts"))?;
    let root = container.timestamp("thread_ts").or(payload["message"].timestamp("thread_ts"));
    Ok(Some(Message {
        key: format!("{channel}:{id}:press:{author}:{time}"),
        kind: MessageKind::Pressed,
        channel: channel.to_owned(),
        direct: is_direct(channel),
        id: id.to_string(),
        root: root.unwrap_or(id).to_string(),
        author: author.to_owned(),
        is_bot: false,
        text: text::storable(action.string("value")).into_owned(),
        mentions: Vec::new(),
        attachments: Vec::new(),
    }))
}

fn is_bot(message: &Value) -> bool {
    message.id("bot_id").is_some()
        || message.string("subtype") == "bot_message"
        || message.string("user") == SLACKBOT
}

/// Only `message` events have a `channel_type`, while the id is the same on every path.
fn is_direct(channel: &str) -> bool {
    channel.starts_with('D')
}

fn lacks(what: &str, field: &str) -> String {
    format!("Slack's {what} has no valid `{field}`")
}
