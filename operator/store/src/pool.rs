//! The connections to Postgres. Each query first takes a place in its lane.
//!
//! sqlx's own pool pings every connection that comes back, which doubles the round trips of a lone statement, and hands
//! them out in turn, so that no backend's caches stay warm.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use sqlx::postgres::{PgConnectOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Either, Execute, Executor, PgConnection, Postgres, SqlStr};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::connector::{Connector, Pooled};
use crate::lanes::{Lanes, Place, take_place};

pub(crate) const CONNECTIONS: usize = 16;
/// Well inside a forge's webhook deadline, so that an outage is answered and not timed out.
pub(crate) const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);

/// What a transaction does.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    ByKey,
    /// It takes locks out of order, and others wait for it, so it gives up before Postgres looks for a deadlock.
    Batch,
    /// It goes through a history, so Postgres may plan it afresh for its values.
    History,
}

impl Work {
    fn begin(self) -> &'static str {
        match self {
            Self::ByKey => "begin",
            Self::Batch => "begin; set local lock_timeout = '25ms'",
            Self::History => "begin; set local plan_cache_mode = auto; set local random_page_cost to default",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Pool {
    pub connector: Arc<Connector>,
    /// One for each connection that is in use. Another is opened only if none is idle.
    permits: Arc<Semaphore>,
    pub lanes: Arc<Lanes>,
    /// The transaction that each lone statement gets, if any.
    around: Option<Work>,
}

/// An [`Executor`] needs it.
impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.permits.fmt(formatter)
    }
}

impl Pool {
    /// Does not connect yet.
    pub fn new(options: PgConnectOptions) -> Self {
        let (connector, permits) = (Connector::new(options), Semaphore::new(CONNECTIONS));
        Self { connector: connector.into(), permits: permits.into(), lanes: Arc::default(), around: None }
    }

    /// The same connections, for lone statements that are [`Work::History`].
    pub fn for_history(&self) -> Self {
        Self { around: Some(Work::History), ..self.clone() }
    }

    async fn borrow(&self, undo: &'static str) -> sqlx::Result<Borrowed> {
        let lending = async {
            let place = take_place().await?;
            let permit = self.permits.clone().acquire_owned().await.map_err(|_| sqlx::Error::PoolClosed)?;
            let (connection, connector) = (self.connector.take().await?, self.connector.clone());
            let loan = Loan { connection, connector, _permit: permit, _place: place };
            Ok(Borrowed { loan: Some(loan), undo })
        };
        timeout(ACQUIRE_TIMEOUT, lending).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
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
        if let Some(around) = self.around {
            let mut transaction = self.begin(around).await?;
            let done = work(&mut transaction).await?;
            return transaction.commit().await.map(|()| done);
        }
        let mut borrowed = self.borrow("select").await?;
        let done = work(&mut borrowed).await?;
        borrowed.give_back();
        Ok(done)
    }
}

/// Dropping it closes the connection.
struct Loan {
    connection: Pooled,
    connector: Arc<Connector>,
    _permit: OwnedSemaphorePermit,
    _place: Option<Place>,
}

impl Loan {
    fn end(self) {
        self.connector.keep(self.connection);
    }
}

pub(crate) struct Borrowed {
    loan: Option<Loan>,
    /// If its work fails or is dropped, an answer to this shows that the connection is idle again.
    undo: &'static str,
}

impl Borrowed {
    pub async fn commit(mut self) -> sqlx::Result<()> {
        self.execute("commit").await?;
        self.give_back();
        Ok(())
    }

    fn give_back(mut self) {
        self.loan.take().into_iter().for_each(Loan::end);
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let (Some(mut loan), undo) = (self.loan.take(), self.undo) else { return };
        tokio::spawn(async move {
            if let Ok(Ok(_)) = timeout(ACQUIRE_TIMEOUT, loan.connection.sql.execute(undo)).await {
                loan.end();
            }
        });
    }
}

const IS_THERE: &str = "only its end takes the connection";

impl Deref for Borrowed {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.loan.as_ref().expect(IS_THERE).connection.sql
    }
}

impl DerefMut for Borrowed {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.loan.as_mut().expect(IS_THERE).connection.sql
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
