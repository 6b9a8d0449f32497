//! The pool's connections, after work that was dropped and after Postgres has closed them.

use futures_util::future::join_all;
use superagent_domain::Phase;
use superagent_in_process::{Bed, until};

const OURS: &str =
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
