//! Mail waits in a session's inbox until it is in the log.

use superagent_domain::text::storable;
use superagent_domain::{JobId, SessionId, TextId, ThreadId, TriggerId};

use crate::{Lease, Result, Signal, Store, Tx};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mail {
    Trigger(TriggerId),
    /// The session now follows this thread, and needs its story so far.
    Thread(ThreadId),
    /// A detached job has ended.
    Job(JobId),
    Notice(String),
    /// From a Kubernetes user, through the API.
    Message(TextId),
    /// The repository's guidance has been read, or has changed.
    Guidance,
    /// The watchdog wants a fresh context, and says this.
    Restart(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// It is read with the session's next turn, and causes none.
    NextTurn,
    /// It makes the session due, unless that is held.
    Wakes,
    /// It also ends a running Worker's wait for a job, during which it may have lost its pod.
    NeedsPod,
}

#[derive(Debug)]
pub struct Letter {
    pub id: i64,
    pub mail: Mail,
}

impl Mail {
    fn columns(&self) -> (&'static str, String) {
        match self {
            Self::Trigger(id) => ("trigger", id.to_string()),
            Self::Thread(id) => ("thread", id.to_string()),
            Self::Job(id) => ("job", id.to_string()),
            Self::Notice(text) => ("notice", storable(text).into()),
            Self::Message(id) => ("message", id.to_string()),
            Self::Restart(why) => ("restart", storable(why).into()),
            Self::Guidance => ("guidance", String::new()),
        }
    }

    fn from_columns(kind: &str, body: String) -> sqlx::Result<Self> {
        let mail = match kind {
            "trigger" => body.parse().map(Self::Trigger),
            "thread" => body.parse().map(Self::Thread),
            "job" => body.parse().map(Self::Job),
            "message" => body.parse().map(Self::Message),
            "restart" => Ok(Self::Restart(body)),
            "guidance" => Ok(Self::Guidance),
            _ => Ok(Self::Notice(body)),
        };
        mail.map_err(|error| sqlx::Error::Decode(error.into()))
    }
}

impl Store {
    /// The oldest unread mail. It stays unread until [`Tx::mark_read`].
    pub async fn unread(&self, lease: &Lease, limit: i64) -> Result<Vec<Letter>> {
        let rows: Vec<(i64, String, String)> =
            sqlx::query_as("select id, kind, body from inbox where session_id = $1 order by id limit $2")
                .bind(&lease.session)
                .bind(limit)
                .fetch_all(&self.pool)
                .await?;
        rows.into_iter()
            .map(|(id, kind, body)| Ok(Letter { id, mail: Mail::from_columns(&kind, body)? }))
            .collect()
    }
}

impl Tx {
    pub(crate) async fn post(&mut self, session: &SessionId, mail: &Mail, urgency: Urgency) -> Result<()> {
        self.put_in_inboxes(&[(session, mail.clone())], urgency).await?;
        self.raise(Signal::Session(session.clone()));
        Ok(())
    }

    /// Wakes a desk with triggers to decide.
    pub(crate) async fn post_triggers(
        &mut self,
        session: &SessionId,
        triggers: Vec<TriggerId>,
    ) -> Result<()> {
        let letters = Vec::from_iter(triggers.into_iter().map(|id| (session, Mail::Trigger(id))));
        self.put_in_inboxes(&letters, Urgency::Wakes).await?;
        self.raise(Signal::Session(session.clone()));
        Ok(())
    }

    /// Returns the sessions whose state has changed by it. It signals none.
    pub(crate) async fn put_in_inboxes(
        &mut self,
        letters: &[(&SessionId, Mail)],
        urgency: Urgency,
    ) -> Result<Vec<SessionId>> {
        if letters.is_empty() {
            return Ok(Vec::new());
        }
        let (kinds, bodies): (Vec<&str>, Vec<String>) =
            letters.iter().map(|(_, mail)| mail.columns()).unzip();
        // Even a session that does not change is locked, or `mark_read` could find its inbox empty.
        let changed = sqlx::query_scalar(
            "with locked as (
                 select s.* from unnest($1) wanted, lateral (
                     select id, not unread or $4 and (not woken or due_at is null)
                                or $5 and hold is null and idle_since is not null as changes
                     from sessions where id = wanted for no key update) s),
             posted as (
                 insert into inbox (session_id, kind, body, wakes)
                 select *, $4 from unnest($1, $2, $3) letter (session) where session = any(array(select id from locked)))
             update sessions set unread = true, woken = woken or $4,
                                 due_at = case when $4 then coalesce(due_at, now()) else due_at end,
                                 idle_since = case when $5 and hold is null then null else idle_since end
             where id = any(array(select id from locked where changes)) returning id",
        )
        .bind(Vec::from_iter(letters.iter().map(|(session, _)| *session)))
        .bind(kinds)
        .bind(bodies)
        .bind(urgency != Urgency::NextTurn)
        .bind(urgency == Urgency::NeedsPod);
        Ok(changed.fetch_all(&mut *self.sql).await?)
    }

    /// Takes letters out of the inbox. Log them in the same transaction. If a person wrote in a thread
    /// (`asked_in`, with their login), they now await an answer.
    pub async fn mark_read(
        &mut self,
        lease: &Lease,
        letters: &[Letter],
        asked_in: Option<&(ThreadId, String)>,
    ) -> Result<()> {
        self.lock_session(lease).await?;
        sqlx::query(
            "with taken as (delete from inbox where session_id = $1 and id = any($2))
             update sessions set (unread, woken) = (
                 select count(*) > 0, coalesce(bool_or(wakes), false) from inbox
                 where session_id = $1 and id <> all($2)),
                 reply_thread = coalesce($3, reply_thread), reply_to = coalesce($4, reply_to),
                 asked = asked or $3 is not null,
                 spoke_seq = case when $3 is null then spoke_seq end
             where id = $1",
        )
        .bind(&lease.session)
        .bind(letters.iter().map(|letter| letter.id).collect::<Vec<_>>())
        .bind(asked_in.map(|(thread, _)| thread))
        .bind(asked_in.map(|(_, login)| storable(login)))
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }
}
