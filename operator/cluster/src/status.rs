//! Building conditions, and writing a status only when it has changed.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::object::HasStatus;
use kube::runtime::events::{Event, EventType};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::json;
use superagent_crds::{BUDGET_LOW, Conditions, PROGRESSING};
use superagent_domain::text::{head, line};
use superagent_domain::{Problem, Reason};

use crate::cache::{Key, Kind};
use crate::queue::Again;
use crate::{Cluster, MANAGER, Result, unless};

/// Counters and progress lines reach the API server at most this often for each object. With the watchdog's writes, that
/// leaves a busy Worker under one every two seconds.
pub(crate) const COALESCE: Duration = Duration::from_secs(3);
const MESSAGE_CHARS: usize = 600;
const EVENT_NOTE_BYTES: usize = 1000;

/// The conditions of a new status, which keep their times from the old one unless they flip.
pub struct Builder<'a> {
    before: &'a [Condition],
    built: Conditions,
}

impl<'a> Builder<'a> {
    pub fn new(generation: Option<i64>, before: Option<&'a Conditions>) -> Self {
        let before = before.map_or(&[][..], |before| &before.conditions);
        Self { before, built: Conditions { observed_generation: generation, conditions: Vec::new() } }
    }

    pub fn set(mut self, kind: &str, holds: bool, reason: &str, message: &str) -> Self {
        let status = if holds { "True" } else { "False" };
        let same = self.before.iter().find(|old| old.type_ == kind && old.status == status);
        self.built.conditions.push(Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: line(message, MESSAGE_CHARS),
            observed_generation: self.built.observed_generation,
            last_transition_time: same
                .map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        });
        self
    }

    /// True with `reason` and `message`, unless there is a problem.
    pub fn check(self, kind: &str, problem: Option<&Problem>, reason: &str, message: &str) -> Self {
        match problem {
            Some(problem) => self.set(kind, false, &problem.reason.to_string(), &problem.message),
            None => self.set(kind, true, reason, message),
        }
    }

    pub fn build(self) -> Conditions {
        self.built
    }

    /// Adds `Ready`, and with a problem `Reconciling` or `Stalled`, as kstatus reads them.
    pub fn ready(self, problem: Option<&Problem>, reason: &str, message: &str) -> Conditions {
        let ready = self.check("Ready", problem, reason, message);
        match problem.filter(|problem| !matches!(problem.reason, Reason::Suspended | Reason::Paused)) {
            Some(problem) => {
                let kind = if problem.reason.is_passing() { "Reconciling" } else { "Stalled" };
                ready.set(kind, true, &problem.reason.to_string(), &problem.message).built
            }
            None => ready.built,
        }
    }
}

/// Leaves out the watchdog's conditions, which the operator must neither compare nor write.
pub(crate) fn keep_own(status: &mut Conditions) {
    status.conditions.retain(|condition| ![PROGRESSING, BUDGET_LOW].contains(&condition.type_.as_str()));
}

fn find<'a>(conditions: &'a Conditions, kind: &str) -> Option<&'a Condition> {
    conditions.conditions.iter().find(|condition| condition.type_ == kind)
}

impl Cluster {
    /// Writes `status` if it differs. A change of `Ready` goes out at once, with an Event; anything else is
    /// coalesced, and the result then says when to come back.
    pub(crate) async fn write_status<K>(
        &self,
        object: &K,
        status: &K::Status,
        conditions: impl Fn(&K::Status) -> &Conditions,
    ) -> Result<Again>
    where
        K: Kind + HasStatus<Status: Serialize + PartialEq>,
    {
        if object.status() == Some(status) {
            return Ok(None);
        }
        let ready = find(conditions(status), "Ready");
        let was = object.status().and_then(|status| find(conditions(status), "Ready"));
        let turned = ready.filter(|ready| was.is_none_or(|was| was.reason != ready.reason));
        let uid = object.uid().unwrap_or_default();
        if let Some(((), left)) = self.status_writes.get(&uid).filter(|_| turned.is_none()) {
            return Ok(Some(left));
        }
        self.status_writes.record(&uid, ());

        let key = Key::of(object);
        // The version keeps a status from landing on a newer object, or one that took this name.
        let patch = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"resourceVersion": object.resource_version()},
            "status": status,
        });
        let api: Api<K> = Api::namespaced(self.client.clone(), &key.namespace);
        let written =
            api.patch_status(&key.name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(patch)).await;
        // On a conflict, the watch is about to bring the newer object and another pass.
        if let (Some(Some(_)), Some(ready)) = (unless(409, unless(404, written))?, turned) {
            let stalled = find(conditions(status), "Stalled").is_some();
            let event = Event {
                type_: if stalled { EventType::Warning } else { EventType::Normal },
                reason: ready.reason.clone(),
                note: Some(head(&ready.message, EVENT_NOTE_BYTES).to_owned()),
                action: "Reconcile".into(),
                secondary: None,
            };
            if let Err(error) = self.recorder.publish(&event, &object.object_ref(&())).await {
                tracing::debug!(%key, %error, "publishing an Event");
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(conditions: &Conditions) -> Vec<(&str, &str)> {
        conditions.conditions.iter().map(|condition| (&*condition.type_, &*condition.status)).collect()
    }

    #[test]
    fn a_second_pass_changes_nothing() {
        let first = Builder::new(Some(1), None).ready(None, "Listening", "fine");
        assert_eq!(Builder::new(Some(1), Some(&first)).ready(None, "Listening", "fine"), first);
    }

    #[test]
    fn only_a_problem_that_needs_a_person_stalls() {
        let with = |reason: Reason| Builder::new(Some(1), None).ready(Some(&reason.because("cause")), "", "");
        assert_eq!(kinds(&with(Reason::SecretNotFound)), [("Ready", "False"), ("Stalled", "True")]);
        assert_eq!(kinds(&with(Reason::ModelUnavailable)), [("Ready", "False"), ("Reconciling", "True")]);
        assert_eq!(kinds(&with(Reason::Suspended)), [("Ready", "False")]);
    }
}
