//! The audit trail: each outward effect, and who caused it.

use sqlx::PgExecutor;
use superagent_domain::text::line;
use superagent_domain::{RouterId, WorkerId};

use crate::{Result, Store};

const TARGET_CHARS: usize = 500;

/// The columns `people` and `triggers` for what the Worker `$worker` does: all who have asked it for something or
/// have approved something for it, and its latest triggers.
macro_rules! causes_of_worker {
    ($worker:literal) => {
        concat!(
            "array(select requester from workers where id = ", $worker, " and requester is not null
                   union select author from triggers where worker_id = ", $worker, " and disposition not in ('withheld', 'undecided')
                   union select author from texts where session_id = (select session_id from workers where id = ", $worker, ") and author is not null
                   union select decided_by from approvals where worker_id = ", $worker, " and granted and decided_by is not null order by 1) as people,
             array(select id from triggers where worker_id = ", $worker, " and disposition <> 'withheld' order by seq desc limit 5) as triggers"
        )
    };
}
pub(crate) use causes_of_worker;

/// Effects that do not pass through the outbox.
#[derive(Clone, Copy, Debug)]
pub enum EffectKind {
    Push,
    /// Of a bound host, with a method that may change something.
    Request,
    McpCall,
}

#[derive(Debug, serde::Serialize, serde::Deserialize, sqlx::FromRow)]
pub struct Effect {
    pub seq: i64,
    pub time: String,
    pub kind: String,
    pub target: String,
    pub worker: Option<String>,
    pub people: Vec<String>,
    pub triggers: Vec<String>,
}

/// Stores the one row that `$causes` selects, with the kind `$2` and the target `$3`.
macro_rules! insert_effect {
    ($($causes:tt)+) => {
        concat!(
            "insert into effects (kind, target, router_id, worker_id, people, triggers) select $2, $3, * from (", $($causes)+, ") causes
             returning (select namespace || '/' || name from routers where id = router_id), worker_id, people, triggers"
        )
    };
}

/// The log has each too, for those who keep theirs elsewhere.
async fn record(
    sql: impl PgExecutor<'_>,
    insert: &'static str,
    id: &str,
    kind: &str,
    target: &str,
) -> Result<()> {
    let target = line(target, TARGET_CHARS);
    let (team, worker, people, triggers): (String, Option<String>, Vec<String>, Vec<String>) =
        sqlx::query_as(insert).bind(id).bind(kind).bind(&target).fetch_one(sql).await?;
    tracing::info!(team, effect = kind, to = target, worker, ?people, ?triggers, "audit");
    Ok(())
}

pub(crate) async fn record_send(sql: impl PgExecutor<'_>, id: &str, kind: &str, target: &str) -> Result<()> {
    record(
        sql,
        insert_effect!("select router_id, cause_id, people, triggers from outbox where id = $1"),
        id,
        kind,
        target,
    )
    .await
}

impl Store {
    /// Call it before the effect, so that none can go unrecorded.
    pub async fn record_effect(&self, worker: &WorkerId, kind: EffectKind, target: &str) -> Result<()> {
        let kind = match kind {
            EffectKind::Push => "push",
            EffectKind::Request => "request",
            EffectKind::McpCall => "mcp call",
        };
        let insert =
            insert_effect!("select router_id, id, ", causes_of_worker!("$1"), " from workers where id = $1");
        record(&self.pool, insert, worker.as_str(), kind, target).await
    }

    /// Those after the position `after` that are at most `seconds` old, oldest first.
    pub async fn effects(
        &self,
        router: &RouterId,
        seconds: f64,
        after: i64,
        limit: i64,
    ) -> Result<Vec<Effect>> {
        let effects = sqlx::query_as(
            r#"select e.seq, to_char(e.at at time zone 'utc', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') as time, e.kind, e.target, w.name as worker,
                      e.people, e.triggers
               from effects e left join workers w on w.id = e.worker_id
               where e.router_id = $1 and e.at > now() - make_interval(secs => $2) and e.seq > $3 order by e.seq limit $4"#,
        );
        Ok(effects.bind(router).bind(seconds).bind(after).bind(limit).fetch_all(&self.history).await?)
    }
}
