//! The Web API's methods.

use serde_json::{Value, json};

use super::api::{Arguments, Refusal};
use super::validation;
use super::workspace::{AGENT, AGENT_BOT, APP, Stored, TEAM, Workspace};

/// Slack may give fewer items than were asked for, and gives some apps no more than this.
const PAGE_ITEMS: usize = 15;
const TEXT_CHARS: usize = 40_000;

type Answer = Result<Value, Refusal>;

pub(super) fn call(workspace: &mut Workspace, method: &str, arguments: &Arguments, host: &str) -> Answer {
    let direct = arguments.get("channel").is_some_and(|channel| channel.starts_with('D'));
    let family = if direct { "im" } else { "channels" };
    let (scope, run): (String, fn(&mut Workspace, &Arguments) -> Answer) = match method {
        "auth.test" => return Ok(json!({"team_id": TEAM, "user_id": AGENT, "bot_id": AGENT_BOT})),
        "bots.info" => ("users:read".into(), bot),
        "chat.delete" => ("chat:write".into(), delete),
        "chat.postMessage" => ("chat:write".into(), post),
        "conversations.history" => (format!("{family}:history"), history),
        "conversations.info" => (format!("{family}:read"), channel),
        "conversations.members" => (format!("{family}:read"), members),
        "conversations.replies" => (format!("{family}:history"), replies),
        "files.info" => ("files:read".into(), file),
        "reactions.add" => ("reactions:write".into(), react),
        "users.info" => ("users:read".into(), user),
        _ => return Err(Refusal::Protocol("unknown_method", method.to_owned())),
    };
    if !workspace.scopes.contains(&scope.as_str()) {
        return Err(Refusal::MissingScope(scope));
    }
    let mut answer = run(workspace, arguments)?;
    // A client in a pod knows this server by another address than the test does.
    for field in ["/file/url_private", "/file/url_private_download"] {
        if let Some(Value::String(url)) = answer.pointer_mut(field) {
            *url = url.replace(&format!("{}/", workspace.url), &format!("http://{host}/"));
        }
    }
    Ok(answer)
}

fn user(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let user = workspace.users.get(arguments.required("user")?).ok_or(Refusal::State("user_not_found"))?;
    Ok(json!({"user": user}))
}

fn bot(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let id = arguments.required("bot")?;
    let user = workspace.users.values().find(|user| user["profile"]["bot_id"] == id);
    let user = user.ok_or(Refusal::State("bot_not_found"))?;
    Ok(json!({"bot": {"id": id, "name": user["name"], "deleted": user["deleted"], "user_id": user["id"]}}))
}

fn file(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let file = workspace.files.get(arguments.required("file")?).ok_or(Refusal::State("file_not_found"))?;
    Ok(json!({"file": file.info}))
}

fn channel(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let id = arguments.required("channel")?;
    let channel = workspace.channels.get(id).ok_or(Refusal::State("channel_not_found"))?;
    let is_im = id.starts_with('D');
    Ok(json!({"channel": {"id": id, "is_im": is_im, "is_archived": false, "is_member": channel.has(AGENT)}}))
}

fn members(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let channel =
        workspace.channels.get(arguments.required("channel")?).ok_or(Refusal::State("channel_not_found"))?;
    page("members", channel.members.iter().map(|member| json!(member)).collect(), arguments)
}

/// The channel's id, if the agent is in it.
fn joined<'a>(workspace: &Workspace, arguments: &'a Arguments) -> Result<&'a str, Refusal> {
    let id = arguments.required("channel")?;
    let channel = workspace.channels.get(id).ok_or(Refusal::State("channel_not_found"))?;
    if channel.has(AGENT) { Ok(id) } else { Err(Refusal::State("not_in_channel")) }
}

fn find<'a>(workspace: &'a Workspace, channel: &str, ts: &str) -> Option<&'a Stored> {
    workspace.messages.iter().find(|stored| stored.channel == channel && stored.ts == ts)
}

/// Newest first, and without replies.
fn history(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let channel = joined(workspace, arguments)?;
    let shown = |stored: &&Stored| stored.root() == stored.ts || stored.json["subtype"] == "thread_broadcast";
    let messages = workspace.messages.iter().rev().filter(|stored| stored.channel == channel).filter(shown);
    let messages = messages.filter(|stored| in_range(stored, arguments));
    page("messages", messages.map(|stored| listed(workspace, stored, arguments)).collect(), arguments)
}

/// The message that was asked for heads every page, whatever the range.
fn replies(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let channel = joined(workspace, arguments)?;
    let first =
        find(workspace, channel, arguments.required("ts")?).ok_or(Refusal::State("thread_not_found"))?;
    let replies = replies_to(workspace, first).filter(|stored| in_range(stored, arguments));
    let mut answer =
        page("messages", replies.map(|stored| listed(workspace, stored, arguments)).collect(), arguments)?;
    if let Some(messages) = answer["messages"].as_array_mut() {
        messages.insert(0, listed(workspace, first, arguments));
    }
    Ok(answer)
}

fn replies_to<'a>(workspace: &'a Workspace, first: &'a Stored) -> impl Iterator<Item = &'a Stored> {
    workspace.messages.iter().filter(|stored| stored.root() == first.ts && stored.ts != first.ts)
}

/// Timestamps have a fixed width, so they compare as text.
fn in_range(stored: &Stored, arguments: &Arguments) -> bool {
    let before = |a: &str, b: &str| a < b || (a == b && arguments.flag("inclusive") == Some(true));
    arguments.get("oldest").is_none_or(|oldest| before(oldest, &stored.ts))
        && arguments.get("latest").is_none_or(|latest| before(&stored.ts, latest))
}

fn listed(workspace: &Workspace, stored: &Stored, arguments: &Arguments) -> Value {
    let mut message = stored.json.clone();
    let replies = replies_to(workspace, stored).count();
    if replies > 0 {
        message["thread_ts"] = stored.ts.clone().into();
        message["reply_count"] = replies.into();
    }
    if let Some(Value::Object(metadata)) = message.get_mut("metadata")
        && arguments.flag("include_all_metadata") != Some(true)
    {
        metadata.remove("event_payload");
    }
    message
}

fn page(field: &str, all: Vec<Value>, arguments: &Arguments) -> Answer {
    let number = |name: &str, code, default: usize| {
        arguments
            .get(name)
            .map_or(Ok(default), str::parse)
            .map_err(|_| Refusal::Protocol(code, name.to_owned()))
    };
    let start = number("cursor", "invalid_cursor", 0)?.min(all.len());
    let end = all.len().min(start + number("limit", "invalid_limit", PAGE_ITEMS)?.clamp(1, PAGE_ITEMS));
    let cursor = if end < all.len() { end.to_string() } else { String::new() };
    Ok(
        json!({field: all[start..end], "has_more": end < all.len(), "response_metadata": {"next_cursor": cursor}}),
    )
}

fn post(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let channel = joined(workspace, arguments)?;
    let text: String = arguments.get("text").unwrap_or_default().chars().take(TEXT_CHARS).collect();
    let mut message = json!({"user": AGENT, "bot_id": AGENT_BOT, "app_id": APP, "team": TEAM, "text": text});
    match arguments.json("blocks", "invalid_blocks_format")? {
        Some(blocks) => {
            validation::blocks(&blocks)?;
            message["blocks"] = blocks;
        }
        None if text.is_empty() => {
            return Err(Refusal::Protocol("no_text", "neither text nor blocks".into()));
        }
        None => {}
    }
    if let Some(metadata) = arguments.json("metadata", "invalid_metadata_format")? {
        validation::metadata(&metadata)?;
        message["metadata"] = metadata;
    }
    if let Some(thread) = arguments.get("thread_ts") {
        let first = find(workspace, channel, thread).ok_or(Refusal::State("cannot_reply_to_message"))?;
        message["thread_ts"] = first.root().into();
    }
    let unfurls =
        arguments.flag("unfurl_links") == Some(true) || arguments.flag("unfurl_media") != Some(false);
    if unfurls && message.to_string().contains("://") {
        message["attachments"] = json!([{"from_url": workspace.url, "text": "A preview"}]);
    }
    let (ts, _) = workspace.store(channel, message);
    let stored = workspace.message(&ts);
    stored.links_names = arguments.flag("link_names") == Some(true) || arguments.get("parse") == Some("full");
    Ok(json!({"channel": channel, "ts": ts, "message": stored.json}))
}

fn delete(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let (channel, ts) = (joined(workspace, arguments)?, arguments.required("ts")?);
    if find(workspace, channel, ts).ok_or(Refusal::State("message_not_found"))?.json["user"] != AGENT {
        return Err(Refusal::Protocol("cant_delete_message", "it is someone else's".into()));
    }
    workspace.messages.retain(|stored| stored.ts != ts);
    Ok(json!({"channel": channel, "ts": ts}))
}

fn react(workspace: &mut Workspace, arguments: &Arguments) -> Answer {
    let (channel, ts) = (joined(workspace, arguments)?, arguments.required("timestamp")?);
    let name = arguments.required("name")?;
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_+-".contains(c)) {
        return Err(Refusal::Protocol("invalid_name", name.to_owned()));
    }
    find(workspace, channel, ts).ok_or(Refusal::State("message_not_found"))?;
    let reaction = (ts.to_owned(), name.to_owned());
    if workspace.reactions.contains(&reaction) {
        return Err(Refusal::State("already_reacted"));
    }
    workspace.reactions.push(reaction);
    Ok(json!({}))
}
