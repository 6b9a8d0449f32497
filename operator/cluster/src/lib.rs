//! The operator's side of Kubernetes: the configuration cache, and one reconciler for each kind.

mod access;
mod cache;
mod configure;
mod executor;
mod figures;
mod installation;
mod password;
mod pod_identity;
mod probe;
mod queue;
mod recent;
mod resolve;
mod retention;
mod router;
mod schema;
mod sources;
mod status;
mod subscription;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::NetworkPolicyEgressRule;
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use kube::runtime::events::Recorder;
use kube::runtime::watcher;
use superagent_crds::{Executor, Router, ThreadSubscription, WORKER_LABEL, Worker};
use superagent_domain::config::Configs;
use superagent_store::{Replica, Signal, Store};

pub use crate::access::Access;
pub use crate::cache::{Cache, Key, Kind};
pub use crate::configure::Catalog;
pub use crate::installation::Installation;
pub use crate::password::ensure_password;
pub use crate::pod_identity::PodIdentity;
pub use crate::queue::{Again, Queue};
pub use crate::recent::Recent;
pub use crate::resolve::{FindSecret, PlatformConfig, resolve, resolve_shared};
pub use crate::schema::{checked_spec, violations};
pub use crate::sources::source_statuses;
pub use crate::status::Builder;
pub use kube::Client;

const MANAGER: &str = "superagent";
const SWEEP: Duration = Duration::from_secs(1);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Kubernetes: {0}")]
    Kubernetes(#[from] kube::Error),
    #[error(transparent)]
    Store(#[from] superagent_store::Error),
    #[error(transparent)]
    Refused(superagent_domain::Problem),
    #[error("building an object: {0}")]
    Encode(#[from] serde_json::Error),
}

/// What the installation sets for every Worker's pod.
#[derive(Clone, Debug)]
pub struct Platform {
    /// Where pods reach the operator.
    pub url: String,
    /// An image that has `superagent-daemon`.
    pub daemon_image: String,
    pub daemon_pull_policy: String,
    pub worker_image: String,
    /// What Workers may reach beside DNS, the operator and public addresses.
    pub worker_egress: Vec<NetworkPolicyEgressRule>,
    /// The operator's own.
    pub namespace: String,
}

pub struct Cluster {
    client: Client,
    store: Store,
    replica: Arc<Replica>,
    configs: Configs,
    platform: Platform,
    recorder: Recorder,
    pub catalog: Catalog,
    workers: Cache<Worker>,
    pods: Cache<Pod>,
    subscriptions: Cache<ThreadSubscription>,
    executors: Cache<Executor>,
    router_queue: Queue,
    worker_queue: Queue,
    subscription_queue: Queue,
    executor_queue: Queue,
    /// By UID.
    status_writes: Recent,
    /// Under a full quota, each try at a warm pod is a write that achieves nothing.
    refused_spares: Recent<superagent_domain::Problem>,
}

impl Cluster {
    pub fn new(
        installation: &Installation,
        store: Store,
        replica: Arc<Replica>,
        configs: Configs,
        platform: Platform,
    ) -> Arc<Self> {
        let (all, client) = (watcher::Config::default, installation.client.clone());
        let routers = Cache::new(installation, all()).tidying(|router: &mut Router| {
            router.status.iter_mut().for_each(|status| status::keep_own(&mut status.conditions));
        });
        let workers = Cache::new(installation, all()).tidying(|worker: &mut Worker| {
            worker.status.iter_mut().for_each(|status| status::keep_own(&mut status.conditions));
        });
        Arc::new(Self {
            recorder: Recorder::new(client.clone(), MANAGER.into()),
            catalog: Catalog::new(installation, &store, &configs, routers),
            workers,
            pods: Cache::new(installation, all().labels(WORKER_LABEL)),
            subscriptions: Cache::new(installation, all()),
            executors: Cache::new(installation, all()),
            router_queue: Queue::default(),
            worker_queue: Queue::default(),
            subscription_queue: Queue::default(),
            executor_queue: Queue::default(),
            status_writes: Recent::lasting(status::COALESCE),
            refused_spares: Recent::lasting(worker::warm::RETRY_REFUSED),
            client,
            store,
            replica,
            configs,
            platform,
        })
    }

    /// Runs for ever, and calls `loaded` once every existing Router has its configuration.
    pub async fn configure(&self, loaded: impl FnOnce()) {
        let changed = |key: Key, is_another: bool| {
            let is_its = |worker: &Worker| Key::of(worker).beside(&worker.spec.router_ref.name) == key;
            if is_another {
                self.workers.keys(is_its).into_iter().for_each(|worker| self.worker_queue.add(worker));
            }
            self.router_queue.add(key);
        };
        self.catalog.configure(loaded, changed).await;
    }

    /// Keeps objects and rows in step whenever this replica leads, and its caches warm when it does not.
    /// Start it once the configuration has loaded.
    pub async fn reconcile(&self) {
        let watches = async {
            tokio::join!(
                self.workers.follow(|key, _| self.worker_queue.add(key)),
                self.pods.follow(|key, pod| {
                    if let Some(worker) = pod.labels().get(WORKER_LABEL).filter(|name| !name.is_empty()) {
                        self.worker_queue.add(Key { name: worker.clone(), ..key });
                    }
                }),
                self.subscriptions.follow(|key, _| self.subscription_queue.add(key)),
                self.executors.follow(|key, _| self.executor_queue.add(key)),
            )
        };
        let reconcilers = async {
            tokio::join!(
                self.workers.loaded(),
                self.pods.loaded(),
                self.subscriptions.loaded(),
                self.executors.loaded()
            );
            let queues =
                [&self.router_queue, &self.worker_queue, &self.subscription_queue, &self.executor_queue];
            loop {
                let standing = self.replica.standing();
                if !standing.leads {
                    let _ = tokio::time::timeout(SWEEP * 10, self.replica.changed_from(standing)).await;
                    queues.iter().for_each(|queue| queue.clear());
                    continue;
                }
                tracing::info!(paused = standing.paused, "leading");
                let keys = [
                    self.catalog.routers.keys(|_| true),
                    self.workers.keys(|_| true),
                    self.subscriptions.keys(|_| true),
                    self.executors.keys(|_| true),
                ];
                queues
                    .iter()
                    .zip(keys)
                    .for_each(|(queue, keys)| keys.into_iter().for_each(|key| queue.add(key)));
                let leading = async {
                    tokio::join!(
                        self.follow_rows(),
                        self.expire(),
                        self.router_queue.run("Router", |key| self.reconcile_router(key)),
                        self.worker_queue.run("Worker", |key| self.reconcile_worker(key)),
                        self.subscription_queue
                            .run("ThreadSubscription", |key| self.reconcile_subscription(key)),
                        self.executor_queue.run("Executor", |key| self.reconcile_executor(key)),
                    )
                };
                tokio::select! {
                    biased;
                    () = self.replica.changed_from(standing) => {}
                    _ = leading => {}
                }
            }
        };
        tokio::join!(watches, reconcilers);
    }

    /// Nothing is stopped or deleted in a pause: after a restore, rows and objects disagree until a person has looked.
    fn is_paused(&self) -> bool {
        self.replica.standing().paused
    }

    /// Queues the objects whose rows have changed. The first pass takes every row, since objects may
    /// have been deleted while nothing watched.
    async fn follow_rows(&self) {
        let mut signals = self.store.signals().listen();
        let mut all = true;
        loop {
            let changed = async {
                self.store
                    .changed_workers(&self.replica.id, all)
                    .await?
                    .into_iter()
                    .for_each(|key| self.worker_queue.add(key.into()));
                let subscriptions = self.store.changed_subscriptions(&self.replica.id, all).await?;
                subscriptions.into_iter().for_each(|key| self.subscription_queue.add(key.into()));
                let executors = self.store.changed_executors(&self.replica.id, all).await?;
                executors.into_iter().for_each(|key| self.executor_queue.add(key.into()));
                Ok::<_, Error>(())
            };
            // A failed call may have cleared marks whose names never arrived.
            all = changed
                .await
                .inspect_err(|error| tracing::warn!(%error, "looking for changed rows"))
                .is_err();
            signals.wait(&Signal::Objects, SWEEP).await;
        }
    }
}

/// Treats an answer with this HTTP status as "nothing to do".
pub fn unless<T>(code: u16, result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == code => Ok(None),
        other => other.map(Some),
    }
}

/// Deletes only the object with this UID, and not a later one that has taken its name.
fn only(uid: Option<String>) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions { uid, resource_version: None })
}
