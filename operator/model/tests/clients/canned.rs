//! A server that gives every request the same bytes, and keeps what it was sent.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use superagent_domain::config::{Model, Protocol};
use superagent_model::{Conversation, Message, ModelError, Turn};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::common::{http, model, result, tools, user};

#[derive(Clone)]
pub struct Seen {
    pub peer: SocketAddr,
    pub head: String,
    pub body: String,
}

pub struct Canned {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Canned {
    /// Connections stay open, so a response that is shorter than it claims is a stall.
    pub async fn raw(response: String) -> Self {
        Self::hanging_up(usize::MAX, response).await
    }

    /// Answers so many requests on each connection, and closes it on reading the next.
    pub async fn hanging_up(answers: usize, response: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (seen, response) = (Arc::<Mutex<Vec<Seen>>>::default(), Arc::<str>::from(response));
        let log = seen.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, answers, response.clone(), log.clone()));
            }
        });
        Self { url, seen }
    }

    pub async fn answering(status: u16, headers: &str, body: &str) -> Self {
        Self::raw(format!("HTTP/1.1 {status} -\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()))
            .await
    }

    pub async fn streaming(events: &[Value]) -> Self {
        Self::answering(200, "", &framed(events)).await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub async fn turn(&self, protocol: Protocol) -> Result<Turn, ModelError> {
        conversation(&model(protocol, &self.url, "m"), &[]).complete(&http()).await
    }

    /// The request that `model` makes for `messages`. As its proxy, this server can stand for any host.
    pub async fn request(&self, model: &Model, messages: &[Message]) -> Value {
        drop(http());
        let proxied =
            reqwest::Client::builder().proxy(reqwest::Proxy::all(&self.url).unwrap()).build().unwrap();
        conversation(model, messages).complete(&proxied).await.unwrap();
        serde_json::from_str(&self.seen().last().unwrap().body).unwrap()
    }
}

pub fn framed(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub fn conversation(model: &Model, messages: &[Message]) -> Conversation {
    let mut conversation = Conversation::new(model, "Be brief.", &tools());
    conversation.push(&user("Go."));
    messages.iter().for_each(|message| conversation.push(message));
    conversation
}

/// The turn as it comes back from storage, then a result for each call, last call first.
pub fn answered(turn: &Turn) -> Vec<Message> {
    let stored = serde_json::to_string(&Message::Assistant(turn.clone())).unwrap();
    let results = turn.calls().into_iter().rev().map(|call| result(&call.id, &call.arguments));
    [serde_json::from_str(&stored).unwrap()].into_iter().chain(results).collect()
}

async fn serve(
    socket: TcpStream,
    mut answers: usize,
    response: Arc<str>,
    seen: Arc<Mutex<Vec<Seen>>>,
) -> std::io::Result<()> {
    let peer = socket.peer_addr()?;
    let mut socket = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if socket.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        socket.read_exact(&mut body).await?;
        seen.lock().unwrap().push(Seen { peer, head, body: String::from_utf8(body).unwrap() });
        if answers == 0 {
            return Ok(());
        }
        answers -= 1;
        socket.write_all(response.as_bytes()).await?;
    }
}
