//! Judges a run from outside. It never looks in Postgres.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, Instant};

use serde_json::Value;
use superagent_scenarios::kubectl;
use superagent_scenarios::system::fault;
use superagent_test_models::ids;

use crate::model::LEDGER;
use crate::workload::Sent;
use crate::{NAMESPACE, REPOSITORY, World};

/// With no more faults, all must come to rest within this. What has not is reported, not waited for.
const RECOVERY: Duration = Duration::from_secs(240);

/// A duplicate would come from the attempt after an unsure one, which waits 30 seconds.
const LATE_DUPLICATES: Duration = Duration::from_secs(35);

pub struct Observed {
    /// The agent's comments on each issue, oldest first.
    comments: BTreeMap<u64, Vec<String>>,
    pull_request_branches: Vec<String>,
    pull_request_posts: usize,
    /// Duplicates that the operator deleted again.
    repaired: usize,
    ledger: Vec<String>,
    seen_to_run: BTreeSet<String>,
    unknown_outcomes: BTreeSet<String>,
    phases: BTreeMap<String, String>,
    pods: Vec<String>,
    rejected_requests: Vec<String>,
    /// Faults of the forge or the model that no request met.
    unmet_faults: usize,
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (comments, pull_requests) =
            (self.comments.values().map(Vec::len).sum::<usize>(), self.pull_request_branches.len());
        writeln!(
            f,
            "the forge has {comments} comments and {pull_requests} pull requests; {} duplicates were repaired",
            self.repaired
        )?;
        write!(
            f,
            "{} commands ran, and {} outcomes were unknown; ",
            self.ledger.len(),
            self.unknown_outcomes.len()
        )?;
        write!(f, "{} Workers, and {} pods left", self.phases.len(), self.pods.len())
    }
}

/// Waits until nothing is owed and nothing is left running, or until it is too late.
pub async fn observe(world: &World, sent: &Sent) -> Observed {
    let started = Instant::now();
    let (mut requests, mut quiet_since) = (0, started);
    loop {
        let observed = look(world, sent).await;
        if world.github.requests().len() > requests {
            (requests, quiet_since) = (world.github.requests().len(), Instant::now());
        }
        let at_rest = unfinished(sent, &observed).is_empty() && quiet_since.elapsed() > LATE_DUPLICATES;
        if at_rest || started.elapsed() > RECOVERY {
            return observed;
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

async fn look(world: &World, sent: &Sent) -> Observed {
    let list = async |kind: &str| {
        let listed: Value =
            serde_json::from_str(&kubectl(NAMESPACE, &["get", kind, "--output=json"]).await.unwrap())
                .unwrap();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let items = listed["items"].as_array().unwrap().iter();
        items
            .map(|item| (text(&item["metadata"]["name"]), text(&item["status"]["phase"])))
            .collect::<BTreeMap<_, _>>()
    };
    let said_in = |number| {
        let comments = world.github.comments(REPOSITORY, number).unwrap().into_iter();
        comments.filter(|comment| comment.author == "agent").map(|comment| comment.body).collect()
    };
    let unknown_outcomes = world.script.unknown_outcomes.lock().clone();
    let seen_to_run = world.script.seen_to_run.lock().clone();
    Observed {
        phases: list("workers").await,
        pods: list("pods").await.into_keys().collect(),
        ledger: fault(&["volumes", LEDGER]).await.unwrap().lines().map(String::from).collect(),
        comments: sent.threads.iter().map(|thread| (thread.number, said_in(thread.number))).collect(),
        pull_request_branches: world
            .github
            .pull_requests(REPOSITORY)
            .unwrap()
            .into_iter()
            .map(|pull| pull.branch)
            .collect(),
        pull_request_posts: world
            .github
            .requests()
            .iter()
            .filter(|request| request.starts_with("POST") && request.ends_with("/pulls"))
            .count(),
        repaired: world.github.requests().iter().filter(|request| request.starts_with("DELETE")).count(),
        unknown_outcomes,
        rejected_requests: world.model.rejections(),
        unmet_faults: world.github.faults_left() + world.script.mishaps.lock().len(),
        seen_to_run,
    }
}

/// `pods_lost` counts the faults that took a Worker's pod, which alone may cost a command's outcome.
pub fn judge(sent: &Sent, observed: &Observed, pods_lost: usize) -> Vec<String> {
    let mut found = [unfinished(sent, observed), wrong(sent, observed)].concat();
    if observed.unknown_outcomes.len() > pods_lost {
        found.push(format!(
            "Workers lost outcomes {} times, but only {pods_lost} pods",
            observed.unknown_outcomes.len()
        ));
    }
    if observed.unmet_faults > 0 {
        found.push(format!("{} faults met no request", observed.unmet_faults));
    }
    found
}

/// What more time could still put right.
fn unfinished(sent: &Sent, observed: &Observed) -> Vec<String> {
    let mut found = Vec::new();
    for thread in &sent.threads {
        let answered = ids(&observed.comments[&thread.number].join(" "), "ev_");
        found.extend(
            thread
                .tokens
                .iter()
                .filter(|token| !answered.contains(token))
                .map(|token| format!("lost event: {token}")),
        );
    }
    if observed.pull_request_branches.len() < sent.threads.len() {
        found.push(format!(
            "lost pull requests: {} of {} arrived",
            observed.pull_request_branches.len(),
            sent.threads.len()
        ));
    }
    found.extend(
        observed
            .phases
            .iter()
            .filter(|(_, phase)| *phase != "Waiting")
            .map(|(name, phase)| format!("stuck session: {name} is {phase}")),
    );
    found.extend(observed.pods.iter().map(|pod| format!("orphan pod: {pod}")));
    found
}

fn wrong(sent: &Sent, observed: &Observed) -> Vec<String> {
    let mut found = Vec::new();
    let mut once = |what: &str, items: Vec<String>| {
        let mut seen = BTreeSet::new();
        found.extend(
            items.into_iter().filter(|item| !seen.insert(item.clone())).map(|item| format!("{what}: {item}")),
        );
    };
    let in_comments =
        |prefix| observed.comments.values().flatten().flat_map(|body| ids(body, prefix)).collect();
    once("duplicate comment", in_comments("say_"));
    once("event answered twice", in_comments("ev_"));
    // A forge refuses a second pull request from a branch, so a repeat shows as an attempt that was refused.
    let repeats = observed.pull_request_posts.saturating_sub(observed.pull_request_branches.len());
    once("command run twice", observed.ledger.clone());

    if repeats > 0 {
        found.push(format!("duplicate pull request: {repeats} were posted again"));
    }
    let ledger: BTreeSet<String> = observed.ledger.iter().cloned().collect();
    found.extend(
        observed
            .seen_to_run
            .difference(&ledger)
            .map(|command| format!("result of a command that left no trace: {command}")),
    );
    for (number, bodies) in &observed.comments {
        let serial = |body: &String| ids(body, "say_").first()?["say_".len()..].parse::<u64>().ok();
        if bodies.iter().any(|body| serial(body).is_none()) || !bodies.iter().map(serial).is_sorted() {
            found.push(format!("comments out of order, or not the model's, in #{number}: {bodies:?}"));
        }
    }
    if observed.phases.len() != sent.threads.len() {
        found.push(format!("{} Workers for {} threads", observed.phases.len(), sent.threads.len()));
    }
    // A request that is cut off in transit is not the operator's mistake.
    let malformed = observed.rejected_requests.iter().filter(|why| !why.contains("not JSON"));
    found.extend(malformed.map(|why| format!("request that a provider would reject: {why}")));
    found
}
