use serde::{Deserialize, Serialize};

use crate::Person;

/// What one approver allows, or denies, for one Worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The Worker may use the approver's machine.
    Run,
    /// This person's messages may reach the Worker there.
    Steer(Person),
    /// One call of an MCP tool, with exactly these arguments.
    Call { server: String, tool: String, arguments: String },
}

impl Action {
    /// Who decides it, in words.
    pub fn approver(&self) -> &'static str {
        match self {
            Self::Run | Self::Steer(_) => "the machine's owner",
            Self::Call { .. } => "an approver of that tool",
        }
    }
}
