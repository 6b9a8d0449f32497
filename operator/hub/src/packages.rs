//! A speculative Worker's only way out: a tunnel to the package registries that the installation lists.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::Hub;
use crate::keys::{Refusal, unavailable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TUNNEL: Duration = Duration::from_secs(30 * 60);

/// The password is the hash of the workspace's key, which is good for nothing else and so may be seen.
pub(crate) fn environment(url: &str, key_hash: &[u8]) -> [(String, String); 2] {
    let proxy = url.replacen("://", &format!("://worker:{}@", hex::encode(key_hash)), 1);
    ["HTTPS_PROXY", "https_proxy"].map(|name| (name.to_owned(), proxy.clone()))
}

fn is_listed(hosts: &[String], target: &str) -> bool {
    hosts.iter().any(|host| {
        [Some(target), target.strip_suffix(":443")]
            .into_iter()
            .flatten()
            .any(|asked| host.eq_ignore_ascii_case(asked))
    })
}

impl Hub {
    pub async fn tunnel(&self, request: Request) -> Response {
        let proof = request.headers().get(header::PROXY_AUTHORIZATION).and_then(|value| {
            let pair = BASE64_STANDARD.decode(value.to_str().ok()?.strip_prefix("Basic ")?).ok()?;
            hex::decode(pair.strip_prefix(b"worker:")?).ok()
        });
        let Some(key_hash) = proof else {
            return (
                StatusCode::PROXY_AUTHENTICATION_REQUIRED,
                [(header::PROXY_AUTHENTICATE, "Basic realm=\"superagent\"")],
            )
                .into_response();
        };
        let target = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        match self.dial_registry(&key_hash, &target).await {
            Ok(mut registry) => {
                tokio::spawn(timeout(LONGEST_TUNNEL, async move {
                    let mut worker = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
                    tokio::io::copy_bidirectional(&mut worker, &mut registry).await.ok()
                }));
                StatusCode::OK.into_response()
            }
            Err(refusal) => refusal.into_response(),
        }
    }

    async fn dial_registry(&self, key_hash: &[u8], target: &str) -> Result<TcpStream, Refusal> {
        let tenancy = self.store.tenancy(key_hash).await.map_err(unavailable)?;
        if !tenancy.is_some_and(|tenancy| tenancy.speculative && !tenancy.ended)
            || !is_listed(&self.package_hosts, target)
        {
            return Err((
                StatusCode::FORBIDDEN,
                "only a speculative Worker may use this, and only for the listed registries".into(),
            ));
        }
        let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(target)).await.ok().and_then(Result::ok);
        connected.ok_or((StatusCode::BAD_GATEWAY, format!("the operator cannot reach {target}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_host_and_port_is_reached() {
        let hosts = ["pypi.org".to_owned(), "mirror.example:8443".to_owned()];
        assert!(is_listed(&hosts, "PyPI.org:443") && is_listed(&hosts, "mirror.example:8443"));
        for target in [
            "pypi.org:22",
            "pypi.org.example:443",
            "a.pypi.org:443",
            "pypi.org@example:443",
            "mirror.example:443",
            "",
        ] {
            assert!(!is_listed(&hosts, target), "{target}");
        }
    }
}
