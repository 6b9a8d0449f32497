//! What a thread remembers of its events. Most events change none of it, and then its row is not written.

use std::collections::{BTreeSet, HashMap};

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::routing::{Route, ThreadState, Verdict};
use superagent_domain::text::storable;
use superagent_domain::{Event, Opening, RouterId, Subject, ThreadId, WorkerId};

use crate::json::{self, Json};
use crate::{Result, Tx, Worker};

#[derive(Clone, PartialEq)]
struct Facts {
    is_pull_request: bool,
    head_sha: Option<String>,
    opening: Option<Opening>,
    opening_trusted: bool,
    bot_turns: i32,
}

impl Facts {
    fn after(mut self, event: &Event, verdict: &Verdict, route: &Route, is_on_a_machine: bool) -> Self {
        self.is_pull_request |= event.subject == Subject::PullRequest;
        if let Some(head) = event.head.as_ref().filter(|_| !event.kind.is_ci()) {
            self.head_sha = Some(storable(&head.sha).into());
        }
        let Verdict::Message { opening_trusted, addressed, from_bot, .. } = *verdict else { return self };
        if !from_bot {
            self.bot_turns = 0;
        }
        let Some(opening) = &event.opening else { return self };
        // A stranger may edit their opening at any time, so only an allowed person's address takes in a new one.
        // Any writer can edit it, too. That must not reach a machine's Worker in the opener's name.
        let is_guarded = *route == Route::Router && !addressed || is_on_a_machine;
        let replaces = (opening_trusted || addressed) && (opening.author == event.author || !is_guarded);
        if replaces || self.opening.is_none() {
            (self.opening, self.opening_trusted) = (Some(opening.clone()), opening_trusted);
        }
        self
    }
}

/// A thread as an event finds it.
pub(crate) struct LockedThread {
    pub id: ThreadId,
    /// Locked too, so that it cannot end between this look and a delivery. In a chat's thread with several Workers,
    /// one that has asked a question there stands in for the subscriber.
    pub subscriber: Option<Worker>,
    pub has_held: bool,
    has_undecided: bool,
    facts: Facts,
}

impl LockedThread {
    pub fn state(&self) -> ThreadState {
        ThreadState {
            subscriber: self.subscriber.as_ref().map(|worker| worker.phase),
            muted: self.subscriber.as_ref().is_some_and(Worker::is_muted),
            has_undecided: self.has_undecided,
            bot_turns: self.facts.bot_turns,
        }
    }
}

impl FromRow<'_, PgRow> for Facts {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            is_pull_request: row.try_get("is_pull_request")?,
            head_sha: row.try_get("head_sha")?,
            opening: json::optional(row, "opening")?,
            opening_trusted: row.try_get("opening_trusted")?,
            bot_turns: row.try_get("bot_turns")?,
        })
    }
}

impl Tx {
    pub(crate) async fn look_at_threads(
        &mut self,
        router: &RouterId,
        ids: &[&ThreadId],
    ) -> Result<HashMap<ThreadId, LockedThread>> {
        let rows = sqlx::query(
            "select found.* from unnest($1) wanted, lateral (
                 select id, is_pull_request, head_sha, opening, opening_trusted, bot_turns,
                        (select coalesce(
                            (select w.id from triggers t join workers w on w.id = t.worker_id join sessions s on s.id = w.session_id
                             where threads.is_chat and t.thread_id = wanted and s.reply_thread = wanted and w.phase = 'NeedsInput'
                             order by t.seq desc limit 1), worker_id)
                         from subscriptions where thread_id = wanted and ended_at is null) as subscriber,
                        exists (select from triggers where thread_id = wanted and disposition = 'undecided' offset 0) as has_undecided,
                        exists (select from triggers where thread_id = wanted and disposition = 'held' offset 0) as has_held
                 from threads where id = wanted offset 0) found",
        );
        let rows = rows.bind(ids).fetch_all(&mut *self.sql).await?;
        let subscribers: Vec<Option<WorkerId>> =
            rows.iter().map(|row| row.try_get("subscriber")).collect::<sqlx::Result<_>>()?;
        let in_order = Vec::from_iter(BTreeSet::from_iter(subscribers.iter().flatten()));
        let workers = self.lock_workers(router, &in_order).await?;
        let locked = |(row, subscriber): (&PgRow, Option<WorkerId>)| {
            let thread = LockedThread {
                id: row.try_get("id")?,
                subscriber: workers.iter().find(|worker| Some(&worker.id) == subscriber.as_ref()).cloned(),
                has_held: row.try_get("has_held")?,
                has_undecided: row.try_get("has_undecided")?,
                facts: Facts::from_row(row)?,
            };
            Ok((thread.id.clone(), thread))
        };
        rows.iter().zip(subscribers).map(locked).collect()
    }

    pub(crate) async fn update_thread(
        &mut self,
        thread: &LockedThread,
        event: &Event,
        verdict: &Verdict,
        route: &Route,
    ) -> Result<()> {
        let subscriber = thread.subscriber.as_ref();
        let is_on_a_machine = subscriber.is_some_and(|worker| worker.machine.is_some());
        let facts = thread.facts.clone().after(event, verdict, route, is_on_a_machine);
        if facts != thread.facts {
            sqlx::query(
                "update threads set is_pull_request = $2, head_sha = $3, opening = $4, opening_trusted = $5, bot_turns = $6
                 where id = $1",
            )
            .bind(&thread.id)
            .bind(facts.is_pull_request)
            .bind(&facts.head_sha)
            .bind(facts.opening.as_ref().map(Json))
            .bind(facts.opening_trusted)
            .bind(facts.bot_turns)
            .execute(&mut *self.sql)
            .await?;
        }
        let from_bot =
            matches!(verdict, Verdict::Message { from_bot: true, .. } | Verdict::Notice { from_bot: true });
        if from_bot && matches!(route, Route::Router | Route::Worker) {
            // Mail that joins unread mail causes no further turn: one failed build is reported several times over.
            let count = sqlx::query(
                "update threads set bot_turns = bot_turns + 1
                 where id = $1 and not exists (select from sessions where id = $2 and woken)",
            );
            let count = count.bind(&thread.id).bind(subscriber.map(|worker| &worker.session));
            count.execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}
