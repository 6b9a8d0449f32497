//! Who has what on a shared connection. Each Router keeps threads and triggers of its own, so none sees another's.

use superagent_domain::authority::branch_owner;
use superagent_domain::routing::Origin;
use superagent_domain::sharing::Hold;
use superagent_domain::text::storable;
use superagent_domain::{Event, Outbound, Problem, Reason, RouterId, ThreadKey};

use crate::json::Json;
use crate::{Result, Store};

fn origin((router, source): (RouterId, String)) -> Origin {
    Origin { router, source }
}

impl Store {
    /// One for each of `origins`. An event with no thread is placed by its commit, and any by a Worker's branch.
    pub async fn holds(&self, origins: &[&Origin], event: &Event) -> Result<Vec<Hold>> {
        let (sha, branch) =
            event.head.as_ref().map(|head| (storable(&head.sha), head.branch.as_deref())).unzip();
        let holds = sqlx::query_as(
            "select (extract(epoch from least(min(s.created_at), min(t.received_at) filter (where t.disposition = 'undecided'),
                        (select created_at from workers where id = $5 and starts_with(o.connection, router_id || '/') and ended_at is null))) * 1000000)::bigint as live_since,
                    (extract(epoch from max(t.received_at)) * 1000000)::bigint as engaged_at
             from unnest($1::text[]) with ordinality o (connection, place)
             left join threads h on h.connection = o.connection and (h.key = $2 or $2 is null and h.head_sha = $3 and h.scope = $4)
               and ($6::text is null or h.via = $6)
             left join (subscriptions s join workers w on w.id = s.worker_id and w.ended_at is null and (not w.speculative or w.evidence is not null))
               on s.thread_id = h.id and s.ended_at is null
             left join triggers t on t.thread_id = h.id and not t.released
               and t.disposition in ('undecided', 'answered', 'dispatched', 'forwarded', 'delivered', 'parked')
             group by o.place, o.connection order by o.place",
        );
        let holds = holds.bind(Vec::from_iter(origins.iter().map(|origin| origin.connection())));
        let holds =
            holds.bind(event.thread_key().map(|key| key.to_string())).bind(sha).bind(event.place.scope());
        let in_private = event.chat().filter(|place| place.direct).and_then(|place| place.via.as_ref());
        Ok(holds
            .bind(branch.flatten().and_then(branch_owner))
            .bind(in_private)
            .fetch_all(&self.history)
            .await?)
    }

    /// Refuses a thread that a Worker of one of `rivals` has.
    pub async fn is_free_of(&self, rivals: &[Origin], thread: &ThreadKey) -> Result<Result<(), Problem>> {
        let taken = sqlx::query_scalar(
            "select exists (select from threads h join subscriptions s on s.thread_id = h.id and s.ended_at is null
                            join workers w on w.id = s.worker_id and w.ended_at is null and (not w.speculative or w.evidence is not null)
                            where h.connection = any($1) and h.key = $2)",
        );
        let taken =
            taken.bind(Vec::from_iter(rivals.iter().map(Origin::connection))).bind(thread.to_string());
        Ok(match !rivals.is_empty() && taken.fetch_one(&self.pool).await? {
            true => Err(Reason::ThreadTaken.because(format!("another team's Worker subscribes to {thread}"))),
            false => Ok(()),
        })
    }

    /// Gives an event to `wanted`, unless it has been given before. If it is `contested`, it follows a request of the
    /// same moment in its thread, so that a burst makes one Worker.
    pub async fn claim_event(
        &self,
        connection: &str,
        event: &Event,
        (wanted, reason): (&Origin, &str),
        contested: bool,
    ) -> Result<Origin> {
        let thread = event.thread_key().map(|key| key.to_string());
        let claim = sqlx::query_as(
            "insert into claims (connection, key, thread, router_id, source, reason)
             select $1, $2, $3, router_id, source, reason from (
                 select c.router_id, c.source, 'it followed the message before it' as reason, c.at from claims c
                 where $7 and c.thread = $3 and c.connection = $1 and c.at > now() - interval '5 seconds' and not exists (
                     select from triggers where connection = c.router_id || '/' || c.source and key = c.key
                       and disposition not in ('undecided', 'dispatched'))
                 union all select $4, $5, $6, '-infinity' order by at desc limit 1) first
             on conflict (connection, key) do update set key = claims.key returning router_id, source",
        );
        let claim = claim.bind(connection).bind(storable(&event.key)).bind(&thread);
        let claim = claim.bind(&wanted.router).bind(&wanted.source).bind(reason).bind(contested);
        if !contested {
            return Ok(origin(claim.fetch_one(&self.pool).await?));
        }
        let mut tx = self.begin().await?;
        sqlx::query("select pg_advisory_xact_lock(hashtext($1), hashtext($2))")
            .bind(connection)
            .bind(&thread)
            .execute(&mut *tx.sql)
            .await?;
        let owner = claim.fetch_one(&mut *tx.sql).await?;
        tx.commit().await.map(|()| origin(owner))
    }

    /// For one whose owner is gone, and never stored it.
    pub async fn reclaim_event(&self, connection: &str, event: &Event, wanted: &Origin) -> Result<bool> {
        let reclaim = sqlx::query(
            "update claims c set router_id = $3, source = $4 where connection = $1 and key = $2
               and not exists (select from triggers where connection = c.router_id || '/' || c.source and key = c.key)",
        );
        let reclaim =
            reclaim.bind(connection).bind(storable(&event.key)).bind(&wanted.router).bind(&wanted.source);
        Ok(reclaim.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Why a thread's events went where they did: each one's key, owner and reason.
    pub async fn claims_in(
        &self,
        connection: &str,
        thread: &ThreadKey,
    ) -> Result<Vec<(String, RouterId, String)>> {
        let claims = sqlx::query_as(
            "select key, router_id, reason from claims where thread = $2 and connection = $1 order by at desc limit 200",
        );
        Ok(claims.bind(connection).bind(thread.to_string()).fetch_all(&self.pool).await?)
    }

    /// Whether a shared chat has brought a direct message of this channel to `origin`.
    pub async fn has_heard_in(&self, origin: &Origin, connection: &str, channel: &str) -> Result<bool> {
        let heard = sqlx::query_scalar(
            "select exists (select from threads where connection = $1 and via = $2 and scope = $3 and desk <> 'team')",
        );
        Ok(heard.bind(origin.connection()).bind(connection).bind(channel).fetch_one(&self.pool).await?)
    }

    /// Whether a shared chat has brought a message of this thread to `origin`.
    pub async fn has_heard_of(&self, origin: &Origin, connection: &str, thread: &ThreadKey) -> Result<bool> {
        let heard = sqlx::query_scalar(
            "select exists (select from threads where connection = $1 and via = $2 and key = $3)",
        );
        Ok(heard
            .bind(origin.connection())
            .bind(connection)
            .bind(thread.to_string())
            .fetch_one(&self.pool)
            .await?)
    }

    pub async fn membership(&self, connection: &str, person: &str) -> Result<Option<Origin>> {
        let team =
            sqlx::query_as("select router_id, source from memberships where connection = $1 and person = $2");
        Ok(team.bind(connection).bind(person).fetch_optional(&self.pool).await?.map(origin))
    }

    pub async fn record_membership(&self, connection: &str, person: &str, team: &Origin) -> Result<()> {
        let record = sqlx::query(
            "insert into memberships values ($1, $2, $3, $4) on conflict (connection, person) do update set router_id = $3, source = $4",
        );
        record
            .bind(connection)
            .bind(person)
            .bind(&team.router)
            .bind(&team.source)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Keeps a direct message until its author names a team, and has `asker` put the `question`, at most once a day.
    pub async fn keep_unplaced(
        &self,
        connection: &str,
        event: &Event,
        asker: &Origin,
        question: &Outbound,
    ) -> Result<()> {
        let (mut tx, person) = (self.begin().await?, &event.author.login);
        sqlx::query("select pg_advisory_xact_lock(hashtext($1), hashtext($2))")
            .bind(connection)
            .bind(person)
            .execute(&mut *tx.sql)
            .await?;
        let keep = sqlx::query_scalar(
            "insert into unplaced values ($1, $2, $3, $4) on conflict do nothing
             returning not exists (select from unplaced where connection = $1 and person = $2 and at > now() - interval '1 day')",
        );
        let keep = keep.bind(connection).bind(person).bind(storable(&event.key)).bind(Json(event));
        if keep.fetch_optional(&mut *tx.sql).await? == Some(true) {
            tx.enqueue_for_platform(connection, asker, question).await?;
        }
        tx.commit().await
    }

    /// Has `speaker` say why nobody will act, unless that has been said on the connection about `subject` in the last 30 days.
    pub async fn refuse_for_platform(
        &self,
        connection: &str,
        speaker: &Origin,
        subject: &str,
        refusal: &Outbound,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        if tx.is_first_refusal(speaker, subject).await? {
            tx.enqueue_for_platform(connection, speaker, refusal).await?;
        }
        tx.commit().await
    }

    /// Oldest first.
    pub async fn unplaced(&self, connection: &str, person: &str) -> Result<Vec<Event>> {
        let kept = sqlx::query_scalar(
            "select event from unplaced where connection = $1 and person = $2 order by at",
        );
        Ok(kept
            .bind(connection)
            .bind(person)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|Json(event)| event)
            .collect())
    }

    pub async fn forget_unplaced(&self, connection: &str, event: &Event) -> Result<()> {
        let forget = sqlx::query("delete from unplaced where connection = $1 and person = $2 and key = $3");
        forget
            .bind(connection)
            .bind(&event.author.login)
            .bind(storable(&event.key))
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
