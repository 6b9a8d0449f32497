//! Keeps every Router's resolved configuration current, on every replica.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use superagent_domain::RouterId;

use crate::cache::Key;
use crate::queue::{Again, Queue};
use crate::{Cluster, Result, SWEEP, resolve};

/// Each Router object's UID and the history that it belongs to.
type Histories = Mutex<HashMap<Key, (String, RouterId)>>;
/// Routers whose latest change has yet to reach Postgres.
type Unrecorded = Mutex<HashSet<Key>>;

impl Cluster {
    /// Runs for ever, and calls `loaded` once every existing Router has its configuration.
    pub async fn configure(&self, loaded: impl FnOnce()) {
        let (queue, histories, unrecorded) = (Queue::default(), Histories::default(), Unrecorded::default());
        let routers = self.routers.follow(|key, _| queue.add(key));
        let secrets = self.secrets.follow(|secret, _| {
            let beside =
                self.routers.keys(|router| router.metadata.namespace.as_ref() == Some(&secret.namespace));
            beside.into_iter().for_each(|key| queue.add(key));
        });
        let resolving = async {
            tokio::join!(self.routers.loaded(), self.secrets.loaded());
            for key in self.routers.keys(|_| true) {
                while let Err(error) = self.configure_router(key.clone(), &histories, &unrecorded).await {
                    tracing::warn!(%key, %error, "loading a Router");
                    tokio::time::sleep(SWEEP).await;
                }
            }
            loaded();
            queue
                .run("Router configuration", |key| self.configure_router(key, &histories, &unrecorded))
                .await;
        };
        tokio::join!(routers, secrets, resolving);
    }

    async fn configure_router(
        &self,
        key: Key,
        histories: &Histories,
        unrecorded: &Unrecorded,
    ) -> Result<Again> {
        let before = self.configs.named(&key.namespace, &key.name);
        if let Some(router) = self.routers.get(&key) {
            let id = self.history(&key, router.uid().unwrap_or_default(), histories).await?;
            let config = resolve(id.clone(), &router, &|name| self.secrets.get(&key.beside(name)));
            let (unchanged, retention) = (before.as_deref() == Some(&config), config.retention);
            self.configs.put(config);
            self.router_queue.add(key.clone());
            if unchanged && !unrecorded.lock().contains(&key) {
                return Ok(None);
            }
            unrecorded.lock().insert(key.clone());
            self.store.configuration_changed(&id, retention).await?;
            unrecorded.lock().remove(&key);
        } else {
            histories.lock().remove(&key);
            self.configs.remove(&key.namespace, &key.name);
        }
        let workers = self.workers.keys(|worker| Key::of(worker).beside(&worker.spec.router_ref.name) == key);
        workers.into_iter().for_each(|worker| self.worker_queue.add(worker));
        Ok(None)
    }

    async fn history(&self, key: &Key, uid: String, histories: &Histories) -> Result<RouterId> {
        if let Some((_, id)) = histories.lock().get(key).filter(|(known, _)| *known == uid) {
            return Ok(id.clone());
        }
        let namespace = Api::<Namespace>::all(self.client.clone()).get_opt(&key.namespace).await?;
        // A Router outlives its namespace only in the cache, and for a moment.
        let namespace_uid = namespace.and_then(|namespace| namespace.uid()).unwrap_or_else(|| uid.clone());
        let id = self.store.register_router(&key.namespace, &namespace_uid, &key.name).await?;
        histories.lock().insert(key.clone(), (uid, id.clone()));
        Ok(id)
    }
}
