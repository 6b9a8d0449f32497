//! All of Superagent's SQL. What must happen together is a method of [`Tx`]; the rest is on [`Store`].

mod approvals;
mod asking;
mod assignments;
mod audit;
mod batches;
mod browsing;
mod claims;
mod commands;
mod connector;
mod cursors;
mod decisions;
mod delivery;
mod executors;
mod health;
mod inbox;
mod ingest;
mod intake;
mod jobs;
mod join_tokens;
mod json;
mod lanes;
mod leases;
mod line;
mod log;
mod notes;
mod outbox;
mod people;
mod placing;
mod pool;
mod pull_requests;
mod purge;
mod replicas;
mod restore;
mod retention;
mod routers;
mod schema;
mod search;
mod signals;
mod sources;
mod spares;
mod subscriptions;
mod terminal;
mod texts;
mod thread_facts;
mod threads;
mod triggers;
mod usage;
mod vitals;
mod watches;
mod workers;
mod workspaces;

use std::str::FromStr;
use std::sync::Arc;

use sqlx::migrate::MigrateError;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};
use tokio::sync::Mutex;

pub use approvals::{Approval, Consent};
pub use assignments::Assigned;
pub use audit::{Effect, EffectKind};
pub use browsing::{DayUsage, Funnel, Posting, TriggerView};
pub use cursors::Cursor;
pub use executors::Executor;
pub use health::{RouterHealth, SourceHealth};
pub use inbox::{Letter, Mail};
pub use ingest::Receipt;
pub use jobs::{Job, JobResult, NewJob, OpenJob};
pub use join_tokens::{JoinRefusal, NewToken};
pub use lanes::PEOPLE;
pub use leases::{Gate, Lease};
pub use log::{LogEntry, Logged};
pub use outbox::Attempt;
pub use pull_requests::{Ci, Look, Seen};
pub use purge::{Purge, Purged};
pub use replicas::{Beat, Peer, Replica, Standing};
pub use retention::{ExpiredVolume, VolumeState};
pub use search::Found;
pub use signals::{Listener, Signal, Signals, Source};
pub use sources::{Gap, Vitals};
pub use spares::Spare;
pub use subscriptions::Subscription;
pub use texts::Text;
pub use threads::Thread;
pub use triggers::{Earlier, Trigger};
pub use usage::{Charge, Dimension, UsageRow};
pub use vitals::{RouterVitals, SessionVitals};
pub use watches::{Remedy, Watch};
pub use workers::{Machine, NewWorker, Worker};
pub use workspaces::Tenancy;

const DEADLOCK: &str = "40P01";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the session was stopped, or its lease has passed to another replica")]
    Fenced,
    #[error("the database URL is not valid; write postgres://user:password@host/database")]
    InvalidUrl,
    #[error("Postgres does not answer")]
    Silent,
    #[error("Postgres: {0}")]
    Database(#[from] sqlx::Error),
    #[error(
        "the database needs a release that has migration {0}; upgrade, or restore a backup from this release"
    )]
    TooNew(i64),
    #[error("migrating the database: {0}")]
    Migration(#[from] MigrateError),
}

impl Error {
    /// Whether trying again may succeed: Postgres is unreachable or starting, or a table was busy.
    pub fn is_passing(&self) -> bool {
        const LOCK_TIMEOUT: &str = "55P03";
        match self {
            Self::Silent | Self::Database(_) | Self::Migration(MigrateError::Execute(_)) => true,
            Self::Migration(MigrateError::ExecuteMigration(error, _)) => {
                error.as_database_error().is_none()
                    || has_code(error, LOCK_TIMEOUT)
                    || has_code(error, DEADLOCK)
            }
            _ => false,
        }
    }

    fn is_lost_race(&self) -> bool {
        const UNIQUE_VIOLATION: &str = "23505";
        matches!(self, Self::Database(error) if has_code(error, DEADLOCK) || has_code(error, UNIQUE_VIOLATION))
    }
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().is_some_and(|error| error.code().as_deref() == Some(code))
}

#[derive(Clone)]
pub struct Store {
    /// Its statements are planned once, without their values. While a table is small, an index by owner looks as good as the
    /// primary key, so a lookup hides its other conditions behind `is true`.
    pool: pool::Pool,
    /// For those whose best plan depends on a span of time, a limit or which filters are given.
    history: pool::Pool,
    /// The heartbeat's connection, apart from the rest, so that a busy replica is not taken for a dead one.
    lifeline: Arc<Mutex<Option<PgConnection>>>,
    signals: Signals,
    intakes: Arc<intake::Intakes>,
}

impl Store {
    /// Does not connect yet.
    pub fn new(url: &str) -> Result<Self> {
        // The parser's error could quote the password.
        let options = PgConnectOptions::from_str(url.trim()).map_err(|_| Error::InvalidUrl)?;
        let options = options.application_name("superagent").disable_statement_logging();
        let pool = pool::Pool::new(options);
        Ok(Self {
            history: pool.for_history(),
            pool,
            lifeline: Arc::default(),
            signals: Signals::default(),
            intakes: Arc::default(),
        })
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    pub async fn begin(&self) -> Result<Tx> {
        self.begin_for(pool::Work::ByKey).await
    }

    async fn begin_for(&self, work: pool::Work) -> Result<Tx> {
        Ok(Tx { sql: self.pool.begin(work).await?, signals: self.signals.clone(), raised: Vec::new() })
    }
}

/// A transaction. Its signals are sent once it commits; dropping it undoes everything.
/// Its holder asks nothing of the [`Store`] meanwhile, since all other connections may be waiting for its locks.
pub struct Tx {
    sql: pool::Borrowed,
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
