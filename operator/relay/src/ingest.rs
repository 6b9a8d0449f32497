//! The way in for every event: verify, screen, commit, and only then acknowledge.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::HeaderMap;
use superagent_channels::chat::Rejected;
use superagent_channels::{Delivery, WebhookError};
use superagent_domain::config::{RouterConfig, Source};
use superagent_domain::limits::TRIGGER_TEXT_BYTES;
use superagent_domain::routing::{Origin, Verdict};
use superagent_domain::sharing::SharedConnection;
use superagent_domain::{Event, Reason};
use superagent_store::{Receipt, Vitals};
use superagent_telemetry::metrics::count_event;
use tracing::Instrument;

use crate::Relay;
use crate::rate::payer;

/// Chats wait three seconds for an answer. Gitea waits five, and never tries again. What is not screened by now is held.
const SCREENING_DEADLINE: Duration = Duration::from_secs(2);

/// A webhook's endpoint.
pub enum Webhook {
    Own(Arc<RouterConfig>, Origin),
    Shared(String, SharedConnection),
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
    #[error("the service did not say in time which team it belongs to; it will be fetched again")]
    Ownerless,
    #[error("the event could not be stored; deliver it again")]
    Store(#[from] superagent_store::Error),
}

impl Relay {
    pub fn webhook(&self, namespace: &str, router: &str, source: &str) -> Option<Webhook> {
        let config = self.configs.named(namespace, router)?;
        // A shared connection's events come only by its own path, where their owner is decided.
        let is_own = config.source_names().any(|name| name == source) && config.seat(source).is_none();
        is_own.then(|| {
            Webhook::Own(config.clone(), Origin { router: config.id.clone(), source: source.into() })
        })
    }

    pub fn shared_webhook(&self, name: &str) -> Option<Webhook> {
        Some(Webhook::Shared(name.into(), self.configs.shared(name)?))
    }

    pub async fn receive(
        &self,
        webhook: &Webhook,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Accepted, Refused> {
        match webhook {
            Webhook::Own(config, origin) => self.receive_own(config, origin, headers, body).await,
            Webhook::Shared(name, connection) => {
                Box::pin(self.receive_shared(name, connection, headers, body)).await
            }
        }
    }

    async fn receive_own(
        &self,
        config: &RouterConfig,
        origin: &Origin,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Accepted, Refused> {
        let received = match (config.source(&origin.source), config.chat(&origin.source)) {
            (Some(source), _) => self.receive_from_forge(config, source, origin, headers, body).await,
            (None, Some(source)) => {
                Box::pin(self.receive_from_chat(config, source, origin, headers, body)).await
            }
            (None, None) => match config.automation(&origin.source) {
                Some(automation) => {
                    Box::pin(self.receive_mapped(config, automation, origin, headers, body)).await
                }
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
        let span = tracing::info_span!(
            "event",
            team = config.namespace,
            router = config.name,
            source = origin.source,
            trigger = tracing::field::Empty
        );
        let storing = self
            .store
            .on_behalf_of(&config.namespace, Box::pin(self.store_event(config, origin, event, rate)));
        storing.instrument(span).await.inspect_err(|refusal| self.note_refusal(config, origin, refusal, came))
    }

    pub(crate) fn note_refusal(
        &self,
        config: &RouterConfig,
        origin: &Origin,
        refusal: &Refused,
        came: SystemTime,
    ) {
        let is_final = matches!(refusal, Refused::TooLong | Refused::TooFast { from_stranger: true });
        let gap_from = (!is_final).then_some(came);
        self.meters.note(origin, Vitals { refused: 1, gap_from, ..Vitals::default() });
        count_event(config, &origin.source, "refused");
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
        let late = || Err(Reason::ForgeUnavailable.because("its source was slow to say who may steer"));
        let screened = tokio::time::timeout(SCREENING_DEADLINE, self.screen(config, origin, &event))
            .await
            .unwrap_or_else(|_| late());
        let from_stranger = matches!(screened, Ok((_, Verdict::Stranger { .. })));
        if rate.is_some_and(|rate| {
            !self.meters.admit(payer(config, origin), rate, from_stranger, Instant::now())
        }) {
            return Err(Refused::TooFast { from_stranger });
        }
        let receipt = match &screened {
            Ok((completed, verdict)) => self.store.ingest(origin, completed, Ok(verdict)).await?,
            Err(problem) => {
                event.redact(&config.redactor);
                self.store.ingest(origin, &event, Err(problem)).await?
            }
        };
        tracing::Span::current().record("trigger", receipt.trigger.as_str());
        if !receipt.duplicate {
            count_event(config, &origin.source, &receipt.disposition.to_string());
        }
        tracing::info!(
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
