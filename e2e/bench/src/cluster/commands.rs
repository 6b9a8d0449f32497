//! The command line, from the start of its process to its end, as a team's history grows tenfold.

use std::time::Instant;

use serde_json::json;
use superagent_scenarios::people::{Credential, Person};
use superagent_scenarios::{Team, Visit};
use superagent_test_forges::until;
use superagent_test_models::Answer;

use super::{PODLESS_IMAGE, refuse_podless_image};
use crate::measure::{Sample, heading, without_budgets};

const RUNS: usize = 9;
const WORKERS: [usize; 2] = [30, 300];

/// Each has an issue, and a question that is posted there.
async fn add_workers(team: &Team, count: usize) -> u64 {
    let mut issue = 0;
    for _ in 0..count {
        issue = team.ask("fix the price").await;
        team.model.router().await.dispatch("Fix the price");
        team.model.worker().await.report("question", "In euros?");
    }
    issue
}

/// The commands that a model or a browser takes part in. Each run of `stop` ends one of `workers`.
async fn interactive(team: &Team, person: &Person, workers: &[String]) -> [(&'static str, Sample); 4] {
    let run = async |arguments: &[&str]| drop(person.runs(arguments, "").await.unwrap());
    let mut stopped = workers.iter();
    let mut sends = Sample::default();
    for worker in &workers[..RUNS] {
        let started = Instant::now();
        run(&["send", worker, "In euros."]).await;
        sends.add(started.elapsed());
        team.model.worker().await.report("question", "With tax?");
    }
    let stop = async || run(&["stop", stopped.next().unwrap()]).await;
    let ask = async || {
        let answering = async { team.model.watchdog().await.answer(Answer::text("All is well.")) };
        tokio::join!(run(&["ask", "Is all well?"]), answering);
    };
    let dashboard = async || {
        let (_, page) = Visit::by(person).await.get(&format!("/dashboard/{}", team.namespace)).await;
        assert!(page.contains("In euros?"));
    };
    [
        ("send", sends),
        ("stop", Sample::timing(RUNS, stop).await),
        ("ask", Sample::timing(RUNS, ask).await),
        ("dashboard", Sample::timing(RUNS, dashboard).await),
    ]
}

pub async fn run() {
    refuse_podless_image(&[]).await;
    let team = Team::start("commands").await;
    team.model.server.keep_requests(false);
    let router = team.router(|spec| {
        without_budgets(spec);
        spec["workers"]["image"] = json!(PODLESS_IMAGE);
    });
    team.apply(&router).await;
    let (person, manifest) =
        (Person::new(&team, "ann", "admin", Credential::Token).await, router.to_string());

    let (mut rows, mut made, mut stopped) = (Vec::<String>::new(), 0, 0);
    for workers in WORKERS {
        let issue = format!("{}#{}", team.repository, add_workers(&team, workers - made).await);
        made = workers;
        let all = until("every Worker shows its question", async || {
            let all = team.get("workers").await;
            let asking = all.iter().filter(|worker| worker["status"]["phase"] == "NeedsInput");
            let names =
                Vec::from_iter(asking.map(|worker| worker["metadata"]["name"].as_str().unwrap().to_owned()));
            (names.len() == workers - stopped).then_some(names)
        })
        .await;
        let (worker, mut times) = (&all[0], Vec::new());
        let commands: [(&str, &[&str]); 14] = [
            ("init", &["--repository=acme/shop", "--shared-model=strong", "--shared-connection=forge"]),
            ("validate", &["-"]),
            ("inbox", &[]),
            ("why", &[&issue]),
            ("usage", &["--by=worker"]),
            ("audit", &[]),
            ("logs", &[worker]),
            ("memory", &[]),
            ("approve", &[]),
            ("executor", &["token", "laptop"]),
            ("purge", &["--older-than=1s", "--dry-run"]),
            ("replay", &["-"]),
            ("link", &[]),
            ("chat", &["status"]),
        ];
        for (command, arguments) in commands {
            let input = if arguments == ["-"] { &manifest } else { "" };
            let arguments = [&[command], arguments].concat();
            let run = async || drop(person.runs(&arguments, input).await.unwrap());
            times.push((command, Sample::timing(RUNS, run).await));
        }
        times.extend(interactive(&team, &person, &all).await);
        stopped += RUNS;
        rows.resize(times.len(), String::new());
        for (row, (command, times)) in rows.iter_mut().zip(times) {
            if row.is_empty() {
                *row = format!("| `{command}` |");
            }
            *row += &format!(" {:.0} |", times.percentile(50));
        }
    }
    heading(&["Command", "With 30 Workers, ms", "With 300, ms"]);
    println!("{}", rows.join("\n"));
}
