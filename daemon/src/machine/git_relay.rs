//! Carries git's requests from loopback to the operator. So a sandbox needs neither the network, the proxy's
//! password nor the private CA. Git brings its Worker's key, and this adds nothing.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tokio::net::TcpListener;
use url::Url;

use crate::dial::Dialer;

const CARRIED: [&str; 6] =
    ["accept", "authorization", "content-encoding", "content-type", "git-protocol", "www-authenticate"];

pub(super) async fn serve(listener: TcpListener, dialer: Dialer) -> std::io::Result<()> {
    axum::serve(listener, any(forward).with_state(dialer).into_make_service()).await
}

async fn forward(State(dialer): State<Dialer>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    // Parsing resolves `..`, so the check comes after it.
    let url = Url::parse(&format!("{}{}", dialer.url, head.uri)).ok();
    let Some(url) = url
        .filter(|url| url.as_str().starts_with(&format!("{}/git/", dialer.url)) && !url.path().contains('%'))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let request = match head.method {
        Method::POST => dialer.http.post(url).body(reqwest::Body::wrap_stream(body.into_data_stream())),
        _ => dialer.http.get(url),
    };
    match request.headers(carried(&head.headers)).send().await {
        Ok(answer) => (answer.status(), carried(answer.headers()), Body::from_stream(answer.bytes_stream()))
            .into_response(),
        Err(_) => (
            StatusCode::BAD_GATEWAY,
            [(header::CONTENT_TYPE, "text/plain")],
            "this machine cannot reach the operator\n",
        )
            .into_response(),
    }
}

fn carried(headers: &HeaderMap) -> HeaderMap {
    let carried = headers.iter().filter(|(name, _)| CARRIED.contains(&name.as_str()));
    carried.map(|(name, value)| (name.clone(), value.clone())).collect()
}
