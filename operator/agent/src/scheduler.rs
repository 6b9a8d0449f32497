//! Gives each due session a task on this replica. An idle session has none, and costs nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use superagent_domain::SessionId;
use superagent_store::{Error, Result, Signal};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Agent;
use crate::router::RouterRole;
use crate::session::Session;
use crate::worker::WorkerRole;

pub(crate) const SWEEP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Tasks {
    running: Mutex<HashMap<SessionId, Arc<Bell>>>,
    tracker: TaskTracker,
    stopping: CancellationToken,
}

/// Tells a session's task to look at its rows again.
#[derive(Default)]
pub(crate) struct Bell {
    notify: Notify,
    /// Outlasts a wait, so that a ring just as the task ends starts it again.
    rang: AtomicBool,
}

impl Bell {
    pub async fn heard(&self) {
        self.notify.notified().await;
    }
}

/// Frees a session's place even if its task panics.
struct Place<'a>(&'a Tasks, &'a SessionId, &'a Arc<Bell>);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut running = self.0.running.lock();
        if running.get(self.1).is_some_and(|bell| Arc::ptr_eq(bell, self.2)) {
            running.remove(self.1);
        }
    }
}

impl Agent {
    /// Drives sessions until `shutdown`, and then gives up their leases. Start it once the configuration has loaded.
    pub async fn run(self: &Arc<Self>, shutdown: impl Future<Output = ()>) {
        let mut signals = self.store.signals().listen();
        let signalled = async {
            loop {
                self.ring(
                    signals
                        .next(|signal| if let Signal::Session(id) = signal { Some(id) } else { None })
                        .await,
                );
            }
        };
        let swept = async {
            loop {
                if let Err(error) = self.sweep().await {
                    tracing::warn!(%error, "looking for due sessions");
                }
                tokio::time::sleep(SWEEP).await;
            }
        };
        tokio::select! {
            () = shutdown => {}
            () = signalled => {}
            () = swept => {}
        }
        self.tasks.stopping.cancel();
        self.tasks.tracker.close();
        self.tasks.tracker.wait().await;
        if let Err(error) = self.store.retire(&self.replica).await {
            tracing::warn!(%error, "giving up leases; they will expire instead");
        }
    }

    async fn sweep(self: &Arc<Self>) -> Result<()> {
        self.store.heartbeat(&self.replica).await?;
        let due = self.store.due_sessions(&self.replica).await?;
        let mut unexpected = self.tasks.running.lock().clone();
        for (session, has_news) in due {
            if unexpected.remove(&session).is_none() || has_news {
                self.ring(session);
            }
        }
        // These were stopped or taken over, or have just ended by themselves.
        unexpected.values().for_each(|bell| bell.notify.notify_one());
        Ok(())
    }

    fn ring(self: &Arc<Self>, session: SessionId) {
        let mut running = self.tasks.running.lock();
        if let Some(bell) = running.get(&session) {
            bell.rang.store(true, Ordering::Relaxed);
            return bell.notify.notify_one();
        }
        let (agent, bell) = (self.clone(), running.entry(session.clone()).or_default().clone());
        self.tasks.tracker.spawn(async move {
            let _place = Place(&agent.tasks, &session, &bell);
            agent.tasks.stopping.run_until_cancelled(agent.attend(&session, &bell)).await;
        });
    }

    async fn attend(&self, session: &SessionId, bell: &Bell) {
        loop {
            match self.drive(session, bell).await {
                Ok(()) | Err(Error::Fenced) => {}
                // The log has all that happened, so the next sweep resumes from it.
                Err(error) => return tracing::warn!(%session, %error, "a session was interrupted"),
            }
            let mut running = self.tasks.running.lock();
            if !bell.rang.swap(false, Ordering::Relaxed) {
                running.remove(session);
                return;
            }
        }
    }

    async fn drive(&self, session: &SessionId, bell: &Bell) -> Result<()> {
        let Some(lease) = self.store.claim(&self.replica, session).await? else { return Ok(()) };
        let session = Session::resume(self, lease, bell).await?;
        if session.lease.is_router {
            return session.drive(RouterRole::default()).await;
        }
        // A deleted Worker's session was fenced in the same transaction.
        let worker = self.store.worker_of(&session.lease.session).await?.ok_or(Error::Fenced)?;
        session.drive(WorkerRole::new(worker)).await
    }
}
