//! Replicas: one heartbeat each, whatever the number of sessions. It carries all their leases, and the lead.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::distr::{Alphanumeric, SampleString};
use sqlx::PgConnection;
use superagent_domain::ReplicaId;
use superagent_domain::config::Secret;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::pool::ACQUIRE_TIMEOUT;
use crate::{Error, Result, Signal, Store};

const HEARTBEAT: Duration = Duration::from_millis(500);
const SILENCE: Duration = Duration::from_secs(5);

/// Whether replica `$1` has beaten without a gap for as long as a lease lasts.
macro_rules! is_steady {
    () => {
        "exists (select from replicas me where me.id = $1 and me.steady_since < now() - interval '3 seconds'
                   and me.heartbeat_at > now() - interval '2 seconds')"
    };
}
pub(crate) use is_steady;

/// Whether replica `$1` may take what `$holder` has. A replica is dead after three seconds without a heartbeat,
/// but only to one that is steady: after an outage of Postgres, all of them look dead.
macro_rules! is_vacant {
    ($holder:literal) => {
        concat!(
            "(",
            $holder,
            " is null or ",
            $holder,
            " = $1 or not exists (
                 select from replicas holder where holder.id = ",
            $holder,
            "
                   and (holder.heartbeat_at > now() - interval '3 seconds' or not ",
            $crate::replicas::is_steady!(),
            ")))"
        )
    };
}
pub(crate) use is_vacant;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// This replica runs the reconcilers.
    pub leads: bool,
    /// The whole installation is paused, by the platform or by a restore.
    pub paused: bool,
}

#[derive(Clone, Debug)]
pub struct Peer {
    pub address: String,
    pub secret: Secret,
}

/// What a heartbeat learns.
pub struct Beat {
    pub standing: Standing,
    pub peers: Vec<Peer>,
    /// When this run of Postgres started.
    server: String,
}

/// This process, among the replicas.
pub struct Replica {
    pub id: ReplicaId,
    /// How the others reach it. Only those who can read the database learn the secret.
    pub itself: Peer,
    standing: watch::Sender<Standing>,
    peers: watch::Sender<Vec<Peer>>,
    retired: AtomicBool,
    is_watchdog: bool,
}

impl Replica {
    pub fn new(address: String) -> Arc<Self> {
        Self::start(address, false)
    }

    pub fn watchdog() -> Arc<Self> {
        Self::start(String::new(), true)
    }

    fn start(address: String, is_watchdog: bool) -> Arc<Self> {
        Arc::new(Self {
            is_watchdog,
            id: ReplicaId::generate(),
            itself: Peer { address, secret: Secret::new(Alphanumeric.sample_string(&mut rand::rng(), 40)) },
            standing: watch::Sender::default(),
            peers: watch::Sender::default(),
            retired: AtomicBool::new(false),
        })
    }

    pub fn standing(&self) -> Standing {
        *self.standing.borrow()
    }

    pub async fn changed_from(&self, standing: Standing) {
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self.standing.subscribe().wait_for(|now| *now != standing).await;
    }

    pub async fn until_paused(&self) {
        let _ = self.standing.subscribe().wait_for(|now| now.paused).await;
    }

    pub fn peers(&self) -> Vec<Peer> {
        self.peers.borrow().clone()
    }

    pub fn has_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }

    /// Beats once. Do so before claiming anything.
    pub async fn beat(&self, store: &Store) -> Result<Beat> {
        let beat = store.heartbeat_as(&self.id, &self.itself, self.is_watchdog).await?;
        self.standing.send_replace(beat.standing);
        self.peers.send_replace(beat.peers.clone());
        Ok(beat)
    }

    /// Beats until Postgres has fallen silent and come back as another server. Queries that were under way then
    /// will never be answered and cannot be found, so the process must start again.
    pub async fn keep_beating(&self, store: &Store) {
        let mut signals = store.signals().listen();
        let (mut server, mut was_silent) = (None, false);
        loop {
            match self.beat(store).await {
                Ok(beat) if was_silent && server.as_ref().is_some_and(|server| *server != beat.server) => {
                    return;
                }
                Ok(beat) => (server, was_silent) = (Some(beat.server), false),
                Err(error) => {
                    was_silent |= matches!(error, Error::Silent);
                    tracing::warn!(%error, "missed a heartbeat");
                    self.standing.send_modify(|standing| standing.leads = false);
                }
            }
            signals.wait(&Signal::Retired, HEARTBEAT).await;
        }
    }

    /// Gives up the lead and every lease at once. Stop beating and driving first.
    pub async fn retire(&self, store: &Store) -> Result<()> {
        self.retired.store(true, Ordering::Relaxed);
        self.standing.send_modify(|standing| standing.leads = false);
        store.retire(&self.id).await
    }
}

impl Store {
    pub async fn heartbeat(&self, replica: &ReplicaId, itself: &Peer) -> Result<Beat> {
        self.heartbeat_as(replica, itself, false).await
    }

    async fn heartbeat_as(&self, replica: &ReplicaId, itself: &Peer, is_watchdog: bool) -> Result<Beat> {
        let beat = concat!(
            "with beat as (
                 insert into replicas (id, address, secret, is_watchdog) values ($1, $2, $3, $4)
                 on conflict (id) do update set heartbeat_at = now(), steady_since =
                     case when replicas.heartbeat_at > now() - interval '2 seconds' then replicas.steady_since else now() end),
             forgotten as (delete from replicas where id <> $1 and heartbeat_at < now() - interval '1 hour' and ",
            is_steady!(),
            "),
             -- A leader elected since this statement began has a heartbeat that it cannot see.
             elected as (update installation i set leader = $1
                 where not $4 and leader is distinct from $1 and leader is not distinct from (select leader from installation) and ",
            is_vacant!("i.leader"),
            " returning leader),
             live as (select id, address, secret from replicas
                      where id <> $1 and not is_watchdog and heartbeat_at > now() - interval '3 seconds')
             select exists (select from elected) or leader is not distinct from $1, paused,
                    array(select address from live order by id), array(select secret from live order by id),
                    pg_postmaster_start_time()::text
             from installation"
        );
        let beat = sqlx::query_as(beat)
            .bind(replica)
            .bind(&itself.address)
            .bind(itself.secret.expose())
            .bind(is_watchdog);
        let (leads, paused, addresses, secrets, server): (_, _, Vec<String>, Vec<String>, _) =
            self.on_lifeline(async |sql| beat.fetch_one(sql).await).await?;
        let peers = addresses
            .into_iter()
            .zip(secrets)
            .map(|(address, secret)| Peer { address, secret: Secret::new(secret) });
        Ok(Beat { standing: Standing { leads, paused }, peers: peers.collect(), server })
    }

    pub async fn retire(&self, replica: &ReplicaId) -> Result<()> {
        // On the heartbeat's connection, so that it comes after any beat that was cut short.
        let retire = sqlx::query("delete from replicas where id = $1").bind(replica);
        self.on_lifeline(async |sql| retire.execute(sql).await).await?;
        self.signals.send(Signal::Retired);
        Ok(())
    }

    /// A query on a connection whose server has vanished would wait for ever, so this one has a deadline.
    async fn on_lifeline<T>(
        &self,
        query: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> Result<T> {
        let mut lifeline = self.lifeline.lock().await;
        let connection = match &mut *lifeline {
            Some(connection) => connection,
            closed => {
                let connecting = self.pool.connector.connect();
                // Not finding the server leaves no query waiting, so it is not silence.
                let unreachable = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
                closed.insert(timeout(ACQUIRE_TIMEOUT, connecting).await.map_err(unreachable)??)
            }
        };
        let answer =
            timeout(SILENCE, query(connection)).await.map_or(Err(Error::Silent), |answer| Ok(answer?));
        answer.inspect_err(|_| *lifeline = None)
    }
}
