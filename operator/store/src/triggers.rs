//! Reading stored triggers.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::authority::{Grant, holds};
use superagent_domain::routing::{Disposition, Origin};
use superagent_domain::{
    Desk, Event, EventKind, Person, RouterId, SessionId, ThreadId, ThreadKey, TriggerId, WorkerId,
};

use crate::json::Json;
use crate::{Lease, Result, Store, Worker};

#[derive(Clone, Debug)]
pub struct Trigger {
    pub id: TriggerId,
    pub origin: Origin,
    pub thread: Option<ThreadId>,
    pub desk: Desk,
    pub event: Event,
    /// Whether a model may be shown it as part of its thread.
    pub is_context: bool,
    pub disposition: Disposition,
    pub reason: String,
    pub worker: Option<WorkerId>,
    /// It did not address the agent, and went to the proactive desk.
    pub was_batched: bool,
    /// When it was stored, in microseconds since 1970.
    pub at: i64,
}

/// Which of a thread's messages to show, given that some reach the reader as mail.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    All,
    Decided,
    NotHandedTo(&'a WorkerId),
}

impl Trigger {
    pub fn author(&self) -> Person {
        Person::in_source(&self.origin.source, &self.event.author.login)
    }

    /// Whether its author holds a grant, given that the trigger passed the filter.
    pub fn holds(&self, grant: &Grant) -> bool {
        holds(&self.origin.source, &self.event, grant)
    }

    pub fn may_steer(&self, worker: &Worker) -> bool {
        worker.grant.as_ref().is_none_or(|grant| self.holds(grant))
    }

    /// Whether it is for this desk to decide.
    pub fn awaits(&self, desk: &Desk) -> bool {
        match self.disposition {
            Disposition::Batched => desk.is_proactive(),
            Disposition::Undecided => self.desk == *desk,
            _ => false,
        }
    }
}

impl FromRow<'_, PgRow> for Trigger {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            origin: Origin { router: row.try_get("router_id")?, source: row.try_get("source")? },
            thread: row.try_get("thread_id")?,
            desk: row.try_get("desk")?,
            event: row.try_get::<Json<Event>, _>("event")?.0,
            is_context: row.try_get("is_context")?,
            disposition: row.try_get("disposition")?,
            reason: row.try_get("reason")?,
            worker: row.try_get("worker_id")?,
            was_batched: row.try_get("released")?,
            at: row.try_get("at")?,
        })
    }
}

macro_rules! select_triggers {
    ($rest:literal) => {
        concat!("select id, router_id, source, thread_id, desk, event, is_context, disposition, reason, worker_id, released,
                        (extract(epoch from received_at) * 1000000)::bigint as at from triggers t ", $rest)
    };
}
pub(crate) use select_triggers;

impl Store {
    pub async fn trigger(&self, router: &RouterId, id: &TriggerId) -> Result<Option<Trigger>> {
        let trigger = sqlx::query_as(select_triggers!("where id = $1 and (router_id = $2) is true"))
            .bind(id)
            .bind(router);
        Ok(trigger.fetch_optional(&self.pool).await?)
    }

    /// The last `limit` messages of a thread that a model may see, oldest first.
    pub async fn context(&self, thread: &ThreadId, earlier: Earlier<'_>, limit: i64) -> Result<Vec<Trigger>> {
        let (decided_only, except_for) = match earlier {
            Earlier::All => (false, None),
            Earlier::Decided => (true, None),
            Earlier::NotHandedTo(worker) => (true, Some(worker)),
        };
        let context = sqlx::query_as(select_triggers!(
            "where thread_id = $1 and is_context and not ($2 and disposition = 'undecided')
               and ($3::text is null or worker_id is distinct from $3)
             order by seq desc limit $4"
        ));
        let newest_first = context
            .bind(thread)
            .bind(decided_only)
            .bind(except_for)
            .bind(limit)
            .fetch_all(&self.pool)
            .await?;
        Ok(newest_first.into_iter().rev().collect())
    }

    /// The last `limit` triggers that `worker` has read, oldest first.
    pub async fn read_by(&self, session: &SessionId, worker: &WorkerId, limit: i64) -> Result<Vec<Trigger>> {
        let read = sqlx::query_as(select_triggers!(
            "where worker_id = $2 and disposition in ('dispatched', 'forwarded', 'delivered')
               and id not in (select body from inbox where session_id = $1 and kind = 'trigger')
             order by seq desc limit $3"
        ));
        let newest_first = read.bind(session).bind(worker).bind(limit).fetch_all(&self.pool).await?;
        Ok(newest_first.into_iter().rev().collect())
    }

    /// What a desk has decided in the last day, oldest first.
    pub async fn latest_decided(&self, lease: &Lease, limit: i64) -> Result<Vec<Trigger>> {
        let latest = sqlx::query_as(select_triggers!(
            "where id in (select id from triggers where router_id = $1 and received_at > now() - interval '1 day'
                          order by received_at desc limit 500)
               and desk = $2 and not released and is_context and disposition in ('answered', 'dispatched', 'forwarded', 'ignored')
             order by seq desc limit $3"
        ));
        let newest_first =
            latest.bind(&lease.router).bind(&lease.desk).bind(limit).fetch_all(&self.pool).await?;
        Ok(newest_first.into_iter().rev().collect())
    }

    /// Triggers that a desk has read and not yet decided.
    pub async fn outstanding(&self, lease: &Lease) -> Result<Vec<Trigger>> {
        // `not in` is hashed. As a join, a flood's inbox may be read once for each of its triggers.
        let outstanding = sqlx::query_as(select_triggers!(
            "where router_id = $2 and (disposition = 'undecided' and desk = $3 or disposition = 'batched' and released and $3 = 'proactive')
               and id not in (select body from inbox where session_id = $1 and kind = 'trigger')
             order by seq"
        ));
        Ok(outstanding
            .bind(&lease.session)
            .bind(&lease.router)
            .bind(&lease.desk)
            .fetch_all(&self.pool)
            .await?)
    }

    /// The workflows' runs on a pull request's tip of which webhooks have told a failure.
    pub async fn failed_runs(&self, origin: &Origin, commit: &str) -> Result<Vec<u64>> {
        let latest = sqlx::query_as(select_triggers!(
            "where thread_id in (select id from threads where head_sha = $2 and connection = $1) order by seq desc limit 200"
        ));
        let latest: Vec<Trigger> =
            latest.bind(origin.connection()).bind(commit).fetch_all(&self.pool).await?;
        let failures = latest.into_iter().filter(|trigger| trigger.event.kind == EventKind::CiFailed);
        Ok(failures.filter_map(|trigger| trigger.event.head.filter(|head| head.sha == commit)?.run).collect())
    }

    /// The latest `limit` in a thread of any source, oldest first.
    pub async fn triggers_in(
        &self,
        origins: &[Origin],
        thread: &ThreadKey,
        limit: i64,
    ) -> Result<Vec<Trigger>> {
        let latest = sqlx::query_as(select_triggers!(
            "where id = any(array(
                 select l.id from threads h, lateral (select id from triggers where thread_id = h.id order by seq desc limit $3) l
                 where h.connection = any($1) and h.key = $2))
             order by seq desc limit $3"
        ));
        let latest =
            latest.bind(Vec::from_iter(origins.iter().map(Origin::connection))).bind(thread.to_string());
        Ok(latest.bind(limit).fetch_all(&self.history).await?.into_iter().rev().collect())
    }

    /// The latest `limit` of the team's desk that are at most `seconds` old and have been decided, oldest first.
    pub async fn decided_since(&self, router: &RouterId, seconds: f64, limit: i64) -> Result<Vec<TriggerId>> {
        let latest = sqlx::query_scalar(
            "select id from triggers where router_id = $1 and received_at > now() - make_interval(secs => $2) and desk = 'team'
               and disposition not in ('held', 'undecided', 'batched') and reason <> $4 order by received_at desc limit $3",
        );
        Ok(latest
            .bind(router)
            .bind(seconds)
            .bind(limit)
            .bind(crate::purge::PURGED)
            .fetch_all(&self.history)
            .await?
            .into_iter()
            .rev()
            .collect())
    }

    /// The last `limit` messages before `trigger` in its thread that a model may see, oldest first.
    pub async fn context_before(&self, trigger: &Trigger, limit: i64) -> Result<Vec<Trigger>> {
        let earlier = sqlx::query_as(select_triggers!(
            "where thread_id = $1 and is_context and seq < (select seq from triggers where id = $2) order by seq desc limit $3"
        ));
        Ok(earlier
            .bind(&trigger.thread)
            .bind(&trigger.id)
            .bind(limit)
            .fetch_all(&self.history)
            .await?
            .into_iter()
            .rev()
            .collect())
    }

    /// The name of the Worker that had its thread when `trigger` came.
    pub async fn subscriber_then(&self, trigger: &Trigger) -> Result<Option<String>> {
        let subscriber = sqlx::query_scalar(
            "select w.name from triggers t join subscriptions s on s.thread_id = t.thread_id join workers w on w.id = s.worker_id
             where t.id = $1 and s.created_at < t.received_at and coalesce(s.ended_at > t.received_at, true) limit 1",
        );
        Ok(subscriber.bind(&trigger.id).fetch_optional(&self.pool).await?)
    }

    /// Those that were set aside, and in whose threads nobody has asked again.
    pub async fn parked(&self, router: &RouterId) -> Result<Vec<Trigger>> {
        let parked = sqlx::query_as(select_triggers!(
            "where router_id = $1 and disposition = 'parked' and not exists (
                 select from triggers where thread_id = t.thread_id and seq > t.seq and disposition not in ('filtered', 'batched', 'ignored'))
             order by seq desc limit 200"
        ));
        Ok(parked.bind(router).fetch_all(&self.pool).await?)
    }

    /// Where triggers wait to be screened.
    pub async fn held_scopes(&self) -> Result<Vec<(Origin, String)>> {
        let scopes: Vec<(RouterId, String, String)> = sqlx::query_as(
            "select distinct router_id, source, scope from triggers where router_id > '' and disposition = 'held'",
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(scopes.into_iter().map(|(router, source, scope)| (Origin { router, source }, scope)).collect())
    }

    pub async fn oldest_held(&self, origin: &Origin, scope: &str) -> Result<Option<Trigger>> {
        let held = sqlx::query_as(select_triggers!(
            "where router_id = $1 and disposition = 'held' and source = $2 and scope = $3
             order by seq limit 1"
        ));
        Ok(held.bind(&origin.router).bind(&origin.source).bind(scope).fetch_optional(&self.pool).await?)
    }
}
