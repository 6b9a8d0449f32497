//! A Worker's way through its phases. Each method of [`Tx`] here takes a Worker that it has locked.

use superagent_domain::text::{line, storable};
use superagent_domain::{Phase, RouterId, SessionId, TriggerId};

use crate::{Lease, Mail, Result, Signal, Store, Tx, Worker};

/// Reports that wait for the Router's next decision. Older ones go: the Workers' rows still have them.
const UNREAD_REPORTS: i64 = 10;
const REPORT_EXCERPT_CHARS: usize = 300;

impl Store {
    /// Moves a queued Worker to `Running` if its turn has come. Returns whether it may run.
    pub async fn admit(&self, lease: &Lease, worker: &Worker, max_active: u32) -> Result<bool> {
        let mut tx = self.begin().await?;
        let router = sqlx::query("select from routers where id = $1 for no key update").bind(&worker.router);
        router.execute(&mut *tx.sql).await?;
        let admitted = sqlx::query(
            "update workers me set phase = 'Running', changed = true
             where id = $1 and phase = 'Queued' and $2 > (
                 select count(*) from workers w join sessions s on s.id = w.session_id
                 where w.router_id = me.router_id and w.deleted_at is null and not s.paused
                   and (w.phase = 'Running' or w.phase = 'Queued' and (w.queued_at, w.id) < (me.queued_at, me.id)))",
        );
        if admitted.bind(&worker.id).bind(i64::from(max_active)).execute(&mut *tx.sql).await?.rows_affected()
            == 0
        {
            return Ok(false);
        }
        tx.lock_session(lease).await?;
        let active = sqlx::query("update sessions set idle_since = null, hold = null where id = $1");
        active.bind(&lease.session).execute(&mut *tx.sql).await?;
        tx.raise(Signal::Objects);
        tx.commit().await.map(|()| true)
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

    /// Stops a Worker for good, because its object is gone.
    pub async fn delete_worker(&self, worker: &Worker) -> Result<()> {
        let mut tx = self.begin().await?;
        let Some(worker) = tx.lock_worker(&worker.router, &worker.id).await? else { return Ok(()) };
        sqlx::query(
            "with ended as (
                 update subscriptions set ended_at = now(), changed = true where worker_id = $1 and ended_at is null)
             update workers set deleted_at = now() where id = $1",
        )
        .bind(&worker.id)
        .execute(&mut *tx.sql)
        .await?;
        if !worker.phase.has_ended() {
            tx.end_worker(&worker, Phase::Stopped, "Its Worker object was deleted.").await?;
        }
        tx.raise(Signal::Workspace(worker.workspace));
        tx.raise(Signal::Objects);
        tx.commit().await
    }
}

impl Tx {
    /// Gives a Worker mail that must not wait. One that is not running joins the queue, even after its end.
    pub(crate) async fn wake_worker(&mut self, worker: &Worker, mail: &Mail) -> Result<()> {
        let queued = sqlx::query(
            "update workers set phase = 'Queued', queued_at = clock_timestamp(), changed = true
             where id = $1 and phase not in ('Queued', 'Running')",
        );
        if queued.bind(&worker.id).execute(&mut *self.sql).await?.rows_affected() == 1 {
            self.raise(Signal::Objects);
        }
        self.post(&worker.session, mail, true).await
    }

    /// Records what a Worker says about its work. Leaving `Running` frees its place for the next in the queue.
    pub async fn record_report(&mut self, worker: &Worker, phase: Phase, report: &str) -> Result<()> {
        sqlx::query("update workers set phase = $2, report = $3, changed = true where id = $1")
            .bind(&worker.id)
            .bind(phase)
            .bind(storable(report))
            .execute(&mut *self.sql)
            .await?;
        self.raise(Signal::Objects);
        if phase != Phase::Running {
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
                                 woken = false, stopped_seq = next_seq,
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
        let returned: Vec<TriggerId> = sqlx::query_scalar(
            "with unread as (delete from inbox where session_id = $1 and kind = 'trigger' returning body),
             returned as (
                 update triggers set disposition = 'undecided', reason = $2, worker_id = null
                 where id in (select body from unread) returning id, seq)
             select id from returned order by seq",
        )
        .bind(&worker.session)
        .bind(format!("{} ended without reading it", worker.name))
        .fetch_all(&mut *self.sql)
        .await?;
        self.raise(Signal::Session(worker.session.clone()));
        self.raise(Signal::Workspace(worker.workspace.clone()));

        let router = self.router_session(&worker.router).await?;
        let news =
            format!("{} ({}) is {phase}: {}", worker.id, worker.title, line(report, REPORT_EXCERPT_CHARS));
        self.post_report(&router, news).await?;
        for trigger in returned {
            self.post(&router, &Mail::Trigger(trigger), true).await?;
        }
        Ok(())
    }

    /// The Router reads reports with its next decision, so they cost no model call of their own.
    async fn post_report(&mut self, router: &SessionId, news: String) -> Result<()> {
        self.post(router, &Mail::Notice(news), false).await?;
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

    async fn call_next(&mut self, router: &RouterId) -> Result<()> {
        let next: Option<SessionId> = sqlx::query_scalar(
            "update sessions set due_at = now() where id = (
                 select s.id from workers w join sessions s on s.id = w.session_id
                 where w.router_id = $1 and w.deleted_at is null and w.phase = 'Queued'
                   and s.due_at > now() and not s.paused
                 order by w.queued_at, w.id limit 1 for no key update of s skip locked)
             returning id",
        )
        .bind(router)
        .fetch_optional(&mut *self.sql)
        .await?;
        next.into_iter().for_each(|session| self.raise(Signal::Session(session)));
        Ok(())
    }
}
