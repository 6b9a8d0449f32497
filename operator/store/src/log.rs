//! A session's append-only log. An append is one statement, since it is the cost of every step.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::PgExecutor;
use superagent_domain::SessionId;

use crate::json::Json;
use crate::leases::gate_columns;
use crate::{Error, Gate, Lease, Result, Store, Tx};

pub struct LogEntry<T> {
    pub seq: i32,
    pub entry: T,
}

impl Store {
    /// The entries of the current epoch.
    pub async fn epoch<T: DeserializeOwned + Send + Unpin>(&self, lease: &Lease) -> Result<Vec<LogEntry<T>>> {
        let rows: Vec<(i32, Json<T>)> = sqlx::query_as(
            "select seq, entry from log
             where session_id = $1 and seq >= (select epoch_seq from sessions where id = $1) order by seq",
        )
        .bind(&lease.session)
        .fetch_all(&self.pool)
        .await?;
        Ok(rows.into_iter().map(|(seq, Json(entry))| LogEntry { seq, entry }).collect())
    }

    /// A page of a log from `from` on, or from so far before its end if that is negative. Each entry is as it was
    /// stored, with its position and its time.
    pub async fn log_page(
        &self,
        session: &SessionId,
        from: i32,
        limit: i64,
    ) -> Result<Vec<(i32, String, String)>> {
        let page = sqlx::query_as(
            r#"select seq, to_char(at at time zone 'utc', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), entry from log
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
        tokens: i64,
    ) -> Result<Gate> {
        let append = concat!(
            "with s as (
                 update sessions set next_seq = next_seq + 1, tokens = tokens + $4,
                                     hold = null, failures = 0, announced = false, calling = null, idle_since = null
                 where id = $1 and fence = $2 returning router_id, unread, woken, paused, next_seq, tokens, speculative),
             logged as (insert into log (session_id, seq, entry) select $1, next_seq - 1, $3 from s),
             charged as (
                 insert into spend select router_id, (now() at time zone 'utc')::date, hashtext($1) & 15, speculative, $4 from s
                 on conflict (router_id, day, speculative, slot) do update set tokens = spend.tokens + $4)
             select ",
            gate_columns!("$4"),
            " from s"
        );
        let query =
            sqlx::query_as(append).bind(&lease.session).bind(lease.fence).bind(Json(entry)).bind(tokens);
        query.fetch_optional(&self.pool).await?.ok_or(Error::Fenced)
    }
}

impl Tx {
    pub async fn append(&mut self, lease: &Lease, entry: &(impl Serialize + Sync)) -> Result<Gate> {
        append(&mut *self.sql, lease, entry).await
    }

    /// Leaves everything logged so far out of later prompts. It stays stored.
    pub async fn start_epoch(&mut self, lease: &Lease) -> Result<()> {
        self.lock_session(lease).await?;
        let start =
            sqlx::query("update sessions set epoch_seq = next_seq where id = $1").bind(&lease.session);
        start.execute(&mut *self.sql).await?;
        Ok(())
    }
}

async fn append(sql: impl PgExecutor<'_>, lease: &Lease, entry: &(impl Serialize + Sync)) -> Result<Gate> {
    let append = concat!(
        "with s as (
             update sessions set next_seq = next_seq + 1
             where id = $1 and fence = $2 returning router_id, unread, woken, paused, next_seq, tokens, speculative),
         logged as (insert into log (session_id, seq, entry) select $1, next_seq - 1, $3 from s)
         select ",
        gate_columns!("0"),
        " from s"
    );
    let query = sqlx::query_as(append).bind(&lease.session).bind(lease.fence).bind(Json(entry));
    query.fetch_optional(sql).await?.ok_or(Error::Fenced)
}
