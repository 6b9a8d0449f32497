//! Asks the forge what the pure filter needs to know.

use superagent_channels::{ChannelError, Forge};
use superagent_domain::config::{RouterConfig, Source};
use superagent_domain::routing::{Standing, Verdict, screen};
use superagent_domain::{Event, Problem};

use crate::Relay;

impl Relay {
    /// The event with whatever its webhook left out, and the verdict on it. A problem means "ask again later".
    pub(crate) async fn screen(
        &self,
        config: &RouterConfig,
        source: &Source,
        event: &Event,
    ) -> Result<(Event, Verdict), Problem> {
        let filter = source.filter.as_ref().map_err(Clone::clone)?.as_ref();
        let forge = self.forges.get(source.connection.as_ref().map_err(Clone::clone)?);
        let mut event = event.clone();
        let asked = async {
            let account = forge.account().await?;
            let is_own = |login: &str| login.eq_ignore_ascii_case(&account);
            let (author, is_message) = (&event.author.login, event.kind.is_message());
            let author_allowed = event.kind.needs_standing()
                && !is_own(author)
                && (is_allowed(&forge, source, &event, author).await?
                    || (!is_message && forge.can_write(&event.repository, author).await?));
            let mut opener_allowed = false;
            if author_allowed && is_message {
                if let Some(opener) = event.opening.as_ref().map(|opening| &opening.author.login) {
                    opener_allowed = is_own(opener) || is_allowed(&forge, source, &event, opener).await?;
                }
                match forge.complete(&mut event).await {
                    // What it lacks has been deleted, and the rest still counts.
                    Ok(()) | Err(ChannelError::Refused(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(screen(
                &event,
                &Standing { account: &account, author_allowed, opener_allowed },
                filter,
                config.proactivity,
            ))
        };
        let verdict = asked.await.map_err(|error| in_source(source, &error))?;
        Ok((event, verdict))
    }
}

pub(crate) fn in_source(source: &Source, error: &ChannelError) -> Problem {
    error.problem().reason.because(format!("source {}: {error}", source.name))
}

async fn is_allowed(
    forge: &Forge,
    source: &Source,
    event: &Event,
    login: &str,
) -> Result<bool, ChannelError> {
    Ok(source.allow.names(login)
        || (source.allow.writers && forge.can_write(&event.repository, login).await?))
}
