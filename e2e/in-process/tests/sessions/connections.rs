//! The pool's connections, after work that was dropped and after Postgres has closed them.

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, PgPool};
use superagent_domain::Phase;
use superagent_in_process::{Bed, new_database, until};
use superagent_store::Store;

pub const OURS: &str =
    "from pg_stat_activity where datname = current_database() and application_name = 'superagent'";

#[tokio::test]
async fn dropped_transactions_are_undone_and_free_their_connections() {
    let bed = Bed::start().await;
    let (_, worker, _unanswered) = bed.dispatched().await;
    let abandon = async |_| {
        let mut tx = bed.store().begin().await.unwrap();
        let locked = tx.lock_worker(&bed.router, &worker.id).await.unwrap().unwrap();
        assert_eq!(locked.phase, Phase::Running);
        tx.record_report(&locked, Phase::Failed, "Never committed.").await.unwrap();
    };
    join_all((0..40).map(abandon)).await;

    bed.apply_worker("commits-on-a-used-connection").await;
    let stored = bed.store().worker(&bed.router, &worker.id).await.unwrap().unwrap();
    assert_eq!((stored.phase, &*stored.report), (Phase::Running, ""));
}

#[tokio::test]
async fn a_statement_that_is_dropped_in_mid_wait_does_not_answer_the_next() {
    let bed = Bed::start().await;
    let (_, worker, _unanswered) = bed.dispatched().await;
    let mut blocker = bed.sql.begin().await.unwrap();
    sqlx::query("select from sessions for update").execute(&mut *blocker).await.unwrap();
    let waiting = format!("select query {OURS} and wait_event_type = 'Lock' and query like '%set paused%'");
    tokio::select! {
        paused = bed.store().pause(&worker, false) => panic!("it did not wait: {paused:?}"),
        _ = until("it waits for the lock", async || bed.column(&waiting).await.pop()) => {}
    }
    blocker.rollback().await.unwrap();

    let read = async |_| bed.store().worker(&bed.router, &worker.id).await.unwrap().unwrap().id;
    assert_eq!(join_all((0..40).map(read)).await, vec![worker.id.clone(); 40]);
}

#[tokio::test]
async fn connections_that_postgres_has_closed_are_replaced() {
    let bed = Bed::start().await;
    let (_, worker, _unanswered) = bed.dispatched().await;
    let read = async |_| bed.store().worker(&bed.router, &worker.id).await;
    join_all((0..40).map(read)).await;
    assert!(bed.column(&format!("select pg_terminate_backend(pid, 10000)::text {OURS}")).await.len() > 1);

    until("every connection works again", async || {
        join_all((0..40).map(read)).await.iter().all(Result::is_ok).then_some(())
    })
    .await;
}

/// A store that nothing else uses, and a way to ask Postgres about its connections.
async fn lone_store() -> (Store, impl AsyncFn(&str, &str) -> Vec<String>) {
    let url = new_database().await;
    let (store, sql) = (Store::new(&url).unwrap(), PgPool::connect_lazy(&url).unwrap());
    store.migrate().await.unwrap();
    let backends = async move |column: &str, condition: &str| {
        let query = format!("select {column}::text {OURS} and {condition}");
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&sql).await.unwrap()
    };
    (store, backends)
}

#[tokio::test]
async fn after_a_burst_work_returns_to_the_backend_that_has_planned_it() {
    let (store, backends) = lone_store().await;
    let backend_of_a_read = async || {
        store.knows_workspace("none").await.unwrap();
        backends("pid", "query like '%from workspaces%'").await
    };
    let first = backend_of_a_read().await;
    assert_eq!(first.len(), 1);
    let mut burst = Vec::new();
    for _ in 0..5 {
        burst.push(store.begin().await.unwrap());
    }
    // The first is neither the earliest nor the latest to come back.
    burst.swap(0, 2);
    for tx in burst {
        tx.commit().await.unwrap();
    }
    assert_eq!(backend_of_a_read().await, first);
}

#[tokio::test]
async fn a_transaction_starts_at_once_after_every_connection_was_closed() {
    let (store, backends) = lone_store().await;
    for tx in join_all((0..8).map(|_| store.begin())).await {
        tx.unwrap().commit().await.unwrap();
    }
    assert_eq!(backends("pg_terminate_backend(pid, 10000)", "query = 'commit'").await, ["true"; 8]);
    store.begin().await.unwrap().commit().await.unwrap();
}
