use futures_util::future::join_all;
use serde_json::json;
use superagent_in_process::{Bed, REPOSITORY, WEBHOOK_SECRET, until};
use superagent_test_forges::Webhook;

#[tokio::test]
async fn bad_deliveries_get_their_status_and_store_nothing() {
    let bed = Bed::start().await;
    let issue = bed.github.open_issue(REPOSITORY, "maintainer", "Bug", "@agent fix").unwrap();
    let changed = |pointer: &str, value| {
        let mut changed = issue.clone();
        *changed.payload.pointer_mut(pointer).unwrap() = value;
        changed.signed(WEBHOOK_SECRET)
    };
    for (request, status) in [
        (issue.signed("another secret"), 401),
        (issue.signed_with_body(WEBHOOK_SECRET, b"{\"action\":".to_vec()), 400),
        (issue.signed_with_body(WEBHOOK_SECRET, vec![b' '; 25 * 1024 * 1024 + 1]), 413),
        (changed("/issue/body", json!("x".repeat(1024 * 1024 + 1))), 413),
        (changed("/action", json!("teleported")), 200),
        (changed("/repository/full_name", json!("acme/elsewhere")), 200),
        (Webhook::new("sponsorship", json!({})).signed(WEBHOOK_SECRET), 200),
    ] {
        let (answered, body) = bed.post(&request).await;
        assert_eq!(answered, status, "{body}");
    }
    assert!(bed.dispositions().await.is_empty());
    let counted = "select name from sources where out_of_scope = 1 and refused = 1";
    until("both are counted", async || bed.column(counted).await.pop()).await;
}

#[tokio::test]
async fn simultaneous_redeliveries_are_stored_once() {
    let bed = Bed::start().await;
    let issue = bed.github.open_issue(REPOSITORY, "maintainer", "Bug", "@agent fix").unwrap();
    let receipts = join_all(
        (0..8)
            .map(|n| Webhook { delivery: format!("delivery-{n}"), ..issue.clone() })
            .map(async |copy| bed.deliver(&copy).await),
    )
    .await;
    assert_eq!(receipts.iter().filter(|receipt| receipt["duplicate"] == false).count(), 1);
    assert!(receipts.iter().all(|receipt| receipt["trigger"] == receipts[0]["trigger"]));
    assert_eq!(bed.model.router().await.to_decide().len(), 1);
}

#[tokio::test]
async fn a_flood_of_strangers_does_not_crowd_out_the_team() {
    let bed = Bed::with(|spec| spec["sources"][0]["eventsPerSecond"] = json!(1)).await;
    let number = bed.github.open_issue(REPOSITORY, "stranger", "Spam", "").unwrap().number();
    let spam = async || {
        bed.post(
            &bed.github
                .comment(REPOSITORY, number, "stranger", "@agent spam")
                .unwrap()
                .signed(WEBHOOK_SECRET),
        )
        .await
    };
    until("a stranger is refused", async || (spam().await.0 == 429).then_some(())).await;
    assert_eq!(bed.comment(number, "maintainer", "@agent close this").await, "undecided");
}

#[tokio::test]
async fn chatter_costs_no_model_call_and_is_context_later() {
    let bed = Bed::start().await;
    let number = bed.open_issue("maintainer", "It fails on Tuesdays.").await;
    assert_eq!(bed.comment(number, "maintainer", "And on Fridays.").await, "batched");
    assert_eq!(bed.comment(number, "agent", "@agent talking to myself").await, "filtered");
    bed.settles().await;
    assert_eq!(bed.model.calls(), (0, 0));

    bed.comment(number, "maintainer", "@agent have a look").await;
    bed.model.router().await.saying("It fails on Tuesdays.").saying("And on Fridays.").dispatch("Look");
    drop(
        bed.model
            .worker()
            .await
            .saying("It fails on Tuesdays.")
            .saying("And on Fridays.")
            .saying("have a look"),
    );
}

#[tokio::test]
async fn nul_invalid_utf8_and_chinese_reach_the_worker() {
    let bed = Bed::start().await;
    let issue =
        bed.github.open_issue(REPOSITORY, "maintainer", "字体\0设置", "@agent 修复\0它 BYTES").unwrap();
    let text = issue.payload.to_string();
    let (before, after) = text.split_once("BYTES").unwrap();
    let body = [before.as_bytes(), b"\xff\xfe", after.as_bytes()].concat();
    assert_eq!(bed.post(&issue.signed_with_body(WEBHOOK_SECRET, body)).await.0, 202);
    bed.model.router().await.saying("修复").dispatch("字体\0设置");
    bed.model.worker().await.saying("它 \u{fffd}\u{fffd}").report("done", "好\0了");
    bed.settles().await;
    assert!(bed.said(issue.number())[0].starts_with("好\u{fffd}了"));
}
