use serde_json::json;
use superagent_scenarios::{MODEL_KEY, Team, WEBHOOK_SECRET, secret};

#[tokio::test]
async fn each_fault_shows_its_cause_and_a_stored_event_waits_for_every_fix() {
    let team = Team::without_router("faults").await;
    let ready = async |reason: &str| team.condition("router/shop", "Ready", reason).await;
    team.apply(&secret(
        "forge",
        json!({"token": "revoked-token", "webhookSecret": format!("{WEBHOOK_SECRET}\n")}),
    ))
    .await;
    team.apply_router(|spec| spec["sources"][0]["filter"] = json!("event.lables == []")).await;
    assert!(ready("SecretNotFound").await.contains("Secret llm does not exist"));
    team.ask("fix it while everything is broken").await;
    team.find("router/shop", "has an event waiting", |router| router["status"]["waitingTriggers"] == 1).await;

    team.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "llm"}, "stringData": {"key": "expired-key"}})).await;
    assert!(ready("SecretNotFound").await.contains("lacks the label superagent.dev/use=true"));
    team.kubectl(&["label", "secret", "llm", "superagent.dev/use=true"]).await;
    assert!(ready("InvalidFilter").await.contains("event has no field lables"));

    team.apply_router(|_| {}).await;
    let message = ready("ForgeTokenRejected").await;
    assert!(message.contains("source code") && !message.contains("revoked-token"), "{message}");
    team.apply(&secret("forge", json!({"token": team.agent.token, "webhookSecret": WEBHOOK_SECRET}))).await;
    let message = ready("ModelKeyRejected").await;
    assert!(message.contains("401") && !message.contains("expired-key"), "{message}");

    team.apply(&secret("llm", json!({"key": MODEL_KEY}))).await;
    team.model.router().await.saying("while everything is broken").dispatch("Fix");
    ready("Listening").await;
    assert!(team.kubectl(&["get", "events"]).await.contains("ModelKeyRejected"));
}

#[tokio::test]
async fn a_worker_waits_for_its_router_and_for_suspend_to_be_lifted() {
    let team = Team::without_router("early").await;
    team.apply_worker("early", "Start when you can").await;
    assert!(team.condition("worker/early", "Ready", "RouterNotFound").await.contains("no Router shop"));
    let suspend = async |suspend: bool| {
        team.kubectl(&[
            "patch",
            "worker/early",
            "--type=merge",
            "--patch",
            &json!({"spec": {"suspend": suspend}}).to_string(),
        ])
        .await;
    };
    suspend(true).await;
    team.condition("worker/early", "Ready", "RouterNotFound").await;
    team.apply_secrets().await;
    team.apply_router(|_| {}).await;
    team.phase("worker/early", "Suspended").await;
    assert_eq!((team.model.calls(), team.get("pods").await.len()), ((0, 0), 0));

    suspend(false).await;
    team.model.worker().await.report("failed", "It cannot be done");
    assert_eq!(team.condition("worker/early", "Stalled", "Failed").await, "It cannot be done");
}
