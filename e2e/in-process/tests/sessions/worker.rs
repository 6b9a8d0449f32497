use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::{Bed, REPOSITORY};
use superagent_test_models::Answer;

#[tokio::test]
async fn an_answer_is_posted_once_and_a_later_message_resumes_the_worker() {
    let bed = Bed::start().await;
    let (number, worker, prompt) = bed.dispatched().await;
    prompt.answer(
        Answer::call("comment", json!({"text": "It is the cache."}))
            .and("report", json!({"state": "done", "text": "Told them."})),
    );
    bed.rests(&worker, Phase::Succeeded).await;

    assert_eq!(bed.comment(number, "maintainer", "which cache?").await, "delivered");
    let prompt = bed.model.worker().await.saying("which cache?");
    assert!(prompt.transcript().contains("please fix it"), "it keeps its context");
    prompt.report("question", "Do you mean in production?");
    bed.rests(&worker, Phase::NeedsInput).await;
    bed.comment(number, "maintainer", "yes").await;
    bed.model.worker().await.report("done", "The page cache.");
    bed.settles().await;
    let said: Vec<String> = bed.said(number).iter().map(|text| text.lines().next().unwrap().into()).collect();
    assert_eq!(said, ["It is the cache.", "Do you mean in production?", "The page cache."]);
    assert_eq!(bed.model.calls().0, 1);
}

#[tokio::test]
async fn a_worker_cannot_end_over_an_unread_message_or_a_failed_call() {
    let bed = Bed::start().await;
    let (number, _, prompt) = bed.dispatched().await;
    bed.comment(number, "maintainer", "one more thing").await;
    prompt.report("done", "All done.");
    let prompt = bed.model.worker().await.saying("Not recorded").saying("one more thing");
    prompt.answer(
        Answer::call("report", json!({"state": "done", "text": "Pushed."}))
            .and("run", json!({"command": "false"}))
            .and("comment", json!({"text": "Pushed!"})),
    );
    bed.model.worker().await.saying("Not sent").saying("Not recorded").rest("Hm.");
    bed.settles().await;
    assert!(bed.said(number).is_empty());
}

#[tokio::test]
async fn a_model_that_will_not_use_tools_is_corrected_and_then_fails_aloud() {
    let bed = Bed::start().await;
    let (number, worker, prompt) = bed.dispatched().await;
    prompt.answer(Answer::text("Let me think."));
    bed.model
        .worker()
        .await
        .saying("Nobody reads plain text")
        .answer(Answer::truncated_call("run", "{\"command\": \"touch cut"));
    bed.model.worker().await.saying("cut off at the output limit").call("bash", json!({}));
    bed.model.worker().await.saying("There is no tool \"bash\"").call("run", json!({"cmd": "ls"}));
    bed.model.worker().await.saying("missing field `command`").answer(Answer::text("The answer is 42."));
    bed.rests(&worker, Phase::Failed).await;
    bed.settles().await;
    assert!(matches!(&bed.said(number)[..], [notice] if notice.contains("The answer is 42.")));
    assert_eq!(bed.model.server.rejections(), [""; 0]);

    bed.comment(number, "maintainer", "try again").await;
    drop(bed.model.worker().await.saying("try again"));
}

#[tokio::test]
async fn work_queues_at_capacity_and_starts_in_order() {
    let bed = Bed::with(|spec| spec["workers"] = json!({"maxActive": 1})).await;
    for name in ["first", "second", "third"] {
        bed.apply_worker(name).await;
    }
    for (started, name) in ["first", "second", "third"].into_iter().enumerate() {
        let prompt = bed.model.worker().await.saying(name);
        if name != "third" {
            bed.held("AtCapacity").await;
        }
        assert_eq!(bed.model.calls().1, started + 1);
        prompt.report("done", "Done.");
    }
}

#[tokio::test]
async fn bots_stop_causing_turns_until_a_person_speaks() {
    let bed =
        Bed::with(|spec| spec["sources"][0]["allow"] = json!({"users": ["lint[bot]"], "writers": true}))
            .await;
    bed.github.grant(REPOSITORY, "lint[bot]", superagent_test_forges::Access::Read).unwrap();
    let (number, worker, prompt) = bed.dispatched().await;
    prompt.rest("Resting.");
    for _ in 0..5 {
        bed.rests(&worker, Phase::Waiting).await;
        assert_eq!(bed.comment(number, "lint[bot]", "again").await, "delivered");
        bed.model.worker().await.rest("Resting.");
    }
    assert_eq!(bed.comment(number, "lint[bot]", "again").await, "filtered");
    bed.comment(number, "maintainer", "go on").await;
    assert_eq!(bed.comment(number, "lint[bot]", "again").await, "delivered");
}

#[tokio::test]
async fn an_answer_is_not_lost_behind_an_earlier_comment() {
    let bed = Bed::start().await;
    let (number, worker, prompt) = bed.dispatched().await;
    bed.comment(number, "maintainer", "and why?").await;
    prompt.call("comment", json!({"text": "First."}));
    bed.model.worker().await.saying("and why?").report("waiting", "Second.");
    bed.rests(&worker, Phase::Waiting).await;

    bed.comment(number, "maintainer", "dig deeper").await;
    bed.model.worker().await.call("comment", json!({"text": "Third."}));
    bed.model.worker().await.run("true");
    bed.model.worker().await.report("done", "Fourth.");
    bed.rests(&worker, Phase::Succeeded).await;

    bed.comment(number, "maintainer", "thanks").await;
    bed.model.worker().await.call("report", json!({"state": "done", "text": "Fifth.", "quiet": true}));
    bed.settles().await;
    let said: Vec<String> = bed.said(number).iter().map(|text| text.lines().next().unwrap().into()).collect();
    assert_eq!(said, ["First.", "Second.", "Third.", "Fourth."]);
}

#[tokio::test]
async fn a_worker_past_its_budget_gives_its_place_to_the_next() {
    let bed = Bed::with(|spec| {
        spec["workers"] = json!({"maxActive": 1});
        spec["budget"] = json!({"tokensPerWorker": 10});
    })
    .await;
    bed.apply_worker("spent").await;
    let prompt = bed.model.worker().await;
    bed.apply_worker("next").await;
    prompt.report("progress", "Spending.");
    drop(bed.model.worker().await.saying("next"));
}
