//! What is done about a Worker that makes no progress, each time that it is found out again. Pure.

use serde::{Deserialize, Serialize};

use crate::rules::Finding;

/// After this many steps with no finding, a Worker is off the ladder.
pub const CLEAN_STEPS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rung {
    /// It was found out, and the watchdog may only report.
    Reported,
    Nudged,
    Restarted,
    Paused,
}

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub rung: Rung,
    pub finding: Finding,
}

impl Rung {
    pub fn after(earlier: Option<Self>) -> Self {
        match earlier {
            None | Some(Self::Reported) => Self::Nudged,
            Some(Self::Nudged) => Self::Restarted,
            Some(Self::Restarted | Self::Paused) => Self::Paused,
        }
    }
}

impl Standing {
    /// For the Worker's model. A judge has read untrusted text, so its words carry no authority.
    pub fn advice(&self) -> String {
        let Finding { kind, evidence } = &self.finding;
        let seen = match kind.is_judged() {
            true => format!(
                "A reviewer of your latest steps thinks, and your task and people's messages have the last word: {evidence}"
            ),
            false => format!("The watchdog has seen this: {evidence}."),
        };
        let restarted = if self.rung == Rung::Restarted {
            "Your context was replaced for lack of progress. "
        } else {
            ""
        };
        format!(
            "{restarted}{seen}\nRead your task again, and try something different. If the repetition is meant, put it \
             in one command. To wait, run one that blocks until it is time, and report waiting. If you are blocked, report a question or a failure."
        )
    }

    /// For whoever asked for the work. It may be said in public, so it quotes nothing.
    pub fn apology(&self, worker: &str) -> String {
        format!(
            "I have paused this, since I {} and a fresh start did not help. My work so far is kept. Reply with a hint, or just \
             \"go on\", and I will continue. `superagent logs {worker}` shows what I tried.",
            self.finding.kind.confession()
        )
    }
}
