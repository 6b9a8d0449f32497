//! What someone may ask for, under any of the names that they have linked.

use futures_util::future::try_join_all;
use superagent_channels::chat::Membership;
use superagent_domain::config::{ChatSource, RouterConfig, Source};
use superagent_domain::{Person, Problem, Reach, Reason, Repository};

use crate::Relay;
use crate::screen::{in_chat, in_forge};

/// Each costs a request for each person and minute.
const CHECKED_REPOSITORIES: usize = 25;

/// What they may have work done on, or why they may ask nothing.
pub(crate) type Say = Result<Reach, &'static str>;

const NOT_NAMED: &str = "I take requests here only from the people named in my settings.";
const GUEST: &str = "I take requests from full members, and not from guests. If you may direct me on the forge, say `link` and your login there in a direct message to me.";
const EXTERNAL: &str = "I take requests only from people of my own organisation.";
const OUTSIDER: &str = "I take requests only from members of the channels that I work in.";

impl Relay {
    async fn other_names(
        &self,
        config: &RouterConfig,
        source: &str,
        login: &str,
    ) -> Result<Vec<(String, String)>, Problem> {
        let own = Person::login(source, login);
        let names = self
            .store
            .names_of(&config.id, &own)
            .await
            .map_err(|error| Reason::Connecting.because(error.to_string()))?;
        let logins = names.into_iter().filter(|name| *name != own);
        Ok(logins
            .filter_map(
                |name| if let Person::Login { source, login } = name { Some((source, login)) } else { None },
            )
            .collect())
    }

    pub(crate) async fn may_use(
        &self,
        config: &RouterConfig,
        source: &Source,
        repository: &Repository,
        login: &str,
    ) -> Result<bool, Problem> {
        if self.forge_allows(source, repository, login).await? {
            return Ok(true);
        }
        for (other, login) in self.other_names(config, &source.name, login).await? {
            if let Some(chat) = config.chat(&other).filter(|chat| chat.reach.covers(repository))
                && self.chat_allows(chat, &login, false).await?.is_ok()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `is_present` says that they have just spoken in one of the source's channels.
    pub(crate) async fn say_of(
        &self,
        config: &RouterConfig,
        source: &ChatSource,
        user: &str,
        is_present: bool,
    ) -> Result<Say, Problem> {
        let mut say = self.chat_allows(source, user, is_present).await?;
        if say == Ok(Reach::All) {
            return Ok(say);
        }
        for (other, login) in self.other_names(config, &source.name, user).await? {
            let more = match (config.source(&other), config.chat(&other)) {
                (Some(forge), _) => self.forge_reach(forge, &login).await?,
                (None, Some(chat)) => self.chat_allows(chat, &login, false).await?.ok(),
                (None, None) => None,
            };
            match (&mut say, more) {
                (Ok(reach), Some(more)) => reach.add(&more),
                (Err(_), Some(more)) => say = Ok(more),
                (_, None) => {}
            }
        }
        Ok(say)
    }

    async fn forge_reach(&self, source: &Source, login: &str) -> Result<Option<Reach>, Problem> {
        let checked = source.repositories.iter().take(if source.allow.names(login) {
            usize::MAX
        } else {
            CHECKED_REPOSITORIES
        });
        let check = |repository| async move {
            Ok::<_, Problem>(self.forge_allows(source, repository, login).await?.then_some(repository))
        };
        let allowed: Vec<Repository> =
            try_join_all(checked.map(check)).await?.into_iter().flatten().cloned().collect();
        Ok((!allowed.is_empty()).then_some(Reach::Only(allowed)))
    }

    async fn forge_allows(
        &self,
        source: &Source,
        repository: &Repository,
        login: &str,
    ) -> Result<bool, Problem> {
        if source.allow.names(login) || !source.allow.regulars {
            return Ok(source.allow.names(login));
        }
        let forge = self.forges.get(source.connection.as_ref().map_err(Clone::clone)?);
        forge.can_write(repository, login).await.map_err(|error| in_forge(source, &error))
    }

    async fn chat_allows(&self, source: &ChatSource, user: &str, is_present: bool) -> Result<Say, Problem> {
        if source.allow.names(user) || !source.allow.regulars {
            return Ok(if source.allow.names(user) { Ok(source.reach.clone()) } else { Err(NOT_NAMED) });
        }
        let (chat, failed) =
            (self.chats.get(source.connection.as_ref().map_err(Clone::clone)?).await, |error| {
                in_chat(source, &error)
            });
        match chat.person(user).await.map_err(failed)?.membership {
            Membership::Full => {}
            Membership::Guest => return Ok(Err(GUEST)),
            Membership::External => return Ok(Err(EXTERNAL)),
            Membership::Bot | Membership::Gone => return Ok(Err(NOT_NAMED)),
        }
        let mut is_member = is_present;
        for channel in &source.channels {
            is_member = is_member || chat.is_in(channel, user).await.map_err(failed)?;
        }
        Ok(if is_member { Ok(source.reach.clone()) } else { Err(OUTSIDER) })
    }
}
