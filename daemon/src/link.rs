//! Keeps a connection to the hub, and carries messages for as long as each one lasts.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use crate::dial::{Dialer, Headers, Socket, Trouble, broken};
use crate::log::Log;
use crate::protocol::{self, FRAME_SECONDS, PING_SECONDS};

/// A new pod is refused until the operator has seen it, which takes moments.
const FIRST_RETRY: Duration = Duration::from_millis(10);
const SILENCE: Duration = Duration::from_secs(3 * PING_SECONDS);

/// This end of a link. It outlives every connection.
pub(crate) trait Party {
    type Hears: DeserializeOwned;
    type Says: Serialize;
    const PATH: &str;
    const LONGEST_RETRY: Duration;

    fn headers(&self) -> Result<Headers, Trouble>;

    fn refused(&mut self, status: StatusCode) -> Retry;

    /// Acts on a message without waiting for anything, and returns what to answer at once.
    fn hear(&mut self, message: Self::Hears) -> Vec<Self::Says>;

    /// Waits for something to say. Safe to cancel.
    async fn next(&mut self) -> Self::Says;
}

pub(crate) enum Retry {
    AtOnce,
    Later,
    Never,
}

/// Returns only a refusal that the party takes for final.
pub(crate) async fn keep<P: Party>(dialer: &Dialer, party: &mut P, log: &Log) -> Trouble {
    let (mut pause, mut last_complaint) = (FIRST_RETRY, String::new());
    loop {
        let dialled = match party.headers() {
            Ok(headers) => dialer.dial(P::PATH, headers).await,
            Err(trouble) => Err(trouble),
        };
        let trouble = match dialled {
            Ok(socket) => {
                log.line("daemon", format_args!("connected"));
                last_complaint.clear();
                let connected = Instant::now();
                let Err(trouble) = converse(socket, party).await;
                // A hub that accepts and hangs up at once must not be dialled in a tight loop.
                if connected.elapsed() > Duration::from_secs(1) {
                    pause = FIRST_RETRY;
                }
                trouble
            }
            Err(trouble @ Trouble::Refused(status, _)) => match party.refused(status) {
                Retry::AtOnce => continue,
                Retry::Later => trouble,
                Retry::Never => return trouble,
            },
            Err(trouble) => trouble,
        };
        let complaint = trouble.to_string();
        if complaint != last_complaint {
            log.line("daemon", format_args!("{complaint}"));
            last_complaint = complaint;
        }
        sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        pause = P::LONGEST_RETRY.min(pause * 3 / 2);
    }
}

/// Reads while it writes, or two large frames that cross would each wait for the other.
async fn converse(socket: Socket, party: &mut impl Party) -> Result<Infallible, Trouble> {
    let (sink, stream) = socket.split();
    let (outbox, queued) = mpsc::unbounded_channel();
    tokio::select! {
        biased;
        ended = listen(stream, party, outbox) => ended,
        ended = speak(sink, queued) => ended,
    }
}

async fn listen<P: Party>(
    mut stream: SplitStream<Socket>,
    party: &mut P,
    outbox: mpsc::UnboundedSender<Message>,
) -> Result<Infallible, Trouble> {
    let send = |message: P::Says| {
        outbox.send(Message::Binary(protocol::encode(&message).map_err(broken)?)).map_err(|_| Trouble::Closed)
    };
    let mut silence = pin!(sleep(SILENCE));
    let mut welcomed = false;
    loop {
        let frame = tokio::select! {
            biased;
            // Results wait for the welcome, which sends all that are held, so none goes twice.
            message = party.next(), if welcomed => {
                send(message)?;
                continue;
            }
            frame = stream.next() => frame.ok_or(Trouble::Closed)?.map_err(broken)?,
            () = &mut silence => return Err(Trouble::Silent),
        };
        silence.as_mut().reset(Instant::now() + SILENCE);
        if let Message::Binary(frame) = frame {
            welcomed = true;
            party.hear(protocol::decode(&frame).map_err(broken)?).into_iter().try_for_each(send)?;
        }
    }
}

async fn speak(
    mut sink: SplitSink<Socket, Message>,
    mut queued: mpsc::UnboundedReceiver<Message>,
) -> Result<Infallible, Trouble> {
    while let Some(frame) = queued.recv().await {
        let sent = timeout(Duration::from_secs(FRAME_SECONDS), sink.send(frame)).await;
        sent.map_err(|_| Trouble::Silent)?.map_err(broken)?;
    }
    Err(Trouble::Closed)
}
