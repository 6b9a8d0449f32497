//! One model call, and what each way of failing means for the session.

use std::time::Duration;

use superagent_domain::config::Model;
use superagent_domain::{Problem, Reason};
use superagent_model::{Conversation, Message, ModelError, Turn};
use superagent_store::{Error, Result};

use super::Session;
use super::context::Context;
use crate::role::Role;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// For failures that a person must fix. A fix in the Router or its Secrets is tried at once.
const RETRY_REJECTED: Duration = Duration::from_secs(60);

pub(super) enum Asked {
    Turn(Turn),
    /// The Worker was suspended during the call.
    Paused,
    Later(Problem, Duration),
    /// The model works, but will not take this conversation.
    ContextRefused(String),
}

impl Session<'_> {
    pub(super) async fn ask<R: Role>(&mut self, model: &Model) -> Result<Asked> {
        if self.context.is_encoded_for_another(model) {
            self.context = Context::replay(self.store.epoch(&self.lease).await?);
            self.context.take_open_turn();
        }
        let (http, store, lease, bell) = (&self.agent.http, self.store, &self.lease, self.bell);
        // Dropping the call cancels it. An outage of Postgres is no reason to.
        let halted = async {
            loop {
                bell.heard().await;
                match store.gate(lease).await {
                    Err(Error::Fenced) => return Err(Error::Fenced),
                    Ok(gate) if gate.paused => return Ok(gate),
                    _ => {}
                }
            }
        };
        let error = tokio::select! {
            answer = self.context.conversation(model, R::tools()).complete(http) => match answer {
                Ok(turn) => return Ok(Asked::Turn(turn)),
                Err(error) => error,
            },
            gate = halted => {
                self.gate = gate?;
                return Ok(Asked::Paused);
            }
        };

        let (reason, fix, delay) = match &error {
            ModelError::Overflow(_) => return Ok(Asked::ContextRefused(error.to_string())),
            ModelError::Rejected(_) if self.model_answers::<R>(model).await => {
                return Ok(Asked::ContextRefused(error.to_string()));
            }
            ModelError::Rejected(_) => {
                (Reason::ModelRequestRejected, "; check its baseURL, protocol and name", RETRY_REJECTED)
            }
            ModelError::KeyRejected(_) => {
                (Reason::ModelKeyRejected, "; fix the key in its Secret", RETRY_REJECTED)
            }
            ModelError::Exhausted(_) => {
                (Reason::ModelAccountExhausted, "; add credit to the account", RETRY_REJECTED)
            }
            ModelError::Unavailable { retry_after, .. } => {
                (Reason::ModelUnavailable, "", retry_after.unwrap_or_else(|| backoff(self.lease.failures)))
            }
        };
        let problem = reason.because(format!("model {}: {error}{fix}", model.name));
        tracing::warn!(session = %self.lease.session, %problem, "a model call failed");
        Ok(Asked::Later(problem, delay))
    }

    /// A 400 may blame the settings, which a person will fix, or the content, which would block the session
    /// for good. A request with the same settings and no content tells which.
    async fn model_answers<R: Role>(&self, model: &Model) -> bool {
        let mut probe = Conversation::new(model, "This is a connection test.", R::tools());
        probe.push(&Message::User("Answer with the word OK, and call no tool.".into()));
        probe.complete(&self.agent.http).await.is_ok()
    }
}

/// With jitter, so that sessions that failed together do not return together.
fn backoff(failures: i32) -> Duration {
    LONGEST_BACKOFF.min(Duration::from_secs(1 << failures.clamp(0, 16))).mul_f64(rand::random_range(0.5..1.0))
}
