//! The operator without Kubernetes: real Postgres, real daemons and real git, with stand-ins for GitHub and
//! the model. What the reconcilers would do is done by hand. Everything here panics on failure.

mod history;
mod machine;
mod no_cluster;
mod operator;
mod organisation;
mod watchdog;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};
use superagent_cluster::PlatformConfig;
use superagent_domain::config::Configs;
use superagent_domain::{Phase, RouterId};
use superagent_store::{NewWorker, Store, Worker};
use superagent_test_forges::{Access, GitHub, Request, Webhook};
use superagent_test_models::{Prompt, Puppet};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

pub use crate::machine::Machine;
pub use crate::operator::{Operator, new_database, registry};
pub use crate::organisation::Organisation;
pub use superagent_test_forges::until;

pub const REPOSITORY: &str = "acme/shop";
pub const OTHER_REPOSITORY: &str = "acme/payroll";
pub const WEBHOOK_SECRET: &str = "webhook-secret";
pub const MODEL_KEY: &str = "model-key";
pub const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 0);

/// One Router on two repositories. `maintainer` may write to both, and `stranger` to neither.
pub struct Bed {
    pub github: GitHub,
    pub model: Puppet,
    pub sql: PgPool,
    pub database_url: String,
    pub configs: Configs,
    pub router: RouterId,
    pub operator: Operator,
    pub token: String,
    /// More keys for the Router's Secret.
    pub more_keys: Vec<(&'static str, String)>,
    /// For the operator that starts after a crash.
    pub oidc: Option<superagent_web::dashboard::OidcSettings>,
    daemons: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    folder: TempDir,
}

impl Bed {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    /// `edit` changes the Router's spec.
    pub async fn with(edit: impl FnOnce(&mut Value)) -> Self {
        let _ = tracing_subscriber::fmt().with_env_filter("warn").with_test_writer().try_init();
        let github = GitHub::start(LOOPBACK).unwrap();
        for repository in [REPOSITORY, OTHER_REPOSITORY] {
            github.create_repository(repository, &[("README.md", "A shop.\n")]).unwrap();
            for (login, access) in
                [("agent", Access::Write), ("maintainer", Access::Write), ("stranger", Access::Read)]
            {
                github.grant(repository, login, access).unwrap();
            }
        }
        let (database_url, configs) = (new_database().await, Configs::default());
        let operator = Operator::start(&database_url, &configs, LOOPBACK).await;
        let bed = Self {
            token: github.create_user("agent"),
            more_keys: Vec::new(),
            oidc: None,
            github,
            model: Puppet::start(LOOPBACK, Some(MODEL_KEY)).await,
            sql: PgPool::connect_lazy(&database_url).unwrap(),
            router: operator.store.register_router("team", "namespace-uid", "shop").await.unwrap(),
            database_url,
            configs,
            operator,
            daemons: Mutex::default(),
            folder: TempDir::new().unwrap(),
        };
        bed.configure(edit).await;
        bed
    }

    pub fn store(&self) -> &Store {
        &self.operator.store
    }

    /// Applies the usual Router, changed by `edit`. Its Secret has the keys `token`, `webhookSecret`, `key` and `wrong`.
    pub async fn configure(&self, edit: impl FnOnce(&mut Value)) {
        let connection = json!({"apiURL": self.github.url(), "secretRef": {"name": "keys"}});
        let model = json!({"baseURL": self.model.server.url(), "model": "puppet", "apiKeySecretRef": {"name": "keys", "key": "key"}});
        let mut spec = json!({
            "models": {"default": model},
            "sources": [{"name": "code", "github": {"connection": connection, "repositories": [REPOSITORY, OTHER_REPOSITORY]}}],
        });
        edit(&mut spec);
        self.apply(&self.router, "team", spec, &PlatformConfig::default()).await;
    }

    /// Applies the Router `shop` of any namespace. Its Secrets are the same as the platform's.
    pub async fn apply(&self, id: &RouterId, namespace: &str, spec: Value, platform: &PlatformConfig) {
        let router = serde_json::from_value(
            json!({"metadata": {"name": "shop", "namespace": namespace}, "spec": spec}),
        );
        let data = [
            ("token", &*self.token),
            ("webhookSecret", WEBHOOK_SECRET),
            ("key", MODEL_KEY),
            ("wrong", "wrong-key"),
        ];
        let secret = Arc::new(k8s_openapi::api::core::v1::Secret {
            metadata: serde_json::from_value(json!({"labels": {"superagent.dev/use": "true"}})).unwrap(),
            data: Some(
                data.into_iter()
                    .chain(self.more_keys.iter().map(|(key, value)| (*key, value.as_str())))
                    .map(|(key, value)| (key.into(), k8s_openapi::ByteString(value.into())))
                    .collect(),
            ),
            ..Default::default()
        });
        let secrets = |name: &str| (name == "keys").then(|| secret.clone());
        let config =
            superagent_cluster::resolve(id.clone(), &router.unwrap(), &secrets, (platform, &secrets));
        self.configs.put_shared(superagent_cluster::resolve_shared(platform, &secrets));
        let retention = config.retention;
        self.configs.put(config);
        self.store().configuration_changed(id, retention).await.unwrap();
    }

    /// Kills the operator without warning, and starts another at its address.
    pub async fn crash(&mut self) {
        self.operator.kill().await;
        self.operator =
            Operator::with_oidc(&self.database_url, &self.configs, self.operator.address, self.oidc.clone())
                .await;
    }

    /// The status and body of the answer.
    pub async fn post(&self, request: &Request) -> (u16, Value) {
        self.post_to("team/shop/code", request).await
    }

    pub async fn post_to(&self, hook: &str, request: &Request) -> (u16, Value) {
        let url = format!("http://{}/hooks/{hook}", self.operator.address);
        let post = superagent_test_forges::http_client().post(url).headers(request.headers.clone());
        let response = post.body(request.body.clone()).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// Delivers a webhook that must be accepted, and gives the receipt.
    pub async fn deliver(&self, webhook: &Webhook) -> Value {
        let (status, receipt) = self.post(&webhook.signed(WEBHOOK_SECRET)).await;
        assert!((200..300).contains(&status), "{status}: {receipt}");
        receipt
    }

    pub async fn open_issue(&self, author: &str, body: &str) -> u64 {
        let issue = self.github.open_issue(REPOSITORY, author, "Checkout is broken", body).unwrap();
        self.deliver(&issue).await;
        issue.number()
    }

    /// Gives the comment's disposition.
    pub async fn comment(&self, number: u64, author: &str, body: &str) -> String {
        let receipt = self.deliver(&self.github.comment(REPOSITORY, number, author, body).unwrap()).await;
        receipt["disposition"].as_str().unwrap().to_owned()
    }

    /// Opens an issue and has the Router dispatch it. Gives the issue, the Worker with a pod, and its first request.
    pub async fn dispatched(&self) -> (u64, Worker, Prompt) {
        let number = self.open_issue("maintainer", "@agent please fix it").await;
        let (worker, prompt) = self.taken().await;
        (number, worker, prompt)
    }

    /// The Router dispatches what it was asked. Gives the Worker with a pod, and its first request.
    pub async fn taken(&self) -> (Worker, Prompt) {
        self.model.router().await.dispatch("Fix checkout");
        let (worker, prompt) = self.first_turn().await;
        self.start_pod(&worker).await;
        (worker, prompt)
    }

    /// The next request of a Worker, with that Worker.
    pub async fn first_turn(&self) -> (Worker, Prompt) {
        let prompt = self.model.worker().await;
        let worker = self
            .store()
            .worker(&self.router, &prompt.ids("wrk_")[0].parse().unwrap())
            .await
            .unwrap()
            .unwrap();
        (worker, prompt)
    }

    /// As a line of `superagent chat`, in a thread of its own.
    pub async fn chat(&self, user: &str, text: &str) {
        let id = format!("{:x}", rand::random::<u64>());
        let (status, answer) = self.api(user, "chat", json!({"thread": id, "id": id, "text": text})).await;
        assert_eq!(status, 200, "{answer}");
    }

    /// What applying a Worker object without a repository comes to.
    pub async fn apply_worker(&self, name: &str) -> Worker {
        self.apply_worker_through(self.store(), name).await
    }

    /// The replica that `store` belongs to hears of it first.
    pub async fn apply_worker_through(&self, store: &Store, name: &str) -> Worker {
        let mut tx = store.begin().await.unwrap();
        let new = NewWorker {
            router: &self.router,
            desk: &superagent_domain::Desk::team(),
            title: name,
            task: name,
            grant: None,
            executor: None,
            object: Some((name, name)),
            paused: false,
            max_active: u32::MAX,
        };
        let worker = tx.create_worker(new).await.unwrap();
        tx.commit().await.unwrap();
        worker
    }

    /// Makes a new pod's identity for a Worker, and gives the options of its daemon.
    pub async fn assign_pod(&self, worker: &Worker) -> superagent_daemon::Options {
        let (pod, token_file) = (
            format!("pod-{}", rand::random::<u64>()),
            self.folder.path().join(format!("{}.token", worker.id)),
        );
        std::fs::write(&token_file, &pod).unwrap();
        self.store().assign_pod(&worker.workspace, Some(&pod)).await.unwrap();
        let url = format!("http://{}", self.operator.address);
        superagent_daemon::Options {
            url,
            key_file: Some(token_file.with_extension("key")),
            token_file,
            workspace: self.workspace(worker),
            log: false,
        }
    }

    /// Starts a daemon on the Worker's folder. An earlier one dies with its commands.
    pub async fn start_pod(&self, worker: &Worker) {
        self.daemons.lock().unwrap().remove(worker.id.as_str());
        let daemon = superagent_daemon::run(self.assign_pod(worker).await);
        let daemon = tokio::spawn(async { panic!("the daemon failed: {:?}", daemon.await) });
        self.daemons.lock().unwrap().insert(worker.id.to_string(), AbortOnDropHandle::new(daemon));
    }

    pub async fn live_workers(&self) -> Vec<Worker> {
        self.store().live_workers(&self.router, &superagent_domain::Desk::team(), 100).await.unwrap()
    }

    pub fn workspace(&self, worker: &Worker) -> PathBuf {
        self.folder.path().join(worker.id.as_str())
    }

    /// Waits for a file of the working directory to have text, and gives it.
    pub async fn file(&self, worker: &Worker, name: &str) -> String {
        let path = self.workspace(worker).join("repo").join(name);
        until(&format!("{name} is written"), async || {
            std::fs::read_to_string(&path).ok().filter(|text| !text.is_empty())
        })
        .await
    }

    /// Waits until the Worker is idle in `phase`.
    pub async fn rests(&self, worker: &Worker, phase: Phase) -> Worker {
        until(&format!("{} rests in {phase}", worker.name), async || {
            let now = self.store().worker(&self.router, &worker.id).await.unwrap();
            now.filter(|now| now.phase == phase && now.idle_for.is_some())
        })
        .await
    }

    /// Waits until no session is due, no trigger is open and the outbox is empty. Nothing more happens then.
    pub async fn settles(&self) {
        let busy = "select 'session' from sessions where due_at is not null
                    union all select 'trigger' from triggers where disposition in ('held', 'undecided')
                    union all select 'message' from outbox where state = 'pending'";
        until("everything has settled", async || self.column(busy).await.is_empty().then_some(())).await;
    }

    /// Waits until a session is held for `reason`, and gives the stored problem.
    pub async fn held(&self, reason: &str) -> String {
        let holds = "select hold from sessions where hold is not null and owner is null";
        until(&format!("a session is held for {reason}"), async || {
            self.column(holds).await.into_iter().find(|hold| hold.contains(reason))
        })
        .await
    }

    /// The text column that `query` selects.
    pub async fn column(&self, query: &str) -> Vec<String> {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&self.sql).await.unwrap()
    }

    pub async fn dispositions(&self) -> Vec<String> {
        self.column("select disposition from triggers order by seq").await
    }

    /// What the agent has written in a thread.
    pub fn said(&self, number: u64) -> Vec<String> {
        let comments = self.github.comments(REPOSITORY, number).unwrap();
        comments.into_iter().filter(|comment| comment.author == "agent").map(|comment| comment.body).collect()
    }
}

/// One of the Python programs that `e2e/setup` installs.
pub fn program(name: &str) -> String {
    format!(
        "{}/sdks/bin/{name}",
        std::env::var("SUPERAGENT_TOOLS").unwrap_or_else(|_| "/opt/superagent-tools".into())
    )
}
