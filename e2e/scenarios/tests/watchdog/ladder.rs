use serde_json::{Value, json};
use superagent_scenarios::Team;
use superagent_test_forges::until;
use superagent_test_models::{Answer, Prompt};

/// The reasons of the watchdog's Events in the team's namespace, in order.
pub async fn events(team: &Team) -> Vec<String> {
    let mut events = team.get("events.events.k8s.io").await;
    events.retain(|event| event["reportingController"] == "superagent-watchdog");
    events.sort_by_key(|event| event["eventTime"].to_string());
    events.iter().map(|event| event["reason"].as_str().unwrap().to_owned()).collect()
}

/// Answers every request at once with the same call, until the Worker is paused. Gives what it was told on the way.
pub async fn loop_until_paused(team: &Team, mut prompt: Prompt) -> Vec<String> {
    let (mut told, mut paused) = (Vec::new(), std::pin::pin!(team.condition("workers", "Ready", "Stuck")));
    loop {
        told.push(prompt.news());
        if prompt.asks_for_notes() {
            prompt.answer(Answer::text("I keep looking at the date."))
        } else {
            prompt.run("date -Is; cat kept")
        }
        prompt = tokio::select! {
            biased;
            prompt = team.model.worker() => prompt,
            _ = &mut paused => return told,
        };
    }
}

#[tokio::test]
async fn a_fast_loop_is_nudged_restarted_and_paused_and_a_reply_resumes_it() {
    let team = Team::start("loop").await;
    let issue = team.ask("fix it").await;
    team.model.router().await.dispatch("Fix the price");
    team.model.worker().await.run("echo precious > kept");
    let told = loop_until_paused(&team, team.model.worker().await).await;
    let calls = team.model.calls().1;
    println!("paused after {calls} model calls");
    assert!(calls <= 40);
    let position = |text: &str| {
        told.iter().position(|told| told.contains(text)).unwrap_or_else(|| panic!("{text}: {told:#?}"))
    };
    let (nudged, restarted) = (position("gave the same result"), position("Your context was replaced"));
    assert!(
        nudged < restarted
            && told[restarted].contains("I keep looking at the date.")
            && told[restarted].contains("fix it")
    );
    assert!(team.condition("workers", "Progressing", "Paused").await.starts_with("Repeating: `run date"));
    let worker = team.phase("workers", "NeedsInput").await;
    until("each step has its Event", async || {
        (events(&team).await == ["Nudged", "Restarted", "Paused"]).then_some(())
    })
    .await;

    let name = worker["metadata"]["name"].as_str().unwrap();
    let owners: Value = serde_json::from_str(
        &team.kubectl(&["get", "worker", name, "--show-managed-fields", "--output=json"]).await,
    )
    .unwrap();
    let owns = |fields: &&Value| fields["fieldsV1"].to_string().contains("Progressing");
    let owners = Vec::from_iter(
        owners["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .iter()
            .filter(owns)
            .map(|fields| &fields["manager"]),
    );
    assert_eq!(owners, ["superagent-watchdog"]);

    team.comment(issue, "Try the other file.").await;
    team.model.worker().await.saying("Try the other file.").run("cat kept");
    team.condition("workers", "Progressing", "Watched").await;
    let mut prompt = team.model.worker().await;
    while !prompt.news().contains("precious") {
        prompt.rest("Waiting.");
        prompt = team.model.worker().await;
    }
    prompt.report("done", "Done.");
    let said = async || {
        let comments = team.maintainer.comments(&team.repository, issue).await.unwrap();
        let said = Vec::from_iter(
            comments
                .into_iter()
                .filter(|comment| comment.author == team.agent.login)
                .map(|comment| comment.body),
        );
        said.last()?.starts_with("Done.").then_some(said)
    };
    let said = until("it has answered", said).await;
    assert!(said.len() == 2 && said[0].starts_with("I have paused this"), "{said:?}");
}

/// Takes steps that no rule minds, until the watchdog's model is asked. Gives both waiting requests.
pub async fn step_until_judged(team: &Team, mut prompt: Prompt, topic: &str) -> (Prompt, Prompt) {
    for n in 'a'..='t' {
        prompt.call("write", json!({"path": format!("{topic}-{n}.txt"), "content": topic}));
        prompt = team.model.worker().await;
    }
    (prompt, team.model.watchdog().await)
}

#[tokio::test]
async fn a_drifting_worker_is_steered_back_and_a_waiting_one_costs_no_call() {
    let team = Team::start("drift").await;
    team.apply_worker("patient", "Wait for the review").await;
    team.model.worker().await.rest("In review.");
    team.apply_worker("dreamer", "Fix the price").await;
    let (prompt, judge) = step_until_judged(&team, team.model.worker().await, "poem").await;
    let verdict = json!({"state": "off_course", "reason": "It writes poems, and price.txt is untouched."});
    judge.saying("<task>\nFix the price").saying("poem-t.txt").call("verdict", verdict);
    assert!(
        team.condition("worker/dreamer", "Progressing", "Nudged")
            .await
            .starts_with("OffCourse: It writes poems")
    );
    prompt.call("read", json!({"path": "price.txt"}));

    let prompt = team.model.worker().await.saying("price.txt is untouched");
    let (_thinking, judge) = step_until_judged(&team, prompt, "price").await;
    assert!(!judge.transcript().contains("poem-s"), "steps that were acted on are no evidence");
    judge.call("verdict", json!({"state": "progressing", "reason": "It works on the price."}));
    team.condition("worker/dreamer", "Progressing", "Watched").await;

    team.condition("worker/patient", "Progressing", "Watched").await;
    let requests = team.model.server.requests();
    assert_eq!(
        requests.iter().filter(|request| request.transcript().contains("Wait for the review")).count(),
        1
    );
    assert_eq!(requests.iter().filter(|request| request.is_watchdogs()).count(), 2);
}

#[tokio::test]
async fn a_budget_warns_at_four_fifths() {
    let team = Team::start("warned").await;
    team.apply_router(|spec| spec["budget"] = json!({"tokensPerWorker": 100_000, "tokensPerDay": 100_000}))
        .await;
    team.condition("router/shop", "Ready", "Listening").await;
    team.apply_worker("spender", "Spend").await;
    team.model.worker().await.answer(Answer::call("search", json!({"query": "money"})).usage(80_000, 0, 1));
    let prompt = team.model.worker().await;
    assert!(
        team.condition("worker/spender", "BudgetLow", "BudgetNearlySpent").await.contains("tokensPerWorker")
    );
    assert!(team.condition("router/shop", "BudgetLow", "BudgetNearlySpent").await.contains("tokensPerDay"));
    prompt.answer(Answer::call("search", json!({"query": "more"})).usage(20_000, 0, 1));
    team.condition("worker/spender", "BudgetLow", "BudgetSpent").await;

    team.apply_router(|_| {}).await;
    assert_eq!(team.model.worker().await.transcript().matches("80% of your budget").count(), 1);
    team.find("worker/spender", "has room again", |worker| {
        !worker["status"].to_string().contains("BudgetLow")
    })
    .await;
    assert!(events(&team).await.contains(&"BudgetNearlySpent".into()));
}
