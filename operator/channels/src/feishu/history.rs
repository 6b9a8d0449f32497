//! Messages and files, as Feishu keeps them.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use superagent_domain::chat::Attachment;

use super::Feishu;
use super::api::Request;
use super::content::{self, Content, Mention, MessageType};
use super::event::SenderType;
use super::failure::{Cause, Failure, unless_declined};
use super::id::{self, ChatId, FileKey, MessageId, ThreadId, UserId};
use crate::ChannelError;
use crate::chat::{Message, MessageKind};

const READ_MESSAGES: &str = "im:message:readonly and im:message.group_msg";
const PAGE_SIZE: usize = 50;
/// For one chat or thread.
const MOST_MISSED: usize = 5000;

#[derive(Deserialize)]
pub(super) struct Record {
    pub message_id: MessageId,
    #[serde(default, deserialize_with = "id::optional")]
    root_id: Option<MessageId>,
    #[serde(default, deserialize_with = "id::optional")]
    pub thread_id: Option<ThreadId>,
    chat_id: ChatId,
    msg_type: MessageType,
    #[serde(deserialize_with = "milliseconds")]
    pub create_time: u128,
    #[serde(default)]
    pub deleted: bool,
    #[serde(default)]
    pub sender: Sender,
    #[serde(default)]
    pub body: Body,
    mentions: Option<Vec<Mentioned>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Sender {
    /// For a bot, its app ID.
    #[serde(deserialize_with = "id::optional")]
    pub id: Option<UserId>,
    #[serde(deserialize_with = "id::optional")]
    open_bot_id: Option<UserId>,
    sender_type: SenderType,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Body {
    pub content: String,
}

#[derive(Deserialize)]
struct Mentioned {
    key: String,
    #[serde(default, deserialize_with = "id::optional")]
    id: Option<UserId>,
}

fn milliseconds<'de, D: Deserializer<'de>>(from: D) -> Result<u128, D::Error> {
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

/// In a group, the chat holds only the first message of each thread.
pub(super) enum Container<'a> {
    Chat(&'a ChatId),
    Thread(&'a ThreadId),
}

/// Otherwise a card comes back as a plea to upgrade the client.
fn with_cards_as_written(request: Request) -> Request {
    request.with("card_msg_content_type", "user_card_content").needing(READ_MESSAGES)
}

impl Feishu {
    pub(super) async fn record(&self, id: &MessageId) -> Result<Option<Record>, Failure> {
        let request = with_cards_as_written(Request::get(&format!("im/v1/messages/{id}")));
        match self.api.list::<Record>(&request, |_| true).await {
            // A bundle of forwarded messages comes with its contents.
            Ok(records) => Ok(records.into_iter().find(|record| record.message_id == *id)),
            Err(failure) if failure.cause == Cause::MessageGone => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// The newest `most` or so of those made at or after `from`, oldest first.
    pub(super) async fn records(
        &self,
        of: Container<'_>,
        from: u128,
        most: usize,
    ) -> Result<Vec<Record>, Failure> {
        let request = with_cards_as_written(Request::get("im/v1/messages"))
            .with("sort_type", "ByCreateTimeDesc")
            .with("page_size", PAGE_SIZE);
        let request = match of {
            Container::Chat(chat) => request
                .with("container_id_type", "chat")
                .with("container_id", chat)
                .with("start_time", from / 1000),
            // A thread takes no start time.
            Container::Thread(thread) => {
                request.with("container_id_type", "thread").with("container_id", thread)
            }
        };
        let enough =
            |read: &[Record]| read.len() >= most || read.last().is_some_and(|last| last.create_time < from);
        let records = self.api.list(&request, enough).await?;
        Ok(records.into_iter().rev().filter(|record| record.create_time >= from).collect())
    }

    pub(super) async fn read_message(
        &self,
        chat: &ChatId,
        id: &MessageId,
    ) -> Result<Option<Message>, ChannelError> {
        let Some(record) = self.record(id).await?.filter(|record| record.chat_id == *chat) else {
            return Ok(None);
        };
        Ok(self.as_message(record, self.is_direct(chat).await?, self.own_id().await?))
    }

    pub(super) async fn read_since(
        &self,
        chat: &ChatId,
        direct: bool,
        roots: &[String],
        since: SystemTime,
    ) -> Result<Vec<Message>, ChannelError> {
        // Feishu's times are cut to the millisecond, so that of `since` itself is included.
        let from = since.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let mut records = self.records(Container::Chat(chat), from, MOST_MISSED).await?;
        let mut threads: BTreeSet<_> = records.iter().filter_map(|record| record.thread_id.clone()).collect();
        for root in roots {
            let root = unless_declined(self.record(&root.parse()?).await)?.flatten();
            threads.extend(root.and_then(|root| root.thread_id));
        }
        for thread in &threads {
            let replies = self.records(Container::Thread(thread), from, MOST_MISSED).await;
            records.extend(unless_declined(replies)?.unwrap_or_default());
        }
        let mut seen = BTreeSet::new();
        records.retain(|record| record.chat_id == *chat && seen.insert(record.message_id.clone()));
        records.sort_by_key(|record| record.create_time);
        let own = self.own_id().await?;
        Ok(records.into_iter().filter_map(|record| self.as_message(record, direct, own)).collect())
    }

    pub(super) async fn read_file(
        &self,
        attachment: &Attachment,
        limit: usize,
    ) -> Result<Vec<u8>, ChannelError> {
        let [message, kind @ ("image" | "file"), key] = attachment.handle.split('/').collect::<Vec<_>>()[..]
        else {
            return Err(ChannelError::Refused("that attachment is not one of Feishu's".into()));
        };
        let (message, key): (MessageId, FileKey) = (message.parse()?, key.parse()?);
        let request = Request::get(&format!("im/v1/messages/{message}/resources/{key}")).with("type", kind);
        Ok(self.api.file(request.needing("im:message:readonly"), limit).await?)
    }

    pub(super) fn is_own_app(&self, id: &UserId) -> bool {
        id.to_string() == self.api.app_id
    }

    fn as_message(&self, record: Record, direct: bool, own: &UserId) -> Option<Message> {
        if record.deleted || record.msg_type == MessageType::System {
            return None;
        }
        let as_in_events = |id: UserId| if self.is_own_app(&id) { own.clone() } else { id };
        let author = as_in_events(record.sender.open_bot_id.or(record.sender.id)?);
        let mentions: Vec<Mention> = (record.mentions.into_iter().flatten())
            .filter_map(|mention| Some(Mention { key: mention.key, user: as_in_events(mention.id?) }))
            .collect();
        // One odd message must not keep the others from being read.
        let content = content::read(&record.message_id, record.msg_type, &record.body.content, &mentions)
            .unwrap_or_else(Content::unreadable);
        Some(Message {
            key: record.message_id.to_string(),
            kind: MessageKind::Posted,
            channel: record.chat_id.into(),
            direct,
            id: record.message_id.to_string(),
            root: record.root_id.unwrap_or(record.message_id).into(),
            author: author.into(),
            is_bot: record.sender.sender_type != SenderType::User,
            text: content.text,
            mentions: mentions.into_iter().map(|mention| mention.user.into()).collect(),
            attachments: content.attachments,
        })
    }
}
