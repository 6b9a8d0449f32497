//! Dials the hub, and carries messages for as long as each connection lasts.

use std::convert::Infallible;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::http::{StatusCode, Uri};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use crate::Error;
use crate::engine::Engine;
use crate::log::Log;
use crate::protocol::{self, FromDaemon, ToDaemon};

/// A new pod is refused until the operator has seen it, which takes moments.
const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(3 * protocol::PING_SECONDS);
/// The library zeroes this buffer before every read, and most frames are small.
const READ_BUFFER_BYTES: usize = 16 * 1024;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("cannot read the token in {}: {}", .0.display(), .1)]
    Token(PathBuf, std::io::Error),
    #[error("the hub answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("no connection to the hub: {0}")]
    Socket(#[from] tungstenite::Error),
    #[error("the hub does not answer")]
    Silent,
    #[error("the hub closed the connection")]
    Closed,
    #[error(transparent)]
    Frame(#[from] protocol::FrameError),
}

pub(crate) struct Link {
    address: Uri,
    incarnation: String,
    token_file: PathBuf,
    key_file: Option<PathBuf>,
    key: Option<String>,
    log: Log,
}

impl Link {
    pub fn new(url: &str, token_file: PathBuf, key_file: Option<PathBuf>, log: Log) -> Result<Self, Error> {
        let address = url
            .strip_prefix("http://")
            .map(|rest| rest.trim_end_matches('/'))
            .filter(|rest| !rest.is_empty())
            .and_then(|rest| format!("ws://{rest}{}", protocol::PATH).parse().ok())
            .ok_or_else(|| Error::Url(url.to_owned()))?;
        let incarnation = format!("{:032x}", rand::random::<u128>());
        Ok(Self { address, incarnation, token_file, key_file, key: None, log })
    }

    pub async fn serve(mut self, mut engine: Engine) -> Infallible {
        let mut pause = FIRST_RETRY;
        let mut last_complaint = String::new();
        loop {
            let trouble = match self.dial().await {
                Ok(socket) => {
                    self.log.line("daemon", format_args!("connected"));
                    last_complaint.clear();
                    let connected = Instant::now();
                    let Err(trouble) = self.converse(socket, &mut engine).await;
                    // A hub that accepts and hangs up at once must not be dialled in a tight loop.
                    if connected.elapsed() > LONGEST_RETRY {
                        pause = FIRST_RETRY;
                    }
                    trouble
                }
                Err(Trouble::Refused(StatusCode::UNAUTHORIZED, _)) if self.key.is_some() => {
                    self.key = None;
                    continue;
                }
                Err(trouble) => trouble,
            };
            let complaint = trouble.to_string();
            if complaint != last_complaint {
                self.log.line("daemon", format_args!("{complaint}"));
                last_complaint = complaint;
            }
            sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
            pause = LONGEST_RETRY.min(pause * 3 / 2);
        }
    }

    async fn dial(&self) -> Result<Socket, Trouble> {
        let credential = match &self.key {
            Some(key) => key.clone(),
            None => std::fs::read_to_string(&self.token_file)
                .map_err(|error| Trouble::Token(self.token_file.clone(), error))?,
        };
        let request = ClientRequestBuilder::new(self.address.clone())
            .with_header("authorization", format!("Bearer {}", credential.trim()))
            .with_header(protocol::VERSION_HEADER, protocol::VERSION)
            .with_header(protocol::INCARNATION_HEADER, &self.incarnation);
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_frame_size(Some(protocol::FRAME_BYTES))
            .max_message_size(Some(protocol::FRAME_BYTES));
        let no_delay = true;
        match timeout(DIAL_TIMEOUT, connect_async_with_config(request, Some(config), no_delay)).await {
            Ok(Ok((socket, _))) => Ok(socket),
            Ok(Err(tungstenite::Error::Http(response))) => {
                let text = String::from_utf8_lossy(response.body().as_deref().unwrap_or_default());
                Err(Trouble::Refused(response.status(), text.trim().to_owned()))
            }
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(Trouble::Silent),
        }
    }

    /// Remembers the key, and gives the variable that tells commands where it is.
    fn keep(&mut self, key: &str) -> Option<(String, String)> {
        let is_new = self.key.replace(key.to_owned()).as_deref() != Some(key);
        let path = self.key_file.as_ref()?;
        if is_new && let Err(error) = std::fs::write(path, key) {
            self.log
                .line("daemon", format_args!("git will not work: cannot write {}: {error}", path.display()));
        }
        Some(("SUPERAGENT_KEY_FILE".into(), path.to_string_lossy().into_owned()))
    }

    /// Reads while it writes, or two large frames that cross would each wait for the other.
    async fn converse(&mut self, socket: Socket, engine: &mut Engine) -> Result<Infallible, Trouble> {
        let (sink, stream) = socket.split();
        let (outbox, queued) = mpsc::unbounded_channel();
        tokio::select! {
            biased;
            ended = self.listen(stream, engine, outbox) => ended,
            ended = speak(sink, queued) => ended,
        }
    }

    async fn listen(
        &mut self,
        mut stream: SplitStream<Socket>,
        engine: &mut Engine,
        outbox: mpsc::UnboundedSender<FromDaemon>,
    ) -> Result<Infallible, Trouble> {
        let send = |message| outbox.send(message).map_err(|_| Trouble::Closed);
        let mut silence = pin!(sleep(SILENCE));
        let mut welcomed = false;
        loop {
            let frame = tokio::select! {
                biased;
                // Results wait for the welcome, which sends all that are held, so none goes twice.
                result = engine.next_result(), if welcomed => {
                    send(result)?;
                    continue;
                }
                frame = stream.next() => frame.ok_or(Trouble::Closed)??,
                () = &mut silence => return Err(Trouble::Silent),
            };
            silence.as_mut().reset(Instant::now() + SILENCE);
            if let Message::Binary(frame) = frame {
                let mut message = protocol::decode(&frame)?;
                if let ToDaemon::Welcome { key, env } = &mut message {
                    env.extend(self.keep(key));
                    welcomed = true;
                }
                engine.handle(message).into_iter().try_for_each(send)?;
            }
        }
    }
}

async fn speak(
    mut sink: SplitSink<Socket, Message>,
    mut queued: mpsc::UnboundedReceiver<FromDaemon>,
) -> Result<Infallible, Trouble> {
    while let Some(message) = queued.recv().await {
        let frame = Message::Binary(protocol::encode(&message)?);
        timeout(SILENCE, sink.send(frame)).await.map_err(|_| Trouble::Silent)??;
    }
    Err(Trouble::Closed)
}
