//! What the agent says to a terminal waits in the outbox until that has shown it.

use superagent_domain::{Desk, Outbound, OutboxId, RouterId, TERMINAL};

use crate::json::Json;
use crate::{Result, Store};

impl Store {
    /// Marks `shown` as sent. Gives what is still to be shown, and whether more is on its way.
    pub async fn terminal_replies(
        &self,
        router: &RouterId,
        channel: &str,
        shown: &[OutboxId],
    ) -> Result<(Vec<(OutboxId, Outbound)>, bool)> {
        // Asked first, so that no reply can come between the two.
        let busy = "select exists (select from triggers where router_id = $1 and disposition = 'undecided' and desk = $2)
                        or exists (select from workers w join sessions s on s.id = w.session_id
                                   where w.router_id = $1 and w.deleted_at is null and w.desk = $2
                                     and w.phase in ('Queued', 'Running') and not s.stands_aside)";
        let busy = sqlx::query_scalar(busy)
            .bind(router)
            .bind(Desk::direct(TERMINAL, channel))
            .fetch_one(&self.pool)
            .await?;
        let replies = sqlx::query_as(
            "with pending as (select id, seq, message from outbox where router_id = $1 and state = 'pending' and source = $2 and starts_with(lane, $3 || '/')),
             sent as (update outbox set state = 'sent' where id = any($4) and id in (select id from pending))
             select id, message from pending where id <> all($4) order by seq limit 100",
        );
        let shown: Vec<&str> = shown.iter().map(OutboxId::as_str).collect();
        let replies =
            replies.bind(router).bind(TERMINAL).bind(channel).bind(shown).fetch_all(&self.pool).await?;
        Ok((replies.into_iter().map(|(id, Json(message))| (id, message)).collect(), busy))
    }
}
