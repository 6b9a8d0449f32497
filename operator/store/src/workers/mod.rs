//! Workers: how they are read and made. `lifecycle` moves them between phases.

mod lifecycle;

use std::time::Duration;

use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgExecutor, Row};
use superagent_domain::authority::Grant;
use superagent_domain::budget::Spent;
use superagent_domain::executor::Terms;
use superagent_domain::limits::TITLE_CHARS;
use superagent_domain::text::{line, storable, tail};
use superagent_domain::{
    Desk, Phase, Problem, ReplicaId, RouterId, SessionId, ThreadId, WorkerId, WorkspaceId,
};

use crate::executors::is_online;
use crate::{Executor, Result, Signal, Store, Thread, Tx, json};

const NAME_STEM_BYTES: usize = 40;

#[derive(Clone, Debug)]
pub struct Worker {
    pub id: WorkerId,
    pub router: RouterId,
    pub session: SessionId,
    pub namespace: String,
    pub name: String,
    pub object_uid: Option<String>,
    /// A person applied its object.
    pub applied: bool,
    pub desk: Desk,
    pub speculative: bool,
    /// What it has delivered, if it is speculative.
    pub evidence: Option<String>,
    /// Its chat threads have been given its result.
    pub concluded: bool,
    pub title: String,
    pub task: String,
    pub grant: Option<Grant>,
    pub phase: Phase,
    /// The latest thing that it said about its work.
    pub report: String,
    pub pull_request: Option<String>,
    /// Where a person last spoke to it.
    pub reply_thread: Option<ThreadId>,
    /// Their login.
    pub reply_to: Option<String>,
    /// It has not rested since, and has said nothing, or has done more work after saying it.
    pub owes_reply: bool,
    pub paused: bool,
    pub hold: Option<Problem>,
    pub spent: Spent,
    /// None while it is taking steps.
    pub idle_for: Option<Duration>,
    /// In microseconds since 1970.
    pub created_at: i64,
    pub has_jobs: bool,
    pub workspace: WorkspaceId,
    /// Of the workspace's pod and volume claim.
    pub workspace_name: String,
    pub pod_uid: Option<String>,
    /// Retention has hold of its volume, so it cannot have a pod just now.
    pub volume_is_going: bool,
    /// None for a Worker in a pod.
    pub machine: Option<Machine>,
}

impl Worker {
    /// Where a person last spoke to it, or else the newest of its `threads`.
    pub fn reply_thread_among<'a>(&self, threads: &'a [Thread]) -> Option<&'a Thread> {
        threads.iter().find(|thread| Some(&thread.id) == self.reply_thread.as_ref()).or(threads.last())
    }

    /// It may have no outward effect.
    pub fn is_muted(&self) -> bool {
        self.speculative && self.evidence.is_none()
    }
}

/// The Executor that a Worker is on.
#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub terms: Terms,
    pub platform: String,
    pub online: bool,
    /// It has been offline for over a minute.
    pub away: bool,
    pub revoked: bool,
    /// The Worker may use it.
    pub approved: bool,
}

impl FromRow<'_, PgRow> for Worker {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let grant = Option::zip(row.try_get("source")?, row.try_get("repository")?);
        let machine = match json::optional(row, "terms")? {
            Some(terms) => Some(Machine {
                terms,
                name: row.try_get("executor")?,
                platform: row.try_get("platform")?,
                online: row.try_get("online")?,
                away: row.try_get::<bool, _>("unseen")? && !row.try_get::<bool, _>("online")?,
                revoked: row.try_get("revoked")?,
                approved: row.try_get("approved")?,
            }),
            None => None,
        };
        let idle_seconds: Option<i64> = row.try_get("idle_seconds")?;
        Ok(Self {
            id: row.try_get("id")?,
            router: row.try_get("router_id")?,
            session: row.try_get("session_id")?,
            namespace: row.try_get("namespace")?,
            name: row.try_get("name")?,
            object_uid: row.try_get("object_uid")?,
            desk: row.try_get("desk")?,
            speculative: row.try_get("speculative")?,
            evidence: row.try_get("evidence")?,
            concluded: row.try_get("concluded")?,
            reply_to: row.try_get("reply_to")?,
            title: row.try_get("title")?,
            task: row.try_get("task")?,
            grant: grant.map(|(source, repository)| Grant { source, repository }),
            phase: row.try_get("phase")?,
            report: row.try_get("report")?,
            pull_request: row.try_get("pull_request")?,
            reply_thread: row.try_get("reply_thread")?,
            owes_reply: row.try_get("owes_reply")?,
            paused: row.try_get("paused")?,
            hold: json::optional(row, "hold")?,
            spent: Spent { tokens: row.try_get("tokens")?, cost: row.try_get("cost")? },
            idle_for: idle_seconds.map(|seconds| Duration::from_secs(seconds.max(0).cast_unsigned())),
            created_at: row.try_get("created")?,
            has_jobs: row.try_get("has_jobs")?,
            workspace: row.try_get("workspace_id")?,
            workspace_name: row.try_get("workspace_name")?,
            pod_uid: row.try_get("pod_uid")?,
            applied: row.try_get("applied")?,
            volume_is_going: row.try_get("volume_is_going")?,
            machine,
        })
    }
}

/// A Router's Workers `w` that have a place or wait for one, with their sessions `s`. Each phase is looked up by itself,
/// since a plan for a small table would read all the Router's Workers.
macro_rules! in_queue_of {
    ($router:literal) => {
        concat!(
            "unnest(array['Queued', 'Running']) wanted,
             lateral (select * from workers where router_id = ",
            $router,
            " and phase = wanted and deleted_at is null offset 0) w
             join sessions s on s.id = w.session_id where not s.paused and not s.stands_aside"
        )
    };
}
pub(crate) use in_queue_of;

macro_rules! select_workers {
    ($rest:literal) => {
        select_workers!(even_deleted "w.deleted_at is null and ", $rest)
    };
    (even_deleted $($rest:literal),+) => {
        concat!(
            "select w.id, w.router_id, w.session_id, w.namespace, w.name, w.object_uid, w.applied, w.title, w.task,
                    w.desk, w.speculative, w.evidence, w.concluded, s.reply_to,
                    w.source, w.repository, w.phase, w.report, w.pull_request, s.paused, s.hold, s.tokens, s.cost, s.reply_thread,
                    s.asked and (s.spoke_seq is null or exists (
                        select from jobs where session_id = s.id and turn_seq >= s.spoke_seq)) as owes_reply,
                    (extract(epoch from w.created_at) * 1000000)::bigint as created,
                    floor(extract(epoch from now() - s.idle_since))::bigint as idle_seconds,
                    exists (select from jobs where workspace_id = p.id and status is null and not cancelled) as has_jobs,
                    p.id as workspace_id, p.name as workspace_name, p.pod_uid,
                    p.volume in ('saving', 'saved', 'removing') as volume_is_going,
                    e.name as executor, e.terms, e.platform, e.revoked_at is not null as revoked, p.approved,
                    e.seen_at < now() - interval '1 minute' as unseen, ",
            is_online!(),
            " as online
             from workers w join sessions s on s.id = w.session_id join workspaces p on p.worker_id = w.id
             left join executors e on e.id = p.executor_id
             where ",
            $($rest),+
        )
    };
}

pub struct NewWorker<'a> {
    pub router: &'a RouterId,
    /// A Worker of the proactive desk is speculative.
    pub desk: &'a Desk,
    pub title: &'a str,
    pub task: &'a str,
    pub grant: Option<&'a Grant>,
    pub executor: Option<&'a Executor>,
    /// The name and UID of the object, when a person applied one.
    pub object: Option<(&'a str, &'a str)>,
    pub paused: bool,
    /// It takes no warm pod if it must wait for one of these places.
    pub max_active: u32,
}

impl Store {
    /// Those that wait for a person: with a question, a pull request, or a hold that will not pass. Reviews come last.
    pub async fn waiting_workers(&self, router: &RouterId) -> Result<Vec<Worker>> {
        let waiting = sqlx::query_as(select_workers!(
            "w.router_id = $1 and (w.phase = 'NeedsInput' or w.phase = 'Waiting' and w.pull_request is not null
                                   or w.phase = 'Queued' and s.stands_aside and not s.paused)
             order by w.phase = 'Waiting', s.idle_since limit 500"
        ));
        Ok(waiting.bind(router).fetch_all(&self.pool).await?)
    }

    /// The newest that were made before `before`, in microseconds: those that have ended, or the others.
    pub async fn workers_before(
        &self,
        router: &RouterId,
        ended: bool,
        before: i64,
        limit: i64,
    ) -> Result<Vec<Worker>> {
        let page = sqlx::query_as(select_workers!(even_deleted
            "w.id in (select id from workers where router_id = $1 and (ended_at is not null) = $2
                        and created_at < 'epoch'::timestamptz + $3 * interval '1 microsecond' order by created_at desc limit $4)"
        ));
        Ok(page.bind(router).bind(ended).bind(before).bind(limit).fetch_all(&self.history).await?)
    }

    /// The team's Workers that were under way when a trigger came, at `at` microseconds.
    pub async fn workers_at(&self, router: &RouterId, at: i64, limit: i64) -> Result<Vec<Worker>> {
        let then = sqlx::query_as(select_workers!(even_deleted
            "w.router_id = $1 and w.desk = 'team' and not w.purged and w.created_at < to_timestamp($2 / 1e6)
               and coalesce(w.ended_at > to_timestamp($2 / 1e6), true) order by w.created_at desc limit $3"
        ));
        Ok(then.bind(router).bind(at).bind(limit).fetch_all(&self.history).await?)
    }

    pub async fn worker(&self, router: &RouterId, id: &WorkerId) -> Result<Option<Worker>> {
        let worker = sqlx::query_as(
            select_workers!(even_deleted "w.id = $1 and (w.router_id = $2 and w.deleted_at is null) is true"),
        )
        .bind(id)
        .bind(router);
        Ok(worker.fetch_optional(&self.pool).await?)
    }

    /// Also one whose object has been deleted.
    pub async fn past_worker(&self, router: &RouterId, id: &WorkerId) -> Result<Option<Worker>> {
        let worker = sqlx::query_as(select_workers!(even_deleted "w.id = $1 and (w.router_id = $2) is true"));
        Ok(worker.bind(id).bind(router).fetch_optional(&self.pool).await?)
    }

    /// The last `limit` Workers that have subscribed to a thread or were given one of its latest events, newest first.
    pub async fn workers_ever_in(&self, thread: &ThreadId, limit: i64) -> Result<Vec<Worker>> {
        let workers = sqlx::query_as(select_workers!(even_deleted
            "w.id = any(array(select worker_id from subscriptions where thread_id = $1
                              union (select worker_id from triggers where thread_id = $1 order by seq desc limit 1000)))
             order by w.created_at desc limit $2"
        ));
        Ok(workers.bind(thread).bind(limit).fetch_all(&self.pool).await?)
    }

    /// The `limit` Workers of a desk that have not ended and were most recently asked for something.
    pub async fn live_workers(&self, router: &RouterId, desk: &Desk, limit: i64) -> Result<Vec<Worker>> {
        live_workers(&self.pool, router, desk, limit).await
    }

    pub async fn worker_of(&self, session: &SessionId) -> Result<Option<Worker>> {
        Ok(sqlx::query_as(select_workers!("w.session_id = $1"))
            .bind(session)
            .fetch_optional(&self.pool)
            .await?)
    }

    pub async fn worker_named(&self, namespace: &str, name: &str) -> Result<Option<Worker>> {
        let worker =
            sqlx::query_as(select_workers!("w.namespace = $1 and w.name = $2")).bind(namespace).bind(name);
        Ok(worker.fetch_optional(&self.pool).await?)
    }

    /// The namespaces and names of Workers that changed since the last call, or of `all` of them. Only the
    /// leader is told, since one that was deposed would hide them from its successor.
    pub async fn changed_workers(&self, replica: &ReplicaId, all: bool) -> Result<Vec<(String, String)>> {
        let changed = sqlx::query_as(
            "with seen as (
                 update workers set changed = false
                 where $2 = (select leader from installation) and id in (select id from workers where changed for no key update skip locked)
                 returning namespace, name)
             select * from seen union select namespace, name from workers where $1 and deleted_at is null",
        );
        Ok(changed.bind(all).bind(replica).fetch_all(&self.pool).await?)
    }

    pub async fn record_worker_object(&self, id: &WorkerId, uid: &str) -> Result<()> {
        let record = sqlx::query("update workers set object_uid = $2 where id = $1 and object_uid is null");
        record.bind(id).bind(uid).execute(&self.pool).await?;
        Ok(())
    }

    /// Whether an object with this UID, or with this id in its label, has had a Worker. Neither a stale cache
    /// nor a stale replica may run a deleted one again.
    pub async fn knows_worker_object(&self, uid: &str, id: Option<&str>) -> Result<bool> {
        let known = sqlx::query_scalar(
            "select exists (select from workers where object_uid = $1 or id = $2 and deleted_at is not null)",
        );
        Ok(known.bind(uid).bind(id).fetch_one(&self.pool).await?)
    }
}

impl Tx {
    /// None when there is no such Worker under this Router, or it was deleted.
    pub async fn lock_worker(&mut self, router: &RouterId, id: &WorkerId) -> Result<Option<Worker>> {
        Ok(self.lock_workers(router, &[id]).await?.pop())
    }

    /// In the order given.
    pub(crate) async fn lock_workers(&mut self, router: &RouterId, ids: &[&WorkerId]) -> Result<Vec<Worker>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let workers = sqlx::query_as(concat!(
            "select found.* from unnest($1) wanted, lateral (",
            select_workers!(even_deleted
                "w.id = wanted and (w.router_id = $2 and w.deleted_at is null) is true for no key update of w"),
            ") found"
        ));
        Ok(workers.bind(ids).bind(router).fetch_all(&mut *self.sql).await?)
    }

    /// Makes a queued Worker with its session and workspace. It is locked until the transaction ends.
    pub async fn create_worker(&mut self, new: NewWorker<'_>) -> Result<Worker> {
        let (id, session) = (WorkerId::generate(), SessionId::generate());
        // A name is seen by the whole team.
        let stem = if new.desk.is_direct() { "direct" } else { new.title };
        let name = new.object.map_or_else(|| name_for(stem, &id), |(name, _)| name.to_owned());
        let spare = self.lock_spare(&new).await?;
        // A pod goes once its Worker has been idle for long, as a new Worker counts until it is admitted.
        let has_pod = spare.is_some();
        let (workspace, workspace_name) = spare.unwrap_or_else(|| {
            let workspace = WorkspaceId::generate();
            let name = format!("{}-{}", slug(&name), tail(workspace.as_str(), 8));
            (workspace, name)
        });
        sqlx::query(
            "with s as (insert into sessions (id, router_id, due_at, paused, speculative, idle_since)
                   values ($3, $2, now(), $12, $16, case when $17 then now() else 'epoch' end)),
                  p as (insert into workspaces (id, router_id, worker_id, name, executor_id, approved)
                   values ($4, $2, $1, $5, $13, $14) on conflict (id) do update set worker_id = $1)
             insert into workers (id, router_id, session_id, namespace, name, object_uid, title, task, source, repository, phase, applied,
                 desk, speculative)
             select $1, $2, $3, namespace, $6, $7, $8, $9, $10, $11, 'Queued', $7 is not null, $15, $16 from routers where id = $2",
        )
        .bind(&id)
        .bind(new.router)
        .bind(&session)
        .bind(workspace)
        .bind(workspace_name)
        .bind(name)
        .bind(new.object.map(|(_, uid)| uid))
        .bind(line(new.title, TITLE_CHARS))
        .bind(storable(new.task))
        .bind(new.grant.map(|grant| &grant.source))
        .bind(new.grant.map(|grant| &grant.repository))
        .bind(new.paused)
        .bind(new.executor.map(|executor| &executor.id))
        .bind(new.executor.is_some_and(|executor| !executor.terms.needs_approval(new.object.is_some())))
        .bind(new.desk)
        .bind(new.desk.is_proactive())
        .bind(has_pod)
        .execute(&mut *self.sql)
        .await?;
        self.raise(Signal::Session(session));
        self.raise(Signal::Objects);
        let worker = self.lock_worker(new.router, &id).await?.ok_or(sqlx::Error::RowNotFound)?;
        if new.object.is_some() {
            self.tell_router(&worker, "was applied by a person").await?;
        }
        Ok(worker)
    }
}

pub(crate) async fn live_workers(
    sql: impl PgExecutor<'_>,
    router: &RouterId,
    desk: &Desk,
    limit: i64,
) -> Result<Vec<Worker>> {
    let live = sqlx::query_as(select_workers!(
        "w.router_id = $1 and w.desk = $2 and w.phase in ('Queued', 'Running', 'Waiting', 'NeedsInput')
             order by w.queued_at desc limit $3"
    ));
    Ok(live.bind(router).bind(desk).bind(limit).fetch_all(sql).await?)
}

fn name_for(title: &str, id: &WorkerId) -> String {
    format!("{}-{}", slug(title), tail(id.as_str(), 5))
}

/// As many whole ASCII words as fit a DNS label's stem.
pub(crate) fn slug(text: &str) -> String {
    let mut slug = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() >= NAME_STEM_BYTES {
            break;
        }
        slug.push_str(if slug.is_empty() { "" } else { "-" });
        slug.push_str(&word.to_ascii_lowercase());
    }
    if slug.is_empty() { "worker".into() } else { slug }
}

#[cfg(test)]
mod tests {
    use super::slug;

    #[test]
    fn any_title_gives_a_valid_name() {
        assert_eq!(slug("Fix the `flaky` test!"), "fix-the-flaky-test");
        assert_eq!(slug("字体设置"), "worker");
        assert_eq!(slug(&"word ".repeat(50)).len(), 39);
    }
}
