//! The cheap rules, as pure functions: `steps` on what a Worker does, and `state` on how long things have waited.

mod fingerprint;
pub(crate) mod state;
mod steps;
mod trace;

use serde::{Deserialize, Serialize};

pub use self::steps::{examine, has_recovered};
pub use self::trace::Trace;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Repeating,
    Cycling,
    Polling,
    Failing,
    Undoing,
    Talking,
    Spending,
    Stuck,
    OffCourse,
}

impl Kind {
    /// Whether it is a model's opinion.
    pub fn is_judged(self) -> bool {
        matches!(self, Self::Stuck | Self::OffCourse)
    }

    /// Completes "since I …".
    pub(crate) fn confession(self) -> &'static str {
        match self {
            Self::Repeating | Self::Cycling | Self::Undoing => "was going in circles",
            Self::Polling => "kept waiting for something that did not happen",
            Self::Failing => "kept running into errors",
            Self::Talking | Self::Spending | Self::Stuck => "was making no progress",
            Self::OffCourse => "had strayed from the task",
        }
    }
}
