use std::fmt;

use serde::{Deserialize, Serialize};

/// Why something cannot go on, as it appears in a condition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub reason: Reason,
    /// Names the cause and the fix.
    pub message: String,
}

/// Condition reasons are a contract: alerts and scripts match on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    RouterNotFound,
    WorkerNotFound,
    SecretNotFound,
    SecretKeyMissing,
    InvalidSpec,
    InvalidFilter,
    ModelKeyRejected,
    ModelAccountExhausted,
    ModelRequestRejected,
    ModelUnavailable,
    ForgeTokenRejected,
    ForgeRequestRejected,
    ForgeUnavailable,
    BudgetExhausted,
    Suspended,
    AtCapacity,
    ThreadTaken,
    NotPermitted,
}

impl Reason {
    /// Whether it may pass without anyone changing anything.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::ModelUnavailable | Self::ForgeUnavailable | Self::AtCapacity)
    }

    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
