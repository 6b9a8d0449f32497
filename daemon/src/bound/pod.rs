//! A pod holds no secret, so its proxy hands requests for bound hosts to the operator.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode};
use axum::routing::any;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Proxy, Route, forwarded, refuse};
use crate::dial::Dialer;
use crate::log::Log;
use crate::protocol::{BOUND_KEY_HEADER, BOUND_PATH, BOUND_REQUEST_HEADER, FromDaemon, ToDaemon};
use crate::tenant::Hands;

/// Starts the proxy when the hub first names a bound host.
pub(crate) struct WithProxy<H> {
    hands: H,
    dialer: Dialer,
    bundle: PathBuf,
    log: Log,
    latest: Arc<Mutex<Welcomed>>,
    running: Option<Running>,
}

#[derive(Default)]
struct Welcomed {
    key: String,
    targets: Vec<String>,
}

struct Running {
    proxy: Arc<Proxy>,
    port: u16,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl<H> WithProxy<H> {
    pub fn new(hands: H, dialer: Dialer, bundle: PathBuf, log: Log) -> Self {
        Self { hands, dialer, bundle, log, latest: Arc::default(), running: None }
    }

    fn start(&self) -> Result<Running> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (port, proxy) = (listener.local_addr()?.port(), Arc::new(Proxy::new(self.bundle.clone())?));
        let (serving, dialer, latest) = (proxy.clone(), self.dialer.clone(), self.latest.clone());
        let connect = move |request: Request| async move {
            let route = |target: &str, _| {
                let latest = latest.lock();
                match latest.targets.iter().any(|bound| bound == target) {
                    true => to_operator(dialer, latest.key.clone(), target.to_owned()),
                    false => Route::Direct,
                }
            };
            serving.connect(request, route).await
        };
        let server =
            axum::serve(tokio::net::TcpListener::from_std(listener)?, any(connect).into_make_service());
        Ok(Running { proxy, port, _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())) })
    }
}

/// The path goes in a header, where nothing resolves `..` against the operator's own routes.
fn to_operator(dialer: Dialer, key: String, target: String) -> Route {
    Route::Bound(Arc::new(move |path, mut request| {
        for (name, value) in [(BOUND_KEY_HEADER, &key), (BOUND_REQUEST_HEADER, &format!("{target}{path}"))] {
            request.headers_mut().extend(
                HeaderValue::try_from(value).map(|value| (axum::http::HeaderName::from_static(name), value)),
            );
        }
        let dialer = dialer.clone();
        Box::pin(async move {
            let answer = forwarded(&dialer.http, &format!("{}{BOUND_PATH}", dialer.url), request).await;
            answer.unwrap_or_else(|_| refuse(StatusCode::BAD_GATEWAY, "this pod cannot reach the operator"))
        })
    }))
}

impl<H: Hands> Hands for WithProxy<H> {
    fn handle(&mut self, mut message: ToDaemon) -> Vec<FromDaemon> {
        if let ToDaemon::Welcome { key, env, bound } = &mut message {
            *self.latest.lock() = Welcomed { key: key.clone(), targets: bound.clone() };
            if self.running.is_none() && !bound.is_empty() {
                let failed = |error: &anyhow::Error| {
                    self.log.line("proxy", format_args!("no credential proxy: {error:#}"))
                };
                self.running = self.start().inspect_err(failed).ok();
            }
            env.extend(
                self.running.iter().flat_map(|running| running.proxy.environment(running.port, bound)),
            );
        }
        self.hands.handle(message)
    }

    async fn next_result(&mut self) -> FromDaemon {
        self.hands.next_result().await
    }
}
