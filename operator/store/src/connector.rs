//! Makes the pool's connections, and says which may be used again.

use std::time::{Duration, Instant};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};

/// Testing a connection costs a round trip, so only one that has sat unused is tested.
const TRUSTED_IDLE: Duration = Duration::from_secs(2);
/// A backend's caches only grow.
const LIFETIME: Duration = Duration::from_mins(30);
const RETRY: Duration = Duration::from_millis(200);
const TOO_MANY_CONNECTIONS: &str = "53300";
const STARTING_OR_STOPPING: &str = "57P03";
/// A replica that freezes in mid-transaction must not keep its locks from the others.
/// No query here runs for as long as compiling it would take.
const SESSION_SETTINGS: &str = "set idle_in_transaction_session_timeout = '3s'; set jit = off";

pub(crate) struct Connector(pub PgConnectOptions);

pub(crate) struct Pooled {
    pub sql: PgConnection,
    /// None while it may be in the middle of a statement or a transaction.
    pub idle_since: Option<Instant>,
}

impl Connector {
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.0.connect().await?;
        connection.execute(SESSION_SETTINGS).await?;
        Ok(connection)
    }
}

fn is_worth_waiting_for(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::ConnectionRefused)
        || [TOO_MANY_CONNECTIONS, STARTING_OR_STOPPING].iter().any(|code| crate::has_code(error, code))
}

impl Manager for Connector {
    type Type = Pooled;
    type Error = sqlx::Error;

    /// It waits out a restart for as long as its caller does.
    async fn create(&self) -> sqlx::Result<Pooled> {
        loop {
            match self.connect().await {
                Err(error) if is_worth_waiting_for(&error) => tokio::time::sleep(RETRY).await,
                connected => return connected.map(|sql| Pooled { sql, idle_since: None }),
            }
        }
    }

    async fn recycle(&self, pooled: &mut Pooled, metrics: &Metrics) -> RecycleResult<sqlx::Error> {
        match pooled.idle_since.take().filter(|_| metrics.age() < LIFETIME) {
            Some(since) if since.elapsed() < TRUSTED_IDLE => Ok(()),
            Some(_) => Ok(pooled.sql.ping().await?),
            None => Err(RecycleError::message("it is old, or was left unfinished")),
        }
    }
}
