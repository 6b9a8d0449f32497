//! How far each repository has been read, and each schedule has run.

use superagent_domain::ThreadKey;
use superagent_domain::routing::Origin;
use superagent_domain::text::storable;

use crate::{Result, Store};

/// In seconds since 1970.
#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct Cursor {
    pub began: i64,
    pub since: i64,
    pub etag: Option<String>,
}

impl Store {
    /// None the first time, when it is set to now.
    pub async fn cursor(&self, origin: &Origin, scope: &str) -> Result<Option<Cursor>> {
        let cursor = sqlx::query_as(
            "with new as (
                 insert into cursors select $1, $2, $3, now, now from floor(extract(epoch from now())) as now on conflict do nothing)
             select began, since, etag from cursors where router_id = $1 and source = $2 and scope = $3",
        );
        Ok(cursor.bind(&origin.router).bind(&origin.source).bind(scope).fetch_optional(&self.pool).await?)
    }

    pub async fn move_cursor(
        &self,
        origin: &Origin,
        scope: &str,
        since: i64,
        etag: Option<&str>,
    ) -> Result<()> {
        let update = sqlx::query(
            "update cursors set since = $4, etag = $5 where router_id = $1 and source = $2 and scope = $3",
        );
        update
            .bind(&origin.router)
            .bind(&origin.source)
            .bind(scope)
            .bind(since)
            .bind(etag)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn has_event(&self, origin: &Origin, key: &str) -> Result<bool> {
        let exists =
            sqlx::query_scalar("select exists (select from triggers where connection = $1 and key = $2)");
        Ok(exists.bind(origin.connection()).bind(storable(key)).fetch_one(&self.pool).await?)
    }

    pub async fn has_event_at(&self, origin: &Origin, thread: &ThreadKey, url: &str) -> Result<bool> {
        let exists = sqlx::query_scalar(
            "select exists (select from threads h join triggers t on t.thread_id = h.id
                            where h.connection = $1 and h.key = $2 and strpos(t.event, '\"url\":' || to_json($3::text)::text) > 0)",
        );
        Ok(exists
            .bind(origin.connection())
            .bind(thread.to_string())
            .bind(storable(url))
            .fetch_one(&self.pool)
            .await?)
    }
}
