//! Sends what the outbox holds, once each and in order for each thread.

use std::sync::Arc;
use std::time::Duration;

use superagent_channels::{ChannelError, ChatHandle, Forge};
use superagent_domain::config::RouterConfig;
use superagent_domain::routing::Origin;
use superagent_domain::{Outbound, Problem, Reason, Sent};
use superagent_store::{Attempt, Replica, Result, Signal};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use crate::{Relay, SWEEP};

/// No request starts or is waited for after this.
const ATTEMPT: Duration = Duration::from_secs(22);
/// The time that a request which was cut off is given to land.
const LANDING: Duration = Duration::from_secs(8);
/// Nobody tries again before this.
const DEADLINE: Duration = ATTEMPT.saturating_add(LANDING);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10 * 60);
const CONCURRENT_SENDS: usize = 16;

impl Relay {
    pub(crate) async fn run_outbox(self: &Arc<Self>, replica: &Replica) {
        let mut signals = self.store.signals().listen();
        let mut sending = JoinSet::new();
        loop {
            while sending.try_join_next().is_some() {}
            let cutoff = Instant::now() + ATTEMPT;
            // A replica that is leaving finishes its attempts, and starts none that it could not.
            let room = if replica.has_retired() { 0 } else { CONCURRENT_SENDS - sending.len() };
            match self.store.claim_sends(&self.open_sources(), DEADLINE, room).await {
                Ok(attempts) => {
                    for attempt in attempts {
                        let relay = self.clone();
                        sending.spawn(async move {
                            if let Err(error) = relay.attempt(&attempt, cutoff).await {
                                tracing::warn!(id = %attempt.id, %error, "recording a send");
                            }
                        });
                    }
                }
                Err(error) => tracing::warn!(%error, "reading the outbox"),
            }
            signals.wait(&Signal::Outbox, SWEEP).await;
        }
    }

    /// Messages for any other source wait, without using up attempts.
    fn open_sources(&self) -> Vec<Origin> {
        let mut open = Vec::new();
        for config in self.configs.all().iter().filter(|config| !config.suspended) {
            let forges =
                config.sources.iter().filter(|source| source.connection.is_ok()).map(|source| &source.name);
            let chats = config.chats.iter().filter(|chat| chat.connection.is_ok()).map(|chat| &chat.name);
            let automations =
                config.automations.iter().filter(|it| it.destination.is_ok()).map(|it| &it.name);
            open.extend(
                forges
                    .chain(chats)
                    .chain(automations)
                    .map(|name| Origin { router: config.id.clone(), source: name.clone() }),
            );
        }
        open
    }

    /// Where a message goes, and what is sent there. None if nothing is.
    async fn address(&self, attempt: &Attempt) -> Result<Option<(Channel, Attempt)>, Problem> {
        let config = self.configs.require(&attempt.origin.router)?;
        let (mut source, mut message) = (&attempt.origin.source, attempt.message.redacted(&config.redactor));
        if let Some(automation) = config.automation(source) {
            let destination = automation.destination.as_ref().map_err(Clone::clone)?;
            let Some(redirected) = destination.redirect(source, &message) else { return Ok(None) };
            (source, message) = (&destination.source, redirected);
        }
        let channel = self.channel(&config, source, &message).await?;
        Ok(Some((channel, Attempt { message, ..attempt.clone() })))
    }

    async fn channel(
        &self,
        config: &RouterConfig,
        source: &str,
        message: &Outbound,
    ) -> Result<Channel, Problem> {
        Ok(match (message.repository(), config.chat(source)) {
            (Some(repository), _) => Channel::Forge(self.forges.get(config.connection(source, repository)?)),
            (None, Some(chat)) => {
                Channel::Chat(self.chats.get(chat.connection.as_ref().map_err(Clone::clone)?).await)
            }
            (None, None) => {
                return Err(Reason::NotPermitted.because(format!("source {source} is no longer a chat")));
            }
        })
    }

    async fn attempt(&self, attempt: &Attempt, cutoff: Instant) -> Result<()> {
        let backoff = LONGEST_BACKOFF.min(Duration::from_secs(1 << attempt.number.clamp(0, 16)));
        let (channel, ref attempt) = match self.address(attempt).await {
            Ok(Some(addressed)) => addressed,
            Ok(None) => return self.store.record_sent(attempt, &Sent::default()).await.map(drop),
            Err(problem) if problem.reason == Reason::NotPermitted => {
                return self.store.record_unsendable(attempt, &problem.message).await;
            }
            Err(problem) => {
                return self.store.postpone_send(attempt, &problem.message, backoff).await.map(drop);
            }
        };
        let sent = timeout_at(cutoff, send_once(&channel, attempt, cutoff))
            .await
            .unwrap_or_else(|_| Err(too_late()));
        let is_latest = match sent {
            Ok(sent) => self.store.record_sent(attempt, &sent).await?,
            Err(ChannelError::Refused(cause)) => {
                tracing::warn!(id = %attempt.id, cause, "a message can never be sent");
                return self.store.record_unsendable(attempt, &cause).await;
            }
            Err(ChannelError::TokenRejected(cause)) => {
                self.store.postpone_send(attempt, &cause, backoff).await?
            }
            Err(ChannelError::Unavailable { message, retry_after }) => {
                self.store
                    .postpone_send(attempt, &message, retry_after.unwrap_or(backoff).max(LANDING))
                    .await?
            }
        };
        if !is_latest {
            // This replica froze and was overtaken, so there may be two, now or once both requests have landed.
            // Looking for the marker deletes the later one.
            for pause in [Duration::ZERO, DEADLINE] {
                tokio::time::sleep(pause).await;
                let _ = channel.find(attempt).await;
            }
        }
        Ok(())
    }
}

enum Channel {
    Forge(Arc<Forge>),
    Chat(Arc<ChatHandle>),
}

impl Channel {
    async fn find(&self, Attempt { id, message, .. }: &Attempt) -> Result<Option<Sent>, ChannelError> {
        match (self, message) {
            (Self::Forge(forge), _) => forge.find(id, message).await,
            (Self::Chat(chat), Outbound::Chat(post)) => Ok(chat.find(id, post).await?.then(Sent::default)),
            (Self::Chat(_), _) => Ok(None),
        }
    }

    async fn send(&self, Attempt { id, message, .. }: &Attempt) -> Result<Sent, ChannelError> {
        match (self, message) {
            (Self::Forge(forge), _) => forge.send(id, message).await,
            (Self::Chat(chat), Outbound::Chat(post)) => chat.send(id, post).await.map(|()| Sent::default()),
            (Self::Chat(chat), Outbound::Reaction { channel, message }) => {
                chat.react(channel, message).await.map(|()| Sent::default())
            }
            (Self::Chat(_), _) => Err(ChannelError::Refused("its source is no longer a forge".into())),
        }
    }
}

fn too_late() -> ChannelError {
    ChannelError::Unavailable { message: "it was not answered in time".into(), retry_after: None }
}

async fn send_once(channel: &Channel, attempt: &Attempt, cutoff: Instant) -> Result<Sent, ChannelError> {
    if attempt.number > 1
        && let Some(sent) = channel.find(attempt).await?
    {
        return Ok(sent);
    }
    // After a freeze, a timeout polls this once more before it looks at the clock.
    if Instant::now() >= cutoff {
        return Err(too_late());
    }
    channel.send(attempt).await
}
