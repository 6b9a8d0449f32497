//! Operations on a machine. Each is stored, then bound to a daemon's incarnation, and only then sent.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::text::storable;
use superagent_domain::{JobId, SessionId, WorkspaceId};

use crate::json::Json;
use crate::{Error, Lease, Mail, Result, Signal, Store, Tenancy, Tx};

pub struct NewJob<'a, T> {
    pub workspace: &'a WorkspaceId,
    pub turn_seq: i32,
    pub call_id: &'a str,
    pub summary: &'a str,
    pub path: Option<&'a str>,
    pub operation: &'a T,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    pub summary: String,
    /// It has been bound to a daemon.
    pub started: bool,
    pub result: Option<JobResult>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobResult {
    pub failed: bool,
    /// How it ended, in words for a model.
    pub status: String,
    pub output: Vec<u8>,
}

/// A job without a result, as the hub needs it.
pub struct OpenJob<T> {
    pub id: JobId,
    pub operation: T,
    pub fence: u64,
    pub cancelled: bool,
    /// It was sent to an earlier incarnation, which took the outcome with it.
    pub orphaned: bool,
}

impl FromRow<'_, PgRow> for Job {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let result = match row.try_get("status")? {
            Some(status) => {
                Some(JobResult { status, failed: row.try_get("failed")?, output: row.try_get("output")? })
            }
            None => None,
        };
        Ok(Self {
            id: row.try_get("id")?,
            summary: row.try_get("summary")?,
            started: row.try_get("started")?,
            result,
        })
    }
}

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "select id, summary, incarnation is not null as started, failed, status, output from jobs ",
            $rest
        )
    };
}

impl Store {
    /// Stores the job of a tool call, or finds the one that it already has.
    pub async fn submit_job<T: Serialize + Sync>(&self, lease: &Lease, job: NewJob<'_, T>) -> Result<JobId> {
        let id: Option<JobId> = sqlx::query_scalar(
            "insert into jobs (id, workspace_id, session_id, turn_seq, call_hash, summary, operation, path)
             select $3, $4, id, $5, encode(sha256(convert_to($6, 'UTF8')), 'hex'), $7, $8, $9 from sessions where id = $1 and fence = $2 for share
             on conflict (session_id, turn_seq, call_hash) do update set detached = false
             returning id",
        )
        .bind(&lease.session)
        .bind(lease.fence)
        .bind(JobId::generate())
        .bind(job.workspace)
        .bind(job.turn_seq)
        .bind(storable(job.call_id))
        .bind(storable(job.summary))
        .bind(Json(job.operation))
        .bind(job.path.map(storable))
        .fetch_optional(&self.pool)
        .await?;
        self.signals.send(Signal::Workspace(job.workspace.clone()));
        id.ok_or(Error::Fenced)
    }

    pub async fn job(&self, session: &SessionId, id: &JobId) -> Result<Option<Job>> {
        let job = sqlx::query_as(select_jobs!("where id = $1 and (session_id = $2) is true"))
            .bind(id)
            .bind(session);
        Ok(job.fetch_optional(&self.pool).await?)
    }

    /// A session's jobs that have no result, oldest first.
    pub async fn running_jobs(&self, session: &SessionId) -> Result<Vec<Job>> {
        let jobs = select_jobs!("where session_id = $1 and status is null order by seq");
        Ok(sqlx::query_as(jobs).bind(session).fetch_all(&self.pool).await?)
    }

    /// The files that a session has written or edited, the latest first.
    pub async fn files_touched(&self, session: &SessionId) -> Result<Vec<String>> {
        let files = sqlx::query_scalar(
            "select path from jobs where session_id = $1 and path is not null and failed is not true
             group by path order by max(seq) desc",
        );
        Ok(files.bind(session).fetch_all(&self.pool).await?)
    }

    /// A session's ended jobs with this summary, oldest first.
    pub async fn runs_of(&self, session: &SessionId, summary: &str) -> Result<Vec<Job>> {
        let jobs = select_jobs!(
            "where session_id = $1 and summary = $2 and status is not null and not cancelled order by seq"
        );
        Ok(sqlx::query_as(jobs).bind(session).bind(storable(summary)).fetch_all(&self.pool).await?)
    }

    /// Asks for a job to be killed. Its result is for the caller to fetch, and does not go to the inbox.
    pub async fn cancel_job(&self, lease: &Lease, id: &JobId) -> Result<()> {
        let workspace: Option<WorkspaceId> = sqlx::query_scalar(
            "update jobs set cancelled = true, detached = false
             where id = $3 and status is null
               and session_id = (select id from sessions where id = $1 and fence = $2)
             returning workspace_id",
        )
        .bind(&lease.session)
        .bind(lease.fence)
        .bind(id)
        .fetch_optional(&self.pool)
        .await?;
        workspace.into_iter().for_each(|workspace| self.signals.send(Signal::Workspace(workspace)));
        Ok(())
    }

    /// Gives a result to cancelled jobs whose Worker has no pod or machine left to report one.
    pub async fn close_abandoned_jobs(&self) -> Result<()> {
        sqlx::query(
            "update jobs set failed = true, status = 'stopped', output = '', operation = null where id in (
                 select j.id from jobs j join workspaces p on p.id = j.workspace_id join workers w on w.id = p.worker_id
                 where j.status is null and j.cancelled and (w.deleted_at < now() - interval '1 minute' or case
                     when p.executor_id is null then p.pod_uid is null else j.incarnation is null or p.volume = 'gone' end)
                 for no key update of j skip locked)",
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Every job without a result, with its workspace and whether it is to be killed.
    pub async fn open_jobs(&self) -> Result<Vec<(WorkspaceId, JobId, bool)>> {
        Ok(sqlx::query_as("select workspace_id, id, cancelled from jobs where status is null")
            .fetch_all(&self.pool)
            .await?)
    }

    /// Binds a workspace's new jobs to the daemon that holds `key_hash`, and returns all its open ones.
    pub async fn bind_jobs<T: DeserializeOwned + Send + Unpin>(
        &self,
        tenancy: &Tenancy,
        key_hash: &[u8],
        incarnation: &str,
    ) -> Result<Vec<OpenJob<T>>> {
        let rows: Vec<(JobId, Json<T>, i64, bool, bool)> = sqlx::query_as(
            "with ours as (select id from workspaces where id = $1 and key_hash = $2),
             bound as (
                 update jobs set incarnation = $3
                 where workspace_id = (select id from ours) and status is null and incarnation is null returning id)
             select j.id, j.operation, s.fence, j.cancelled, coalesce(j.incarnation <> $3, false)
             from jobs j join sessions s on s.id = j.session_id
             where j.workspace_id = (select id from ours) and j.status is null
               and (j.incarnation is not null or j.id in (select id from bound))
             order by j.seq",
        )
        .bind(&tenancy.workspace)
        .bind(key_hash)
        .bind(incarnation)
        .fetch_all(&self.pool)
        .await?;
        let open = |(id, Json(operation), fence, cancelled, orphaned): (_, _, i64, _, _)| OpenJob {
            id,
            operation,
            fence: fence.cast_unsigned(),
            cancelled,
            orphaned,
        };
        Ok(rows.into_iter().map(open).collect())
    }

    /// Stores a job's result, once. A detached job's goes to the inbox.
    pub async fn finish_job(&self, tenancy: &Tenancy, id: &JobId, result: &JobResult) -> Result<()> {
        let finish = |even_if_detached: bool| {
            sqlx::query_scalar::<_, bool>(
                "update jobs set failed = $3, status = $4, output = $5, operation = null
                 where id = $1 and workspace_id = $2 and status is null and detached <= $6 returning detached",
            )
            .bind(id)
            .bind(&tenancy.workspace)
            .bind(result.failed)
            .bind(storable(&result.status))
            .bind(&result.output)
            .bind(even_if_detached)
        };
        // Most jobs are still awaited by their call, and then one statement does it.
        if finish(false).fetch_optional(&self.pool).await?.is_some() {
            self.signals.send(Signal::Session(tenancy.session.clone()));
            return Ok(());
        }
        let mut tx = self.begin().await?;
        let worker = tx.lock_worker(&tenancy.router, &tenancy.worker).await?;
        let detached = finish(true).fetch_optional(&mut *tx.sql).await?;
        if let (Some(worker), Some(true)) = (worker, detached) {
            tx.wake_worker(&worker, &Mail::Job(id.clone())).await?;
        }
        tx.raise(Signal::Session(tenancy.session.clone()));
        tx.commit().await
    }
}

impl Tx {
    /// Sends a job's result to the inbox from now on. Returns false if it has ended meanwhile.
    pub async fn detach_job(&mut self, lease: &Lease, id: &JobId) -> Result<bool> {
        // The Worker is locked first, as `finish_job` does before it touches the job and the session.
        let worker =
            sqlx::query("select from workers where session_id = $1 for no key update").bind(&lease.session);
        worker.execute(&mut *self.sql).await?;
        let detach = sqlx::query("update jobs set detached = true where id = $1 and status is null").bind(id);
        Ok(detach.execute(&mut *self.sql).await?.rows_affected() == 1)
    }
}
