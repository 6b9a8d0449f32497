//! A thread has at most one live subscription, which sends its events straight to a Worker.

use superagent_domain::authority::Grant;
use superagent_domain::routing::{Disposition, Origin};
use superagent_domain::text::{storable, tail};
use superagent_domain::{
    Desk, Problem, Reason, ReplicaId, SubscriptionId, ThreadId, ThreadKey, TriggerId, WorkerId,
};

use crate::inbox::Urgency;
use crate::{Mail, Result, Signal, Store, Thread, Tx, Worker};

/// A subscription as its Kubernetes object shows it.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Subscription {
    pub id: SubscriptionId,
    pub object_uid: Option<String>,
    pub applied: bool,
    pub ended: bool,
    pub worker_id: WorkerId,
    pub worker_name: String,
    pub worker_uid: Option<String>,
    pub thread_id: ThreadId,
    pub source: String,
    pub key: String,
}

impl Store {
    /// The latest subscription that has gone by this name.
    pub async fn subscription_named(&self, namespace: &str, name: &str) -> Result<Option<Subscription>> {
        let subscription = sqlx::query_as(
            "select s.id, s.object_uid, s.applied, s.ended_at is not null as ended, s.worker_id, s.thread_id,
                    w.name as worker_name, w.object_uid as worker_uid, t.source, t.key
             from subscriptions s join workers w on w.id = s.worker_id join threads t on t.id = s.thread_id
             where s.namespace = $1 and s.name = $2 order by s.created_at desc limit 1",
        );
        Ok(subscription.bind(namespace).bind(name).fetch_optional(&self.pool).await?)
    }

    /// The namespaces and names of subscriptions that changed since the last call, or of `all` live ones too.
    pub async fn changed_subscriptions(
        &self,
        replica: &ReplicaId,
        all: bool,
    ) -> Result<Vec<(String, String)>> {
        let changed = sqlx::query_as(
            "with seen as (
                 update subscriptions set changed = false
                 where $2 = (select leader from installation) and id in (select id from subscriptions where changed for no key update skip locked)
                 returning namespace, name)
             select * from seen union select namespace, name from subscriptions where $1 and ended_at is null",
        );
        Ok(changed.bind(all).bind(replica).fetch_all(&self.pool).await?)
    }

    pub async fn record_subscription_object(&self, id: &SubscriptionId, uid: &str) -> Result<()> {
        let record =
            sqlx::query("update subscriptions set object_uid = $2 where id = $1 and object_uid is null");
        record.bind(id).bind(uid).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn end_subscription(&self, id: &SubscriptionId) -> Result<()> {
        let end = sqlx::query("update subscriptions set ended_at = now() where id = $1 and ended_at is null");
        end.bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Subscribes a Worker on behalf of an object that a person applied.
    pub async fn apply_subscription(
        &self,
        origin: &Origin,
        key: &ThreadKey,
        worker: &WorkerId,
        name: &str,
        uid: &str,
    ) -> Result<Result<(), Problem>> {
        let mut tx = self.begin().await?;
        let thread = tx.lock_thread(origin, key, &Desk::team()).await?;
        let thread = tx.thread(&thread).await?;
        let Some(worker) = tx.lock_worker(&origin.router, worker).await? else {
            return Ok(Err(Reason::WorkerNotFound.because("the Worker was deleted")));
        };
        if let Err(problem) = tx.free_for(&thread, &worker).await? {
            return Ok(Err(problem));
        }
        let cleared =
            worker.machine.is_none() || (thread.subscriber.as_ref() == Some(&worker.id) && thread.cleared);
        tx.insert_subscription(&thread, &worker, Some((name, uid)), cleared).await?;
        if thread.subscriber.as_ref() != Some(&worker.id) && worker.machine.is_none() {
            tx.post(&worker.session, &Mail::Thread(thread.id.clone()), Urgency::NextTurn).await?;
        }
        tx.leave_batch(&thread.id).await?;
        tx.move_undecided(&thread, &worker, Disposition::Delivered).await?;
        tx.commit().await.map(Ok)
    }
}

impl Tx {
    /// Subscribes a locked Worker to a locked thread, and returns the undecided triggers that moved to it.
    pub async fn subscribe(
        &mut self,
        thread: &Thread,
        worker: &Worker,
        disposition: Disposition,
    ) -> Result<Result<Vec<TriggerId>, Problem>> {
        if thread.subscriber.as_ref() != Some(&worker.id) {
            match self.free_for(thread, worker).await? {
                // A chat's thread drifts. It stays with its Worker, and only what that handed back moves.
                Err(problem) if problem.reason == Reason::ThreadTaken && thread.key.is_chat() => {}
                Err(problem) => return Ok(Err(problem)),
                Ok(()) => {
                    self.insert_subscription(thread, worker, None, worker.machine.is_none()).await?;
                    if worker.machine.is_none() {
                        self.post(&worker.session, &Mail::Thread(thread.id.clone()), Urgency::NextTurn)
                            .await?;
                    }
                }
            }
        }
        self.move_undecided(thread, worker, disposition).await.map(Ok)
    }

    /// At the Worker's own wish. Locks the thread, and then the Worker.
    pub async fn subscribe_to(
        &mut self,
        origin: &Origin,
        key: &ThreadKey,
        worker: &WorkerId,
    ) -> Result<Result<ThreadId, Problem>> {
        let thread = self.lock_thread(origin, key, &Desk::team()).await?;
        let thread = self.thread(&thread).await?;
        let worker = self.lock_worker(&origin.router, worker).await?.ok_or(crate::Error::Fenced)?;
        if worker.is_muted() {
            return Ok(
                Err(Reason::NotPermitted.because("You are speculative, and have not called deliver.")),
            );
        }
        Ok(self.subscribe(&thread, &worker, Disposition::Delivered).await?.map(|_| thread.id))
    }

    /// Subscribes a Worker to a pull request from its own branch. It happens once, so that
    /// deleting the ThreadSubscription holds.
    pub(crate) async fn adopt_pull_request(
        &mut self,
        worker: &Worker,
        thread: &ThreadId,
        url: &str,
    ) -> Result<()> {
        let first = sqlx::query(
            "update workers set pull_request = $3, concluded = false, changed = true
             where id = $1 and not exists (
                 select from subscriptions where thread_id = $2 and (worker_id = $1 or ended_at is null))",
        );
        if first
            .bind(&worker.id)
            .bind(thread)
            .bind(storable(url))
            .execute(&mut *self.sql)
            .await?
            .rows_affected()
            == 1
        {
            let thread = self.thread(thread).await?;
            self.insert_subscription(&thread, worker, None, true).await?;
            self.tend(&worker.id, &thread.id).await?;
            self.move_undecided(&thread, worker, Disposition::Delivered).await?;
        }
        Ok(())
    }

    /// Ends the thread's subscription, unless it belongs to another Worker that is still at work.
    async fn free_for(&mut self, thread: &Thread, worker: &Worker) -> Result<Result<(), Problem>> {
        let is_elsewhere = |grant: &Grant| {
            !thread.key.is_chat()
                && (grant.source != thread.origin.source || grant.repository.as_str() != thread.key.scope())
        };
        if thread.desk.is_direct() && thread.desk != worker.desk {
            return Ok(Err(
                Reason::NotPermitted.because("a direct message goes only to a Worker that it started")
            ));
        }
        if worker.grant.as_ref().is_some_and(is_elsewhere) {
            let message =
                format!("{} works on another repository, so {} may not steer it", worker.name, thread.key);
            return Ok(Err(Reason::NotPermitted.because(message)));
        }
        if let Some(holder) = thread.subscriber.as_ref().filter(|holder| **holder != worker.id)
            && let Some(holder) = self.lock_worker(&worker.router, holder).await?
            && !holder.phase.has_ended()
        {
            if holder.is_muted() && !worker.is_muted() {
                return self.discard(&holder, "Its thread was brought to the agent.").await.map(Ok);
            }
            let message =
                format!("Worker {} ({}) already subscribes to {}", holder.name, holder.id, thread.key);
            return Ok(Err(Reason::ThreadTaken.because(message)));
        }
        sqlx::query("update subscriptions set ended_at = now(), changed = true where thread_id = $1 and ended_at is null")
            .bind(&thread.id)
            .execute(&mut *self.sql)
            .await?;
        Ok(Ok(()))
    }

    async fn insert_subscription(
        &mut self,
        thread: &Thread,
        worker: &Worker,
        object: Option<(&str, &str)>,
        cleared: bool,
    ) -> Result<()> {
        let id = SubscriptionId::generate();
        let place = if let ThreadKey::Forge { number, .. } = &thread.key {
            number.to_string()
        } else {
            "chat".into()
        };
        let made_name = format!("{}-{place}-{}", worker.name, tail(id.as_str(), 4));
        sqlx::query(
            "insert into subscriptions (id, router_id, thread_id, worker_id, namespace, name, object_uid, applied, cleared)
             values ($1, $2, $3, $4, $5, $6, $7, $7 is not null, $8)",
        )
        .bind(&id)
        .bind(&worker.router)
        .bind(&thread.id)
        .bind(&worker.id)
        .bind(&worker.namespace)
        .bind(object.map_or(made_name.as_str(), |(name, _)| name))
        .bind(object.map(|(_, uid)| uid))
        .bind(cleared)
        .execute(&mut *self.sql)
        .await?;
        self.raise(Signal::Objects);
        Ok(())
    }
}
