//! A pod proves itself once with its token, and from then on with a key that is good only for its Worker.

use axum::http::{HeaderMap, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use superagent_store::Tenancy;

use crate::Hub;

const KEY_PREFIX: &str = "sawk_";

pub(crate) type Refusal = (StatusCode, String);

/// A caller whose key is good.
pub(crate) struct Tenant {
    pub tenancy: Tenancy,
    pub key: String,
    pub key_hash: Vec<u8>,
}

/// A daemon sends a bearer token, and git a password.
pub(crate) fn credential(headers: &HeaderMap) -> Result<String, Refusal> {
    let given = || match headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')? {
        ("Bearer", token) => Some(token.to_owned()),
        ("Basic", pair) => {
            Some(String::from_utf8(BASE64_STANDARD.decode(pair).ok()?).ok()?.split_once(':')?.1.to_owned())
        }
        _ => None,
    };
    given().ok_or_else(|| (StatusCode::UNAUTHORIZED, "this route is only for Workers' pods".into()))
}

pub(crate) fn hash(key: &str) -> Vec<u8> {
    digest(&SHA256, key.as_bytes()).as_ref().to_vec()
}

/// The caller is not yet known, so the cause goes only to the log.
fn unavailable(cause: impl std::fmt::Display) -> Refusal {
    tracing::warn!(%cause, "checking a pod's credential");
    (StatusCode::SERVICE_UNAVAILABLE, "the operator cannot check credentials just now; try again".into())
}

impl Hub {
    pub(crate) async fn tenant(&self, key: &str) -> Result<Tenant, Refusal> {
        let key_hash = hash(key);
        match self.store.tenancy(&key_hash).await.map_err(unavailable)? {
            Some(tenancy) => Ok(Tenant { tenancy, key: key.to_owned(), key_hash }),
            None => Err((StatusCode::UNAUTHORIZED, "this pod does not serve a Worker, or not yet".into())),
        }
    }

    /// Takes a key, or trades a pod's token for a new one.
    pub(crate) async fn admit_daemon(&self, credential: &str) -> Result<Tenant, Refusal> {
        if credential.starts_with(KEY_PREFIX) {
            return self.tenant(credential).await;
        }
        let Some(pod_uid) = (self.verify_pod)(credential.to_owned()).await.map_err(unavailable)? else {
            return Err((StatusCode::UNAUTHORIZED, "the token is not a pod's token for the hub".into()));
        };
        let key = format!("{KEY_PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
        self.store.issue_key(&pod_uid, &hash(&key)).await.map_err(unavailable)?;
        self.tenant(&key).await
    }
}
