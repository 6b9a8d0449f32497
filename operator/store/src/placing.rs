//! Where a screened event goes, and what it changes on the way. Its caller stores and delivers it.

use superagent_domain::authority::{Grant, branch_owner};
use superagent_domain::command::Command;
use superagent_domain::routing::{Disposition, NOT_ADDRESSED, PLAIN_COMMAND, Route, Verdict, route};
use superagent_domain::{Event, Outbound, Subject, WorkerId};

use crate::thread_facts::LockedThread;
use crate::{Result, Trigger, Tx, Worker};

/// Whether placing it may change a Worker that does not follow its thread. Such an event is in no batch.
pub(crate) fn reaches_beyond_thread(event: &Event, verdict: &Verdict) -> bool {
    Command::parse(&event.text).is_some() || owner_of_branch(event, verdict).is_some()
}

fn owner_of_branch(event: &Event, verdict: &Verdict) -> Option<WorkerId> {
    branch_owner(event.head.as_ref()?.branch.as_deref()?).filter(|_| verdict.trusts_opener(event))
}

impl Tx {
    /// Says in `trigger` what has become of it. Returns the Worker that is to have it, which is locked.
    pub(crate) async fn place(
        &mut self,
        trigger: &mut Trigger,
        mut thread: Option<LockedThread>,
        verdict: &Verdict,
    ) -> Result<Option<Worker>> {
        if let Some(thread) = thread.as_mut().filter(|thread| thread.subscriber.is_none()) {
            self.match_by_branch(trigger, thread, verdict).await?;
        }
        let event = &trigger.event;
        let subscriber = thread.as_ref().and_then(|thread| thread.subscriber.as_ref());
        if let Some(key) = event.thread_key()
            && let Some(answer) = self.obey(trigger, verdict, subscriber).await?
        {
            self.enqueue_answer(trigger, None, &Outbound::comment(&key, answer)).await?;
            (trigger.disposition, trigger.reason) = (Disposition::Answered, PLAIN_COMMAND.into());
            return Ok(None);
        }
        if let Verdict::Stranger { refusal: Some(why), .. } = verdict {
            self.refuse_trigger_once(trigger, &event.author.login, why).await?;
        }
        trigger.is_context = verdict.is_context() && event.kind.is_message();
        let mut route = route(verdict, thread.as_ref().map(LockedThread::state).unwrap_or_default());
        if let Some(thread) = &thread {
            if let Some(worker) =
                subscriber.filter(|_| matches!(event.subject, Subject::PullRequest | Subject::Commit))
            {
                route = self.follow_up(&thread.id, event, worker, route).await?;
            }
            self.update_thread(thread, event, verdict, &route).await?;
            if route == Route::Router {
                self.leave_batch(&thread.id).await?;
            }
        }
        (trigger.disposition, trigger.reason) = match (route, thread.and_then(|thread| thread.subscriber)) {
            (Route::Filter(reason), _) => (Disposition::Filtered, reason),
            (Route::Batch, _) => (Disposition::Batched, NOT_ADDRESSED.into()),
            (Route::Worker, Some(worker)) => {
                let reason = format!("{} subscribes to its thread", worker.name);
                return Ok(self
                    .offer(&worker, trigger, Disposition::Delivered, &reason)
                    .await?
                    .then_some(worker));
            }
            (Route::Router | Route::Worker, _) => (Disposition::Undecided, "waiting for the Router".into()),
        };
        Ok(None)
    }

    /// A pull request's webhook can come before the reply to the call that opened it.
    async fn match_by_branch(
        &mut self,
        Trigger { origin, event, .. }: &Trigger,
        thread: &mut LockedThread,
        verdict: &Verdict,
    ) -> Result<()> {
        let (Some(owner), Some(opening), Some(repository)) =
            (owner_of_branch(event, verdict), &event.opening, event.repository())
        else {
            return Ok(());
        };
        let grant = Some(Grant { source: origin.source.clone(), repository: repository.clone() });
        if let Some(worker) = self.lock_worker(&origin.router, &owner).await?.filter(|it| it.grant == grant) {
            self.adopt_pull_request(&worker, &thread.id, &opening.url).await?;
            if let Some(adopted) =
                self.look_at_threads(&origin.router, &[&thread.id]).await?.remove(&thread.id)
            {
                *thread = adopted;
            }
        }
        Ok(())
    }
}
