use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::Bed;
use superagent_test_models::{Answer, Prompt};

fn spawn(prompt: Prompt, task: &str) {
    prompt.call("spawn", json!({"task": task}));
}

#[tokio::test]
async fn subagents_work_at_once_in_the_workers_checkout_and_only_their_answers_come_back() {
    let bed = Bed::start().await;
    let (issue, _, prompt) = bed.dispatched().await;
    prompt
        .answer(Answer::call("spawn", json!({"task": "Part one"})).and("spawn", json!({"task": "Part two"})));
    for child in [bed.model.worker().await, bed.model.worker().await] {
        assert!(child.is_subagents() && !child.transcript().contains("please fix it"));
        let run = Answer::call("run", json!({"command": "echo noise; echo done >> parts"}));
        child.answer(run.and("comment", json!({"text": "Hello"})).and("spawn", json!({"task": "More"})));
    }
    for child in [bed.model.worker().await, bed.model.worker().await] {
        assert_eq!(child.news().matches("There is no tool").count(), 2);
        let part = if child.transcript().contains("Part one") { "First" } else { "Second" };
        child.saying("noise").answer(Answer::text(format!("{part} is done.")));
    }
    let prompt =
        bed.model.worker().await.saying("n0 answers:\nFirst is done.").saying("n1 answers:\nSecond is done.");
    assert!(!prompt.transcript().contains("noise") && bed.said(issue).is_empty());

    let first = prompt.ids("agt_").remove(0);
    prompt.answer(
        Answer::call("spawn", json!({"agent": first, "task": "And why?"}))
            .and("run", json!({"command": "cat parts"})),
    );
    let child = bed.model.worker().await.saying("And why?");
    assert!(child.transcript().contains("Part one"));
    child.answer(Answer::text("Because."));
    drop(bed.model.worker().await.saying("Because.").saying("done\ndone"));
}

#[tokio::test]
async fn a_subagent_keeps_no_message_waiting_and_goes_on_after_a_crash() {
    let mut bed = Bed::start().await;
    let (issue, worker, prompt) = bed.dispatched().await;
    prompt
        .answer(Answer::call("spawn", json!({"task": "Build it"})).and("comment", json!({"text": "Built."})));
    bed.model.worker().await.run("echo ran >> runs; until [ -e go ]; do sleep 0.01; done; cat runs");
    bed.file(&worker, "runs").await;
    bed.comment(issue, "maintainer", "How is it going?").await;
    let prompt =
        bed.model.worker().await.saying("has paused").saying("was put off").saying("How is it going?");
    let agent = prompt.ids("agt_").remove(0);
    prompt.call("spawn", json!({"agent": agent}));
    let attached = "select id from jobs where not detached";
    superagent_in_process::until("it waits again", async || bed.column(attached).await.pop()).await;

    bed.crash().await;
    std::fs::write(bed.workspace(&worker).join("repo/go"), "").unwrap();
    let thinking = bed.model.worker().await;
    assert_eq!((thinking.is_subagents(), &*thinking.news()), (true, "[exit 0]\nran"));
    bed.comment(issue, "maintainer", "And now?").await;
    thinking.abandoned().await;
    drop(bed.model.worker().await.saying("has paused").saying("And now?"));
}

#[tokio::test]
async fn a_subagent_spends_its_workers_budget_and_stops_with_it() {
    let bed = Bed::with(|spec| spec["budget"] = json!({"tokensPerWorker": 30_000})).await;
    let (_, worker, prompt) = bed.dispatched().await;
    spawn(prompt, "Think hard");
    bed.model
        .worker()
        .await
        .answer(Answer::call("run", json!({"command": "echo spent"})).usage(30_000, 0, 1));
    bed.held("WorkerBudgetExhausted").await;
    assert_eq!(bed.model.calls().1, 2);

    bed.configure(|_| {}).await;
    let thinking = bed.model.worker().await.saying("spent");
    assert!(thinking.is_subagents());
    bed.store().stop_worker(&worker, "Enough.").await.unwrap();
    thinking.abandoned().await;
    bed.rests(&worker, Phase::Stopped).await;
}
