//! Migrations and expiry.

use serde_json::json;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};
use superagent_domain::Phase;
use superagent_in_process::Bed;
use superagent_store::Error;
use superagent_test_models::Answer;

/// A later release, as far as the migrations that it adds.
fn next_release(sql: String) -> Migrator {
    let added = |version, sql: String| {
        Migration::new(
            version,
            "next".into(),
            MigrationType::Simple,
            AssertSqlSafe(sql).into_sql_str(),
            false,
        )
    };
    let mut migrations: Vec<Migration> =
        sqlx::migrate!("../../operator/store/migrations").iter().cloned().collect();
    migrations.push(added(9999, sql));
    Migrator::with_migrations(migrations)
}

async fn whole_story(bed: &Bed) {
    let (number, worker, prompt) = bed.dispatched().await;
    prompt.answer(Answer::call("run", json!({"command": "true"})).and("comment", json!({"text": "Looked."})));
    bed.model.worker().await.rest("Resting.");
    bed.comment(number, "maintainer", "finish").await;
    bed.model.worker().await.report("done", "Finished.");
    bed.rests(&worker, Phase::Succeeded).await;
    bed.settles().await;
    bed.store().router_health(&bed.router).await.unwrap();
}

#[tokio::test]
async fn a_replica_works_on_and_restarts_after_a_newer_one_has_added_columns() {
    let mut bed = Bed::start().await;
    whole_story(&bed).await;
    let tables = bed
        .column(
            "select tablename::text from pg_tables where schemaname = 'public' and tablename not like '\\_%'",
        )
        .await;
    let widen: String =
        tables.iter().map(|table| format!("alter table {table} add column added_later text;")).collect();
    let migrate = async || match bed.store().migrate_with(next_release(widen.clone())).await {
        Err(error) if error.is_passing() => None,
        migrated => Some(migrated),
    };
    superagent_in_process::until("the migration has run", migrate).await.unwrap();
    whole_story(&bed).await;
    bed.crash().await;
    assert!(!bed.operator.replica.standing().paused, "a restart is no restore");
}

#[tokio::test]
async fn a_migration_gives_way_to_a_busy_table_and_may_shut_out_old_releases() {
    let bed = Bed::start().await;
    let breaking = || {
        next_release(
            "alter table triggers add column needed text; update installation set oldest_reader = 9999"
                .into(),
        )
    };
    let mut reader = bed.sql.begin().await.unwrap();
    sqlx::query("select from triggers").execute(&mut *reader).await.unwrap();
    assert!(bed.store().migrate_with(breaking()).await.unwrap_err().is_passing());
    bed.open_issue("maintainer", "still stored").await;

    reader.rollback().await.unwrap();
    superagent_in_process::until("the migration has run", async || {
        bed.store().migrate_with(breaking()).await.ok()
    })
    .await;
    assert!(matches!(bed.store().migrate().await, Err(Error::TooNew(9999))));
}

#[tokio::test]
async fn only_what_has_ended_and_expired_is_purged() {
    let bed = Bed::start().await;
    let (old_issue, old, prompt) = bed.dispatched().await;
    prompt.run("echo old output");
    bed.model.worker().await.report("done", "Old.");
    let (_, waiting, prompt) = bed.dispatched().await;
    prompt.rest("Waiting for a review.");
    bed.settles().await;
    let age = async |days: i32| {
        let shift = format!(
            "update workers set ended_at = ended_at - interval '{days} days'; update log set at = at - interval '{days} days';
             update triggers set received_at = received_at - interval '{days} days';
             update outbox set created_at = created_at - interval '{days} days'"
        );
        sqlx::raw_sql(AssertSqlSafe(shift)).execute(&bed.sql).await.unwrap();
        bed.store().purge_transcripts().await.unwrap();
        let kept =
            "select distinct w.id from log join workers w using (session_id) union all select id from jobs
                    union all select id from outbox union all select worker_id from triggers";
        bed.column(kept).await
    };
    assert_eq!(age(89).await.len(), 6);
    assert_eq!(age(2).await, [waiting.id.as_str(); 2]);

    bed.comment(old_issue, "maintainer", "one more thing").await;
    let prompt = bed.model.worker().await.saying(old.id.as_str()).saying("<task>").saying("one more thing");
    assert!(!prompt.transcript().contains("old output"));
}
