//! The watchdog's two conditions, under a field manager of its own, so that it and the operator never overwrite each other.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{Patch, PatchParams};
use kube::runtime::events::{Event, EventType};
use kube::{Api, ResourceExt};
use serde_json::json;
use superagent_cluster::{Builder, Kind, Result, unless};
use superagent_crds::{BUDGET_LOW, Conditions, PROGRESSING};
use superagent_domain::budget::{Budget, Limit, Reached, Spent};

use crate::{MANAGER, Watchdog};

/// The rules must not wait long for an API server that is away.
const PATIENCE: Duration = Duration::from_secs(3);
/// The evidence against a Worker in a fast loop changes with every step.
pub(crate) const REWORD_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Report {
    pub progressing: bool,
    pub reason: String,
    pub message: String,
    pub budget: Option<(&'static str, String)>,
}

/// The reason and message of `BudgetLow`, once it is.
pub(crate) fn budget(limit: Limit, spent: Spent) -> Option<(&'static str, String)> {
    let spent_all = limit.reached(spent).map(|reached| ("BudgetSpent", "", reached));
    let (reason, share, Reached { amount, field }) =
        spent_all.or_else(|| Some(("BudgetNearlySpent", "80% of ", limit.nearly_reached(spent)?)))?;
    Some((reason, format!("it has spent {share}{amount}; see budget.{field}")))
}

/// The gravest of a Router's two budgets. Each has reasons of its own, so that a change between them is an Event.
pub(crate) fn budget_of_day(
    limits: &Budget,
    today: Spent,
    speculated: Spent,
) -> Option<(&'static str, String)> {
    let speculation = budget(limits.speculative_day, speculated);
    match (budget(limits.day, today), speculation) {
        (day @ Some(("BudgetSpent", _)), _) => day,
        (_, Some(("BudgetSpent", message))) => Some(("SpeculationSpent", message)),
        (day, speculation) => day.or(speculation.map(|(_, message)| ("SpeculationNearlySpent", message))),
    }
}

impl Watchdog {
    /// Writes only a change, and publishes an Event for each new reason but a first good one.
    pub(crate) async fn report<K: Kind>(
        &self,
        object: &K,
        before: Option<&Conditions>,
        report: Report,
    ) -> Result<()> {
        let mut now = Builder::new(object.meta().generation, before).set(
            PROGRESSING,
            report.progressing,
            &report.reason,
            &report.message,
        );
        if let Some((reason, message)) = &report.budget {
            now = now.set(BUDGET_LOW, true, reason, message);
        }
        let now = now.build().conditions;
        let was =
            |kind: &str| before.and_then(|before| before.conditions.iter().find(|found| found.type_ == kind));
        if [PROGRESSING, BUDGET_LOW].into_iter().filter_map(was).eq(&now) {
            return Ok(());
        }
        // An object in trouble is looked at again, so its new words can wait.
        let has_same_reasons = [PROGRESSING, BUDGET_LOW]
            .into_iter()
            .filter_map(was)
            .map(|was| &was.reason)
            .eq(now.iter().map(|now| &now.reason));
        if has_same_reasons && !report.progressing {
            let uid = object.uid().unwrap_or_default();
            if self.reworded.get(&uid).is_some() {
                return Ok(());
            }
            self.reworded.record(&uid, ());
        }
        // The version keeps a pass that saw a stale object from publishing an Event again.
        let patch = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"resourceVersion": object.resource_version()},
            "status": {"conditions": now},
        });
        let api: Api<K> = Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default());
        let writing = async {
            let written = api
                .patch_status(&object.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(patch))
                .await;
            if unless(409, unless(404, written))?.flatten().is_some() {
                for condition in &now {
                    if was(&condition.type_).map_or(!is_good(condition), |was| was.reason != condition.reason)
                    {
                        self.recorder.publish(&event(condition), &object.object_ref(&())).await?;
                    }
                }
            }
            Ok(())
        };
        let late = |elapsed| Err(kube::Error::Service(Box::new(elapsed)).into());
        tokio::time::timeout(PATIENCE, writing).await.unwrap_or_else(late)
    }
}

fn is_good(condition: &Condition) -> bool {
    condition.type_ == PROGRESSING && condition.status == "True"
}

fn event(condition: &Condition) -> Event {
    Event {
        type_: if is_good(condition) { EventType::Normal } else { EventType::Warning },
        reason: condition.reason.clone(),
        note: Some(superagent_domain::text::head(&condition.message, 1000).to_owned()),
        action: "Watch".into(),
        secondary: None,
    }
}
