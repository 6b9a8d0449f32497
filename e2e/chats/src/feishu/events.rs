//! Events, and the way that they take to the app.

use std::time::Duration;

use serde_json::{Value, json};

use super::state::{Mode, OWN_TENANT, Shared, State, new_id, now_ms};
use super::{rendering, webhook};

/// How long Feishu waits for an answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

fn envelope(state: &State, event_type: &str, event: Value) -> Value {
    let header = json!({
        "event_id": new_id("ev"), "event_type": event_type, "create_time": now_ms().to_string(),
        "token": state.app.verification_token, "app_id": state.app.id, "tenant_key": OWN_TENANT,
    });
    json!({"schema": "2.0", "header": header, "event": event})
}

fn identity(user: &str) -> Value {
    json!({"open_id": user, "union_id": user.replacen("ou_", "on_", 1), "user_id": null})
}

pub(super) fn received(state: &State, id: &str) -> Value {
    let stored = state.message(id).expect("the message exists");
    let chat_type = match state.chats[&stored.chat].mode {
        Mode::P2p => "p2p",
        Mode::Group => "group",
        Mode::Topic => "topic_group",
    };
    let mut content = rendering::without_card(&stored.content);
    if content != stored.content {
        content["user_dsl"] = stored.content.to_string().into();
    }
    let mention = |(key, user): (String, &String)| json!({"key": key, "id": identity(user), "name": state.name_of(user), "tenant_key": state.tenant_of(user)});
    let mut message = json!({
        "message_id": id, "root_id": stored.root, "parent_id": stored.root, "thread_id": stored.thread,
        "create_time": stored.created.to_string(), "chat_id": stored.chat, "chat_type": chat_type,
        "message_type": stored.msg_type, "content": content.to_string(),
        "mentions": stored.keyed_mentions().map(mention).collect::<Vec<_>>(),
    });
    rendering::drop_empty_fields(&mut message);
    let author = &stored.author;
    let sender_type = if state.app_id_of(author).is_some() { "bot" } else { "user" };
    let sender = json!({"sender_id": identity(author), "sender_type": sender_type, "tenant_key": state.tenant_of(author)});
    envelope(state, "im.message.receive_v1", json!({"sender": sender, "message": message}))
}

pub(super) fn pressed(state: &State, id: &str, user: &str, label: &str) -> Value {
    let stored = state.message(id).expect("the message exists");
    let mut buttons = stored.shown.iter().flat_map(|shown| &shown.buttons);
    let (_, value) = buttons.find(|(shown, _)| shown == label).expect("the message has that button");
    let event = json!({
        "operator": {"open_id": user, "tenant_key": state.tenant_of(user)},
        "token": new_id("c"), "host": "im_message",
        "action": {"tag": "button", "value": value},
        "context": {"open_message_id": id, "open_chat_id": stored.chat},
    });
    envelope(state, "card.action.trigger", event)
}

/// Returns once the event has been answered, or has failed.
pub(super) async fn deliver(shared: &Shared, event: Vec<u8>) {
    let (app, url, down) = {
        let state = shared.lock();
        (state.app.clone(), state.webhook.clone(), state.sockets.is_down())
    };
    let code = match url {
        _ if down => None,
        Some(url) => webhook::deliver(&app, &url, &event).await,
        None => {
            let answer = shared.lock().sockets.push(&event);
            tokio::time::timeout(PATIENCE, answer).await.ok().and_then(Result::ok)
        }
    };
    shared.lock().acknowledgements.extend(code);
}
