//! Reading messages back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde_json::Value;

use super::api::{Api, Arguments, WhenThrottled};
use super::events;
use super::failure::unless;
use super::wire::{Fields, Timestamp};
use crate::ChannelError;
use crate::chat::Message;

/// A thread that was deleted is empty. Its first message comes whatever the `filters` say.
pub(super) async fn thread(
    api: &Api,
    channel: &str,
    root: &str,
    filters: Arguments<'_>,
    throttled: WhenThrottled,
) -> Result<Vec<Value>, ChannelError> {
    let arguments = [&[("channel", channel), ("ts", root)], filters].concat();
    let listed = api.list("conversations.replies", &arguments, "messages", throttled).await;
    Ok(unless(&["thread_not_found", "message_not_found"], listed)?.unwrap_or_default())
}

/// The messages of a channel that are in no thread, as far back as an earlier attempt is looked for.
pub(super) async fn recent(
    api: &Api,
    channel: &str,
    filters: Arguments<'_>,
) -> Result<Vec<Value>, ChannelError> {
    let oldest = Timestamp::from(SystemTime::now() - crate::chat::LOOK_BACK).to_string();
    let arguments = [&[("channel", channel), ("oldest", &oldest)], filters].concat();
    Ok(api.list("conversations.history", &arguments, "messages", WhenThrottled::Fail).await?)
}

/// `conversations.history` leaves out replies, while `conversations.replies` finds any message.
pub(super) async fn message(api: &Api, channel: &str, id: &str) -> Result<Option<Message>, ChannelError> {
    let only = [("oldest", id), ("latest", id), ("inclusive", "true")];
    let listed = thread(api, channel, id, &only, WhenThrottled::Fail).await?;
    let Some(found) = listed.iter().find(|message| message.string("ts") == id) else { return Ok(None) };
    events::posted(channel, found).map_err(ChannelError::Refused)
}

/// It takes a request for each thread, so it waits out rate limits: starting over would meet them again.
pub(super) async fn missed(
    api: &Api,
    channel: &str,
    roots: &[String],
    since: SystemTime,
) -> Result<Vec<Message>, ChannelError> {
    let since = Timestamp::from(since);
    let oldest = since.to_string();
    let arguments = [("channel", channel), ("oldest", &oldest)];
    let mut listed = api.list("conversations.history", &arguments, "messages", WhenThrottled::Wait).await?;

    // A reply that was also sent to the channel reveals its thread too.
    let mut threads: BTreeSet<_> =
        listed.iter().filter_map(|message| message.timestamp("thread_ts")).collect();
    threads.extend(roots.iter().filter_map(|root| Timestamp::parse(root)));
    for root in threads {
        listed.extend(
            thread(api, channel, &root.to_string(), &[("oldest", &oldest)], WhenThrottled::Wait).await?,
        );
    }

    let by_time: BTreeMap<_, _> = (listed.iter())
        .filter_map(|message| Some((message.timestamp("ts").filter(|time| *time > since)?, message)))
        .collect();
    // One message that cannot be read must not hold back the others for good.
    Ok(by_time.into_values().filter_map(|message| events::posted(channel, message).ok().flatten()).collect())
}
