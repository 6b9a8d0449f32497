use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;
use superagent_scenarios::{Team, WEBHOOK_SECRET};
use superagent_test_forges::{Inline, Receiver, ReviewState, Webhook, until};
use superagent_test_models::Answer;

fn commit(price: u32) -> Answer {
    Answer::call(
        "run",
        json!({"command": format!("echo {price} > price.txt && git commit -qam 'Charge {price}' && git push")}),
    )
}

#[tokio::test]
async fn an_issue_becomes_a_reviewed_pull_request() {
    let team = Team::start("story").await;
    let (maintainer, repository) = (&team.maintainer, &team.repository);
    let issue = team.ask("it should be 10").await;
    team.model.router().await.saying("it should be 10").dispatch("Fix the price");
    let opening = commit(10).and("open_pull_request", json!({"title": "Charge 10", "body": "Fixes #1"}));
    team.model.worker().await.saying("it should be 10").answer(opening);
    team.model.worker().await.saying("#2 is open").rest("Waiting for a review");
    let worker = team.phase("workers", "Waiting").await;
    let table = team.kubectl(&["get", "workers"]).await;
    for cell in ["PHASE", "TOKENS", "Waiting", "Fix the price", "Waiting for a review", "/pulls/2"] {
        assert!(table.contains(cell), "{table}");
    }
    team.find("threadsubscriptions", "follows the pull request", |found| {
        found["spec"]["thread"]["key"] == format!("{repository}#2")
    })
    .await;

    let inline = [Inline { path: "price.txt", line: 1, body: "Make it 11." }];
    maintainer.review(repository, 2, ReviewState::RequestChanges, "Nearly.", &inline).await.unwrap();
    team.model.worker().await.saying("Nearly.").saying("Make it 11.").answer(commit(11));
    team.model.worker().await.saying("[exit 0]").rest("Pushed the change");
    let commits = until("Gitea lists both commits", async || {
        maintainer.commits(repository, 2).await.ok().filter(|all| all.len() == 2)
    })
    .await;

    // Gitea names only the commit, so the push's own webhook must have come first.
    let pushed = format!("kind=Pushed scope={repository}");

    until("the push is known", async || {
        superagent_scenarios::system::operator_log().await.ok().filter(|log| log.contains(&pushed))
    })
    .await;
    team.find("workers", "rests", |worker| worker["status"]["progress"] == "Pushed the change").await;
    maintainer.set_status(repository, &commits[1].sha, "lint", "failure", "flaky runner").await.unwrap();
    team.model.worker().await.saying("flaky runner").rest("The failure is not ours");
    team.find("workers", "rests", |worker| worker["status"]["progress"] == "The failure is not ours").await;

    maintainer.merge(repository, 2).await.unwrap();
    let name = worker["metadata"]["name"].as_str().unwrap();
    let mut prompt = team.model.worker().await;
    // The merge also closes the issue, and the two events may come apart.
    while !(prompt.transcript().contains("kind=merged") && prompt.transcript().contains("kind=closed")) {
        prompt.rest("Closing");
        prompt = team.model.worker().await;
    }
    prompt.report("done", "Merged");
    team.kubectl(&["wait", "--for=condition=Complete", "--timeout=120s", &format!("worker/{name}")]).await;

    assert_eq!(maintainer.read_file(repository, "main", "price.txt").await.unwrap(), "11\n");
    assert_eq!(team.model.calls().0, 1, "only the issue needs the Router");
    assert!(maintainer.comments(repository, issue).await.unwrap().is_empty());
    assert!(team.logged(name, "git push").await.contains("Charge 11"));
}

#[tokio::test]
async fn five_events_on_one_pull_request_make_one_worker_and_a_redelivery_makes_nothing() {
    let team = Team::start("burst").await;
    let (maintainer, repository) = (&team.maintainer, &team.repository);
    maintainer.push(repository, "feature", "Try 12", &[("price.txt", "12\n")]).await.unwrap();
    let number = maintainer.open_pull_request(repository, "feature", "Try 12", "").await.unwrap();
    let mut copies = Receiver::start().unwrap();
    team.gitea.add_webhook(repository, copies.url(), WEBHOOK_SECRET).await.unwrap();

    let wishes: Vec<String> = (1..=5).map(|n| format!("@{} wish {n}", team.agent.login)).collect();
    let started = Instant::now();
    join_all(wishes.iter().map(|wish| team.comment(number, wish))).await;
    println!("five comments were posted within {:?}", started.elapsed());
    team.model.router().await.dispatch("Grant five wishes");
    loop {
        let prompt = team.model.worker().await;
        if wishes.iter().all(|wish| prompt.transcript().matches(wish).count() == 1) {
            break prompt.rest("Saw all five");
        }
        prompt.rest("Saw some");
    }
    team.find("workers", "rests", |worker| worker["status"]["progress"] == "Saw all five").await;

    let calls = team.model.calls();
    let mut redelivered = 0;
    while redelivered < 5 {
        let copy = copies.next().await.unwrap();
        if copy.headers["x-gitea-event"] == "issue_comment" {
            assert_eq!(copy.send(&team.hook_url).await.unwrap(), 200, "a new event would get 202");
            redelivered += 1;
        }
    }
    team.comment(number, "the last word").await;
    assert!(!team.model.worker().await.saying("the last word").news().contains("wish"));
    assert_eq!((team.model.calls(), team.get("workers").await.len()), ((1, calls.1 + 1), 1));
}

#[tokio::test]
async fn a_message_reaches_the_model_during_a_long_command_which_runs_on() {
    let team = Team::start("duplex").await;
    let issue = team.ask("build it").await;
    team.model.router().await.dispatch("Build");
    team.model.worker().await.run("echo building; sleep 600");
    let worker = team.find("workers", "has a pod", |worker| worker["status"]["pod"].is_string()).await;
    team.logged(worker["metadata"]["name"].as_str().unwrap(), " building").await;

    // The first finds the call still waiting for the command, and the later ones find the Worker at rest.
    for n in 1..=5 {
        let (message, sent) = (format!("message {n}"), Instant::now());
        team.comment(issue, &message).await;
        let mut prompt = team.model.worker().await;
        while !prompt.news().contains(&message) {
            prompt.rest("Building");
            prompt = team.model.worker().await;
        }
        println!("{message} reached the model {:?} after it was posted to Gitea", prompt.received - sent);
        prompt.rest(&message);
        team.find("workers", "rests", |worker| worker["status"]["progress"] == *message).await;
    }
    let pod = worker["status"]["pod"].as_str().unwrap();
    assert!(
        team.kubectl(&["exec", pod, "--", "pgrep", "--list-full", "--exact", "sleep"])
            .await
            .contains("sleep 600")
    );
}

#[tokio::test]
async fn the_service_refuses_bad_deliveries() {
    let team = Team::start("hooks").await;
    let issues = Webhook::new("issues", json!({"action": "teleported"}));
    for (request, status) in [
        (issues.signed("another secret"), 401),
        (issues.signed_with_body(WEBHOOK_SECRET, b"{".to_vec()), 400),
        (issues.signed_with_body(WEBHOOK_SECRET, vec![b' '; 26 * 1024 * 1024]), 413),
        (issues.signed(WEBHOOK_SECRET), 200),
        (Webhook::new("sponsorship", json!({})).signed(WEBHOOK_SECRET), 200),
    ] {
        assert_eq!(request.send(&team.hook_url).await.unwrap(), status);
    }
    assert_eq!(issues.send(&format!("{}-typo", team.hook_url), WEBHOOK_SECRET).await.unwrap(), 404);
}
