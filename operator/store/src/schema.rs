//! Migrations, which run while replicas of the previous release are still at work.
//!
//! So a migration only adds, and no query selects `*`: Postgres refuses a prepared statement whose columns have
//! changed. A migration that older releases cannot live with raises `installation.oldest_reader`.

use sqlx::Executor;
use sqlx::migrate::Migrator;

use crate::{Error, Result, Store};

/// While a migration waits for a table, every query on it waits behind the migration.
const SETTINGS: &str = "set lock_timeout = '1s'; set idle_in_transaction_session_timeout = '30s'";

impl Store {
    /// Brings the schema up to date, and pauses a database that has been restored. Try again if the error
    /// [is passing](Error::is_passing).
    pub async fn migrate(&self) -> Result<()> {
        self.migrate_with(sqlx::migrate!()).await
    }

    pub async fn migrate_with(&self, mut migrator: Migrator) -> Result<()> {
        // The pool would report only a timeout, and hide why it cannot connect.
        let mut connection = self.pool.connector.connect().await?;
        connection.execute(SETTINGS).await?;
        // An old replica may restart after a newer one has migrated.
        migrator.set_ignore_missing(true).run_direct(None, &mut connection, false).await?;
        let needed: i64 =
            sqlx::query_scalar("select oldest_reader from installation").fetch_one(&mut connection).await?;
        if !migrator.version_exists(needed) {
            return Err(Error::TooNew(needed));
        }
        self.notice_restore().await
    }
}
