//! Makes the pool's connections, and keeps those that are idle.
//!
//! The oldest is used first. A backend parses and plans each statement for itself, which costs more than running it, so
//! rare work such as a dispatch is quick only if it keeps meeting the same few.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};
use tokio::time::{Instant, sleep};

/// Testing a connection costs a round trip, so only one that has sat unused is tested.
const TRUSTED_IDLE: Duration = Duration::from_secs(2);
/// A backend's caches only grow.
const LIFETIME: Duration = Duration::from_mins(30);
const RETRY: Duration = Duration::from_millis(200);
const TOO_MANY_CONNECTIONS: &str = "53300";
const STARTING_OR_STOPPING: &str = "57P03";
/// A replica that freezes in mid-transaction must not keep its locks from the others.
/// No query here runs for as long as compiling it would take.
/// One plan does for all keys, where Postgres would plan a statement's first five runs, and every run on a short array.
/// That plan must not be a scan of a table that is small only for now.
const SESSION_SETTINGS: &str = "set idle_in_transaction_session_timeout = '3s'; set jit = off;
    set plan_cache_mode = force_generic_plan; set random_page_cost = 1.1";

pub(crate) struct Connector {
    options: PgConnectOptions,
    /// By when each was opened, with when it was last used.
    idle: Mutex<BTreeMap<Instant, (PgConnection, Instant)>>,
}

pub(crate) struct Pooled {
    pub sql: PgConnection,
    opened: Instant,
}

impl Connector {
    pub fn new(options: PgConnectOptions) -> Self {
        Self { options, idle: Mutex::default() }
    }

    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.options.connect().await?;
        connection.execute(SESSION_SETTINGS).await?;
        Ok(connection)
    }

    /// It waits out a restart for as long as its caller does.
    pub async fn take(&self) -> sqlx::Result<Pooled> {
        loop {
            if let Some((opened, (mut sql, used))) = self.oldest() {
                if used.elapsed() < TRUSTED_IDLE || sql.ping().await.is_ok() {
                    return Ok(Pooled { sql, opened });
                }
                continue;
            }
            // Boxed, or every query's future would have room for a handshake.
            match Box::pin(self.connect()).await {
                Err(error) if is_worth_waiting_for(&error) => sleep(RETRY).await,
                connected => return connected.map(|sql| Pooled { sql, opened: Instant::now() }),
            }
        }
    }

    /// Only for one that is in no statement and no transaction.
    pub fn keep(&self, Pooled { sql, opened }: Pooled) {
        self.idle.lock().insert(opened, (sql, Instant::now()));
    }

    /// Closes those that have had their time, so a burst's connections do not stay for good.
    fn oldest(&self) -> Option<(Instant, (PgConnection, Instant))> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop_first()).find(|(opened, _)| opened.elapsed() < LIFETIME)
    }
}

fn is_worth_waiting_for(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::ConnectionRefused)
        || [TOO_MANY_CONNECTIONS, STARTING_OR_STOPPING].iter().any(|code| crate::has_code(error, code))
}
