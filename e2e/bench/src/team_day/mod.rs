//! A team's day, replayed against five designs. A scripted model measures scheduling and context size, not judgement.
//!
//! The three designs that are not ours are made from applied Workers: one of them, the hub, is sent every event.

mod day;
mod plot;
mod score;
mod script;
mod tokens;
mod workload;

use std::env::var;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use self::day::Day;
use self::tokens::{Ledger, Tokens};
use crate::measure::{Sample, heading};

const SEEDS: u64 = 5;
/// Low, since all days share the cores, and `run` waits 8 real seconds for a command at any compression.
const COMPRESSION: f64 = 2.0;
const PLOT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/team-day.svg");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arm {
    Ours,
    ThroughRouter,
    TwoLayers,
    OneSession,
    Delegating,
}

const ARMS: [(Arm, &str); 5] = [
    (Arm::Ours, "Superagent"),
    (Arm::ThroughRouter, "Superagent, follow-ups through the Router"),
    (Arm::TwoLayers, "Plain two layers"),
    (Arm::OneSession, "One session"),
    (Arm::Delegating, "One session that delegates"),
];

impl Arm {
    fn has_a_hub(self) -> bool {
        !matches!(self, Self::Ours | Self::ThroughRouter)
    }
}

/// A model for the Router, and its key.
fn real_model() -> Option<(Value, String)> {
    let model = json!({
        "baseURL": var("MODEL_URL").ok()?,
        "model": var("MODEL").expect("MODEL_URL needs MODEL"),
        "protocol": var("MODEL_PROTOCOL").unwrap_or("ChatCompletions".into()),
        "apiKeySecretRef": {"name": "keys", "key": "real"},
    });
    Some((model, var("MODEL_KEY").unwrap_or("none".into())))
}

/// The minutes of each task that was not stopped: its own, and until it was complete.
fn minutes(day: &Day, compression: f64) -> Vec<(f64, f64)> {
    let script = day.script.lock();
    let tasks = day.workload.tasks.iter().zip(&script.progress);
    let finished = tasks.filter_map(|(task, progress)| {
        let finished_at =
            progress.finished_at.unwrap_or_else(|| panic!("a task was left unfinished: {progress:?}"));
        assert_eq!(progress.is_stopped, task.is_stopped, "a stop was lost");
        assert!(task.is_stopped || progress.ended == task.steps(), "a follow-up was lost");
        let seconds = (finished_at - day.began).as_secs_f64() * compression - task.asked_at;
        (!task.is_stopped).then_some((task.own_seconds() / 60.0, seconds / 60.0))
    });
    finished.collect()
}

fn report(days: &[Day], seeds: usize, compression: f64) {
    heading(&[
        "Arm",
        "p50, min",
        "p95, min",
        "Over a task's own time, p95",
        "Calls",
        "Prompt tokens",
        "Of those, uncached",
        "Of those, for routing",
        "Routing calls, and the first one's tokens",
        "Judgements, and their tokens",
    ]);
    let own =
        Sample::from_iter(days[..seeds].iter().flat_map(|day| minutes(day, compression)).map(|(own, _)| own));
    println!(
        "| The tasks' own model and tool time | {:.1} | {:.1} | | | | | | | |",
        own.percentile(50),
        own.percentile(95)
    );
    let mut curves = vec![("The tasks' own model and tool time", own)];
    for ((_, name), days) in ARMS.iter().zip(days.chunks(seeds)) {
        let tasks = Vec::from_iter(days.iter().flat_map(|day| minutes(day, compression)));
        let taken = Sample::from_iter(tasks.iter().map(|(_, taken)| *taken));
        let over =
            Sample::from_iter(tasks.iter().map(|(own, taken)| (taken / own - 1.0) * 100.0)).percentile(95);
        let mean = |of: fn(&Ledger) -> u64| {
            days.iter().map(|day| of(&day.script.lock().ledger)).sum::<u64>() as f64 / seeds as f64
        };
        let [all, uncached, routing] = [
            mean(|ledger| ledger.all.prompt),
            mean(|Ledger { all: Tokens { prompt, cached, .. }, .. }| prompt - cached),
            mean(|ledger| ledger.routing.prompt),
        ]
        .map(|tokens| tokens / 1e6);
        let (p50, p95, calls) = (taken.percentile(50), taken.percentile(95), mean(|ledger| ledger.all.calls));
        println!(
            "| {name} | {p50:.1} | {p95:.1} | {over:.1}% | {calls:.0} | {all:.2}M | {uncached:.2}M | {routing:.2}M | {:.0}, {:.0} | {:.0}, {:.0} |",
            mean(|ledger| ledger.routing.calls),
            mean(|ledger| ledger.first_routing.unwrap_or(0)),
            mean(|ledger| ledger.watching.calls),
            mean(|ledger| ledger.watching.prompt),
        );
        curves.push((name, taken));
    }
    std::fs::write(PLOT, plot::completion(&curves)).unwrap();
    println!("\nThe curves are in {PLOT}.");
}

pub async fn run() {
    let seeds = var("SEEDS").map_or(SEEDS, |given| given.parse().expect("SEEDS must be a number"));
    let compression =
        var("COMPRESSION").map_or(COMPRESSION, |given| given.parse().expect("COMPRESSION must be a number"));
    assert!(
        seeds > 0 && (1.0..=10.0).contains(&compression),
        "SEEDS must be at least 1, and COMPRESSION from 1 to 10"
    );
    let (real, mut days) = (real_model(), Vec::new());
    // This arm asks the most of a Router.
    let is_run = |arm: Arm| real.is_none() || arm == Arm::ThroughRouter;
    for (arm, _) in ARMS.into_iter().filter(|(arm, _)| is_run(*arm)) {
        for seed in 1..=seeds {
            days.push(Day::prepare(arm, seed, compression, real.as_ref()).await);
        }
    }
    // The forge's stand-in blocks while it runs git, which must not hold up the other days.
    let days = try_join_all(days.into_iter().map(|day| tokio::spawn(day.live()))).await.unwrap();
    if real.is_some() {
        score::print(&days).await;
    } else {
        report(&days, seeds as usize, compression);
    }
}
