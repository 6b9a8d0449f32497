//! The conversation behind `superagent ask`. It reads one Router's affairs, and changes nothing.

mod evidence;

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::json;
use superagent_agent::render;
use superagent_agent::role::{Flow, Next, Rendered, Role};
use superagent_agent::session::{Past, Session, TurnState};
use superagent_agent::tool::{Answer, ToolResult, arguments, given, refused, tool, unknown_tool};
use superagent_domain::config::{Model, RouterConfig};
use superagent_domain::proposal::{Field, Proposal};
use superagent_domain::{Filter, Problem, Reason};
use superagent_model::{Call, Tool};
use superagent_store::{Letter, Mail, Result};

use self::evidence::Evidence;
use crate::Watchdog;

const TURNS: u32 = 20;
/// A follow-up question gets the last one's findings, unless they have grown past this.
const KEPT_TOKENS: u64 = 30_000;
const INSTRUCTION_CHARS: usize = 32_768;

static TOOLS: LazyLock<[Tool; 5]> = LazyLock::new(|| {
    let text = |description: &str| json!({"type": "string", "description": description});
    let worker = text("A Worker's name or id.");
    let from =
        json!({"type": "integer", "description": "The position to start from. Default: the latest entries."});
    let field = json!({"type": "string", "enum": ["instructions", "workers.instructions", "filter"]});
    [
        tool(
            "describe",
            "The spec, conditions and Events of a Worker and its pod, or without one of the Router, with its Workers.",
            json!({"worker": worker}),
            &[],
        ),
        tool(
            "transcript",
            "What a Worker was told, and what it did.",
            json!({"worker": worker, "from": from}),
            &["worker"],
        ),
        tool("pod_log", "The end of the log of a Worker's pod.", json!({"worker": worker}), &["worker"]),
        tool(
            "triggers",
            "The latest events, and what became of each and why.",
            json!({"worker": worker, "thread": text("Such as acme/shop#42."), "disposition": text("Such as filtered, ignored or parked.")}),
            &[],
        ),
        tool(
            "propose",
            "Suggest a new text for the Router's instructions, the Workers' instructions, or a source's CEL filter.",
            json!({"field": field, "source": text("For a filter."), "value": text("The whole new text.")}),
            &["field", "value"],
        ),
    ]
});

#[derive(Deserialize)]
struct Question {
    worker: Option<String>,
    from: Option<i32>,
    thread: Option<String>,
    disposition: Option<String>,
}

pub(crate) struct Ask<'a> {
    watchdog: &'a Watchdog,
    turns: u32,
    /// A question is open, also across a new epoch.
    is_answering: bool,
}

impl<'a> Ask<'a> {
    pub fn new(watchdog: &'a Watchdog) -> Self {
        Self { watchdog, turns: 0, is_answering: false }
    }
}

impl Role for Ask<'_> {
    const KEEPS_NOTES: bool = true;

    fn model(config: &RouterConfig) -> &Result<Model, Problem> {
        &config.watchdog_model
    }

    fn tools(&self, _: &RouterConfig) -> &'static [Tool] {
        &*TOOLS
    }

    fn system(&self, _: &RouterConfig) -> String {
        include_str!("../../prompts/ask.md").into()
    }

    fn is_parallel(_: &Session<'_>, call: &Call) -> bool {
        call.name != "propose"
    }

    async fn next(&mut self, session: &Session<'_>) -> Result<Next> {
        self.is_answering |= session.awaits_model();
        Ok(if self.is_answering && self.turns <= TURNS { Next::Continue } else { Next::Listen })
    }

    fn starts_afresh(&mut self, next: Next, grown: u64) -> bool {
        next == Next::Listen && grown > KEPT_TOKENS
    }

    async fn opening(&mut self, session: &Session<'_>, past: &Past) -> Result<String> {
        let mut parts = vec![format!(
            "You watch the Router {}.",
            session.config().map(|config| config.name.clone()).unwrap_or_default()
        )];
        if self.is_answering {
            let asked = session.store.texts_read(&session.lease.session).await?.pop();
            parts.extend(asked.map(|question| render::message(&question, session.window.share() / 2)));
            parts.extend(
                past.notes.iter().chain([&past.latest_steps]).map(|found| render::tagged("steps", found)),
            );
        }
        Ok(parts.join("\n"))
    }

    async fn render(&mut self, session: &Session<'_>, letters: &[Letter]) -> Result<Rendered> {
        let mut questions = Vec::new();
        for letter in letters {
            if let Mail::Message(id) = &letter.mail {
                let question = session.store.text(&session.lease.session, id).await?;
                questions.extend(question.map(|question| render::message(&question, session.window.share())));
            }
        }
        (self.turns, self.is_answering) = (0, true);
        Ok(Rendered { text: questions.join("\n"), needs_answer: true, ..Rendered::default() })
    }

    async fn call(&self, session: &Session<'_>, call: &Call, turn: &TurnState) -> ToolResult {
        let config = session.config()?;
        if call.name == "propose" {
            return propose(session, &config, arguments(call)?).await;
        }
        let Question { worker, from, thread, disposition } = arguments(call)?;
        let evidence = Evidence { watchdog: self.watchdog, config: &config, room: turn.room };
        let worker = match given(worker) {
            Some(named) => Some(evidence.worker(&named).await?),
            None => None,
        };
        let text = match (call.name.as_str(), worker) {
            ("describe", Some(worker)) => evidence.describe_worker(&worker).await,
            ("describe", None) => evidence.describe_router().await?,
            ("transcript", Some(worker)) => evidence.transcript(&worker, from).await?,
            ("pod_log", Some(worker)) => evidence.pod_log(&worker).await,
            ("transcript" | "pod_log", None) => return refused("Name a worker."),
            ("triggers", worker) => {
                evidence.triggers(worker.as_ref(), given(thread), given(disposition)).await?
            }
            _ => return Err(unknown_tool(call, &*TOOLS)),
        };
        Ok(Answer::says(text))
    }

    async fn after_turn(&mut self, _: &Session<'_>, turn: &TurnState) -> Result<Flow> {
        (self.turns, self.is_answering) = (self.turns + 1, !turn.call_ids.is_empty());
        Ok(if self.turns == TURNS && self.is_answering {
            Flow::Correct("Answer now, with what you have.".into())
        } else {
            Flow::Go
        })
    }

    /// The maintainer is told that no answer came.
    async fn give_up(&mut self, _: &Session<'_>, _: &str) -> Result<Flow> {
        self.is_answering = false;
        Ok(Flow::Go)
    }
}

async fn propose(session: &Session<'_>, config: &RouterConfig, mut proposal: Proposal) -> ToolResult {
    proposal.source = given(proposal.source).filter(|_| proposal.field == Field::Filter);
    let is_source = |name: &String| config.source(name).is_some() || config.chat(name).is_some();
    if proposal.field != Field::Filter {
        if proposal.value.chars().count() > INSTRUCTION_CHARS {
            return refused(format!("Instructions may have {INSTRUCTION_CHARS} characters at most."));
        }
    } else if !proposal.source.as_ref().is_some_and(is_source) {
        return refused("Name one of the Router's sources.");
    } else if !proposal.value.trim().is_empty() {
        Filter::compile(&proposal.value).map_err(|error| Reason::InvalidFilter.because(error.to_string()))?;
    }
    let mut tx = session.store.begin().await?;
    tx.propose(&session.lease, &proposal).await?;
    Ok(Answer::says("The maintainer will see it as a diff, after your answer.").with(tx))
}
