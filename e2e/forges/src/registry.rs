//! A package registry over TLS that wants a bearer token: a folder of files, and some routes that misbehave.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

/// Serves until the runtime ends. `/echo` sends the request's headers back, and `/to/HOST` redirects there.
pub struct Registry {
    pub address: SocketAddr,
    /// The certificate of its private authority, in PEM.
    pub ca: String,
    pub token: String,
    seen: Arc<Mutex<Vec<String>>>,
    folder: TempDir,
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (client, address) = Listener::accept(&mut self.0).await;
            if let Ok(client) = self.1.accept(client).await {
                return (client, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl Registry {
    pub async fn start(bind: SocketAddr) -> Result<Self> {
        // That installs the provider.
        crate::http_client();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "A private CA");
        let (authority, key) =
            (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
        let certificate = CertificateParams::new([bind.ip().to_string(), "localhost".into()])?
            .signed_by(&key, &authority)?;
        let tls = ServerConfig::builder_with_provider(
            CryptoProvider::get_default().context("no provider")?.clone(),
        );
        let tls = tls
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        let listener = TcpListener::bind(bind).await?;
        let registry = Self {
            address: listener.local_addr()?,
            ca: authority.pem(),
            token: format!("planted/{}", crate::random_hex()),
            seen: Arc::default(),
            folder: TempDir::new()?,
        };
        let (folder, proof, seen) =
            (registry.folder().to_owned(), format!("Bearer {}", registry.token), registry.seen.clone());
        let serve = async move |request: Request| {
            let given = request
                .headers()
                .get(header::AUTHORIZATION)
                .and_then(|given| given.to_str().ok())
                .unwrap_or_default();
            seen.lock().push(format!("{} {} {given}", request.method(), request.uri()));
            if given == proof { answer(folder, &request) } else { StatusCode::UNAUTHORIZED.into_response() }
        };
        tokio::spawn(
            axum::serve(Tls(listener, Arc::new(tls).into()), axum::Router::new().fallback(serve))
                .into_future(),
        );
        Ok(registry)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Each request's method, path and `Authorization`.
    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().clone()
    }
}

fn answer(folder: PathBuf, request: &Request) -> Response {
    let path = request.uri().path();
    if let Some(host) = path.strip_prefix("/to/") {
        return (StatusCode::FOUND, [(header::LOCATION, format!("https://{host}/echo"))]).into_response();
    }
    if path == "/echo" {
        let lines = request
            .headers()
            .iter()
            .map(|(name, value)| format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes())));
        // In pieces, so that a secret crosses several borders.
        let pieces: Vec<Vec<u8>> = lines.collect::<String>().as_bytes().chunks(7).map(Into::into).collect();
        let body = Body::from_stream(stream::iter(pieces).map(Ok::<_, std::io::Error>));
        return ([("x-echo", request.headers()[header::AUTHORIZATION].clone())], body).into_response();
    }
    let file = folder.join(path.trim_start_matches('/'));
    let (file, kind) = if file.is_dir() {
        (file.join("index.html"), "text/html")
    } else {
        (file, "application/octet-stream")
    };
    std::fs::read(file)
        .map(|content| ([(header::CONTENT_TYPE, kind)], content))
        .map_err(|_| StatusCode::NOT_FOUND)
        .into_response()
}
