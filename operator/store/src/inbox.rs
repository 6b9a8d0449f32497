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
            Self::Notice(text) => ("notice", text.clone()),
            Self::Message(id) => ("message", id.to_string()),
            Self::Restart(why) => ("restart", why.clone()),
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
    /// Mail that `wakes` makes the session due, unless it is held; other mail waits for its next turn.
    pub(crate) async fn post(&mut self, session: &SessionId, mail: &Mail, wakes: bool) -> Result<()> {
        self.put_in_inbox(session, mail, wakes, false).await
    }

    /// A running Worker may have waited for a job, for however long, and needs its pod again now.
    pub(crate) async fn post_to_running(&mut self, session: &SessionId, mail: &Mail) -> Result<()> {
        self.put_in_inbox(session, mail, true, true).await
    }

    async fn put_in_inbox(
        &mut self,
        session: &SessionId,
        mail: &Mail,
        wakes: bool,
        ends_idleness: bool,
    ) -> Result<()> {
        let (kind, body) = mail.columns();
        sqlx::query(
            "with s as (
                 update sessions set unread = true, woken = woken or $4,
                                     due_at = case when $4 then coalesce(due_at, now()) else due_at end,
                                     idle_since = case when $5 and hold is null then null else idle_since end
                 where id = $1 returning id)
             insert into inbox (session_id, kind, body, wakes) select id, $2, $3, $4 from s",
        )
        .bind(session)
        .bind(kind)
        .bind(storable(&body))
        .bind(wakes)
        .bind(ends_idleness)
        .execute(&mut *self.sql)
        .await?;
        self.raise(Signal::Session(session.clone()));
        Ok(())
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
