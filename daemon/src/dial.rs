//! Reaches the operator: over TLS, through the proxy that the environment names.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Certificate, Client, StatusCode, Upgraded, header};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use url::{Host, Url};

use crate::protocol::{FRAME_BYTES, VERSION, VERSION_HEADER};

const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// The library zeroes this buffer before every read, and most frames are small.
const READ_BUFFER_BYTES: usize = 16 * 1024;
const REFUSAL_CHARS: usize = 400;

pub(crate) type Socket = WebSocketStream<Upgraded>;
pub(crate) type Headers = Vec<(&'static str, String)>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("the hub answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("no connection to the hub: {0:#}")]
    Broken(#[from] anyhow::Error),
    #[error("the hub does not answer")]
    Silent,
    #[error("the hub closed the connection")]
    Closed,
}

#[derive(Clone)]
pub(crate) struct Dialer {
    pub http: Client,
    /// Without a closing slash.
    pub url: String,
}

impl Dialer {
    /// A pod is inside the cluster, whatever its operator's address looks like.
    pub fn in_cluster(url: &str) -> anyhow::Result<Self> {
        Self::new(&parse(url)?, None)
    }

    /// `authority` holds PEM certificates to trust beside the system's.
    pub fn outside(url: &str, authority: Option<&str>) -> anyhow::Result<Self> {
        let url = parse(url)?;
        ensure!(
            url.scheme() == "https" || url.host().is_some_and(|host| may_be_plain(&host)),
            "{url} is not encrypted. Use https; plain http is only for loopback and for names under .svc"
        );
        Self::new(&url, authority)
    }

    fn new(url: &Url, authority: Option<&str>) -> anyhow::Result<Self> {
        install_crypto();
        let client = Client::builder()
            .user_agent(concat!("superagent-daemon/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(DIAL_TIMEOUT)
            .http1_only()
            // A connection that has sat through a suspend is dead, and looks alive.
            .pool_max_idle_per_host(0);
        let client = match authority {
            // A proxy would carry the plain text off the machine, and an image may have no certificates.
            _ if url.scheme() == "http" => client.no_proxy().tls_certs_only([]),
            Some(pem) => {
                let certificates = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
                ensure!(!certificates.is_empty(), "the CA file holds no PEM certificate");
                client.tls_certs_merge(certificates)
            }
            None => client,
        };
        Ok(Self {
            http: client.build().context("setting up TLS")?,
            url: url.as_str().trim_end_matches('/').into(),
        })
    }

    pub async fn dial(&self, path: &str, headers: Headers) -> Result<Socket, Trouble> {
        let request = (self.http.get(format!("{}{path}", self.url)))
            .header(header::CONNECTION, "upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            .header(VERSION_HEADER, VERSION);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let dialling = async {
            let mut response = request.send().await.map_err(broken)?;
            if response.status() != StatusCode::SWITCHING_PROTOCOLS {
                let body = response.chunk().await.ok().flatten().unwrap_or_default();
                return Err(Trouble::Refused(response.status(), printable(&String::from_utf8_lossy(&body))));
            }
            let config = WebSocketConfig::default()
                .read_buffer_size(READ_BUFFER_BYTES)
                .max_frame_size(Some(FRAME_BYTES))
                .max_message_size(Some(FRAME_BYTES));
            Ok(WebSocketStream::from_raw_socket(
                response.upgrade().await.map_err(broken)?,
                Role::Client,
                Some(config),
            )
            .await)
        };
        tokio::time::timeout(DIAL_TIMEOUT, dialling).await.unwrap_or(Err(Trouble::Silent))
    }
}

pub(crate) fn broken(error: impl Into<anyhow::Error>) -> Trouble {
    Trouble::Broken(error.into())
}

/// The hub's words, on one line that cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.trim().chars().take(REFUSAL_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Call before anything uses TLS.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
pub fn install_crypto() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn parse(given: &str) -> anyhow::Result<Url> {
    let is_bare = |url: &Url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none();
    match Url::parse(given) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && is_bare(&url) => Ok(url),
        _ => bail!("cannot dial {given:?}: the address must look like https://superagent.example.com"),
    }
}

fn may_be_plain(host: &Host<&str>) -> bool {
    match host {
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
        Host::Domain(name) => {
            let name = name.trim_end_matches('.');
            name == "localhost" || name.ends_with(".svc") || name.ends_with(".svc.cluster.local")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_goes_only_to_loopback_or_a_service() {
        for host in ["localhost:1", "127.0.0.2", "[::1]", "a.b.svc:8080", "A.b.SVC.cluster.local."] {
            assert!(Dialer::outside(&format!("http://{host}/"), None).is_ok(), "{host}");
        }
        for host in
            ["example.com", "10.0.0.1", "localhost.example.com", "a.svc.example.com", "127.0.0.1@example.com"]
        {
            assert!(Dialer::outside(&format!("http://{host}/"), None).is_err(), "{host}");
        }
    }
}
