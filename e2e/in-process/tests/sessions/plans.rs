//! Statements are planned without their values, and those plans must not read what has nothing to do with them.

use serde_json::json;
use sqlx::AssertSqlSafe;
use superagent_domain::Phase;
use superagent_in_process::Bed;
use superagent_store::Worker;
use superagent_test_models::Answer;

use crate::connections::OURS;

const WORKERS: usize = 2000;
const NO_AUTOVACUUM: &str =
    "do $$ declare name text; begin for name in select relname from pg_stat_user_tables loop
    execute format('alter table %I set (autovacuum_enabled = off)', name); end loop; end $$";
/// One of each for every Worker that was made.
const MORE_HISTORY: &str = "
    with made as (select w.*, p.id as workspace from workers w join workspaces p on p.worker_id = w.id where w.id = 'wrk_' || w.name),
    logs as (insert into log (session_id, seq, entry) select session_id, 0, '{}' from made),
    notes as (insert into notes (id, router_id, desk, content) select name, router_id, 'direct chat/' || name, '{}' from made),
    jobs as (insert into jobs (id, workspace_id, session_id, turn_seq, call_hash, summary, status) select name, workspace, session_id, 0, '', '', '' from made),
    threads as (insert into threads (id, connection, key, scope, is_chat, desk, router_id, source)
                select name, connection, name, scope, false, 'team', t.router_id, t.source from made, (select * from threads limit 1) t)
    insert into subscriptions (id, router_id, thread_id, worker_id, namespace, name, applied, cleared, changed, ended_at)
    select name, router_id, name, id, namespace, name, false, false, false, ended_at from made";

/// From a request until its Worker waits for a review.
async fn open_pull_request(bed: &Bed) -> (u64, Worker) {
    let (issue, worker, prompt) = bed.dispatched().await;
    let change = json!({"command": "date > fixed && git add . && git commit -qm Fix && git push"});
    prompt.answer(
        Answer::call("run", change).and("open_pull_request", json!({"title": "Fix", "body": "Done."})),
    );
    bed.model.worker().await.rest("Ready for review.");
    bed.rests(&worker, Phase::Waiting).await;
    (issue, worker)
}

#[tokio::test]
async fn a_task_reads_little_of_a_long_history() {
    reads_no_table_whole(true).await;
}

#[tokio::test]
async fn plans_for_small_tables_read_little_of_a_long_history() {
    reads_no_table_whole(false).await;
}

async fn reads_no_table_whole(with_statistics: bool) {
    let mut bed = Bed::start().await;
    bed.column(NO_AUTOVACUUM).await;
    open_pull_request(&bed).await;
    bed.settles().await;
    bed.add_history(WORKERS).await;
    let analyze = if with_statistics { "analyze" } else { "" };
    let more = format!("{MORE_HISTORY}; {analyze}; select pg_stat_force_next_flush()");
    sqlx::raw_sql(AssertSqlSafe(more)).execute(&bed.sql).await.unwrap();
    bed.column("select pg_stat_reset()::text").await;

    let (issue, worker) = open_pull_request(&bed).await;
    assert_eq!(bed.comment(issue, "maintainer", "That will do.").await, "delivered");
    bed.model.worker().await.report("done", "Done.");
    bed.rests(&worker, Phase::Succeeded).await;

    // A backend has reported what it read once it has ended.
    bed.operator.kill().await;
    bed.column(&format!("select pg_terminate_backend(pid, 60000)::text {OURS}")).await;
    let read = async |rows: usize| {
        let tables = format!(
            "select relname::text from pg_stat_user_tables where seq_tup_read + idx_tup_fetch >= {rows}
             union select indexrelname::text from pg_stat_user_indexes where idx_tup_read >= 2 * {rows}"
        );
        bed.column(&tables).await
    };
    assert!(read(1).await.contains(&"triggers".to_owned()), "nothing was counted");
    assert_eq!(read(WORKERS - 1).await, [""; 0]);
}
