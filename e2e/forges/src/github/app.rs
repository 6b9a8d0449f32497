//! A GitHub App: its key, and installation tokens that expire and open only the repositories that they name.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::GitHub;
use super::rest::{Refusal, not_found, refuse};
use super::state::State;
use crate::Access;

const ID: &str = "4711";
const INSTALLATION: &str = "88";

pub(super) struct App {
    slug: String,
    public_key: Vec<u8>,
    token_life: Duration,
    /// Each with the time that it has left, and its repositories' names without their owner.
    tokens: HashMap<String, (Duration, Option<Vec<String>>)>,
}

impl GitHub {
    /// Gives its id, and its key as GitHub has it downloaded.
    pub fn install_app(
        &self,
        slug: &str,
        repositories: &[&str],
        token_life: Duration,
    ) -> Result<(String, String)> {
        let pem = Command::new("openssl")
            .args(["genrsa", "-traditional", "2048"])
            .output()
            .context("cannot run openssl")?
            .stdout;
        let key = RsaKeyPair::from_der(PrivatePkcs1KeyDer::from_pem_slice(&pem)?.secret_pkcs1_der())
            .ok()
            .context("no RSA key")?;
        let mut state = self.state.lock();
        for repository in repositories {
            state.repository(repository)?.access.insert(format!("{slug}[bot]"), Access::Write);
        }
        state.app = Some(App {
            slug: slug.into(),
            public_key: key.public().as_ref().into(),
            token_life,
            tokens: HashMap::new(),
        });
        Ok((ID.into(), String::from_utf8(pem)?))
    }

    /// Ages every installation token, and gives them all. No other clock moves.
    pub fn age_tokens(&self, by: Duration) -> Vec<String> {
        let mut state = self.state.lock();
        let tokens = state.app.iter_mut().flat_map(|app| &mut app.tokens);
        tokens.map(|(token, (left, _))| (*left = left.saturating_sub(by), token.clone()).1).collect()
    }
}

impl State {
    /// Whose token it is. An installation's opens nothing that is not below a repository that it names.
    pub fn login(&self, token: &str, repository: Option<&str>) -> Result<String, Refusal> {
        let bad = || refuse(StatusCode::UNAUTHORIZED, "Bad credentials");
        let Some((app, (left, names))) =
            self.app.as_ref().and_then(|app| Some((app, app.tokens.get(token)?)))
        else {
            return self.logins_by_token.get(token).cloned().ok_or_else(bad);
        };
        match repository {
            _ if left.is_zero() => Err(bad()),
            None => Err(refuse(StatusCode::FORBIDDEN, "Resource not accessible by integration")),
            Some(name) if names.as_ref().is_some_and(|names| !names.iter().any(|it| it == name)) => {
                Err(not_found())
            }
            Some(_) => Ok(format!("{}[bot]", app.slug)),
        }
    }

    /// The routes that take a JWT. None for any other.
    pub fn app_route(
        &mut self,
        method: &str,
        path: &[&str],
        jwt: &str,
        body: &[u8],
    ) -> Option<Result<Value, Refusal>> {
        if !matches!(path, ["app", ..] | ["repos", _, _, "installation"]) {
            return None;
        }
        let Some(app) = self.app.as_mut().filter(|app| app.has_signed(jwt) == Some(true)) else {
            return Some(Err(refuse(StatusCode::UNAUTHORIZED, "A JSON web token could not be decoded")));
        };
        let login = format!("{}[bot]", app.slug);
        Some(match (method, path) {
            ("GET", ["app"]) => Ok(json!({"slug": app.slug})),
            ("GET", ["repos", owner, name, _]) => {
                let access =
                    self.repository(&format!("{owner}/{name}")).ok().and_then(|it| it.access_of(&login));
                access.map(|_| json!({"id": INSTALLATION.parse::<u64>().ok()})).ok_or_else(not_found)
            }
            ("POST", ["app", "installations", INSTALLATION, "access_tokens"]) => {
                let names = serde_json::from_slice::<Value>(body)
                    .ok()
                    .and_then(|body| serde_json::from_value(body["repositories"].clone()).ok());
                let token = format!("ghs_{}", crate::random_hex());
                app.tokens.insert(token.clone(), (app.token_life, names));
                Ok(json!({"token": token, "expires_at": Timestamp::now().checked_add(app.token_life).ok()}))
            }
            _ => Err(not_found()),
        })
    }
}

impl App {
    fn has_signed(&self, jwt: &str) -> Option<bool> {
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let (message, signature) = jwt.rsplit_once('.')?;
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key)
            .verify(message.as_bytes(), &decode(signature)?)
            .ok()?;
        let (header, claims) = message.split_once('.')?;
        let [header, claims] =
            [header, claims].map(|part| serde_json::from_slice::<Value>(&decode(part)?).ok());
        let (claims, now) = (claims?, Timestamp::now().as_second());
        Some(
            header?["alg"] == "RS256"
                && claims["iss"] == ID
                && claims["iat"].as_i64()? <= now
                && (now..=now + 600).contains(&claims["exp"].as_i64()?),
        )
    }
}
