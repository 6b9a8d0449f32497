//! Statements are planned without their values, and those plans must not read what has nothing to do with them.

use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::Bed;
use superagent_store::Worker;
use superagent_test_models::Answer;

use crate::connections::OURS;

const WORKERS: usize = 2000;

/// From a request until its Worker waits for a review.
async fn open_pull_request(bed: &Bed) -> (u64, Worker) {
    let (issue, worker, prompt) = bed.dispatched().await;
    let change = json!({"command": "date > fixed && git add . && git commit -qm Fix && git push"});
    prompt.answer(
        Answer::call("run", change).and("open_pull_request", json!({"title": "Fix", "body": "Done."})),
    );
    bed.model.worker().await.rest("Ready for review.");
    bed.rests(&worker, Phase::Waiting).await;
    bed.settles().await;
    (issue, worker)
}

#[tokio::test]
async fn a_task_reads_little_of_a_long_history() {
    let mut bed = Bed::start().await;
    open_pull_request(&bed).await;
    bed.add_history(WORKERS).await;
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
            "select relname::text from pg_stat_user_tables where seq_tup_read + idx_tup_fetch >= {rows}"
        );
        bed.column(&tables).await
    };
    assert!(read(1).await.contains(&"triggers".to_owned()), "nothing was counted");
    assert_eq!(read(WORKERS).await, [""; 0]);
}
