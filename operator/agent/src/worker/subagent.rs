//! `spawn`. A subagent is a conversation of its own inside one of its Worker's calls, so it has that Worker's lease,
//! workspace, budget and authority, and stops when it stops. It cannot reach people.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::config::{Model, RouterConfig};
use superagent_domain::{Problem, SubagentId};
use superagent_model::{Call, Stop, Tool};
use superagent_store::{Letter, Result};

use super::hands::Hands;
use super::{WASTED_TURNS, opening};
use crate::render;
use crate::role::{Flow, Next, Rendered, Role};
use crate::session::{Brief, NOT_YET, Past, Session, TurnState};
use crate::tool::{Answer, ToolError, ToolResult, arguments, given, message, refused, tool, unknown_tool};

#[derive(Deserialize)]
struct Spawn {
    task: Option<String>,
    agent: Option<String>,
}

pub(super) fn definition() -> Tool {
    let described = |description: &str| json!({"type": "string", "description": description});
    tool(
        "spawn",
        "Give a self-contained part of your task, such as a wide search or a review, to a subagent with a fresh context, \
         and get its answer. It works in your checkout, on your budget. Several in one turn run at once.",
        json!({"task": described("It knows only what you write here."), "agent": described("An earlier subagent, to go on.")}),
        &[],
    )
}

/// Two calls must not drive one subagent at once, and a session has one place in the line for a capped model.
pub(super) fn is_parallel(session: &Session<'_>, call: &Call) -> bool {
    let is_free = |config: &RouterConfig| {
        config.worker_model.iter().chain(config.fallback()).all(|model| model.max_concurrent_calls.is_none())
    };
    arguments(call).is_ok_and(|spawn: Spawn| given(spawn.agent).is_none())
        && session.config().is_ok_and(|config| is_free(&config))
}

pub(super) async fn spawn(session: &Session<'_>, hands: &Hands, call: &Call, turn: &TurnState) -> ToolResult {
    let Spawn { task, agent } = arguments(call)?;
    let position = turn.call_ids.iter().position(|id| *id == call.id).unwrap_or(0);
    let named = given(agent).map(|id| id.parse::<SubagentId>()).transpose();
    let named = named.map_err(|error| ToolError::Malformed(error.to_string()))?;
    let id = named.clone().unwrap_or_else(|| SubagentId::of_call(turn.seq, position));
    let (mut child, mut role) = (session.subagent(id.clone()).await?, Subagent { hands, wasted_turns: 0 });
    if named.is_some() && child.briefs().is_empty() {
        return refused(format!("You have no subagent {id}."));
    }
    let mut flow = Flow::Go;
    if let Some(task) = given(task).or(named.is_none().then(String::new)) {
        flow = child
            .brief(&mut role, Brief { call: (turn.seq, position), text: message("task", &task)? })
            .await?;
    }
    let is_briefed = matches!(flow, Flow::Go);
    if is_briefed {
        flow = child.drive(&mut role).await?;
    }
    match flow {
        Flow::Answered(text) => Ok(Answer::says(format!("{id} answers:\n{text}"))),
        Flow::Interrupted => Ok(Answer::says(format!(
            "{NOT_YET} {id} has paused{}, since there is news for you or your machine is away. To let it go on, spawn with it as `agent`.",
            if is_briefed { "" } else { " before it read this" }
        ))),
        held => Err(ToolError::LeftOpen(held)),
    }
}

struct Subagent<'a> {
    hands: &'a Hands,
    wasted_turns: u32,
}

impl Role for Subagent<'_> {
    const KEEPS_NOTES: bool = true;

    fn model(config: &RouterConfig) -> &Result<Model, Problem> {
        &config.worker_model
    }

    fn tools(&self, config: &RouterConfig) -> &'static [Tool] {
        self.hands.tools(config)
    }

    fn system(&self, config: &RouterConfig) -> String {
        self.hands.system(include_str!("../../prompts/subagent.md"), config)
    }

    fn is_parallel(_: &Session<'_>, call: &Call) -> bool {
        Hands::is_parallel(call)
    }

    async fn next(&mut self, _: &Session<'_>) -> Result<Next> {
        Ok(Next::Finish)
    }

    async fn admit(&mut self, session: &Session<'_>, config: &RouterConfig) -> Result<Flow> {
        Ok(if session.gate.woken || super::is_spent_speculation(session, config) {
            Flow::Interrupted
        } else {
            super::within_budget(session, config)
        })
    }

    async fn opening(&mut self, session: &Session<'_>, past: &Past) -> Result<String> {
        let (worker, briefs) = (&self.hands.worker, session.briefs());
        let task = briefs.iter().map(|brief| brief.text.as_str()).collect::<Vec<_>>().join("\n\n");
        let mut parts = vec![opening::place(worker)];
        parts.extend(opening::guidance(session, worker).await?);
        parts.extend(opening::notes(session, worker, &task).await?);
        parts.push(render::tagged("task", &task));
        parts.extend(opening::carried(session, past));
        Ok(parts.join("\n"))
    }

    async fn render(&mut self, _: &Session<'_>, _: &[Letter]) -> Result<Rendered> {
        Ok(Rendered::default())
    }

    async fn call(&self, session: &Session<'_>, call: &Call, turn: &TurnState) -> ToolResult {
        match self.hands.call(session, call, turn).await {
            Some(result) => result,
            None => Err(unknown_tool(call, self.hands.tools(&*session.config()?))),
        }
    }

    async fn after_turn(&mut self, _: &Session<'_>, turn: &TurnState) -> Result<Flow> {
        self.wasted_turns = if turn.is_wasted() { self.wasted_turns + 1 } else { 0 };
        Ok(match turn.text.trim() {
            "" if self.wasted_turns >= WASTED_TURNS => {
                Flow::Answered("[Nothing: its model made no usable call.]".into())
            }
            "" if turn.call_ids.is_empty() => {
                Flow::Correct("Go on with a tool call, or give your answer.".into())
            }
            "" => Flow::Go,
            text if turn.stop == Stop::Finished => Flow::Answered(text.into()),
            text => Flow::Answered(format!("{text}\n[It was cut off here.]")),
        })
    }

    async fn give_up(&mut self, _: &Session<'_>, _: &str) -> Result<Flow> {
        Ok(Flow::Answered("[Nothing: its model refuses this task's context.]".into()))
    }
}
