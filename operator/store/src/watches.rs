//! What the watchdog knows of each Worker, and what it may do to one.

use serde::Serialize;
use serde::de::DeserializeOwned;
use superagent_domain::{Desk, Outbound, Phase, RouterId, SessionId, WorkerId};

use crate::inbox::Urgency;
use crate::json::Json;
use crate::{Mail, Result, Signal, Store, Thread, Tx, Worker};

/// `S` is a step of the ladder, and `V` a model's verdict.
pub struct Watch<S, V> {
    pub next_seq: i32,
    pub seen_seq: i32,
    pub since_seq: i32,
    pub standing: Option<S>,
    pub judged_seq: i32,
    pub seconds_unjudged: f64,
    pub to_judge: bool,
    pub verdict: Option<V>,
    pub warned: Option<String>,
}

pub enum Remedy<'a> {
    Nudge(String),
    Restart(String),
    /// With what to tell the requester, and where.
    Pause(String, Option<&'a Thread>),
}

impl Store {
    /// The names of active Workers with steps or a verdict that the watchdog has not seen.
    pub async fn unseen_workers(&self) -> Result<Vec<(String, String)>> {
        let unseen = sqlx::query_as(
            "select w.namespace, w.name from workers w join sessions s on s.id = w.session_id left join watches x on x.worker_id = w.id
             where w.phase in ('Queued', 'Running') and (s.next_seq > coalesce(x.seen_seq, 0) or x.verdict is not null)",
        );
        Ok(unseen.fetch_all(&self.pool).await?)
    }

    pub async fn watch<S, V>(&self, worker: &Worker) -> Result<Watch<S, V>>
    where
        S: DeserializeOwned + Send + Unpin,
        V: DeserializeOwned + Send + Unpin,
    {
        let start = sqlx::query("insert into watches (worker_id) values ($1) on conflict do nothing");
        start.bind(&worker.id).execute(&self.pool).await?;
        let watch = sqlx::query_as(
            "select next_seq, seen_seq, since_seq, standing, judged_seq, extract(epoch from now() - judged_at)::float8, to_judge, verdict, warned
             from sessions s, watches x where x.worker_id = $1 and s.id = $2",
        );
        let (
            next_seq,
            seen_seq,
            since_seq,
            standing,
            judged_seq,
            seconds_unjudged,
            to_judge,
            verdict,
            warned,
        ) = watch.bind(&worker.id).bind(&worker.session).fetch_one(&self.pool).await?;
        let (standing, verdict): (Option<Json<S>>, Option<Json<V>>) = (standing, verdict);
        let (standing, verdict) = (standing.map(|json| json.0), verdict.map(|json| json.0));
        Ok(Watch {
            next_seq,
            seen_seq,
            since_seq,
            standing,
            judged_seq,
            seconds_unjudged,
            to_judge,
            verdict,
            warned,
        })
    }

    pub async fn mark_seen(&self, worker: &WorkerId, seq: i32, took_verdict: bool) -> Result<()> {
        let mark = sqlx::query(
            "update watches set seen_seq = $2, verdict = case when not $3 then verdict end where worker_id = $1",
        );
        mark.bind(worker).bind(seq).bind(took_verdict).execute(&self.pool).await?;
        Ok(())
    }

    /// Whether a watchdog is alive, and has yet to see more than `entries` of a session's log.
    pub async fn is_ahead_of_watchdog(&self, session: &SessionId, entries: i32) -> Result<bool> {
        let ahead = sqlx::query_scalar(
            "select s.next_seq > coalesce(x.seen_seq, 0) + $2
                    and exists (select from replicas where is_watchdog and heartbeat_at > now() - interval '3 seconds')
             from sessions s join workers w on w.session_id = s.id left join watches x on x.worker_id = w.id where s.id = $1",
        );
        Ok(ahead.bind(session).bind(entries).fetch_one(&self.pool).await?)
    }

    /// Takes a step of the ladder, up or off it. Nothing is done if the evidence from `since_seq` on has been
    /// used or overtaken meanwhile, or the Worker has come to rest.
    pub async fn move_on_ladder(
        &self,
        worker: &Worker,
        since_seq: i32,
        standing: Option<&(impl Serialize + Sync)>,
        remedy: Option<Remedy<'_>>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let Some(worker) =
            tx.lock_worker(&worker.router, &worker.id).await?.filter(|worker| worker.phase == Phase::Running)
        else {
            return Ok(());
        };
        let pauses = matches!(remedy, Some(Remedy::Pause(..)));
        let moved = sqlx::query_as(
            "update watches x set standing = $3, since_seq = s.next_seq, to_judge = false, told = x.told or $4
             from watches old, sessions s
             where x.worker_id = $1 and old.worker_id = $1 and x.since_seq = $2 and s.id = $5
             returning old.told, s.due_at is not null",
        );
        let moved = moved
            .bind(&worker.id)
            .bind(since_seq)
            .bind(standing.map(Json))
            .bind(pauses)
            .bind(&worker.session);
        let Some((told, is_stepping)): Option<(bool, bool)> = moved.fetch_optional(&mut *tx.sql).await?
        else {
            return Ok(());
        };
        // One that waits for a job reads it with the result.
        let urgency = if is_stepping { Urgency::Wakes } else { Urgency::NextTurn };
        match remedy {
            None => {}
            Some(Remedy::Nudge(text)) => tx.post(&worker.session, &Mail::Notice(text), urgency).await?,
            Some(Remedy::Restart(text)) => tx.post(&worker.session, &Mail::Restart(text), urgency).await?,
            Some(Remedy::Pause(text, _)) if worker.is_muted() => tx.discard(&worker, &text).await?,
            Some(Remedy::Pause(text, thread)) => {
                sqlx::query("update sessions set stuck = true where id = $1")
                    .bind(&worker.session)
                    .execute(&mut *tx.sql)
                    .await?;
                let news = "The watchdog paused you for lack of progress. A person has written since: do as they say, and do not repeat what failed.";
                tx.post(&worker.session, &Mail::Notice(news.into()), Urgency::Wakes).await?;
                if let Some(thread) = thread.filter(|_| !told) {
                    tx.enqueue_about(&thread.origin, &worker.id, &Outbound::comment(&thread.key, text))
                        .await?;
                }
            }
        }
        tx.commit().await
    }

    /// Tells a Worker of `limit` with its next turn, or with none forgets that it was told.
    pub async fn warn_of_limit(&self, worker: &Worker, limit: Option<&str>, warning: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.lock_worker(&worker.router, &worker.id).await?;
        let warn =
            sqlx::query("update watches set warned = $2 where worker_id = $1 and warned is distinct from $2");
        if warn.bind(&worker.id).bind(limit).execute(&mut *tx.sql).await?.rows_affected() == 1
            && limit.is_some()
        {
            tx.post(&worker.session, &Mail::Notice(warning.into()), Urgency::NextTurn).await?;
        }
        tx.commit().await
    }

    /// Takes a session from a replica that has stopped driving it, so that any may claim it.
    pub async fn free_session(&self, session: &SessionId) -> Result<()> {
        let free = sqlx::query(
            "with restamped as (update inbox set at = now() where session_id = $1)
             update sessions set owner = null, fence = fence + 1, due_at = now() where id = $1 and owner is not null",
        );
        free.bind(session).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn ask_for_judgement(&self, worker: &Worker, seq: i32) -> Result<()> {
        let mut tx = self.begin().await?;
        let ask = sqlx::query(
            "update watches set to_judge = true, judged_seq = $2, judged_at = now() where worker_id = $1 and not to_judge",
        );
        if ask.bind(&worker.id).bind(seq).execute(&mut *tx.sql).await?.rows_affected() == 1 {
            let judge = tx.desk_session(&worker.router, &Desk::judge()).await?;
            tx.post(&judge, &Mail::Notice(worker.id.to_string()), Urgency::Wakes).await?;
        }
        tx.commit().await
    }

    /// The Worker that has waited longest for a judgement and is still at work, with its `since_seq`.
    /// One that has come to rest is asked about again when it goes on.
    pub async fn next_to_judge(&self, router: &RouterId) -> Result<Option<(WorkerId, i32)>> {
        let next = sqlx::query_as(
            "with passed_over as (
                 update watches set to_judge = false where worker_id in (
                     select x.worker_id from watches x join workers w on w.id = x.worker_id
                     where x.to_judge and w.router_id = $1 and w.phase <> 'Running' for no key update of x skip locked))
             select w.id, x.since_seq from watches x join workers w on w.id = x.worker_id
             where x.to_judge and w.router_id = $1 and w.phase = 'Running' order by x.judged_at limit 1",
        );
        Ok(next.bind(router).fetch_optional(&self.pool).await?)
    }

    /// A verdict on evidence that has been used or overtaken since is dropped.
    pub async fn record_verdict(
        &self,
        worker: &WorkerId,
        since_seq: i32,
        verdict: Option<&(impl Serialize + Sync)>,
    ) -> Result<()> {
        let record = sqlx::query(
            "update watches set to_judge = false, verdict = case when since_seq = $2 then $3 end where worker_id = $1",
        );
        record.bind(worker).bind(since_seq).bind(verdict.map(Json)).execute(&self.pool).await?;
        Ok(())
    }
}

impl Tx {
    /// A person has written to each of these locked Workers, so it is off the ladder, and goes on if it was paused.
    pub(crate) async fn give_fresh_starts(&mut self, workers: &[&Worker]) -> Result<()> {
        if workers.is_empty() {
            return Ok(());
        }
        let freed = sqlx::query_scalar(
            "with spared as (delete from inbox where session_id = any($2) and kind = 'restart'),
             cleared as (
                 update watches set standing = null, to_judge = false, told = false, verdict = null,
                                    since_seq = (select next_seq from sessions where id = $2[array_position($1, worker_id)])
                 where worker_id = any($1))
             update sessions set stuck = false, due_at = now() where id = any($2) and stuck returning id",
        )
        .bind(Vec::from_iter(workers.iter().map(|worker| &worker.id)))
        .bind(Vec::from_iter(workers.iter().map(|worker| &worker.session)));
        for session in freed.fetch_all(&mut *self.sql).await? {
            self.raise(Signal::Session(session));
        }
        Ok(())
    }
}
