//! The HTTPS proxy on loopback. It opens connections to bound hosts, and passes any other through unread.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::authority::{Authority, BUNDLE_VARIABLES};
use super::{forwarded, refuse};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) enum Route {
    /// Takes each request, with its path and query.
    Bound(Arc<dyn Fn(String, Request) -> BoxFuture<'static, Response> + Send + Sync>),
    Direct,
    Refused(&'static str),
}

pub(crate) struct Proxy {
    authority: Authority,
    bundle: PathBuf,
    plain: reqwest::Client,
    /// Other users of a machine reach loopback too.
    password: String,
}

impl Proxy {
    /// Writes the certificates that commands must trust to `bundle`.
    pub fn new(bundle: PathBuf) -> Result<Self> {
        crate::install_crypto();
        Ok(Self {
            authority: Authority::new(&bundle)?,
            plain: reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .tls_certs_only([])
                .build()?,
            bundle,
            password: format!("{:032x}", rand::random::<u128>()),
        })
    }

    pub fn environment(&self, port: u16, targets: &[String]) -> Vec<(String, String)> {
        let url = format!("http://worker:{}@127.0.0.1:{port}", self.password);
        let bundle = self.bundle.to_string_lossy();
        let is_bound = |host: &&str| {
            targets.iter().any(|target| target.rsplit_once(':').is_some_and(|(bound, _)| bound == *host))
        };
        let local =
            Vec::from_iter(["localhost", "127.0.0.1", "::1"].into_iter().filter(|host| !is_bound(host)))
                .join(",");
        let proxy =
            [("HTTPS_PROXY", &*url), ("https_proxy", &url), ("NO_PROXY", &local), ("no_proxy", &local)];
        let hosts = targets
            .iter()
            .map(|target| target.strip_suffix(":443").unwrap_or(target))
            .collect::<Vec<_>>()
            .join(" ");
        let variables = proxy.into_iter().chain(BUNDLE_VARIABLES.map(|name| (name, &*bundle)));
        variables
            .chain([("SUPERAGENT_BOUND_HOSTS", &*hosts)])
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    async fn pass_on(&self, request: Request) -> Response {
        let url = request.uri().to_string();
        let answer = forwarded(&self.plain, &url, request).await;
        answer.unwrap_or_else(|error| refuse(StatusCode::BAD_GATEWAY, &error.to_string()))
    }

    /// Answers a request that names a host. `route` is given `host:port`, and the port again.
    pub async fn connect(&self, request: Request, route: impl FnOnce(&str, u16) -> Route) -> Response {
        let proof = format!("Basic {}", BASE64_STANDARD.encode(format!("worker:{}", self.password)));
        if request.headers().get(header::PROXY_AUTHORIZATION).is_none_or(|given| *given != *proof) {
            let challenge = [(header::PROXY_AUTHENTICATE, "Basic realm=\"superagent\"")];
            return (StatusCode::PROXY_AUTHENTICATION_REQUIRED, challenge).into_response();
        }
        let Some((host, port)) =
            request.uri().host().map(str::to_ascii_lowercase).zip(request.uri().port_u16().or(Some(80)))
        else {
            return refuse(StatusCode::BAD_REQUEST, "the request names no host");
        };
        let target = format!("{host}:{port}");
        let opened = match route(&target, port) {
            Route::Refused(why) => return refuse(StatusCode::FORBIDDEN, why),
            // npm sends plain HTTP to this proxy too. It gets no secret.
            _ if request.method() != Method::CONNECT => return self.pass_on(request).await,
            Route::Bound(handle) => self.authority.posing_as(&host).map(|tls| {
                tokio::spawn(async move {
                    let command =
                        tls.accept(TokioIo::new(hyper::upgrade::on(request).await.ok()?)).await.ok()?;
                    let service = service_fn(move |request: Request<_>| {
                        let path =
                            request.uri().path_and_query().map(ToString::to_string).unwrap_or_default();
                        let answer = handle(path, request.map(Body::new));
                        async { Ok::<_, Infallible>(answer.await) }
                    });
                    http1::Builder::new().serve_connection(TokioIo::new(command), service).await.ok()
                })
            }),
            Route::Direct => dial(&target).await.map(|mut server| {
                tokio::spawn(async move {
                    let mut command = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
                    tokio::io::copy_bidirectional(&mut command, &mut server).await.map(drop).ok()
                })
            }),
        };
        match opened {
            Ok(_) => StatusCode::OK.into_response(),
            Err(error) => refuse(StatusCode::BAD_GATEWAY, &format!("cannot reach {target}: {error:#}")),
        }
    }
}

/// Through the proxy that the daemon's own environment names, which commands would have used.
async fn dial(target: &str) -> Result<TcpStream> {
    let uri: Uri = format!("https://{target}").parse()?;
    let dialling = async {
        let Some(proxy) = Matcher::from_env().intercept(&uri) else {
            return Ok(TcpStream::connect(target).await?);
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
        if let Some(proof) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(proof.clone());
        }
        Ok(tunnel.call(uri.clone()).await?.into_inner())
    };
    tokio::time::timeout(CONNECT_TIMEOUT, dialling).await?
}
