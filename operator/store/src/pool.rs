//! The connections to Postgres. Each query first takes a place in its lane.
//!
//! sqlx's own pool pings every connection that comes back, which doubles the round trips of a lone statement, and hands
//! them out in turn, so that no backend's caches stay warm. This one uses the latest first.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool::managed::{self, Object, PoolError, QueueMode};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use sqlx::postgres::{PgConnectOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Either, Execute, Executor, PgConnection, Postgres, SqlStr};
use tokio::time::timeout;

use crate::connector::Connector;
use crate::lanes::{Lanes, Place, take_place};

pub(crate) const CONNECTIONS: usize = 16;
/// Well inside a forge's webhook deadline, so that an outage is answered and not timed out.
pub(crate) const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);

/// One plan does for all keys, though Postgres would make another for each short array. It must not be a scan of a table that
/// is small only for now.
macro_rules! by_key {
    () => {
        "begin; set local plan_cache_mode = force_generic_plan; set local random_page_cost = 1.1"
    };
}

/// What a transaction does.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    ByKey,
    /// It takes locks out of order, and others wait for it, so it gives up before Postgres looks for a deadlock.
    Batch,
    /// It goes through a history, and its plans depend on how much.
    Bulk,
}

impl Work {
    fn begin(self) -> &'static str {
        match self {
            Self::ByKey => by_key!(),
            Self::Batch => concat!(by_key!(), "; set local lock_timeout = '25ms'"),
            Self::Bulk => "begin",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Pool {
    connections: managed::Pool<Connector>,
    pub lanes: Arc<Lanes>,
}

/// An [`Executor`] needs it.
impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.connections.status().fmt(formatter)
    }
}

impl Pool {
    /// Does not connect yet.
    pub fn new(options: PgConnectOptions) -> Self {
        let connections = managed::Pool::builder(Connector(options)).max_size(CONNECTIONS);
        let connections = connections.queue_mode(QueueMode::Lifo).build();
        Self { connections: connections.expect("only a timeout needs a runtime"), lanes: Arc::default() }
    }

    pub fn connector(&self) -> &Connector {
        self.connections.manager()
    }

    async fn borrow(&self, undo: &'static str) -> sqlx::Result<Borrowed> {
        let place = take_place().await?;
        match timeout(ACQUIRE_TIMEOUT, self.connections.get()).await {
            Ok(Ok(connection)) => Ok(Borrowed { connection: Some(connection), undo, place }),
            Ok(Err(PoolError::Backend(error))) => Err(error),
            _ => Err(sqlx::Error::PoolTimedOut),
        }
    }

    /// Dropping it without [`Borrowed::commit`] rolls it back.
    pub async fn begin(&self, work: Work) -> sqlx::Result<Borrowed> {
        // After a failover, each connection that was used just before it fails once.
        let mut tries_left = CONNECTIONS;
        loop {
            let mut borrowed = self.borrow("rollback").await?;
            match borrowed.execute(work.begin()).await {
                Ok(_) => return Ok(borrowed),
                Err(error) if tries_left == 0 => return Err(error),
                Err(_) => tries_left -= 1,
            }
        }
    }

    async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        let mut borrowed = self.borrow("select").await?;
        let done = work(&mut borrowed).await?;
        borrowed.give_back();
        Ok(done)
    }
}

pub(crate) struct Borrowed {
    connection: Option<Object<Connector>>,
    /// If its work fails or is dropped, an answer to this shows that the connection is idle again.
    undo: &'static str,
    place: Option<Place>,
}

impl Borrowed {
    pub async fn commit(mut self) -> sqlx::Result<()> {
        self.execute("commit").await?;
        self.give_back();
        Ok(())
    }

    fn give_back(mut self) {
        if let Some(mut connection) = self.connection.take() {
            connection.idle_since = Some(Instant::now());
        }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let (Some(mut connection), undo) = (self.connection.take(), self.undo) else { return };
        let place = self.place.take();
        tokio::spawn(async move {
            let _place = place;
            match timeout(ACQUIRE_TIMEOUT, connection.sql.execute(undo)).await {
                Ok(Ok(_)) => connection.idle_since = Some(Instant::now()),
                _ => drop(Object::take(connection)),
            }
        });
    }
}

const IS_THERE: &str = "only its end takes the connection";

impl Deref for Borrowed {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.connection.as_ref().expect(IS_THERE).sql
    }
}

impl DerefMut for Borrowed {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.connection.as_mut().expect(IS_THERE).sql
    }
}

impl<'p> Executor<'p> for &'p Pool {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let rows = self.run(async |sql| sql.fetch_many(query).try_collect::<Vec<_>>().await);
        rows.map_ok(|rows| stream::iter(rows).map(Ok)).try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        Box::pin(self.run(async |sql| sql.fetch_optional(query).await))
    }

    fn prepare_with<'e>(
        self,
        statement: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'p: 'e,
    {
        Box::pin(self.run(async move |sql| sql.prepare_with(statement, parameters).await))
    }

    fn describe<'e>(self, statement: SqlStr) -> BoxFuture<'e, sqlx::Result<sqlx::Describe<Postgres>>>
    where
        'p: 'e,
    {
        Box::pin(self.run(async |sql| sql.describe(statement).await))
    }
}
