//! The manual's backup and restore, run as it is written.

use serde_json::json;
use superagent_scenarios::system::{self, CHART};
use superagent_scenarios::{SYSTEM, Team, create_namespace, kubectl, run};
use superagent_test_forges::until;

/// Runs the first shell block under a heading of `docs/operations.md`, in `folder`.
async fn follow(heading: &str, folder: &std::path::Path) {
    let page = std::fs::read_to_string("docs/operations.md").unwrap();
    let (_, section) = page.split_once(&format!("# {heading}\n")).unwrap();
    let block = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    run("bash", &["-ec", &format!("cd \"$0\"\n{block}"), folder.to_str().unwrap()], "").await.unwrap();
}

/// A Worker that has said one thing and is about to say another, with a backup taken in between.
async fn backed_up(name: &str, folder: &std::path::Path) -> (Team, u64) {
    let team = Team::alone(name).await;
    team.apply_worker("from-git", "Run once").await;
    team.model.worker().await.report("done", "Ran once");
    team.phase("worker/from-git", "Succeeded").await;
    let issue = team.ask("remember 4711").await;
    team.model.router().await.dispatch("Remember");
    team.model.worker().await.run("echo kept > notes");
    let prompt = team.model.worker().await;

    // While the Router is suspended the comment waits in the outbox, and is still pending in the backup.
    team.apply_router(|spec| spec["suspend"] = json!(true)).await;
    team.condition("router/shop", "Ready", "Suspended").await;
    let pending =
        &format!("select count(*) from outbox where state = 'pending' and lane like '{}%'", team.repository);
    prompt.report("waiting", "Remembered.");
    until("the comment is queued", async || (system::psql(pending).await.ok()? == "1").then_some(())).await;
    follow("Backup", folder).await;
    team.apply_router(|_| {}).await;
    until("the comment is sent", async || {
        team.maintainer.comments(&team.repository, issue).await.ok()?.pop()
    })
    .await;
    (team, issue)
}

/// Paused at first, and then neither a second comment nor a second run.
async fn goes_on(team: &Team, issue: u64, workspace: &str) {
    assert!(team.condition("router/shop", "Ready", "Restored").await.contains("superagent resume"));
    let calls = team.model.calls();
    team.comment(issue, "what was it?").await;
    team.phase("workers", "Queued").await;
    assert_eq!(team.model.calls(), calls);

    // Other scenarios' Routers are gone for good.
    system::superagent(&["resume", "--forget-missing"]).await.unwrap();
    let prompt = team.model.worker().await.saying("restored from a backup").saying("what was it?");
    assert!(prompt.transcript().contains("4711"));
    prompt.run("cat notes");
    team.model.worker().await.saying(workspace).report("done", "4711.");
    let said = until("the answer is posted", async || {
        let comments = team.maintainer.comments(&team.repository, issue).await.ok()?;
        let said: Vec<String> = comments
            .into_iter()
            .filter(|comment| comment.author == team.agent.login)
            .map(|comment| comment.body)
            .collect();
        said.last()?.starts_with("4711.").then_some(said)
    })
    .await;
    assert_eq!(said.len(), 2, "{said:?}");
    team.phase("worker/from-git", "Succeeded").await;
    assert_eq!((team.model.calls(), team.get("workers").await.len()), ((calls.0, calls.1 + 2), 2));
}

#[tokio::test]
async fn a_backup_restores_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let (team, issue) = backed_up("rewind", folder.path()).await;
    system::scale(0).await.unwrap();
    follow("Restore", folder.path()).await;
    system::scale(2).await.unwrap();
    goes_on(&team, issue, "[exit 0]\nkept").await;
}

#[tokio::test]
async fn a_backup_restores_into_an_empty_cluster() {
    let folder = tempfile::tempdir().unwrap();
    let (mut team, issue) = backed_up("moved", folder.path()).await;
    system::helm("uninstall", &["superagent", "--wait"]).await.unwrap();
    kubectl(SYSTEM, &["delete", "--filename=charts/superagent/crd-sources"]).await.unwrap();
    kubectl(SYSTEM, &["delete", "namespace", SYSTEM, &team.namespace]).await.unwrap();

    system::helm("install", &[&CHART[..], &["--create-namespace", "--set=replicas=0", "--wait"]].concat())
        .await
        .unwrap();
    follow("Restore", folder.path()).await;
    system::scale(2).await.unwrap();
    let refusal = system::superagent(&["resume"]).await.unwrap_err().to_string();
    assert!(refusal.contains(&format!("{}/shop", team.namespace)), "{refusal}");
    create_namespace(&team.namespace).await.unwrap();
    team.apply_secrets().await;
    team.apply_router(|_| {}).await;
    team.apply_worker("from-git", "Run once").await;
    team.connect().await;
    goes_on(&team, issue, "workspace was lost").await;
    team.condition("threadsubscriptions", "Ready", "Subscribed").await;
}
