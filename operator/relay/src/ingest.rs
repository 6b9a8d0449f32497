//! The way in for every event: verify, screen, commit, and only then acknowledge.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::HeaderMap;
use superagent_channels::chat::Rejected;
use superagent_channels::{Delivery, WebhookError};
use superagent_domain::config::{RouterConfig, Source};
use superagent_domain::limits::TRIGGER_TEXT_BYTES;
use superagent_domain::routing::{Origin, Verdict};
use superagent_domain::{Event, Reason};
use superagent_store::{Receipt, Vitals};

use crate::Relay;

/// Chats wait three seconds for an answer. Gitea waits five, and never tries again. What is not screened by now is held.
const SCREENING_DEADLINE: Duration = Duration::from_secs(2);

/// A source's webhook endpoint.
pub struct Webhook {
    config: Arc<RouterConfig>,
    origin: Origin,
}

pub enum Accepted {
    Stored(Receipt),
    OutOfScope,
    Ignored(String),
    /// A chat expects just this answer.
    Reply(serde_json::Value),
}

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error(transparent)]
    Webhook(#[from] WebhookError),
    #[error(transparent)]
    Chat(#[from] Rejected),
    #[error("the source has no webhook secret to check this with; see the Router's conditions")]
    Unverifiable,
    #[error("the event's text is over the limit of {TRIGGER_TEXT_BYTES} bytes")]
    TooLong,
    #[error("the source is over its eventsPerSecond")]
    TooFast { from_stranger: bool },
    #[error("the event could not be stored; deliver it again")]
    Store(#[from] superagent_store::Error),
}

impl Relay {
    pub fn webhook(&self, namespace: &str, router: &str, source: &str) -> Option<Webhook> {
        let config = self.configs.named(namespace, router)?;
        let is_known = config.source(source).is_some()
            || config.chat(source).is_some()
            || config.automation(source).is_some();
        is_known
            .then(|| Webhook { origin: Origin { router: config.id.clone(), source: source.into() }, config })
    }

    pub async fn receive(
        &self,
        Webhook { config, origin }: &Webhook,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Accepted, Refused> {
        let received = match (config.source(&origin.source), config.chat(&origin.source)) {
            (Some(source), _) => self.receive_from_forge(config, source, origin, headers, body).await,
            (None, Some(source)) => self.receive_from_chat(config, source, origin, headers, body).await,
            (None, None) => match config.automation(&origin.source) {
                Some(automation) => self.receive_mapped(config, automation, origin, headers, body).await,
                None => Err(Refused::Unverifiable),
            },
        };
        // What anyone could have sent says nothing about the source.
        let malformed = match &received {
            Err(
                Refused::Unverifiable
                | Refused::Chat(Rejected::Unverified(_))
                | Refused::Webhook(WebhookError::Signature(_)),
            ) => return received,
            Err(
                Refused::Chat(Rejected::Malformed(cause)) | Refused::Webhook(WebhookError::Malformed(cause)),
            ) => Some(cause.clone()),
            _ => None,
        };
        self.meters.note(origin, Vitals { heard: true, malformed, ..Vitals::default() });
        received
    }

    async fn receive_from_forge(
        &self,
        config: &RouterConfig,
        source: &Source,
        origin: &Origin,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Accepted, Refused> {
        let secret = source.webhook_secret.as_ref().map_err(|_| Refused::Unverifiable)?;
        let in_scope = |repository: &_| source.repositories.contains(repository);
        match superagent_channels::receive(source.forge, secret, headers, body, &in_scope)? {
            Delivery::Ignored(why) => Ok(Accepted::Ignored(why)),
            Delivery::Moved(repository) => {
                self.store.base_has_moved(origin, &repository).await?;
                Ok(Accepted::Ignored("a push only prompts a look for conflicts".into()))
            }
            Delivery::OutOfScope => {
                self.meters.note(origin, Vitals { out_of_scope: 1, ..Vitals::default() });
                Ok(Accepted::OutOfScope)
            }
            Delivery::Event(event) => self
                .ingest(config, origin, *event, Some(source.events_per_second))
                .await
                .map(Accepted::Stored),
        }
    }

    /// A refusal leaves a gap, for what was refused to be fetched later. A stranger's flood is not worth that.
    pub(crate) async fn ingest(
        &self,
        config: &RouterConfig,
        origin: &Origin,
        event: Event,
        rate: Option<u32>,
    ) -> Result<Receipt, Refused> {
        let came = SystemTime::now();
        self.store_event(config, origin, event, rate).await.inspect_err(|refusal| {
            let is_final = matches!(refusal, Refused::TooLong | Refused::TooFast { from_stranger: true });
            let gap_from = (!is_final).then_some(came);
            self.meters.note(origin, Vitals { refused: 1, gap_from, ..Vitals::default() });
        })
    }

    async fn store_event(
        &self,
        config: &RouterConfig,
        origin: &Origin,
        mut event: Event,
        rate: Option<u32>,
    ) -> Result<Receipt, Refused> {
        let opening_bytes =
            event.opening.as_ref().map_or(0, |opening| opening.title.len() + opening.body.len());
        if event.text.len().max(opening_bytes) > TRIGGER_TEXT_BYTES {
            return Err(Refused::TooLong);
        }
        event.redact(&config.redactor);
        let late = || Err(Reason::ForgeUnavailable.because("its source was slow to say who may steer"));
        let screened = tokio::time::timeout(SCREENING_DEADLINE, self.screen(config, origin, &event))
            .await
            .unwrap_or_else(|_| late());
        let from_stranger = matches!(screened, Ok((_, Verdict::Stranger { .. })));
        if rate.is_some_and(|rate| !self.meters.admit(origin, rate, from_stranger, Instant::now())) {
            return Err(Refused::TooFast { from_stranger });
        }
        let receipt = match &screened {
            Ok((completed, verdict)) => self.store.ingest(origin, completed, Ok(verdict)).await?,
            Err(problem) => self.store.ingest(origin, &event, Err(problem)).await?,
        };
        tracing::info!(
            namespace = config.namespace,
            router = config.name,
            trigger = %receipt.trigger,
            kind = ?event.kind,
            scope = %event.place.scope(),
            number = event.number,
            disposition = %receipt.disposition,
            reason = receipt.reason,
            duplicate = receipt.duplicate,
            "event"
        );
        Ok(receipt)
    }
}
