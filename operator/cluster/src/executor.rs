//! Executors: objects for the machines that join. An object alone gives nobody a machine.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::PostParams;
use superagent_crds::{Executor, ExecutorAllow, ExecutorSpec, ExecutorStatus, ID_LABEL};
use superagent_domain::executor::{Sharing, Terms};
use superagent_domain::{Person, Reason};
use superagent_store::Executor as Row;

use crate::cache::Key;
use crate::queue::Again;
use crate::status::Builder;
use crate::{Cluster, Result, only, unless};

/// Jobs, and the death of a replica, are not announced.
const REFRESH: Duration = Duration::from_secs(5);
const AT_ONCE: Again = Some(Duration::ZERO);

impl Cluster {
    pub(crate) async fn reconcile_executor(&self, key: Key) -> Result<Again> {
        let row = self.store.executor_named(&key.namespace, &key.name).await?;
        if let Some(row) = &row {
            let Some(uid) = &row.object_uid else { return self.make_executor_object(&key, row).await };
            if !self.is_paused() && self.executors.has_lost(&key, uid).await? {
                self.store.revoke_executor(&row.id).await?;
                return Ok(AT_ONCE);
            }
            if row.expired && !self.is_paused() {
                let api = self.executors.api(&key.namespace);
                unless(409, unless(404, api.delete(&key.name, &only(Some(uid.clone()))).await))?;
            }
        }
        let Some(object) = self.executors.get(&key) else { return Ok(None) };
        let row = row.filter(|row| row.object_uid == object.uid());
        if let Some(row) = &row
            && let Some(edited) = edited_terms(&object.spec, &row.terms).filter(|terms| *terms != row.terms)
        {
            self.store.record_executor_object(&row.id, &object.uid().unwrap_or_default(), &edited).await?;
            return Ok(AT_ONCE);
        }
        let coalesced =
            self.write_status(&*object, &status(&object, row.as_ref()), |status| &status.conditions).await?;
        Ok(coalesced.or(row.map(|_| REFRESH)))
    }

    async fn make_executor_object(&self, key: &Key, row: &Row) -> Result<Again> {
        let mut object = Executor::new(&key.name, spec(&row.terms));
        object.labels_mut().insert(ID_LABEL.into(), row.id.to_string());
        let api = self.executors.api(&key.namespace);
        let made = match unless(409, api.create(&PostParams::default(), &object).await)? {
            Some(made) => made,
            None => api.get(&key.name).await?,
        };
        // One that was applied beforehand is taken over, if it is for the same owner and the same kind of machine.
        match edited_terms(&made.spec, &row.terms) {
            Some(terms) => {
                self.store.record_executor_object(&row.id, &made.uid().unwrap_or_default(), &terms).await?
            }
            None => self.store.revoke_executor(&row.id).await?,
        }
        Ok(AT_ONCE)
    }
}

fn spec(terms: &Terms) -> ExecutorSpec {
    let allow = terms.shared_with.as_ref().map(|sharing| {
        let (users, logins) =
            sharing.people.iter().partition::<Vec<_>, _>(|person| matches!(person, Person::User(_)));
        let names = |people: Vec<&Person>| people.iter().map(ToString::to_string).collect();
        ExecutorAllow {
            users: names(users),
            logins: names(logins),
            everyone: sharing.everyone.then_some(true),
        }
    });
    ExecutorSpec { owner: terms.owner.clone(), allow, labels: terms.labels.clone() }
}

/// None if the spec claims what only a join token can give: another owner, or sharing.
fn edited_terms(spec: &ExecutorSpec, joined: &Terms) -> Option<Terms> {
    let shared_with = spec.allow.as_ref().map(|allow| {
        let logins = allow
            .logins
            .iter()
            .filter_map(|name| name.split_once('/'))
            .map(|(source, login)| Person::login(source, login));
        let people = allow.users.iter().cloned().map(Person::User).chain(logins).collect();
        Sharing { everyone: allow.everyone == Some(true), people }
    });
    (spec.owner == joined.owner && shared_with.is_some() == joined.shared_with.is_some()).then(|| Terms {
        owner: spec.owner.clone(),
        shared_with,
        labels: spec.labels.clone(),
    })
}

fn status(object: &Executor, row: Option<&Row>) -> ExecutorStatus {
    let problem = match row {
        None => Some(Reason::NotJoined.because(
            "no daemon has joined as this Executor with a token that has its owner, and shares it as its spec does",
        )),
        Some(row) => (!row.online).then(|| Reason::ExecutorOffline.because("its daemon is not connected")),
    };
    let before = object.status.as_ref().map(|status| &status.conditions);
    ExecutorStatus {
        conditions: Builder::new(object.metadata.generation, before).ready(
            problem.as_ref(),
            "Online",
            "its daemon is connected",
        ),
        platform: row.map(|row| row.platform.clone()),
        sandbox: row.map(|row| row.sandbox.clone()),
        labels: Some(object.spec.labels.join(",")),
        jobs: row.map(|row| row.jobs),
        last_seen: row.and_then(|row| Timestamp::from_second(row.seen_at).ok()).map(Time),
    }
}
