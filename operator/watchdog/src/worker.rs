//! One look at a Worker: its new steps, its judge's verdict, its session, its pod and its budget.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use superagent_cluster::{Again, Key, Result};
use superagent_domain::config::RouterConfig;
use superagent_domain::transcript::Step;
use superagent_domain::{Phase, SubagentId};
use superagent_store::{Remedy, Worker};

use crate::Watchdog;
use crate::conditions::{Report, budget};
use crate::judge::Verdict;
use crate::ladder::{CLEAN_STEPS, Rung, Standing};
use crate::rules::{Finding, Trace, examine, has_recovered, state};

type Watch = superagent_store::Watch<Standing, Verdict>;

/// For what depends on time alone.
const REFRESH: Duration = Duration::from_secs(10);
/// A Worker that the watchdog meets late is judged by its latest entries.
const ENTRIES_AT_ONCE: i32 = 500;
const UNJUDGED_SECONDS: f64 = 10.0 * 60.0;
const WARNING: &str = "You have spent 80% of your budget, and will be paused at the end of it. Finish the most important part first, and commit and push what you have.";

/// The steps of a Worker and its subagents since the watchdog last acted on them.
#[derive(Default)]
pub(crate) struct Followed {
    since_seq: i32,
    next_seq: i32,
    traces: HashMap<Option<SubagentId>, Trace>,
    /// The positions of its turns.
    turns: VecDeque<i32>,
}

impl Watchdog {
    pub(crate) async fn reconcile_worker(&self, key: Key) -> Result<Again> {
        let mut followed = self.followed.lock().remove(&key).unwrap_or_default();
        let Some(worker) = self.store.worker_named(&key.namespace, &key.name).await? else { return Ok(None) };
        let Some(config) = self.configs.get(&worker.router) else { return Ok(None) };
        let is_active = matches!(worker.phase, Phase::Queued | Phase::Running);
        let mut watch: Watch = self.store.watch(&worker).await?;
        if is_active && !self.replica.standing().paused {
            if self.look(&worker, &config, &watch, &mut followed).await? {
                watch = self.store.watch(&worker).await?;
            }
            self.followed.lock().insert(key.clone(), followed);
        }

        let limit = if worker.is_muted() { config.budget.speculation } else { config.budget.worker };
        let low = limit.nearly_reached(worker.spent).map(|low| low.amount);
        if is_active && low != watch.warned {
            self.store.warn_of_limit(&worker, low.as_deref(), WARNING).await?;
        }
        let vitals = if is_active { self.store.session_vitals(&worker.session).await? } else { None };
        if vitals.as_ref().is_some_and(state::is_wedged) {
            self.store.free_session(&worker.session).await?;
        }
        let pod = self.pods.get(&key.beside(&worker.workspace_name)).filter(|_| is_active);
        let trouble =
            vitals.as_ref().and_then(state::of_session).or_else(|| state::of_pod(&*pod?, Timestamp::now()));
        let (progressing, reason, message) = match (watch.standing, trouble) {
            (Some(Standing { rung, finding }), _) if is_active => {
                (false, format!("{rung:?}"), format!("{:?}: {}", finding.kind, finding.evidence))
            }
            (_, Some((reason, message))) => (false, reason.into(), message),
            _ => (true, "Watched".into(), "no sign of a loop, drift or stall".into()),
        };
        if let Some(object) = self.workers.get(&key).filter(|object| object.uid() == worker.object_uid) {
            let budget = budget(limit, worker.spent).filter(|_| !worker.phase.has_ended());
            let before = object.status.as_ref().map(|status| &status.conditions);
            self.report(&*object, before, Report { progressing, reason, message, budget }).await?;
        }
        Ok(is_active.then_some(REFRESH))
    }

    /// Reads what is new, and acts on it. Returns whether the Worker may have moved on the ladder.
    async fn look(
        &self,
        worker: &Worker,
        config: &RouterConfig,
        watch: &Watch,
        followed: &mut Followed,
    ) -> Result<bool> {
        let mut finding = self.read(worker, watch, followed).await?;
        let was_judged = watch.standing.as_ref().is_some_and(|standing| standing.finding.kind.is_judged());
        // What only a model could see, only a model can see the end of.
        let looks_well = |standing: &Standing| {
            followed.traces.values().all(|trace| has_recovered(trace, standing.finding.kind))
        };
        let mut is_cleared = !was_judged
            && followed.turns.len() >= CLEAN_STEPS
            && watch.standing.as_ref().is_some_and(looks_well);
        if let Some(verdict) = &watch.verdict {
            finding = finding.or_else(|| verdict.finding());
            is_cleared |= was_judged;
        }
        let earlier = watch.standing.as_ref().map(|standing| standing.rung);
        let moves = earlier != Some(Rung::Paused) && (finding.is_some() || (is_cleared && earlier.is_some()));
        if moves {
            let rung = if config.watchdog.acts { Rung::after(earlier) } else { Rung::Reported };
            self.move_to(worker, watch, finding.map(|finding| Standing { rung, finding })).await?;
        } else if let Some(every) =
            config.watchdog.judge_every.filter(|_| worker.phase == Phase::Running && !watch.to_judge)
        {
            let steps = followed.turns.iter().filter(|seq| **seq >= watch.judged_seq).count();
            if steps >= every as usize
                || (steps > 0
                    && watch.seconds_unjudged > UNJUDGED_SECONDS
                    && followed.next_seq > watch.seen_seq)
            {
                self.store.ask_for_judgement(worker, followed.next_seq).await?;
            }
        }
        if followed.next_seq != watch.seen_seq || watch.verdict.is_some() {
            self.store.mark_seen(&worker.id, followed.next_seq, watch.verdict.is_some()).await?;
        }
        Ok(moves)
    }

    async fn read(&self, worker: &Worker, watch: &Watch, followed: &mut Followed) -> Result<Option<Finding>> {
        if followed.since_seq != watch.since_seq || followed.next_seq > watch.next_seq {
            *followed = Followed::default();
        }
        followed.since_seq = watch.since_seq;
        followed.next_seq = followed.next_seq.max(watch.since_seq).max(watch.next_seq - ENTRIES_AT_ONCE);
        if followed.next_seq >= watch.next_seq {
            return Ok(None);
        }
        let (entries, mut latest) = (
            self.store.log_page(&worker.session, followed.next_seq, ENTRIES_AT_ONCE.into()).await?,
            Vec::new(),
        );
        followed.next_seq = watch.next_seq;
        // A subagent that has ended is not held against its Worker for ever.
        followed.traces.retain(|subagent, _| {
            subagent.is_none() || entries.iter().any(|logged| logged.subagent.is_some())
        });
        for logged in entries {
            for step in superagent_agent::steps(&logged.entry) {
                followed.turns.extend(matches!(step, Step::Usage { .. }).then_some(logged.seq));
                followed.traces.entry(logged.subagent.clone()).or_default().push(logged.seconds, &step);
            }
            followed.next_seq = followed.next_seq.max(logged.seq + 1);
            if !latest.contains(&logged.subagent) {
                latest.push(logged.subagent);
            }
        }
        Ok(latest
            .iter()
            .filter_map(|subagent| followed.traces.get(subagent))
            .find_map(|trace| examine(trace, watch.standing.as_ref().map(|standing| standing.rung))))
    }

    async fn move_to(&self, worker: &Worker, watch: &Watch, standing: Option<Standing>) -> Result<()> {
        let threads = self.store.threads_of(&worker.id).await?;
        let remedy = standing.as_ref().and_then(|standing| match standing.rung {
            Rung::Reported => None,
            Rung::Nudged => Some(Remedy::Nudge(standing.advice())),
            Rung::Restarted => Some(Remedy::Restart(standing.advice())),
            Rung::Paused => {
                Some(Remedy::Pause(standing.apology(&worker.name), worker.reply_thread_among(&threads)))
            }
        });
        tracing::info!(worker = %worker.id, rung = ?standing.as_ref().map(|standing| standing.rung), "moving on the ladder");
        Ok(self.store.move_on_ladder(worker, watch.since_seq, standing.as_ref(), remedy).await?)
    }
}
