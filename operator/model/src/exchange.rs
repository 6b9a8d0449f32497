//! One HTTP request and its streamed answer, bounded in time and size.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Body, Client, Response};
use tokio::time::{Instant, timeout, timeout_at};

use crate::ModelError;
use crate::decode::{Decoder, Reply};
use crate::endpoint::Endpoint;
use crate::sse::Events;

/// Ends a stream that only ever pings.
const WHOLE_CALL: Duration = Duration::from_secs(2 * 60 * 60);
/// For the rest of a body whose outcome is known. Reading it brings the usage and frees the connection.
const LINGER: Duration = Duration::from_secs(2);
/// A connection that lasted longer may have had the model working on the request.
const CLOSED_AT_ONCE: Duration = Duration::from_secs(2);
/// Framing included, which can be 300 bytes for each token.
const RESPONSE_BYTES: usize = 64 * 1024 * 1024;
const ERROR_BYTES: usize = 64 * 1024;

pub(crate) async fn exchange(
    http: &Client,
    endpoint: &Endpoint,
    body: Vec<Bytes>,
    decoder: Box<dyn Decoder>,
) -> Result<Reply, ModelError> {
    let stall = endpoint.stall_timeout;
    let response = timeout(stall, send(http, endpoint, body)).await.map_err(|_| stalled(stall))??;
    if !response.status().is_success() {
        return Err(read_failure(response).await);
    }
    read_stream(response, decoder, stall).await
}

/// A kept connection may close just as it is reused: llama-server closes each one after a stream, unannounced.
/// That is no failure of the model, so such a request goes out once more.
async fn send(http: &Client, endpoint: &Endpoint, body: Vec<Bytes>) -> Result<Response, ModelError> {
    let headers = endpoint.headers.as_ref().map_err(Clone::clone)?;
    let post = || {
        let pieces = futures_util::stream::iter(body.clone().into_iter().map(Ok::<_, Infallible>));
        http.post(endpoint.url.clone())
            .headers(headers.clone())
            // Some gateways refuse chunked requests.
            .header(CONTENT_LENGTH, body.iter().map(Bytes::len).sum::<usize>())
            .body(Body::wrap_stream(pieces))
            .timeout(WHOLE_CALL)
            .send()
    };
    let started = Instant::now();
    let sent = match post().await {
        Err(error) if !error.is_connect() && started.elapsed() < CLOSED_AT_ONCE => post().await,
        sent => sent,
    };
    sent.map_err(|error| endpoint.unreachable(error))
}

async fn read_stream(
    mut response: Response,
    mut decoder: Box<dyn Decoder>,
    stall: Duration,
) -> Result<Reply, ModelError> {
    let mut events = Events::default();
    let mut deadline = Instant::now() + stall;
    let mut received = 0;
    loop {
        let chunk = match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(chunk))) => chunk,
            Ok(Ok(None)) => break,
            _ if decoder.is_complete() => break,
            Ok(Err(error)) => return Err(ModelError::from_transport("the stream broke", error)),
            Err(_) => return Err(stalled(stall)),
        };
        received += chunk.len();
        if received > RESPONSE_BYTES {
            return Err(ModelError::Rejected(format!(
                "the answer is larger than {} MiB; set maxOutputTokens",
                RESPONSE_BYTES >> 20
            )));
        }
        // Keep-alive comments are not progress.
        let (was_complete, mut progressed) = (decoder.is_complete(), false);
        events.feed(&chunk, |data| {
            progressed = true;
            decoder.event(data)
        })?;
        if progressed && !was_complete {
            deadline = Instant::now() + if decoder.is_complete() { LINGER } else { stall };
        }
    }
    if let Err(error) = events.end(|data| decoder.event(data))
        && !decoder.is_complete()
    {
        return Err(error);
    }
    decoder.finish().ok_or_else(|| match response.headers().get(CONTENT_TYPE) {
        Some(media) if media.as_bytes().starts_with(b"text/html") => {
            ModelError::Rejected("HTTP 200 with a web page, not a model's answer; check baseURL".into())
        }
        _ => ModelError::unavailable("the stream ended before the model finished"),
    })
}

async fn read_failure(mut response: Response) -> ModelError {
    let deadline = Instant::now() + LINGER;
    let mut body = Vec::new();
    while body.len() < ERROR_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    ModelError::from_response(response.status().as_u16(), response.headers(), &String::from_utf8_lossy(&body))
}

fn stalled(stall: Duration) -> ModelError {
    ModelError::unavailable(format!("the model sent nothing for {} s, its stallTimeout", stall.as_secs()))
}
