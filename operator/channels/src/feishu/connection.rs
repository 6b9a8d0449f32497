//! The long connection: one socket, kept for as long as it answers pings.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use prost::Message as _;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message as Wire;
use url::Url;

use super::api::Api;
use super::event;
use super::frame::{Fragments, Frame, Method};
use crate::ChannelError;
use crate::chat::{Listener, Message};
use crate::socket::{self, Socket};

/// Feishu suggests minutes, for which a dead socket would go unnoticed.
const LONGEST_PING_SECONDS: i64 = 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Endpoint {
    #[serde(rename = "URL")]
    url: String,
    #[serde(rename = "ClientConfig")]
    config: Option<ClientConfig>,
}

#[derive(Default, Deserialize)]
struct ClientConfig {
    #[serde(rename = "PingInterval")]
    ping_seconds: Option<i64>,
}

impl ClientConfig {
    fn ping_interval(&self) -> Duration {
        let suggested = self.ping_seconds.filter(|seconds| (1..LONGEST_PING_SECONDS).contains(seconds));
        Duration::from_secs(suggested.unwrap_or(LONGEST_PING_SECONDS).unsigned_abs())
    }
}

pub(super) async fn hold(api: &Api, listener: &dyn Listener) -> Result<Infallible, ChannelError> {
    let Endpoint { url, config } = api.socket_endpoint().await?;
    let service = service_id(&url).ok_or_else(|| lost("its URL has no service_id; check apiURL"))?;
    let socket = socket::open(&api.http, &url).await?;
    listener.connected();
    let mut connection = Connection {
        socket,
        listener,
        service,
        ping_interval: config.unwrap_or_default().ping_interval(),
        next_ping: Instant::now(),
        answer_due: None,
        fragments: Fragments::default(),
    };
    loop {
        connection.step().await?;
    }
}

fn service_id(url: &str) -> Option<i32> {
    Url::parse(url).ok()?.query_pairs().find(|(name, _)| name == "service_id")?.1.parse().ok()
}

fn lost(cause: impl std::fmt::Display) -> ChannelError {
    ChannelError::unavailable(format!("no socket to Feishu: {cause}"))
}

struct Connection<'a> {
    socket: Socket,
    listener: &'a dyn Listener,
    service: i32,
    ping_interval: Duration,
    next_ping: Instant,
    /// Set while nothing has come since a ping.
    answer_due: Option<Instant>,
    fragments: Fragments,
}

impl Connection<'_> {
    async fn step(&mut self) -> Result<(), ChannelError> {
        if Instant::now() >= self.next_ping {
            self.ping().await?;
            self.answer_due.get_or_insert(Instant::now() + LONGEST_SILENCE.min(self.ping_interval * 2));
        }
        let wake = self.answer_due.map_or(self.next_ping, |due| due.min(self.next_ping));
        tokio::select! {
            // An answer that waits to be read counts, however late this task runs.
            biased;
            incoming = self.socket.next() => match incoming {
                None | Some(Ok(Wire::Close(_))) => Err(lost("it was closed")),
                Some(Err(error)) => Err(lost(error)),
                Some(Ok(incoming)) => self.take(incoming).await,
            },
            () = sleep_until(wake) => match self.answer_due {
                Some(due) if due <= wake => Err(lost("it did not answer a ping")),
                _ => Ok(()),
            },
        }
    }

    async fn take(&mut self, incoming: Wire) -> Result<(), ChannelError> {
        self.answer_due = None;
        self.listener.heard();
        if incoming.is_ping() || incoming.is_pong() {
            return Ok(());
        }
        let started = Instant::now();
        let (frame, event) = match self.assemble(&incoming.into_data()) {
            Ok(Some(whole)) => whole,
            Ok(None) => return Ok(()),
            Err(cause) => {
                self.listener.malformed(cause);
                return Ok(());
            }
        };
        let envelope = serde_json::from_slice(&event).map_err(|_| "an event is not JSON".to_owned());
        let taken = match envelope.and_then(|envelope| event::read(&envelope)) {
            Ok(Some(message)) => self.hand_over(message).await?,
            Ok(None) => true,
            Err(cause) => {
                self.listener.malformed(cause);
                false
            }
        };
        self.write(frame.into_answer(taken, started.elapsed())).await
    }

    /// Gives the event that this frame completes, if there is one.
    fn assemble(&mut self, bytes: &[u8]) -> Result<Option<(Frame, Vec<u8>)>, String> {
        let mut frame = Frame::decode(bytes).map_err(|error| format!("cannot read a frame: {error}"))?;
        match (Method::try_from(frame.method), frame.header("type")) {
            (Err(_), _) | (_, None) => Err("a frame has no known method, or no type".into()),
            (Ok(Method::Control), Some("pong")) if !frame.payload().is_empty() => {
                let config: ClientConfig = serde_json::from_slice(frame.payload())
                    .map_err(|_| "cannot read the settings in a pong")?;
                self.ping_interval = config.ping_interval();
                self.next_ping = self.next_ping.min(Instant::now() + self.ping_interval);
                Ok(None)
            }
            (Ok(Method::Data), Some("event" | "card")) => {
                Ok(self.fragments.join(&mut frame)?.map(|event| (frame, event)))
            }
            _ => Ok(None),
        }
    }

    /// Pings go on meanwhile, or Feishu would hang up on a slow database.
    async fn hand_over(&mut self, message: Message) -> Result<bool, ChannelError> {
        let mut taken = self.listener.message(message);
        loop {
            tokio::select! {
                taken = &mut taken => return Ok(taken),
                () = sleep_until(self.next_ping) => self.ping().await?,
            }
        }
    }

    async fn ping(&mut self) -> Result<(), ChannelError> {
        self.next_ping = Instant::now() + self.ping_interval;
        self.write(Frame::ping(self.service)).await
    }

    async fn write(&mut self, frame: Frame) -> Result<(), ChannelError> {
        let sending = timeout(LONGEST_SILENCE, self.socket.send(Wire::binary(frame.encode_to_vec())));
        sending.await.map_err(|_| lost("it takes no more frames"))?.map_err(lost)
    }
}
