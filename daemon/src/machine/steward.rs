//! The machine's own link to the hub. It keeps the open workspaces in step with what is assigned.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::host::Host;
use crate::dial::{Dialer, Headers, Trouble};
use crate::link::{Party, Retry};
use crate::log::Log;
use crate::protocol::{self, Assignment, FromMachine, ToMachine};

const MAX_WORKERS: usize = 16;

pub(super) struct Steward {
    host: Arc<Host>,
    dialer: Dialer,
    key: String,
    log: Log,
    open: HashMap<Assignment, DropGuard>,
    /// One thing at a time happens to a workspace: it is closed before it is opened again or removed.
    turns: HashMap<String, Arc<Mutex<()>>>,
    tasks: TaskTracker,
    removed: (mpsc::UnboundedSender<String>, mpsc::UnboundedReceiver<String>),
    failures: mpsc::UnboundedSender<anyhow::Error>,
}

impl Steward {
    pub fn new(
        host: Host,
        dialer: Dialer,
        key: String,
        log: Log,
        failures: mpsc::UnboundedSender<anyhow::Error>,
    ) -> Self {
        let (open, turns, tasks, removed) =
            (HashMap::new(), HashMap::new(), TaskTracker::new(), mpsc::unbounded_channel());
        Self { host: Arc::new(host), dialer, key, log, open, turns, tasks, removed, failures }
    }

    /// Returns once every command is dead.
    pub async fn close_all(mut self) {
        self.open.clear();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn assign(&mut self, mut open: Vec<Assignment>, remove: Vec<String>) {
        open.truncate(self.host.policy.max_workers.unwrap_or(MAX_WORKERS));
        for (closed, _) in self.open.extract_if(|assignment, _| !open.contains(assignment)) {
            self.log.line(&closed.worker, format_args!("closed"));
        }
        self.turns.retain(|_, turn| Arc::strong_count(turn) > 1);
        for assignment in open {
            let path = self.host.folder.workspace(&assignment.workspace);
            let Some(path) = path.filter(|_| !self.open.contains_key(&assignment)) else { continue };
            self.log.line(&assignment.worker, format_args!("opened in {}", path.display()));
            let (host, hub, closing) =
                (self.host.clone(), (self.dialer.clone(), self.key.clone()), CancellationToken::new());
            self.open.insert(assignment.clone(), closing.clone().drop_guard());
            self.in_turn(assignment.workspace.clone(), async move {
                host.serve((assignment, path), hub, closing).await
            });
        }
        for workspace in remove {
            let Some(path) = self.host.folder.workspace(&workspace) else { continue };
            let (host, removed) = (self.host.clone(), self.removed.0.clone());
            self.in_turn(workspace.clone(), async move {
                if host.remove(&path).await? {
                    let _ = removed.send(workspace);
                }
                Ok(())
            });
        }
    }

    fn in_turn(
        &mut self,
        workspace: String,
        work: impl Future<Output = anyhow::Result<()>> + Send + 'static,
    ) {
        let (turn, failures) = (self.turns.entry(workspace).or_default().clone(), self.failures.clone());
        self.tasks.spawn(async move {
            let _turn = turn.lock().await;
            if let Err(error) = work.await {
                let _ = failures.send(error);
            }
        });
    }
}

pub(super) fn headers(host: &Host, key: &str) -> Headers {
    vec![
        ("authorization", format!("Bearer {key}")),
        (protocol::PLATFORM_HEADER, format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH)),
        (protocol::SANDBOX_HEADER, host.rules.walls.name().into()),
    ]
}

impl Party for Steward {
    type Hears = ToMachine;
    type Says = FromMachine;
    const PATH: &str = protocol::MACHINE_PATH;
    const LONGEST_RETRY: Duration = Duration::from_secs(5);

    fn headers(&self) -> Result<Headers, Trouble> {
        Ok(headers(&self.host, &self.key))
    }

    fn refused(&mut self, status: StatusCode) -> Retry {
        match status {
            StatusCode::GONE => Retry::Never,
            // An upgrade may yet be rolled back, and running commands are worth the wait.
            StatusCode::UPGRADE_REQUIRED if self.open.is_empty() => Retry::Never,
            _ => Retry::Later,
        }
    }

    fn hear(&mut self, message: ToMachine) -> Vec<FromMachine> {
        match message {
            ToMachine::Welcome { namespace, name } => {
                let sandbox = self.host.rules.walls.name();
                self.log.line(
                    "daemon",
                    format_args!("online as Executor {namespace}/{name}, with sandbox {sandbox}"),
                );
            }
            ToMachine::Assign { open, remove } => self.assign(open, remove),
        }
        Vec::new()
    }

    async fn next(&mut self) -> FromMachine {
        // This holds a sender, so the channel never closes.
        FromMachine::Removed { workspace: self.removed.1.recv().await.unwrap_or_default() }
    }
}
