//! A hub that does only what each test tells it to.

use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use superagent_daemon::Options;
use superagent_daemon::protocol::{self, Exit, FromDaemon, Operation, Outcome, ToDaemon};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{interval, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

const PATIENCE: Duration = Duration::from_secs(60);

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("waited too long")
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    let mut poll = interval(Duration::from_millis(5));
    soon(async {
        while !condition() {
            poll.tick().await;
        }
    })
    .await;
}

/// A zombie counts as gone, since the tests' machine may have nothing that reaps.
pub fn is_gone(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

pub fn run(command: &str) -> Operation {
    Operation::Run { command: command.into(), timeout_seconds: u64::MAX, label: None }
}

pub fn ran(outcome: Outcome) -> (Exit, String) {
    match outcome {
        Outcome::Ran { exit, output } => (exit, String::from_utf8_lossy(&output.head).into_owned()),
        other => panic!("expected a command's result, got {other:?}"),
    }
}

pub struct Hub {
    listener: TcpListener,
    pub root: TempDir,
    pub options: Options,
}

impl Hub {
    pub async fn listen() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let root = tempfile::tempdir().unwrap();
        let options = Options {
            key_file: None,
            url: format!("http://{}", listener.local_addr().unwrap()),
            token_file: root.path().join("token"),
            workspace: root.path().join("workspace"),
            log: false,
        };
        fs::write(&options.token_file, "pod-token\n").unwrap();
        Self { listener, root, options }
    }

    pub async fn connected() -> (Self, Daemon) {
        let hub = Self::listen().await;
        hub.start_daemon();
        let daemon = hub.welcome().await;
        (hub, daemon)
    }

    pub fn start_daemon(&self) -> JoinHandle<anyhow::Result<Infallible>> {
        tokio::spawn(superagent_daemon::run(self.options.clone()))
    }

    pub async fn next_dial(&self) -> Dial {
        let mut stream = BufReader::new(soon(self.listener.accept()).await.unwrap().0);
        stream.get_ref().set_nodelay(true).unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(soon(stream.read_line(&mut head)).await.unwrap(), 0);
        }
        assert!(head.starts_with("GET /daemon"));
        Dial { stream: stream.into_inner(), head }
    }

    pub async fn welcome(&self) -> Daemon {
        self.next_dial().await.welcome().await
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.options.workspace.join("repo").join(relative)
    }

    /// Waits for a command to have written a whole line to the file.
    pub async fn line_in(&self, relative: &str) -> String {
        let read = || fs::read_to_string(self.path(relative)).unwrap_or_default();
        until(|| read().ends_with('\n')).await;
        read().trim().to_owned()
    }
}

pub struct Dial {
    stream: TcpStream,
    head: String,
}

impl Dial {
    pub fn header(&self, wanted: &str) -> String {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).unwrap().1.to_owned()
    }

    pub async fn refuse(mut self, status: u16, text: &str) {
        let response = format!("HTTP/1.1 {status} No\r\ncontent-length: {}\r\n\r\n{text}", text.len());
        self.stream.write_all(response.as_bytes()).await.unwrap();
    }

    pub async fn accept(mut self) -> Daemon {
        let accept = derive_accept_key(self.header("sec-websocket-key").as_bytes());
        let response = format!(
            "HTTP/1.1 101 Go\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {accept}\r\n\r\n"
        );
        self.stream.write_all(response.as_bytes()).await.unwrap();
        Daemon(WebSocketStream::from_raw_socket(self.stream, Role::Server, None).await)
    }

    pub async fn welcome(self) -> Daemon {
        let mut daemon = self.accept().await;
        let env = vec![("GREETING".into(), "hello".into())];
        daemon.send(ToDaemon::Welcome { key: "worker-key".into(), env, bound: Vec::new() }).await;
        daemon
    }
}

pub struct Daemon(pub WebSocketStream<TcpStream>);

impl Daemon {
    pub async fn send(&mut self, message: impl serde::Serialize) {
        soon(self.0.send(Message::Binary(protocol::encode(&message).unwrap()))).await.unwrap();
    }

    /// Nothing once the connection has ended.
    pub async fn receive(&mut self) -> Option<FromDaemon> {
        loop {
            let frame = soon(self.0.next()).await?.ok()?;
            if !frame.is_pong() {
                return Some(protocol::decode(&frame.into_data()).unwrap());
            }
        }
    }

    pub async fn start(&mut self, id: &str, fence: u64, operation: Operation) {
        self.send(ToDaemon::Start { id: id.into(), fence, operation }).await;
    }

    /// The very next message must be this result. It pings meanwhile, since a daemon leaves a silent hub.
    pub async fn result(&mut self, expected: &str) -> Outcome {
        let next = async {
            loop {
                match timeout(Duration::from_secs(protocol::PING_SECONDS), self.receive()).await {
                    Ok(message) => return message,
                    Err(_) => self.0.send(Message::Ping(Default::default())).await.unwrap(),
                }
            }
        };
        match soon(next).await {
            Some(FromDaemon::Finished { id, outcome }) if id == expected => outcome,
            other => panic!("expected the result of {expected}, got {other:?}"),
        }
    }

    pub async fn peek(&mut self, id: &str) -> String {
        self.send(ToDaemon::Peek { id: id.into() }).await;
        match self.receive().await {
            Some(FromDaemon::Printed { output, .. }) => String::from_utf8(output.head.into()).unwrap(),
            other => panic!("expected what {id} printed, got {other:?}"),
        }
    }

    /// Answers come in order, so anything that was due would arrive before this one.
    pub async fn assert_quiet(&mut self) {
        assert_eq!(self.peek("unknown").await, "");
    }

    pub async fn perform(&mut self, operation: Operation) -> Outcome {
        let id = format!("op_{}", rand::random::<u64>());
        self.start(&id, 1, operation).await;
        let outcome = self.result(&id).await;
        self.send(ToDaemon::Committed { id }).await;
        outcome
    }

    pub async fn output_of(&mut self, command: &str) -> String {
        let (exit, output) = ran(self.perform(run(command)).await);
        assert_eq!(exit, Exit::Code(0), "{output}");
        output
    }

    pub async fn assert_fails(&mut self, operation: Operation, expected: &str) {
        let outcome = self.perform(operation).await;
        assert!(matches!(&outcome, Outcome::Failed(reason) if reason.contains(expected)), "{outcome:?}");
    }
}
