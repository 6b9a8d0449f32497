//! What models were used for. Sums are by UTC day.

use superagent_domain::sharing::Quota;
use superagent_domain::text::storable;
use superagent_domain::{Cost, Desk, RouterId, Usage};

use crate::{Result, Store};

/// One model call.
#[derive(Clone, Debug, Default)]
pub struct Charge {
    pub model: String,
    /// The model's name among the platform's, or empty.
    pub shared: String,
    pub usage: Usage,
}

impl Charge {
    /// Weighted, input, cached and output tokens, and the cost. A server may report anything, and sums must not overflow.
    pub(crate) fn amounts(&self) -> [i64; 5] {
        let (usage, bounded) = (self.usage, |tokens| i64::from(i32::try_from(tokens).unwrap_or(i32::MAX)));
        let cost = usage.cost.unwrap_or_default().0.min(1 << 44);
        [bounded(usage.weighted()), bounded(usage.input), bounded(usage.cached), bounded(usage.output), cost]
    }
}

/// Charges session `$1`, whose row is `s`, with the amounts `$2` for model `$3`, shared as `$4`.
macro_rules! charges {
    () => {
        "charged as (
             insert into spend select router_id, (now() at time zone 'utc')::date, hashtext($1) & 15, speculative, $2[1], $2[5] from s
             on conflict (router_id, day, speculative, slot) do update set tokens = spend.tokens + $2[1], cost = spend.cost + $2[5]),
         used as (
             insert into usage as u select router_id, (now() at time zone 'utc')::date, $1, $3, $4, 1, $2[2], $2[3], $2[4], $2[1], $2[5] from s
             on conflict (router_id, day, shared, session_id, model) do update set calls = u.calls + 1, input = u.input + $2[2],
                 cached = u.cached + $2[3], output = u.output + $2[4], tokens = u.tokens + $2[1], cost = u.cost + $2[5])"
    };
}
pub(crate) use charges;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Dimension {
    Team,
    Repository,
    Person,
    Model,
    Outcome,
    Day,
    Worker,
    Title,
}

#[derive(Debug, serde::Serialize, serde::Deserialize, sqlx::FromRow)]
pub struct UsageRow {
    /// One for each dimension that was asked for.
    pub keys: Vec<String>,
    pub workers: i64,
    pub calls: i64,
    pub input: i64,
    pub cached: i64,
    pub output: i64,
    pub cost: Cost,
}

impl Store {
    /// For a call that no session made. It counts as one of the team's desk.
    pub async fn charge(&self, router: &RouterId, charge: &Charge) -> Result<()> {
        let mut tx = self.begin().await?;
        let session = tx.desk_session(router, &Desk::team()).await?;
        let charging = sqlx::query(concat!(
            "with s as (select router_id, speculative from sessions where id = $1), ",
            charges!(),
            " select"
        ));
        charging
            .bind(session)
            .bind(charge.amounts())
            .bind(storable(&charge.model))
            .bind(&charge.shared)
            .execute(&mut *tx.sql)
            .await?;
        tx.commit().await
    }

    /// By namespace, so that a new Router brings no new quota.
    pub async fn quota_spent(&self, namespace: &str, quota: &Quota) -> Result<i64> {
        let spent = sqlx::query_scalar(
            "select coalesce(sum(u.tokens), 0)::bigint from routers r join usage u on u.router_id = r.id
             where r.namespace = $1 and u.day = (now() at time zone 'utc')::date and u.shared = $2",
        );
        Ok(spent.bind(namespace).bind(&quota.model).fetch_one(&self.pool).await?)
    }

    /// Of one namespace, with its deleted Routers, or of all. Days are written 2027-01-31, and both ends count.
    pub async fn usage(
        &self,
        namespace: Option<&str>,
        (from, until): (&str, &str),
        by: &[Dimension],
    ) -> Result<Vec<UsageRow>> {
        let usage = sqlx::query_as(concat!(
            "select array(select case dimension
                        when 'team' then r.namespace || '/' || r.name when 'repository' then coalesce(w.repository, '')
                        when 'person' then coalesce(w.requester, '') when 'model' then coalesce(nullif(u.shared, ''), u.model)
                        when 'day' then u.day::text when 'worker' then coalesce(w.name, '')
                        when 'title' then case when w.desk in ('team', 'proactive') then w.title else '' end
                        else coalesce(w.phase, case when starts_with(s.desk, 'watchdog') then 'Watchdog' else 'Routing' end) end
                    from unnest($4::text[]) dimension) as keys,
                    count(distinct w.id) as workers, sum(u.calls)::bigint as calls, sum(u.input)::bigint as input,
                    sum(u.cached)::bigint as cached, sum(u.output)::bigint as output, sum(u.cost)::bigint as cost
             from routers r join usage u on u.router_id = r.id join sessions s on s.id = u.session_id
             left join workers w on w.session_id = u.session_id
             where ($1::text is null or r.namespace_uid = ", crate::people::namespace_uid!(), ") and u.day between $2::date and $3::date
             group by 1 order by 1"
        ));
        Ok(usage.bind(namespace).bind(from).bind(until).bind(by).fetch_all(&self.history).await?)
    }
}
