//! Replies and reactions.

use std::time::{Duration, UNIX_EPOCH};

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
use crate::chat::LOOK_BACK;

const SEND: &str = "im:message:send_as_bot";
/// A chat takes five messages a second.
const BETWEEN_PARTS: Duration = Duration::from_millis(250);
/// How far back in a thread an earlier attempt is looked for.
const MOST_SEARCHED: usize = 1000;
const TAKEN: &str = "OnIt";

/// A post with no first message stands alone in its chat.
fn place(post: &Post) -> Result<(ChatId, Option<MessageId>), ChannelError> {
    Ok((post.channel.parse()?, (!post.root.is_empty()).then(|| post.root.parse()).transpose()?))
}

impl Feishu {
    pub(super) async fn send_missing_parts(&self, id: &OutboxId, post: &Post) -> Result<(), ChannelError> {
        let (chat, root) = place(post)?;
        let mut parts = card::parts(id, &post.text);
        if let Some(first) = parts.first_mut() {
            // `all` is an id too, and a bot's app ID would spoil the card.
            first.mention =
                post.mention.as_ref().and_then(|user| user.parse().ok()).filter(UserId::is_open_id);
        }
        if let Some((last, root)) = parts.last_mut().zip(root.as_ref()).filter(|_| !post.buttons.is_empty()) {
            let direct = self.is_direct(&chat).await?;
            last.buttons =
                post.buttons.iter().map(|button| card::button(button, &chat, root, direct)).collect();
        }
        // An earlier attempt may have got part of the way, longer ago than a uuid lasts.
        if parts.len() > 1 {
            let cards = self.own_cards(&chat, root.as_ref()).await?;
            parts.retain(|part| !cards.iter().any(|(_, card)| part.is(card)));
        }
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                tokio::time::sleep(BETWEEN_PARTS).await;
            }
            self.reply(&chat, root.as_ref(), part).await?;
        }
        Ok(())
    }

    /// A refusal posts nothing, so a plainer form may follow under the same uuid.
    async fn reply(&self, chat: &ChatId, root: Option<&MessageId>, part: &Part) -> Result<(), ChannelError> {
        let (mut format, mut in_thread) = (Format::Markdown, true);
        loop {
            let mut message =
                json!({"msg_type": "interactive", "content": part.card(format), "uuid": part.marker});
            let request = if let Some(root) = root {
                message["reply_in_thread"] = in_thread.into();
                Request::post(&format!("im/v1/messages/{root}/reply"), message)
            } else {
                message["receive_id"] = chat.to_string().into();
                Request::post("im/v1/messages", message).with("receive_id_type", "chat_id")
            };
            let request = request.needing(SEND);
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
        let (chat, root) = place(post)?;
        let cards = self.own_cards(&chat, root.as_ref()).await?;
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
        root: Option<&MessageId>,
    ) -> Result<Vec<(MessageId, Value)>, ChannelError> {
        let records = if let Some(root) = root {
            let Some(root) = self.record(root).await? else { return Ok(Vec::new()) };
            let container = root.thread_id.as_ref().map_or(Container::Chat(chat), Container::Thread);
            self.records(container, root.create_time, MOST_SEARCHED).await?
        } else {
            let from = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(LOOK_BACK);
            self.records(Container::Chat(chat), from.as_millis(), MOST_SEARCHED).await?
        };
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
