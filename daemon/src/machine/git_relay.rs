//! Carries git's requests from loopback to the operator. So a sandbox needs neither the network, the proxy's
//! password nor the private CA. Git brings its Worker's key, and this adds nothing.
//!
//! The credential proxy shares its port, which is the one that every sandbox may reach.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tokio::net::TcpListener;
use url::Url;

use super::credentials::Credentials;
use crate::dial::Dialer;
use crate::protocol::GIT_URL_HEADER;

const CARRIED: [&str; 7] = [
    "accept",
    "authorization",
    "content-encoding",
    "content-type",
    "git-protocol",
    "www-authenticate",
    GIT_URL_HEADER,
];

pub(super) async fn serve(
    listener: TcpListener,
    dialer: Dialer,
    credentials: Option<Arc<Credentials>>,
) -> std::io::Result<()> {
    let route = move |request: Request| async move {
        match credentials.filter(|_| request.uri().host().is_some()) {
            Some(credentials) => credentials.connect(request).await,
            None => forward(dialer, request).await,
        }
    };
    axum::serve(listener, any(route).into_make_service()).await
}

async fn forward(dialer: Dialer, request: Request) -> Response {
    let (head, body) = request.into_parts();
    // Parsing resolves `..`, so the check comes after it.
    let url = Url::parse(&format!("{}{}", dialer.url, head.uri)).ok();
    let Some(url) = url
        .filter(|url| url.as_str().starts_with(&format!("{}/git/", dialer.url)) && !url.path().contains('%'))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let request = match head.method {
        Method::POST | Method::PUT => {
            dialer.http.request(head.method, url).body(reqwest::Body::wrap_stream(body.into_data_stream()))
        }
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
