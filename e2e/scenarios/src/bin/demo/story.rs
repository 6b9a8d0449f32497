//! The maintainer's side of the demo. It fails unless the story really happens.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use superagent_scenarios::{apply, create_namespace, kubectl, object, secret, system};
use superagent_test_forges::{Account, ReviewState};

use crate::{NAMESPACE, REPOSITORY, Stage};

pub const ISSUE_TITLE: &str = "A 10% discount takes off 10 cents";
pub const REVIEW: &str = "Please also refuse a percentage below 0 or above 100, with a test.";
/// A real model may think for minutes.
const PATIENCE: Duration = Duration::from_secs(20 * 60);
const POLL: Duration = Duration::from_millis(500);

fn heading(text: &str) {
    println!("\n==> {text}");
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub async fn play(stage: Stage) -> Result<()> {
    let maintainer = Account::new(&stage.gitea_url, "maintainer", &stage.maintainer_token);
    apply_router(&stage).await?;

    heading(&format!("The maintainer files an issue: {ISSUE_TITLE}"));
    maintainer
        .open_issue(REPOSITORY, ISSUE_TITLE, "@agent `python3 -m unittest` fails. Please fix it.")
        .await?;
    let mut table = Table::default();
    let pull_request =
        table.show_until_rest(async || Ok(maintainer.pull_requests(REPOSITORY).await?.pop())).await?;
    let commits_before = maintainer.commits(REPOSITORY, pull_request.number).await?.len();

    heading(&format!("The maintainer reviews pull request #{}: {REVIEW}", pull_request.number));
    maintainer.review(REPOSITORY, pull_request.number, ReviewState::RequestChanges, REVIEW, &[]).await?;
    let more_commits = async || {
        Ok(Some(maintainer.commits(REPOSITORY, pull_request.number).await?)
            .filter(|all| all.len() > commits_before))
    };
    let commits = table.show_until_rest(more_commits).await?;

    heading("The review went straight to the Worker, with no Router call, as the operator's log shows");
    let log = system::operator_log().await?;
    let review = log
        .lines()
        .find(|line| line.contains("kind=ChangesRequested"))
        .context("the review is not in the log")?;
    ensure!(review.contains("disposition=delivered"), "the review was not delivered directly: {review}");
    println!("{}", &review[review.find("kind=").unwrap_or(0)..]);

    heading(&format!("{}: {}", pull_request.url, pull_request.title));
    println!("{}\n", pull_request.body.split("<!--").next().unwrap_or_default().trim());
    for commit in commits {
        println!("  {:.10}  {}", commit.sha, commit.message.lines().next().unwrap_or_default());
    }
    heading("Everything keeps running until `make down`");
    println!("Gitea     {}  (user maintainer, password {})", stage.public_url, stage.maintainer_password);
    println!("Workers   e2e/cluster exec kubectl -n {NAMESPACE} get workers --watch");
    println!("Commands  e2e/cluster exec kubectl -n {NAMESPACE} logs -l superagent.dev/worker --tail=-1");
    Ok(())
}

async fn apply_router(stage: &Stage) -> Result<()> {
    create_namespace(NAMESPACE).await?;
    let mut model = json!({"baseURL": stage.scripted_model_url, "model": "scripted"});
    if let Some(url) = setting("MODEL_URL") {
        let name = setting("MODEL_NAME").context("set MODEL_NAME as well as MODEL_URL")?;
        heading(&format!("Applying a Router that uses the model {name}"));
        model = json!({"baseURL": url, "model": name, "protocol": setting("MODEL_PROTOCOL").unwrap_or("ChatCompletions".into())});
        if let Some(key) = setting("MODEL_KEY") {
            apply(NAMESPACE, &secret("llm", json!({"key": key}))).await?;
            model["apiKeySecretRef"] = json!({"name": "llm", "key": "key"});
        }
    } else {
        heading(
            "Applying a Router that uses a SCRIPTED model: its answers are fixed, and all the rest is real",
        );
        println!("For a real model, run: make demo MODEL_URL=… MODEL_NAME=… MODEL_KEY=…");
    }
    apply(
        NAMESPACE,
        &secret("gitea", json!({"token": stage.agent_token, "webhookSecret": stage.webhook_secret})),
    )
    .await?;
    let gitea = json!({"connection": {"apiURL": stage.gitea_url, "secretRef": {"name": "gitea"}}, "repositories": [REPOSITORY]});
    let spec = json!({"models": {"default": model}, "sources": [{"name": "code", "gitea": gitea}]});
    apply(NAMESPACE, &object("Router", "shop", spec)).await?;
    let ready = kubectl(NAMESPACE, &["wait", "--for=condition=Ready", "router/shop", "--timeout=120s"]).await;
    print!("{}", kubectl(NAMESPACE, &["get", "routers"]).await?);
    ready.map(drop)
}

/// `kubectl get workers`, printed again whenever more than the age has changed.
#[derive(Default)]
struct Table {
    shown: Value,
}

impl Table {
    /// Goes on until `probe` finds something and the Worker has come to rest.
    async fn show_until_rest<T>(&mut self, probe: impl AsyncFn() -> Result<Option<T>>) -> Result<T> {
        let started = Instant::now();
        loop {
            let found = probe().await?;
            let objects: Value = serde_json::from_str(
                &kubectl(NAMESPACE, &["get", "routers,workers", "--output=json"]).await?,
            )?;
            let (router, status) = (&objects["items"][0]["status"], &objects["items"][1]["status"]);
            let shown = json!([status["phase"], status["progress"], status["pullRequest"]]);
            if shown != self.shown && status["phase"].is_string() {
                print!("\n$ kubectl get workers\n{}", kubectl(NAMESPACE, &["get", "workers"]).await?);
                self.shown = shown;
            }
            let mut conditions =
                [router, status].into_iter().filter_map(|status| status["conditions"].as_array()).flatten();
            if let Some(stalled) = conditions
                .find(|condition| condition["type"] == "Stalled" && condition["reason"] != "PodNotRunning")
            {
                bail!("the story cannot go on: {}", stalled["message"]);
            }
            ensure!(
                router["parkedTriggers"].as_i64().unwrap_or(0) == 0,
                "the Router's model could not decide on the issue"
            );
            if let (Some(found), Some("Waiting" | "Succeeded")) = (found, status["phase"].as_str()) {
                return Ok(found);
            }
            ensure!(
                started.elapsed() < PATIENCE,
                "nothing came of it in {PATIENCE:?}; the Router's status is {router}"
            );
            tokio::time::sleep(POLL).await;
        }
    }
}
