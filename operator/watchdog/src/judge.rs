//! A model's judgement of one Worker after another, each in an epoch of its own. The reconciler acts on it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::json;
use superagent_agent::role::{Flow, Next, Rendered, Role};
use superagent_agent::session::{Past, Session, TurnState};
use superagent_agent::tool::{Answer, ToolResult, arguments, refused, tool};
use superagent_domain::config::{Model, RouterConfig};
use superagent_domain::text::line;
use superagent_domain::{Problem, WorkerId};
use superagent_model::{Call, Tool};
use superagent_store::{Letter, Result};

use crate::digest;
use crate::rules::{Finding, Kind};

const REASON_CHARS: usize = 400;

static TOOLS: LazyLock<[Tool; 1]> = LazyLock::new(|| {
    let properties = json!({"reason": {"type": "string"}, "state": {"type": "string", "enum": ["progressing", "stuck", "off_course"]}});
    [tool("verdict", "Give your judgement.", properties, &["reason", "state"])]
});

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Verdict {
    state: State,
    reason: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Progressing,
    Stuck,
    OffCourse,
}

impl Verdict {
    pub fn finding(&self) -> Option<Finding> {
        let kind = match self.state {
            State::Progressing => return None,
            State::Stuck => Kind::Stuck,
            State::OffCourse => Kind::OffCourse,
        };
        Some(Finding { kind, evidence: line(&self.reason, REASON_CHARS) })
    }
}

#[derive(Default)]
pub(crate) struct Judge {
    /// With the position from which its steps are evidence.
    next: Option<(WorkerId, i32)>,
    /// The one whose digest the context holds.
    shown: Option<(WorkerId, i32)>,
    verdict: parking_lot::Mutex<Option<Verdict>>,
}

impl Judge {
    /// A model that gives no verdict is not asked again until the Worker has taken more steps.
    async fn conclude(&mut self, session: &Session<'_>) -> Result<Flow> {
        let verdict = self.verdict.get_mut().take();
        if let Some((worker, since_seq)) = self.shown.take() {
            session.store.record_verdict(&worker, since_seq, verdict.as_ref()).await?;
        }
        Ok(Flow::Go)
    }
}

impl Role for Judge {
    const KEEPS_NOTES: bool = false;

    fn model(config: &RouterConfig) -> &Result<Model, Problem> {
        &config.watchdog_model
    }

    fn tools(&self, _: &RouterConfig) -> &'static [Tool] {
        &*TOOLS
    }

    fn system(&self, config: &RouterConfig) -> String {
        let prompt = include_str!("../prompts/judge.md");
        match config.workers.instructions.trim() {
            "" => prompt.to_owned(),
            instructions => format!("{prompt}\n# What the team tells every such agent\n\n{instructions}\n"),
        }
    }

    async fn next(&mut self, session: &Session<'_>) -> Result<Next> {
        self.next = session.store.next_to_judge(&session.lease.router).await?;
        Ok(if self.next.is_some() { Next::Finish } else { Next::Listen })
    }

    fn starts_afresh(&mut self, _: Next, _: u64) -> bool {
        self.next.is_some() && self.next != self.shown
    }

    async fn opening(&mut self, session: &Session<'_>, _: &Past) -> Result<String> {
        self.shown = self.next.clone();
        let Some((id, since_seq)) = &self.shown else { return Ok(String::new()) };
        match session.store.past_worker(&session.lease.router, id).await? {
            Some(worker) => digest::for_judging(session.store, &worker, *since_seq).await,
            None => Ok(String::new()),
        }
    }

    /// Its mail only wakes it.
    async fn render(&mut self, _: &Session<'_>, _: &[Letter]) -> Result<Rendered> {
        Ok(Rendered::default())
    }

    async fn call(&self, _: &Session<'_>, call: &Call, _: &TurnState) -> ToolResult {
        if call.name != "verdict" {
            return refused("There is no such tool.");
        }
        *self.verdict.lock() = Some(arguments(call)?);
        Ok(Answer::says("Recorded."))
    }

    async fn after_turn(&mut self, session: &Session<'_>, _: &TurnState) -> Result<Flow> {
        self.conclude(session).await
    }

    async fn give_up(&mut self, session: &Session<'_>, _: &str) -> Result<Flow> {
        self.next = None;
        self.conclude(session).await
    }
}
