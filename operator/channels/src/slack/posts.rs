//! Posting once. Slack has no idempotency key, so each message's metadata names its post and its part.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use superagent_domain::OutboxId;
use superagent_domain::chat::Post;

use super::api::{Api, WhenThrottled};
use super::failure::unless;
use super::wire::{Fields, Timestamp};
use super::{compose, history};
use crate::ChannelError;

const MARKER_TYPE: &str = "superagent_post";
const TAKEN_EMOJI: &str = "eyes";

pub(super) async fn send(api: &Api, id: &OutboxId, post: &Post) -> Result<(), ChannelError> {
    let parts = compose::parts(post)?;
    // An earlier attempt may have ended between two parts.
    let landed = if parts.len() > 1 { landed(api, id, post).await? } else { BTreeMap::new() };
    for (number, part) in (0..).zip(parts).filter(|(number, _)| !landed.contains_key(number)) {
        let marker = json!({"event_type": MARKER_TYPE, "event_payload": {"id": id, "part": number}});
        let arguments: [(&str, &str); _] = [
            ("channel", &post.channel),
            ("thread_ts", &post.root),
            ("text", &part.summary),
            ("blocks", &Value::from(part.blocks).to_string()),
            ("metadata", &marker.to_string()),
            ("unfurl_links", "false"),
            ("unfurl_media", "false"),
        ];
        api.call(
            "chat.postMessage",
            &Vec::from_iter(arguments.into_iter().filter(|it| *it != ("thread_ts", ""))),
        )
        .await?;
    }
    Ok(())
}

/// False while a part is missing, since [`send`] then adds only that.
pub(super) async fn find(api: &Api, id: &OutboxId, post: &Post) -> Result<bool, ChannelError> {
    let parts = compose::parts(post)?.len() as u64;
    let landed = landed(api, id, post).await?;
    for copy in landed.values().flat_map(|copies| copies.iter().skip(1)) {
        let deleted = api.call("chat.delete", &[("channel", &post.channel), ("ts", &copy.to_string())]).await;
        // A workspace may forbid deleting, and the post has arrived all the same.
        unless(
            &["message_not_found", "cant_delete_message", "compliance_exports_prevent_deletion"],
            deleted,
        )?;
    }
    Ok((0..parts).all(|part| landed.contains_key(&part)))
}

/// The copies of each part that is in the thread.
async fn landed(
    api: &Api,
    id: &OutboxId,
    post: &Post,
) -> Result<BTreeMap<u64, BTreeSet<Timestamp>>, ChannelError> {
    let agent = &api.identity().await?.user;
    let with_markers = [("include_all_metadata", "true")];
    let mut landed = BTreeMap::<_, BTreeSet<_>>::new();
    let listed = match post.root.is_empty() {
        true => history::recent(api, &post.channel, &with_markers).await?,
        false => history::thread(api, &post.channel, &post.root, &with_markers, WhenThrottled::Fail).await?,
    };
    for message in listed {
        let marker = &message["metadata"]["event_payload"];
        // Any app can read a marker and write the same.
        if message.string("user") == agent
            && marker.string("id") == id.as_str()
            && let (Some(part), Some(time)) = (marker["part"].as_u64(), message.timestamp("ts"))
        {
            landed.entry(part).or_default().insert(time);
        }
    }
    Ok(landed)
}

pub(super) async fn react(api: &Api, channel: &str, message: &str) -> Result<(), ChannelError> {
    let arguments = [("channel", channel), ("timestamp", message), ("name", TAKEN_EMOJI)];
    unless(&["already_reacted", "message_not_found"], api.call("reactions.add", &arguments).await).map(drop)
}
