//! The long connection.

use std::collections::{HashMap, HashSet};

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State as Extract};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use prost::Message as _;
use rand::seq::IteratorRandom;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::state::{Shared, new_id};

const SERVICE: i32 = 33_554_678;
const CONTROL: i32 = 0;
const DATA: i32 = 1;
const MOST_SOCKETS: usize = 50;
/// Far less than Feishu's, so that ordinary tests meet fragments.
const FRAGMENT_BYTES: usize = 1024;
const GARBAGE: &[u8] = b"\xff\xff\xff not protobuf";

/// The first four fields are required. They are optional here so that a missing one shows.
#[derive(Clone, PartialEq, prost::Message)]
struct Frame {
    #[prost(uint64, optional, tag = "1")]
    seq_id: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    log_id: Option<u64>,
    #[prost(int32, optional, tag = "3")]
    service: Option<i32>,
    #[prost(int32, optional, tag = "4")]
    method: Option<i32>,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(bytes = "vec", optional, tag = "8")]
    payload: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Header {
    #[prost(string, optional, tag = "1")]
    key: Option<String>,
    #[prost(string, optional, tag = "2")]
    value: Option<String>,
}

fn encoded(method: i32, headers: &[(&str, &str)], payload: &[u8]) -> Message {
    let header = |&(key, value): &(&str, &str)| Header { key: Some(key.into()), value: Some(value.into()) };
    let frame = Frame {
        seq_id: Some(rand::random()),
        log_id: Some(rand::random()),
        service: Some(SERVICE),
        method: Some(method),
        headers: headers.iter().map(header).collect(),
        payload: Some(payload.into()),
    };
    Message::binary(frame.encode_to_vec())
}

fn client_config() -> Value {
    json!({"PingInterval": 2, "ReconnectCount": -1, "ReconnectInterval": 2, "ReconnectNonce": 1})
}

pub(super) struct Open {
    /// Dropping it closes the socket.
    outgoing: mpsc::UnboundedSender<Message>,
    silent: bool,
    /// By the `message_id` of their frames.
    unanswered: HashMap<String, oneshot::Sender<u16>>,
}

#[derive(Default)]
pub(super) struct Sockets {
    /// By ticket.
    open: HashMap<String, Open>,
    unused_tickets: HashSet<String>,
    down: bool,
    pub garble_next: bool,
}

impl Sockets {
    pub fn alive(&mut self) -> impl Iterator<Item = &mut Open> {
        self.open.values_mut().filter(|open| !open.silent)
    }

    pub fn is_down(&self) -> bool {
        self.down
    }

    pub fn set_down(&mut self, down: bool) {
        self.down = down;
        self.alive().for_each(|open| open.silent = down);
    }

    pub fn close_all(&mut self) {
        self.open.clear();
    }

    pub fn garble_all(&mut self) {
        self.alive().for_each(|open| open.send(Message::binary(GARBAGE)));
    }

    /// Sends to one socket, picked at random, and gives the answer's code.
    pub fn push(&mut self, event: &[u8]) -> oneshot::Receiver<u16> {
        let (answer, answered) = oneshot::channel();
        let Some(open) = self.alive().choose(&mut rand::rng()) else { return answered };
        let (id, sum) = (new_id("frame"), event.len().div_ceil(FRAGMENT_BYTES).to_string());
        // Feishu promises no order.
        for (seq, fragment) in event.chunks(FRAGMENT_BYTES).enumerate().rev() {
            let seq = seq.to_string();
            let headers =
                [("type", "event"), ("message_id", &id), ("trace_id", &id), ("sum", &sum), ("seq", &seq)];
            open.send(encoded(DATA, &headers, fragment));
        }
        open.unanswered.insert(id, answer);
        answered
    }
}

impl Open {
    fn send(&self, message: Message) {
        // It fails only for a socket that is closing.
        let _ = self.outgoing.send(message);
    }

    fn take(&mut self, message: Message) -> Result<(), &'static str> {
        let bytes = match message {
            Message::Binary(bytes) => bytes,
            Message::Text(_) => return Err("a frame is text"),
            _ => return Ok(()),
        };
        let frame = Frame::decode(bytes).map_err(|_| "a frame is not protobuf")?;
        let whole_headers = frame.headers.iter().all(|header| header.key.is_some() && header.value.is_some());
        if frame.seq_id.and(frame.log_id).and(frame.service).and(frame.method).is_none() || !whole_headers {
            return Err("a frame lacks a required field");
        }
        if frame.service() != SERVICE {
            return Err("a frame names the wrong service");
        }
        let header = |key: &str| frame.headers.iter().find(|header| header.key() == key).map(Header::value);
        match (frame.method(), header("type")) {
            (CONTROL, Some("ping")) => {
                self.send(encoded(CONTROL, &[("type", "pong")], client_config().to_string().as_bytes()));
            }
            (DATA, Some("event")) => {
                let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
                let code = payload["code"].as_u64().and_then(|code| code.try_into().ok());
                let code = code.ok_or("an answer has no code")?;
                let waiting = header("message_id").and_then(|id| self.unanswered.remove(id));
                // It fails if the answer came too late.
                let _ = waiting.ok_or("an answer is to no event")?.send(code);
            }
            _ => return Err("a frame is neither a ping nor an answer"),
        }
        Ok(())
    }
}

pub(super) fn routes() -> Router<Shared> {
    Router::new().route("/callback/ws/endpoint", post(endpoint)).route("/ws/v2", get(upgrade))
}

async fn endpoint(
    Extract(shared): Extract<Shared>,
    headers: HeaderMap,
    Json(given): Json<Value>,
) -> Json<Value> {
    let mut state = shared.lock();
    if given["AppID"] != state.app.id || given["AppSecret"] != state.app.secret {
        return Json(
            json!({"code": 1000040345, "msg": "app_id or app_secret is invalid", "data": {"URL": ""}}),
        );
    }
    if state.sockets.alive().count() >= MOST_SOCKETS {
        return Json(json!({"code": 1000040350, "msg": "the number of connections exceeded the limit"}));
    }
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let ticket = new_id("ticket");
    let url =
        format!("ws://{host}/ws/v2?device_id={}&service_id={SERVICE}&ticket={ticket}", rand::random::<u32>());
    state.sockets.unused_tickets.insert(ticket);
    Json(json!({"code": 0, "msg": "", "data": {"URL": url, "ClientConfig": client_config()}}))
}

async fn upgrade(
    Extract(shared): Extract<Shared>,
    Query(mut query): Query<HashMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let mut state = shared.lock();
    let Some(ticket) = query.remove("ticket").filter(|ticket| state.sockets.unused_tickets.remove(ticket))
    else {
        state.rejections.push("a socket came without a fresh ticket".into());
        return StatusCode::FORBIDDEN.into_response();
    };
    if state.sockets.down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    // It is listed before the client hears of it, so an event right after that is not lost.
    let (outgoing, queue) = mpsc::unbounded_channel();
    let open = Open { outgoing, silent: false, unanswered: HashMap::new() };
    if std::mem::take(&mut state.sockets.garble_next) {
        open.send(Message::binary(GARBAGE));
    }
    state.sockets.open.insert(ticket.clone(), open);
    let listed = Listed { shared: shared.clone(), ticket };
    drop(state);
    upgrade.on_upgrade(|socket| serve(socket, queue, listed))
}

/// Takes a socket off the list however it ends, also if its upgrade fails.
struct Listed {
    shared: Shared,
    ticket: String,
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.shared.lock().sockets.open.remove(&self.ticket);
    }
}

async fn serve(mut socket: WebSocket, mut queue: mpsc::UnboundedReceiver<Message>, listed: Listed) {
    loop {
        tokio::select! {
            outgoing = queue.recv() => {
                let Some(outgoing) = outgoing else { return };
                if socket.send(outgoing).await.is_err() {
                    return;
                }
            }
            incoming = socket.recv() => {
                let Some(Ok(incoming)) = incoming else { return };
                let mut state = listed.shared.lock();
                let alive = state.sockets.open.get_mut(&listed.ticket).filter(|open| !open.silent);
                if let Some(Err(why)) = alive.map(|open| open.take(incoming)) {
                    state.rejections.push(why.into());
                }
            }
        }
    }
}
