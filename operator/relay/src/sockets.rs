//! Keeps a socket to each chat that uses one, on every replica.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use superagent_channels::ChannelError;
use superagent_channels::chat::{Listener, Message};
use superagent_domain::chat::ChatConnection;
use superagent_domain::routing::Origin;
use superagent_domain::{Problem, Reason, ReplicaId};
use superagent_store::{Replica, Signal, Vitals};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{Relay, SWEEP};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(30);
const LISTENING_BEAT: Duration = Duration::from_secs(5);
/// If no replica has listened for this long, events may have been missed.
const LAPSE: Duration = Duration::from_secs(15);

struct Socket {
    relay: Arc<Relay>,
    origin: Origin,
    fault: watch::Sender<Option<Problem>>,
    /// Up to when nothing has been missed, or a gap has been noted.
    covered: Mutex<SystemTime>,
}

impl Relay {
    pub(crate) async fn run_sockets(self: &Arc<Self>, replica: &Replica) {
        let mut signals = self.store.signals().listen();
        let mut open: HashMap<(Origin, ChatConnection), Option<AbortOnDropHandle<()>>> = HashMap::new();
        // A replica that has just started cannot know whether any other was listening.
        let (mut lapse, mut beaten) = (Duration::ZERO, None::<Instant>);
        loop {
            let mut wanted = Vec::new();
            for config in self.configs.all() {
                let connected = config
                    .chats
                    .iter()
                    .filter_map(|chat| Some((chat.name.clone(), chat.connection.clone().ok()?)));
                wanted.extend(
                    connected.map(|(source, connection)| {
                        (Origin { router: config.id.clone(), source }, connection)
                    }),
                );
            }
            open.retain(|key, _| wanted.contains(key));
            for (origin, connection) in &wanted {
                open.entry((origin.clone(), connection.clone())).or_insert_with(|| {
                    beaten = None;
                    let hold = || {
                        tokio::spawn(self.clone().hold_socket(
                            origin.clone(),
                            connection.clone(),
                            replica.id.clone(),
                        ))
                    };
                    connection.uses_socket().then(hold).map(AbortOnDropHandle::new)
                });
            }
            let origins: Vec<Origin> = wanted.into_iter().map(|(origin, _)| origin).collect();
            let is_due = !origins.is_empty() && beaten.is_none_or(|at| at.elapsed() > LISTENING_BEAT);
            if is_due && self.store.record_listening(&origins, lapse).await.is_ok() {
                (lapse, beaten) = (LAPSE, Some(Instant::now()));
            }
            signals.wait(&Signal::Config, SWEEP).await;
        }
    }

    async fn hold_socket(self: Arc<Self>, origin: Origin, connection: ChatConnection, replica: ReplicaId) {
        let connecting = Reason::Connecting.because(format!("source {}: opening its socket", origin.source));
        let (fault, mut faults) = watch::channel(Some(connecting));
        let socket = Socket {
            relay: self.clone(),
            origin: origin.clone(),
            fault,
            covered: Mutex::new(SystemTime::now()),
        };
        let listening = async {
            let mut pause = FIRST_RETRY;
            loop {
                let started = Instant::now();
                let error = self.chats.get(&connection).await.listen(&socket).await;
                tracing::warn!(source = origin.source, %error, "a chat's socket has ended");
                let reason = if matches!(error, ChannelError::Unavailable { .. }) {
                    Reason::Disconnected
                } else {
                    error.chat_problem().reason
                };
                socket.fault.send_replace(Some(reason.because(format!("source {}: {error}", origin.source))));
                // What is said meanwhile is fetched after each failure, so a dead socket only makes it late.
                socket.note_gap();
                pause =
                    if started.elapsed() > LAST_RETRY * 2 { FIRST_RETRY } else { LAST_RETRY.min(pause * 2) };
                let asked = if let ChannelError::Unavailable { retry_after, .. } = error {
                    retry_after
                } else {
                    None
                };
                tokio::time::sleep(pause.max(asked.unwrap_or_default())).await;
            }
        };
        let recording = async {
            loop {
                let fault = faults.borrow_and_update().clone();
                let recorded = self.store.record_socket(&origin, &replica, fault.as_ref()).await;
                // A restore may have taken the row away.
                let _ =
                    tokio::time::timeout(if recorded.is_ok() { LAST_RETRY } else { SWEEP }, faults.changed())
                        .await;
            }
        };
        tokio::join!(listening, recording);
    }
}

impl Socket {
    fn note(&self, vitals: Vitals) {
        self.relay.meters.note(&self.origin, vitals);
    }

    fn note_gap(&self) {
        let from = std::mem::replace(&mut *self.covered.lock(), SystemTime::now());
        self.note(Vitals { gap_from: Some(from), ..Vitals::default() });
    }
}

impl Listener for Socket {
    fn connected(&self) {
        if self.fault.send_replace(None).is_some() {
            self.note_gap();
        }
    }

    fn heard(&self) {
        if self.fault.borrow().is_none() {
            *self.covered.lock() = SystemTime::now();
        }
        self.note(Vitals { heard: true, ..Vitals::default() });
    }

    fn malformed(&self, cause: String) {
        tracing::warn!(source = self.origin.source, cause, "a chat's frame cannot be read");
        self.note(Vitals { malformed: Some(cause), gap_from: Some(SystemTime::now()), ..Vitals::default() });
    }

    fn message(&self, message: Message) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let Some(config) = self.relay.configs.get(&self.origin.router) else { return false };
            let Some(source) = config.chat(&self.origin.source) else { return false };
            self.relay
                .take_message(&config, source, &self.origin, message, Some(source.events_per_second))
                .await
                .is_ok()
        })
    }
}
