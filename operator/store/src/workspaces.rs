//! Which pod may speak for a workspace, and with which key.

use superagent_domain::authority::Grant;
use superagent_domain::text::storable;
use superagent_domain::{Repository, RouterId, SessionId, WorkerId, WorkspaceId};

use crate::inbox::Urgency;
use crate::{Mail, Result, Signal, Store};

/// A workspace and the Worker that it serves: all that a pod's key is good for.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Tenancy {
    pub workspace: WorkspaceId,
    pub router: RouterId,
    pub worker: WorkerId,
    pub session: SessionId,
    /// The Worker has ended, and may have no further effect unless it is resumed.
    pub ended: bool,
    /// The pod is there only to save unpushed work before the volume goes.
    pub saving: bool,
    pub on_executor: bool,
    pub speculative: bool,
    /// It is speculative, and has delivered nothing.
    pub muted: bool,
    source: Option<String>,
    repository: Option<Repository>,
}

impl Tenancy {
    pub fn grant(&self) -> Option<Grant> {
        Some(Grant { source: self.source.clone()?, repository: self.repository.clone()? })
    }
}

impl Store {
    /// Names the one pod that may speak for a workspace. An earlier pod's key stops working.
    pub async fn assign_pod(&self, workspace: &WorkspaceId, pod_uid: Option<&str>) -> Result<()> {
        sqlx::query(
            "update workspaces set pod_uid = $2, key_hash = null,
                 volume = case when $2 is not null and volume in ('gone', 'kept') then 'live' else volume end
             where id = $1 and pod_uid is distinct from $2 and volume not in ('saving', 'saved', 'removing')",
        )
        .bind(workspace)
        .bind(pod_uid)
        .execute(&self.pool)
        .await?;
        self.signals.send(Signal::Workspace(workspace.clone()));
        Ok(())
    }

    /// Takes the pod away from a workspace. False if its Worker has found work since it was seen idle.
    pub async fn release_idle_pod(&self, workspace: &WorkspaceId) -> Result<bool> {
        let release = sqlx::query(
            "update workspaces p set pod_uid = case when volume = 'saving' then pod_uid end,
                 key_hash = case when volume = 'saving' then key_hash end
             from workers w join sessions s on s.id = w.session_id
             where p.id = $1 and w.id = p.worker_id and s.idle_since is not null
               and not exists (select from jobs where workspace_id = $1 and status is null and not cancelled)",
        );
        Ok(release.bind(workspace).execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Gives a pod that has proved itself a new key. Only the key's hash is stored. Returns its workspace, if that has
    /// no Worker yet.
    pub async fn issue_key(&self, pod_uid: &str, key_hash: &[u8]) -> Result<Option<WorkspaceId>> {
        let issue = sqlx::query_scalar(
            "with issued as (update workspaces set key_hash = $2 where pod_uid = $1 returning id, worker_id)
             select id from issued where worker_id is null",
        );
        Ok(issue.bind(pod_uid).bind(key_hash).fetch_optional(&self.pool).await?)
    }

    pub async fn tenancy(&self, key_hash: &[u8]) -> Result<Option<Tenancy>> {
        let tenancy = sqlx::query_as(
            "select p.id as workspace, w.router_id as router, w.id as worker, w.session_id as session,
                    w.ended_at is not null as ended, w.speculative, w.speculative and w.evidence is null as muted,
                    p.volume = 'saving' as saving,
                    p.executor_id is not null as on_executor, w.source, w.repository
             from workspaces p join workers w on w.id = p.worker_id where p.key_hash = $1 and (w.deleted_at is null or p.volume = 'saving')
               and not exists (select from executors where id = p.executor_id and revoked_at is not null)",
        );
        Ok(tenancy.bind(key_hash).fetch_optional(&self.pool).await?)
    }

    pub async fn guidance(&self, workspace: &WorkspaceId) -> Result<Option<String>> {
        let guidance = sqlx::query_scalar("select guidance from workspaces where id = $1");
        Ok(guidance.bind(workspace).fetch_one(&self.pool).await?)
    }

    /// Records that a daemon has been through set-up. Once for each incarnation, the Worker is told
    /// what `news` returns, given whether the workspace had been set up before. It is told of `guidance` if that is new.
    pub async fn record_set_up(
        &self,
        tenancy: &Tenancy,
        incarnation: &str,
        guidance: Option<&str>,
        news: impl FnOnce(bool) -> Option<String>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let earlier: Option<(bool, bool)> = sqlx::query_as(
            "update workspaces p set prepared_by = $2, guidance = coalesce($3, p.guidance) from workspaces old
             where p.id = $1 and old.id = $1 and p.prepared_by is distinct from $2
             returning old.prepared_by is not null, p.guidance is distinct from old.guidance",
        )
        .bind(&tenancy.workspace)
        .bind(incarnation)
        .bind(guidance.map(storable))
        .fetch_optional(&mut *tx.sql)
        .await?;
        if let Some((_, true)) = earlier {
            tx.post(&tenancy.session, &Mail::Guidance, Urgency::NextTurn).await?;
        }
        if let Some(news) = earlier.and_then(|(was_set_up, _)| news(was_set_up)) {
            tx.post(&tenancy.session, &Mail::Notice(news), Urgency::NextTurn).await?;
        }
        tx.commit().await
    }
}
