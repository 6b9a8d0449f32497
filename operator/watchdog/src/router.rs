//! Whether a Router's machinery is moving.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use superagent_cluster::{Again, Key, Result};

use crate::Watchdog;
use crate::conditions::{Report, budget_of_day};
use crate::rules::state;

const REFRESH: Duration = Duration::from_secs(5);

impl Watchdog {
    pub(crate) async fn reconcile_router(&self, key: Key) -> Result<Again> {
        let (Some(router), Some(config)) =
            (self.catalog.routers.get(&key), self.configs.named(&key.namespace, &key.name))
        else {
            return Ok(None);
        };
        let before = router.status.as_ref().map(|status| &status.conditions);
        let report = match self.store.router_vitals(&config.id).await {
            Ok(vitals) => {
                let conditions = before.map_or(&[][..], |before| &before.conditions);
                let trouble = state::of_router(&vitals, conditions, config.suspended, Timestamp::now());
                for desk in vitals.desks.iter().filter(|desk| state::is_wedged(desk)) {
                    self.store.free_session(&desk.session).await?;
                }
                let unjudged = vitals.judge_held.filter(|hold| hold.reason.is_about_a_model());
                let unjudged = unjudged.map(|hold| {
                    ("RulesOnly", format!("the watchdog's rules act, but its model does not judge: {hold}"))
                });
                let progressing = trouble.is_none();
                let (reason, message) =
                    trouble.or(unjudged).unwrap_or(("Watched", "nothing is overdue".into()));
                let [today, speculated] = vitals.today;
                let budget = budget_of_day(&config.budget, today, speculated);
                Report { progressing, reason: reason.into(), message, budget }
            }
            Err(error) => {
                tracing::warn!(%key, %error, "looking at a Router");
                let message = "the watchdog cannot reach Postgres; its log has the cause".into();
                Report { progressing: false, reason: "DatabaseUnavailable".into(), message, budget: None }
            }
        };
        self.report(&*router, before, report).await.map(|()| Some(REFRESH))
    }
}
