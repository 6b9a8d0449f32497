//! Storing an event and sending it on its way, in one transaction under its thread's lock.

use superagent_domain::authority::{Grant, branch_owner};
use superagent_domain::routing::{Disposition, NOT_ADDRESSED, Origin, PLAIN_COMMAND, Route, Verdict, route};
use superagent_domain::text::storable;
use superagent_domain::{Event, Outbound, Problem, Subject, ThreadId, TriggerId};

use crate::json::Json;
use crate::thread_facts::Found;
use crate::{Result, Store, Trigger, Tx};

/// What became of an event.
#[derive(Debug, sqlx::FromRow)]
pub struct Receipt {
    #[sqlx(rename = "id")]
    pub trigger: TriggerId,
    pub disposition: Disposition,
    pub reason: String,
    /// It had been stored before, and nothing changed.
    pub duplicate: bool,
}

impl Store {
    /// Stores an event. Without a verdict it is held, for [`Self::release`].
    pub async fn ingest(
        &self,
        origin: &Origin,
        event: &Event,
        verdict: Result<&Verdict, &Problem>,
    ) -> Result<Receipt> {
        // A session that loses a deadlock resumes from its log, but a forge never delivers again.
        match self.try_ingest(origin, event, verdict).await {
            Err(error) if error.is_deadlock() => self.try_ingest(origin, event, verdict).await,
            stored => stored,
        }
    }

    async fn try_ingest(
        &self,
        origin: &Origin,
        event: &Event,
        verdict: Result<&Verdict, &Problem>,
    ) -> Result<Receipt> {
        let mut tx = self.begin().await?;
        let thread = tx.lock_thread_of(origin, event).await?;
        if !event.desk(&origin.source).is_direct() {
            tx.void_codes_in(&event.text).await?;
        }
        let waits = verdict.err().map_or("earlier events of its thread are held", |problem| &problem.message);
        let stored: Option<(TriggerId, bool)> = sqlx::query_as(
            "with marked as (update threads set via = $12 where id = $7 and desk = $10 and via is distinct from $12 and $12 is not null)
             insert into triggers (id, connection, key, router_id, source, scope, thread_id, event, disposition, reason, desk, author)
             values ($1, $2, $3, $4, $5, $6, $7, $8, 'held', $9, $10, $11)
             on conflict (connection, key) do nothing
             returning id, exists (select from triggers t where t.thread_id = $7 and t.disposition = 'held')",
        )
        .bind(TriggerId::generate())
        .bind(origin.connection())
        .bind(storable(&event.key))
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(event.place.scope())
        .bind(&thread)
        .bind(Json(event))
        .bind(storable(waits))
        .bind(event.desk(&origin.source))
        .bind(storable(&event.signature()))
        .bind(event.chat().and_then(|place| place.via.as_ref()))
        .fetch_optional(&mut *tx.sql)
        .await?;
        let receipt = match (stored, verdict) {
            (None, _) => {
                let first = "select id, disposition, reason, true as duplicate from triggers
                             where connection = $1 and key = $2";
                let first = sqlx::query_as(first).bind(origin.connection()).bind(storable(&event.key));
                first.fetch_one(&mut *tx.sql).await?
            }
            (Some((trigger, false)), Ok(verdict)) => {
                tx.place(trigger, origin, thread, event, verdict).await?
            }
            (Some((trigger, _)), _) => Receipt {
                trigger,
                disposition: Disposition::Held,
                reason: waits.to_owned(),
                duplicate: false,
            },
        };
        tx.commit().await?;
        Ok(receipt)
    }

    /// Routes a held trigger, unless another replica has done so.
    pub async fn release(
        &self,
        id: &TriggerId,
        origin: &Origin,
        event: &Event,
        verdict: &Verdict,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let thread = tx.lock_thread_of(origin, event).await?;
        let held = sqlx::query(
            "update triggers set event = $2, thread_id = $3, author = $4 where id = $1 and disposition = 'held'",
        );
        if held
            .bind(id)
            .bind(Json(event))
            .bind(&thread)
            .bind(storable(&event.signature()))
            .execute(&mut *tx.sql)
            .await?
            .rows_affected()
            == 1
        {
            tx.place(id.clone(), origin, thread, event, verdict).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    /// A CI result may name only its commit, which leads to the pull request that has it at its tip.
    async fn lock_thread_of(&mut self, origin: &Origin, event: &Event) -> Result<Option<ThreadId>> {
        if let Some(key) = event.thread_key() {
            return Ok(Some(self.lock_thread(origin, &key, &event.desk(&origin.source)).await?));
        }
        let Some(head) = &event.head else { return Ok(None) };
        let thread = sqlx::query_scalar(
            "select id from threads where head_sha = $1 and connection = $2 and scope = $3
             order by length(key) desc, key desc limit 1 for no key update",
        );
        let thread = thread.bind(storable(&head.sha)).bind(origin.connection()).bind(event.place.scope());
        Ok(thread.fetch_optional(&mut *self.sql).await?)
    }

    async fn place(
        &mut self,
        trigger: TriggerId,
        origin: &Origin,
        thread: Option<ThreadId>,
        event: &Event,
        verdict: &Verdict,
    ) -> Result<Receipt> {
        let mut found = None;
        if let Some(thread) = &thread {
            if verdict.trusts_opener(event) {
                self.match_by_branch(origin, thread, event).await?;
            }
            found = Some(self.look_at_thread(thread).await?);
        }
        let subscriber = found.as_ref().and_then(|thread| thread.subscriber.as_ref());
        let is_context = verdict.is_context() && event.kind.is_message();
        let (desk, reason) = (event.desk(&origin.source), String::new());
        let stored = Trigger {
            id: trigger,
            origin: origin.clone(),
            thread,
            desk,
            event: event.clone(),
            is_context,
            disposition: Disposition::Held,
            reason,
            worker: None,
            was_batched: false,
            at: 0,
        };
        if let Some(key) = event.thread_key() {
            if let Some(answer) = self.obey(&stored, verdict, subscriber).await? {
                self.enqueue(origin, None, &Outbound::comment(&key, answer)).await?;
                return self
                    .record_place(stored.id, Disposition::Answered, PLAIN_COMMAND.into(), false)
                    .await;
            }
            if let Verdict::Stranger { refusal: Some(why), .. } = verdict {
                self.refuse_once(origin, &event.author.login, &key, why).await?;
            }
        }
        if is_context {
            self.index_trigger(&stored).await?;
        }
        let mut route = route(verdict, found.as_ref().map(Found::state).unwrap_or_default());
        if let Some(thread) = &found {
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
        let (disposition, reason) = match (route, subscriber) {
            (Route::Filter(reason), _) => (Disposition::Filtered, reason),
            (Route::Batch, _) => (Disposition::Batched, NOT_ADDRESSED.into()),
            (Route::Worker, Some(worker)) => {
                let reason = format!("{} subscribes to its thread", worker.name);
                let (disposition, reason) =
                    self.hand_over(worker, &stored, Disposition::Delivered, &reason).await?;
                return Ok(Receipt { trigger: stored.id, disposition, reason, duplicate: false });
            }
            (Route::Router | Route::Worker, _) => {
                self.return_to_desks(&origin.router, vec![(stored.id.clone(), stored.desk)]).await?;
                (Disposition::Undecided, "waiting for the Router".into())
            }
        };
        self.record_place(stored.id, disposition, reason, is_context).await
    }

    async fn record_place(
        &mut self,
        trigger: TriggerId,
        disposition: Disposition,
        reason: String,
        is_context: bool,
    ) -> Result<Receipt> {
        sqlx::query("update triggers set disposition = $2, reason = $3, is_context = $4 where id = $1")
            .bind(&trigger)
            .bind(disposition)
            .bind(storable(&reason))
            .bind(is_context)
            .execute(&mut *self.sql)
            .await?;
        Ok(Receipt { trigger, disposition, reason, duplicate: false })
    }

    /// A pull request's webhook can come before the reply to the call that opened it.
    async fn match_by_branch(&mut self, origin: &Origin, thread: &ThreadId, event: &Event) -> Result<()> {
        let branch = event.head.as_ref().and_then(|head| head.branch.as_deref());
        let (Some(owner), Some(opening), Some(repository)) =
            (branch.and_then(branch_owner), &event.opening, event.repository())
        else {
            return Ok(());
        };
        let grant = Grant { source: origin.source.clone(), repository: repository.clone() };
        match self.lock_worker(&origin.router, &owner).await? {
            Some(worker) if worker.grant == Some(grant) => {
                self.adopt_pull_request(&worker, thread, &opening.url).await
            }
            _ => Ok(()),
        }
    }
}
