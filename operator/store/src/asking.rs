//! A maintainer's conversation with the watchdog, and what that reads to answer.

use superagent_domain::proposal::Proposal;
use superagent_domain::{Desk, Problem, RouterId, SessionId, WorkerId};

use crate::inbox::Urgency;
use crate::json::Json;
use crate::triggers::select_triggers;
use crate::{Lease, Mail, Result, Store, Trigger, Tx, texts};

impl Store {
    /// Gives the position in the desk's log from which the answer will come.
    pub async fn ask(&self, router: &RouterId, desk: &Desk, user: &str, question: &str) -> Result<i32> {
        let mut tx = self.begin().await?;
        let session = tx.desk_session(router, desk).await?;
        let text = texts::insert(&mut *tx.sql, &session, Some(user), question).await?;
        tx.post(&session, &Mail::Message(text), Urgency::Wakes).await?;
        let asked = sqlx::query_scalar(
            "update sessions set due_at = now(), hold = null where id = $1 returning next_seq",
        );
        let position = asked.bind(&session).fetch_one(&mut *tx.sql).await?;
        tx.commit().await.map(|()| position)
    }

    /// A desk's session, whether it is at work, and why it is held.
    pub async fn desk_state(
        &self,
        router: &RouterId,
        desk: &Desk,
    ) -> Result<Option<(SessionId, bool, Option<Problem>)>> {
        let state = sqlx::query_as(
            "select id, due_at is not null, hold from sessions where router_id = $1 and desk = $2",
        );
        let state: Option<(_, _, Option<Json<Problem>>)> =
            state.bind(router).bind(desk).fetch_optional(&self.pool).await?;
        Ok(state.map(|(session, busy, hold)| (session, busy, hold.map(|hold| hold.0))))
    }

    pub async fn proposals(&self, session: &SessionId, from: i32) -> Result<Vec<Proposal>> {
        let proposals = sqlx::query_scalar(
            "select proposal from proposals where session_id = $1 and seq >= $2 order by seq",
        );
        let proposals: Vec<Json<Proposal>> = proposals.bind(session).bind(from).fetch_all(&self.pool).await?;
        Ok(proposals.into_iter().map(|proposal| proposal.0).collect())
    }

    /// The team's latest triggers, newest first: those of a Worker, a thread or a disposition, or any.
    pub async fn latest_triggers(
        &self,
        router: &RouterId,
        worker: Option<&WorkerId>,
        thread: Option<&str>,
        disposition: Option<&str>,
        limit: i64,
    ) -> Result<Vec<Trigger>> {
        let latest = sqlx::query_as(select_triggers!(
            "where router_id = $1 and desk = 'team' and ($2::text is null or worker_id = $2) and ($4::text is null or disposition = $4)
               and ($3::text is null or thread_id in (select id from threads where router_id = $1 and $3 in (id, key)))
             order by received_at desc limit $5"
        ));
        // The best plan depends on which of them are given.
        let latest =
            latest.persistent(false).bind(router).bind(worker).bind(thread).bind(disposition).bind(limit);
        Ok(latest.fetch_all(&self.history).await?)
    }
}

impl Tx {
    pub async fn propose(&mut self, lease: &Lease, proposal: &Proposal) -> Result<()> {
        let seq = self.lock_session(lease).await?.next_seq;
        let insert = sqlx::query("insert into proposals (session_id, seq, proposal) values ($1, $2, $3)");
        insert.bind(&lease.session).bind(seq).bind(Json(proposal)).execute(&mut *self.sql).await?;
        Ok(())
    }
}
