//! The model of the run. It remembers nothing of a session but what the request shows, as a real one would.
//!
//! For each batch of new events a Worker runs one command, which writes a serial number to its volume, and then
//! posts one comment with their tokens. No two answers share a number, so a repeat can only be the operator's.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::json;
use superagent_test_models::{Answer, Request, Said, ids};

/// In `/workspace`.
pub const LEDGER: &str = "ledger";
const PUSH: &str = "git commit -q --allow-empty -m Count && git push -q && echo push_done";

#[derive(Default)]
pub struct Script {
    serial: AtomicU64,
    /// Given in place of the next answers.
    pub mishaps: Mutex<VecDeque<Answer>>,
    /// Commands whose output a Worker was shown.
    pub seen_to_run: Mutex<BTreeSet<String>>,
    /// Each time that a Worker was told so, as its id and turn. A request may be made more than once.
    pub unknown_outcomes: Mutex<BTreeSet<String>>,
}

impl Script {
    pub fn answer(&self, request: &Request) -> Answer {
        if request.is_watchdogs() {
            Answer::call("verdict", json!({"state": "progressing", "reason": "It keeps count."}))
        } else if let Some(mishap) = self.mishaps.lock().pop_front() {
            mishap
        } else if request.is_routers() {
            self.route(request)
        } else {
            self.work(request)
        }
    }

    fn route(&self, request: &Request) -> Answer {
        // One call for each trigger: those of one thread must still end at one Worker.
        let dispatch = |answer: Answer, trigger| {
            answer.and("dispatch", json!({"triggers": [trigger], "title": "Keep count", "task": "Count."}))
        };
        request.to_decide().into_iter().fold(Answer::default(), dispatch)
    }

    fn work(&self, request: &Request) -> Answer {
        let (news, transcript) = (request.news(), request.transcript());
        self.seen_to_run.lock().extend(ids(&news, "ran_").iter().map(|id| id.replace("ran_", "cmd_")));
        if news.contains("outcome unknown") {
            self.unknown_outcomes.lock().insert(format!(
                "{} {}",
                ids(&transcript, "wrk_")[0],
                request.turn()
            ));
        }
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        let history = History::of(request);
        let pending: Vec<String> =
            ids(&transcript, "ev_").into_iter().filter(|token| !history.answered.contains(token)).collect();
        let pushed = transcript.contains("\npush_done");
        let rest = json!({"state": "waiting", "text": "Counting", "quiet": true});

        if pushed && !history.opened {
            Answer::call("open_pull_request", json!({"title": "Count", "body": format!("say_{serial}")}))
        } else if history.just_ran && !pending.is_empty() {
            let comment = json!({"text": format!("say_{serial} {}", pending.join(" ")), "thread": ids(&transcript, "thr_")[0]});
            Answer::call("read", json!({"path": "README.md"})).and("comment", comment).and("report", rest)
        } else if !pending.is_empty() || (!pushed && history.jobs_running == 0) {
            let (pause, push) = (
                ["0", "0", "0.3", "2"][serial as usize % 4],
                if pushed || history.jobs_running > 0 { "true" } else { PUSH },
            );
            let command = format!(
                "echo cmd_{serial} >> ../{LEDGER}; sleep {pause}; printf 'ran%s\\n' _{serial}; {push}"
            );
            Answer::call("run", json!({"command": command}))
        } else {
            Answer::call("report", rest)
        }
    }
}

/// What a Worker's conversation says that it has done.
#[derive(Default)]
struct History {
    answered: BTreeSet<String>,
    opened: bool,
    just_ran: bool,
    jobs_running: usize,
}

impl History {
    fn of(request: &Request) -> Self {
        let (mut history, mut last_comment) = (Self::default(), String::new());
        for said in &request.messages {
            match said {
                Said::Assistant { calls, .. } => {
                    history.just_ran = calls.iter().any(|(tool, _)| tool == "run");
                    last_comment = calls
                        .iter()
                        .filter(|(tool, _)| tool == "comment")
                        .map(|(_, arguments)| arguments.to_string())
                        .collect();
                }
                Said::ToolResult { tool, content } if content.starts_with("Sending as") => {
                    history.opened |= tool == "open_pull_request";
                    history.answered.extend(ids(&last_comment, "ev_"));
                }
                Said::ToolResult { content, .. } => {
                    history.jobs_running += usize::from(content.starts_with("Still running"))
                }
                Said::User(text) => {
                    history.jobs_running =
                        history.jobs_running.saturating_sub(text.matches(" has ended: ").count())
                }
            }
        }
        history
    }
}
