use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::answer::tokens_in;
use crate::anthropic::Anthropic;
use crate::chat::Chat;
use crate::rules::{Api, Verdict, filled, require, string};
use crate::{Answer, Request};

const PATIENCE: Duration = Duration::from_secs(90);
const SHOWN_ON_TIMEOUT: usize = 5;
/// Anthropic's limit.
const REQUEST_BYTES: usize = 32 * 1024 * 1024;

/// Serves both protocols until it is dropped.
pub struct ModelServer {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    books: Mutex<Books>,
    arrived: Notify,
    stopped: CancellationToken,
}

#[derive(Default)]
struct Books {
    key: Option<String>,
    context_tokens: Option<u64>,
    forgets: bool,
    accepted: u64,
    requests: Vec<Arc<Request>>,
    rejections: Vec<String>,
}

impl ModelServer {
    /// `script` answers each request that passes the rules. With no `key`, any key or none will do.
    pub async fn start(
        address: SocketAddr,
        key: Option<&str>,
        script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address)
            .await
            .unwrap_or_else(|error| panic!("cannot listen on {address}: {error}"));
        let address = listener.local_addr().expect("a bound socket has an address");
        let shared = Arc::new(Shared {
            script: Box::new(script),
            books: Mutex::new(Books { key: key.map(Into::into), ..Books::default() }),
            arrived: Notify::new(),
            stopped: CancellationToken::new(),
        });
        let routes = Router::new()
            .route("/v1/chat/completions", post(serve::<Chat>))
            .route("/v1/messages", post(serve::<Anthropic>))
            .fallback(not_found)
            .layer(DefaultBodyLimit::max(REQUEST_BYTES))
            .with_state(shared.clone());
        // Nagle's algorithm would add 40 ms to every streamed answer.
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server =
            axum::serve(listener, routes).with_graceful_shutdown(shared.stopped.clone().cancelled_owned());
        tokio::spawn(server.into_future());
        Self { address, shared }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The requests that reached the script, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.kept_since(0).iter().map(|request| Request::clone(request)).collect()
    }

    /// Why the others did not, each as `<status>: <reason>`. Wrong keys and overflows are among them.
    pub fn rejections(&self) -> Vec<String> {
        self.shared.books.lock().rejections.clone()
    }

    /// The first request, past or future, that `wanted` accepts. Panics if none comes.
    pub async fn wait_for(&self, mut wanted: impl FnMut(&Request) -> bool) -> Request {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut seen = 0;
        loop {
            let arrived = self.shared.arrived.notified();
            let unseen = self.kept_since(seen);
            seen += unseen.len();
            if let Some(request) = unseen.iter().find(|request| wanted(request)) {
                return Request::clone(request);
            }
            if tokio::time::timeout_at(deadline, arrived).await.is_err() {
                let latest = self.kept_since(seen.saturating_sub(SHOWN_ON_TIMEOUT));
                let latest: Vec<_> = latest.iter().map(ToString::to_string).collect();
                let rejections: Vec<_> = self.rejections().into_iter().rev().take(SHOWN_ON_TIMEOUT).collect();
                panic!(
                    "none of {seen} model requests matched in {PATIENCE:?}. The latest:\n\n{}\n\nRejected: {rejections:#?}",
                    latest.join("\n\n"),
                );
            }
        }
    }

    pub fn set_key(&self, key: Option<&str>) {
        self.shared.books.lock().key = key.map(Into::into);
    }

    /// Rejects larger requests as overflow, counting a token for every four bytes.
    pub fn set_context_tokens(&self, limit: Option<u64>) {
        self.shared.books.lock().context_tokens = limit;
    }

    /// While this is off, new requests stay out of memory, and [`Self::wait_for`] cannot see them.
    pub fn keep_requests(&self, keep: bool) {
        self.shared.books.lock().forgets = !keep;
    }

    fn kept_since(&self, start: usize) -> Vec<Arc<Request>> {
        self.shared.books.lock().requests[start..].to_vec()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.shared.stopped.cancel();
    }
}

impl Shared {
    fn admit<A: Api>(&self, headers: &HeaderMap, body: &Bytes) -> Result<(A, Request), (u16, String)> {
        let given = A::key(headers);
        if self.books.lock().key.as_deref().is_some_and(|key| given != Some(key)) {
            // Real services echo the key too, and clients must hide it.
            return Err((401, format!("Incorrect API key provided: {}", given.unwrap_or("none"))));
        }
        let read = read(headers, body).map_err(|why| (400, why))?;
        match (tokens_in(body.len()), self.books.lock().context_tokens) {
            (tokens, Some(limit)) if tokens > limit => Err((400, A::overflow(tokens, limit))),
            _ => Ok(read),
        }
    }

    /// Gives the request's serial number.
    fn record(&self, request: &Arc<Request>) -> u64 {
        let mut books = self.books.lock();
        if !books.forgets {
            books.requests.push(request.clone());
            self.arrived.notify_waiters();
        }
        books.accepted += 1;
        books.accepted
    }

    fn reject<A: Api>(&self, status: u16, why: &str) -> Response {
        self.books.lock().rejections.push(format!("{status}: {why}"));
        failure::<A>(status, why)
    }
}

fn read<A: Api>(headers: &HeaderMap, bytes: &Bytes) -> Verdict<(A, Request)> {
    let received = Instant::now();
    require!(
        headers.get(CONTENT_TYPE).is_some_and(|media| media == "application/json"),
        "the body must be JSON"
    );
    let body: Value =
        serde_json::from_slice(bytes).map_err(|error| format!("the body is not JSON: {error}"))?;
    require!(body["stream"] == true, "this server only streams");
    let mut request = Request {
        protocol: A::PROTOCOL,
        model: filled(string(&body, "model")?)?,
        system: String::new(),
        tools: Vec::new(),
        messages: Vec::new(),
        received,
        bytes: bytes.len(),
        body: bytes.clone(),
    };
    Ok((A::read(headers, body, &mut request)?, request))
}

async fn serve<A: Api>(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    let (api, request) = match shared.admit::<A>(&headers, &body) {
        Ok((api, request)) => (api, Arc::new(request)),
        Err((status, why)) => return shared.reject::<A>(status, &why),
    };
    let serial = shared.record(&request);
    let mut answer = (shared.script)(&request);
    while let Some(later) = answer.later.take() {
        match shared.stopped.run_until_cancelled(later).await {
            Some(known) => answer = known,
            None => return failure::<A>(503, "the server is stopping"),
        }
    }
    if let Some((status, message)) = &answer.failure {
        let mut response = failure::<A>(*status, message);
        response.headers_mut().extend(answer.retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
        return response;
    }
    let mut events = api.stream(&request, &answer.turn, serial);
    if answer.breaks_off {
        events.truncate(events.len() / 2);
    }
    let body = Body::from_stream(futures_util::stream::iter(events.into_iter().map(Ok::<_, Infallible>)));
    ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
}

async fn not_found(State(shared): State<Arc<Shared>>, uri: Uri) -> Response {
    shared.reject::<Chat>(404, &format!("nothing is served at {}", uri.path()))
}

fn failure<A: Api>(status: u16, message: &str) -> Response {
    let code = StatusCode::from_u16(status).expect("scripts give real status codes");
    (code, Json(A::error(status, message))).into_response()
}
