//! What a Router's status reports.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::routing::Origin;
use superagent_domain::text::storable;
use superagent_domain::{Problem, RouterId};

use crate::json::{self, Json};
use crate::{Result, Store};

#[derive(Debug, Default)]
pub struct RouterHealth {
    /// Why sessions are held, once for each distinct cause.
    pub holds: Vec<Problem>,
    pub sources: Vec<SourceHealth>,
    pub running_workers: i64,
    pub queued_workers: i64,
    pub waiting_triggers: i64,
    pub parked_triggers: i64,
    pub tokens_today: i64,
    /// Expired volumes whose unpushed work could not be saved.
    pub kept_volumes: i64,
    /// The cause of the latest send that failed in the last day, or is failing now.
    pub send_failure: Option<String>,
}

#[derive(Debug)]
pub struct SourceHealth {
    pub name: String,
    pub account: Option<String>,
    pub problem: Option<Problem>,
    pub out_of_scope: i64,
    pub refused: i64,
}

impl FromRow<'_, PgRow> for SourceHealth {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            name: row.try_get("name")?,
            account: row.try_get("account")?,
            problem: json::optional(row, "problem")?,
            out_of_scope: row.try_get("out_of_scope")?,
            refused: row.try_get("refused")?,
        })
    }
}

impl Store {
    pub async fn router_health(&self, router: &RouterId) -> Result<RouterHealth> {
        let holds: Vec<Json<Problem>> = sqlx::query_scalar(
            "select distinct hold from sessions where router_id = $1 and due_at is not null and hold is not null
             order by hold limit 50",
        )
        .bind(router)
        .fetch_all(&self.pool)
        .await?;
        let sources = sqlx::query_as(
            "select name, account, problem, out_of_scope, refused from sources where router_id = $1",
        )
        .bind(router);
        let (running_workers, queued_workers, waiting_triggers, parked_triggers, tokens_today, send_failure) =
            sqlx::query_as(
                "select (select count(*) from workers where router_id = $1 and deleted_at is null and phase = 'Running'),
                        (select count(*) from workers where router_id = $1 and deleted_at is null and phase = 'Queued'),
                        (select count(*) from triggers where router_id = $1 and disposition in ('held', 'undecided')),
                        (select count(*) from triggers where router_id = $1 and disposition = 'parked'),
                        (select coalesce(sum(tokens), 0)::bigint from spend
                         where router_id = $1 and day = (now() at time zone 'utc')::date),
                        (select lane || ': ' || outcome from outbox
                         where router_id = $1 and outcome is not null and (state = 'pending' or state = 'failed' and created_at > now() - interval '1 day')
                         order by seq desc limit 1)",
            )
            .bind(router)
            .fetch_one(&self.pool)
            .await?;
        let kept_volumes =
            sqlx::query_scalar("select count(*) from workspaces where router_id = $1 and volume = 'kept'");
        Ok(RouterHealth {
            kept_volumes: kept_volumes.bind(router).fetch_one(&self.pool).await?,
            holds: holds.into_iter().map(|hold| hold.0).collect(),
            sources: sources.fetch_all(&self.pool).await?,
            running_workers,
            queued_workers,
            waiting_triggers,
            parked_triggers,
            tokens_today,
            send_failure,
        })
    }

    /// Records what a check of a source's connection found: its account, or what is wrong.
    pub async fn record_source_check(&self, origin: &Origin, found: Result<&str, &Problem>) -> Result<()> {
        sqlx::query(
            "insert into sources (router_id, name, account, problem) values ($1, $2, $3, $4)
             on conflict (router_id, name) do update set account = coalesce($3, sources.account), problem = $4",
        )
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(found.ok().map(storable))
        .bind(found.err().map(Json))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Adds to a source's counts. Refusals widen its gap to take in the last `window_seconds`.
    pub async fn count_deliveries(
        &self,
        origin: &Origin,
        out_of_scope: i64,
        refused: i64,
        window_seconds: f64,
    ) -> Result<()> {
        sqlx::query(
            "insert into sources (router_id, name, out_of_scope, refused, gap_from, gap_until)
             values ($1, $2, $3, $4, case when $4 > 0 then now() - make_interval(secs => $5) end, case when $4 > 0 then now() end)
             on conflict (router_id, name) do update set
                 out_of_scope = sources.out_of_scope + $3, refused = sources.refused + $4,
                 gap_from = least(sources.gap_from, excluded.gap_from),
                 gap_until = greatest(sources.gap_until, excluded.gap_until)",
        )
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(out_of_scope)
        .bind(refused)
        .bind(window_seconds)
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
