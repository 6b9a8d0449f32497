//! A store with no operator, and with a clock that moves only when a test moves it.

use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};
use superagent_domain::config::Proactivity;
use superagent_domain::routing::{Origin, Standing, Verdict, screen};
use superagent_domain::{Actor, Desk, Event, EventKind, Phase, Place, Subject, ThreadKey};
use superagent_in_process::{REPOSITORY, new_database};
use superagent_store::{Error, Lease, Mail, NewWorker, Result, Store, Worker};

/// With `pg_catalog` last in the path, every `now()` of the schema and the store is this one.
const SETUP: &str = "
    create table clock (at timestamptz not null);
    insert into clock values (now());
    create function public.now() returns timestamptz language sql stable as 'select at from clock';
    alter role current_user in database :name set search_path = public, pg_catalog;
    alter database :name set synchronous_commit = off;
    alter database :name set deadlock_timeout = '50ms'";

const EMPTY: &str = "
    delete from outbox; delete from documents; delete from texts;
    delete from log; delete from inbox; delete from spend; delete from triggers; delete from subscriptions;
    delete from workspaces; delete from workers; delete from threads; delete from sessions; delete from replicas;
    update installation set leader = null";

pub struct World {
    pub store: Store,
    pub sql: PgPool,
}

impl World {
    pub async fn new() -> Self {
        let url = new_database().await;
        let setup = SETUP.replace(":name", url.rsplit('/').next().unwrap());
        let mut connection = PgConnection::connect(&url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(setup)).execute(&mut connection).await.unwrap();
        let store = Store::new(&url).unwrap();
        store.migrate().await.unwrap();
        Self { store, sql: PgPool::connect_lazy(&url).unwrap() }
    }

    /// Forgets the previous case, and gives the source of a Router with no history.
    pub async fn reset(&self) -> Origin {
        sqlx::raw_sql(EMPTY).execute(&self.sql).await.unwrap();
        let router = retry(async || self.store.register_router("team", "uid", "shop").await).await.unwrap();
        Origin { router, source: "code".into() }
    }

    pub async fn pass(&self, milliseconds: i64) {
        let pass = sqlx::query("update clock set at = at + $1 * interval '1 millisecond'");
        pass.bind(milliseconds).execute(&self.sql).await.unwrap();
    }

    /// Falls behind a rival by some round trips, so that races are met at different points.
    pub async fn lag(&self, round_trips: u32) {
        for _ in 0..round_trips {
            sqlx::query("select").execute(&self.sql).await.unwrap();
        }
    }

    pub async fn column(&self, query: &'static str) -> Vec<String> {
        sqlx::query_scalar(query).fetch_all(&self.sql).await.unwrap()
    }

    pub async fn new_worker(&self, origin: &Origin) -> Result<Worker> {
        let mut tx = self.store.begin().await?;
        let router = &origin.router;
        let new = NewWorker {
            router,
            desk: &Desk::team(),
            title: "work",
            task: "work",
            grant: None,
            executor: None,
            object: None,
            paused: false,
            max_active: u32::MAX,
        };
        let worker = tx.create_worker(new).await?;
        tx.commit().await.map(|()| worker)
    }

    /// Lets a Worker run, if it is queued.
    pub async fn admit(&self, lease: &Lease) -> Result<()> {
        let worker = self.store.worker_of(&lease.session).await?.ok_or(Error::Fenced)?;
        if worker.phase == Phase::Queued {
            self.store.admit(lease, &worker, u32::MAX).await?;
        }
        Ok(())
    }

    /// Takes mail out of the inbox, and logs the id of each trigger in it. Gives those ids.
    pub async fn read(&self, lease: &Lease, limit: i64) -> Result<Vec<String>> {
        let letters = self.store.unread(lease, limit).await?;
        let (mut tx, mut read) = (self.store.begin().await?, Vec::new());
        tx.mark_read(lease, &letters, None).await?;
        for letter in &letters {
            if let Mail::Trigger(id) = &letter.mail {
                tx.append(lease, id).await?;
                read.push(id.to_string());
            }
        }
        tx.commit().await.map(|()| read)
    }

    pub async fn go_idle(&self, lease: &Lease) -> Result<bool> {
        let mut tx = self.store.begin().await?;
        let idle = tx.go_idle(lease).await?;
        tx.commit().await.map(|()| idle)
    }

    pub async fn stop(&self, worker: &Worker) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let worker = tx.lock_worker(&worker.router, &worker.id).await?;
        if let Some(worker) = worker.filter(|worker| !worker.phase.has_ended()) {
            tx.end_worker(&worker, Phase::Stopped, "Stopped.").await?;
        }
        tx.commit().await
    }
}

/// Tries again after what undoes a whole transaction in passing: a deadlock, or a timeout on a busy machine.
pub async fn retry<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let passes = |error: &sqlx::Error| match error {
        sqlx::Error::PoolTimedOut | sqlx::Error::Io(_) => true,
        sqlx::Error::Database(error) => matches!(error.code().as_deref(), Some("40P01" | "25P03")),
        _ => false,
    };
    for _ in 0..5 {
        match attempt().await {
            Err(Error::Database(error)) if passes(&error) => println!("trying again after: {error}"),
            outcome => return outcome,
        }
    }
    attempt().await
}

pub fn thread(number: u64) -> ThreadKey {
    ThreadKey::Forge { repository: REPOSITORY.parse().unwrap(), number }
}

pub fn event(key: String, number: u64, kind: EventKind, login: &str, text: &str) -> Event {
    Event {
        key,
        kind,
        place: Place::Repository(REPOSITORY.parse().unwrap()),
        number: Some(number),
        subject: Subject::Issue,
        author: Actor { login: login.into(), is_bot: login.ends_with("[bot]") },
        text: text.into(),
        url: String::new(),
        opening: None,
        head: None,
        labels: Vec::new(),
        assignees: Vec::new(),
    }
}

/// Everyone but `stranger` may steer.
pub fn verdict(event: &Event, proactivity: Proactivity) -> Verdict {
    let allowed = event.author.login != "stranger";
    let standing =
        Standing { refusal: None, account: "agent", author_allowed: allowed, opener_allowed: allowed };
    screen(event, &standing, None, proactivity)
}
