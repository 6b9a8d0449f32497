//! Wake-ups. A signal only says "look again": the rows are the truth, and sweeps make up for a lost one.

use serde::{Deserialize, Serialize};
use superagent_domain::{SessionId, WorkspaceId};
use tokio::sync::broadcast;

const BACKLOG: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// A replica has given up its leases.
    Retired,
    /// What some Executor should have open has changed, or it was revoked.
    Machines,
}

/// Where a signal was raised. One from a peer is never passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Here,
    Peer,
}

#[derive(Clone)]
pub struct Signals(broadcast::Sender<(Signal, Source)>);

impl Default for Signals {
    fn default() -> Self {
        Self(broadcast::channel(BACKLOG).0)
    }
}

impl Signals {
    pub fn send(&self, signal: Signal) {
        self.send_from(signal, Source::Here);
    }

    pub fn send_from(&self, signal: Signal, source: Source) {
        // Nobody listening is no loss: a listener sweeps when it starts.
        let _ = self.0.send((signal, source));
    }

    pub fn listen(&self) -> Listener {
        Listener(self.0.subscribe())
    }
}

pub struct Listener(broadcast::Receiver<(Signal, Source)>);

impl Listener {
    /// Cancel-safe.
    pub async fn next(&mut self) -> (Signal, Source) {
        loop {
            match self.0.recv().await {
                Ok(signal) => return signal,
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
            }
        }
    }

    /// Returns when `wanted` is sent, or after `sweep` at the latest.
    pub async fn wait(&mut self, wanted: &Signal, sweep: std::time::Duration) {
        let _ = tokio::time::timeout(sweep, async { while self.next().await.0 != *wanted {} }).await;
    }
}
