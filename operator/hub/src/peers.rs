//! Replicas speak to each other directly, to pass on signals and to reach a daemon that is connected elsewhere.
//! Nothing here is needed for correctness: what is lost, a sweep or a retry makes up for.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use superagent_daemon::protocol::{self, FromDaemon};
use superagent_domain::WorkspaceId;
use superagent_store::{Peer, Replica, Signal, Source};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::Hub;
use crate::keys::{credential, hash};
use crate::link::Question;

/// The encoding has no field names, so a change to these messages needs new paths.
const SIGNALS_PATH: &str = "/peer/1/signals";
const ASK_PATH: &str = "/peer/1/ask";
/// After this, the peer's sweep has done the job.
const SIGNAL_DEADLINE: Duration = Duration::from_secs(1);
const ASK_DEADLINE: Duration = Duration::from_secs(4);
/// A frozen peer holds each request until its deadline.
const SIGNALS_IN_FLIGHT: usize = 256;

pub(crate) struct Peers {
    pub replica: Arc<Replica>,
    http: reqwest::Client,
    pending: Mutex<HashSet<Signal>>,
    added: Notify,
}

impl Peers {
    pub fn new(replica: Arc<Replica>, http: reqwest::Client) -> Self {
        Self { replica, http, pending: Mutex::default(), added: Notify::new() }
    }

    pub fn tell(&self, signal: Signal) {
        self.pending.lock().insert(signal);
        self.added.notify_one();
    }

    /// Sends signals on in batches, for ever.
    pub async fn run(&self) {
        let mut sending = JoinSet::new();
        loop {
            self.added.notified().await;
            let batch: Vec<Signal> = self.pending.lock().drain().collect();
            while sending.try_join_next().is_some() {}
            for peer in self.replica.peers().iter().take(SIGNALS_IN_FLIGHT.saturating_sub(sending.len())) {
                sending.spawn(self.post(peer, SIGNALS_PATH, &batch, SIGNAL_DEADLINE));
            }
        }
    }

    /// The answer of whichever replica has the workspace's daemon.
    pub async fn ask(&self, workspace: &WorkspaceId, question: &Question) -> Option<FromDaemon> {
        let ask = |peer| self.post(peer, ASK_PATH, &(workspace, question), ASK_DEADLINE);
        let peers = self.replica.peers();
        let mut answers: FuturesUnordered<_> = peers.iter().map(ask).collect();
        while let Some(answer) = answers.next().await {
            if let Some(answer) = answer.and_then(|bytes| protocol::decode(&bytes).ok()) {
                return Some(answer);
            }
        }
        None
    }

    fn post<T: Serialize>(
        &self,
        peer: &Peer,
        path: &str,
        message: &T,
        deadline: Duration,
    ) -> impl Future<Output = Option<Bytes>> + use<T> {
        let request =
            self.http.post(format!("http://{}{path}", peer.address)).bearer_auth(peer.secret.expose());
        let request = protocol::encode(message).map(|body| request.body(body).timeout(deadline));
        async { request.ok()?.send().await.ok()?.error_for_status().ok()?.bytes().await.ok() }
    }
}

pub(crate) fn routes() -> Router<Arc<Hub>> {
    Router::new().route(SIGNALS_PATH, post(signals)).route(ASK_PATH, post(ask))
}

fn open<T: DeserializeOwned>(hub: &Hub, headers: &HeaderMap, body: &[u8]) -> Result<T, StatusCode> {
    // Comparing hashes tells a guesser nothing by its timing.
    let expected = hash(hub.peers.replica.itself.secret.expose());
    if !credential(headers).is_ok_and(|given| hash(&given) == expected) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    protocol::decode(body).map_err(|_| StatusCode::BAD_REQUEST)
}

async fn signals(State(hub): State<Arc<Hub>>, headers: HeaderMap, body: Bytes) -> Result<(), StatusCode> {
    let batch: Vec<Signal> = open(&hub, &headers, &body)?;
    batch.into_iter().for_each(|signal| hub.store.signals().send_from(signal, Source::Peer));
    Ok(())
}

async fn ask(State(hub): State<Arc<Hub>>, headers: HeaderMap, body: Bytes) -> Result<Bytes, StatusCode> {
    let (workspace, question): (WorkspaceId, Question) = open(&hub, &headers, &body)?;
    let answer = hub.ask_here(&workspace, question).await.ok_or(StatusCode::NOT_FOUND)?;
    protocol::encode(&answer).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
