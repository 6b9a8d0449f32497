//! Socket Mode's server side.

use std::collections::{BTreeMap, HashMap, HashSet};

use axum::extract::ws::{Message as Frame, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::workspace::{APP, Shared, Workspace, random_hex};

const MOST_SOCKETS: usize = 10;
pub(super) const GARBAGE: &str = r#"{"type": "events_api", "payl"#;

#[derive(Clone)]
pub(super) enum Command {
    Send(String),
    GoSilent,
    Close,
}

#[derive(Default)]
pub(super) struct Sockets {
    tickets: HashSet<String>,
    /// By ticket.
    open: BTreeMap<String, mpsc::UnboundedSender<Command>>,
    /// By envelope: the ticket of its socket, and who waits for it.
    unacknowledged: HashMap<String, (String, oneshot::Sender<()>)>,
    turns: usize,
    pub counts: Vec<usize>,
    pub garble_next_greeting: bool,
}

impl Sockets {
    pub fn issue_ticket(&mut self) -> String {
        let ticket = random_hex();
        self.tickets.insert(ticket.clone());
        ticket
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn broadcast(&self, frame: &str) {
        for socket in self.open.values() {
            // A socket that has just ended loses it, as a real one would.
            let _ = socket.send(Command::Send(frame.to_owned()));
        }
    }

    pub fn end_all(&mut self, how: Command) {
        for (ticket, socket) in self.open.clone() {
            let _ = socket.send(how.clone());
            self.forget(&ticket);
        }
    }

    /// Sends it on one socket, each in turn, and gives its acknowledgement to wait for.
    pub fn send(&mut self, mut envelope: Value) -> Option<oneshot::Receiver<()>> {
        self.turns += 1;
        let (ticket, socket) = self.open.iter().nth(self.turns.checked_rem(self.open.len())?)?;
        let id = random_hex();
        envelope["envelope_id"] = id.clone().into();
        socket.send(Command::Send(envelope.to_string())).ok()?;
        let (acknowledge, acknowledged) = oneshot::channel();
        self.unacknowledged.insert(id, (ticket.clone(), acknowledge));
        Some(acknowledged)
    }

    fn forget(&mut self, ticket: &str) {
        if self.open.remove(ticket).is_some() {
            self.counts.push(self.count());
            self.unacknowledged.retain(|_, (socket, _)| socket != ticket);
        }
    }
}

pub(super) async fn upgrade(
    State(shared): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let ticket = query.get("ticket").cloned().unwrap_or_default();
    let mut workspace = shared.lock();
    if !workspace.sockets.tickets.remove(&ticket) {
        workspace.rejections.push("a socket's ticket is unknown, or was used before".into());
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if workspace.down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let shared = shared.clone();
    upgrade.on_upgrade(move |socket| async move {
        let commands = greet(&mut shared.lock(), &ticket);
        hold(&shared, &ticket, socket, commands).await;
        shared.lock().sockets.forget(&ticket);
    })
}

fn greet(workspace: &mut Workspace, ticket: &str) -> mpsc::UnboundedReceiver<Command> {
    let (socket, commands) = mpsc::unbounded_channel();
    let queue = |command| socket.send(command).expect("the receiver is at hand");
    let sockets = &mut workspace.sockets;
    if workspace.down {
        queue(Command::GoSilent);
    } else if sockets.count() == MOST_SOCKETS {
        workspace.rejections.push(format!("more than {MOST_SOCKETS} sockets"));
        queue(Command::Send(json!({"type": "disconnect", "reason": "too_many_websockets"}).to_string()));
    } else {
        if std::mem::take(&mut sockets.garble_next_greeting) {
            queue(Command::Send(GARBAGE.into()));
        }
        let count = sockets.count() + 1;
        let hello = json!({"type": "hello", "num_connections": count, "connection_info": {"app_id": APP}});
        queue(Command::Send(hello.to_string()));
        sockets.open.insert(ticket.to_owned(), socket);
        sockets.counts.push(count);
    }
    commands
}

async fn hold(
    shared: &Shared,
    ticket: &str,
    mut socket: WebSocket,
    mut commands: mpsc::UnboundedReceiver<Command>,
) {
    loop {
        tokio::select! {
            // Reading answers pings, which must not overtake a greeting or outlast an order to go silent.
            biased;
            command = commands.recv() => match command {
                Some(Command::Send(frame)) => if socket.send(Frame::text(frame)).await.is_err() {
                    return;
                },
                Some(Command::GoSilent) => std::future::pending().await,
                Some(Command::Close) | None => return,
            },
            frame = socket.recv() => match frame {
                Some(Ok(Frame::Text(text))) => acknowledge(&mut shared.lock(), ticket, &text),
                Some(Ok(Frame::Binary(_))) => shared.lock().rejections.push("a binary frame".into()),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return,
            },
        }
    }
}

fn acknowledge(workspace: &mut Workspace, ticket: &str, frame: &str) {
    let parsed: Value = serde_json::from_str(frame).unwrap_or_default();
    match workspace.sockets.unacknowledged.remove(parsed["envelope_id"].as_str().unwrap_or_default()) {
        Some((socket, waiting)) if socket == ticket => {
            // The sender may have stopped waiting.
            let _ = waiting.send(());
        }
        // It crossed an order to end this socket.
        None if !workspace.sockets.open.contains_key(ticket) => {}
        _ => workspace.rejections.push(format!("a frame acknowledges no envelope of its socket: {frame}")),
    }
}
