use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::{Bed, REPOSITORY, until};
use superagent_test_forges::{Fault, Inline, ReviewState};
use superagent_test_models::{Answer, Prompt};

const COMMIT: &str = "date +%N >> README.md && git commit -qam Fix && git push";

fn open_pull_request(prompt: Prompt) {
    prompt.answer(
        Answer::call("run", json!({"command": COMMIT}))
            .and("open_pull_request", json!({"title": "Fix", "body": "Fixes #1"})),
    );
}

#[tokio::test]
async fn an_issue_becomes_a_reviewed_and_merged_pull_request_with_one_router_call() {
    let bed = Bed::with(|spec| {
        spec["models"]["worker"] = spec["models"]["default"].clone();
        spec["models"]["worker"]["protocol"] = json!("AnthropicMessages");
    })
    .await;
    let (issue, worker, prompt) = bed.dispatched().await;
    open_pull_request(prompt);
    bed.model.worker().await.saying("Pull request acme/shop#2 is open").rest("In review.");
    assert!(bed.rests(&worker, Phase::Waiting).await.pull_request.unwrap().ends_with("/2"));

    let github = &bed.github;
    for silent in [
        github.pull_request_event(REPOSITORY, 2, "agent", "opened"),
        github.check_run(REPOSITORY, 2, "test", "success"),
        github.review(REPOSITORY, 2, "maintainer", ReviewState::Approve, ""),
    ] {
        assert_eq!(bed.deliver(&silent.unwrap()).await["disposition"], "filtered");
    }
    let inline = Inline { path: "README.md", line: 1, body: "Say more." };
    for told in ["Add a test.", "README.md:1", "kind=ci-failed"] {
        let event = match told {
            "Add a test." => github.review(REPOSITORY, 2, "maintainer", ReviewState::RequestChanges, told),
            "README.md:1" => github.review_comment(REPOSITORY, 2, "maintainer", inline),
            _ => github.check_run(REPOSITORY, 2, "lint", "failure"),
        };
        bed.deliver(&event.unwrap()).await;
        let answer = Answer::call("run", json!({"command": COMMIT}))
            .and("report", json!({"state": "waiting", "text": "Pushed.", "quiet": true}));
        bed.model.worker().await.saying(told).answer(answer);
        bed.rests(&worker, Phase::Waiting).await;
    }
    bed.deliver(&github.close_pull_request(REPOSITORY, 2, "maintainer", true).unwrap()).await;
    bed.model.worker().await.saying("kind=merged").report("done", "Merged.");
    bed.settles().await;

    let ahead =
        github.git(REPOSITORY, &["rev-list", "--count", &format!("main..superagent/{}/work", worker.id)]);
    assert_eq!(ahead.unwrap().trim(), "4");
    assert_eq!((bed.model.calls().0, bed.said(issue).len(), bed.said(2).len()), (1, 0, 0));
    assert_eq!(bed.model.server.rejections(), [""; 0]);
}

#[tokio::test]
async fn a_review_that_comes_before_the_forges_reply_finds_the_worker_by_its_branch() {
    let bed = Bed::start().await;
    let (_, worker, prompt) = bed.dispatched().await;
    bed.github.inject(Fault::DropReply);
    open_pull_request(prompt);
    until("the pull request exists", async || bed.github.pull_requests(REPOSITORY).unwrap().pop()).await;
    let review =
        bed.github.review(REPOSITORY, 2, "maintainer", ReviewState::RequestChanges, "Quick review.").unwrap();
    assert_eq!(bed.deliver(&review).await["disposition"], "delivered");
    bed.model.worker().await.saying("Quick review.").rest("In review.");

    sqlx::query("update outbox set due_at = now()").execute(&bed.sql).await.unwrap();
    bed.settles().await;
    assert_eq!(bed.github.pull_requests(REPOSITORY).unwrap().len(), 1);
    assert_eq!(bed.store().threads_of(&worker.id).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_comment_whose_reply_was_lost_is_not_repeated_and_keeps_its_order() {
    let bed = Bed::start().await;
    let (number, _, prompt) = bed.dispatched().await;
    bed.github.inject(Fault::DropReply);
    prompt.answer(Answer::call("comment", json!({"text": "one"})).and("comment", json!({"text": "two"})));
    bed.model.worker().await.rest("Said both.");
    until("the send is unsure", async || {
        bed.column("select outcome from outbox where outcome is not null").await.pop()
    })
    .await;
    assert_eq!(bed.said(number).len(), 1);

    sqlx::query("update outbox set due_at = now()").execute(&bed.sql).await.unwrap();
    bed.settles().await;
    assert!(matches!(&bed.said(number)[..], [one, two] if one.starts_with("one") && two.starts_with("two")));
}

#[tokio::test]
async fn a_pull_request_that_cannot_open_and_a_forbidden_push_are_told() {
    let bed = Bed::start().await;
    let (_, _, prompt) = bed.dispatched().await;
    let answer = Answer::call("open_pull_request", json!({"title": "Fix", "body": "Never pushed."}));
    prompt.answer(answer.and("report", json!({"state": "done", "text": "Opened."})));
    bed.model
        .worker()
        .await
        .saying("was not sent")
        .saying("Not recorded")
        .run(&format!("{COMMIT} origin HEAD:main"));
    drop(bed.model.worker().await.saying("remote rejected"));
    assert!(bed.store().router_health(&bed.router).await.unwrap().send_failure.is_some());
    assert_eq!(bed.github.read_file(REPOSITORY, "main", "README.md").unwrap(), "A shop.\n");
}

#[tokio::test]
async fn a_duplicate_from_a_sender_that_was_overtaken_is_deleted() {
    let bed = Bed::start().await;
    let (number, _, prompt) = bed.dispatched().await;
    bed.github.inject(Fault::Overtaken);
    prompt.report("done", "Once.");
    until("the first attempt hangs", async || (bed.github.faults_left() == 0).then_some(())).await;
    sqlx::query("update outbox set due_at = now()").execute(&bed.sql).await.unwrap();
    let repaired = || bed.github.requests().iter().any(|request| request.starts_with("DELETE"));
    until("one copy is left", async || (repaired() && bed.said(number).len() == 1).then_some(())).await;
}
