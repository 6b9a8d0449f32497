//! What every tool shares: its schema, its arguments and its answer.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use superagent_domain::limits::MESSAGE_CHARS;
use superagent_domain::text::{line, storable};
use superagent_domain::{OutboxId, Phase, Problem};
use superagent_model::{Call, Image, Tool};
use superagent_store::{Tx, Worker};

use crate::role::Flow;

pub type ToolResult = Result<Answer, ToolError>;

pub struct Answer {
    pub text: String,
    pub is_error: bool,
    pub image: Option<Image>,
    /// The call's effects. They commit together with its result, or not at all.
    pub effects: Option<Tx>,
    pub then: Then,
}

pub enum Then {
    Go,
    /// Give this message a moment to leave, so that the next turn knows how it went.
    AwaitSend(OutboxId),
    /// Give the lease back, in the same transaction as the effects.
    Idle,
    /// The same, and end the Worker.
    End(Box<Ending>),
}

pub struct Ending {
    pub worker: Worker,
    pub phase: Phase,
    pub report: String,
}

impl Answer {
    pub fn says(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: false, image: None, effects: None, then: Then::Go }
    }

    pub fn with(self, effects: Tx) -> Self {
        Self { effects: Some(effects), ..self }
    }

    pub fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    /// The model did not make a proper call.
    #[error("{0}")]
    Malformed(String),
    /// The call was understood and not carried out.
    #[error("{0}")]
    Refused(String),
    /// The call stays open, and is made again when the session goes on.
    #[error("the call was left open")]
    LeftOpen(Flow),
    /// Not for the model: the session stops, and resumes with this call.
    #[error(transparent)]
    Store(#[from] superagent_store::Error),
}

impl From<Problem> for ToolError {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem.message)
    }
}

pub fn refused<T>(why: impl Into<String>) -> Result<T, ToolError> {
    Err(ToolError::Refused(why.into()))
}

pub fn tool(name: &'static str, description: &'static str, properties: Value, required: &[&str]) -> Tool {
    Tool {
        name,
        description,
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}

pub fn arguments<T: DeserializeOwned>(call: &Call) -> Result<T, ToolError> {
    serde_json::from_str(&call.arguments).map_err(|error| {
        let cause = line(&error.to_string(), 300);
        ToolError::Malformed(format!(
            "The arguments are not valid: {cause}. Call {} again with JSON that fits its schema.",
            call.name
        ))
    })
}

pub fn unknown_tool(call: &Call, tools: &[Tool]) -> ToolError {
    let names: Vec<&str> = tools.iter().map(|tool| tool.name).collect();
    ToolError::Malformed(format!(
        "There is no tool {:?}. Your tools are {}.",
        line(&call.name, 60),
        names.join(", ")
    ))
}

/// Text for people to read: not empty, and short enough for a forge to take.
pub fn message(field: &str, text: &str) -> Result<String, ToolError> {
    match text.trim() {
        "" => Err(ToolError::Malformed(format!("{field} is empty."))),
        text if text.chars().count() > MESSAGE_CHARS => {
            refused(format!("{field} is over {MESSAGE_CHARS} characters. Shorten it."))
        }
        text => Ok(storable(text).into_owned()),
    }
}

/// Models often fill an optional argument with an empty string.
pub fn given(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}
