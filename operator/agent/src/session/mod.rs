//! The session loop. Everything that it learns goes into the log first, so it may be cut off anywhere.

mod context;
mod model;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use superagent_domain::config::{Model, RouterConfig};
use superagent_domain::{JobId, Problem, Reason, WorkspaceId};
use superagent_model::Message;
use superagent_store::{Gate, Lease, Result, Store, Tx};

pub use self::context::steps;
use self::context::{Context, Entry};
use self::model::{Asked, Setback};
pub(crate) use self::turn::{STILL_RUNNING, TurnState};
use crate::Agent;
use crate::role::{Flow, Next, Role};
use crate::scheduler::{Bell, SWEEP};

/// A change of configuration ends a hold at once. This only bounds the wait for anything else.
const RETRY_HELD: Duration = Duration::from_secs(30);
/// A person's message may be waiting behind it.
const PEEK_PATIENCE: Duration = Duration::from_millis(250);
/// A context in which the model gets fewer turns than this is not worth starting again.
const TURNS_WORTH_A_RESTART: u32 = 3;
/// A session that has nothing under way starts afresh past this size, so its cost does not grow with its age.
const LISTENING_CONTEXT_TOKENS: u64 = 8_000;

const EXHAUSTED_NOTICE: &str = "My model's account is out of credit, so all my work is paused. Nothing is lost, and I will go on by myself once it has credit again.";

pub(crate) struct Session<'a> {
    pub agent: &'a Agent,
    pub store: &'a Store,
    pub lease: Lease,
    /// As of the latest write.
    pub gate: Gate,
    bell: &'a Bell,
    context: Context,
    /// Turns since the context was last thrown away because the model would not take it.
    turns_since_restart: Option<u32>,
}

impl<'a> Session<'a> {
    pub async fn resume(agent: &'a Agent, lease: Lease, bell: &'a Bell) -> Result<Self> {
        let store = &agent.store;
        let (context, gate) = (Context::replay(store.epoch(&lease).await?), store.gate(&lease).await?);
        Ok(Self { agent, store, lease, gate, bell, context, turns_since_restart: None })
    }

    /// Returns once the lease is given back.
    pub async fn drive<R: Role>(mut self, mut role: R) -> Result<()> {
        loop {
            let flow = match self.context.take_open_turn() {
                Some(turn) => self.finish_turn(&mut role, turn).await?,
                None => self.step(&mut role).await?,
            };
            match flow {
                Flow::Go => {}
                Flow::Correct(text) => self.log(Message::User(text), None).await?,
                Flow::Released => return Ok(()),
            }
        }
    }

    /// Everything up to and including one model call.
    async fn step<R: Role>(&mut self, role: &mut R) -> Result<Flow> {
        let next = role.next(self).await?;
        if next == Next::Listen && self.go_idle().await? {
            return Ok(Flow::Released);
        }
        let (config, model) = match self.permit::<R>() {
            Ok(permitted) => permitted,
            Err(problem) => return self.hold(&problem).await,
        };
        if let Flow::Released = role.admit(self, &config).await? {
            return Ok(Flow::Released);
        }
        let system = role.system(&config);
        if self.context.system.is_none()
            || (next == Next::Listen && self.context.tokens > LISTENING_CONTEXT_TOKENS)
        {
            self.start_epoch(role, &config).await?;
        } else if self.context.system.as_ref() != Some(&system) {
            self.gate = self.store.append(&self.lease, &Entry::System(system)).await?;
            self.reload().await?;
        }
        if next != Next::Finish {
            let needs_answer = self.gate.unread && self.take_mail(role).await?;
            // A listener needs a reason to call, and work under way goes on only once all mail is read.
            let ready = if next == Next::Listen { needs_answer } else { !self.gate.unread };
            if !ready {
                return Ok(Flow::Go);
            }
        }

        match self
            .ask(&model, config.fallback_model.as_ref().ok().and_then(Option::as_ref), role.tools())
            .await?
        {
            Asked::Turn(turn) => {
                let tokens =
                    i64::try_from(turn.usage().weighted()).unwrap_or(i64::MAX).min(i64::from(i32::MAX));
                let entry = Entry::Message(Message::Assistant(turn));
                self.gate = self.store.append_turn(&self.lease, &entry, tokens).await?;
                self.context.push(self.gate.next_seq - 1, entry);
                self.lease.failures = 0;
                self.turns_since_restart = self.turns_since_restart.map(|turns| turns + 1);
                Ok(Flow::Go)
            }
            Asked::Paused => Ok(Flow::Go),
            Asked::Later(Setback { problem, delay, out_of_credit }) => {
                if out_of_credit && let Some(thread) = role.waiting_thread(self).await? {
                    self.store.announce(&self.lease, &thread, EXHAUSTED_NOTICE).await?;
                }
                let failures = self.lease.failures.saturating_add(1);
                self.store.hold(&self.lease, &problem, delay, failures).await.map(|()| Flow::Released)
            }
            Asked::ContextRefused(cause) => {
                if self.turns_since_restart.take().is_none_or(|turns| turns >= TURNS_WORTH_A_RESTART) {
                    self.turns_since_restart = Some(0);
                } else if let Flow::Released = role.give_up(self, &cause).await? {
                    return Ok(Flow::Released);
                }
                self.start_epoch(role, &config).await.map(|()| Flow::Go)
            }
        }
    }

    /// Budgets and suspension are checked before every model call.
    fn permit<R: Role>(&self) -> Result<(Arc<RouterConfig>, Model), Problem> {
        let config = self.agent.configs.require(&self.lease.router)?;
        if self.gate.paused {
            return Err(Reason::Suspended.because("the Worker has suspend: true"));
        }
        config.may_spend(self.gate.router_tokens_today, self.gate.speculative)?;
        let model = R::model(&config).clone()?;
        Ok((config, model))
    }

    /// Gives the lease back until the configuration changes.
    pub async fn hold(&self, problem: &Problem) -> Result<Flow> {
        self.store.hold(&self.lease, problem, RETRY_HELD, 0).await.map(|()| Flow::Released)
    }

    /// Reads the epoch again, between turns, so that it can be encoded afresh.
    async fn reload(&mut self) -> Result<()> {
        self.context = Context::replay(self.store.epoch(&self.lease).await?);
        self.context.take_open_turn();
        Ok(())
    }

    async fn go_idle(&mut self) -> Result<bool> {
        if !self.gate.woken {
            let mut tx = self.store.begin().await?;
            let idle = tx.go_idle(&self.lease).await?;
            tx.commit().await?;
            if idle {
                return Ok(true);
            }
            self.gate = self.store.gate(&self.lease).await?;
        }
        Ok(false)
    }

    async fn start_epoch<R: Role>(&mut self, role: &mut R, config: &RouterConfig) -> Result<()> {
        let (start, opening) = (Entry::Epoch { system: role.system(config) }, role.opening(self).await?);
        let mut tx = self.store.begin().await?;
        tx.start_epoch(&self.lease).await?;
        let seq = tx.append(&self.lease, &start).await?.next_seq - 1;
        self.context.push(seq, start);
        self.log(Message::User(opening), Some(tx)).await
    }

    /// Moves a batch of mail into the log. Returns whether it asks anything of the model.
    async fn take_mail<R: Role>(&mut self, role: &mut R) -> Result<bool> {
        let letters = self.store.unread(&self.lease, role.batch()).await?;
        let rendered = role.render(self, &letters).await?;
        let mut tx = self.store.begin().await?;
        tx.mark_read(&self.lease, &letters, rendered.asked_in.as_ref()).await?;
        for image in rendered.images {
            let entry = Entry::Message(image);
            self.context.push(tx.append(&self.lease, &entry).await?.next_seq - 1, entry);
        }
        if rendered.text.is_empty() {
            self.gate = tx.lock_session(&self.lease).await?;
            tx.commit().await?;
        } else {
            self.log(Message::User(rendered.text), Some(tx)).await?;
        }
        Ok(rendered.needs_answer)
    }

    /// Appends a message, and commits `effects` with it.
    async fn log(&mut self, message: Message, effects: Option<Tx>) -> Result<()> {
        let entry = Entry::Message(message);
        match effects {
            Some(mut tx) => {
                self.gate = tx.append(&self.lease, &entry).await?;
                tx.commit().await?;
            }
            None => self.gate = self.store.append(&self.lease, &entry).await?,
        }
        self.context.push(self.gate.next_seq - 1, entry);
        Ok(())
    }

    /// Waits for a signal, a sweep's time or `limit`, whichever comes first, and then reads the gate afresh.
    pub async fn wait(&self, limit: Duration) -> Result<Gate> {
        let _ = tokio::time::timeout(limit.min(SWEEP), self.bell.heard()).await;
        self.store.gate(&self.lease).await
    }

    /// A running command's output, if its daemon answers promptly.
    pub async fn printed_so_far(&self, workspace: &WorkspaceId, job: &JobId) -> Vec<u8> {
        let output = tokio::time::timeout(PEEK_PATIENCE, self.agent.hub.peek(workspace, job)).await;
        output.ok().flatten().map(|output| superagent_hub::join_output(&output)).unwrap_or_default()
    }
}
