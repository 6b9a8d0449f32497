//! The token for each call. A GitHub App trades its key for one that lasts an hour and opens one repository.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{Method, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::{Value, json};
use superagent_domain::Repository;
use superagent_domain::config::{Identity, Secret};
use tokio::time::Instant;

use crate::ChannelError;
use crate::api::{Answer, Api, Failure, owner_and_name};

/// A token is renewed this long before it expires, so that it outlasts a push.
const MARGIN: Duration = Duration::from_secs(10 * 60);

type Held = Arc<tokio::sync::Mutex<Option<(Secret, Instant)>>>;

#[derive(Default)]
pub(crate) struct Tokens(Mutex<HashMap<Repository, Held>>);

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: Timestamp,
}

impl Api {
    /// Without a repository, an App speaks as itself.
    pub async fn token(&self, repository: Option<&Repository>) -> Result<Secret, ChannelError> {
        let (id, key) = match &self.identity {
            // A Secret made from a file often ends in a line break.
            Identity::Token(token) => return Ok(Secret::new(token.expose().trim())),
            Identity::App { id, private_key } => (id, private_key),
        };
        let Some(repository) = repository else { return signed(id, key) };
        let held = self.tokens.0.lock().entry(repository.clone()).or_default().clone();
        let mut held = held.lock().await;
        if let Some((token, _)) = held.as_ref().filter(|(_, renew_at)| Instant::now() < *renew_at) {
            return Ok(token.clone());
        }
        let answer = self.issue(&signed(id, key)?, repository).await?;
        let Issued { token, expires_at } = answer.json()?;
        let life = Duration::try_from(expires_at.duration_since(answer.date())).unwrap_or_default();
        Ok(held.insert((Secret::new(token), Instant::now() + life.saturating_sub(MARGIN))).0.clone())
    }

    /// Drops a token that the forge has rejected. Returns whether another can be had.
    pub fn forget_token(&self, repository: &Repository) -> bool {
        self.tokens.0.lock().remove(repository).is_some()
    }

    async fn issue(&self, proof: &Secret, repository: &Repository) -> Result<Answer, Failure> {
        let installation = match self
            .attempt(self.request(Method::GET, self.repository_url(repository, &["installation"])), proof)
            .await
        {
            Err(failure) if failure.refusal() == Some(StatusCode::NOT_FOUND) => {
                return Err(ChannelError::TokenRejected(format!(
                    "the GitHub App is not installed on {repository}"
                ))
                .into());
            }
            answer => answer?.json::<Value>()?["id"].to_string(),
        };
        let request =
            self.request(Method::POST, self.url(&["app", "installations", &installation, "access_tokens"]));
        self.attempt(request.json(&json!({"repositories": [owner_and_name(repository).1]})), proof).await
    }
}

fn signed(id: &str, pem: &Secret) -> Result<Secret, ChannelError> {
    let unusable = || {
        ChannelError::TokenRejected(
            "the Secret's key `privateKey` is not the App's .pem file; set it with --from-file".into(),
        )
    };
    let key = match PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()).map_err(|_| unusable())? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        other => RsaKeyPair::from_pkcs8(other.secret_der()),
    };
    let (key, now) = (key.map_err(|_| unusable())?, Timestamp::now().as_second());
    // A minute of room at both ends, for the clocks.
    let parts =
        [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": id, "iat": now - 60, "exp": now + 540})];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
        .map_err(|_| unusable())?;
    Ok(Secret::new(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))))
}
