//! What the dashboard reads. Every list is bounded, and times are in microseconds since 1970.

use superagent_domain::{Cost, Outbound, OutboxId, RouterId, ThreadId, WorkerId};

use crate::json::Json;
use crate::triggers::select_triggers;
use crate::{Result, Store, Trigger};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TriggerView {
    #[default]
    All,
    Taken,
    Observed,
    Parked,
}

/// A message of the agent's.
#[derive(Debug)]
pub struct Posting {
    pub id: OutboxId,
    pub at: i64,
    pub message: Outbound,
    pub is_sent: bool,
    /// Its URL once it is sent, and the latest error until then.
    pub outcome: Option<String>,
}

#[derive(Debug, Default, sqlx::FromRow)]
pub struct Funnel {
    pub stored: i64,
    pub passed: i64,
    pub acted_on: i64,
    pub workers: i64,
    pub sent: i64,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct DayUsage {
    pub day: String,
    pub tokens: i64,
    pub cost: Cost,
}

type PostingRow = (OutboxId, i64, Json<Outbound>, bool, Option<String>);

fn posting((id, at, Json(message), is_sent, outcome): PostingRow) -> Posting {
    Posting { id, at, message, is_sent, outcome }
}

impl Store {
    /// Of the team's desk, newest first.
    pub async fn triggers_before(
        &self,
        router: &RouterId,
        view: TriggerView,
        before: i64,
        limit: i64,
    ) -> Result<Vec<Trigger>> {
        macro_rules! page {
            ($which:literal) => {
                concat!(
                    select_triggers!("where router_id = $1 and desk = 'team' and received_at < 'epoch'::timestamptz + $2 * interval '1 microsecond' "),
                    $which,
                    " order by received_at desc limit $3"
                )
            };
        }
        let page = sqlx::query_as(match view {
            TriggerView::All => page!(""),
            TriggerView::Taken => page!("and worker_id is not null"),
            TriggerView::Observed => page!("and disposition = 'observed'"),
            TriggerView::Parked => page!("and disposition = 'parked'"),
        });
        Ok(page.bind(router).bind(before).bind(limit).fetch_all(&self.history).await?)
    }

    /// The latest, newest first.
    pub async fn triggers_of_thread(&self, thread: &ThreadId, limit: i64) -> Result<Vec<Trigger>> {
        let latest = sqlx::query_as(select_triggers!("where thread_id = $1 order by seq desc limit $2"));
        Ok(latest.bind(thread).bind(limit).fetch_all(&self.history).await?)
    }

    /// The latest that a Worker was given, newest first.
    pub async fn triggers_given(&self, worker: &WorkerId, limit: i64) -> Result<Vec<Trigger>> {
        let given = select_triggers!(
            "where worker_id = $1 and disposition not in ('undecided', 'withheld') order by seq desc limit $2"
        );
        Ok(sqlx::query_as(given).bind(worker).bind(limit).fetch_all(&self.history).await?)
    }

    /// The latest from or about a Worker, newest first.
    pub async fn postings_of(&self, worker: &WorkerId, limit: i64) -> Result<Vec<Posting>> {
        let latest = sqlx::query_as(
            "select id, (extract(epoch from created_at) * 1000000)::bigint, message, state = 'sent', outcome
             from outbox where cause_id = $1 order by seq desc limit $2",
        );
        Ok(latest.bind(worker).bind(limit).fetch_all(&self.history).await?.into_iter().map(posting).collect())
    }

    /// The Worker that a job, a text, a message or an approval of this Router belongs to.
    pub async fn worker_behind(&self, router: &RouterId, id: &str) -> Result<Option<WorkerId>> {
        let worker = sqlx::query_scalar(
            "select id from workers where router_id = $1 and id in (
                 select cause_id from outbox where id = $2 union all select worker_id from approvals where id = $2
                 union all select id from workers where session_id in (select session_id from jobs where id = $2 union all select session_id from texts where id = $2))",
        );
        Ok(worker.bind(router).bind(id).fetch_optional(&self.pool).await?)
    }

    pub async fn funnel(&self, routers: &[&str], days: i32) -> Result<Funnel> {
        let funnel = sqlx::query_as(
            "select count(*) as stored, count(*) filter (where disposition not in ('filtered', 'held')) as passed,
                    count(*) filter (where disposition in ('answered', 'dispatched', 'forwarded', 'delivered')) as acted_on,
                    (select count(*) from workers where router_id = any($1) and created_at > now() - make_interval(days => $2)) as workers,
                    (select count(*) from outbox where router_id = any($1) and created_at > now() - make_interval(days => $2)
                       and state = 'sent' and platform is null and not lane like '% (reaction)') as sent
             from triggers where router_id = any($1) and received_at > now() - make_interval(days => $2)",
        );
        Ok(funnel.bind(routers).bind(days).fetch_one(&self.history).await?)
    }

    /// One for each of the last `days` UTC days, with tokens as budgets count them.
    pub async fn spend_by_day(&self, routers: &[&str], days: i32) -> Result<Vec<DayUsage>> {
        let spend = sqlx::query_as(
            "select d.day::text, coalesce(sum(tokens), 0)::bigint as tokens, coalesce(sum(cost), 0)::bigint as cost
             from (select (now() at time zone 'utc')::date - ago as day from generate_series(0, $2 - 1) ago) d
             left join spend s on s.router_id = any($1) and s.day = d.day group by d.day order by d.day",
        );
        Ok(spend.bind(routers).bind(days).fetch_all(&self.history).await?)
    }
}
