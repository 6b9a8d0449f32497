//! What pods talk to: the daemon connections, and the git proxy.
//!
//! Jobs reach a daemon through their rows, so the hub needs only a signal to look. Reads change nothing
//! and go straight through.

mod git;
mod keys;
mod link;
mod outcome;
mod routes;
mod set_up;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use superagent_channels::Forges;
use superagent_daemon::protocol::{Operation, Outcome, Output};
use superagent_domain::config::Configs;
use superagent_domain::{JobId, WorkspaceId};
use superagent_store::{Signal, Store};
use tokio::sync::{mpsc, oneshot};

use crate::link::Request;
pub use crate::outcome::{job_result, join_output};

const SWEEP: Duration = Duration::from_secs(1);

/// Finds the UID of the pod that a token was issued to. It fails when it cannot tell.
pub type VerifyPod = Box<dyn Fn(String) -> BoxFuture<'static, Result<Option<String>, String>> + Send + Sync>;

pub struct Hub {
    store: Store,
    configs: Configs,
    forges: Forges,
    /// Where pods reach the operator, without a closing slash.
    url: String,
    verify_pod: VerifyPod,
    links: Mutex<HashMap<WorkspaceId, mpsc::UnboundedSender<Request>>>,
}

impl Hub {
    pub fn new(
        store: Store,
        configs: Configs,
        forges: Forges,
        url: &str,
        verify_pod: VerifyPod,
    ) -> Arc<Self> {
        let url = url.trim_end_matches('/').to_owned();
        Arc::new(Self { store, configs, forges, url, verify_pod, links: Mutex::default() })
    }

    /// Tells connected daemons of their new and cancelled jobs, for ever.
    pub async fn run(&self) {
        let mut signals = self.store.signals().listen();
        let signalled = async {
            loop {
                let workspace =
                    signals.next(|signal| if let Signal::Workspace(id) = signal { Some(id) } else { None });
                self.request(&workspace.await, Request::Sync);
            }
        };
        let swept = async {
            loop {
                tokio::time::sleep(SWEEP).await;
                // An outage of Postgres is logged by the other sweeps.
                let waiting = self.store.workspaces_with_orders().await.unwrap_or_default();
                waiting.iter().for_each(|workspace| self.request(workspace, Request::Sync));
                if !waiting.is_empty() {
                    let _ = self.store.close_abandoned_jobs().await;
                }
            }
        };
        tokio::join!(signalled, swept);
    }

    /// None while the workspace has no daemon that is ready. Its session is signalled when it gets one.
    pub async fn read(&self, workspace: &WorkspaceId, read: Operation) -> Option<Outcome> {
        let (reply, answer) = oneshot::channel();
        self.request(workspace, Request::Read(read, reply));
        answer.await.ok()
    }

    /// What a running command has printed so far.
    pub async fn peek(&self, workspace: &WorkspaceId, job: &JobId) -> Option<Output> {
        let (reply, answer) = oneshot::channel();
        self.request(workspace, Request::Peek(job.clone(), reply));
        answer.await.ok()
    }

    /// A request for a workspace without a link is dropped, and its reply channel with it.
    fn request(&self, workspace: &WorkspaceId, request: Request) {
        if let Some(link) = self.links.lock().get(workspace) {
            let _ = link.send(request);
        }
    }
}
