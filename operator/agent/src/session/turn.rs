//! Running the calls of a model's turn. Every call gets a result, whatever happens in between.

use std::time::Duration;

use superagent_domain::OutboxId;
use superagent_model::{Call, Message, Stop, Turn};
use superagent_store::Result;
use tokio::time::Instant;

use super::Session;
use super::context::Entry;
use crate::role::{Flow, Role};
use crate::tool::{Answer, Then, ToolError};

/// How a result starts when its command has become a job. A resumed session knows it by this.
pub(crate) const STILL_RUNNING: &str = "Still running as";
/// After this, the outcome of a send comes as mail.
const SEND_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct TurnState {
    pub seq: i32,
    pub stop: Stop,
    /// What the model wrote, if it made no call.
    pub text: String,
    pub calls: usize,
    pub unanswered: Vec<Call>,
    /// Calls that the model got wrong, as far as this replica has seen.
    pub malformed: usize,
    pub any_failed: bool,
    pub any_detached: bool,
}

impl TurnState {
    pub(super) fn new(seq: i32, turn: &Turn) -> Self {
        let unanswered = turn.calls();
        Self {
            seq,
            stop: turn.stop(),
            text: if unanswered.is_empty() { turn.text() } else { String::new() },
            calls: unanswered.len(),
            unanswered,
            malformed: 0,
            any_failed: false,
            any_detached: false,
        }
    }

    pub(super) fn answered(&mut self, call_id: &str, content: &str, is_error: bool) {
        self.unanswered.retain(|call| call.id != call_id);
        self.any_failed |= is_error;
        self.any_detached |= content.starts_with(STILL_RUNNING);
    }

    /// No call at all, or none that could be understood.
    pub fn is_wasted(&self) -> bool {
        self.malformed == self.calls
    }
}

impl Session<'_> {
    pub(super) async fn finish_turn<R: Role>(&mut self, role: &mut R, mut turn: TurnState) -> Result<Flow> {
        let was_stopped = turn.seq < self.lease.stopped_seq;
        turn.unanswered.sort_by_key(R::rank);
        while let Some(call) = turn.unanswered.first().cloned() {
            let result = match turn.stop {
                _ if was_stopped => Err(ToolError::Refused(
                    "Interrupted, by a stop or a restore. It may or may not have run.".into(),
                )),
                Stop::Truncated => Err(ToolError::Malformed(
                    "Not run: your turn was cut off at the output limit. Call it again, in smaller pieces."
                        .into(),
                )),
                Stop::Refused => {
                    Err(ToolError::Malformed("Not run: the provider ended your turn with a refusal.".into()))
                }
                Stop::Finished => role.call(self, &call, &turn).await,
            };
            let answer = match result {
                Ok(answer) => answer,
                Err(ToolError::Store(error)) => return Err(error),
                Err(error) => {
                    turn.malformed += usize::from(matches!(error, ToolError::Malformed(_)));
                    Answer { is_error: true, ..Answer::says(error.to_string()) }
                }
            };
            turn.answered(&call.id, &answer.text, answer.is_error);
            if self.record(call.id, answer).await? {
                return Ok(Flow::Released);
            }
        }
        if was_stopped { Ok(Flow::Go) } else { role.after_turn(self, &turn).await }
    }

    /// Logs a result with its effects. Returns whether the lease went back with them.
    async fn record(&mut self, call_id: String, answer: Answer) -> Result<bool> {
        let message = Message::ToolResult { call_id, content: answer.text, is_error: answer.is_error };
        match (answer.then, answer.effects) {
            (Then::Idle, Some(mut tx)) => {
                // The tool has locked the session and seen no waking mail, so this cannot be refused.
                tx.append(&self.lease, &Entry::Message(message)).await?;
                tx.go_idle(&self.lease).await?;
                tx.commit().await.map(|()| true)
            }
            (Then::End(ending), Some(mut tx)) => {
                tx.append(&self.lease, &Entry::Message(message)).await?;
                tx.end_worker(&ending.worker, ending.phase, &ending.report).await?;
                tx.commit().await.map(|()| true)
            }
            (then, effects) => {
                self.log(message, effects).await?;
                if let Then::AwaitSend(id) = then {
                    self.await_send(&id).await?;
                }
                Ok(false)
            }
        }
    }

    async fn await_send(&mut self, id: &OutboxId) -> Result<()> {
        let deadline = Instant::now() + SEND_PATIENCE;
        while !self.gate.woken && Instant::now() < deadline && self.store.is_pending(id).await? {
            self.gate = self.wait(deadline.saturating_duration_since(Instant::now())).await?;
        }
        self.gate = self.store.gate(&self.lease).await?;
        Ok(())
    }
}
