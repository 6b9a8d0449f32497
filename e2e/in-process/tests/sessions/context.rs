use serde_json::json;
use superagent_in_process::Bed;
use superagent_test_models::{Answer, Protocol};

#[tokio::test]
async fn the_routers_prompt_does_not_grow_with_uptime() {
    let bed = Bed::start().await;
    let (_, worker, _thinking) = bed.dispatched().await;
    let mut sizes = Vec::new();
    for _ in 0..50 {
        bed.open_issue("maintainer", &format!("@agent thanks. {}", "word ".repeat(380))).await;
        let prompt = bed.model.router().await;
        assert!(prompt.transcript().contains(worker.id.as_str()), "it still knows what is under way");
        sizes.push(prompt.bytes);
        let triggers = prompt.to_decide();
        prompt.call("ignore", json!({"triggers": triggers, "reason": "thanks"}));
    }
    assert!(sizes.iter().all(|bytes| *bytes < 40_000), "{sizes:?}");
}

#[tokio::test]
async fn a_worker_that_overflows_starts_again_with_its_task_and_messages() {
    let bed = Bed::start().await;
    bed.model.server.set_context_tokens(Some(12_000));
    let (number, _, mut prompt) = bed.dispatched().await;
    bed.comment(number, "maintainer", "keep the old API").await;
    while !prompt.news().contains("no longer fit") {
        prompt.run("seq 5000");
        prompt = bed.model.worker().await;
    }
    drop(prompt.saying("<task>\nFix checkout").saying("please fix it").saying("keep the old API"));
}

#[tokio::test]
async fn content_that_the_provider_refuses_is_parked_alone() {
    let bed = Bed::with(|spec| spec["suspend"] = json!(true)).await;
    for text in ["@agent plain words", "@agent forbidden words", "@agent other words"] {
        bed.open_issue("maintainer", text).await;
    }
    bed.configure(|_| {}).await;
    let mut decided = 0;
    while decided < 2 {
        let prompt = bed.model.router().await;
        let triggers = prompt.to_decide();
        if prompt.transcript().contains("forbidden") {
            prompt.answer(Answer::status(400, "content policy"));
        } else if triggers.is_empty() {
            prompt.answer(Answer::text("OK"));
        } else {
            decided += triggers.len();
            prompt.call("ignore", json!({"triggers": triggers, "reason": "words"}));
        }
    }
    bed.settles().await;
    assert_eq!(bed.dispositions().await, ["ignored", "parked", "ignored"]);
}

#[tokio::test]
async fn one_passing_rejection_loses_no_context() {
    let bed = Bed::start().await;
    let (_, _, prompt) = bed.dispatched().await;
    prompt.run("echo precious");
    bed.model.worker().await.answer(Answer::status(404, "no route"));
    bed.model.worker().await.saying("the word OK").answer(Answer::text("OK"));
    drop(bed.model.worker().await.saying("[exit 0]\nprecious"));
}

#[tokio::test]
async fn edited_instructions_reach_a_worker_that_keeps_its_context() {
    let bed = Bed::with(|spec| spec["models"]["default"]["protocol"] = json!("AnthropicMessages")).await;
    let (_, _, prompt) = bed.dispatched().await;
    bed.configure(|spec| {
        spec["models"]["default"]["protocol"] = json!("AnthropicMessages");
        spec["workers"] = json!({"instructions": "Write in French."});
    })
    .await;
    prompt.run("echo kept");
    assert!(bed.model.worker().await.saying("kept").system.contains("Write in French."));
}

#[tokio::test]
async fn a_request_that_is_always_refused_waits_for_its_settings_to_be_fixed() {
    let bed = Bed::start().await;
    bed.open_issue("maintainer", "@agent fix it").await;
    for _ in 0..2 {
        bed.model.router().await.answer(Answer::status(400, "no such model"));
    }
    assert!(bed.held("ModelRequestRejected").await.contains("no such model"));
    assert_eq!(bed.dispositions().await, ["undecided"]);
}

#[tokio::test]
async fn a_session_goes_on_with_another_protocol() {
    let bed = Bed::start().await;
    let (_, _, prompt) = bed.dispatched().await;
    bed.configure(|spec| spec["models"]["default"]["protocol"] = json!("AnthropicMessages")).await;
    prompt.run("echo same log");
    let prompt = bed.model.worker().await.saying("same log");
    assert_eq!((prompt.protocol, prompt.turn()), (Protocol::AnthropicMessages, 1));
}
