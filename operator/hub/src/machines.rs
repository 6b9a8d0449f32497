//! Executors' own connections, on which each learns which workspaces to have open.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use superagent_daemon::protocol::{self, Assignment, FromMachine, ToMachine};
use superagent_domain::ExecutorId;
use superagent_domain::executor::is_label;
use superagent_store::{Assigned, Executor, JoinRefusal, Signal, VolumeState};
use tokio::sync::watch;
use tokio::time::{Instant, interval, interval_at, timeout};

use crate::keys::{Refusal, credential, hash, header, unavailable};
use crate::link::PING;
use crate::{Hub, SWEEP};

const LAST_SEEN: Duration = Duration::from_secs(30);

/// What each connected Executor was last told. Dropping a sender ends its connection.
pub(crate) type Machines = Mutex<HashMap<ExecutorId, watch::Sender<Option<ToMachine>>>>;

pub(crate) struct Arrival {
    executor: Executor,
    platform: String,
    sandbox: String,
}

impl Hub {
    pub(crate) async fn admit_machine(&self, headers: &HeaderMap) -> Result<Arrival, Refusal> {
        let key_hash = hash(&credential(headers)?);
        if let Some(token) = header(headers, protocol::JOIN_HEADER) {
            self.store.join(&hash(token), &key_hash).await.map_err(unavailable)?.map_err(|refusal| {
                let status = if matches!(refusal, JoinRefusal::NameTaken(_)) {
                    StatusCode::CONFLICT
                } else {
                    StatusCode::GONE
                };
                (status, refusal.to_string())
            })?;
        }
        let revoked = "this machine was revoked: its Executor was deleted, has expired, or was applied for another owner. To use it again, join with a new token";
        let executor = self.store.executor_with_key(&key_hash).await.map_err(unavailable)?;
        let label =
            |name| header(headers, name).filter(|text| is_label(text)).unwrap_or("unknown").to_owned();
        Ok(Arrival {
            executor: executor.ok_or((StatusCode::GONE, revoked.into()))?,
            platform: label(protocol::PLATFORM_HEADER),
            sandbox: label(protocol::SANDBOX_HEADER),
        })
    }

    /// Keeps every connected Executor's assignment current, for ever.
    pub(crate) async fn assign_machines(&self) {
        let mut signals = self.store.signals().listen();
        loop {
            signals.wait(&Signal::Machines, SWEEP).await;
            let connected: Vec<ExecutorId> = self.machines.lock().keys().cloned().collect();
            if !connected.is_empty() {
                // An outage of Postgres is logged by the heartbeat, and changes nothing on a machine.
                let _ = self.assign(&connected).await;
            }
        }
    }

    async fn assign(&self, connected: &[ExecutorId]) -> superagent_store::Result<()> {
        let valid = self.store.valid_executors(connected).await?;
        let mut rows: HashMap<ExecutorId, Vec<Assigned>> =
            valid.iter().map(|id| (id.clone(), Vec::new())).collect();
        for row in self.store.assignments(&valid).await? {
            rows.entry(row.executor.clone()).or_default().push(row);
        }
        let mut machines = self.machines.lock();
        for id in connected {
            match (rows.get(id), machines.get(id)) {
                (Some(rows), Some(told)) => {
                    let wanted = Some(self.assignment(rows));
                    if *told.borrow() != wanted {
                        told.send_replace(wanted);
                    }
                }
                _ => drop(machines.remove(id)),
            }
        }
        Ok(())
    }

    fn assignment(&self, rows: &[Assigned]) -> ToMachine {
        let is_needed = |row: &&Assigned| {
            let idle_after =
                self.configs.get(&row.router).map_or(0, |config| config.workers.idle_after.as_secs());
            let is_busy = row.idle_seconds.is_none_or(|idle| idle.max(0).cast_unsigned() < idle_after);
            row.state == VolumeState::Saving || (row.state == VolumeState::Live && is_busy)
        };
        let open = rows.iter().filter(is_needed).map(|row| Assignment {
            workspace: row.workspace.to_string(),
            worker: row.worker_name.clone(),
            saving: row.state == VolumeState::Saving,
        });
        let remove =
            rows.iter().filter(|row| row.state == VolumeState::Removing).map(|row| row.workspace.to_string());
        ToMachine::Assign { open: open.collect(), remove: remove.collect() }
    }
}

pub(crate) async fn serve(hub: Arc<Hub>, arrival: Arrival, mut socket: WebSocket) {
    let (id, link) = (&arrival.executor.id, rand::random());
    let (sender, mut told) = watch::channel(None);
    hub.machines.lock().insert(id.clone(), sender);
    converse(&hub, &arrival, link, &mut socket, &mut told).await;
    drop((socket, told));
    hub.machines.lock().retain(|_, sender| !sender.is_closed());
    if let Err(error) = hub.store.executor_left(id, link).await {
        tracing::warn!(%error, executor = arrival.executor.name, "recording that a machine has left");
    }
}

/// On any error the connection is dropped, and the daemon dials again.
async fn converse(
    hub: &Hub,
    Arrival { executor, platform, sandbox }: &Arrival,
    link: i64,
    socket: &mut WebSocket,
    told: &mut watch::Receiver<Option<ToMachine>>,
) -> Option<()> {
    let (store, frame) =
        (&hub.store, |message: &ToMachine| protocol::encode(message).ok().map(Message::Binary));
    store.executor_connected(&executor.id, (&hub.peers.replica.id, link), platform, sandbox).await.ok()?;
    store.signals().send(Signal::Machines);
    let mut outgoing =
        frame(&ToMachine::Welcome { namespace: executor.namespace.clone(), name: executor.name.clone() });
    let (mut pings, mut seen, mut heard) =
        (interval(PING), interval_at(Instant::now() + LAST_SEEN, LAST_SEEN), Instant::now());
    loop {
        if let Some(message) = outgoing.take() {
            timeout(PING * 3, socket.send(message)).await.ok()?.ok()?;
        }
        tokio::select! {
            biased;
            changed = told.changed() => outgoing = changed.ok().map(|()| told.borrow_and_update().as_ref().and_then(frame))?,
            received = socket.recv() => {
                heard = Instant::now();
                if let Message::Binary(bytes) = received?.ok()? {
                    let FromMachine::Removed { workspace } = protocol::decode(&bytes).ok()?;
                    store.record_removed(&executor.id, &workspace.parse().ok()?).await.ok()?;
                }
            }
            _ = pings.tick() => outgoing = Some((heard.elapsed() <= PING * 3).then(|| Message::Ping(Default::default()))?),
            _ = seen.tick() => store.executor_seen(&executor.id, link).await.unwrap_or(true).then_some(())?,
        }
    }
}
