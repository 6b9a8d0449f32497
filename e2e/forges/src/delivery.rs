//! Webhook requests as values, and a server that catches them.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use tokio::sync::mpsc;

use crate::server::{self, ANY_LOOPBACK_PORT, Server};

const PATIENCE: Duration = Duration::from_secs(60);

/// A signed delivery. Sending it again is a redelivery.
#[derive(Clone, Debug)]
pub struct Request {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    pub async fn send(&self, url: &str) -> Result<StatusCode> {
        let request = crate::http_client().post(url).timeout(PATIENCE).headers(self.headers.clone());
        let response = request.body(self.body.clone()).send().await;
        Ok(response.with_context(|| format!("cannot deliver a webhook to {url}"))?.status())
    }
}

/// Takes webhooks on loopback.
pub struct Receiver {
    url: String,
    caught: mpsc::UnboundedReceiver<Request>,
    _server: Server,
}

impl Receiver {
    pub fn start() -> Result<Self> {
        let (listener, address) = server::listen(ANY_LOOPBACK_PORT)?;
        let (catch, caught) = mpsc::unbounded_channel();
        let routes = axum::Router::new().fallback(async move |headers: HeaderMap, body: Bytes| {
            catch.send(Request { headers, body: body.into() }).map_err(|_| StatusCode::GONE)
        });
        Ok(Self { url: format!("http://{address}/"), caught, _server: server::serve(listener, routes)? })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn next(&mut self) -> Result<Request> {
        let caught = tokio::time::timeout(PATIENCE, self.caught.recv()).await;
        caught.ok().flatten().with_context(|| format!("no webhook came within {PATIENCE:?}"))
    }
}
