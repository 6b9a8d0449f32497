//! The warm pool: pods that are running, with their volumes bound, before there is a Worker for them. A Worker claims
//! one in Postgres, and from then on it is that Worker's like any other. None ever returns to the pool.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use superagent_crds::{ID_LABEL, Router, WARM_LABEL, WORKER_LABEL, Worker};
use superagent_domain::config::RouterConfig;
use superagent_domain::{Problem, Reason, WorkspaceId};
use superagent_store::Spare;

use super::pod::{self, Tenant};
use super::workspace::{SHORTEST_LIFE, refusal};
use crate::cache::Key;
use crate::{Cluster, Error, Result, only, unless};

pub(crate) const RETRY_REFUSED: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Pool {
    pub ready: i64,
    pub problem: Option<Problem>,
}

fn wanted(config: &RouterConfig) -> usize {
    if config.suspended || config.workers.refusal.is_some() { 0 } else { config.workers.warm }
}

fn key_of(spare: &Spare) -> Key {
    Key { namespace: spare.namespace.clone(), name: spare.name.clone() }
}

fn adopted_labels(worker: &str) -> Value {
    json!({WARM_LABEL: null, WORKER_LABEL: worker})
}

pub(super) fn is_warm(object: &impl Resource) -> bool {
    object.labels().contains_key(WARM_LABEL)
}

impl Cluster {
    /// Fills a Router's pool, and retires the pods that are too many, outdated or lost. None if it wants no pool.
    pub(crate) async fn keep_warm(&self, router: &Router, config: &RouterConfig) -> Result<Option<Pool>> {
        if wanted(config) == 0 {
            return Ok(None);
        }
        let mut pool = Pool::default();
        pool.problem = match refusal(self.fill(router, config, &mut pool).await) {
            // The rest of the Router's status must still be written.
            Err(Error::Kubernetes(error)) => {
                Some(Reason::PodRefused.because(format!("its pod cannot be made: {error}")))
            }
            filled => filled?.err(),
        };
        Ok(Some(pool))
    }

    async fn fill(&self, router: &Router, config: &RouterConfig, pool: &mut Pool) -> Result<()> {
        let (workers, mut kept) = (&config.workers, 0);
        let own_images = workers.environments.iter().filter(|(_, own)| own.image.is_some());
        let not_for: Vec<_> = own_images.map(|(repository, _)| repository).collect();
        // If a new pod would be refused, no Worker may get an old one either.
        let settings = refusal(self.warm_pod(router, config, "", &WorkspaceId::generate()).await)?
            .map(|sample| pod::digest(&json!([pod::settings(&sample), pod::claim_spec(workers), not_for])));

        for spare in self.store.spares(Some(&config.id)).await?.iter().filter(|spare| !spare.retired) {
            let is_usable = settings.as_ref().is_ok_and(|settings| *settings == spare.settings)
                && !self.has_lost_its_pod(spare).await?;
            if is_usable && kept < wanted(config) {
                kept += 1;
                pool.ready += i64::from(spare.ready);
            } else if !self.is_paused() {
                self.store.retire_spare(&spare.id).await?;
            }
        }
        let settings = settings.map_err(Error::Refused)?;
        if self.is_paused() {
            return Ok(());
        }
        // The row comes first, so that no object is ever made that nothing would remove.
        for _ in kept..wanted(config) {
            self.store.add_spare((&config.id, &config.name), &settings, &not_for).await?;
        }
        for spare in self.store.spares(Some(&config.id)).await? {
            if spare.pod_uid.is_none() && !spare.retired {
                if let Some((problem, _)) = self.refused_spares.get(spare.id.as_str()) {
                    return Err(Error::Refused(problem));
                }
                refusal(self.start_spare(router, config, &spare).await)?
                    .inspect_err(|problem| self.refused_spares.record(spare.id.as_str(), problem.clone()))
                    .map_err(Error::Refused)?;
            }
        }
        Ok(())
    }

    async fn has_lost_its_pod(&self, spare: &Spare) -> Result<bool> {
        let (key, Some(uid)) = (key_of(spare), &spare.pod_uid) else { return Ok(false) };
        // A node may refuse every pod, so one that ended without ever connecting is not replaced at once.
        let is_over =
            |pod: Arc<Pod>| pod::has_ended(&pod) && (spare.ready || pod::age(&pod) >= SHORTEST_LIFE);
        Ok(self.pods.get(&key).is_some_and(is_over) || self.pods.has_lost(&key, uid).await?)
    }

    async fn warm_pod(
        &self,
        router: &Router,
        config: &RouterConfig,
        name: &str,
        id: &WorkspaceId,
    ) -> Result<Pod> {
        let tenant = Tenant {
            name,
            claim: name,
            worker: None,
            workspace: id,
            owner: router.controller_owner_ref(&()),
            speculative: false,
            repository: None,
        };
        self.build_pod(&config.namespace, tenant, &config.workers).await
    }

    async fn start_spare(&self, router: &Router, config: &RouterConfig, spare: &Spare) -> Result<()> {
        let (key, pod) = (key_of(spare), self.warm_pod(router, config, &spare.name, &spare.id).await?);
        // An earlier leader may have made the pod, and died before it could say so.
        match self.pods.get(&key) {
            Some(made) => Ok(self.store.assign_pod(&spare.id, made.uid().as_deref()).await?),
            None => {
                let made = self.create_pod(&key, &spare.id, &pod, &config.workers, false).await;
                // If it was retired meanwhile, no row and no pod would ever lead to its new claim.
                let is_kept = |kept: &Spare| kept.id == spare.id && !kept.retired;
                if made.is_err() && !self.store.spares(Some(&config.id)).await?.iter().any(is_kept) {
                    self.remove_warm_objects(&key).await?;
                }
                made
            }
        }
    }

    /// Removes the spares that were retired, and those of Routers that are gone or want none.
    pub(crate) async fn remove_spares(&self) -> Result<()> {
        for spare in self.store.spares(None).await? {
            let has_pool = self.configs.get(&spare.router).is_some_and(|config| wanted(&config) > 0);
            if !spare.retired && (has_pool || !self.store.retire_spare(&spare.id).await?) {
                continue;
            }
            self.remove_warm_objects(&key_of(&spare)).await?;
            self.store.forget_spare(&spare.id).await?;
        }
        // One that was made after a restored backup has no row, nor has one that was retired while it was being made.
        for key in self.pods.keys(|pod| is_warm(pod) && pod.metadata.deletion_timestamp.is_none()) {
            let id = self.pods.get(&key).and_then(|pod| pod.labels().get(ID_LABEL).cloned());
            if let Some(id) = id
                && !self.store.knows_workspace(&id).await?
            {
                self.remove_warm_objects(&key).await?;
            }
        }
        Ok(())
    }

    /// After a restore, objects of this name may belong to a Worker that the database has forgotten.
    async fn remove_warm_objects(&self, key: &Key) -> Result<()> {
        if let Some(claim) = self.claims(key).get_opt(&key.name).await?.filter(is_warm) {
            unless(409, unless(404, self.claims(key).delete(&key.name, &only(claim.uid())).await))?;
        }
        if let Some(pod) = self.pods.api(&key.namespace).get_opt(&key.name).await?.filter(is_warm) {
            self.delete_pod(key, pod.uid()).await?;
        }
        Ok(())
    }

    pub(super) async fn adopt_claim(&self, key: &Key, worker: &str) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"labels": adopted_labels(worker)}}));
        unless(404, self.claims(key).patch(&key.name, &PatchParams::default(), &patch).await)?;
        Ok(())
    }

    /// Gives the objects of a claimed workspace their Worker's name and ownership.
    pub(super) async fn adopt(&self, key: &Key, worker: &Worker) -> Result<Option<Pod>> {
        let (labels, params) = (adopted_labels(&worker.name_any()), PatchParams::default());
        self.adopt_claim(key, &worker.name_any()).await?;
        let owners = pod::owners(worker.controller_owner_ref(&()));
        let pod = json!({"metadata": {"labels": labels, "ownerReferences": owners, "annotations": pod::protection(true)}});
        let adopted =
            unless(404, self.pods.api(&key.namespace).patch(&key.name, &params, &Patch::Merge(pod)).await)?;
        self.router_queue.add(key.beside(&worker.spec.router_ref.name));
        Ok(adopted)
    }
}
