//! Facts about each source, and the gaps in what it has heard.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use superagent_domain::routing::Origin;
use superagent_domain::text::{line, storable};
use superagent_domain::{Problem, ReplicaId, RouterId};

use crate::json::Json;
use crate::{Result, Store};

/// What has happened to a source on one replica since it last said.
#[derive(Clone, Debug, Default)]
pub struct Vitals {
    pub out_of_scope: i64,
    pub refused: i64,
    /// Events from then until now may have been missed.
    pub gap_from: Option<SystemTime>,
    pub heard: bool,
    pub malformed: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Gap {
    pub origin: Origin,
    pub from: SystemTime,
    until: String,
}

impl Store {
    /// Records what a check of a source's connection found: its account, or what is wrong.
    pub async fn record_source_check(&self, origin: &Origin, found: Result<&str, &Problem>) -> Result<()> {
        sqlx::query(
            "insert into sources (router_id, name, account, problem) values ($1, $2, $3, $4)
             on conflict (router_id, name) do update set account = coalesce($3, sources.account), problem = $4",
        )
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(found.ok().map(storable))
        .bind(found.err().map(Json))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn record_vitals(&self, origin: &Origin, vitals: &Vitals) -> Result<()> {
        sqlx::query(
            "insert into sources as s (router_id, name, out_of_scope, refused, gap_from, gap_until, frame_at, malformed, malformed_at)
             values ($1, $2, $3, $4, now() - make_interval(secs => $5), case when $5 is not null then now() end,
                     case when $6 then now() end, $7, case when $7 is not null then now() end)
             on conflict (router_id, name) do update set out_of_scope = s.out_of_scope + $3, refused = s.refused + $4,
                 gap_from = least(s.gap_from, excluded.gap_from), gap_until = greatest(s.gap_until, excluded.gap_until),
                 frame_at = greatest(s.frame_at, excluded.frame_at), malformed = coalesce($7, s.malformed),
                 malformed_at = greatest(s.malformed_at, excluded.malformed_at)",
        )
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(vitals.out_of_scope)
        .bind(vitals.refused)
        .bind(vitals.gap_from.map(|from| from.elapsed().unwrap_or_default().as_secs_f64()))
        .bind(vitals.heard)
        .bind(vitals.malformed.as_deref().map(|cause| line(cause, 300)))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Says that this replica listens to these sources. If none has said so for `lapse`, that time was a gap.
    pub async fn record_listening(&self, origins: &[Origin], lapse: Duration) -> Result<()> {
        sqlx::query(
            "insert into sources as s (router_id, name, listened_at) select *, now() from unnest($1::text[], $2::text[]) order by 1, 2
             on conflict (router_id, name) do update set listened_at = now(),
                 gap_from = case when s.listened_at < now() - $3 then least(s.gap_from, s.listened_at) else s.gap_from end,
                 gap_until = case when s.listened_at < now() - $3 then now() else s.gap_until end",
        )
        .bind(origins.iter().map(|origin| origin.router.as_str()).collect::<Vec<_>>())
        .bind(origins.iter().map(|origin| origin.source.as_str()).collect::<Vec<_>>())
        .bind(lapse)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Records that a replica's socket is connected, or why it is not.
    pub async fn record_socket(
        &self,
        origin: &Origin,
        replica: &ReplicaId,
        fault: Option<&Problem>,
    ) -> Result<()> {
        sqlx::query(
            "with old as (delete from sockets where router_id = $1 and source = $2 and replica <> $3 and replica not in (select id from replicas))
             insert into sockets values ($1, $2, $3, $4) on conflict (router_id, source, replica) do update set fault = $4",
        )
        .bind(&origin.router).bind(&origin.source).bind(replica).bind(fault.map(Json))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn gaps(&self) -> Result<Vec<Gap>> {
        let gaps = "select router_id, name, extract(epoch from gap_from)::bigint, gap_until::text from sources where gap_from is not null";
        let gaps: Vec<(RouterId, String, i64, String)> = sqlx::query_as(gaps).fetch_all(&self.pool).await?;
        let gap = |(router, source, from, until): (_, _, i64, _)| Gap {
            origin: Origin { router, source },
            from: UNIX_EPOCH + Duration::from_secs(from.max(0).cast_unsigned()),
            until,
        };
        Ok(gaps.into_iter().map(gap).collect())
    }

    /// A gap that has grown meanwhile stays.
    pub async fn close_gap(&self, gap: &Gap) -> Result<()> {
        let close = "update sources set gap_from = null, gap_until = null where router_id = $1 and name = $2 and gap_until = $3::timestamptz";
        sqlx::query(close)
            .bind(&gap.origin.router)
            .bind(&gap.origin.source)
            .bind(&gap.until)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The keys of a chat's threads in which something may have been said, each with whether it is direct.
    /// Those that a live Worker has come first. On a shared chat, only those that came `via` it count.
    pub async fn lively_threads(
        &self,
        origin: &Origin,
        via: Option<&str>,
        limit: i64,
    ) -> Result<Vec<(String, bool)>> {
        let threads = sqlx::query_as(
            "select t.key, t.desk <> 'team' from threads t
             left join subscriptions s on s.thread_id = t.id and s.ended_at is null
             left join workers w on w.id = s.worker_id and w.ended_at is null
             where t.connection = $1 and t.is_chat and ($3::text is null or t.via = $3)
               and (w.id is not null or t.active_at > now() - interval '7 days')
             order by w.id is null, t.active_at desc limit $2",
        );
        Ok(threads.bind(origin.connection()).bind(limit).bind(via).fetch_all(&self.history).await?)
    }
}
