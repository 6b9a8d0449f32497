//! A change to a Router that the watchdog suggests. It never makes one: the maintainer's own command line does.

use serde::{Deserialize, Serialize};

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub field: Field,
    /// The source whose filter is meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The whole new text. An empty one removes the field.
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    #[serde(rename = "instructions")]
    Instructions,
    #[serde(rename = "workers.instructions")]
    WorkerInstructions,
    #[serde(rename = "filter")]
    Filter,
}
