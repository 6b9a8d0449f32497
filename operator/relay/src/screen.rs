//! Asks the forge or the chat what the pure filter needs to know.

use superagent_channels::{ChannelError, ChatHandle};
use superagent_domain::config::{ChatSource, RouterConfig, Source};
use superagent_domain::routing::{Origin, Standing, Verdict, screen};
use superagent_domain::text::line;
use superagent_domain::{ChatPlace, Event, Place, Problem, Reach, Repository, TERMINAL};

use crate::Relay;

const NAMED_MENTIONS: usize = 5;

impl Relay {
    /// The event with whatever its webhook left out, and the verdict on it. A problem means "ask again later".
    pub async fn screen(
        &self,
        config: &RouterConfig,
        origin: &Origin,
        event: &Event,
    ) -> Result<(Event, Verdict), Problem> {
        let mut completed = event.clone();
        let verdict = match (&event.place, config.source(&origin.source), config.chat(&origin.source)) {
            (Place::Repository(repository), Some(source), _) if source.repositories.contains(repository) => {
                self.screen_on_forge(config, source, repository, &mut completed).await?
            }
            (Place::Chat(place), _, Some(source))
                if source.vouches_for(place)
                    && (place.direct || source.channels.contains(&place.channel)) =>
            {
                Box::pin(self.screen_in_chat(config, source, place, &mut completed)).await?
            }
            (Place::Chat(place), ..) if origin.source == TERMINAL => {
                completed.place = Place::Chat(Box::new(ChatPlace { reach: Reach::All, ..*place.clone() }));
                let standing =
                    Standing { account: "", author_allowed: true, opener_allowed: true, refusal: None };
                screen(event, &standing, None, config.proactivity)
            }
            (Place::Chat(_), ..) if config.automation(&origin.source).is_some() => Verdict::Message {
                from_bot: true,
                addressed: true,
                opening_trusted: false,
                proactivity: config.proactivity,
            },
            _ => Verdict::Dropped("the source no longer lists its repository or channel".into()),
        };
        completed.redact(&config.redactor);
        Ok((completed, verdict))
    }

    async fn screen_on_forge(
        &self,
        config: &RouterConfig,
        source: &Source,
        repository: &Repository,
        event: &mut Event,
    ) -> Result<Verdict, Problem> {
        let filter = source.filter.as_ref().map_err(Clone::clone)?.as_ref();
        let (forge, failed) = (self.forges.get(source.connection.as_ref().map_err(Clone::clone)?), |error| {
            in_forge(source, &error)
        });
        let account = forge.account().await.map_err(failed)?;
        let is_own = |login: &str| login.eq_ignore_ascii_case(&account);
        let (author, is_message) = (&event.author.login, event.kind.is_message());
        let author_allowed = event.kind.needs_standing()
            && !is_own(author)
            && (self.may_use(config, source, repository, author).await?
                || (!is_message && forge.can_write(repository, author).await.map_err(failed)?));
        let mut opener_allowed = false;
        if author_allowed && is_message {
            if let Some(opener) = event.opening.as_ref().map(|opening| &opening.author.login) {
                opener_allowed = is_own(opener) || self.may_use(config, source, repository, opener).await?;
            }
            match forge.complete(event).await {
                // What it lacks has been deleted, and the rest still counts.
                Ok(()) | Err(ChannelError::Refused(_)) => {}
                Err(error) => return Err(failed(error)),
            }
        }
        // Strangers on a forge are the public, who are not answered.
        Ok(screen(
            event,
            &Standing { account: &account, author_allowed, opener_allowed, refusal: None },
            filter,
            config.proactivity,
        ))
    }

    async fn screen_in_chat(
        &self,
        config: &RouterConfig,
        source: &ChatSource,
        place: &ChatPlace,
        event: &mut Event,
    ) -> Result<Verdict, Problem> {
        let filter = source.filter.as_ref().map_err(Clone::clone)?.as_ref();
        let (chat, failed) =
            (self.chats.get(source.connection.as_ref().map_err(Clone::clone)?).await, |error| {
                in_chat(source, &error)
            });
        let account = chat.account().await.map_err(failed)?;
        let say = match &event.author {
            author if author.login == account || (author.is_bot && !source.allow.names(&author.login)) => {
                Err("")
            }
            author => self.say_of(config, source, &author.login, !place.direct).await?,
        };
        let mut standing = Standing {
            account: &account,
            author_allowed: say.is_ok(),
            opener_allowed: true,
            refusal: say.as_ref().err().copied(),
        };
        let mut place = ChatPlace { reach: say.unwrap_or_default(), ..place.clone() };
        if event.author.login == account {
            place.author_name = "agent".into();
        } else if standing.author_allowed {
            place.author_name = name(&chat, &event.author.login).await;
            // Being called into a thread brings in how it began, whoever wrote that.
            if place.message != place.root && event.addresses(&account) {
                let root = match chat.message(&place.channel, &place.root).await {
                    Err(ChannelError::Refused(_)) => None,
                    root => root.map_err(failed)?,
                };
                if let Some(root) = root {
                    // The work may be on any repository of the caller's.
                    standing.opener_allowed = !root.is_bot
                        && self
                            .say_of(config, source, &root.author, !place.direct)
                            .await?
                            .is_ok_and(|reach| reach.includes(&place.reach));
                    event.opening = Some(crate::chat::opening(&root));
                }
            }
            for user in place.mentions.iter().take(NAMED_MENTIONS) {
                let name = if *user == account { "agent".into() } else { name(&chat, user).await };
                let texts = [Some(&mut event.text), event.opening.as_mut().map(|opening| &mut opening.body)];
                texts
                    .into_iter()
                    .flatten()
                    .for_each(|text| *text = text.replace(&format!("@{user}"), &format!("@{name}")));
            }
        }
        event.place = Place::Chat(Box::new(place));
        Ok(screen(event, &standing, filter, config.proactivity))
    }
}

/// As one word. A name is a nicety, so without one the id will do.
async fn name(chat: &ChatHandle, user: &str) -> String {
    let name = chat
        .person(user)
        .await
        .map(|profile| line(&profile.name, 40).replace(|c: char| !c.is_alphanumeric(), "_"));
    name.ok().filter(|name| !name.is_empty()).unwrap_or_else(|| user.to_owned())
}

pub(crate) fn in_forge(source: &Source, error: &ChannelError) -> Problem {
    error.problem().reason.because(format!("source {}: {error}", source.name))
}

pub(crate) fn in_chat(source: &ChatSource, error: &ChannelError) -> Problem {
    error.chat_problem().reason.because(format!("source {}: {error}", source.name))
}
