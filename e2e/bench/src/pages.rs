//! The dashboard's pages, the API's routes and `recall`, as Workers and a transcript grow tenfold.
//!
//! The steps are really taken. The other Workers' rows are made.

use serde_json::{Value, json};
use superagent_domain::Phase;
use superagent_in_process::{Bed, REPOSITORY};
use superagent_store::Worker;
use superagent_test_models::Answer;
use superagent_web::api::types::{KEY_HEADER, ROOT};

use crate::measure::{Sample, heading, pooled_client, without_budgets};

/// Workers, and the steps of one of them.
const SIZES: [(usize, usize); 2] = [(1000, 500), (10_000, 5000)];
const REQUESTS: usize = 100;
const PURGES: usize = 5;

async fn fill(workers: usize, steps: usize) -> (Bed, Worker) {
    let bed = Bed::with(without_budgets).await;
    bed.model.server.keep_requests(false);
    let (_, worker, prompt) = bed.dispatched().await;
    let change =
        json!({"command": "seq 300 > short; seq 20000 > long; git add . && git commit -qm Fix && git push"});
    prompt.answer(
        Answer::call("run", change).and("open_pull_request", json!({"title": "Fix", "body": "Fixes #1"})),
    );
    for step in 0..steps {
        let mut prompt = bed.model.worker().await;
        while !prompt.offers("read") {
            prompt.answer(Answer::text("Read a file many times."));
            prompt = bed.model.worker().await;
        }
        prompt.call("read", json!({"path": "long", "line": step + 1, "lines": 100}));
    }
    bed.model.worker().await.rest("Ready for review.");
    bed.rests(&worker, Phase::Waiting).await;
    bed.settles().await;
    bed.add_history(workers).await;
    bed.column("analyze").await;
    bed.api("alice", "approvals", Value::Null).await;
    (bed, worker)
}

/// The name of each thing that is called, and its times.
async fn measure(workers: usize, steps: usize) -> Vec<(String, Sample)> {
    let (bed, Worker { id, name, .. }) = fill(workers, steps).await;
    let first = bed
        .column("select unnest(array[id, thread_id]) from (select * from triggers order by seq limit 1) t")
        .await;
    let (http, mut rows) = (pooled_client(), Vec::new());
    let mut call = async |row: String, path: String, body: Value| {
        let url = format!("http://{}{path}", bed.operator.address);
        let requests = if path.ends_with("purge") { PURGES } else { REQUESTS };
        let times = Sample::timing(requests, async || {
            let request = if body.is_null() { http.get(&url) } else { http.post(&url).json(&body) };
            let response = request.header(KEY_HEADER, "alice").send().await.unwrap();
            assert_eq!(response.status(), 200, "{path}");
            response.bytes().await.unwrap();
        });
        rows.push((row, times.await));
    };
    for (page, path) in [
        ("what needs you", String::new()),
        ("Workers", "/workers".into()),
        ("ended Workers", "/workers?ended=true".into()),
        ("a Worker's story", format!("/{id}")),
        ("its transcript", format!("/{id}/transcript")),
        ("the middle of that", format!("/{id}/transcript?from={steps}")),
        ("its diff", format!("/{id}/diff")),
        ("events", "/events".into()),
        ("events that were taken on", "/events?view=taken".into()),
        ("observed events", "/events?view=observed".into()),
        ("one event", format!("/{}", first[0])),
        ("the thread with all events", format!("/{}", first[1])),
        ("Executors", "/executors".into()),
        ("sources", "/sources".into()),
        ("usage", "/usage".into()),
    ] {
        call(format!("Page: {page}"), format!("/dashboard/team{path}"), Value::Null).await;
    }
    let log = format!("workers/{name}/log?from={steps}&wait=false");
    for (route, path, body) in [
        ("`log`", log.as_str(), Value::Null),
        ("`approvals`", "approvals", Value::Null),
        ("`memory`", "memory", Value::Null),
        ("`inbox`", "inbox", json!({})),
        ("`why`", "why", json!({"subject": format!("{REPOSITORY}#1")})),
        (
            "`usage`",
            "usage",
            json!({"allNamespaces": false, "by": ["worker"], "from": "2000-01-01", "until": "2999-01-01"}),
        ),
        ("`audit`", "audit", json!({"seconds": 1 << 24, "after": 0})),
        ("`purge`, a dry run", "purge", json!({"olderThanSeconds": 3600, "workers": [], "dryRun": true})),
        ("`chat/replies`", "chat/replies", json!({"shown": [], "waitIfIdle": false})),
    ] {
        call(format!("API: {route}"), format!("{ROOT}/team/{path}"), body).await;
    }
    for (what, id) in
        [("a Worker", id.as_str()), ("an event", &first[0]), ("the thread with all events", &first[1])]
    {
        let mut times = Sample::default();
        for _ in 0..REQUESTS / 4 {
            bed.open_issue("maintainer", "@agent look it up").await;
            let prompt = bed.model.router().await;
            let (triggers, started) = (prompt.to_decide(), std::time::Instant::now());
            prompt.call("recall", json!({"id": id}));
            let prompt = bed.model.router().await.saying(id);
            times.add(prompt.received - started);
            prompt.call("ignore", json!({"triggers": triggers, "reason": "no"}));
        }
        rows.push((format!("`recall` of {what}"), times));
    }
    let everything = json!({"olderThanSeconds": 3600, "workers": [], "dryRun": false});
    let purge = async || {
        let url = format!("http://{}{ROOT}/team/purge", bed.operator.address);
        let response = http.post(url).json(&everything).header(KEY_HEADER, "alice").send().await.unwrap();
        assert_eq!(response.status(), 200);
    };
    rows.push(("API: `purge` of all but the last hour".into(), Sample::timing(1, purge).await));
    rows
}

pub async fn run() {
    let [small, large] = SIZES;
    let (small, large) = (measure(small.0, small.1).await, measure(large.0, large.1).await);
    heading(&["What", "1,000 Workers, p50, ms", "10,000 Workers, p50, ms", "Slowest, ms"]);
    for ((name, small), (_, large)) in small.iter().zip(&large) {
        println!(
            "| {name} | {:.1} | {:.1} | {:.1} |",
            small.percentile(50),
            large.percentile(50),
            large.percentile(100)
        );
    }
}
