//! A seeded workload under a seeded schedule of faults, judged only by what the forge received, what commands
//! wrote to disk and what Kubernetes shows. EVENTS, FAULTS and SEED set its size; the defaults make a short run.

mod checker;
mod faults;
mod model;
mod workload;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::json;
use superagent_scenarios::{
    NODE, WEBHOOK_SECRET, apply, create_namespace, kubectl, object, operator_url, secret,
};
use superagent_test_forges::{Access, GitHub};
use superagent_test_models::ModelServer;

use crate::faults::Fault;
use crate::model::Script;

const NAMESPACE: &str = "chaos";
const REPOSITORY: &str = "acme/shop";

pub struct World {
    pub seed: u64,
    pub github: GitHub,
    pub script: Arc<Script>,
    pub model: ModelServer,
    pub hook_url: String,
    pub events: usize,
    pub faults: usize,
    /// Events are sent in step with the faults, so that both last the whole run.
    pub faults_done: AtomicUsize,
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name)
        .ok()
        .filter(|text| !text.is_empty())
        .map_or(default, |text| text.parse().expect("a whole number"))
}

async fn set_up() -> World {
    let github = GitHub::start((NODE, 0).into()).unwrap();
    github.create_repository(REPOSITORY, &[("README.md", "A shop.\n")]).unwrap();
    for login in ["agent", "maintainer"] {
        github.grant(REPOSITORY, login, Access::Write).unwrap();
    }
    let script = Arc::new(Script::default());
    let answers = script.clone();
    let model = ModelServer::start((NODE, 0).into(), None, move |request| answers.answer(request)).await;
    model.keep_requests(false);

    create_namespace(NAMESPACE).await.unwrap();
    apply(
        NAMESPACE,
        &secret("forge", json!({"token": github.create_user("agent"), "webhookSecret": WEBHOOK_SECRET})),
    )
    .await
    .unwrap();
    let model_of = |protocol: &str| json!({"protocol": protocol, "baseURL": model.url(), "model": "scripted", "stallTimeout": "5s", "maxConcurrentCalls": 6});
    let connection = json!({"apiURL": github.url(), "secretRef": {"name": "forge"}});
    let spec = json!({
        "models": {"default": model_of("ChatCompletions"), "worker": model_of("AnthropicMessages")},
        "sources": [{"name": "code", "github": {"connection": connection, "repositories": [REPOSITORY]}}],
        "workers": {"idleAfter": "10s", "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "96Mi"}}},
        "budget": {"tokensPerDay": 10_000_000_000_u64, "tokensPerWorker": 1_000_000_000},
    });
    apply(NAMESPACE, &object("Router", "shop", spec)).await.unwrap();
    kubectl(NAMESPACE, &["wait", "--for=condition=Ready", "router/shop", "--timeout=120s"]).await.unwrap();
    World {
        seed: setting("SEED", 1) as u64,
        hook_url: format!("{}/hooks/{NAMESPACE}/shop/code", operator_url().await.unwrap()),
        events: setting("EVENTS", 200),
        faults: setting("FAULTS", faults::ALL.len()),
        faults_done: AtomicUsize::new(0),
        github,
        script,
        model,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_repeated_or_left_behind() {
    let (world, started) = (set_up().await, Instant::now());
    let (sent, inflicted) = tokio::join!(workload::send(&world), faults::inflict(&world));
    let observed = checker::observe(&world, &sent).await;
    let pods_lost =
        [Fault::DeleteWorkerPod, Fault::OutOfMemory].iter().filter_map(|fault| inflicted.get(fault)).sum();
    let violations = checker::judge(&sent, &observed, pods_lost);

    println!("seed {}: {:?}", world.seed, started.elapsed());
    println!("faults: {} {inflicted:?}", world.faults_done.load(Ordering::Relaxed));
    println!("{sent}\n{observed}");
    assert!(violations.is_empty(), "{} violations:\n{}", violations.len(), violations.join("\n"));
    kubectl(NAMESPACE, &["delete", "namespace", NAMESPACE, "--wait=false"]).await.unwrap();
}
