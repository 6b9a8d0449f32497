//! Machines that have joined.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::executor::Terms;
use superagent_domain::{ExecutorId, ReplicaId, RouterId, WorkerId};

use crate::json::Json;
use crate::{Mail, Result, Signal, Store, Tx};

#[derive(Clone, Debug)]
pub struct Executor {
    pub id: ExecutorId,
    pub namespace: String,
    pub name: String,
    pub object_uid: Option<String>,
    pub terms: Terms,
    pub platform: String,
    pub sandbox: String,
    pub online: bool,
    /// In seconds since 1970.
    pub seen_at: i64,
    pub jobs: i64,
    /// It belongs to a pool, and has been offline for too long.
    pub expired: bool,
}

impl FromRow<'_, PgRow> for Executor {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            namespace: row.try_get("namespace")?,
            name: row.try_get("name")?,
            object_uid: row.try_get("object_uid")?,
            terms: row.try_get::<Json<Terms>, _>("terms")?.0,
            platform: row.try_get("platform")?,
            sandbox: row.try_get("sandbox")?,
            online: row.try_get("online")?,
            seen_at: row.try_get("seen")?,
            jobs: row.try_get("jobs")?,
            expired: row.try_get("expired")?,
        })
    }
}

/// Whether the daemon of the Executor `e` is connected to a replica that is alive.
macro_rules! is_online {
    () => {
        "exists (select from replicas where id = e.replica and heartbeat_at > now() - interval '3 seconds')"
    };
}
pub(crate) use is_online;

macro_rules! select_executors {
    ($rest:literal) => {
        concat!(
            "select id, namespace, name, object_uid, terms, platform, sandbox, ", is_online!(), " as online,
                 extract(epoch from seen_at)::bigint as seen,
                 (select count(*) from jobs j join workspaces p on p.id = j.workspace_id
                  where p.executor_id = e.id and p.volume <> 'gone' and j.status is null and not j.cancelled) as jobs,
                 -- A host cannot be blamed for a time in which it had no operator to dial.
                 coalesce(greatest(seen_at, (select min(steady_since) from replicas where not is_watchdog and heartbeat_at > now() - interval '3 seconds'))
                          < now() - pool_expiry, false) and not ", is_online!(), " as expired
             from executors e where revoked_at is null and ", $rest
        )
    };
}

impl Store {
    pub async fn executor_with_key(&self, key_hash: &[u8]) -> Result<Option<Executor>> {
        Ok(sqlx::query_as(select_executors!("key_hash = $1"))
            .bind(key_hash)
            .fetch_optional(&self.pool)
            .await?)
    }

    pub async fn executor_named(&self, namespace: &str, name: &str) -> Result<Option<Executor>> {
        let executor =
            sqlx::query_as(select_executors!("namespace = $1 and name = $2")).bind(namespace).bind(name);
        Ok(executor.fetch_optional(&self.pool).await?)
    }

    /// The namespaces and names of Executors that changed since the leader's last call, or of `all` of them.
    pub async fn changed_executors(&self, replica: &ReplicaId, all: bool) -> Result<Vec<(String, String)>> {
        let changed = sqlx::query_as(
            "with seen as (
                 update executors set changed = false where $2 = (select leader from installation)
                   and id in (select id from executors where changed for no key update skip locked)
                 returning namespace, name)
             select namespace, name from seen union select namespace, name from executors where $1 and revoked_at is null",
        );
        Ok(changed.bind(all).bind(replica).fetch_all(&self.pool).await?)
    }

    /// Records the object, and the terms that its spec now has.
    pub async fn record_executor_object(&self, id: &ExecutorId, uid: &str, terms: &Terms) -> Result<()> {
        let record = sqlx::query(
            "update executors set object_uid = $2, terms = $3 where id = $1 and coalesce(object_uid, $2) = $2",
        );
        record.bind(id).bind(uid).bind(Json(terms)).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn executor_connected(
        &self,
        id: &ExecutorId,
        at: (&ReplicaId, i64),
        platform: &str,
        sandbox: &str,
    ) -> Result<()> {
        sqlx::query(
            "with back as (update workspaces set told_offline = false where executor_id = $1 and volume <> 'gone' and told_offline)
             update executors set replica = $2, link = $3, platform = $4, sandbox = $5, seen_at = now(), changed = true where id = $1",
        )
        .bind(id).bind(at.0).bind(at.1).bind(platform).bind(sandbox)
        .execute(&self.pool)
        .await?;
        self.show_change(id).await
    }

    /// False if a newer connection has taken this one's place.
    pub async fn executor_seen(&self, id: &ExecutorId, link: i64) -> Result<bool> {
        let seen = sqlx::query("update executors set seen_at = now() where id = $1 and link = $2")
            .bind(id)
            .bind(link);
        Ok(seen.execute(&self.pool).await?.rows_affected() == 1)
    }

    pub async fn executor_left(&self, id: &ExecutorId, link: i64) -> Result<()> {
        let left = "update executors set replica = null, link = null, seen_at = now(), changed = true where id = $1 and link = $2";
        sqlx::query(left).bind(id).bind(link).execute(&self.pool).await?;
        self.show_change(id).await
    }

    async fn show_change(&self, id: &ExecutorId) -> Result<()> {
        sqlx::query(
            "update workers set changed = true where id in (
                 select w.id from workers w join workspaces p on p.worker_id = w.id
                 where p.executor_id = $1 and p.volume <> 'gone' and w.ended_at is null for no key update of w skip locked)",
        )
        .bind(id)
        .execute(&self.pool)
        .await?;
        self.signals.send(Signal::Objects);
        Ok(())
    }

    /// Its key and those of its workspaces stop working. Its Workers are woken, to find that they cannot go on.
    pub async fn revoke_executor(&self, id: &ExecutorId) -> Result<()> {
        let mut tx = self.begin().await?;
        sqlx::query("update executors set revoked_at = now() where id = $1")
            .bind(id)
            .execute(&mut *tx.sql)
            .await?;
        let workers = sqlx::query_as(
            "select router_id, worker_id from workspaces where executor_id = $1 and volume <> 'gone' order by worker_id",
        );
        let workers: Vec<(RouterId, WorkerId)> = workers.bind(id).fetch_all(&mut *tx.sql).await?;
        for (router, worker) in workers {
            let Some(worker) = tx.lock_worker(&router, &worker).await? else { continue };
            tx.raise(Signal::Workspace(worker.workspace.clone()));
            if worker.phase.has_ended() {
                tx.end_subscriptions(&worker).await?;
            } else {
                tx.wake_worker(&worker, &Mail::Notice("Your machine was removed.".into())).await?;
                tx.end_hold(&worker).await?;
            }
        }
        let gone = "update workspaces set volume = 'gone', volume_at = now(), key_hash = null where executor_id = $1 and volume <> 'gone'";
        sqlx::query(gone).bind(id).execute(&mut *tx.sql).await?;
        tx.raise(Signal::Machines);
        tx.commit().await
    }
}

impl Tx {
    /// The Executors of a Router's namespace: those that are online first, and of them the least busy.
    pub async fn executors_of(&mut self, router: &RouterId) -> Result<Vec<Executor>> {
        let executors = select_executors!(
            "(namespace, namespace_uid) = (select namespace, namespace_uid from routers where id = $1) order by online desc, jobs, name"
        );
        Ok(sqlx::query_as(executors).bind(router).fetch_all(&mut *self.sql).await?)
    }
}
