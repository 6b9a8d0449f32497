//! Block Kit's rules, for the kinds of block that a reply in words and buttons can use.

use std::collections::HashSet;

use serde_json::Value;

use super::api::Refusal;
use super::workspace::items;

/// Not documented. Messages are reported to fail at about this size.
const ALL_BLOCKS_CHARS: usize = 13_000;

type Checked = Result<(), String>;

pub(super) fn blocks(blocks: &Value) -> Result<(), Refusal> {
    each(blocks, "blocks", 50, block).map_err(|reason| Refusal::Protocol("invalid_blocks", reason))?;
    match blocks.to_string().chars().count() {
        ..=ALL_BLOCKS_CHARS => Ok(()),
        size => Err(Refusal::Protocol("msg_blocks_too_long", format!("{size} characters"))),
    }
}

pub(super) fn metadata(metadata: &Value) -> Result<(), Refusal> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if metadata["event_type"].as_str().is_some_and(is_name) && metadata["event_payload"].is_object() {
        return Ok(());
    }
    Err(Refusal::Protocol("invalid_metadata_schema", "needs an event_type and an event_payload".into()))
}

fn block(block: &Value) -> Checked {
    let elements = &block["elements"];
    match kind(block) {
        "rich_text" => {
            only(block, &["block_id", "elements"]).and(each(elements, "elements", usize::MAX, container))
        }
        "section" => text_object(&block["text"], &["plain_text", "mrkdwn"], 3000),
        "markdown" => string(block, "text", 12_000),
        "divider" => only(block, &["block_id"]),
        "actions" => {
            each(elements, "elements", 25, button)?;
            let mut seen = HashSet::new();
            let mut ids = items(elements).iter().filter_map(|button| button["action_id"].as_str());
            ensure(ids.all(|id| seen.insert(id)), "an action_id is used twice")
        }
        other => Err(format!("unsupported type: {other}")),
    }
}

fn container(container: &Value) -> Checked {
    let check = match kind(container) {
        "rich_text_section" | "rich_text_quote" | "rich_text_preformatted" => inline,
        "rich_text_list" if container["style"].is_string() => self::container,
        other => return Err(format!("unsupported type: {other}")),
    };
    each(&container["elements"], "elements", usize::MAX, check)
}

fn inline(element: &Value) -> Checked {
    for (name, value) in element["style"].as_object().into_iter().flatten() {
        ensure(
            ["bold", "italic", "strike", "code"].contains(&name.as_str()) && value.is_boolean(),
            "invalid style",
        )?;
    }
    let (required, optional, most): (_, &[&str], _) = match kind(element) {
        "text" => ("text", &["style"], usize::MAX),
        "link" => ("url", &["style", "text", "unsafe"], 3000),
        "user" => ("user_id", &["style"], 255),
        "usergroup" => ("usergroup_id", &["style"], 255),
        "broadcast" => ("range", &[], 255),
        other => return Err(format!("unsupported type: {other}")),
    };
    let is_user = |id: &str| id.starts_with(['U', 'W']) && id == id.to_uppercase();
    ensure(element["user_id"].as_str().is_none_or(is_user), "invalid user_id")?;
    string(element, required, most).and(only(element, &[&[required], optional].concat()))
}

fn button(button: &Value) -> Checked {
    ensure(kind(button) == "button", "unsupported element")?;
    only(button, &["text", "action_id", "value", "style", "url"])?;
    for (name, most) in [("action_id", 255), ("value", 2000)] {
        if !button[name].is_null() {
            string(button, name, most)?;
        }
    }
    text_object(&button["text"], &["plain_text"], 75)
}

fn text_object(object: &Value, kinds: &[&str], most: usize) -> Checked {
    ensure(kinds.contains(&kind(object)), "wrong type of text").and(string(object, "text", most))
}

fn each(list: &Value, name: &str, most: usize, check: fn(&Value) -> Checked) -> Checked {
    ensure((1..=most).contains(&items(list).len()), &format!("too few or too many {name}"))?;
    items(list).iter().try_for_each(check)
}

fn string(object: &Value, name: &str, most: usize) -> Checked {
    let length = object[name].as_str().map_or(0, |text| text.chars().count());
    ensure((1..=most).contains(&length), &format!("{name} has {length} characters"))
}

fn only(object: &Value, allowed: &[&str]) -> Checked {
    let mut names = object.as_object().into_iter().flat_map(|fields| fields.keys());
    let stray = names.find(|name| *name != "type" && !allowed.contains(&name.as_str()));
    stray.map_or(Ok(()), |name| Err(format!("invalid additional property: {name}")))
}

fn kind(object: &Value) -> &str {
    object["type"].as_str().unwrap_or_default()
}

fn ensure(holds: bool, reason: &str) -> Checked {
    if holds { Ok(()) } else { Err(reason.to_owned()) }
}
