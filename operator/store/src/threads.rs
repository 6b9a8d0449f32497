use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::authority::Grant;
use superagent_domain::routing::Origin;
use superagent_domain::{Opening, RouterId, ThreadId, ThreadKey, WorkerId};

use crate::{Result, Store, Tx, json};

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: ThreadId,
    pub origin: Origin,
    pub key: ThreadKey,
    pub is_pull_request: bool,
    pub opening: Option<Opening>,
    /// Whether the opening's author may start and steer work.
    pub opening_trusted: bool,
    pub subscriber: Option<WorkerId>,
    /// The subscriber may know of it.
    pub cleared: bool,
}

impl Thread {
    /// What an allowed person who speaks here is known to hold.
    pub fn grant(&self) -> Grant {
        Grant { source: self.origin.source.clone(), repository: self.key.repository.clone() }
    }
}

impl FromRow<'_, PgRow> for Thread {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            origin: Origin { router: row.try_get("router_id")?, source: row.try_get("source")? },
            key: ThreadKey {
                repository: row.try_get("repository")?,
                number: row.try_get::<i64, _>("number")?.cast_unsigned(),
            },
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
            "select t.id, t.router_id, t.source, t.repository, t.number, t.is_pull_request, t.opening,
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

    /// The threads that `worker` subscribes to, oldest subscription first.
    pub async fn threads_of(&self, worker: &WorkerId) -> Result<Vec<Thread>> {
        let threads =
            sqlx::query_as(select_threads!("where s.worker_id = $1 and s.cleared order by s.created_at"));
        Ok(threads.bind(worker).fetch_all(&self.pool).await?)
    }
}

impl Tx {
    /// Finds or makes a thread, and locks it. Read its state afterwards, in a statement of its own.
    pub(crate) async fn lock_thread(&mut self, origin: &Origin, key: &ThreadKey) -> Result<ThreadId> {
        let thread = sqlx::query_scalar(
            "insert into threads (id, connection, repository, number, router_id, source)
             values ($1, $2, $3, $4, $5, $6)
             on conflict (connection, repository, number) do update set bot_turns = threads.bot_turns
             returning id",
        )
        .bind(ThreadId::generate())
        .bind(origin.connection())
        .bind(&key.repository)
        .bind(key.number.cast_signed())
        .bind(&origin.router)
        .bind(&origin.source);
        Ok(thread.fetch_one(&mut *self.sql).await?)
    }

    pub(crate) async fn thread(&mut self, id: &ThreadId) -> Result<Thread> {
        Ok(sqlx::query_as(select_threads!("where t.id = $1")).bind(id).fetch_one(&mut *self.sql).await?)
    }
}
