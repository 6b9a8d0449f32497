//! Keeps every Router's resolved configuration current, on every replica.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use superagent_crds::{Router, USE_LABEL};
use superagent_domain::RouterId;
use superagent_domain::config::Configs;
use superagent_store::Store;

use crate::cache::{Cache, Key};
use crate::queue::{Again, Queue};
use crate::{Result, SWEEP, resolve};

/// Each Router object's UID and the history that it belongs to.
type Histories = Mutex<HashMap<Key, (String, RouterId)>>;
/// Routers whose latest change has yet to reach Postgres.
type Unrecorded = Mutex<HashSet<Key>>;

pub struct Catalog {
    client: Client,
    store: Store,
    configs: Configs,
    pub routers: Cache<Router>,
    secrets: Cache<Secret>,
}

impl Catalog {
    pub fn new(client: &Client, store: &Store, configs: &Configs, routers: Cache<Router>) -> Self {
        let secrets = Cache::new(client, watcher::Config::default().labels(&format!("{USE_LABEL}=true")));
        Self { client: client.clone(), store: store.clone(), configs: configs.clone(), routers, secrets }
    }

    /// Runs for ever, and calls `loaded` once every existing Router has its configuration. `changed` is told of
    /// each Router that has been looked at, and whether its configuration is another now.
    pub async fn configure(&self, loaded: impl FnOnce(), changed: impl Fn(Key, bool)) {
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
                while let Err(error) =
                    self.configure_router(key.clone(), &histories, &unrecorded, &changed).await
                {
                    tracing::warn!(%key, %error, "loading a Router");
                    tokio::time::sleep(SWEEP).await;
                }
            }
            loaded();
            queue
                .run("Router configuration", |key| {
                    self.configure_router(key, &histories, &unrecorded, &changed)
                })
                .await;
        };
        tokio::join!(routers, secrets, resolving);
    }

    async fn configure_router(
        &self,
        key: Key,
        histories: &Histories,
        unrecorded: &Unrecorded,
        changed: &impl Fn(Key, bool),
    ) -> Result<Again> {
        let before = self.configs.named(&key.namespace, &key.name);
        if let Some(router) = self.routers.get(&key) {
            let id = self.history(&key, router.uid().unwrap_or_default(), histories).await?;
            let config = resolve(id.clone(), &router, &|name| self.secrets.get(&key.beside(name)));
            let (unchanged, retention) = (before.as_deref() == Some(&config), config.retention);
            self.configs.put(config);
            changed(key.clone(), false);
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
        changed(key, true);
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
