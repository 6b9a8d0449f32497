//! One scenario's own namespace, repository and model. Everything here panics on failure.

use std::any::Any;
use std::sync::LazyLock;

use serde_json::{Value, json};
use superagent_test_forges::{Access, Account, Gitea, until};
use superagent_test_models::Puppet;
use tokio::sync::RwLock;

use crate::{NODE, SYSTEM, apply, create_namespace, kubectl, object, operator_url, secret, system};

pub const WEBHOOK_SECRET: &str = "webhook-secret";
pub const MODEL_KEY: &str = "model-key";

/// Scenarios share the installation. One that disturbs it takes it alone.
static INSTALLATION: RwLock<()> = RwLock::const_new(());
static GITEA: LazyLock<Gitea> = LazyLock::new(|| Gitea::start((NODE, 0).into()).unwrap());

pub struct Team {
    pub namespace: String,
    pub repository: String,
    pub gitea: &'static Gitea,
    pub agent: Account,
    pub maintainer: Account,
    pub model: Puppet,
    /// Where the Router `shop` takes the webhooks of its source `code`.
    pub hook_url: String,
    _turn: Box<dyn Any>,
}

impl Team {
    /// With its Router applied and ready.
    pub async fn start(name: &str) -> Self {
        Self::without_router(name).await.with_router().await
    }

    /// The same, once no other scenario uses the installation. None will until this one ends.
    pub async fn alone(name: &str) -> Self {
        Self::new(name, Box::new(INSTALLATION.write().await)).await.with_router().await
    }

    pub async fn without_router(name: &str) -> Self {
        Self::new(name, Box::new(INSTALLATION.read().await)).await
    }

    async fn with_router(self) -> Self {
        self.apply_secrets().await;
        self.apply_router(|_| {}).await;
        self.condition("router/shop", "Ready", "Listening").await;
        self
    }

    async fn new(name: &str, turn: Box<dyn Any>) -> Self {
        until("both replicas are ready", async || (system::replicas().await.ok()?.len() == 2).then_some(()))
            .await;
        let namespace = format!("{name}-{:04x}", rand::random::<u16>());
        let (gitea, repository) = (&*GITEA, format!("{namespace}/shop"));
        create_namespace(&namespace).await.unwrap();
        gitea.create_repository(&repository, &[("price.txt", "9\n")]).await.unwrap();
        let writer = async |role: &str| {
            let account =
                gitea.create_user(&format!("{role}-{namespace}"), "not-a-real-password").await.unwrap();
            gitea.grant(&repository, &account, Access::Write).await.unwrap();
            account
        };
        let (agent, maintainer) = (writer("agent").await, writer("maintainer").await);
        let model = Puppet::start((NODE, 0).into(), Some(MODEL_KEY)).await;
        let mut team = Self {
            namespace,
            repository,
            gitea,
            agent,
            maintainer,
            model,
            hook_url: String::new(),
            _turn: turn,
        };
        team.connect().await;
        team
    }

    /// Adds a webhook for the Service's address, which changes when the chart is installed anew.
    pub async fn connect(&mut self) {
        self.hook_url = format!("{}/hooks/{}/shop/code", operator_url().await.unwrap(), self.namespace);
        self.gitea.add_webhook(&self.repository, &self.hook_url, WEBHOOK_SECRET).await.unwrap();
    }

    pub async fn apply(&self, object: &Value) {
        apply(&self.namespace, object).await.unwrap();
    }

    pub async fn apply_secrets(&self) {
        self.apply(&secret("llm", json!({"key": MODEL_KEY}))).await;
        self.apply(&secret("forge", json!({"token": self.agent.token, "webhookSecret": WEBHOOK_SECRET})))
            .await;
    }

    pub fn router(&self, edit: impl FnOnce(&mut Value)) -> Value {
        let connection = json!({"apiURL": self.gitea.url(), "secretRef": {"name": "forge"}});
        let model = json!({"baseURL": self.model.server.url(), "model": "puppet", "apiKeySecretRef": {"name": "llm", "key": "key"}});
        let mut spec = json!({
            "models": {"default": model},
            "sources": [{"name": "code", "gitea": {"connection": connection, "repositories": [self.repository]}}],
            "workers": {"resources": {"requests": {"cpu": "10m"}}},
        });
        edit(&mut spec);
        object("Router", "shop", spec)
    }

    pub async fn apply_router(&self, edit: impl FnOnce(&mut Value)) {
        self.apply(&self.router(edit)).await;
    }

    pub async fn apply_worker(&self, name: &str, task: &str) {
        self.apply(&object("Worker", name, json!({"routerRef": {"name": "shop"}, "task": task}))).await;
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        kubectl(&self.namespace, arguments).await.unwrap()
    }

    /// Every object of a kind, or the one that `kind/name` names.
    pub async fn get(&self, what: &str) -> Vec<Value> {
        let text = self.kubectl(&["get", what, "--ignore-not-found", "--output=json"]).await;
        match serde_json::from_str::<Value>(&text) {
            Ok(found) => found["items"].as_array().cloned().unwrap_or_else(|| vec![found]),
            Err(_) => Vec::new(),
        }
    }

    /// Waits for an object of which `wanted` holds.
    pub async fn find(&self, what: &str, state: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        until(&format!("{what} {state}"), async || self.get(what).await.into_iter().find(&wanted)).await
    }

    pub async fn phase(&self, what: &str, phase: &str) -> Value {
        self.find(what, phase, |worker| worker["status"]["phase"] == phase).await
    }

    /// Waits until a condition of the current generation has `reason`, and gives its message.
    pub async fn condition(&self, what: &str, kind: &str, reason: &str) -> String {
        let of = |object: &Value| {
            let current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
            let mut conditions = object["status"]["conditions"].as_array()?.iter();
            let found = conditions
                .find(|condition| current && condition["type"] == kind && condition["reason"] == reason);
            found?["message"].as_str().map(String::from)
        };
        of(&self.find(what, &format!("has {kind} with {reason}"), |object| of(object).is_some()).await)
            .unwrap()
    }

    pub async fn gone(&self, what: &str) {
        until(&format!("{what} is gone"), async || self.get(what).await.is_empty().then_some(())).await;
    }

    /// Waits until the log of a Worker's pod has `line` as the end of a line, and gives the log.
    pub async fn logged(&self, worker: &str, line: &str) -> String {
        let arguments = ["logs", "--tail=-1", "--selector", &format!("superagent.dev/worker={worker}")];
        let has_line = |log: &String| log.lines().any(|logged| logged.ends_with(line));
        until(&format!("{worker} logs {line}"), async || {
            kubectl(&self.namespace, &arguments).await.ok().filter(has_line)
        })
        .await
    }

    /// Opens an issue that mentions the agent.
    pub async fn ask(&self, body: &str) -> u64 {
        let body = format!("@{} {body}", self.agent.login);
        self.maintainer.open_issue(&self.repository, "The price is wrong", &body).await.unwrap()
    }

    pub async fn comment(&self, number: u64, body: &str) {
        self.maintainer.comment(&self.repository, number, body).await.unwrap();
    }
}

/// A failed scenario shows its objects. A passed one frees the node for the next.
impl Drop for Team {
    fn drop(&mut self) {
        let show = |namespace: &str, arguments: &[&str]| {
            let output = std::process::Command::new("kubectl")
                .args(["--namespace", namespace])
                .args(arguments)
                .output();
            output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
        };
        if std::thread::panicking() {
            eprintln!("{}", show(&self.namespace, &["get", "superagent,pods,events", "--output=wide"]));
            eprintln!(
                "{}",
                show(&self.namespace, &["logs", "--selector=superagent.dev/worker", "--tail=30"])
            );
            eprintln!(
                "{}",
                show(
                    SYSTEM,
                    &["logs", "--selector=app.kubernetes.io/component=operator", "--prefix", "--tail=25"]
                )
            );
        } else {
            show(&self.namespace, &["delete", "namespace", &self.namespace, "--wait=false"]);
        }
    }
}
