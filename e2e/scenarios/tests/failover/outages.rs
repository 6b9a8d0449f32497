use serde_json::json;
use superagent_scenarios::system::{self, POSTGRES_POD, fault};
use superagent_scenarios::{SYSTEM, Team, WEBHOOK_SECRET, kubectl};
use superagent_test_forges::{Receiver, until};

#[tokio::test]
async fn with_postgres_down_webhooks_get_503_and_afterwards_no_lease_is_lost() {
    let team = Team::alone("database").await;
    let issue = team.ask("fix it").await;
    team.model.router().await.dispatch("Fix");
    let thinking = team.model.worker().await;
    let mut copies = Receiver::start().unwrap();
    team.gitea.add_webhook(&team.repository, copies.url(), WEBHOOK_SECRET).await.unwrap();

    kubectl(SYSTEM, &["scale", "statefulset/superagent-postgres", "--replicas=0"]).await.unwrap();
    kubectl(SYSTEM, &["wait", "--for=delete", &format!("pod/{POSTGRES_POD}"), "--timeout=120s"])
        .await
        .unwrap();
    team.comment(issue, "said during the outage").await;
    let delivery = copies.next().await.unwrap();
    assert_eq!(delivery.send(&team.hook_url).await.unwrap(), 503);

    kubectl(SYSTEM, &["scale", "statefulset/superagent-postgres", "--replicas=1"]).await.unwrap();
    until("the redelivery is accepted", async || {
        delivery.send(&team.hook_url).await.ok().filter(|status| status.is_success())
    })
    .await;
    // The call that was under way all along still counts.
    thinking.run("echo still mine");
    let mut next = team.model.worker().await;
    assert_eq!(next.turn(), 1);
    while !next.transcript().contains("[exit 0]\nstill mine") {
        next.rest("Waiting for the pod");
        next = team.model.worker().await;
    }
    assert_eq!(next.transcript().matches("said during the outage").count(), 1);
}

/// Lets the API server go on even if the scenario fails.
struct Frozen;

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = std::process::Command::new("e2e/fault").args(["api-server", "CONT"]).status();
    }
}

#[tokio::test]
async fn with_the_api_server_down_a_running_worker_goes_on() {
    let team = Team::alone("apiless").await;
    let issue = team.ask("fix it").await;
    team.model.router().await.dispatch("Fix");
    team.model.worker().await.run("true");
    let prompt = team.model.worker().await;
    let pod = until("the pod is ready", async || {
        system::ready_pods(&team.namespace, "superagent.dev/worker").await.ok()?.pop()
    })
    .await;

    let frozen = Frozen;
    fault(&["api-server", "STOP"]).await.unwrap();
    assert!(kubectl(SYSTEM, &["get", "pods", "--request-timeout=1s"]).await.is_err());
    // Its daemon must reconnect too, with nobody to vouch for its token.
    prompt.run("sleep 0.5; echo 10 > price.txt");
    fault(&["cut", &pod.uid]).await.unwrap();
    let mut prompt = team.model.worker().await;
    while !prompt.news().contains("[exit 0]") {
        prompt.rest("Waiting for the command");
        prompt = team.model.worker().await;
    }
    prompt.run("git commit -qam 'Charge 10' && git push");
    team.model
        .worker()
        .await
        .saying("[exit 0]")
        .call("open_pull_request", json!({"title": "Charge 10", "body": "Fixes #1"}));
    team.model.worker().await.saying("#2 is open").rest("In review");
    team.comment(issue, "thanks").await;
    team.model.worker().await.saying("thanks").rest("Still in review");

    drop(frozen);
    team.find("workers", "catches up", |worker| worker["status"]["progress"] == "Still in review").await;
    until("both subscriptions exist", async || {
        (team.get("threadsubscriptions").await.len() == 2).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_worker_deleted_while_the_operator_was_down_stays_deleted() {
    let team = Team::alone("deleted").await;
    let issue = team.ask("fix it").await;
    team.model.router().await.dispatch("Fix");
    let _thinking = team.model.worker().await;
    team.condition("threadsubscriptions", "Ready", "Subscribed").await;

    system::scale(0).await.unwrap();
    team.kubectl(&["delete", "workers", "--all"]).await;
    team.gone("pods").await;
    system::scale(2).await.unwrap();
    team.find("router/shop", "has no running Worker", |router| router["status"]["runningWorkers"] == 0).await;
    team.comment(issue, &format!("@{} anyone there?", team.agent.login)).await;
    drop(team.model.router().await.saying("anyone there?").saying("object was deleted"));
    assert!(team.get("workers,threadsubscriptions,pods").await.is_empty());
}
