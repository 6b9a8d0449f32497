//! The API for people and chats. Each handler gets the ids in its path.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::gateway::{Answer, Call, Refusal, data, invalid, refused, require_scope};
use super::state::{Mode, OWN_TENANT, Room, State};
use crate::Standing;

const LARGEST_PAGE: usize = 100;

fn existing<'a>(state: &'a State, chat: &str) -> Result<&'a Room, Refusal> {
    state.chats.get(chat).ok_or_else(|| refused(232006, "Your request specifies a chat_id which is invalid."))
}

fn joined<'a>(state: &'a State, chat: &str) -> Result<&'a Room, Refusal> {
    let room = Some(existing(state, chat)?).filter(|room| room.has_agent);
    room.ok_or_else(|| refused(232011, "Operator can NOT be out of the chat."))
}

fn is_external(state: &State, room: &Room) -> bool {
    room.members.iter().any(|member| state.tenant_of(member) != OWN_TENANT)
}

fn require_open_ids(call: &Call, parameter: &str) -> Result<(), Refusal> {
    call.parameter(parameter)
        .is_none_or(|kind| kind == "open_id")
        .then_some(())
        .ok_or_else(|| invalid(parameter))
}

pub(super) fn bot(state: &mut State, _: &[&str], _: &Call) -> Answer {
    let bot = json!({"activate_status": 2, "app_name": "Superagent", "open_id": state.app.open_id});
    Ok(Json(json!({"code": 0, "msg": "ok", "bot": bot})).into_response())
}

pub(super) fn tenant(_: &mut State, _: &[&str], _: &Call) -> Answer {
    data(json!({"tenant": {"name": "Acme", "tenant_key": OWN_TENANT}}))
}

/// Outsiders, bots and colleagues out of the app's range all look the same.
pub(super) fn user(state: &mut State, ids: &[&str], call: &Call) -> Answer {
    require_open_ids(call, "user_id_type")?;
    let person = state.people.get(ids[0]).ok_or_else(|| refused(99992351, "not a valid open_id"))?;
    if person.standing != Standing::Member || !person.in_range {
        return Err(refused(41050, "no user authority error"));
    }
    let mut user = json!({"open_id": ids[0]});
    if require_scope(state, "contact:user.base:readonly").is_ok() {
        user["name"] = person.name.clone().into();
    }
    if require_scope(state, "contact:user.employee:readonly").is_ok() {
        user["status"] = json!({"is_activated": true, "is_frozen": false, "is_resigned": person.resigned});
    }
    data(json!({"user": user}))
}

pub(super) fn chats(state: &mut State, _: &[&str], call: &Call) -> Answer {
    let groups = state.chats.iter().filter(|(_, room)| room.has_agent && room.mode != Mode::P2p);
    let item =
        |(id, room)| json!({"chat_id": id, "external": is_external(state, room), "tenant_key": OWN_TENANT});
    call.page(groups.map(item).collect(), LARGEST_PAGE)
}

pub(super) fn chat(state: &mut State, ids: &[&str], _: &Call) -> Answer {
    let room = joined(state, ids[0])?;
    let mode = match room.mode {
        Mode::P2p => "p2p",
        Mode::Group => "group",
        Mode::Topic => "topic",
    };
    data(json!({"chat_mode": mode, "external": is_external(state, room), "tenant_key": OWN_TENANT}))
}

pub(super) fn members(state: &mut State, ids: &[&str], call: &Call) -> Answer {
    require_open_ids(call, "member_id_type")?;
    let people = joined(state, ids[0])?.members.iter().filter(|id| state.app_id_of(id).is_none());
    let item = |id: &String| json!({"member_id_type": "open_id", "member_id": id, "name": state.name_of(id), "tenant_key": state.tenant_of(id)});
    call.page(people.map(item).collect(), LARGEST_PAGE)
}

pub(super) fn bots(state: &mut State, ids: &[&str], _: &Call) -> Answer {
    let everyone = joined(state, ids[0])?.members.iter().chain([&state.app.open_id]);
    let bots = everyone.filter(|id| state.app_id_of(id).is_some());
    let items: Vec<Value> = bots.map(|id| json!({"bot_id": id, "bot_name": state.name_of(id)})).collect();
    data(json!({"items": items}))
}

pub(super) fn is_in_chat(state: &mut State, ids: &[&str], _: &Call) -> Answer {
    data(json!({"is_in_chat": existing(state, ids[0])?.has_agent}))
}
