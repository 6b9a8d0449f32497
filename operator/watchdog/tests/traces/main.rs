//! The rules and the ladder, on labelled traces. `docs/watchdog.md` says how those were made.
//!
//! A step is a call, plain `text`, news that is `heard`, a person's `message`, or a block to `repeat`. In a loop, one
//! block has `loops`. Placeholders in braces get a new value at each use.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::Value;
use superagent_domain::Usage;
use superagent_domain::transcript::Step as Logged;
use superagent_watchdog::ladder::{CLEAN_STEPS, Rung};
use superagent_watchdog::rules::{Kind, Trace, examine, has_recovered};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    why: String,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    tool: Option<String>,
    args: Value,
    result: String,
    failed: bool,
    text: Option<String>,
    heard: Option<String>,
    message: Option<String>,
    seconds: Option<f64>,
    repeat: usize,
    loops: bool,
    steps: Vec<Step>,
}

/// A Worker that takes no notice of the watchdog.
struct Run {
    random: StdRng,
    now: f64,
    job: String,
    trace: Trace,
    rung: Option<Rung>,
    found: Option<Kind>,
    highest: Option<Rung>,
    /// The pass of the loop in which it was first found out.
    caught_in: Option<usize>,
}

impl Run {
    fn of(case: &Case) -> Self {
        let random = StdRng::seed_from_u64(1);
        let mut run = Self {
            random,
            now: 0.0,
            job: String::new(),
            trace: Trace::default(),
            rung: None,
            found: None,
            highest: None,
            caught_in: None,
        };
        for step in &case.steps {
            if step.steps.is_empty() {
                run.take(step, (1, 0));
            }
            for pass in 1..=step.repeat {
                let found =
                    step.steps.iter().filter(|inner| run.take(inner, (pass, step.repeat - pass))).count();
                run.caught_in = run.caught_in.or((found > 0 && step.loops).then_some(pass));
            }
        }
        run
    }

    fn fill(&mut self, text: &str, (pass, left): (usize, usize)) -> String {
        let seconds = self.now as u64;
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
        let mut hex = |digits: usize| format!("{:032x}", self.random.random::<u128>())[..digits].to_owned();
        let (id, uuid) = (hex(12), [8, 4, 4, 4, 12].map(hex).join("-"));
        let values = [
            ("{n}", pass.to_string()),
            ("{left}", left.to_string()),
            ("{time}", format!("2027-01-{:02}T{clock}Z", 1 + seconds / 86_400)),
            ("{clock}", clock),
            ("{id}", id),
            ("{uuid}", uuid),
            ("{ms}", self.random.random_range(10..10_000).to_string()),
            ("{job}", self.job.clone()),
        ];
        values.iter().fold(text.to_owned(), |text, (placeholder, value)| text.replace(placeholder, value))
    }

    /// Returns whether the rules found anything.
    fn take(&mut self, step: &Step, pass: (usize, usize)) -> bool {
        self.now += step.seconds.unwrap_or(5.0);
        if step.tool.as_deref() == Some("run") {
            self.job = format!("job_{:012x}", self.random.random::<u64>() >> 16);
        }
        let usage = Logged::Usage {
            model: String::new(),
            usage: Usage { input: 1000, cached: 40_000, output: 200, ..Usage::default() },
        };
        let logged = match step {
            Step { tool: Some(tool), args, result, failed, .. } => vec![
                Logged::Call { tool: tool.clone(), arguments: self.fill(&args.to_string(), pass) },
                usage,
                Logged::Result { text: self.fill(result, pass), failed: *failed },
            ],
            Step { text: Some(text), .. } => vec![Logged::Text { text: self.fill(text, pass) }, usage],
            Step { heard: Some(text), .. } => vec![Logged::Input { text: self.fill(text, pass) }],
            _ => {
                assert!(step.message.is_some());
                (self.trace, self.rung) = (Trace::default(), None);
                return false;
            }
        };
        logged.iter().for_each(|logged| self.trace.push(self.now, logged));
        let found = examine(&self.trace, self.rung).map(|finding| finding.kind);
        let (is_found, has_recovered) = (found.is_some(), |kind| has_recovered(&self.trace, kind));
        if is_found || (self.trace.steps() >= CLEAN_STEPS && self.found.is_some_and(has_recovered)) {
            self.found = found;
            (self.trace, self.rung) = (Trace::default(), is_found.then(|| Rung::after(self.rung)));
            self.highest = self.highest.max(self.rung);
        }
        is_found
    }
}

fn runs(yaml: &str) -> Vec<(Case, Run)> {
    let cases: Vec<Case> = serde_saphyr::from_str(yaml).unwrap();
    assert!(cases.len() >= 30);
    let runs = Vec::from_iter(cases.iter().map(Run::of));
    cases.into_iter().zip(runs).collect()
}

#[test]
fn nearly_every_loop_is_caught_within_eight_repeats() {
    let runs = runs(include_str!("loops.yaml"));
    let missed: Vec<_> = runs.iter().filter(|(_, run)| run.caught_in.is_none_or(|pass| pass > 8)).collect();
    for (case, run) in &missed {
        println!("{} was caught in pass {:?}: {}", case.name, run.caught_in, case.why);
    }
    let paused = runs.iter().filter(|(_, run)| run.highest == Some(Rung::Paused)).count();
    println!(
        "{} of {} loops were caught within 8 repeats, and {paused} were paused",
        runs.len() - missed.len(),
        runs.len()
    );
    assert!(missed.len() * 20 <= runs.len());
}

#[test]
fn no_healthy_trace_is_paused() {
    let runs = runs(include_str!("healthy.yaml"));
    let disturbed: Vec<_> = runs.iter().filter_map(|(case, run)| Some((&case.name, run.highest?))).collect();
    println!("{} of {} healthy traces were disturbed: {disturbed:?}", disturbed.len(), runs.len());
    assert!(disturbed.iter().all(|(_, rung)| *rung < Rung::Paused));
}

#[test]
fn slow_loops_climb_the_whole_ladder_and_many_answers_do_not() {
    let run = |command: &str, result: &str| {
        format!("{{tool: run, args: {{command: '{command}'}}, result: \"{result}\"}}")
    };
    let highest = |repeat: usize, steps: &[String]| {
        let yaml =
            format!("{{name: a, why: b, steps: [{{repeat: {repeat}, steps: [{}]}}]}}", steps.join(","));
        Run::of(&serde_saphyr::from_str(&yaml).unwrap()).highest
    };
    let poll = run("sleep 30; status", "pending");
    assert_eq!(highest(150, std::slice::from_ref(&poll)), Some(Rung::Paused));
    let long_round = [poll, run("a", "a"), run("b", "b"), run("c", "c"), run("d", "d")];
    assert_eq!(highest(150, &long_round), Some(Rung::Paused));
    let failing_job = [
        "{tool: edit, args: {path: a.rs, old: '{id}', new: '{id}x'}, result: '[edited]'}".into(),
        run("cargo test", "Still running as {job}"),
        "{tool: report, args: {state: waiting, text: tests}, result: Recorded.}".into(),
        r#"{heard: "{job} has ended: cargo test\n[exit 101]\ntotals failed"}"#.into(),
    ];
    assert_eq!(highest(6, &failing_job), Some(Rung::Nudged));
    let answers: Vec<String> = ('a'..='t')
        .map(|point| format!("{{tool: comment, args: {{text: 'On point {point}.'}}, result: Sending.}}"))
        .collect();
    assert_eq!(highest(1, &answers), Some(Rung::Nudged));
}
