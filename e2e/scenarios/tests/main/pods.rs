use serde_json::json;
use superagent_scenarios::{MODEL_KEY, Team, object};
use superagent_test_forges::until;

/// Pods' processes are visible from the node.
fn node_runs(argument: &str) -> bool {
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.any(|process| {
        std::fs::read(process.path().join("cmdline"))
            .is_ok_and(|line| line == format!("sleep\0{argument}\0").as_bytes())
    })
}

#[tokio::test]
async fn an_applied_worker_runs_in_its_own_pod_and_deleting_it_kills_its_commands() {
    let team = Team::start("applied").await;
    team.apply_worker("fix-flaky", "Fix the flaky test").await;
    team.model
        .worker()
        .await
        .saying("Fix the flaky test")
        .run(r"cat /etc/hostname price.txt; printf 'a\0\377字体\n'");
    let pod = team
        .find("pods", "exists", |pod| pod["metadata"]["labels"]["superagent.dev/worker"] == "fix-flaky")
        .await;
    let printed = format!("{}\n9\na\u{fffd}\u{fffd}字体", pod["metadata"]["name"].as_str().unwrap());
    let seconds = rand::random_range(1_000_000..9_000_000).to_string();
    team.model
        .worker()
        .await
        .saying(&printed)
        .run(&format!("setsid sleep 1{seconds} & sleep {seconds}; true"));
    team.logged("fix-flaky", "字体").await;
    let commands = [seconds.clone(), format!("1{seconds}")];
    until("both commands run", async || commands.iter().all(|command| node_runs(command)).then_some(()))
        .await;

    team.kubectl(&["delete", "worker", "fix-flaky"]).await;
    team.gone("pods").await;
    until("both commands are dead", async || {
        (!commands.iter().any(|command| node_runs(command))).then_some(())
    })
    .await;
    assert_eq!(team.get("persistentvolumeclaims").await.len(), 1, "unpushed work outlives its Worker");
    assert_eq!(team.model.calls().0, 0);
    assert!(team.get("workers").await.is_empty());
}

#[tokio::test]
async fn a_pod_holds_no_credential_but_its_own() {
    let team = Team::start("secrets").await;
    team.apply_worker("curious", "Look around").await;
    team.model.worker().await.run(
        "id -u; env; cat /proc/1/environ /proc/1/cmdline .git/config; ls /var/run/secrets; \
         curl -sk -o /dev/null -w 'API server: %{http_code}' -H \"Authorization: Bearer $(cat /superagent/identity/token)\" \
         https://kubernetes.default.svc/api",
    );
    let seen = team.model.worker().await.saying("\n1000\n").saying("API server: 401").news();
    for secret in [&team.agent.token, MODEL_KEY, "postgres://", "PGPASSWORD", "sawk_"] {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
}

#[tokio::test]
async fn an_image_that_cannot_start_shows_and_one_without_git_still_runs_commands() {
    let team = Team::start("images").await;
    let use_image =
        async |image: &str| team.apply_router(|spec| spec["workers"]["image"] = json!(image)).await;
    use_image("NOT/a valid image").await;
    team.condition("router/shop", "Ready", "Listening").await;
    team.apply_worker("bare", "Say hello").await;
    team.model.worker().await.run("echo hello");
    assert!(
        team.condition("worker/bare", "WorkspaceReady", "PodNotRunning").await.contains("InvalidImageName")
    );

    use_image("localhost/busybox:dev").await;
    drop(
        team.model
            .worker()
            .await
            .saying("[exit 0]\nhello")
            .saying("could not be cloned")
            .saying("git is not installed"),
    );
}

#[tokio::test]
async fn an_idle_worker_gives_up_its_pod_and_a_subscription_brings_it_back() {
    let team = Team::start("idle").await;
    team.apply_router(|spec| spec["workers"]["idleAfter"] = json!("1s")).await;
    team.apply_worker("napper", "Take notes").await;
    team.model.worker().await.run("echo remembered > notes");
    team.model.worker().await.rest("Resting");
    team.phase("worker/napper", "Waiting").await;
    team.gone("pods").await;

    let issue = team.maintainer.open_issue(&team.repository, "Notes", "No mention here.").await.unwrap();
    let thread = json!({"source": "code", "key": format!("{}#{issue}", team.repository)});
    team.apply(&object(
        "ThreadSubscription",
        "notes",
        json!({"workerRef": {"name": "napper"}, "thread": thread}),
    ))
    .await;
    team.condition("threadsubscription/notes", "Ready", "Subscribed").await;
    team.comment(issue, "what did you note?").await;
    let mut prompt = team.model.worker().await;
    // The issue's own webhook may have come after the subscription.
    while !prompt.news().contains("what did you note?") {
        prompt.rest("Resting");
        prompt = team.model.worker().await;
    }
    assert!(prompt.transcript().contains("No mention here."));
    prompt.call("read", json!({"path": "notes"}));
    team.model.worker().await.saying("remembered").rest("Resting");

    team.apply_worker("rival", "Take the thread").await;
    team.model.worker().await.rest("Resting");
    team.apply(&object(
        "ThreadSubscription",
        "second",
        json!({"workerRef": {"name": "rival"}, "thread": thread}),
    ))
    .await;
    assert!(team.condition("threadsubscription/second", "Ready", "ThreadTaken").await.contains("napper"));
    team.kubectl(&["delete", "threadsubscription", "notes"]).await;
    team.condition("threadsubscription/second", "Ready", "Subscribed").await;
    assert_eq!(team.model.calls().0, 0);
}

#[tokio::test]
async fn only_listed_fields_of_a_pod_template_count() {
    let team = Team::start("template").await;
    team.apply_router(|spec| spec["workers"]["podTemplateRef"] = json!({"name": "placement"})).await;
    team.condition("router/shop", "Ready", "Listening").await;
    team.apply_worker("placed", "Run somewhere").await;
    assert!(team.condition("worker/placed", "Ready", "PodRefused").await.contains("placement"));

    let spec = json!({
        "containers": [{"name": "extra", "image": "localhost/busybox:dev"}],
        "serviceAccountName": "powerful",
        "nodeSelector": {"kubernetes.io/os": "linux"},
    });
    team.apply(&json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "placement"}, "template": {"spec": spec}})).await;
    let pod = team.find("pods", "exists", |_| true).await;
    assert_eq!(pod["spec"]["nodeSelector"], spec["nodeSelector"]);
    assert_eq!(
        (&pod["spec"]["serviceAccountName"], pod["spec"]["containers"].as_array().unwrap().len()),
        (&json!("default"), 1)
    );
}
