//! All of Superagent's SQL. What must happen together is a method of [`Tx`]; the rest is on [`Store`].

mod decisions;
mod health;
mod inbox;
mod ingest;
mod jobs;
mod json;
mod leases;
mod log;
mod outbox;
mod routers;
mod signals;
mod subscriptions;
mod threads;
mod triggers;
mod workers;
mod workspaces;

use std::str::FromStr;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool, Postgres, Transaction};

pub use health::{RouterHealth, SourceHealth};
pub use inbox::{Letter, Mail};
pub use ingest::Receipt;
pub use jobs::{Job, JobResult, NewJob, OpenJob};
pub use leases::{Gate, Lease};
pub use log::LogEntry;
pub use outbox::Attempt;
pub use signals::{Listener, Signal, Signals};
pub use subscriptions::Subscription;
pub use threads::Thread;
pub use triggers::{Earlier, Trigger};
pub use workers::{NewWorker, Worker};
pub use workspaces::Tenancy;

const CONNECTIONS: u32 = 16;
/// Well inside a forge's webhook deadline, so that an outage is answered and not timed out.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// Testing a connection costs a round trip, so only one that has sat unused is tested.
const TRUSTED_IDLE: Duration = Duration::from_secs(2);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the session was stopped, or its lease has passed to another replica")]
    Fenced,
    #[error("the database URL is not valid; write postgres://user:password@host/database")]
    InvalidUrl,
    #[error("Postgres: {0}")]
    Database(#[from] sqlx::Error),
    #[error("migrating the database: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
}

impl Error {
    fn is_deadlock(&self) -> bool {
        matches!(self, Self::Database(sqlx::Error::Database(error)) if error.code().as_deref() == Some("40P01"))
    }
}

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    signals: Signals,
}

impl Store {
    /// Does not connect yet.
    pub fn new(url: &str) -> Result<Self> {
        // The parser's error could quote the password.
        let options = PgConnectOptions::from_str(url.trim()).map_err(|_| Error::InvalidUrl)?;
        let pool = PgPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move { Ok(state.idle_for < TRUSTED_IDLE || connection.ping().await.is_ok()) })
            })
            .connect_lazy_with(options.application_name("superagent").disable_statement_logging());
        Ok(Self { pool, signals: Signals::default() })
    }

    pub async fn migrate(&self) -> Result<()> {
        // The pool would report only a timeout, and hide why it cannot connect.
        let mut connection = self.pool.connect_options().connect().await?;
        sqlx::migrate!().run_direct(None, &mut connection, false).await?;
        Ok(())
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(Tx { sql: self.pool.begin().await?, signals: self.signals.clone(), raised: Vec::new() })
    }
}

/// A transaction. Its signals are sent once it commits; dropping it undoes everything.
pub struct Tx {
    sql: Transaction<'static, Postgres>,
    signals: Signals,
    raised: Vec<Signal>,
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        self.sql.commit().await?;
        self.raised.into_iter().for_each(|signal| self.signals.send(signal));
        Ok(())
    }

    fn raise(&mut self, signal: Signal) {
        if !self.raised.contains(&signal) {
            self.raised.push(signal);
        }
    }
}
