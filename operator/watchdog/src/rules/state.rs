//! The rules on what is not a model's doing. Each gives a condition's reason and message.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use superagent_store::{RouterVitals, SessionVitals};

const OPERATOR_SILENT_SECONDS: f64 = 15.0;
const OWNERLESS_SECONDS: f64 = 30.0;
/// Mail waits for a model call, which may take ten minutes to stall.
const UNREAD_SECONDS: f64 = 15.0 * 60.0;
const UNSENT_SECONDS: f64 = 5.0 * 60.0;
/// Long enough for a restart, or for an autoscaler to add a node.
const GRACE_SECONDS: f64 = 2.0 * 60.0;
const CRASHES: i32 = 3;
const CRASH_MEMORY_SECONDS: f64 = 10.0 * 60.0;

pub(crate) type Trouble = (&'static str, String);

fn age(Time(then): &Time, now: Timestamp) -> f64 {
    now.duration_since(*then).as_secs_f64()
}

pub(crate) fn is_wedged(vitals: &SessionVitals) -> bool {
    vitals.unread > UNREAD_SECONDS
}

pub(crate) fn of_session(vitals: &SessionVitals) -> Option<Trouble> {
    if vitals.ownerless > OWNERLESS_SECONDS {
        Some(("SessionOwnerless", "it has work to do, and no replica of the operator has taken it".into()))
    } else {
        is_wedged(vitals).then(|| {
            (
                "InboxUnread",
                "its mail has waited for 15 minutes, so its session is being started again".into(),
            )
        })
    }
}

pub(crate) fn of_pod(pod: &Pod, now: Timestamp) -> Option<Trouble> {
    let status = pod.status.as_ref()?;
    let said = |message: &Option<String>| message.clone().unwrap_or_default();
    let condition = |kind: &str, is: &str| {
        status.conditions.iter().flatten().find(|found| found.type_ == kind && found.status == is)
    };
    if status.reason.as_deref() == Some("Evicted") {
        return Some(("PodEvicted", said(&status.message)));
    }
    if let Some(disrupted) = condition("DisruptionTarget", "True") {
        return Some(("PodEvicted", said(&disrupted.message)));
    }
    if let Some(unplaced) = condition("PodScheduled", "False") {
        let is_overdue =
            unplaced.last_transition_time.as_ref().is_some_and(|since| age(since, now) > GRACE_SECONDS);
        return is_overdue.then(|| ("PodUnschedulable", said(&unplaced.message)));
    }
    let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    containers.find_map(|container| {
        let ended = container.last_state.as_ref()?.terminated.as_ref()?;
        (container.restart_count >= CRASHES && age(ended.finished_at.as_ref()?, now) < CRASH_MEMORY_SECONDS)
            .then(|| {
                (
                    "PodCrashing",
                    format!(
                        "its pod keeps dying, last with exit code {} ({})",
                        ended.exit_code,
                        said(&ended.reason)
                    ),
                )
            })
    })
}

/// `conditions` are the operator's.
pub(crate) fn of_router(
    vitals: &RouterVitals,
    conditions: &[Condition],
    suspended: bool,
    now: Timestamp,
) -> Option<Trouble> {
    if vitals.operator_silent > OPERATOR_SILENT_SECONDS {
        let message = "no replica of the operator has a heartbeat, so nothing is heard or done, and the other conditions are stale";
        return Some(("OperatorUnresponsive", message.into()));
    }
    let is_failing = |found: &&Condition| {
        found.type_ == "SourcesReady"
            && found.status == "False"
            && age(&found.last_transition_time, now) > GRACE_SECONDS
    };
    let unsent =
        || ("OutboxAgeing", "a message has waited for over 5 minutes; see the condition Sending".to_owned());
    (vitals.desks.iter().find_map(of_session))
        .or_else(|| {
            conditions.iter().find(is_failing).map(|failing| ("SourceFailing", failing.message.clone()))
        })
        .or_else(|| (vitals.oldest_unsent > UNSENT_SECONDS && !suspended).then(unsent))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use superagent_domain::SessionId;

    use super::*;

    const NOW: &str = "2027-01-01T12:00:00Z";
    const JUST_NOW: &str = "2027-01-01T11:59:30Z";
    const LONG_AGO: &str = "2027-01-01T11:00:00Z";

    #[test]
    fn a_pod_is_in_trouble_only_while_that_is_lasting_or_recent() {
        let reason = |status: Value| {
            of_pod(&serde_json::from_value(json!({"status": status})).unwrap(), NOW.parse().unwrap())
                .map(|(reason, _)| reason)
        };
        let unplaced = |since| json!({"conditions": [{"type": "PodScheduled", "status": "False", "lastTransitionTime": since}]});
        let died = |times, at| {
            let last = json!({"terminated": {"exitCode": 137, "finishedAt": at}});
            json!({"containerStatuses": [{"name": "worker", "image": "", "imageID": "", "ready": true, "restartCount": times, "lastState": last}]})
        };
        assert_eq!([unplaced(LONG_AGO), unplaced(JUST_NOW)].map(reason), [Some("PodUnschedulable"), None]);
        assert_eq!(
            [died(3, JUST_NOW), died(1, JUST_NOW), died(9, LONG_AGO)].map(reason),
            [Some("PodCrashing"), None, None]
        );
        assert_eq!(reason(json!({"reason": "Evicted"})), Some("PodEvicted"));
    }

    #[test]
    fn a_router_is_in_trouble_once_something_has_waited_too_long() {
        let reason = |vitals: RouterVitals, failing_since: &str, suspended| {
            let sources = json!([{"type": "SourcesReady", "status": "False", "reason": "", "message": "", "lastTransitionTime": failing_since}]);
            let conditions: Vec<Condition> = serde_json::from_value(sources).unwrap();
            of_router(&vitals, &conditions, suspended, NOW.parse().unwrap()).map(|(reason, _)| reason)
        };
        let desk = |ownerless, unread| RouterVitals {
            desks: vec![SessionVitals { session: SessionId::generate(), ownerless, unread }],
            ..RouterVitals::default()
        };
        let unsent = || RouterVitals { oldest_unsent: 400.0, ..RouterVitals::default() };
        assert_eq!(reason(desk(5.0, 600.0), JUST_NOW, false), None);
        assert_eq!(reason(desk(40.0, 0.0), JUST_NOW, false), Some("SessionOwnerless"));
        assert_eq!(reason(desk(0.0, 1000.0), JUST_NOW, false), Some("InboxUnread"));
        assert_eq!(reason(desk(0.0, 0.0), LONG_AGO, false), Some("SourceFailing"));
        assert_eq!(
            [false, true].map(|suspended| reason(unsent(), JUST_NOW, suspended)),
            [Some("OutboxAgeing"), None]
        );
    }
}
