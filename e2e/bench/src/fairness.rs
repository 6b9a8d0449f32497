//! What one team's flood does to another's dispatch: the time from a webhook to its Worker's first model request.
//!
//! Thirty Routers share a connection and a model. The flooding team is sent requests on 64 connections, at twice its
//! quota. Its Router dispatches each, and its Workers take five steps. Everything shares this machine's cores.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::json;
use superagent_in_process::{LOOPBACK, MODEL_KEY, Organisation, WEBHOOK_SECRET};
use superagent_test_models::{Answer, ModelServer, Request};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::measure::Sample;

const DISPATCHES: usize = 200;
const FLOOD_A_SECOND: u32 = 200;
const CONNECTIONS: usize = 64;
const STEPS: usize = 5;

fn answer(request: &Request) -> Answer {
    if request.is_routers() {
        let dispatch = |answer: Answer, id| {
            answer.and("dispatch", json!({"triggers": [id], "title": "Fix", "task": "Fix it."}))
        };
        request.to_decide().into_iter().fold(Answer::default(), dispatch)
    } else if request.system.contains("Flood") && request.transcript().matches("needle").count() < STEPS {
        Answer::call("search", json!({"query": "needle"}))
    } else {
        Answer::call("report", json!({"state": "done", "text": "Done."}))
    }
}

async fn measure(model_time: Duration) {
    let (mut org, (started, mut starts)) = (Organisation::of(30).await, mpsc::unbounded_channel());
    let model = ModelServer::start(LOOPBACK, Some(MODEL_KEY), move |request: &Request| {
        if request.system.contains("Quiet") {
            let _ = started.send(Instant::now());
        }
        answer(request).after(sleep(model_time))
    })
    .await;
    model.keep_requests(false);
    org.platform["models"]["strong"]["baseURL"] = json!(model.url());
    org.specs[0]["workers"] = json!({"instructions": "Flood"});
    org.specs[0]["budget"] = json!({"tokensPerDay": i64::MAX});
    org.specs[1]["workers"] = json!({"instructions": "Quiet"});
    org.sync().await;
    let (http, url) =
        (superagent_test_forges::http_client(), format!("http://{}/hooks/forge", org.operator.address));
    let post = async |repository: &str| {
        let request = org.issue(repository, "@agent fix it").signed(WEBHOOK_SECRET);
        http.post(&url).headers(request.headers).body(request.body).send().await.unwrap().status()
    };
    let mut latencies = async || {
        let mut all = Sample::default();
        for _ in 0..DISPATCHES {
            let sent = Instant::now();
            assert!(post("acme/app1").await.is_success());
            all.add(starts.recv().await.unwrap() - sent);
            sleep(model_time + Duration::from_millis(250)).await;
        }
        [all.percentile(50), all.percentile(95)]
    };
    let alone = latencies().await;
    let mut beat = interval(Duration::from_secs(1) / FLOOD_A_SECOND);
    beat.set_missed_tick_behavior(MissedTickBehavior::Burst);
    let beats = stream::poll_fn(|context| beat.poll_tick(context).map(Some));
    let flooded = tokio::select! {
        () = beats.for_each_concurrent(CONNECTIONS, async |_| _ = post("acme/app0").await) => unreachable!("it has no end"),
        flooded = latencies() => flooded,
    };
    let counts = format!(
        "select (select count(*) from triggers where router_id = '{0}') || ' events, ' || (select count(*) from workers where router_id = '{0}') || ' Workers'",
        org.router
    );
    println!(
        "model call {model_time:>6?} | alone p50 {:6.1} p95 {:6.1} ms | flooded p50 {:6.1} p95 {:6.1} ms | {:.2}x, {:.2}x | flood: {}",
        alone[0],
        alone[1],
        flooded[0],
        flooded[1],
        flooded[0] / alone[0],
        flooded[1] / alone[1],
        org.column(&counts).await[0]
    );
}

pub async fn run() {
    for milliseconds in [0, 100] {
        measure(Duration::from_millis(milliseconds)).await;
    }
}
