//! The way in for every event: verify, screen, commit, and only then acknowledge.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::HeaderMap;
use superagent_channels::{Delivery, WebhookError};
use superagent_domain::config::{RouterConfig, Source};
use superagent_domain::limits::TRIGGER_TEXT_BYTES;
use superagent_domain::routing::{Origin, Verdict};
use superagent_domain::{Event, Problem, Reason};
use superagent_store::Receipt;

use crate::Relay;

/// Gitea waits five seconds for an answer and never tries again. What is not screened by now is held.
const SCREENING_DEADLINE: Duration = Duration::from_secs(2);

/// A source's webhook endpoint.
pub struct Webhook {
    config: Arc<RouterConfig>,
    source: usize,
}

pub enum Accepted {
    Stored(Receipt),
    OutOfScope,
    Ignored(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error(transparent)]
    Webhook(#[from] WebhookError),
    #[error("the source has no webhook secret to check this with; see the Router's conditions")]
    Unverifiable,
    #[error("the event's text is over the limit of {TRIGGER_TEXT_BYTES} bytes")]
    TooLong,
    #[error("the source is over its eventsPerSecond")]
    TooFast,
    #[error("the event could not be stored; deliver it again")]
    Store(#[from] superagent_store::Error),
}

impl Relay {
    pub fn webhook(&self, namespace: &str, router: &str, source: &str) -> Option<Webhook> {
        let config = self.configs.named(namespace, router)?;
        let source = config.sources.iter().position(|candidate| candidate.name == source)?;
        Some(Webhook { config, source })
    }

    pub async fn receive(
        &self,
        webhook: &Webhook,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Accepted, Refused> {
        let (config, source) = (&webhook.config, &webhook.config.sources[webhook.source]);
        let origin = Origin { router: config.id.clone(), source: source.name.clone() };
        let secret = source.webhook_secret.as_ref().map_err(|_| Refused::Unverifiable)?;
        let in_scope = |repository: &_| source.repositories.contains(repository);
        match superagent_channels::receive(source.forge, secret, headers, body, &in_scope)? {
            Delivery::Ignored(why) => Ok(Accepted::Ignored(why)),
            Delivery::OutOfScope => {
                self.meters.count_out_of_scope(&origin);
                Ok(Accepted::OutOfScope)
            }
            Delivery::Event(event) => {
                let stored = self.ingest(config, source, &origin, *event).await;
                stored.map(Accepted::Stored).inspect_err(|_| self.meters.count_refused(&origin))
            }
        }
    }

    async fn ingest(
        &self,
        config: &RouterConfig,
        source: &Source,
        origin: &Origin,
        event: Event,
    ) -> Result<Receipt, Refused> {
        let opening_bytes =
            event.opening.as_ref().map_or(0, |opening| opening.title.len() + opening.body.len());
        if event.text.len().max(opening_bytes) > TRIGGER_TEXT_BYTES {
            return Err(Refused::TooLong);
        }
        let late = || Err(Reason::ForgeUnavailable.because("the forge was slow to say who may steer"));
        let screened: Result<(Event, Verdict), Problem> =
            tokio::time::timeout(SCREENING_DEADLINE, self.screen(config, source, &event))
                .await
                .unwrap_or_else(|_| late());
        let from_stranger = matches!(screened, Ok((_, Verdict::Stranger)));
        if !self.meters.admit(origin, source.events_per_second, from_stranger, Instant::now()) {
            return Err(Refused::TooFast);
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
            repository = %event.repository,
            number = event.number,
            disposition = %receipt.disposition,
            reason = receipt.reason,
            duplicate = receipt.duplicate,
            "event"
        );
        Ok(receipt)
    }
}
