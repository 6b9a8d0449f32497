//! Pull requests that Workers follow. Webhooks only say when to look: the forge says how they stand.

use std::time::Duration;

use superagent_domain::pull_request::{CI_TRIES, PullRequest, State};
use superagent_domain::routing::{Origin, Route, TOO_MANY_BOT_TURNS};
use superagent_domain::text::storable;
use superagent_domain::{
    Event, EventKind, Outbound, Phase, Repository, RouterId, ThreadId, ThreadKey, WorkerId,
};

use crate::inbox::Urgency;
use crate::json::Json;
use crate::{Mail, Result, Store, Tx, Worker};

/// For a webhook that never came.
const RECHECK: Duration = Duration::from_secs(5 * 60);
/// A build reports several times over, and the next check takes a moment to appear.
const AFTER_AN_EVENT: Duration = Duration::from_secs(2);
/// A forge takes a moment to find a conflict, and Gitea claims one meanwhile.
const SECOND_LOOK: Duration = Duration::from_secs(5);
const SECOND_LOOKS: i32 = 4;
/// A check that is still pending after this, such as one that awaits approval, is not waited for.
const SETTLING: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, sqlx::FromRow)]
pub struct Look {
    thread: ThreadId,
    router: RouterId,
    source: String,
    key: String,
    worker: WorkerId,
    /// The Worker has opened it or pushed to it.
    pub tends: bool,
    pub failed_sha: Option<String>,
    /// A failure has waited long enough for other checks.
    pub overdue: bool,
}

/// What a look found.
pub struct Seen<'a> {
    pub pull: &'a PullRequest,
    pub ci: Ci,
    pub again: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ci {
    Unknown,
    Passed,
    /// Something has failed, and something else still runs.
    Unsettled,
    Failed,
}

impl Look {
    pub fn origin(&self) -> Origin {
        Origin { router: self.router.clone(), source: self.source.clone() }
    }

    pub fn key(&self) -> Option<ThreadKey> {
        self.key.parse().ok()
    }
}

impl Store {
    pub async fn claim_looks(&self, limit: i64) -> Result<Vec<Look>> {
        let looks = sqlx::query_as(
            "with due as (
                 select t.id, w.id as worker, s.tends from threads t
                 left join subscriptions s on s.thread_id = t.id and s.ended_at is null
                 left join workers w on w.id = s.worker_id and w.ended_at is null
                 where t.look_at <= now() and not (select paused from installation)
                 order by t.look_at limit $1 for no key update of t skip locked),
             claimed as (
                 update threads t set look_at = case when worker is not null or tends then now() + $2 end from due where t.id = due.id
                 returning t.id as thread, router_id as router, source, key, worker, tends, failed_sha,
                           coalesce(unsettled_at < now() - $3, false) as overdue)
             select * from claimed where worker is not null",
        );
        Ok(looks.bind(limit).bind(RECHECK).bind(SETTLING).fetch_all(&self.pool).await?)
    }

    pub async fn look_again(&self, look: &Look, after: Duration) -> Result<()> {
        let again = sqlx::query("update threads set look_at = least(look_at, now() + $2) where id = $1");
        again.bind(&look.thread).bind(after).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn base_has_moved(&self, origin: &Origin, repository: &Repository) -> Result<()> {
        let sooner = sqlx::query(
            "update threads set look_at = least(look_at, now() + $3) where id in (
                 select id from threads where look_at is not null and connection = $1 and scope = $2 for no key update skip locked)",
        );
        sooner.bind(origin.connection()).bind(repository).bind(AFTER_AN_EVENT).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn record_look(&self, look: &Look, Seen { pull, ci, again }: Seen<'_>) -> Result<()> {
        let mut tx = self.begin().await?;
        let is_open = pull.state == State::Open;
        let (conflict_looks, unsure_looks): (i32, i32) = sqlx::query_as(
            "update threads set head_sha = $2, conflict_sha = $2,
                 conflict_looks = case when $3 is null then case when conflict_sha = $2 then conflict_looks else 0 end
                                       when not $3 then 0 when conflict_sha = $2 then conflict_looks + 1 else 1 end,
                 unsure_looks = case when $3 is null then unsure_looks + 1 else 0 end,
                 unsettled_at = case when $4 then coalesce(unsettled_at, now()) end,
                 ci_tries = case when $5 then 0 else ci_tries end,
                 look_at = case when $6 then least(look_at, now() + $7) end
             where id = $1 returning conflict_looks, unsure_looks",
        )
        .bind(&look.thread)
        .bind(storable(&pull.head.sha))
        .bind(pull.conflicts)
        .bind(ci == Ci::Unsettled)
        .bind(ci == Ci::Passed)
        .bind(is_open)
        .bind(again.unwrap_or(RECHECK))
        .fetch_one(&mut *tx.sql)
        .await?;
        let worker = tx.lock_worker(&look.router, &look.worker).await?;
        if let Some(worker) = worker.filter(|worker| look.tends && !worker.phase.has_ended()) {
            if pull.state == State::Closed {
                tx.lose_pull_request(&worker, look).await?;
            } else if is_open && pull.conflicts == Some(true) && conflict_looks == 2 {
                let (key, base) = (&look.key, &pull.base);
                let news = format!(
                    "{key} conflicts with its base. Fetch, merge origin/{base}, resolve, test and push."
                );
                tx.wake_worker(&worker, &Mail::Notice(news)).await?;
            }
        }
        tx.commit().await?;
        let is_unsure =
            if pull.conflicts.is_none() { unsure_looks <= SECOND_LOOKS } else { conflict_looks == 1 };
        if is_open && look.tends && is_unsure { self.look_again(look, SECOND_LOOK).await } else { Ok(()) }
    }

    /// The pull requests in which people have asked `worker` for something, with their logins. What was not said
    /// to the agent does not count, since a Worker comes by that just by subscribing.
    pub async fn asked_in_pull_requests(&self, worker: &WorkerId) -> Result<Vec<(u64, String)>> {
        let events: Vec<(Json<Event>, String)> = sqlx::query_as(
            "select t.event, c.account from triggers t join threads h on h.id = t.thread_id
             join sources c on c.router_id = t.router_id and c.name = t.source and c.account is not null
             join subscriptions s on s.thread_id = h.id and s.worker_id = $1 and s.ended_at is null
             where t.worker_id = $1 and h.is_pull_request and t.disposition in ('dispatched', 'forwarded', 'delivered')",
        )
        .bind(worker)
        .fetch_all(&self.pool)
        .await?;
        let asked = events
            .into_iter()
            .filter(|(Json(event), account)| event.is_from_a_person() && event.addresses(account));
        let mut asked: Vec<_> =
            asked.filter_map(|(Json(event), _)| Some((event.number?, event.author.login))).collect();
        asked.sort();
        asked.dedup();
        Ok(asked)
    }

    pub async fn record_push_to(&self, worker: &WorkerId, pull_request: &ThreadKey) -> Result<()> {
        let mut tx = self.begin().await?;
        let thread = sqlx::query_scalar(
            "select t.id from threads t join subscriptions s on s.thread_id = t.id where s.worker_id = $1 and t.key = $2 for no key update of t",
        );
        if let Some(thread) =
            thread.bind(worker).bind(pull_request.to_string()).fetch_optional(&mut *tx.sql).await?
        {
            tx.tend(worker, &thread).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    pub(crate) async fn tend(&mut self, worker: &WorkerId, thread: &ThreadId) -> Result<()> {
        let tend = sqlx::query(
            "with looked_after as (update threads set look_at = least(look_at, now() + $3) where id = $2)
             update subscriptions set tends = true where worker_id = $1 and thread_id = $2 and ended_at is null",
        );
        tend.bind(worker).bind(thread).bind(SECOND_LOOK).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// For an event of a pull request that `worker` follows. Returns where the event goes after all.
    pub(crate) async fn follow_up(
        &mut self,
        thread: &ThreadId,
        event: &Event,
        worker: &Worker,
        route: Route,
    ) -> Result<Route> {
        let is_delivered = route == Route::Worker;
        // The cap on bots' turns may come first, and must not end the tries in silence.
        let is_capped = route == Route::Filter(TOO_MANY_BOT_TURNS.into()) && !worker.phase.has_ended();
        let is_try = (is_delivered || is_capped) && event.is_settled_failure();
        let prompts_a_look = !event.kind.is_message() && !event.is_settled_failure();
        let failed = event.head.as_ref().filter(|_| event.kind == EventKind::CiFailed);
        let (tends, tries): (bool, i32) = sqlx::query_as(
            "with merged as (update subscriptions set tends = false where thread_id = $1 and $6 and tends)
             update threads set look_at = least(look_at, now() + $2), failed_sha = coalesce($3, failed_sha),
                 ci_tries = case when $4 then greatest(ci_tries, $7) + 1 when $5 then 0 else ci_tries end
             where id = $1 returning exists (select from subscriptions where thread_id = $1 and ended_at is null and tends), ci_tries",
        )
        .bind(thread)
        .bind(if prompts_a_look { AFTER_AN_EVENT } else { RECHECK })
        .bind(failed.map(|head| storable(&head.sha)))
        .bind(is_try)
        .bind(is_delivered && event.is_from_a_person())
        .bind(event.kind == EventKind::Merged)
        .bind(if is_capped { CI_TRIES } else { 0 })
        .fetch_one(&mut *self.sql)
        .await?;
        if is_try && tries == CI_TRIES + 1 {
            self.give_up_on_ci(worker, thread).await?;
        }
        Ok(match event.kind {
            _ if is_try && tries > CI_TRIES => {
                Route::Filter(format!("CI has been left to a person after {CI_TRIES} tries"))
            }
            EventKind::Closed if is_delivered && tends => {
                Route::Filter("closing its pull request ends a Worker".into())
            }
            _ => route,
        })
    }

    async fn give_up_on_ci(&mut self, worker: &Worker, thread: &ThreadId) -> Result<()> {
        let thread = self.thread(thread).await?;
        let text = format!(
            "CI still fails on {} after {CI_TRIES} tries, so it needs a person. Reply with a hint, and I will go on.",
            thread.key
        );
        if !worker.is_muted() {
            self.enqueue_about(&thread.origin, &worker.id, &Outbound::comment(&thread.key, text.clone()))
                .await?;
            self.tell_chats(worker, &text).await?;
        }
        self.post(
            &worker.session,
            &Mail::Notice(format!("This was said in your name: {text}")),
            Urgency::NextTurn,
        )
        .await?;
        if worker.phase == Phase::Waiting {
            self.record_report(worker, Phase::NeedsInput, &text).await
        } else {
            Ok(())
        }
    }

    /// Whoever closes with a comment may be asking for another approach, so then the Worker decides.
    async fn lose_pull_request(&mut self, worker: &Worker, look: &Look) -> Result<()> {
        let goes_on: bool = sqlx::query_scalar(
            "with lost as (update subscriptions set tends = false where thread_id = $2)
             select exists (select from subscriptions where worker_id = $1 and thread_id <> $2 and ended_at is null and tends)
                 or exists (select from triggers where worker_id = $1 and thread_id = $2 and is_context and received_at > now() - interval '1 minute')",
        )
        .bind(&worker.id)
        .bind(&look.thread)
        .fetch_one(&mut *self.sql)
        .await?;
        let news = format!("{} was closed without being merged.", look.key);
        if goes_on {
            return self.wake_worker(worker, &Mail::Notice(news)).await;
        }
        self.post(&worker.session, &Mail::Notice(news.clone()), Urgency::NextTurn).await?;
        self.tell_chats(worker, &news).await?;
        self.end_worker(worker, Phase::Stopped, &news).await
    }

    /// People in a chat do not see the forge.
    async fn tell_chats(&mut self, worker: &Worker, text: &str) -> Result<()> {
        let chats = sqlx::query_scalar(
            "select t.id from threads t join subscriptions s on s.thread_id = t.id where s.worker_id = $1 and s.ended_at is null and t.is_chat",
        );
        let chats: Vec<ThreadId> = chats.bind(&worker.id).fetch_all(&mut *self.sql).await?;
        for chat in chats {
            let chat = self.thread(&chat).await?;
            self.enqueue_about(&chat.origin, &worker.id, &Outbound::comment(&chat.key, text.into())).await?;
        }
        Ok(())
    }
}
