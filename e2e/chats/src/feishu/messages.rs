//! The API for messages. Each handler gets the ids in its path.

use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::gateway::{
    Answer, Call, Refusal, cut_connection, data, invalid, refused, require_scope, violation,
};
use super::rendering;
use super::state::{Mode, State, Stored, new_id, now_ms};

const LARGEST_PAGE: usize = 50;
const LONGEST_UUID: usize = 50;
const MESSAGES_A_SECOND: usize = 5;
const EMOJI: [&str; 5] = ["OK", "THUMBSUP", "DONE", "OnIt", "Typing"];

fn require_agent(state: &State, chat: &str) -> Result<(), Refusal> {
    let inside = state.chats.get(chat).is_some_and(|room| room.has_agent);
    inside.then_some(()).ok_or_else(|| refused(230002, "The bot can not be outside the group."))
}

fn require_history(state: &State, chat: &str) -> Result<(), Refusal> {
    require_agent(state, chat)?;
    if state.chats[chat].mode != Mode::P2p && require_scope(state, "im:message.group_msg").is_err() {
        return Err(refused(230027, "Lack of necessary permissions."));
    }
    Ok(())
}

fn visible<'a>(state: &'a State, id: &str) -> Result<&'a Stored, Refusal> {
    let message = state.message(id).ok_or_else(|| refused(99992354, "not a valid open_message_id"))?;
    require_agent(state, &message.chat)?;
    Ok(message)
}

/// Unlike an event, it names a bot by its app ID.
fn record(state: &State, message: &Stored, call: &Call) -> Value {
    let identity = |user: &str| match state.app_id_of(user) {
        Some(app) => (app.to_owned(), "app_id", "app"),
        None => (user.to_owned(), "open_id", "user"),
    };
    let content = if message.deleted {
        "This message was recalled".into()
    } else if call.parameter("card_msg_content_type") == Some("user_card_content") {
        message.content.to_string()
    } else {
        rendering::without_card(&message.content).to_string()
    };
    let mention = |(key, user): (String, &String)| {
        let (id, id_type, _) = identity(user);
        json!({"key": key, "id": id, "id_type": id_type, "name": state.name_of(user), "tenant_key": state.tenant_of(user)})
    };
    let (id, id_type, sender_type) = identity(&message.author);
    let mut record = json!({
        "message_id": message.id, "root_id": message.root, "parent_id": message.root, "thread_id": message.thread,
        "chat_id": message.chat, "msg_type": message.msg_type, "body": {"content": content},
        "create_time": message.created.to_string(), "deleted": message.deleted, "updated": message.updated,
        "sender": {"id": id, "id_type": id_type, "sender_type": sender_type, "tenant_key": state.tenant_of(&message.author)},
        "mentions": message.keyed_mentions().map(mention).collect::<Vec<_>>(),
    });
    rendering::drop_empty_fields(&mut record);
    record
}

pub(super) fn get(state: &mut State, ids: &[&str], call: &Call) -> Answer {
    let message = visible(state, ids[0])?;
    require_history(state, &message.chat)?;
    data(json!({"items": [record(state, message, call)]}))
}

pub(super) fn list(state: &mut State, _: &[&str], call: &Call) -> Answer {
    let container = call.parameter("container_id").ok_or_else(|| invalid("container_id"))?;
    let start =
        call.parameter("start_time").map(|seconds| seconds.parse::<u32>().map_err(|_| invalid("start_time")));
    let all = state.messages.iter();
    let mut found: Vec<&Stored> = match (call.parameter("container_id_type"), start.transpose()?) {
        (Some("chat"), start) => {
            require_history(state, container)?;
            let in_main_flow = |message: &Stored| {
                message.root.is_none()
                    || message.thread.is_none()
                    || state.chats[container].mode == Mode::Topic
            };
            let recent = all.filter(|message| message.created / 1000 >= start.unwrap_or(0).into());
            recent.filter(|message| message.chat == container && in_main_flow(message)).collect()
        }
        (Some("thread"), None) => {
            let found: Vec<_> = all.filter(|message| message.thread.as_deref() == Some(container)).collect();
            require_history(state, &found.first().ok_or_else(|| invalid("container_id"))?.chat)?;
            found
        }
        _ => return Err(invalid("container_id_type, or start_time for a thread")),
    };
    match call.parameter("sort_type") {
        None | Some("ByCreateTimeAsc") => {}
        Some("ByCreateTimeDesc") => found.reverse(),
        Some(_) => return Err(invalid("sort_type")),
    }
    call.page(found.into_iter().map(|message| record(state, message, call)).collect(), LARGEST_PAGE)
}

pub(super) fn resource(state: &mut State, ids: &[&str], call: &Call) -> Answer {
    let (message, key) = (visible(state, ids[0])?, ids[1]);
    if call.parameter("type") != Some(if key.starts_with("img") { "image" } else { "file" }) {
        return Err(violation(234001, "Invalid request param."));
    }
    let bytes =
        state.files.get(key).filter(|_| !message.deleted && message.content.to_string().contains(key));
    Ok(bytes.ok_or_else(|| refused(234003, "File not in msg."))?.clone().into_response())
}

pub(super) fn reply(state: &mut State, ids: &[&str], call: &Call) -> Answer {
    let parent = visible(state, ids[0])?;
    if parent.deleted {
        return Err(refused(230011, "The message was withdrawn."));
    }
    let chat = parent.chat.clone();
    post(state, &chat, Some(ids[0]), call)
}

pub(super) fn send(state: &mut State, _: &[&str], call: &Call) -> Answer {
    let chat =
        call.json["receive_id"].as_str().filter(|_| call.parameter("receive_id_type") == Some("chat_id"));
    let chat = chat.ok_or_else(|| invalid("receive_id"))?;
    require_agent(state, chat)?;
    post(state, chat, None, call)
}

fn post(state: &mut State, chat: &str, parent: Option<&str>, call: &Call) -> Answer {
    let field = |name: &str| call.json[name].as_str().ok_or_else(|| invalid(name));
    let (msg_type, uuid) = (field("msg_type")?, field("uuid").ok());
    if uuid.is_some_and(|uuid| uuid.len() > LONGEST_UUID) {
        return Err(invalid("uuid"));
    }
    if call.bytes > 1000 * if msg_type == "text" { 150 } else { 30 } {
        return Err(violation(230025, "The length of the message content reaches its limit."));
    }
    let content =
        serde_json::from_str(field("content")?).map_err(|_| violation(230001, "content is not JSON"))?;
    let shown = rendering::show(msg_type, &content)?;
    if shown.notified.iter().any(|user| user != "all" && !state.people.contains_key(user)) {
        return Err(violation(230099, "Failed to create card content: invalid user resource"));
    }
    let id = match uuid.and_then(|uuid| state.uuids.get(uuid)) {
        Some(earlier) => earlier.clone(),
        None => {
            let recent = state.messages.iter().rev().take_while(|message| message.created + 1000 > now_ms());
            if recent.filter(|message| message.shown.is_some() && message.chat == chat).count()
                >= MESSAGES_A_SECOND
            {
                return Err(refused(230020, "This operation triggers the frequency limit."));
            }
            let message =
                Stored { shown: Some(shown), ..Stored::new(chat, &state.app.open_id, msg_type, &content) };
            state.store(message, parent, call.json["reply_in_thread"] == true)
        }
    };
    state.uuids.extend(uuid.map(|uuid| (uuid.to_owned(), id.clone())));
    if std::mem::take(&mut state.drop_next_reply) {
        return Ok(cut_connection());
    }
    data(record(state, visible(state, &id)?, call))
}

pub(super) fn recall(state: &mut State, ids: &[&str], _: &Call) -> Answer {
    if visible(state, ids[0])?.author != state.app.open_id {
        return Err(violation(230026, "No permission to recall this message."));
    }
    if std::mem::replace(&mut state.message_mut(ids[0]).deleted, true) {
        return Err(refused(230011, "The message was withdrawn."));
    }
    data(json!({}))
}

pub(super) fn react(state: &mut State, ids: &[&str], call: &Call) -> Answer {
    let reaction = &call.json["reaction_type"];
    if !EMOJI.iter().any(|emoji| reaction["emoji_type"] == *emoji) {
        return Err(violation(231001, "reaction type is invalid."));
    }
    if visible(state, ids[0])?.deleted {
        return Err(refused(231003, "The message is not found, maybe not exist or deleted."));
    }
    if !state.reactions.iter().any(|message| message == ids[0]) {
        state.reactions.push(ids[0].to_owned());
    }
    data(json!({"reaction_id": new_id("reaction"), "reaction_type": reaction}))
}
