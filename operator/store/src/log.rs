//! A session's append-only log. An append is one statement, since it is the cost of every step.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::PgExecutor;
use superagent_domain::text::storable;
use superagent_domain::{SessionId, SubagentId};

use crate::json::Json;
use crate::leases::gate_columns;
use crate::usage::charges;
use crate::{Charge, Error, Gate, Lease, Result, Store, Tx};

pub struct LogEntry<T> {
    pub seq: i32,
    pub entry: T,
}

/// An entry as it was stored.
#[derive(sqlx::FromRow)]
pub struct Logged {
    pub seq: i32,
    pub time: String,
    /// The same, since 1970.
    pub seconds: f64,
    pub subagent: Option<SubagentId>,
    pub entry: String,
}

impl Store {
    /// The entries of the current epoch. A subagent gets its earlier ones too.
    pub async fn epoch<T: DeserializeOwned + Send + Unpin>(&self, lease: &Lease) -> Result<Vec<LogEntry<T>>> {
        let epoch = match &lease.subagent {
            None => {
                "select seq, entry from log
                     where session_id = $1 and seq >= (select epoch_seq from sessions where id = $1)
                       and subagent is not distinct from $2 order by seq"
            }
            Some(_) => "select seq, entry from log where session_id = $1 and subagent = $2 order by seq",
        };
        let rows: Vec<(i32, Json<T>)> =
            sqlx::query_as(epoch).bind(&lease.session).bind(&lease.subagent).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(seq, Json(entry))| LogEntry { seq, entry }).collect())
    }

    /// The entries from `from` on, of the conversation that it is in.
    pub async fn entries_from<T: DeserializeOwned + Send + Unpin>(
        &self,
        lease: &Lease,
        from: i32,
        limit: i64,
    ) -> Result<Vec<LogEntry<T>>> {
        let entries = sqlx::query_as(
            "select l.seq, l.entry from log l join log first on (first.session_id, first.seq) = ($1, $2)
             where l.session_id = $1 and l.seq >= $2 and l.subagent is not distinct from first.subagent
             order by l.seq limit $3",
        );
        let rows: Vec<(i32, Json<T>)> =
            entries.bind(&lease.session).bind(from).bind(limit).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(seq, Json(entry))| LogEntry { seq, entry }).collect())
    }

    /// Whether any entry, as it is stored, holds `text`.
    pub async fn log_holds(&self, session: &SessionId, text: &str) -> Result<bool> {
        let holds = sqlx::query_scalar(
            "select exists (select from log where session_id = $1 and strpos(entry, $2) > 0)",
        );
        Ok(holds.bind(session).bind(text).fetch_one(&self.pool).await?)
    }

    /// A page of a log from `from` on, or from so far before its end if that is negative.
    pub async fn log_page(&self, session: &SessionId, from: i32, limit: i64) -> Result<Vec<Logged>> {
        let page = sqlx::query_as(
            r#"select seq, to_char(at at time zone 'utc', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') as time,
                      extract(epoch from at)::float8 as seconds, subagent, entry from log
               where session_id = $1 and seq >= $2 + (select case when $2 < 0 then next_seq else 0 end from sessions where id = $1)
               order by seq limit $3"#,
        );
        Ok(page.bind(session).bind(from).bind(limit).fetch_all(&self.pool).await?)
    }

    pub async fn append(&self, lease: &Lease, entry: &(impl Serialize + Sync)) -> Result<Gate> {
        append(&self.pool, lease, entry).await
    }

    /// Appends a model's turn and charges its tokens, to the session and to the Router's day.
    pub async fn append_turn(
        &self,
        lease: &Lease,
        entry: &(impl Serialize + Sync),
        charge: &Charge,
    ) -> Result<Gate> {
        let append = concat!(
            "with s as (
                 update sessions set next_seq = next_seq + 1, tokens = tokens + $2[1], cost = cost + $2[5],
                                     hold = null, failures = 0, announced = false, calling = null, idle_since = null
                 where id = $1 and fence = $5 returning router_id, unread, woken, paused, stuck, next_seq, tokens, cost, speculative),
             logged as (insert into log (session_id, seq, entry, subagent) select $1, next_seq - 1, $6, $7 from s), ",
            charges!(),
            " select ",
            gate_columns!("$2[1]", "$2[5]"),
            " from s"
        );
        let query =
            sqlx::query_as(append).bind(&lease.session).bind(charge.amounts()).bind(storable(&charge.model));
        let query = query.bind(&charge.shared).bind(lease.fence).bind(Json(entry)).bind(&lease.subagent);
        query.fetch_optional(&self.pool).await?.ok_or(Error::Fenced)
    }
}

impl Tx {
    pub async fn append(&mut self, lease: &Lease, entry: &(impl Serialize + Sync)) -> Result<Gate> {
        append(&mut *self.sql, lease, entry).await
    }

    /// Leaves everything logged so far out of later prompts. It stays stored.
    pub async fn start_epoch(&mut self, lease: &Lease) -> Result<()> {
        if lease.subagent.is_some() {
            return Ok(());
        }
        let start =
            sqlx::query("update sessions set epoch_seq = next_seq where id = $1 and fence = $2 returning id");
        let started = start.bind(&lease.session).bind(lease.fence).fetch_optional(&mut *self.sql).await?;
        started.map(drop).ok_or(Error::Fenced)
    }
}

async fn append(sql: impl PgExecutor<'_>, lease: &Lease, entry: &(impl Serialize + Sync)) -> Result<Gate> {
    let append = concat!(
        "with s as (
             update sessions set next_seq = next_seq + 1
             where id = $1 and fence = $2 returning router_id, unread, woken, paused, stuck, next_seq, tokens, cost, speculative),
         logged as (insert into log (session_id, seq, entry, subagent) select $1, next_seq - 1, $3, $4 from s)
         select ",
        gate_columns!("0", "0"),
        " from s"
    );
    let query = sqlx::query_as(append).bind(&lease.session).bind(lease.fence).bind(Json(entry));
    query.bind(&lease.subagent).fetch_optional(sql).await?.ok_or(Error::Fenced)
}
