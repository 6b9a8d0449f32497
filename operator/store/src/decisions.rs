//! The Router's decisions about triggers.

use superagent_domain::routing::Disposition;
use superagent_domain::text::storable;
use superagent_domain::{Desk, RouterId, ThreadId, TriggerId};

use crate::triggers::select_triggers;
use crate::{Lease, Result, Thread, Trigger, Tx, Worker};

impl Tx {
    /// Locks the threads of `triggers`, and returns both as they then stand. Unknown ids are left out.
    pub async fn lock_triggers(
        &mut self,
        router: &RouterId,
        ids: &[TriggerId],
    ) -> Result<(Vec<Trigger>, Vec<Thread>)> {
        let ids: Vec<&str> = ids.iter().map(TriggerId::as_str).collect();
        let locked = sqlx::query_scalar(
            "select id from threads where id in (select thread_id from triggers where id = any($1) and (router_id = $2) is true)
             order by id for no key update",
        );
        let mut threads = Vec::new();
        for id in locked.bind(&ids).bind(router).fetch_all(&mut *self.sql).await? {
            threads.push(self.thread(&id).await?);
        }
        let triggers =
            sqlx::query_as(select_triggers!("where id = any($1) and (router_id = $2) is true order by seq"));
        Ok((triggers.bind(&ids).bind(router).fetch_all(&mut *self.sql).await?, threads))
    }

    /// Gives a disposition to those of `triggers` that have none yet.
    pub async fn dispose(
        &mut self,
        triggers: &[&Trigger],
        disposition: Disposition,
        reason: &str,
    ) -> Result<()> {
        sqlx::query("update triggers set disposition = $2, reason = $3 where id = any($1) and disposition in ('undecided', 'batched')")
            .bind(triggers.iter().map(|trigger| trigger.id.as_str()).collect::<Vec<_>>())
            .bind(disposition)
            .bind(storable(reason))
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// Puts triggers that the Router has read back in its inbox.
    pub async fn put_back(&mut self, lease: &Lease, triggers: &[Trigger]) -> Result<()> {
        self.lock_session(lease).await?;
        self.post_triggers(&lease.session, Vec::from_iter(triggers.iter().map(|it| it.id.clone()))).await
    }

    /// Marks what a locked Worker has not read, from some threads or all, as answered, so that the Router does not dispatch it again.
    pub async fn close_unread(
        &mut self,
        worker: &Worker,
        threads: Option<&[&ThreadId]>,
        reason: &str,
    ) -> Result<()> {
        sqlx::query(
            "with unread as (
                 delete from inbox where session_id = $1 and kind = 'trigger'
                   and ($3::text[] is null or body in (select id from triggers where thread_id = any($3)))
                 returning body)
             update triggers set disposition = 'answered', reason = $2
             where id in (select body from unread)",
        )
        .bind(&worker.session)
        .bind(storable(reason))
        .bind(threads.map(|threads| Vec::from_iter(threads.iter().map(|thread| thread.as_str()))))
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// Counts a failed decision against a trigger, and returns how many it has had.
    pub async fn count_failure(&mut self, trigger: &TriggerId) -> Result<i32> {
        let count = sqlx::query_scalar(
            "update triggers set failures = failures + 1 where id = $1 returning failures",
        );
        Ok(count.bind(trigger).fetch_one(&mut *self.sql).await?)
    }

    /// Returns triggers to the desks that they came to. Their rows say so already.
    pub(crate) async fn return_to_desks(
        &mut self,
        router: &RouterId,
        returned: Vec<(TriggerId, Desk)>,
    ) -> Result<()> {
        for to_one in Vec::from_iter(returned.chunk_by(|(_, desk), (_, next)| desk == next)) {
            let session = self.desk_session(router, &to_one[0].1).await?;
            self.post_triggers(&session, Vec::from_iter(to_one.iter().map(|(id, _)| id.clone()))).await?;
        }
        Ok(())
    }

    /// Returns chat messages that came straight to a locked Worker, and gives their ids. One that the Router chose
    /// for it stays, so that none goes back and forth.
    pub async fn hand_back(&mut self, worker: &Worker, triggers: &[Trigger]) -> Result<Vec<TriggerId>> {
        let returned = sqlx::query_as(
            "update triggers t set disposition = 'undecided', reason = 'its Worker handed it back'
             where id = any($1) and worker_id = $2 and disposition = 'delivered' and (select is_chat from threads where id = t.thread_id)
               and not exists (select from inbox where session_id = $3 and kind = 'trigger' and body = t.id) returning id, desk");
        let ids: Vec<&str> = triggers.iter().map(|trigger| trigger.id.as_str()).collect();
        let returned: Vec<(TriggerId, Desk)> =
            returned.bind(ids).bind(&worker.id).bind(&worker.session).fetch_all(&mut *self.sql).await?;
        let ids = returned.iter().map(|(id, _)| id.clone()).collect();
        self.return_to_desks(&worker.router, returned).await.map(|()| ids)
    }

    /// Moves every undecided or batched trigger of a locked thread to a locked Worker, and returns their ids.
    /// Their letters stay in the Router's inbox, which skips what has been decided.
    pub(crate) async fn move_undecided(
        &mut self,
        thread: &Thread,
        worker: &Worker,
        disposition: Disposition,
    ) -> Result<Vec<TriggerId>> {
        let undecided = select_triggers!(
            "where thread_id = $1 and disposition in ('undecided', 'batched') order by seq for no key update"
        );
        let undecided: Vec<Trigger> =
            sqlx::query_as(undecided).bind(&thread.id).fetch_all(&mut *self.sql).await?;
        let ids = undecided.iter().map(|trigger| trigger.id.clone()).collect();
        for trigger in undecided {
            self.hand_over(worker, trigger, disposition, &format!("{} took its thread", worker.name)).await?;
        }
        Ok(ids)
    }
}
