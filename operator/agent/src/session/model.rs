//! One model call, and what each way of failing means for the session.

use std::time::Duration;

use superagent_domain::config::Model;
use superagent_domain::{Problem, Reason};
use superagent_model::{Conversation, Message, ModelError, Turn};
use superagent_store::{Error, Result};

use super::Session;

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
            self.reload().await?;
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
        let (answer, settings_work) = tokio::select! {
            answered = complete::<R>(self.context.conversation(model, R::tools()), model, http) => answered,
            gate = halted => {
                self.gate = gate?;
                return Ok(Asked::Paused);
            }
        };
        let error = match answer {
            Ok(turn) => return Ok(Asked::Turn(turn)),
            Err(error) => error,
        };

        let (reason, fix, delay) = match &error {
            ModelError::Overflow(_) => return Ok(Asked::ContextRefused(error.to_string())),
            ModelError::Rejected(_) if settings_work => {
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
}

/// The answer, and whether a rejected request's settings were shown to work.
///
/// A 400 may blame the settings, which a person will fix, or the content, which would block the session for
/// good, or nothing at all. A request with no content, and then the same one again, tell which.
async fn complete<R: Role>(
    conversation: &Conversation,
    model: &Model,
    http: &reqwest::Client,
) -> (Result<Turn, ModelError>, bool) {
    let answer = conversation.complete(http).await;
    if let Err(ModelError::Rejected(_)) = answer {
        let mut probe = Conversation::new(model, "This is a connection test.", R::tools());
        probe.push(&Message::User("Answer with the word OK, and call no tool.".into()));
        if probe.complete(http).await.is_ok() {
            return (conversation.complete(http).await, true);
        }
    }
    (answer, false)
}

/// With jitter, so that sessions that failed together do not return together.
fn backoff(failures: i32) -> Duration {
    LONGEST_BACKOFF.min(Duration::from_secs(1 << failures.clamp(0, 16))).mul_f64(rand::random_range(0.5..1.0))
}
