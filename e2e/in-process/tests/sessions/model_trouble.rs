use serde_json::json;
use superagent_in_process::{Bed, until};
use superagent_test_models::{Answer, Protocol};

#[tokio::test]
async fn a_stalled_stream_is_given_up_and_tried_again() {
    let bed = Bed::with(|spec| spec["models"]["default"]["stallTimeout"] = json!("1s")).await;
    bed.apply_worker("patient").await;
    bed.model.worker().await.abandoned().await;
    drop(bed.model.worker().await.saying("patient"));
}

#[tokio::test]
async fn retry_after_holds_back_every_session_that_uses_the_model() {
    let bed = Bed::start().await;
    bed.apply_worker("first").await;
    bed.model.worker().await.answer(Answer::status(429, "slow down").retry_after(3000));
    bed.held("ModelUnavailable").await;
    bed.apply_worker("second").await;
    let waiting =
        "select id from sessions where hold like '%slow down%' and due_at > now() + interval '40 minutes'";
    until("both wait for as long as was asked", async || {
        (bed.column(waiting).await.len() == 2).then_some(())
    })
    .await;
    assert_eq!(bed.model.calls().1, 1);
}

#[tokio::test]
async fn the_fallback_takes_over_in_the_middle_of_a_session() {
    let bed = Bed::with(|spec| {
        spec["models"]["fallback"] = spec["models"]["default"].clone();
        spec["models"]["fallback"]["model"] = json!("spare");
        spec["models"]["fallback"]["protocol"] = json!("AnthropicMessages");
    })
    .await;
    bed.apply_worker("steady").await;
    bed.model.worker().await.report("progress", "One.");
    bed.model.worker().await.answer(Answer::status(529, "overloaded"));
    for turn in [1, 2] {
        let prompt = bed.model.worker().await;
        assert_eq!(
            (&*prompt.model, prompt.protocol, prompt.turn()),
            ("spare", Protocol::AnthropicMessages, turn)
        );
        prompt.report("progress", "More.");
    }
}

#[tokio::test]
async fn an_exhausted_account_pauses_work_with_one_notice_and_resumes_by_itself() {
    let bed = Bed::start().await;
    let (first, _, one) = bed.dispatched().await;
    let (second, _, other) = bed.dispatched().await;
    let broke = || Answer::status(402, "Insufficient Balance");
    one.answer(broke());
    other.answer(broke());
    assert!(bed.held("ModelAccountExhausted").await.contains("add credit"));
    let (one, other) = (bed.model.worker().await, bed.model.worker().await);
    one.answer(broke());
    other.answer(broke());
    for _ in 0..2 {
        bed.model.worker().await.rest("Back at work.");
    }
    bed.settles().await;
    let said = [bed.said(first), bed.said(second)].concat();
    assert!(matches!(&said[..], [notice] if notice.contains("out of credit")), "{said:?}");

    bed.comment(first, "maintainer", "more").await;
    bed.model.worker().await.answer(broke());
    until("a new outage has a new notice", async || {
        (bed.said(first).len() + bed.said(second).len() == 2).then_some(())
    })
    .await;
}
