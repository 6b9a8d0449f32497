//! How long things have been waiting, by the database's clock. The watchdog decides what is too long.

use superagent_domain::budget::Spent;
use superagent_domain::{Desk, Problem, RouterId, SessionId};

use crate::json::Json;
use crate::{Result, Store};

/// In seconds, and zero if it does not apply.
#[derive(Debug, sqlx::FromRow)]
pub struct SessionVitals {
    pub session: SessionId,
    /// It is due, and no live replica has it.
    pub ownerless: f64,
    /// A replica has it, and it has mail that must not wait.
    pub unread: f64,
}

#[derive(Debug, Default)]
pub struct RouterVitals {
    /// Seconds without any operator's heartbeat, while the watchdog has had its own.
    pub operator_silent: f64,
    /// The age of the oldest message that is still to be sent, in seconds.
    pub oldest_unsent: f64,
    pub desks: Vec<SessionVitals>,
    /// Why the watchdog's model is not judging.
    pub judge_held: Option<Problem>,
    /// Of the day's budget, and of that for speculation.
    pub today: [Spent; 2],
}

macro_rules! select_vitals {
    ($rest:literal) => {
        concat!(
            "select s.id as session,
                    greatest(0, extract(epoch from now() - greatest(s.due_at, r.heartbeat_at,
                        (select min(steady_since) from replicas where is_watchdog and heartbeat_at > now() - interval '3 seconds'))))::float8 as ownerless,
                    coalesce(extract(epoch from now() - (
                        select greatest(min(at), s.due_at) from inbox where session_id = s.id and wakes and s.owner is not null
                        having count(*) > 0)), 0)::float8 as unread
             from sessions s left join replicas r on r.id = s.owner
             where s.due_at is not null and not (select paused from installation) and ",
            $rest
        )
    };
}

impl Store {
    /// None while it is idle.
    pub async fn session_vitals(&self, session: &SessionId) -> Result<Option<SessionVitals>> {
        Ok(sqlx::query_as(select_vitals!("s.id = $1")).bind(session).fetch_optional(&self.pool).await?)
    }

    pub async fn router_vitals(&self, router: &RouterId) -> Result<RouterVitals> {
        let vitals = sqlx::query_as(
            "select coalesce(extract(epoch from now() - greatest(
                        (select max(heartbeat_at) from replicas where not is_watchdog),
                        coalesce((select min(steady_since) from replicas where is_watchdog and heartbeat_at > now() - interval '3 seconds'), now()))), 0)::float8,
                    coalesce((select extract(epoch from now() - min(created_at)) from outbox
                              where router_id = $1 and state = 'pending' and source <> 'terminal' and not (select paused from installation)), 0)::float8,
                    (select hold from sessions where router_id = $1 and desk = $2)",
        );
        let (operator_silent, oldest_unsent, judge_held): (_, _, Option<Json<Problem>>) =
            vitals.bind(router).bind(Desk::judge()).fetch_one(&self.pool).await?;
        let desks =
            sqlx::query_as(select_vitals!("s.router_id = $1 and not starts_with(s.desk, 'watchdog')"));
        Ok(RouterVitals {
            operator_silent,
            oldest_unsent,
            desks: desks.bind(router).fetch_all(&self.pool).await?,
            judge_held: judge_held.map(|hold| hold.0),
            today: self.spent_today(router).await?,
        })
    }
}
