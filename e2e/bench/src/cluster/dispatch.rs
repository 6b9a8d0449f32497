//! What it takes to get a command run in a real pod, and what a Worker costs the API server.

use std::time::{Duration, Instant};

use serde_json::json;
use superagent_scenarios::Team;
use superagent_scenarios::people::{Credential, Person};
use superagent_test_models::Prompt;
use tokio::time::sleep;

use super::ApiServer;
use crate::measure::{Sample, heading, without_budgets};

const DISPATCHES: usize = 10;
const ROUND_TRIPS: usize = 200;
const CHECK_UPS: usize = 3;
const EXECS: usize = 20;
/// For the node to finish with the pod before, which would otherwise share the cores.
const SETTLING: Duration = Duration::from_secs(4);
const WATCHED: Duration = Duration::from_secs(30);

/// Gives the time from the Router's decision until the Worker's model has a command's output, and that request.
async fn dispatch(team: &Team, person: &Person, repository: &str) -> (Duration, Prompt) {
    let _chat = person.starts(&["chat", "Please have a look."]);
    let prompt = team.model.router().await;
    let call =
        json!({"triggers": prompt.to_decide(), "title": "Look", "task": "Look.", "repository": repository});
    let decided = Instant::now();
    prompt.call("dispatch", call);
    team.model.worker().await.run("echo here; ls");
    let prompt = team.model.worker().await.saying("here");
    assert_eq!(prompt.news().contains("price.txt"), repository != "none");
    (prompt.received - decided, prompt)
}

async fn dispatches(team: &Team, person: &Person, warm: u32) {
    team.apply_router(|spec| {
        without_budgets(spec);
        // It would take the measured commands for a loop.
        spec["watchdog"] = json!({"mode": "Report"});
        spec["workers"]["warm"] = json!(warm);
    })
    .await;
    for (repository, name) in [("none", "no repository"), (&team.repository, "with a clone")] {
        let mut times = Sample::default();
        for _ in 0..DISPATCHES {
            sleep(SETTLING).await;
            team.find("router/shop", "has its pool", |router| {
                router["status"]["warmPods"].as_u64().unwrap_or(0) == u64::from(warm)
            })
            .await;
            let (time, prompt) = dispatch(team, person, repository).await;
            times.add(time);
            prompt.report("done", "Done.");
        }
        let pod = if warm > 0 { "warm" } else { "cold" };
        println!(
            "| Dispatch to first output, {pod} pod, {name} | {:.1} | {:.1} |",
            times.percentile(50),
            times.percentile(100)
        );
        team.kubectl(&["delete", "workers", "--all"]).await;
    }
}

pub async fn run() {
    let (team, api) = (Team::start("dispatch").await, ApiServer::connect().await);
    let person = Person::new(&team, "ann", "admin", Credential::Token).await;
    heading(&["What", "p50, ms", "Slowest, ms"]);
    dispatches(&team, &person, 1).await;
    dispatches(&team, &person, 0).await;

    let doctor = async || {
        let answering = async { team.model.worker().await.call("confirm", json!({"word": "OK"})) };
        tokio::join!(person.runs(&["doctor"], ""), answering).0.unwrap();
    };
    let times = Sample::timing(CHECK_UPS, doctor).await;
    println!("| `doctor`, which starts a pod | {:.1} | {:.1} |", times.percentile(50), times.percentile(100));

    let (_, mut prompt) = dispatch(&team, &person, "none").await;
    let of_worker = |worker: &serde_json::Value| worker["status"]["pod"].is_string();
    let pod =
        team.find("workers", "has a pod", of_worker).await["status"]["pod"].as_str().unwrap().to_owned();
    sleep(SETTLING * 3).await;
    let (mut trips, mut step) = (Sample::default(), 0);
    let mut take_step = async |prompt: Prompt| {
        step += 1;
        prompt.run(&format!("echo {step}"));
        team.model.worker().await
    };
    for _ in 0..ROUND_TRIPS {
        let answered = Instant::now();
        prompt = take_step(prompt).await;
        trips.add(prompt.received - answered);
    }
    let execs =
        Sample::timing(EXECS, async || drop(team.kubectl(&["exec", &pod, "--", "sh", "-c", "echo 1"]).await))
            .await;
    for (name, times) in [
        ("A command, from the model's call to its next request", trips),
        ("`kubectl exec` of the same", execs),
    ] {
        println!("| {name} | {:.1} | {:.1} |", times.percentile(50), times.percentile(100));
    }

    heading(&["API server writes in 30 s", "Count"]);
    let (all, own, started) = (api.writes().await, api.writes_to(&["workers"]).await, Instant::now());
    while started.elapsed() < WATCHED {
        sleep(Duration::from_millis(100)).await;
        prompt = take_step(prompt).await;
    }
    let (own, all) = (api.writes_to(&["workers"]).await - own, api.writes().await - all);
    println!("| To a Worker that loops at up to ten steps a second | {own} |");
    println!("| To its Router and all else | {} |", all.saturating_sub(own));
}
