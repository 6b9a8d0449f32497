//! What has outlived its Router's retention. The clock starts when a Worker ends, and stops if it resumes.

use std::time::Duration;

use superagent_domain::text::storable;
use superagent_domain::{Repository, RouterId, WorkspaceId};

use crate::{Result, Signal, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum VolumeState {
    Live,
    Saving,
    Saved,
    Removing,
    Gone,
    /// Its unpushed work could not be saved.
    Kept,
}

/// A volume that has expired, or is on its way out.
#[derive(Debug, sqlx::FromRow)]
pub struct ExpiredVolume {
    pub workspace: WorkspaceId,
    pub router: RouterId,
    pub namespace: String,
    pub name: String,
    pub worker_name: String,
    pub repository: Option<Repository>,
    pub state: VolumeState,
    pub pod_uid: Option<String>,
    /// Its Worker has been resumed since.
    pub resumed: bool,
    seconds_in_state: i64,
}

impl ExpiredVolume {
    pub fn time_in_state(&self) -> Duration {
        Duration::from_secs(self.seconds_in_state.max(0).cast_unsigned())
    }
}

impl Store {
    /// The namespace, name and UID of Worker objects that the operator made and that have expired.
    pub async fn expired_worker_objects(&self) -> Result<Vec<(String, String, String)>> {
        let expired = sqlx::query_as(
            "select w.namespace, w.name, w.object_uid from workers w join routers r on r.id = w.router_id
             where w.deleted_at is null and not w.applied and w.object_uid is not null
               and w.ended_at < now() - r.keep_workers limit 100",
        );
        Ok(expired.fetch_all(&self.history).await?)
    }

    /// Those that are already on their way come first, so that at most `limit` are at once.
    pub async fn expired_volumes(&self, limit: i64) -> Result<Vec<ExpiredVolume>> {
        let expired = sqlx::query_as(
            "select p.id as workspace, p.router_id as router, w.namespace, p.name, w.name as worker_name, w.repository,
                    p.volume as state, p.pod_uid, w.ended_at is null as resumed,
                    extract(epoch from now() - p.volume_at)::bigint as seconds_in_state
             from workspaces p join workers w on w.id = p.worker_id join routers r on r.id = p.router_id
             where p.executor_id is null and p.volume <> 'gone' and (p.volume in ('saving', 'saved', 'removing')
                    or p.volume = 'live' and w.ended_at < now() - r.keep_volumes
                    -- Look again once a day, in case a person has removed it.
                    or p.volume = 'kept' and w.ended_at is not null and p.volume_at < now() - interval '1 day')
             order by p.volume in ('live', 'kept'), w.ended_at limit $1",
        );
        Ok(expired.bind(limit).fetch_all(&self.history).await?)
    }

    /// False if the volume has moved on meanwhile, or its Worker has resumed and it may not be taken.
    pub async fn move_volume(&self, volume: &ExpiredVolume, to: VolumeState) -> Result<bool> {
        let takes = to != volume.state && matches!(to, VolumeState::Saving | VolumeState::Removing);
        let moved = sqlx::query(
            "with owner as (
                 update workers set changed = true
                 where id = (select worker_id from workspaces where id = $1) and (not $4 or ended_at is not null) returning id)
             update workspaces set volume = $3, volume_at = now(), pod_uid = null, key_hash = null
             where id = $1 and volume = $2 and exists (select from owner)",
        );
        let moved =
            moved.bind(&volume.workspace).bind(volume.state).bind(to).bind(takes).execute(&self.pool).await?;
        Ok(moved.rows_affected() == 1)
    }

    /// Names the pod that saves a volume's work, unless the saving has ended meanwhile.
    pub async fn assign_saver(&self, workspace: &WorkspaceId, pod_uid: Option<&str>) -> Result<()> {
        let assign = sqlx::query(
            "update workspaces set pod_uid = $2, key_hash = null where id = $1 and volume = 'saving'",
        );
        assign.bind(workspace).bind(pod_uid).execute(&self.pool).await?;
        Ok(())
    }

    /// Stores the diff of a volume that is being saved, or why there is none.
    pub async fn record_unpushed(&self, workspace: &WorkspaceId, saved: Result<&[u8], &str>) -> Result<()> {
        if let Err(cause) = saved {
            tracing::warn!(%workspace, cause, "keeping an expired volume, since its work cannot be saved");
        }
        // A diff from an earlier volume of a resumed Worker stays, below the new one.
        sqlx::query(
            "update workspaces set volume = $2, volume_at = now(), pod_uid = null, key_hash = null, unsaved = $4,
                 unpushed = case when position($3 in unpushed) > 0 then unpushed else nullif($3 || coalesce(unpushed, ''), '') end
             where id = $1 and volume = 'saving'",
        )
        .bind(workspace)
        .bind(if saved.is_ok() { VolumeState::Saved } else { VolumeState::Kept })
        .bind(saved.unwrap_or_default())
        .bind(saved.err().map(storable))
        .execute(&self.pool)
        .await?;
        self.signals.send(Signal::Objects);
        Ok(())
    }

    /// The saved diff of the latest Worker with this name or id that has one.
    pub async fn unpushed(&self, namespace: &str, worker: &str) -> Result<Option<Vec<u8>>> {
        let unpushed = sqlx::query_scalar(
            "select convert_to(coalesce('# Not saved, so the volume was kept: ' || unsaved || E'\n', ''), 'UTF8')
                 || coalesce(unpushed, '')
             from workspaces p join workers w on w.id = p.worker_id
             where w.namespace = $1 and $2 in (w.name, w.id) and (unpushed is not null or unsaved is not null) order by w.created_at desc limit 1",
        );
        Ok(unpushed.bind(namespace).bind(worker).fetch_optional(&self.pool).await?)
    }
}
