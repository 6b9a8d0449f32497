//! The one gate that triggers pass on their way to a Worker, and their delivery.

use superagent_domain::approval::Action;
use superagent_domain::routing::Disposition;
use superagent_domain::text::storable;
use superagent_domain::{Outbound, Phase, ThreadId};

use crate::inbox::Urgency;
use crate::{Consent, Mail, Result, Signal, Trigger, Tx, Worker};

impl Tx {
    /// Gives a stored trigger to a locked Worker, or withholds it.
    pub(crate) async fn hand_over(
        &mut self,
        worker: &Worker,
        mut trigger: Trigger,
        disposition: Disposition,
        reason: &str,
    ) -> Result<()> {
        let is_taken = self.offer(worker, &mut trigger, disposition, reason).await?;
        self.update_trigger(&trigger).await?;
        self.deliver(is_taken.then_some((&trigger, worker)).as_slice()).await
    }

    /// Whether a locked Worker is to have a trigger now. It says in `trigger` what has become of it, and tells its author.
    pub(crate) async fn offer(
        &mut self,
        worker: &Worker,
        trigger: &mut Trigger,
        disposition: Disposition,
        reason: &str,
    ) -> Result<bool> {
        let (origin, event) = (&trigger.origin, &trigger.event);
        let is_told = event.is_from_a_person() && !worker.is_muted();
        if !trigger.may_steer(worker) {
            if is_told {
                let why = "This work is on a repository that you may not use, so I cannot take that in.";
                self.refuse_trigger_once(trigger, &format!("{} {}", event.author.login, worker.id), why)
                    .await?;
            }
            (trigger.disposition, trigger.worker) = (Disposition::Filtered, None);
            trigger.reason = "its author may not use the Worker's repository".into();
            return Ok(false);
        }
        let consent = match &trigger.thread {
            Some(thread) if worker.machine.is_some() => self.consent_in(thread, worker, trigger).await?,
            _ => Consent::Given,
        };
        let machine = worker.machine.as_ref().map_or("", |machine| &machine.name);
        match (&consent, event.thread_key()) {
            (Consent::Given, _) if is_told && trigger.disposition != Disposition::Batched => {
                if let Some(chat) = event.chat().filter(|chat| !chat.pressed) {
                    let taken =
                        Outbound::Reaction { channel: chat.channel.clone(), message: chat.message.clone() };
                    self.enqueue_answer(trigger, Some(&worker.id), &taken).await?;
                }
            }
            (Consent::Asked(id, true), Some(thread)) if event.is_from_a_person() => {
                let what = format!(
                    "This work runs on the machine `{machine}`, so messages from `{}` wait until its owner approves",
                    event.author_name()
                );
                let owner = Vec::from_iter(worker.machine.iter().map(|machine| machine.terms.owner.clone()));
                self.ask_approvers(worker, (id, &owner), (origin, &thread), &what).await?;
            }
            _ => {}
        }
        (trigger.disposition, trigger.reason) = match &consent {
            Consent::Given => (disposition, reason.to_owned()),
            Consent::Denied => {
                (Disposition::Filtered, format!("the owner of {machine} has not let it through"))
            }
            Consent::Asked(id, _) => {
                (Disposition::Withheld, format!("it waits for the owner of {machine} to approve {id}"))
            }
        };
        trigger.worker = (consent != Consent::Denied).then(|| worker.id.clone());
        Ok(consent == Consent::Given)
    }

    async fn consent_in(&mut self, thread: &ThreadId, worker: &Worker, trigger: &Trigger) -> Result<Consent> {
        if !trigger.event.kind.is_message() {
            // A fact about the thread. Its text is marked as untrusted.
            return Ok(if self.thread(thread).await?.cleared { Consent::Given } else { Consent::Denied });
        }
        let consent = self.seek_consent(worker, &Action::Steer(trigger.author())).await?;
        let clear = "update subscriptions set cleared = true where thread_id = $1 and worker_id = $2 and ended_at is null and not cleared";
        if consent == Consent::Given
            && sqlx::query(clear).bind(thread).bind(&worker.id).execute(&mut *self.sql).await?.rows_affected()
                == 1
        {
            self.post(&worker.session, &Mail::Thread(thread.clone()), Urgency::NextTurn).await?;
        }
        Ok(consent)
    }

    /// Records what has become of a stored trigger.
    pub(crate) async fn update_trigger(&mut self, trigger: &Trigger) -> Result<()> {
        sqlx::query(
            "with asked as (update workers set requester = (select author from triggers where id = $1)
                            where id = $4 and requester is null and not applied)
             update triggers set disposition = $2, reason = $3, worker_id = $4, is_context = $5 where id = $1",
        )
        .bind(&trigger.id)
        .bind(trigger.disposition)
        .bind(storable(&trigger.reason))
        .bind(&trigger.worker)
        .bind(trigger.is_context)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// Posts each trigger to the locked Worker that has taken it.
    pub(crate) async fn deliver(&mut self, taken: &[(&Trigger, &Worker)]) -> Result<()> {
        let mut to_running = Vec::new();
        for (trigger, worker) in taken {
            let mail = Mail::Trigger(trigger.id.clone());
            match worker.phase {
                Phase::Running => to_running.push((&worker.session, mail)),
                _ => self.wake_worker(worker, &mail).await?,
            }
        }
        // One that has been woken already will read this with the rest, and a signal would only make it look again.
        for session in self.put_in_inboxes(&to_running, Urgency::NeedsPod).await? {
            self.raise(Signal::Session(session));
        }
        let spoken_to = taken.iter().filter(|(trigger, _)| trigger.event.is_from_a_person());
        self.give_fresh_starts(&Vec::from_iter(spoken_to.map(|(_, worker)| *worker))).await
    }
}
