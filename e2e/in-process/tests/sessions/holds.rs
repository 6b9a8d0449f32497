//! Work waits for a fix, and then goes on.

use serde_json::json;
use superagent_in_process::{Bed, until};
use superagent_test_models::Answer;

#[tokio::test]
async fn events_wait_in_order_for_a_broken_filter() {
    let bed = Bed::with(|spec| spec["sources"][0]["filter"] = json!("event.lables == []")).await;
    let number = bed.open_issue("maintainer", "@agent first").await;
    assert_eq!(bed.comment(number, "maintainer", "second").await, "held");
    assert_eq!(bed.comment(number, "maintainer", "noise").await, "held");
    bed.configure(|spec| {
        spec["sources"][0]["filter"] = json!("event.text != 'noise'");
        spec["suspend"] = json!(true);
    })
    .await;
    until("they are screened", async || {
        (bed.dispositions().await == ["undecided", "undecided", "filtered"]).then_some(())
    })
    .await;
    bed.held("Suspended").await;
    assert_eq!(bed.model.calls(), (0, 0));

    bed.configure(|_| {}).await;
    let news = bed.model.router().await.news();
    assert!(news.find("first").unwrap() < news.find("second").unwrap());
}

#[tokio::test]
async fn a_rejected_key_is_named_without_showing_it_and_costs_no_decision() {
    let bed = Bed::with(|spec| spec["models"]["default"]["apiKeySecretRef"]["key"] = json!("wrong")).await;
    bed.open_issue("maintainer", "@agent fix it").await;
    let hold = bed.held("ModelKeyRejected").await;
    assert!(hold.contains("401") && !hold.contains("wrong-key"), "{hold}");
    bed.configure(|_| {}).await;
    bed.model.router().await.saying("fix it").dispatch("Fix");
    drop(bed.model.worker().await);
    assert!(bed.store().router_health(&bed.router).await.unwrap().holds.is_empty());
}

#[tokio::test]
async fn passing_model_trouble_is_retried_with_the_same_request() {
    let bed = Bed::start().await;
    bed.apply_worker("steady").await;
    let first = bed.model.worker().await;
    let transcript = first.transcript();
    first.answer(Answer::half_stream());
    bed.model.worker().await.answer(Answer::status(429, "slow down").retry_after(1));
    assert_eq!(bed.model.worker().await.transcript(), transcript);
}

#[tokio::test]
async fn a_budget_holds_the_next_call_until_it_is_raised() {
    for (field, reason) in
        [("tokensPerWorker", "WorkerBudgetExhausted"), ("tokensPerDay", "DailyBudgetExhausted")]
    {
        let bed = Bed::with(|spec| spec["budget"] = json!({field: 1000})).await;
        bed.apply_worker("spender").await;
        let progress = || Answer::call("report", json!({"state": "progress", "text": "Going."}));
        bed.model.worker().await.answer(progress().usage(100, 8000, 99));
        bed.model.worker().await.answer(progress().usage(1, 0, 0));
        bed.held(reason).await;
        assert_eq!(bed.model.calls().1, 2, "cached tokens count a tenth");
        bed.configure(|spec| spec["budget"] = json!({field: 2000})).await;
        drop(bed.model.worker().await.saying("Recorded"));
    }
}

#[tokio::test]
async fn suspending_a_worker_cancels_its_model_call() {
    let bed = Bed::start().await;
    let worker = bed.apply_worker("paused").await;
    let thinking = bed.model.worker().await;
    bed.store().pause(&worker, true).await.unwrap();
    thinking.abandoned().await;
    bed.held("Suspended").await;
    bed.store().pause(&worker, false).await.unwrap();
    drop(bed.model.worker().await.saying("paused"));
}
