//! A conversation's recent turns, reduced to what the rules compare.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use superagent_domain::text::line;
use superagent_domain::transcript::Step;

use super::fingerprint::{self, hash};

pub(super) const KEPT_TURNS: usize = 200;

static SLEEP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bsleep +(\d+(?:\.\d+)?)([mh]?)").expect("the pattern is fixed"));
static CI_FAILED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)\bci[ -]failed\b").expect("the pattern is fixed"));

/// A model's turn, with all that it was told before the next.
#[derive(Default)]
pub(super) struct Turn {
    pub at: f64,
    pub tokens: u64,
    /// Its first call, for people.
    pub summary: String,
    pub action: u64,
    /// The action with no number in it.
    pub action_shape: u64,
    /// Results come in any order, so these are sums.
    pub outcome: u64,
    /// The outcome with no number in it.
    pub shape: u64,
    pub calls: usize,
    pub results: usize,
    pub failures: usize,
    /// Calls that do something, as opposed to saying something.
    pub deeds: usize,
    /// It changes a file or gives a result.
    pub yields: bool,
    /// It rests until something happens.
    pub waits: bool,
    pub starts_job: bool,
    pub comments: bool,
    pub sleep_seconds: f64,
    /// Each edit as its file and both its texts, in either order. Each write as its file and its content.
    pub changes: Vec<u64>,
}

#[derive(Default)]
pub struct Trace {
    pub(super) turns: VecDeque<Turn>,
    /// The turn whose steps are being read. Its usage comes last.
    coming: Turn,
}

impl Trace {
    /// `at` is in seconds.
    pub fn push(&mut self, at: f64, step: &Step) {
        match step {
            Step::Text { .. } => {}
            Step::Call { tool, arguments } => self.coming.call(tool, arguments),
            Step::Usage { usage, .. } => {
                self.turns.push_back(Turn {
                    at,
                    tokens: usage.weighted(),
                    ..std::mem::take(&mut self.coming)
                });
                self.turns.drain(..self.turns.len().saturating_sub(KEPT_TURNS));
            }
            Step::Result { text, failed } => {
                if let Some(turn) = self.turns.back_mut() {
                    (turn.results, turn.failures) = (turn.results + 1, turn.failures + usize::from(*failed));
                    turn.starts_job |= text.starts_with("Still running as");
                    turn.hear(text);
                }
            }
            Step::Input { text } => {
                if let Some(turn) = self.turns.back_mut() {
                    let job_status =
                        text.split_once(" has ended: ").and_then(|(_, rest)| rest.split_once("\n[exit "));
                    let job_failed = job_status.is_some_and(|(_, status)| !status.starts_with('0'));
                    turn.failures += usize::from(job_failed || CI_FAILED.is_match(text));
                    turn.hear(text);
                }
            }
        }
    }

    pub fn steps(&self) -> usize {
        self.turns.len()
    }
}

impl Turn {
    fn call(&mut self, tool: &str, raw: &str) {
        let arguments: Value = serde_json::from_str(raw).unwrap_or_else(|_| raw.into());
        let text = |key: &str| arguments[key].as_str().unwrap_or_default();
        let state = if tool == "report" { text("state") } else { "" };
        // A report's words change freely, and a job has a new id each time.
        let what = match tool {
            "report" | "stop" => state.to_owned(),
            _ => arguments.to_string(),
        };
        self.action = hash((self.action, tool, &what));
        self.action_shape = hash((self.action_shape, tool, fingerprint::of(&what).1));
        if self.calls == 0 {
            let subject = ["command", "path", "query", "id", "tool", "state"]
                .into_iter()
                .map(text)
                .find(|text| !text.is_empty());
            self.summary = line(&format!("{tool} {}", subject.unwrap_or_default()), 80);
        }
        self.calls += 1;
        self.comments |= tool == "comment";
        self.deeds += usize::from(tool != "comment" && state != "progress");
        self.waits |= matches!(state, "waiting" | "question");
        self.yields |= matches!(tool, "write" | "edit" | "open_pull_request")
            || text("command").contains("git commit")
            || self.waits;
        let unit = |unit: &str| if unit.is_empty() { 1.0 } else { 60.0 };
        let sleeps = SLEEP
            .captures_iter(text("command"))
            .map(|sleep| sleep[1].parse().unwrap_or(0.0) * unit(&sleep[2]));
        self.sleep_seconds += sleeps.sum::<f64>();
        self.changes.extend(match tool {
            "edit" => Some(hash((text("path"), text("old").min(text("new")), text("old").max(text("new"))))),
            "write" => Some(hash((text("path"), text("content")))),
            _ => None,
        });
    }

    fn hear(&mut self, text: &str) {
        let (outcome, shape) = fingerprint::of(text);
        (self.outcome, self.shape) = (self.outcome.wrapping_add(outcome), self.shape.wrapping_add(shape));
    }
}
