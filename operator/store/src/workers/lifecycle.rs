//! A Worker's way through its phases. Each method of [`Tx`] here takes a Worker that it has locked.

use std::time::Duration;

use superagent_domain::approval::Action;
use superagent_domain::text::{line, storable};
use superagent_domain::{Desk, Person, Phase, Reason, RouterId, SessionId, TriggerId};

use crate::executors::is_online;
use crate::inbox::Urgency;
use crate::{Consent, Lease, Mail, Result, Signal, Store, Tx, Worker, texts};

/// Reports that wait for the Router's next decision. Older ones go: the Workers' rows still have them.
const UNREAD_REPORTS: i64 = 10;
/// A freed place wakes the next Worker at once. This is only the backstop.
const RETRY_QUEUED: Duration = Duration::from_secs(30);
const REPORT_EXCERPT_CHARS: usize = 300;

impl Store {
    /// Moves a queued Worker to `Running` if its turn has come. Otherwise it holds the session until a place is
    /// free, and returns false.
    pub async fn admit(&self, lease: &Lease, worker: &Worker, max_active: u32) -> Result<bool> {
        let mut tx = self.begin().await?;
        tx.lock_worker(&worker.router, &worker.id).await?;
        tx.lock_session(lease).await?;
        tx.lock_queue(&worker.router).await?;
        // Workers that wait for an offline machine keep nobody else waiting.
        let admitted = sqlx::query(concat!(
            "with admitted as (
                 update workers me set phase = 'Running', changed = true
                 where id = $1 and phase = 'Queued' and $2 > (
                     select count(*) from ", super::in_queue_of!("me.router_id"), "
                       and (s.idle_since is null or not exists (
                           select from workspaces p join executors e on e.id = p.executor_id
                           where p.worker_id = w.id and w.phase = 'Running' and not ", is_online!(), "))
                       and (w.phase = 'Running'
                            or (w.desk = 'proactive', w.queued_at, w.id) < (me.desk = 'proactive', me.queued_at, me.id)))
                 returning session_id)
             update sessions set idle_since = null, hold = null, stands_aside = false
             where id = (select session_id from admitted)"));
        let admitted = admitted.bind(&worker.id).bind(i64::from(max_active)).execute(&mut *tx.sql).await?;
        let admitted = admitted.rows_affected() == 1;
        if !admitted {
            let full = Reason::AtCapacity
                .because(format!("waiting for its turn: workers.maxActive is {max_active}"));
            tx.hold(lease, &full, RETRY_QUEUED, 0).await?;
        }
        if admitted && worker.machine.is_some() {
            let revive = "update workspaces set volume = 'live' where id = $1 and volume = 'gone'";
            sqlx::query(revive).bind(&worker.workspace).execute(&mut *tx.sql).await?;
            tx.raise(Signal::Machines);
        }
        tx.raise(Signal::Objects);
        tx.commit().await.map(|()| admitted)
    }

    /// Holds a Worker's session, or lets it go on. Its commands are left running.
    pub async fn pause(&self, worker: &Worker, paused: bool) -> Result<()> {
        sqlx::query("update sessions set paused = $2, due_at = case when due_at is not null then now() end where id = $1")
            .bind(&worker.session)
            .bind(paused)
            .execute(&self.pool)
            .await?;
        self.signals.send(Signal::Session(worker.session.clone()));
        Ok(())
    }

    /// Gives a Worker a Kubernetes user's message, if the owner of its machine has consented to that user.
    pub async fn send_message(&self, worker: &Worker, user: &str, text: &str) -> Result<Option<Consent>> {
        let mut tx = self.begin().await?;
        let Some(worker) = tx.lock_worker(&worker.router, &worker.id).await? else { return Ok(None) };
        let consent = tx.seek_consent(&worker, &Action::Steer(Person::User(user.into()))).await?;
        if consent == Consent::Given {
            let id = texts::insert(&mut *tx.sql, &worker.session, Some(user), text).await?;
            tx.wake_worker(&worker, &Mail::Message(id)).await?;
            tx.give_fresh_starts(&[&worker]).await?;
        }
        tx.commit().await.map(|()| Some(consent))
    }

    /// False if it had ended already.
    pub async fn stop_worker(&self, worker: &Worker, report: &str) -> Result<bool> {
        let mut tx = self.begin().await?;
        let worker = tx.lock_worker(&worker.router, &worker.id).await?;
        let Some(worker) = worker.filter(|worker| !worker.phase.has_ended()) else { return Ok(false) };
        tx.end_worker(&worker, Phase::Stopped, report).await?;
        tx.commit().await.map(|()| true)
    }

    /// Stops a Worker for good, because its object is gone.
    pub async fn delete_worker(&self, worker: &Worker) -> Result<()> {
        let mut tx = self.begin().await?;
        let Some(worker) = tx.lock_worker(&worker.router, &worker.id).await? else { return Ok(()) };
        tx.end_subscriptions(&worker).await?;
        sqlx::query("update workers set deleted_at = now() where id = $1")
            .bind(&worker.id)
            .execute(&mut *tx.sql)
            .await?;
        if !worker.phase.has_ended() {
            tx.end_worker(&worker, Phase::Stopped, "Its Worker object was deleted.").await?;
        }
        if worker.machine.is_some() {
            tx.raise(Signal::Machines);
        }
        tx.raise(Signal::Workspace(worker.workspace));
        tx.raise(Signal::Objects);
        tx.commit().await
    }
}

impl Tx {
    /// Gives a Worker mail that must not wait. One that is not running joins the queue, even after its end.
    pub(crate) async fn wake_worker(&mut self, worker: &Worker, mail: &Mail) -> Result<()> {
        if worker.phase == Phase::Running {
            return self.post(&worker.session, mail, Urgency::NeedsPod).await;
        }
        let queued = sqlx::query(
            "update workers set phase = 'Queued', queued_at = clock_timestamp(), ended_at = null, purged = false, changed = true
             where id = $1 and phase not in ('Queued', 'Running')",
        );
        let queued = queued.bind(&worker.id).execute(&mut *self.sql).await?.rows_affected() == 1;
        if queued {
            self.raise(Signal::Objects);
        }
        self.post(&worker.session, mail, Urgency::Wakes).await?;
        if worker.phase.has_ended() && queued {
            self.tell_router(worker, "has resumed").await?;
        }
        Ok(())
    }

    /// Lets a held Worker look again at once.
    pub(crate) async fn end_hold(&mut self, worker: &Worker) -> Result<()> {
        let due = sqlx::query("update sessions set due_at = now() where id = $1 and due_at is not null");
        due.bind(&worker.session).execute(&mut *self.sql).await?;
        self.raise(Signal::Session(worker.session.clone()));
        Ok(())
    }

    /// Gives a Worker's threads, and what was withheld from it, back to the Router.
    pub async fn end_subscriptions(&mut self, worker: &Worker) -> Result<()> {
        let end = "update subscriptions set ended_at = now(), changed = true where worker_id = $1 and ended_at is null";
        sqlx::query(end).bind(&worker.id).execute(&mut *self.sql).await?;
        let withheld = sqlx::query_as(
            "update triggers set disposition = 'undecided', reason = 'its Worker is gone', worker_id = null
             where worker_id = $1 and disposition = 'withheld' returning id, desk",
        );
        let withheld = withheld.bind(&worker.id).fetch_all(&mut *self.sql).await?;
        self.return_to_desks(&worker.router, withheld).await?;
        self.raise(Signal::Objects);
        Ok(())
    }

    /// Records what a Worker says about its work. Leaving `Running` frees its place for the next in the queue.
    pub async fn record_report(&mut self, worker: &Worker, phase: Phase, report: &str) -> Result<()> {
        sqlx::query("update workers set phase = $2, report = $3, ended_at = case when $4 then now() end, changed = true where id = $1").bind(&worker.id).bind(phase).bind(storable(report)).bind(phase.has_ended())
            .execute(&mut *self.sql)
            .await?;
        self.raise(Signal::Objects);
        if phase != Phase::Running {
            if report != worker.report {
                self.index_report(worker, report).await?;
            }
            let rested = sqlx::query("update sessions set asked = false, stands_aside = false where id = $1");
            rested.bind(&worker.session).execute(&mut *self.sql).await?;
            self.call_next(&worker.router).await?;
        }
        Ok(())
    }

    /// Ends a Worker: it takes its lease away, cancels its jobs and returns its unread triggers to the Router.
    pub async fn end_worker(&mut self, worker: &Worker, phase: Phase, report: &str) -> Result<()> {
        self.record_report(worker, phase, report).await?;
        // A stopped Worker's pod goes at once; another's stays for a while, with its log.
        sqlx::query(
            "update sessions set fence = fence + 1, owner = null, due_at = null, hold = null, failures = 0,
                                 woken = false, announced = false, stopped_seq = next_seq,
                                 idle_since = case when $2 then 'epoch' else coalesce(idle_since, now()) end
             where id = $1",
        )
        .bind(&worker.session)
        .bind(phase == Phase::Stopped)
        .execute(&mut *self.sql)
        .await?;
        sqlx::query(
            "update jobs set cancelled = true, detached = false where workspace_id = $1 and status is null",
        )
        .bind(&worker.workspace)
        .execute(&mut *self.sql)
        .await?;
        // Nobody asked for what a muted Worker has not read.
        let returned: Vec<(TriggerId, Desk)> = sqlx::query_as(
            "with unread as (delete from inbox where session_id = $1 and kind = 'trigger' returning body),
             returned as (
                 update triggers set disposition = case when $3 then 'observed' else 'undecided' end, reason = $2, worker_id = null
                 where id in (select body from unread) returning id, desk, seq)
             select id, desk from returned where not $3 order by seq",
        )
        .bind(&worker.session)
        .bind(format!("{} ended without reading it", worker.name))
        .bind(worker.is_muted())
        .fetch_all(&mut *self.sql)
        .await?;
        self.raise(Signal::Session(worker.session.clone()));
        self.raise(Signal::Workspace(worker.workspace.clone()));

        self.tell_router(worker, &format!("is {phase}: {}", line(report, REPORT_EXCERPT_CHARS))).await?;
        self.return_to_desks(&worker.router, returned).await
    }

    /// Ends a muted Worker, and frees its threads.
    pub async fn discard(&mut self, worker: &Worker, report: &str) -> Result<()> {
        self.end_subscriptions(worker).await?;
        self.end_worker(worker, Phase::Discarded, report).await
    }

    /// From now on a speculative Worker is one of the team's.
    pub async fn record_evidence(&mut self, worker: &Worker, evidence: &str) -> Result<()> {
        sqlx::query(
            "with s as (update sessions set speculative = false where id = $2)
             update workers set evidence = $3, desk = 'team', changed = true where id = $1",
        )
        .bind(&worker.id)
        .bind(&worker.session)
        .bind(storable(evidence))
        .execute(&mut *self.sql)
        .await?;
        self.tell_router(
            &Worker { desk: Desk::team(), ..worker.clone() },
            "was speculative, and has found a fix",
        )
        .await
    }

    pub async fn record_concluded(&mut self, worker: &Worker) -> Result<()> {
        sqlx::query("update workers set concluded = true where id = $1")
            .bind(&worker.id)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// The Router reads reports with its next decision, so they cost no model call of their own.
    pub(super) async fn tell_router(&mut self, worker: &Worker, news: &str) -> Result<()> {
        let router = &self.desk_session(&worker.router, &worker.desk).await?;
        let news = format!("{} {} ({}) {news}", worker.id, worker.name, worker.title);
        self.post(router, &Mail::Notice(news), Urgency::NextTurn).await?;
        sqlx::query(
            "delete from inbox where session_id = $1 and id in (
                 select id from inbox where session_id = $1 and not wakes order by id desc offset $2)",
        )
        .bind(router)
        .bind(UNREAD_REPORTS)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// Places are taken and freed under this lock, so that none is freed just as a Worker gives up waiting.
    pub(crate) async fn lock_queue(&mut self, router: &RouterId) -> Result<()> {
        sqlx::query("select from routers where id = $1 for no key update")
            .bind(router)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    pub(crate) async fn call_next(&mut self, router: &RouterId) -> Result<()> {
        self.lock_queue(router).await?;
        // Each session is found by its key. A join that was planned for a short queue reads a long one once for each of them.
        let next: Option<SessionId> = sqlx::query_scalar(
            "update sessions set due_at = now() where id = (
                 select s.id
                 from (select session_id from workers where router_id = $1 and deleted_at is null and phase = 'Queued'
                       order by desk = 'proactive', queued_at, id) w,
                 lateral (select id from sessions
                          where id = w.session_id and (due_at > now() and not paused and not stands_aside) is true
                          for no key update skip locked) s
                 limit 1)
             returning id",
        )
        .bind(router)
        .fetch_optional(&mut *self.sql)
        .await?;
        next.into_iter().for_each(|session| self.raise(Signal::Session(session)));
        Ok(())
    }
}
