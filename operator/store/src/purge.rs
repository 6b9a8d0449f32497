//! Deleting what was said: once it has outlived its Router's retention, or when someone asks.

use superagent_domain::{Event, Place, RouterId};

use crate::json::Json;
use crate::pool::Work;
use crate::{Result, Store, Tx};

pub(crate) const PURGED: &str = "it was purged";
const BLANKED_AT_ONCE: usize = 200;

/// Deletes the transcripts of the Workers whose ids `$which` selects, and returns their names.
macro_rules! purge_workers {
    ($which:literal) => {
        concat!(
            "with purged as (
                 update workers w set purged = true, report = case when deleted_at is null then report else '' end,
                                      task = case when deleted_at is null then task else '' end
                 where id in (", $which, ") returning id, session_id, name),
             watches as (delete from watches where worker_id in (select id from purged)),
             reports as (delete from documents where worker_id in (select id from purged)),
             asked as (delete from approvals where worker_id in (select id from purged) and starts_with(action, '{\"call\"')),
             guidance as (update workspaces set guidance = null where worker_id in (select id from purged)),
             texts as (delete from texts where session_id in (select session_id from purged)),
             reset as (update sessions set epoch_seq = next_seq, unread = false where id in (select session_id from purged)),
             mail as (delete from inbox where session_id in (select session_id from purged)),
             jobs as (delete from jobs where session_id in (select session_id from purged)),
             log as (delete from log where session_id in (select session_id collate \"C\" from purged))
             select name from purged order by name"
        )
    };
}

/// Deletes the triggers whose ids `$which` selects, and returns those.
macro_rules! purge_triggers {
    ($which:literal) => {
        concat!(
            "with expired as (delete from triggers where id in (", $which, ") returning id, thread_id),
             openings as (
                 update threads set opening = null where id in (
                     select id from threads t where id in (select thread_id from expired)
                       and not exists (select from triggers where thread_id = t.id and id not in (select id from expired))
                     for no key update skip locked))
             select id from expired"
        )
    };
}

/// Each deletes a bounded batch, so that no transaction is long.
const PURGES: [&str; 8] = [
    purge_workers!(
        "select w.id from workers w join routers r on r.id = w.router_id
         where w.ended_at < now() - r.keep_transcripts and not w.purged limit 20 for no key update of w skip locked"
    ),
    "delete from log where (session_id, seq) in (
         select l.session_id, l.seq from routers r join sessions s on s.router_id = r.id and s.desk is not null
         cross join lateral (
             select session_id, seq, at from log where session_id = s.id collate \"C\" and seq < s.epoch_seq
             order by seq limit 1000) l
         where l.at < now() - r.keep_transcripts)",
    "delete from texts where id in (
         select t.id from routers r join sessions s on s.router_id = r.id and s.desk is not null
         join texts t on t.session_id = s.id and t.created_at < now() - r.keep_transcripts limit 1000)",
    purge_triggers!(
        "select t.id from routers r join triggers t on t.router_id = r.id and t.received_at < now() - r.keep_transcripts
         where t.disposition not in ('held', 'undecided')
           and not exists (select from workers where id = t.worker_id and not purged)
         limit 1000"
    ),
    "delete from outbox where id in (
         select o.id from routers r join outbox o on o.router_id = r.id and o.created_at < now() - r.keep_transcripts
         where o.state <> 'pending' or o.source = 'terminal' limit 1000)",
    "update workspaces p set unpushed = null, unsaved = null from routers r
     where r.id = p.router_id and p.volume = 'gone' and (unpushed is not null or unsaved is not null)
       and p.volume_at < now() - r.keep_transcripts",
    // An expired token stays for a while, so that its user is told just that.
    "with logins as (delete from logins where expires_at < now()), codes as (delete from link_codes where expires_at < now()),
     proposals as (delete from proposals where created_at < now() - interval '1 day'),
     told as (delete from refusals where told_at < now() - interval '30 days')
     delete from join_tokens where expires_at < now() - interval '30 days'",
    "with claims as (delete from claims where ctid = any(array(select ctid from claims where at < now() - interval '30 days' limit 5000))),
     unplaced as (delete from unplaced where at < now() - interval '30 days'),
     effects as (delete from effects where ctid = any(array(select ctid from effects where at < now() - interval '400 days' limit 5000)))
     delete from spend where day < current_date - 400",
];

/// What to delete ahead of retention. Work that is under way is never touched.
pub struct Purge<'a> {
    pub router: &'a RouterId,
    /// Everything that is older than so many seconds.
    pub older_than: Option<f64>,
    /// The Workers with these names, and what they were told.
    pub workers: &'a [String],
    pub dry_run: bool,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Purged {
    pub workers: Vec<String>,
    pub events: u64,
    pub messages: u64,
    /// Of the Router's own conversations.
    pub router_entries: u64,
}

impl Store {
    /// Deletes one batch of expired conversations, events, sent messages and diffs.
    pub async fn purge_transcripts(&self) -> Result<()> {
        for purge in PURGES {
            sqlx::query(purge).execute(&self.history).await?;
        }
        Ok(())
    }

    /// A dry run selects the same rows and is then undone, so its figures are exact. Refuses with a name that
    /// no ended Worker has.
    pub async fn purge(
        &self,
        Purge { router, older_than, workers: names, dry_run }: Purge<'_>,
    ) -> Result<Result<Purged, String>> {
        let mut tx = self.begin_for(Work::History).await?;
        let workers = sqlx::query_scalar(purge_workers!(
            "select id from workers where router_id = $1 and ended_at is not null
               and (name = any($3) or not purged and ended_at < now() - make_interval(secs => $2)) for no key update"
        ));
        let workers: Vec<String> =
            workers.bind(router).bind(older_than).bind(names).fetch_all(&mut *tx.sql).await?;
        if let Some(unknown) = names.iter().find(|name| !workers.contains(name)) {
            return Ok(Err(unknown.clone()));
        }
        // With a Worker goes what else was said in its threads, since each event there repeats the opening.
        let doomed = sqlx::query_as(
            "with named as (select id from workers where router_id = $1 and name = any($3) and ended_at is not null),
             theirs as (select thread_id from subscriptions where worker_id in (select id from named)
                        except select s.thread_id from subscriptions s join workers w on w.id = s.worker_id
                        where s.router_id = $1 and s.ended_at is null and w.ended_at is null)
             select t.id, is_named, t.received_at > now() - interval '4 days' from triggers t left join workers w on w.id = t.worker_id,
             lateral (select coalesce(w.id in (select id from named) or w.id is null and t.thread_id in (select * from theirs), false) as is_named) n
             where t.router_id = $1 and t.disposition not in ('held', 'undecided') and t.reason <> $4
               and (w.id is null or w.purged and w.ended_at is not null) and (is_named or t.received_at < now() - make_interval(secs => $2))",
        );
        let doomed: Vec<(String, bool, bool)> =
            doomed.bind(router).bind(older_than).bind(names).bind(PURGED).fetch_all(&mut *tx.sql).await?;
        let ids = |wanted: fn(&(String, bool, bool)) -> bool| {
            Vec::from_iter(doomed.iter().filter(|it| wanted(it)).map(|it| it.0.as_str()))
        };
        let (named, old, recent) = (ids(|it| it.1), ids(|it| !it.2), ids(|it| it.2));
        if !dry_run {
            sqlx::query(purge_triggers!("select unnest($1::text[])")).bind(old).execute(&mut *tx.sql).await?;
            for recent in recent.chunks(BLANKED_AT_ONCE) {
                tx.blank(recent).await?;
            }
            tx.forget_openings(&recent).await?;
        }
        let messages = sqlx::query(
            "with named as (select id from workers where router_id = $1 and name = any($3) and ended_at is not null)
             delete from outbox where router_id = $1 and state <> 'pending'
               and (cause_id in (select id from named) or created_at < now() - make_interval(secs => $2))",
        );
        let messages =
            messages.bind(router).bind(older_than).bind(names).execute(&mut *tx.sql).await?.rows_affected();
        // An idle desk starts afresh from stored state, so that none of its log is needed.
        let afresh = sqlx::query(
            "update sessions set epoch_seq = next_seq where router_id = $1 and desk is not null and due_at is null",
        );
        afresh.bind(router).execute(&mut *tx.sql).await?;
        let entries = sqlx::query(
            "with ids as (select array(select '%' || id || '%' from unnest($4::text[]) id
                                       union select '%' || id || '%' from workers where router_id = $1 and name = any($3) and ended_at is not null) as patterns),
             texts as (delete from texts t using sessions s where s.id = t.session_id and s.router_id = $1 and s.desk is not null
                         and (t.created_at < now() - make_interval(secs => $2) or t.body like any((select patterns from ids)::text[])))
             delete from log l using sessions s
             where s.router_id = $1 and s.desk is not null and l.session_id = s.id collate \"C\" and l.seq < s.epoch_seq
               and (l.at < now() - make_interval(secs => $2) or l.entry like any((select patterns from ids)::text[]))",
        );
        let entries =
            entries.bind(router).bind(older_than).bind(names).bind(named).execute(&mut *tx.sql).await?;
        if !dry_run {
            tx.commit().await?;
        }
        Ok(Ok(Purged {
            workers,
            events: doomed.len() as u64,
            messages,
            router_entries: entries.rows_affected(),
        }))
    }
}

impl Tx {
    /// A recent event may be fetched or delivered again, so its key stays. Nothing that was said does.
    async fn blank(&mut self, ids: &[&str]) -> Result<()> {
        let stored = sqlx::query_as("select id, event from triggers where id = any($1)");
        let stored: Vec<(String, Json<Event>)> = stored.bind(ids).fetch_all(&mut *self.sql).await?;
        let blank = |(id, Json(mut event)): (String, Json<Event>)| {
            (event.text, event.opening) = (String::new(), None);
            if let Place::Chat(place) = &mut event.place {
                place.attachments.clear();
            }
            (id, serde_json::json!(event).to_string())
        };
        let (ids, events): (Vec<String>, Vec<String>) = stored.into_iter().map(blank).unzip();
        let blanking = sqlx::query(
            "with unindexed as (delete from documents where trigger_id = any($1))
             update triggers set event = ($2::text[])[array_position($1, id)], disposition = 'filtered', reason = $3,
                                 is_context = false, worker_id = null
             where id = any($1)",
        );
        blanking.bind(ids).bind(events).bind(PURGED).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Of these triggers' threads, where nothing else is left.
    async fn forget_openings(&mut self, blanked: &[&str]) -> Result<()> {
        let forget = sqlx::query(
            "update threads set opening = null where id in (
                 select id from threads t where id in (select thread_id from triggers where id in (select unnest($1::text[])))
                   and not exists (select from triggers where thread_id = t.id and reason <> $2)
                 for no key update skip locked)",
        );
        forget.bind(blanked).bind(PURGED).execute(&mut *self.sql).await?;
        Ok(())
    }
}
