//! The watchdog: a control loop of its own, which needs Postgres and the API server but not the operator.
//!
//! `rules` and `ladder` decide, and are pure. `worker` and `router` reconcile: they feed those, act through the store,
//! and report through `conditions`. `judge` and `ask` are its two roles on the session loop.

mod ask;
mod conditions;
mod digest;
mod judge;
pub mod ladder;
mod router;
pub mod rules;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::runtime::events::Recorder;
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use superagent_agent::Cast;
use superagent_agent::session::Session;
use superagent_cluster::{Cache, Catalog, Installation, Key, Queue, Recent};
use superagent_crds::{WORKER_LABEL, Worker};
use superagent_domain::Desk;
use superagent_domain::config::Configs;
use superagent_store::{Replica, Store};

use crate::ask::Ask;
use crate::judge::Judge;
use crate::worker::Followed;

const MANAGER: &str = "superagent-watchdog";
/// Appending to a log raises no signal.
const POLL: Duration = Duration::from_millis(250);

pub struct Watchdog {
    client: Client,
    store: Store,
    replica: Arc<Replica>,
    configs: Configs,
    recorder: Recorder,
    /// When only the words of an object's conditions were last changed, by UID.
    reworded: Recent,
    catalog: Catalog,
    workers: Cache<Worker>,
    pods: Cache<Pod>,
    router_queue: Queue,
    worker_queue: Queue,
    /// The recent steps of Workers that are at work, so that each is read once.
    followed: Mutex<HashMap<Key, Followed>>,
}

impl Watchdog {
    pub fn new(
        installation: &Installation,
        store: Store,
        replica: Arc<Replica>,
        configs: Configs,
    ) -> Arc<Self> {
        let (all, client) = (watcher::Config::default, installation.client.clone());
        Arc::new(Self {
            reworded: Recent::lasting(conditions::REWORD_AFTER),
            recorder: Recorder::new(client.clone(), MANAGER.into()),
            catalog: Catalog::new(installation, &store, &configs, Cache::new(installation, all())),
            workers: Cache::new(installation, all()),
            pods: Cache::new(installation, all().labels(WORKER_LABEL)),
            router_queue: Queue::default(),
            worker_queue: Queue::default(),
            followed: Mutex::default(),
            client,
            store,
            replica,
            configs,
        })
    }

    /// Runs for ever, and calls `loaded` once every existing Router has its configuration.
    pub async fn run(&self, loaded: impl FnOnce()) {
        let configured = |key: Key, is_another: bool| {
            let is_its = |worker: &Worker| Key::of(worker).beside(&worker.spec.router_ref.name) == key;
            if is_another {
                self.workers.keys(is_its).into_iter().for_each(|worker| self.worker_queue.add(worker));
            }
            self.router_queue.add(key);
        };
        let polling = async {
            loop {
                // An outage of Postgres is logged by the heartbeat.
                let unseen = self.store.unseen_workers().await.unwrap_or_default();
                unseen.into_iter().for_each(|key| self.worker_queue.add(key.into()));
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::join!(
            self.catalog.configure(loaded, configured),
            // A Worker that starts changes its object and its pod several times, and one look does for them all.
            self.workers.follow(|key, _| self.worker_queue.add_within(key, POLL)),
            self.pods.follow(|key, pod| {
                pod.labels()
                    .get(WORKER_LABEL)
                    .into_iter()
                    .for_each(|worker| self.worker_queue.add_within(key.beside(worker), POLL));
            }),
            polling,
            self.router_queue.run("Router", |key| self.reconcile_router(key)),
            self.worker_queue.run("Worker", |key| self.reconcile_worker(key)),
        );
    }
}

/// The watchdog's roles.
#[derive(Clone)]
pub struct Desks(pub Arc<Watchdog>);

impl Cast for Desks {
    async fn play(&self, session: Session<'_>) -> superagent_store::Result<()> {
        if session.lease.desk == Some(Desk::judge()) {
            session.run(Judge::default()).await
        } else {
            session.run(Ask::new(&self.0)).await
        }
    }
}
