//! Wake-ups. A signal only says "look again": the rows are the truth, and sweeps make up for a lost one.

use superagent_domain::{SessionId, WorkspaceId};
use tokio::sync::broadcast;

const BACKLOG: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The session has mail, was stopped, or something that it waits for has happened.
    Session(SessionId),
    /// The workspace has jobs to start or cancel.
    Workspace(WorkspaceId),
    Outbox,
    /// Rows have changed that Kubernetes objects mirror.
    Objects,
    /// A Router's configuration has changed.
    Config,
}

#[derive(Clone)]
pub struct Signals(broadcast::Sender<Signal>);

impl Default for Signals {
    fn default() -> Self {
        Self(broadcast::channel(BACKLOG).0)
    }
}

impl Signals {
    pub fn send(&self, signal: Signal) {
        // Nobody listening is no loss: a listener sweeps when it starts.
        let _ = self.0.send(signal);
    }

    pub fn listen(&self) -> Listener {
        Listener(self.0.subscribe())
    }
}

pub struct Listener(broadcast::Receiver<Signal>);

impl Listener {
    /// The next signal that `pick` accepts. Cancel-safe.
    pub async fn next<T>(&mut self, pick: impl Fn(Signal) -> Option<T>) -> T {
        loop {
            match self.0.recv().await {
                Ok(signal) => {
                    if let Some(picked) = pick(signal) {
                        return picked;
                    }
                }
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
            }
        }
    }

    /// Returns when `wanted` is sent, or after `sweep` at the latest.
    pub async fn wait(&mut self, wanted: &Signal, sweep: std::time::Duration) {
        let _ = tokio::time::timeout(sweep, self.next(|signal| (signal == *wanted).then_some(()))).await;
    }
}
