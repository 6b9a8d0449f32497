//! Socket Mode. Slack replaces sockets every few hours, and the old one is read until the new one is greeted.

use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use superagent_domain::config::Secret;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::api::Api;
use super::events;
use super::failure::TokenKind;
use super::wire::Fields;
use crate::ChannelError;
use crate::chat::Listener;
use crate::socket::{self, Socket};

const PING_EVERY: Duration = Duration::from_secs(5);
/// Pings are counted, not seconds, so time spent in a slow listener is not taken for silence.
const MOST_UNANSWERED_PINGS: u32 = 3;
/// Slack gives about 10 s of notice. The pause keeps a server that always asks from causing a busy loop.
const PAUSE_BEFORE_REPLACING: Duration = Duration::from_millis(500);

/// Sockets are numbered in the order in which they are opened.
type Generation = u64;

struct Sockets<'a> {
    api: &'a Api,
    app_token: &'a Secret,
    listener: &'a dyn Listener,
    /// Messages come one after another, also while two sockets are open.
    turn: Mutex<()>,
    expiring: mpsc::UnboundedSender<Generation>,
    newest_greeted: watch::Sender<Generation>,
}

pub(super) async fn listen(api: &Api, app_token: &Secret, listener: &dyn Listener) -> ChannelError {
    let (expiring, mut notices) = mpsc::unbounded_channel();
    let sockets = Sockets {
        api,
        app_token,
        listener,
        turn: Mutex::new(()),
        expiring,
        newest_greeted: watch::Sender::new(0),
    };
    let run = |generation, pause| {
        let sockets = &sockets;
        async move {
            sleep(pause).await;
            (generation, sockets.hold(generation).await)
        }
    };
    let mut newest = 1;
    let mut open = FuturesUnordered::from_iter([run(newest, Duration::ZERO)]);
    let mut cause = closed();
    loop {
        tokio::select! {
            // A socket may give notice and end in one go.
            biased;
            Some(generation) = notices.recv() => if generation == newest {
                newest += 1;
                open.push(run(newest, PAUSE_BEFORE_REPLACING));
            },
            ended = open.next() => match ended {
                Some((generation, Err(error))) if generation == newest => cause = error,
                Some(_) => {}
                None => return cause,
            },
        }
    }
}

impl Sockets<'_> {
    /// Ends well only when a newer socket has taken over.
    async fn hold(&self, generation: Generation) -> Result<(), ChannelError> {
        let answer = self.api.call_with(TokenKind::App, self.app_token, "apps.connections.open", &[]).await?;
        let mut socket = socket::open(&self.api.http, answer.string("url")).await?;
        let mut greetings = self.newest_greeted.subscribe();
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut unanswered = 0;
        loop {
            tokio::select! {
                biased;
                frame = socket.next() => {
                    let broken = |error| ChannelError::unavailable(format!("the socket broke: {error}"));
                    let frame = frame.ok_or_else(closed)?.map_err(broken)?;
                    self.listener.heard();
                    self.take(frame, &mut socket, generation).await?;
                    // Without a greeting no events come, however well pings are answered.
                    if *self.newest_greeted.borrow() >= generation {
                        unanswered = 0;
                    }
                }
                _ = greetings.changed() => if *greetings.borrow() > generation {
                    // Slack sends again what is still on its way, as that is never acknowledged.
                    return write(&mut socket, Frame::Close(None)).await;
                },
                _ = pings.tick() => {
                    if unanswered == MOST_UNANSWERED_PINGS {
                        return Err(ChannelError::unavailable("the socket to Slack has gone silent".into()));
                    }
                    unanswered += 1;
                    write(&mut socket, Frame::Ping(Default::default())).await?;
                }
            }
        }
    }

    async fn take(
        &self,
        frame: Frame,
        socket: &mut Socket,
        generation: Generation,
    ) -> Result<(), ChannelError> {
        let envelope: Value = match frame {
            Frame::Text(_) | Frame::Binary(_) => {
                serde_json::from_slice(&frame.into_data()).unwrap_or_default()
            }
            Frame::Close(_) => return Err(closed()),
            _ => return Ok(()),
        };
        match envelope.string("type") {
            "hello" => {
                self.listener.connected();
                self.newest_greeted.send_modify(|newest| *newest = generation.max(*newest));
            }
            "disconnect" => self.notice(envelope.string("reason"), generation)?,
            "events_api" | "interactive" => match events::read(&envelope["payload"]) {
                Ok(Some(message)) => {
                    let _turn = self.turn.lock().await;
                    if !self.listener.message(message).await {
                        return Ok(());
                    }
                }
                Ok(None) => {}
                // It is acknowledged, because it would be no more readable the next time.
                Err(cause) => self.listener.malformed(cause),
            },
            "" => self.listener.malformed("a frame from Slack is not JSON with a `type`".into()),
            _ => {}
        }
        match envelope.first(&["envelope_id"]) {
            Some(id) => write(socket, Frame::text(json!({"envelope_id": id}).to_string())).await,
            None => Ok(()),
        }
    }

    fn notice(&self, reason: &str, generation: Generation) -> Result<(), ChannelError> {
        match reason {
            "link_disabled" => Err(ChannelError::Refused(
                "Socket Mode is off for the app; turn it on in the app's settings, or set `receive: Webhook`"
                    .into(),
            )),
            "too_many_websockets" => Err(ChannelError::unavailable(
                "the app has too many sockets open; stop whatever else uses its `appToken`".into(),
            )),
            _ => self.expiring.send(generation).map_err(|_| closed()),
        }
    }
}

async fn write(socket: &mut Socket, frame: Frame) -> Result<(), ChannelError> {
    let written = timeout(PING_EVERY, socket.send(frame)).await.ok().and_then(Result::ok);
    written.ok_or_else(|| ChannelError::unavailable("cannot write to the socket to Slack".into()))
}

fn closed() -> ChannelError {
    ChannelError::unavailable("Slack closed the socket".into())
}
