use superagent_scenarios::system::{self, CHART};
use superagent_scenarios::{SYSTEM, Team, kubectl};

async fn helm(verb: &str, arguments: &[&str]) -> String {
    system::helm(verb, arguments).await.unwrap()
}

#[tokio::test]
async fn the_chart_renders_the_same_every_time() {
    assert_eq!(helm("template", &CHART).await, helm("template", &CHART).await);
}

#[tokio::test]
async fn resources_and_history_survive_an_uninstall() {
    let mut team = Team::alone("reinstall").await;
    let issue = team.ask("remember the number 4711").await;
    team.model.router().await.dispatch("Remember");
    team.model.worker().await.run("echo on the volume > notes");
    team.model.worker().await.rest("Remembering");
    team.phase("workers", "Waiting").await;
    team.apply_worker("doomed", "Be deleted while nothing watches").await;
    let _thinking = team.model.worker().await;

    helm("uninstall", &["superagent", "--wait"]).await;
    kubectl(SYSTEM, &["wait", "--for=delete", "pods", "--all", "--timeout=120s"]).await.unwrap();
    team.kubectl(&["delete", "worker", "doomed"]).await;
    helm("install", &[&CHART[..], &["--wait"]].concat()).await;
    helm("upgrade", &[&CHART[..], &["--wait"]].concat()).await;

    team.connect().await;
    team.comment(issue, "what was it?").await;
    let mut prompt = team.model.worker().await;
    // The deleted Worker's session may have moved between replicas, and may get in one more request before its
    // object is found missing.
    while prompt.transcript().contains("Be deleted") {
        prompt.abandoned().await;
        prompt = team.model.worker().await;
    }
    assert!(prompt.transcript().contains("4711"));
    prompt.saying("what was it?").call("read", serde_json::json!({"path": "notes"}));
    drop(team.model.worker().await.saying("on the volume"));
    assert_eq!((team.get("workers").await.len(), team.model.calls().0), (1, 1));
}
