//! The Router: it decides a batch of triggers, and its turn ends when each has a disposition.

mod executors;
mod proactive;
mod repositories;
mod tools;

use superagent_domain::config::{Model, RouterConfig};
use superagent_domain::routing::Disposition;
use superagent_domain::text::line;
use superagent_domain::{Desk, Outbound, Problem, TriggerId};
use superagent_model::{Call, Tool};
use superagent_store::{Earlier, Letter, Mail, Result, Thread, Trigger};

use self::tools::Effect;
use crate::render::{self, Budget};
use crate::role::{BATCH, Flow, Next, Rendered, Role, with_instructions};
use crate::session::{Session, TurnState};
use crate::tool::ToolResult;

const BUDGET: Budget = Budget { trigger_bytes: 2000, earlier_bytes: 400, earlier_messages: 4 };
const LISTED_WORKERS: i64 = 30;
const WORKERS_WITH_A_BATCH: i64 = 10;
const FAILED_DECISIONS: i32 = 3;
/// Turns that may go on `recall` alone before they count as failed decisions.
const LOOKS: u32 = 4;
const PARKED_NOTICE: &str =
    "I could not work out what to do with this, and have set it aside. Mention me again to retry.";

pub(crate) struct RouterRole {
    desk: Desk,
    /// The current turn has given some trigger a disposition.
    decided: bool,
    looks: u32,
    /// Triggers that asked for a stop in the current turn, and what to tell them if nothing else answers them.
    stops: Vec<(Vec<TriggerId>, String)>,
    /// The model refused a batch, and only one of its triggers may be at fault.
    one_by_one: bool,
}

impl RouterRole {
    pub fn new(desk: Desk) -> Self {
        Self { desk, decided: false, looks: 0, stops: Vec::new(), one_by_one: false }
    }
}

impl Role for RouterRole {
    fn model(config: &RouterConfig) -> &Result<Model, Problem> {
        &config.router_model
    }

    fn tools(&self) -> &'static [Tool] {
        if self.desk.is_proactive() { &tools::PROACTIVE } else { &tools::ALL }
    }

    fn system(&self, config: &RouterConfig) -> String {
        let prompt = if self.desk.is_proactive() {
            include_str!("../../prompts/proactive.md")
        } else {
            include_str!("../../prompts/router.md")
        };
        with_instructions(prompt, &config.instructions)
    }

    /// "On it" beside a dispatch must not use up the triggers that the dispatch cites.
    fn rank(call: &Call) -> u8 {
        match call.name.as_str() {
            "stop" => 0,
            "reply" => 2,
            "ignore" => 3,
            _ => 1,
        }
    }

    /// New triggers wait until a batch is done, so that none is passed over for ever.
    async fn next(&mut self, session: &Session<'_>) -> Result<Next> {
        Ok(if session.store.outstanding(&session.lease).await?.is_empty() {
            Next::Listen
        } else {
            Next::Finish
        })
    }

    async fn admit(&mut self, _: &Session<'_>, _: &RouterConfig) -> Result<Flow> {
        Ok(Flow::Go)
    }

    fn batch(&self) -> i64 {
        if self.one_by_one { 1 } else { BATCH }
    }

    async fn opening(&mut self, session: &Session<'_>) -> Result<String> {
        let mut tx = session.store.begin().await?;
        let mut workers = tx.live_workers(&session.lease.router, &self.desk, LISTED_WORKERS).await?;
        if self.desk.is_proactive() {
            workers.extend(tx.live_workers(&session.lease.router, &Desk::team(), LISTED_WORKERS).await?);
        }
        tx.commit().await?;
        let mut parts = vec![
            if workers.is_empty() { "No Worker is under way." } else { "Workers under way:" }.to_owned(),
        ];
        parts.extend(workers.iter().map(render::worker));
        parts.extend(batch(session, &session.store.outstanding(&session.lease).await?).await?);
        Ok(parts.join("\n"))
    }

    async fn render(&mut self, session: &Session<'_>, letters: &[Letter]) -> Result<Rendered> {
        let (mut parts, mut triggers) = (Vec::new(), Vec::<Trigger>::new());
        for letter in letters {
            match &letter.mail {
                Mail::Notice(report) => parts.push(format!("Report: {report}")),
                Mail::Trigger(id) if triggers.iter().all(|trigger| trigger.id != *id) => {
                    let trigger = session.store.trigger(&session.lease.router, id).await?;
                    triggers.extend(trigger.filter(|trigger| trigger.awaits(&self.desk)));
                }
                _ => {}
            }
        }
        // The proactive desk sees none of the team's dispatches, and must not repeat one.
        if self.desk.is_proactive() && !triggers.is_empty() {
            let mut tx = session.store.begin().await?;
            let newest = tx.live_workers(&session.lease.router, &Desk::team(), WORKERS_WITH_A_BATCH).await?;
            tx.commit().await?;
            parts.extend(newest.iter().map(|worker| format!("Under way: {}", render::worker(worker))));
        }
        parts.extend(batch(session, &triggers).await?);
        self.looks = 0;
        Ok(Rendered {
            text: parts.join("\n"),
            needs_answer: !triggers.is_empty(),
            asked_in: None,
            images: Vec::new(),
        })
    }

    async fn call(&mut self, session: &Session<'_>, call: &Call, _: &TurnState) -> ToolResult {
        let (answer, effect) = tools::call(session, call, self.tools()).await?;
        match effect {
            Effect::Looked => {}
            Effect::Decided => self.decided = true,
            Effect::Stopped { triggers, confirmation } => self.stops.push((triggers, confirmation)),
        }
        Ok(answer)
    }

    async fn after_turn(&mut self, session: &Session<'_>, turn: &TurnState) -> Result<Flow> {
        let decided = std::mem::take(&mut self.decided) || !self.stops.is_empty();
        for (triggers, confirmation) in std::mem::take(&mut self.stops) {
            close(session, &triggers, Disposition::Answered, &confirmation, &confirmation, 0).await?;
        }
        let mut left = session.store.outstanding(&session.lease).await?;
        if left.is_empty() {
            return Ok(Flow::Go);
        }
        if self.desk.is_proactive() {
            // Passing a message over takes no call. A call that failed gets one more turn.
            self.looks += 1;
            return if turn.any_failed && self.looks < 2 {
                Ok(Flow::Go)
            } else {
                proactive::pass_over(session, &left).await
            };
        }
        if !decided && turn.calls > 0 && !turn.any_failed && self.looks < LOOKS {
            self.looks += 1;
        } else if !decided {
            let parked =
                park(session, &left, "the Router's model failed three times to decide", FAILED_DECISIONS)
                    .await?;
            left.retain(|trigger| !parked.contains(&trigger.id));
        }
        let left: Vec<&str> = left.iter().map(|trigger| trigger.id.as_str()).collect();
        let unread = if turn.calls == 0 { "Nobody reads plain text. " } else { "" };
        Ok(if left.is_empty() {
            Flow::Go
        } else {
            Flow::Correct(format!(
                "{unread}Still undecided: {}. Call dispatch, forward, reply or ignore for each.",
                left.join(", ")
            ))
        })
    }

    async fn waiting_thread(&self, session: &Session<'_>) -> Result<Option<Thread>> {
        let outstanding = session.store.outstanding(&session.lease).await?;
        match outstanding
            .into_iter()
            .find(|trigger| trigger.event.is_from_a_person() && !self.desk.is_proactive())
            .and_then(|trigger| trigger.thread)
        {
            Some(thread) => session.store.thread(&session.lease.router, &thread).await,
            None => Ok(None),
        }
    }

    async fn give_up(&mut self, session: &Session<'_>, cause: &str) -> Result<Flow> {
        let refused = session.store.outstanding(&session.lease).await?;
        if self.desk.is_proactive() {
            return proactive::pass_over(session, &refused).await;
        }
        if refused.len() > 1 {
            self.one_by_one = true;
            let mut tx = session.store.begin().await?;
            tx.put_back(&session.lease, &refused).await?;
            return tx.commit().await.map(|()| Flow::Go);
        }
        let reason = format!("the Router's model would not take it: {}", line(cause, 300));
        park(session, &refused, &reason, 0).await.map(|_| Flow::Go)
    }
}

/// Triggers by thread, each thread with its last few messages.
async fn batch(session: &Session<'_>, triggers: &[Trigger]) -> Result<Vec<String>> {
    let (mut parts, mut seen) = (Vec::new(), Vec::new());
    for id in triggers.iter().filter_map(|trigger| trigger.thread.as_ref()) {
        if seen.contains(&id) {
            continue;
        }
        seen.push(id);
        if let Some(mut thread) = session.store.thread(&session.lease.router, id).await? {
            if let Some(subscriber) = &thread.subscriber
                && session.lease.desk == Some(Desk::team())
            {
                let worker = session.store.worker(&session.lease.router, subscriber).await?;
                thread.subscriber =
                    worker.filter(|worker| worker.desk == Desk::team()).map(|worker| worker.id);
            }
            let mut earlier = session.store.context(id, Earlier::Decided, BUDGET.earlier_messages).await?;
            earlier.retain(|earlier| triggers.iter().all(|trigger| trigger.id != earlier.id));
            parts.push(render::thread(&thread, &earlier, triggers, BUDGET));
        }
        let of_thread = triggers.iter().filter(|trigger| trigger.thread.as_ref() == Some(id));
        parts.extend(of_thread.map(|trigger| render::trigger(trigger, BUDGET.trigger_bytes)));
    }
    if !triggers.is_empty() {
        parts.extend(repositories::list(session, triggers));
        if triggers.iter().any(|trigger| trigger.disposition == Disposition::Undecided) {
            parts.extend(executors::list(session, triggers).await?);
        }
        let ids: Vec<&str> = triggers.iter().map(|trigger| trigger.id.as_str()).collect();
        parts.push(format!("Decide: {}", ids.join(", ")));
    }
    Ok(parts)
}

async fn park(
    session: &Session<'_>,
    triggers: &[Trigger],
    reason: &str,
    failures: i32,
) -> Result<Vec<TriggerId>> {
    let ids: Vec<TriggerId> = triggers.iter().map(|trigger| trigger.id.clone()).collect();
    let parked = close(session, &ids, Disposition::Parked, reason, PARKED_NOTICE, failures).await?;
    parked.iter().for_each(|trigger| tracing::warn!(%trigger, reason, "parked a trigger"));
    Ok(parked)
}

/// Counts a turn against each trigger that is still undecided, and gives `disposition` to those that have had
/// `failures` of them. Whoever asked gets `notice`, once for each thread.
async fn close(
    session: &Session<'_>,
    ids: &[TriggerId],
    disposition: Disposition,
    reason: &str,
    notice: &str,
    failures: i32,
) -> Result<Vec<TriggerId>> {
    let mut tx = session.store.begin().await?;
    let (triggers, threads) = tx.lock_triggers(&session.lease.router, ids).await?;
    let mut closed = Vec::new();
    for trigger in triggers.iter().filter(|trigger| trigger.disposition == Disposition::Undecided) {
        if failures == 0 || tx.count_failure(&trigger.id).await? >= failures {
            closed.push(trigger);
        }
    }
    tx.dispose(&closed, disposition, reason).await?;
    for thread in &threads {
        let asked = |trigger: &&Trigger| {
            trigger.thread.as_ref() == Some(&thread.id) && trigger.event.is_from_a_person()
        };
        if closed.iter().any(asked) {
            tx.enqueue(&thread.origin, None, &Outbound::comment(&thread.key, notice.into())).await?;
        }
    }
    tx.lock_session(&session.lease).await?;
    tx.commit().await?;
    Ok(closed.into_iter().map(|trigger| trigger.id.clone()).collect())
}
