//! Replies and reactions.

use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use superagent_domain::OutboxId;
use superagent_domain::chat::Post;

use super::Feishu;
use super::api::Request;
use super::card::{self, Format, Part};
use super::failure::{Cause, unless_declined};
use super::history::Container;
use super::id::{ChatId, MessageId, UserId};
use crate::ChannelError;

const SEND: &str = "im:message:send_as_bot";
/// A chat takes five messages a second.
const BETWEEN_PARTS: Duration = Duration::from_millis(250);
/// How far back in a thread an earlier attempt is looked for.
const MOST_SEARCHED: usize = 1000;
const TAKEN: &str = "OnIt";

impl Feishu {
    pub(super) async fn send_missing_parts(&self, id: &OutboxId, post: &Post) -> Result<(), ChannelError> {
        let (chat, root): (ChatId, MessageId) = (post.channel.parse()?, post.root.parse()?);
        let mut parts = card::parts(id, &post.text);
        if let Some(first) = parts.first_mut() {
            // `all` is an id too, and a bot's app ID would spoil the card.
            first.mention =
                post.mention.as_ref().and_then(|user| user.parse().ok()).filter(UserId::is_open_id);
        }
        if let Some(last) = parts.last_mut().filter(|_| !post.buttons.is_empty()) {
            let direct = self.is_direct(&chat).await?;
            last.buttons =
                post.buttons.iter().map(|button| card::button(button, &chat, &root, direct)).collect();
        }
        // An earlier attempt may have got part of the way, longer ago than a uuid lasts.
        if parts.len() > 1 {
            let cards = self.own_cards(&chat, &root).await?;
            parts.retain(|part| !cards.iter().any(|(_, card)| part.is(card)));
        }
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                tokio::time::sleep(BETWEEN_PARTS).await;
            }
            self.reply(&root, part).await?;
        }
        Ok(())
    }

    /// A refusal posts nothing, so a plainer form may follow under the same uuid.
    async fn reply(&self, root: &MessageId, part: &Part) -> Result<(), ChannelError> {
        let (mut format, mut in_thread) = (Format::Markdown, true);
        loop {
            let reply = json!({
                "msg_type": "interactive",
                "content": part.card(format),
                "reply_in_thread": in_thread,
                "uuid": part.marker,
            });
            let request = Request::post(&format!("im/v1/messages/{root}/reply"), reply).needing(SEND);
            match self.api.call::<IgnoredAny>(&request).await {
                Ok(_) => return Ok(()),
                Err(failure) if failure.cause == Cause::BadCard && format == Format::Markdown => {
                    format = Format::Plain
                }
                Err(failure) if failure.cause == Cause::NoThreads && in_thread => in_thread = false,
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    /// Feishu forgets a uuid after an hour, so this reads the thread.
    pub(super) async fn has_every_part(&self, id: &OutboxId, post: &Post) -> Result<bool, ChannelError> {
        let cards = self.own_cards(&post.channel.parse()?, &post.root.parse()?).await?;
        let mut whole = true;
        for part in card::parts(id, &post.text) {
            let copies: Vec<_> = cards.iter().filter(|(_, card)| part.is(card)).collect();
            whole &= !copies.is_empty();
            for (later, _) in copies.into_iter().skip(1) {
                let recall = Request::delete(&format!("im/v1/messages/{later}")).needing(SEND);
                // One that is too old to recall has to stay.
                unless_declined(self.api.call::<IgnoredAny>(&recall).await)?;
            }
        }
        Ok(whole)
    }

    /// The agent's cards that may be replies to `root`, oldest first.
    async fn own_cards(
        &self,
        chat: &ChatId,
        root: &MessageId,
    ) -> Result<Vec<(MessageId, Value)>, ChannelError> {
        let Some(root) = self.record(root).await? else { return Ok(Vec::new()) };
        let container = root.thread_id.as_ref().map_or(Container::Chat(chat), Container::Thread);
        let records = self.records(container, root.create_time, MOST_SEARCHED).await?;
        let own = (records.into_iter()).filter(|record| {
            !record.deleted && record.sender.id.as_ref().is_some_and(|id| self.is_own_app(id))
        });
        Ok(own
            .filter_map(|record| Some((record.message_id, serde_json::from_str(&record.body.content).ok()?)))
            .collect())
    }

    pub(super) async fn mark_as_taken(&self, message: &MessageId) -> Result<(), ChannelError> {
        let reaction = json!({"reaction_type": {"emoji_type": TAKEN}});
        let request = Request::post(&format!("im/v1/messages/{message}/reactions"), reaction);
        match self.api.call::<IgnoredAny>(&request.needing("im:message.reactions:write_only")).await {
            Err(failure) if failure.cause != Cause::MessageGone => Err(failure.into()),
            _ => Ok(()),
        }
    }
}
