//! Who is who, and who is in which chat.

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use superagent_domain::text;

use super::Feishu;
use super::api::Request;
use super::event::ChatMode;
use super::failure::{JOIN_CHAT, unless_declined};
use super::id::{self, ChatId, TenantKey, UserId};
use crate::ChannelError;
use crate::chat::{Membership, Profile};

const READ_CHATS: &str = "im:chat:read";
const READ_MEMBERS: &str = "im:chat.members:read";
const PAGE_SIZE: usize = 100;
const CHATS_AT_ONCE: usize = 4;
const NAME_CHARS: usize = 100;

#[derive(Deserialize)]
pub(super) struct Member {
    pub member_id: UserId,
    name: Option<String>,
    #[serde(default, deserialize_with = "id::optional")]
    tenant_key: Option<TenantKey>,
}

#[derive(Deserialize)]
struct Group {
    chat_id: ChatId,
    /// It admits people of other tenants.
    external: Option<bool>,
}

#[derive(Deserialize)]
struct Bot {
    /// Its open ID has been reported under either name.
    #[serde(default, deserialize_with = "id::optional")]
    bot_id: Option<UserId>,
    #[serde(default, deserialize_with = "id::optional")]
    open_id: Option<UserId>,
    bot_name: Option<String>,
}

fn profile(name: &str, membership: Membership) -> Profile {
    Profile { name: text::line(name, NAME_CHARS), membership }
}

impl Feishu {
    pub(super) async fn own_id(&self) -> Result<&UserId, ChannelError> {
        #[derive(Deserialize)]
        struct Answer {
            bot: Own,
        }
        #[derive(Deserialize)]
        struct Own {
            open_id: UserId,
        }
        let ask = async { Ok(self.api.call::<Answer>(&Request::get("bot/v3/info")).await?.bot.open_id) };
        self.account.get_or_try_init(|| ask).await
    }

    async fn own_tenant(&self) -> Result<&TenantKey, ChannelError> {
        #[derive(Deserialize)]
        struct Answer {
            tenant: Tenant,
        }
        #[derive(Deserialize)]
        struct Tenant {
            tenant_key: TenantKey,
        }
        let request = Request::get("tenant/v2/tenant/query").needing("tenant:tenant:readonly");
        let ask = async { Ok(self.api.data::<Answer>(&request).await?.tenant.tenant_key) };
        self.tenant.get_or_try_init(|| ask).await
    }

    pub(super) async fn require_membership(&self, chat: &ChatId) -> Result<(), ChannelError> {
        #[derive(Deserialize)]
        struct Answer {
            is_in_chat: bool,
        }
        let request = Request::get(&format!("im/v1/chats/{chat}/members/is_in_chat")).needing(READ_MEMBERS);
        if self.api.data::<Answer>(&request).await?.is_in_chat {
            return Ok(());
        }
        Err(ChannelError::Refused(format!("the app is not in the chat {chat}; {JOIN_CHAT}")))
    }

    pub(super) async fn is_direct(&self, chat: &ChatId) -> Result<bool, ChannelError> {
        #[derive(Deserialize)]
        struct Answer {
            chat_mode: ChatMode,
        }
        let request = Request::get(&format!("im/v1/chats/{chat}")).needing(READ_CHATS);
        Ok(self.api.data::<Answer>(&request).await?.chat_mode == ChatMode::P2p)
    }

    /// Bots are not listed.
    pub(super) async fn people_in(&self, chat: &ChatId) -> Result<Vec<Member>, ChannelError> {
        Ok(self.api.list(&members_of(chat), |_| false).await?)
    }

    /// The directory hides colleagues outside the app's range just as it hides outsiders, so a tenant key from
    /// a group's member list has the last word.
    pub(super) async fn identify(&self, given: &str) -> Result<Profile, ChannelError> {
        let own = self.own_id().await?;
        let user = match given.parse::<UserId>() {
            Ok(user) if user == *own || user.is_app_id() => return Ok(profile(given, Membership::Bot)),
            Ok(user) if user.is_open_id() => user,
            _ => return Ok(profile(given, Membership::Gone)),
        };
        let request = Request::get("im/v1/chats").with("page_size", PAGE_SIZE).needing(READ_CHATS);
        let mut groups: Vec<Group> = self.api.list(&request, |_| false).await?;
        let listed = self.look_in_directory(&user).await?;
        match listed {
            Some(Profile { membership: Membership::Gone, name }) => {
                return Ok(profile(&name, Membership::Gone));
            }
            // Only a group that admits outsiders could say otherwise.
            Some(_) => groups.retain(|group| group.external != Some(false)),
            None => {}
        }
        let chats: Vec<ChatId> = groups.into_iter().map(|group| group.chat_id).collect();
        if let Some(found) = self.look_among_people(&user, &chats).await?.or(listed) {
            return Ok(found);
        }
        Ok(self.look_among_bots(&user, &chats).await?.unwrap_or_else(|| profile(given, Membership::Gone)))
    }

    async fn look_in_directory(&self, user: &UserId) -> Result<Option<Profile>, ChannelError> {
        let request = Request::get(&format!("contact/v3/users/{user}"))
            .with("user_id_type", "open_id")
            .needing("contact:contact.base:readonly");
        let answer: serde_json::Value = unless_declined(self.api.data(&request).await)?.unwrap_or_default();
        let entry = &answer["user"];
        let gone = ["is_resigned", "is_frozen", "is_exited"].iter().any(|flag| entry["status"][flag] == true);
        let name = entry["name"].as_str().filter(|name| !name.is_empty());
        Ok(name.map(|name| profile(name, if gone { Membership::Gone } else { Membership::Full })))
    }

    async fn look_among_people(
        &self,
        user: &UserId,
        chats: &[ChatId],
    ) -> Result<Option<Profile>, ChannelError> {
        let requests = chats.iter().map(members_of).collect();
        let Some(member) = self.first_listed(requests, |member: &Member| member.member_id == *user).await?
        else {
            return Ok(None);
        };
        let ours = member.tenant_key.as_ref() == Some(self.own_tenant().await?);
        let name = member.name.unwrap_or_else(|| user.to_string());
        Ok(Some(profile(&name, if ours { Membership::Full } else { Membership::External })))
    }

    async fn look_among_bots(
        &self,
        user: &UserId,
        chats: &[ChatId],
    ) -> Result<Option<Profile>, ChannelError> {
        let bots_of = |chat| Request::get(&format!("im/v1/chats/{chat}/members/bots")).needing(READ_MEMBERS);
        let is_user = |bot: &Bot| [&bot.bot_id, &bot.open_id].into_iter().flatten().any(|id| id == user);
        let bot = self.first_listed(chats.iter().map(bots_of).collect(), is_user).await?;
        Ok(bot.map(|bot| profile(&bot.bot_name.unwrap_or_else(|| user.to_string()), Membership::Bot)))
    }

    /// A group that was left or dissolved meanwhile is passed over.
    async fn first_listed<T: serde::de::DeserializeOwned>(
        &self,
        lists: Vec<Request>,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, ChannelError> {
        let wanted = &wanted;
        let read =
            |list: Request| async move { self.api.list(&list, |items| items.iter().any(wanted)).await };
        let mut answers = stream::iter(lists).map(read).buffer_unordered(CHATS_AT_ONCE);
        while let Some(answer) = answers.next().await {
            if let Some(found) = unless_declined(answer)?.into_iter().flatten().find(wanted) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn members_of(chat: &ChatId) -> Request {
    let request = Request::get(&format!("im/v1/chats/{chat}/members")).needing(READ_MEMBERS);
    request.with("member_id_type", "open_id").with("page_size", PAGE_SIZE)
}
