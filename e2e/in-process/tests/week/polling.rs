//! A forge whose webhooks do not come.

use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::{REPOSITORY, until};

use crate::desk::Desk;

on_each_forge!(the_whole_job_works_by_polling, what_was_missed_in_an_outage_is_fetched_and_nothing_twice);

async fn the_whole_job_works_by_polling(mut desk: Desk) {
    desk.edit(|spec, forge| spec["sources"][0][forge]["pollEvery"] = json!("1s")).await;
    desk.lose_webhooks().await;
    let worker = desk.in_review().await;
    desk.say("stranger", 2, "zebra").await;
    desk.request_changes(2, "Say more.").await;
    desk.model.worker().await.saying("README.md:1").saying("Say more.").rest("Done.");
    desk.rests(&worker, Phase::Waiting).await;
    desk.check(2, "test", "failure", "expected 11").await;
    desk.model.worker().await.saying("expected 11").rest("Not ours.");
    desk.rests(&worker, Phase::Waiting).await;
    desk.close(2, true).await;
    let prompt = desk.model.worker().await.saying("kind=merged");
    assert_eq!(
        (prompt.transcript().matches("Say more.").count(), prompt.transcript().contains("zebra")),
        (1, false)
    );
    assert_eq!(desk.model.calls().0, 1);
}

async fn what_was_missed_in_an_outage_is_fetched_and_nothing_twice(mut desk: Desk) {
    let worker = desk.in_review().await;
    desk.request_changes(2, "Say more.").await;
    desk.model.worker().await.saying("Say more.").rest("Done.");
    desk.rests(&worker, Phase::Waiting).await;
    desk.lose_webhooks().await;
    desk.say("maintainer", 2, "and a test").await;
    if desk.people.is_some() {
        // A review is fetched only once its webhook is long overdue, unless none is expected.
        desk.edit(|spec, forge| spec["sources"][0][forge]["pollEvery"] = json!("1h")).await;
    }
    desk.bed.crash().await;
    drop(desk.model.worker().await.saying("and a test"));
    assert_eq!(desk.column("select id from triggers where worker_id is not null").await.len(), 3);
    assert_eq!(desk.model.calls().0, 1);
}

#[tokio::test]
async fn a_quiet_repository_costs_no_quota_and_a_long_thread_is_read_to_its_end() {
    let mut desk = Desk::github().await;
    desk.edit(|spec, forge| spec["sources"][0][forge]["pollEvery"] = json!("1s")).await;
    desk.lose_webhooks().await;
    until("polls are answered from the tag", async || (desk.github.answered(304) >= 2).then_some(())).await;
    let number = desk.github.open_issue(REPOSITORY, "stranger", "Busy", "").unwrap().number();
    (0..120).for_each(|n| drop(desk.github.comment(REPOSITORY, number, "stranger", &n.to_string())));
    desk.say("maintainer", number, "the last word").await;
    drop(desk.model.router().await.saying("the last word"));
}
