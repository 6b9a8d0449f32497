//! A Router's status: what its configuration lacks, and what its work has run into.

use std::time::Duration;

use superagent_crds::{Router, RouterStatus, SourceStatus};
use superagent_domain::Reason;
use superagent_domain::config::RouterConfig;
use superagent_store::RouterHealth;

use crate::cache::Key;
use crate::queue::Again;
use crate::status::Builder;
use crate::{Cluster, Result};

/// Health lives in Postgres, which has no watch. An unchanged status is not written.
const REFRESH: Duration = Duration::from_secs(3);

impl Cluster {
    pub(crate) async fn reconcile_router(&self, key: Key) -> Result<Again> {
        let (Some(router), Some(config)) =
            (self.routers.get(&key), self.configs.named(&key.namespace, &key.name))
        else {
            return Ok(None);
        };
        if router.metadata.generation != Some(config.generation) {
            // Resolving the new spec queues the Router again.
            return Ok(None);
        }
        let status = status(&router, &config, &self.store.router_health(&config.id).await?, self.is_paused());
        self.write_status(&*router, &status, |status| &status.conditions).await?;
        Ok(Some(REFRESH))
    }
}

fn status(router: &Router, config: &RouterConfig, health: &RouterHealth, paused: bool) -> RouterStatus {
    let health_of = |name: &str| health.sources.iter().find(|source| source.name == name);
    let models = (config.router_model.as_ref().err())
        .or(config.worker_model.as_ref().err())
        .or(config.fallback_model.as_ref().err())
        .or(health.holds.iter().find(|hold| hold.reason.is_about_a_model()));
    let unchecked = Reason::Connecting.because("checking the connections of its sources");
    let sources = config.sources.iter().find_map(|source| {
        (source.webhook_secret.as_ref().err())
            .or(source.connection.as_ref().err())
            .or(source.filter.as_ref().err())
            .or(match health_of(&source.name) {
                Some(found) if found.problem.is_some() || found.account.is_some() => found.problem.as_ref(),
                _ => Some(&unchecked),
            })
    });
    let sending = health.send_failure.as_ref().map(|cause| Reason::SendFailed.because(cause));
    let restored = paused.then(|| Reason::Restored.because("the database was restored, so everything is paused; check the Workers, then run `superagent resume`"));
    let held = config.may_spend(health.tokens_today).err();

    let before = router.status.as_ref().map(|status| &status.conditions);
    let conditions = Builder::new(router.metadata.generation, before)
        .check("ModelsReady", models, "Configured", "no model call is failing")
        .check("SourcesReady", sources, "Connected", "every source is connected")
        .check("Sending", sending.as_ref(), "Sending", "no message has failed in the last day")
        .ready(restored.as_ref().or(models).or(sources).or(held.as_ref()), "Listening", "ready for work");
    let source_status = |name: &String| SourceStatus {
        name: name.clone(),
        webhook_path: format!("/hooks/{}/{}/{name}", config.namespace, config.name),
        account: health_of(name).and_then(|source| source.account.clone()),
        out_of_scope: health_of(name).map_or(0, |source| source.out_of_scope),
        refused: health_of(name).map_or(0, |source| source.refused),
    };
    RouterStatus {
        conditions,
        running_workers: Some(health.running_workers),
        queued_workers: Some(health.queued_workers),
        waiting_triggers: Some(health.waiting_triggers),
        parked_triggers: Some(health.parked_triggers),
        tokens_today: Some(health.tokens_today),
        kept_volumes: Some(health.kept_volumes),
        sources: config.sources.iter().map(|source| source_status(&source.name)).collect(),
    }
}
