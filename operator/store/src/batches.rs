//! Messages that do not address the agent wait, and go to the proactive desk together.

use std::time::Duration;

use superagent_domain::{Desk, RouterId, ThreadId, TriggerId};

use crate::{Result, Store, Tx};

impl Store {
    /// How long each Router's oldest such message has waited.
    pub async fn batch_ages(&self) -> Result<Vec<(RouterId, Duration)>> {
        let ages: Vec<(RouterId, i64)> = sqlx::query_as(
            "select router_id, (extract(epoch from now() - min(received_at)) * 1000)::bigint from triggers
             where router_id > '' and disposition = 'batched' and not released group by router_id",
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(ages
            .into_iter()
            .map(|(router, age)| (router, Duration::from_millis(age.max(0).cast_unsigned())))
            .collect())
    }

    pub async fn release_batch(&self, router: &RouterId) -> Result<()> {
        let mut tx = self.begin().await?;
        let released = sqlx::query_scalar(
            "with released as (
                 update triggers set released = true where id in (
                     select id from triggers where router_id = $1 and disposition = 'batched' and not released
                     limit 1000 for no key update skip locked)
                 returning id, seq)
             select id from released order by seq",
        );
        let released: Vec<TriggerId> = released.bind(router).fetch_all(&mut *tx.sql).await?;
        let session = tx.desk_session(router, &Desk::proactive()).await?;
        tx.post_triggers(&session, released).await?;
        tx.commit().await
    }
}

impl Tx {
    /// Once a locked thread has been brought to the agent, there is nothing left to speculate on.
    pub(crate) async fn leave_batch(&mut self, thread: &ThreadId) -> Result<()> {
        let leave = "update triggers set disposition = 'observed', reason = 'its thread was then brought to the agent'
                     where thread_id = $1 and disposition = 'batched'";
        sqlx::query(leave).bind(thread).execute(&mut *self.sql).await?;
        Ok(())
    }
}
