//! Messages that do not address the agent.

use std::io::Write;

use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::{REPOSITORY, registry, until};
use superagent_store::Worker;
use superagent_test_chats::{Chat, Saying, Slack};
use superagent_test_models::{Answer, Prompt};

use crate::room::Room;

const CHECK: &str = "grep -c fixed README.md";

async fn speculating() -> (Room<Slack>, String, Worker, Prompt) {
    let room = Room::<Slack>::start().await;
    room.edit(|spec| (spec["proactivity"], spec["batchAfter"]) = (json!("Auto"), json!("0s"))).await;
    let thread = room.chat.say(room.by(&room.ann, "the checkout crashes again")).await;
    room.model.router().await.dispatch("Checkout crash");
    let (worker, prompt) = room.first_turn().await;
    assert!(prompt.system.contains("fix it in silence"));
    room.start_pod(&worker).await;
    (room, thread, worker, prompt)
}

#[tokio::test]
async fn observe_looks_at_a_batch_once_records_what_it_would_take_and_holds_up_no_request() {
    let room = Room::<Slack>::start().await;
    for text in ["lunch?", "the checkout crashes", "nice weather"] {
        room.chat.say(room.by(&room.ann, text)).await;
    }
    assert_eq!(room.dispositions().await, ["batched"; 3]);
    assert_eq!(room.model.calls(), (0, 0));
    sqlx::query("update triggers set received_at = now() - interval '2 minutes'")
        .execute(&room.sql)
        .await
        .unwrap();
    let batch = room.model.router().await.saying("lunch?").saying("nice weather");
    assert!(!batch.offers("reply"));

    let (_, _, _working) = room.taken().await;
    let bug = batch.to_decide().remove(1);
    batch.call("dispatch", json!({"triggers": [bug], "title": "Checkout crash", "task": "Reproduce it."}));
    until("the batch is decided", async || {
        (room.dispositions().await == ["ignored", "observed", "ignored", "dispatched"]).then_some(())
    })
    .await;
    assert_eq!(
        room.column("select reason from triggers where disposition = 'observed'").await,
        ["it would have been taken on: Checkout crash"]
    );
    assert_eq!((room.model.calls(), room.chat.posts().len()), ((2, 1), 0));
}

#[tokio::test]
async fn a_speculative_worker_that_finds_nothing_leaves_no_trace_whatever_its_model_tries() {
    let (room, thread, worker, mut prompt) = speculating().await;
    let issue = room.open_issue("maintainer", "the checkout crashes here too").await;
    let batch = room.model.router().await;
    let triggers = batch.to_decide();
    batch.call("forward", json!({"triggers": triggers, "worker": worker.id}));
    room.reply(&thread, &room.ben, "same here").await;
    until("it has both threads", async || {
        (room.store().threads_of(&worker.id).await.unwrap().len() == 2).then_some(())
    })
    .await;
    prompt.run("true");
    prompt = room.model.worker().await;
    while !prompt.transcript().contains("[exit 0]") {
        prompt.rest("Waiting for the clone.");
        prompt = room.model.worker().await;
    }
    for (tool, arguments, refusal) in [
        (
            "run",
            json!({"command": "git commit -q --allow-empty -m Guess && git push"}),
            "before it has called deliver",
        ),
        ("open_pull_request", json!({"title": "Guess", "body": "A guess."}), "you are speculative"),
        ("comment", json!({"text": "Looking."}), "you are speculative"),
        ("report", json!({"state": "question", "text": "How?"}), "nobody can hear"),
        ("report", json!({"state": "done", "text": "Fixed!", "answer": true}), "nobody can hear"),
        ("deliver", json!({"command": "true"}), "No evidence"),
        ("deliver", json!({"command": "never run"}), "No evidence"),
    ] {
        prompt.call(tool, arguments);
        prompt = room.model.worker().await.saying(refusal);
    }
    let status = room.ask(&room.ann, "status").await;
    room.hears(&status, "Nothing is under way").await;
    // Its model breaks down, which is otherwise told to the thread.
    for _ in 0..4 {
        prompt.answer(Answer::text("I give up."));
        prompt = room.model.worker().await;
    }
    prompt.answer(Answer::text("I give up."));
    room.rests(&worker, Phase::Discarded).await;
    room.settles().await;

    assert_eq!((room.chat.posts().len(), room.chat.reactions().len(), room.said(issue).len()), (1, 0, 0));
    assert_eq!(room.github.git(REPOSITORY, &["branch", "--format=%(refname:short)"]).unwrap().trim(), "main");
    assert!(room.github.pull_requests(REPOSITORY).unwrap().is_empty());
    let health = room.store().router_health(&room.router).await.unwrap();
    assert!(health.today.tokens == 0 && health.speculative_today.tokens > 0);
    room.ask(&room.ann, "any news?").await;
    assert!(!room.model.router().await.transcript().contains("Checkout crash"));
}

#[tokio::test]
async fn one_that_finds_a_fix_delivers_a_pull_request_with_the_runs_from_before_and_after() {
    let (room, thread, _, prompt) = speculating().await;
    prompt.run(CHECK);
    room.model.worker().await.saying("[exit 1]").call("deliver", json!({"command": CHECK}));
    room.model.worker().await.saying("No evidence").run("echo fixed >> README.md && git commit -qam Fix");
    room.model.worker().await.run(CHECK);
    let deliver =
        Answer::call("deliver", json!({"command": CHECK})).and("run", json!({"command": "git push -q"}));
    room.model
        .worker()
        .await
        .answer(deliver.and("open_pull_request", json!({"title": "Fix the crash", "body": "It crashed."})));
    room.model.worker().await.saying("is open").report("waiting", "I have a fix for this.");
    room.hears(&thread, "I have a fix").await;
    let body = room.github.pull_requests(REPOSITORY).unwrap().remove(0).body;
    assert!(
        body.contains(CHECK)
            && body.contains("Before (exit 1):\n\n```\n0\n```\n\nAfter (exit 0):\n\n```\n1\n```"),
        "{body}"
    );
}

#[tokio::test]
async fn a_request_in_its_thread_goes_to_the_router_and_replaces_it() {
    let (room, thread, worker, thinking) = speculating().await;
    room.chat
        .say(Saying { thread: Some(&thread), to_agent: true, ..room.by(&room.ann, "please fix that") })
        .await;
    room.model.router().await.saying("please fix that").dispatch("Fix it");
    thinking.abandoned().await;
    room.rests(&worker, Phase::Discarded).await;
    assert!(!room.model.worker().await.saying("crashes again").offers("deliver"));
}

#[tokio::test]
async fn speculation_has_its_own_budget_and_never_spends_the_teams() {
    let (room, _, worker, prompt) = speculating().await;
    room.edit(|spec| spec["budget"] = json!({"speculativeTokensPerDay": 1})).await;
    prompt.report("progress", "Looking.");
    assert!(room.held("DailyBudgetExhausted").await.contains("speculativeTokensPerDay"));
    drop(room.taken().await);
    room.edit(|spec| spec["budget"] = json!({"tokensPerSpeculation": 1})).await;
    room.rests(&worker, Phase::Discarded).await;
}

#[tokio::test]
async fn it_reaches_a_listed_registry_through_the_operator_and_no_other() {
    let (room, _, _, prompt) = speculating().await;
    let unlisted = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let fetch = |server: &std::net::TcpListener| {
        format!(
            "curl -sS --noproxy '' --proxytunnel --proxy \"$HTTPS_PROXY\" http://{}",
            server.local_addr().unwrap()
        )
    };
    std::thread::spawn(|| {
        let mut client = registry().accept().unwrap().0;
        client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\na package").unwrap();
        std::io::copy(&mut client, &mut std::io::sink())
    });
    prompt.run(&fetch(registry()));
    room.model.worker().await.saying("[exit 0]\na package").run(&fetch(&unlisted));
    drop(room.model.worker().await.saying("403"));
}

#[tokio::test]
async fn a_bystanders_report_joins_the_teams_worker_and_takes_no_question_from_whoever_asked() {
    let room = Room::<Slack>::start().await;
    room.edit(|spec| (spec["proactivity"], spec["batchAfter"]) = (json!("Auto"), json!("0s"))).await;
    room.chat.say(room.by(&room.ben, "lunch?")).await;
    room.model.router().await.answer(Answer::text("none"));
    let (thread, worker, prompt) = room.taken().await;
    prompt.rest("Looking.");
    room.chat.say(room.by(&room.ben, "the checkout fails for me")).await;
    let batch = room.model.router().await.saying(worker.id.as_str());
    let triggers = batch.to_decide();
    batch.call("forward", json!({"triggers": triggers, "worker": worker.id}));
    room.model.worker().await.saying("fails for me").report("question", "Which currency?");
    assert_eq!(room.hears(&thread, "Which currency?").await.notified, [&*room.ann]);
}
