//! The warm pool's rows: workspaces that have no Worker yet. `Tx::create_worker` claims one.

use superagent_domain::text::tail;
use superagent_domain::{Repository, RouterId, WorkspaceId};

use crate::workers::{in_queue_of, slug};
use crate::{NewWorker, Result, Signal, Store, Tx};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Spare {
    pub id: WorkspaceId,
    pub router: RouterId,
    pub namespace: String,
    /// Of its pod and volume claim.
    pub name: String,
    pub pod_uid: Option<String>,
    /// A digest of what it was built from.
    pub settings: String,
    /// Its daemon has connected, so it can be claimed.
    pub ready: bool,
    /// It can never be claimed, and its objects are to go.
    pub retired: bool,
}

impl Store {
    /// Those of one Router, or of all. The ready ones come first, and then the oldest.
    pub async fn spares(&self, router: Option<&RouterId>) -> Result<Vec<Spare>> {
        let spares = sqlx::query_as(
            "select p.id, p.router_id as router, r.namespace, p.name, p.pod_uid, p.spare_settings as settings,
                    p.key_hash is not null as ready, p.volume <> 'live' as retired
             from workspaces p join routers r on r.id = p.router_id
             where p.worker_id is null and ($1::text is null or p.router_id = $1) order by p.key_hash is null, p.volume_at",
        );
        Ok(spares.bind(router).fetch_all(&self.pool).await?)
    }

    /// Workers on the repositories in `not_for` need another image.
    pub async fn add_spare(
        &self,
        (router, router_name): (&RouterId, &str),
        settings: &str,
        not_for: &[&Repository],
    ) -> Result<()> {
        let id = WorkspaceId::generate();
        sqlx::query(
            "insert into workspaces (id, router_id, name, spare_settings, not_for) values ($1, $2, $3, $4, $5)",
        )
        .bind(&id)
        .bind(router)
        .bind(format!("{}-{}", slug(router_name), tail(id.as_str(), 8)))
        .bind(settings)
        .bind(Vec::from_iter(not_for.iter().map(|repository| repository.as_str())))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// False if a Worker has claimed it.
    pub async fn retire_spare(&self, id: &WorkspaceId) -> Result<bool> {
        let retire = sqlx::query(
            "update workspaces set volume = 'removing', pod_uid = null, key_hash = null where id = $1 and worker_id is null",
        );
        Ok(retire.bind(id).execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Its daemon has gone, perhaps with its node, so no Worker may claim it until it is back.
    pub async fn disconnect_spare(&self, key_hash: &[u8]) -> Result<()> {
        let unready =
            sqlx::query("update workspaces set key_hash = null where key_hash = $1 and worker_id is null");
        unready.bind(key_hash).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn knows_workspace(&self, id: &str) -> Result<bool> {
        let known = sqlx::query_scalar("select exists (select from workspaces where id = $1)");
        Ok(known.bind(id).fetch_one(&self.pool).await?)
    }

    pub async fn forget_spare(&self, id: &WorkspaceId) -> Result<()> {
        let forget = sqlx::query("delete from workspaces where id = $1 and worker_id is null");
        forget.bind(id).execute(&self.pool).await?;
        Ok(())
    }
}

impl Tx {
    /// Locks a spare that suits a new Worker, and gives its id and name. A speculative Worker needs a pod that has
    /// been fenced more tightly from its start.
    pub(crate) async fn lock_spare(&mut self, new: &NewWorker<'_>) -> Result<Option<(WorkspaceId, String)>> {
        if new.executor.is_some() || new.paused || new.desk.is_proactive() {
            return Ok(None);
        }
        let spare: Option<(WorkspaceId, String)> = sqlx::query_as(concat!(
            "select id, name from workspaces
             where router_id = $1 and worker_id is null and key_hash is not null and ($2 = any(not_for)) is not true
               and $3 > (select count(*) from ", in_queue_of!("$1"), ")
             order by volume_at limit 1 for update skip locked",
        ))
        .bind(new.router)
        .bind(new.grant.map(|grant| &grant.repository))
        .bind(i64::from(new.max_active))
        .fetch_optional(&mut *self.sql)
        .await?;
        spare.iter().for_each(|(id, _)| self.raise(Signal::Workspace(id.clone())));
        Ok(spare)
    }
}
