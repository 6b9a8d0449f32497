//! The Worker: it does one task in its workspace, and says when it waits or has ended.

mod executor;
mod machine;
mod report;
mod speculation;
mod speech;

use std::fmt::Write;
use std::sync::LazyLock;

use futures_util::future::join_all;
use superagent_domain::authority::{branch_prefix, first_branch};
use superagent_domain::config::{Model, RouterConfig};
use superagent_domain::text::{head, line};
use superagent_domain::{Phase, Problem, Reason};
use superagent_model::{Call, Stop, Tool};
use superagent_store::{Earlier, Error, Letter, Mail, Result, Thread, Trigger, Worker};

pub(crate) use self::executor::censor;
use crate::render::{self, Budget};
use crate::role::{Flow, Next, Rendered, Role, with_instructions};
use crate::session::{Session, TurnState};
use crate::tool::{ToolResult, refused, unknown_tool};
use crate::{attachments, recall};

const BUDGET: Budget = Budget { trigger_bytes: 12_000, earlier_bytes: 2000, earlier_messages: 10 };
/// After an overflow, less of everything.
const RESTART_BUDGET: Budget = Budget { trigger_bytes: 3000, earlier_bytes: 0, earlier_messages: 0 };
const RESTART_MESSAGES: i64 = 10;
const WASTED_TURNS: u32 = 5;
const LAST_WORDS_BYTES: usize = 8 * 1024;

const ATTACHED_BYTES: usize = 8 * 1024;
const IMAGES_AT_ONCE: usize = 5;

static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    machine::definitions()
        .into_iter()
        .chain(speech::definitions())
        .chain([report::definition(), recall::definition()])
        .collect()
});
static SPECULATIVE_TOOLS: LazyLock<Vec<Tool>> =
    LazyLock::new(|| TOOLS.iter().cloned().chain(speculation::definitions()).collect());

pub(crate) struct WorkerRole {
    /// As of the claim. Read it again for anything that events change.
    worker: Worker,
    wasted_turns: u32,
}

impl WorkerRole {
    pub fn new(worker: Worker) -> Self {
        Self { worker, wasted_turns: 0 }
    }

    async fn thread(
        &self,
        session: &Session<'_>,
        thread: &Thread,
        shown: &[Trigger],
        budget: Budget,
    ) -> Result<(String, Vec<Trigger>)> {
        let earlier = Earlier::NotHandedTo(&self.worker.id);
        let earlier = session.store.context(&thread.id, earlier, budget.earlier_messages).await?;
        let mut thread = thread.clone();
        let earlier = censor(session, &self.worker, Some(&mut thread), earlier).await?;
        Ok((render::thread(&thread, &earlier, shown, budget), earlier))
    }

    /// What a Worker needs to go on when its earlier steps no longer fit.
    async fn recap(&self, session: &Session<'_>) -> Result<String> {
        let store = session.store;
        let worker = store.worker(&self.worker.router, &self.worker.id).await?.ok_or(Error::Fenced)?;
        let read = store.read_by(&session.lease, &worker.id, RESTART_MESSAGES).await?;
        let mut parts = vec![
            "You have been working on this, but your earlier steps no longer fit your context, or have expired. \
             Look at `git status`, `git log` and `git diff`, and go on. You have already read what follows."
                .to_owned(),
            render::worker(&worker),
        ];
        for thread in store.threads_of(&worker.id).await? {
            parts.push(self.thread(session, &thread, &read, RESTART_BUDGET).await?.0);
        }
        parts.extend(read.iter().map(|trigger| render::trigger(trigger, RESTART_BUDGET.trigger_bytes)));
        for job in store.recent_jobs(&worker.session, RESTART_MESSAGES).await? {
            let status = job.result.as_ref().map_or("still running", |result| &result.status);
            parts.push(format!("{} [{}] {}", job.id, line(status, 60), job.summary));
        }
        Ok(parts.join("\n"))
    }
}

impl Role for WorkerRole {
    fn model(config: &RouterConfig) -> &Result<Model, Problem> {
        &config.worker_model
    }

    fn tools(&self) -> &'static [Tool] {
        if self.worker.speculative { &SPECULATIVE_TOOLS } else { &TOOLS }
    }

    fn system(&self, config: &RouterConfig) -> String {
        let prompt = match self.worker.speculative {
            true => concat!(
                include_str!("../../prompts/worker.md"),
                "\n",
                include_str!("../../prompts/speculative.md")
            ),
            false => include_str!("../../prompts/worker.md"),
        };
        with_instructions(prompt, &config.workers.instructions)
    }

    /// A report may end the session, so it comes last.
    fn rank(call: &Call) -> u8 {
        u8::from(matches!(call.name.as_str(), "report" | "discard"))
    }

    /// A Worker goes idle only by saying so.
    async fn next(&mut self, _: &Session<'_>) -> Result<Next> {
        Ok(Next::Continue)
    }

    async fn admit(&mut self, session: &Session<'_>, config: &RouterConfig) -> Result<Flow> {
        if let Flow::Released = executor::admit(session, &self.worker).await? {
            return Ok(Flow::Released);
        }
        if session.gate.speculative && session.gate.tokens >= config.budget.tokens_per_speculation {
            return report::fail(
                session,
                &self.worker,
                "It spent budget.tokensPerSpeculation without a result.",
            )
            .await;
        }
        let limit = config.budget.tokens_per_worker;
        if session.gate.tokens >= limit {
            let message = format!(
                "it has spent its {limit} tokens; raise the Router's budget.tokensPerWorker to go on"
            );
            return session.hold(&Reason::WorkerBudgetExhausted.because(message)).await;
        }
        if self.worker.phase == Phase::Queued {
            // Speculation leaves half the places free for requests.
            let places = if session.gate.speculative {
                config.workers.max_active.div_ceil(2)
            } else {
                config.workers.max_active
            };
            if !session.store.admit(&session.lease, &self.worker, places).await? {
                return Ok(Flow::Released);
            }
            self.worker.phase = Phase::Running;
        }
        Ok(Flow::Go)
    }

    async fn opening(&mut self, session: &Session<'_>) -> Result<String> {
        let worker = &self.worker;
        let place = worker
            .machine
            .as_ref()
            .map_or("Your working directory is /workspace/repo".into(), executor::introduction);
        let mut opening = format!("You are {}. {place}", worker.id);
        let _ = match &worker.grant {
            Some(grant) => write!(
                opening,
                ", a clone of {} on your branch {}, made from the default branch. Your branches are those under {}. \
                 Pull request N is at `git fetch origin pull/N/head`.",
                grant.repository,
                first_branch(&worker.id),
                branch_prefix(&worker.id),
            ),
            None => {
                write!(opening, ". It is empty: you have no repository, so give your result with `report`.")
            }
        };
        let _ = write!(opening, "\n\n<task>\n{}\n</task>", worker.task.trim());
        if session.gate.next_seq > 0 {
            let _ = write!(opening, "\n\n{}", self.recap(session).await?);
        }
        Ok(opening)
    }

    async fn render(&mut self, session: &Session<'_>, letters: &[Letter]) -> Result<Rendered> {
        let (store, router) = (session.store, &session.lease.router);
        let mut triggers = Vec::new();
        for letter in letters {
            if let Mail::Trigger(id) = &letter.mail {
                triggers.extend(store.trigger(router, id).await?);
            }
        }
        let (mut parts, mut context) = (Vec::new(), Vec::new());
        for letter in letters {
            parts.extend(match &letter.mail {
                Mail::Notice(text) => Some(format!("<notice>\n{text}\n</notice>")),
                Mail::Message { from, text } => Some(render::message(from, text)),
                Mail::Trigger(id) => triggers
                    .iter()
                    .find(|trigger| trigger.id == *id)
                    .map(|trigger| render::trigger(trigger, BUDGET.trigger_bytes)),
                Mail::Thread(id) => match store.thread(router, id).await? {
                    Some(thread) => {
                        let (text, earlier) = self.thread(session, &thread, &triggers, BUDGET).await?;
                        context.extend(earlier);
                        Some(text)
                    }
                    None => None,
                },
                Mail::Job(id) => store.job(&self.worker.session, id).await?.and_then(|job| {
                    let result = render::job_result(&job.result?, id);
                    Some(format!("{id} has ended: {}\n{result}", line(&job.summary, 80)))
                }),
            });
        }
        // A screenshot often comes just before the words that call the agent in.
        let (mut text, mut images) = (parts.join("\n"), Vec::new());
        for files in join_all(
            context
                .iter()
                .chain(&triggers)
                .map(|trigger| attachments::fetch(session, trigger, ATTACHED_BYTES)),
        )
        .await
        {
            text += &files.text;
            images.extend(files.images);
        }
        images.drain(..images.len().saturating_sub(IMAGES_AT_ONCE));
        // A bystander awaits no answer. One that is owed in private must not go to a pull request.
        triggers.retain(|trigger| {
            trigger.event.is_from_a_person() && (self.worker.speculative || !trigger.was_batched)
        });
        let asker = triggers.into_iter().max_by_key(|trigger| trigger.desk.is_direct());
        let asked_in = asker.and_then(|trigger| Some((trigger.thread?, trigger.event.author.login)));
        Ok(Rendered { text, needs_answer: true, asked_in, images })
    }

    async fn call(&mut self, session: &Session<'_>, call: &Call, turn: &TurnState) -> ToolResult {
        let worker = &self.worker;
        // The model wrote later calls expecting that earlier ones had ended, and ended well.
        match call.name.as_str() {
            "run" | "write" | "edit" | "open_pull_request" | "comment" if turn.any_detached => refused(
                "Not run: an earlier call of this turn is still running. Call it again when you are ready.",
            ),
            "open_pull_request" | "comment" if turn.any_failed => {
                refused("Not sent: an earlier call of this turn failed.")
            }
            "run" | "write" | "edit" => machine::operate(session, worker, call, turn).await,
            "read" => machine::read(session, worker, call).await,
            "stop" => machine::stop(session, call).await,
            "open_pull_request" => speech::open_pull_request(session, worker, call).await,
            "comment" => speech::comment(session, worker, call).await,
            "report" => report::call(session, worker, call, turn).await,
            "hand_back" => speech::hand_back(session, worker, call).await,
            "deliver" if worker.speculative => speculation::deliver(session, worker, call).await,
            "discard" if worker.speculative => speculation::discard(session, worker, call).await,
            "recall" => recall::call(session, Some(worker), call).await,
            _ => Err(unknown_tool(call, self.tools())),
        }
    }

    async fn after_turn(&mut self, session: &Session<'_>, turn: &TurnState) -> Result<Flow> {
        self.wasted_turns = if turn.is_wasted() { self.wasted_turns + 1 } else { 0 };
        if self.wasted_turns >= WASTED_TURNS {
            let mut report =
                format!("I had to stop: my model made no usable tool call in {WASTED_TURNS} turns.");
            if !turn.text.trim().is_empty() {
                let _ = write!(report, " It last said:\n\n{}", head(turn.text.trim(), LAST_WORDS_BYTES));
            }
            return report::fail(session, &self.worker, &report).await;
        }
        Ok(match (turn.calls, turn.stop) {
            (0, Stop::Truncated) => Flow::Correct("Your turn was cut off at the output limit. Think less, and call a tool.".into()),
            (0, _) => Flow::Correct(
                "Nobody reads plain text. Go on with a tool call, or use `report` to wait, ask, or give your result.".into(),
            ),
            _ => Flow::Go,
        })
    }

    async fn waiting_thread(&self, session: &Session<'_>) -> Result<Option<Thread>> {
        let worker =
            session.store.worker(&self.worker.router, &self.worker.id).await?.ok_or(Error::Fenced)?;
        Ok(report::reply_thread(&worker, &session.store.threads_of(&worker.id).await?)
            .filter(|_| !worker.is_muted())
            .cloned())
    }

    /// The provider's words may name an endpoint or an account, so they stay off the forge.
    async fn give_up(&mut self, session: &Session<'_>, cause: &str) -> Result<Flow> {
        tracing::warn!(worker = %self.worker.id, cause, "the model refuses a Worker's context");
        let report = "I had to stop: my model refuses this task's context, even when it starts afresh. The operator's log has its answer.";
        report::fail(session, &self.worker, report).await
    }
}
