use serde::{Deserialize, Serialize};

/// A piece of a session's log, as people read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Step {
    /// What the model was told: its task, messages and notices.
    Input {
        text: String,
    },
    /// The model's words outside any call.
    Text {
        text: String,
    },
    Call {
        tool: String,
        arguments: String,
    },
    Result {
        text: String,
        failed: bool,
    },
    /// What a model call took.
    Usage {
        model: String,
        #[serde(flatten)]
        usage: crate::Usage,
    },
}
