use std::collections::HashMap;

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::routing::Origin;
use superagent_domain::{Desk, Opening, RouterId, ThreadId, ThreadKey, WorkerId};

use crate::{Result, Store, Tx, json};

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: ThreadId,
    pub origin: Origin,
    pub key: ThreadKey,
    pub desk: Desk,
    pub is_pull_request: bool,
    pub opening: Option<Opening>,
    /// Whether the opening's author may start and steer work.
    pub opening_trusted: bool,
    pub subscriber: Option<WorkerId>,
    /// The subscriber may know of it.
    pub cleared: bool,
}

/// A thread as an event names it.
pub(crate) struct NamedThread<'a> {
    pub key: ThreadKey,
    pub desk: Desk,
    /// The shared chat that the event came by.
    pub via: Option<&'a str>,
}

impl FromRow<'_, PgRow> for Thread {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let key: &str = row.try_get("key")?;
        let key = if row.try_get("is_chat")? { ThreadKey::of_chat(key) } else { key.parse() };
        Ok(Self {
            id: row.try_get("id")?,
            origin: Origin { router: row.try_get("router_id")?, source: row.try_get("source")? },
            key: key.map_err(|error| sqlx::Error::Decode(error.into()))?,
            desk: row.try_get("desk")?,
            is_pull_request: row.try_get("is_pull_request")?,
            opening: json::optional(row, "opening")?,
            opening_trusted: row.try_get("opening_trusted")?,
            subscriber: row.try_get("subscriber")?,
            cleared: row.try_get("cleared")?,
        })
    }
}

macro_rules! select_threads {
    ($rest:literal) => {
        concat!(
            "select t.id, t.router_id, t.source, t.key, t.is_chat, t.desk, t.is_pull_request, t.opening,
                    t.opening_trusted, s.worker_id as subscriber, coalesce(s.cleared, false) as cleared from threads t left join subscriptions s on s.thread_id = t.id and s.ended_at is null ",
            $rest
        )
    };
}

impl Store {
    pub async fn thread(&self, router: &RouterId, id: &ThreadId) -> Result<Option<Thread>> {
        let thread = sqlx::query_as(select_threads!("where t.id = $1 and t.router_id = $2"));
        Ok(thread.bind(id).bind(router).fetch_optional(&self.pool).await?)
    }

    /// The threads that `worker` subscribes to, oldest subscription first. Also chat threads that another
    /// Worker has, from which it was given a request.
    pub async fn threads_of(&self, worker: &WorkerId) -> Result<Vec<Thread>> {
        let threads =
            sqlx::query_as(select_threads!("where t.id in (select thread_id from subscriptions where worker_id = $1 and ended_at is null and cleared
                            union select thread_id from triggers where worker_id = $1 and disposition in ('dispatched', 'forwarded'))
               and (t.is_chat or s.worker_id = $1) order by s.created_at"));
        Ok(threads.bind(worker).fetch_all(&self.pool).await?)
    }

    /// Every thread that `worker` has or has had, oldest first.
    pub async fn threads_ever_of(&self, worker: &WorkerId) -> Result<Vec<Thread>> {
        let threads = sqlx::query_as(select_threads!(
            "where t.id in (select thread_id from subscriptions where worker_id = $1
                            union select thread_id from triggers where worker_id = $1) order by t.active_at"
        ));
        Ok(threads.bind(worker).fetch_all(&self.pool).await?)
    }
}

impl Tx {
    /// Finds or makes a thread, and locks it. Read its state afterwards, in a statement of its own.
    pub(crate) async fn lock_thread(
        &mut self,
        origin: &Origin,
        key: &ThreadKey,
        desk: &Desk,
    ) -> Result<ThreadId> {
        let named = NamedThread { key: key.clone(), desk: desk.clone(), via: None };
        Ok(self.lock_threads(origin, &[named]).await?.into_values().next().ok_or(sqlx::Error::RowNotFound)?)
    }

    /// The same for threads that all differ. It gives their ids by their keys.
    pub(crate) async fn lock_threads(
        &mut self,
        origin: &Origin,
        threads: &[NamedThread<'_>],
    ) -> Result<HashMap<String, ThreadId>> {
        if threads.is_empty() {
            return Ok(HashMap::new());
        }
        let locked = sqlx::query_as(
            "insert into threads as known (connection, router_id, source, id, key, scope, is_chat, desk, via)
             select $1, $2, $3, * from unnest($4, $5, $6, $7, $8, $9) named (id, key) order by key
             on conflict (connection, key) do update
             set active_at = now(), via = coalesce(case when known.desk = excluded.desk then excluded.via end, known.via)
             returning key, id",
        )
        .bind(origin.connection())
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(Vec::from_iter(threads.iter().map(|_| ThreadId::generate())))
        .bind(Vec::from_iter(threads.iter().map(|thread| thread.key.to_string())))
        .bind(Vec::from_iter(threads.iter().map(|thread| thread.key.scope())))
        .bind(Vec::from_iter(threads.iter().map(|thread| thread.key.is_chat())))
        .bind(Vec::from_iter(threads.iter().map(|thread| &thread.desk)))
        .bind(Vec::from_iter(threads.iter().map(|thread| thread.via)));
        Ok(locked.fetch_all(&mut *self.sql).await?.into_iter().collect())
    }

    pub(crate) async fn thread(&mut self, id: &ThreadId) -> Result<Thread> {
        Ok(sqlx::query_as(select_threads!("where t.id = $1")).bind(id).fetch_one(&mut *self.sql).await?)
    }
}
