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
}
