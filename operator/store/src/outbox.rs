//! Messages and pull requests leave through here, written with the decision that caused them.

use std::time::Duration;

use superagent_domain::routing::Origin;
use superagent_domain::text::storable;
use superagent_domain::{Desk, Outbound, OutboxId, Redactor, Sent, ThreadKey, WorkerId};

use crate::audit::{self, causes_of_worker};
use crate::inbox::Urgency;
use crate::json::Json;
use crate::{Mail, Result, Signal, Store, Trigger, Tx};

/// The right to try one send, until its deadline.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: OutboxId,
    pub origin: Origin,
    pub worker: Option<WorkerId>,
    pub message: Outbound,
    /// Counts from 1. Any earlier attempt may have landed.
    pub number: i32,
    /// The shared chat on which the platform says it. It is then none of the team's business.
    pub platform: Option<String>,
}

impl Tx {
    /// Queues a message. One from a Worker counts as its answer to whoever spoke to it last.
    pub async fn enqueue(
        &mut self,
        origin: &Origin,
        worker: Option<&WorkerId>,
        message: &Outbound,
    ) -> Result<OutboxId> {
        self.insert_message(origin, worker, worker, None, message).await
    }

    /// Queues what code says about a Worker.
    pub(crate) async fn enqueue_about(
        &mut self,
        origin: &Origin,
        worker: &WorkerId,
        message: &Outbound,
    ) -> Result<OutboxId> {
        self.insert_message(origin, None, Some(worker), None, message).await
    }

    /// Queues what code says to a trigger while it is being placed, when no row says yet that it is the cause.
    pub(crate) async fn enqueue_answer(
        &mut self,
        trigger: &Trigger,
        about: Option<&WorkerId>,
        message: &Outbound,
    ) -> Result<()> {
        self.insert_message(&trigger.origin, None, about, Some(trigger), message).await.map(drop)
    }

    async fn insert_message(
        &mut self,
        origin: &Origin,
        worker: Option<&WorkerId>,
        cause: Option<&WorkerId>,
        answers: Option<&Trigger>,
        message: &Outbound,
    ) -> Result<OutboxId> {
        let id = OutboxId::generate();
        sqlx::query(concat!(
            "with spoke as (
                 update sessions set spoke_seq = next_seq where id = (select session_id from workers where id = $5)
                   -- People in a chat do not see the forge.
                   and ($7 or not exists (select from threads where id = reply_thread and is_chat))),
             -- The Router and plain commands answer what waits in the thread, or else what was decided last.
             lately as (
                 select t.id, t.author, t.seq, t.disposition in ('held', 'undecided') as waits from threads h
                 cross join lateral (select * from triggers where thread_id = h.id order by seq desc limit 20) t
                 where $9::text is null and h.connection = $8 and h.key = $4 and t.disposition not in ('filtered', 'batched')
                   and t.id is distinct from $10
                 union all select $10, $11, null, true where $10 is not null),
             answered as (select * from lately where waits or seq = (select max(seq) from lately having not bool_or(waits)))
             insert into outbox (id, router_id, source, lane, worker_id, message, cause_id, people, triggers)
             select $1, $2, $3, $4, $5, $6, $9, array(select unnest(people) union select author from answered order by 1),
                    array(select id from answered) || (array_remove(triggers, $10))[:5 - num_nonnulls($10)]
             from (select ",
            causes_of_worker!("$9"),
            ") causes"
        ))
        .bind(&id)
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(storable(&message.lane()))
        .bind(worker)
        .bind(Json(message.redacted(&Redactor::default())))
        .bind(message.repository().is_none())
        .bind(origin.connection())
        .bind(cause)
        .bind(answers.map(|trigger| &trigger.id))
        .bind(answers.map(|trigger| storable(&trigger.event.signature()).into_owned()))
        .execute(&mut *self.sql)
        .await?;
        self.raise(Signal::Outbox);
        Ok(id)
    }

    pub(crate) async fn enqueue_for_platform(
        &mut self,
        connection: &str,
        speaker: &Origin,
        message: &Outbound,
    ) -> Result<()> {
        let id = self.enqueue(speaker, None, message).await?;
        sqlx::query("update outbox set platform = $2 where id = $1")
            .bind(id)
            .bind(connection)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// False when the attempt has been overtaken by a later one.
    async fn settle(&mut self, attempt: &Attempt, state: &str, outcome: &str) -> Result<bool> {
        let settle = sqlx::query(
            "update outbox set state = $3, outcome = $4 where id = $1 and attempts = $2 and state = 'pending'",
        );
        let settle = settle.bind(&attempt.id).bind(attempt.number).bind(state).bind(storable(outcome));
        self.raise(Signal::Outbox);
        Ok(settle.execute(&mut *self.sql).await?.rows_affected() == 1)
    }
}

impl Store {
    /// Starts an attempt on the first message of up to `limit` lanes of `sources`, and of eight for each namespace.
    /// Nobody else tries before `deadline`.
    pub async fn claim_sends(
        &self,
        sources: &[Origin],
        deadline: Duration,
        limit: usize,
    ) -> Result<Vec<Attempt>> {
        let rows: Vec<(_, _, _, _, Json<Outbound>, _, _)> = sqlx::query_as(
            "update outbox set attempts = attempts + 1, due_at = now() + $3 where id in (
                 select id from outbox where state = 'pending' and due_at <= now() and id in (
                     select id from (
                         select id, row_number() over (partition by coalesce('/' || platform, (select namespace from routers where id = router_id)) order by seq) as place
                         from outbox o
                         where state = 'pending' and due_at <= now() and not (select paused from installation)
                           and (platform is not null or (router_id, source) in (select * from unnest($1::text[], $2::text[])))
                           and not exists (
                               select from outbox where state = 'pending' and router_id = o.router_id and lane = o.lane and seq < o.seq)) due
                     where place <= 8)
                 order by seq limit $4 for no key update skip locked)
             returning id, router_id, source, worker_id, message, attempts, platform",
        )
        .bind(sources.iter().map(|origin| origin.router.as_str()).collect::<Vec<_>>())
        .bind(sources.iter().map(|origin| origin.source.as_str()).collect::<Vec<_>>())
        .bind(deadline)
        .bind(i64::try_from(limit).unwrap_or(i64::MAX))
        .fetch_all(&self.pool)
        .await?;
        let attempt = |(id, router, source, worker, Json(message), number, platform)| Attempt {
            id,
            origin: Origin { router, source },
            worker,
            message,
            number,
            platform,
        };
        Ok(rows.into_iter().map(attempt).collect())
    }

    /// Closes a message that has nowhere to go, and needs to go nowhere.
    pub async fn record_needless(&self, attempt: &Attempt) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.settle(attempt, "sent", "").await?;
        tx.commit().await
    }

    /// Records a success, and subscribes a Worker to its new pull request. False if the attempt was overtaken.
    pub async fn record_sent(&self, attempt: &Attempt, sent: &Sent) -> Result<bool> {
        let mut tx = self.begin().await?;
        if !tx.settle(attempt, "sent", &sent.url).await? {
            return Ok(false);
        }
        let target = if sent.url.is_empty() { &attempt.message.lane() } else { &sent.url };
        if attempt.platform.is_none() {
            audit::record_send(&mut *tx.sql, attempt.id.as_str(), attempt.message.kind(), target).await?;
        }
        if let (Outbound::PullRequest { repository, .. }, Some(worker)) = (&attempt.message, &attempt.worker)
        {
            let key = ThreadKey::Forge { repository: repository.clone(), number: sent.number };
            let thread = tx.lock_thread(&attempt.origin, &key, &Desk::team()).await?;
            sqlx::query(
                "update threads set is_pull_request = true, head_sha = coalesce(head_sha, $2) where id = $1",
            )
            .bind(&thread)
            .bind(sent.head_sha.as_deref().map(storable))
            .execute(&mut *tx.sql)
            .await?;
            if let Some(worker) = tx.lock_worker(&attempt.origin.router, worker).await? {
                tx.adopt_pull_request(&worker, &thread, &sent.url).await?;
                let news =
                    format!("Pull request {key} is open at {}. You subscribe to it as {thread}.", sent.url);
                tx.post(&worker.session, &Mail::Notice(news), Urgency::NextTurn).await?;
            }
        }
        tx.commit().await.map(|()| true)
    }

    /// Gives up on a message that can never be sent, and tells the Worker that wrote it.
    pub async fn record_unsendable(&self, attempt: &Attempt, cause: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        if tx.settle(attempt, "failed", cause).await?
            && let Some(worker) = &attempt.worker
            && let Some(worker) = tx.lock_worker(&attempt.origin.router, worker).await?
        {
            let unheard = sqlx::query("update sessions set asked = true, spoke_seq = null where id = $1");
            unheard.bind(&worker.session).execute(&mut *tx.sql).await?;
            let news = Mail::Notice(format!("{} was not sent: {cause}", attempt.id));
            if worker.phase.has_ended() {
                tx.post(&worker.session, &news, Urgency::NextTurn).await?;
            } else {
                tx.wake_worker(&worker, &news).await?;
            }
        }
        tx.commit().await
    }

    /// Leaves a message for a later attempt: after this one's deadline, and after `delay`. False if the
    /// attempt was overtaken.
    pub async fn postpone_send(&self, attempt: &Attempt, cause: &str, delay: Duration) -> Result<bool> {
        let postponed = sqlx::query(
            "update outbox set outcome = $3, due_at = greatest(due_at, now() + $4)
             where id = $1 and attempts = $2 and state = 'pending'",
        )
        .bind(&attempt.id)
        .bind(attempt.number)
        .bind(storable(cause))
        .bind(Duration::from_secs(delay.as_secs()))
        .execute(&self.pool)
        .await?;
        Ok(postponed.rows_affected() == 1)
    }

    pub async fn is_pending(&self, id: &OutboxId) -> Result<bool> {
        let pending =
            sqlx::query_scalar("select exists (select from outbox where id = $1 and state = 'pending')");
        Ok(pending.bind(id).fetch_one(&self.pool).await?)
    }
}
