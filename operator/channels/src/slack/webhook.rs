//! The Events API, and presses of buttons, which come to the same URL as a form.

use std::time::{SystemTime, UNIX_EPOCH};

use http::HeaderMap;
use ring::hmac;
use serde_json::{Value, json};
use superagent_domain::config::Secret;
use url::form_urlencoded;

use super::events;
use super::wire::Fields;
use crate::chat::{Received, Rejected};

const MOST_SKEW_SECONDS: u64 = 300;

pub(super) fn receive(
    secret: &Secret,
    headers: &HeaderMap,
    body: &[u8],
    now: SystemTime,
) -> Result<Received, Rejected> {
    verify(secret, headers, body, now).map_err(Rejected::Unverified)?;
    let payload =
        decode(body).map_err(|error| Rejected::Malformed(format!("the body is not JSON: {error}")))?;
    if payload.string("type") == "url_verification" {
        return Ok(Received { message: None, reply: json!({"challenge": payload.string("challenge")}) });
    }
    Ok(Received { message: events::read(&payload).map_err(Rejected::Malformed)?, reply: json!({}) })
}

/// The body tells its format, as the content type is not signed.
fn decode(body: &[u8]) -> serde_json::Result<Value> {
    match form_urlencoded::parse(body).next().filter(|(name, _)| name == "payload") {
        Some((_, payload)) => serde_json::from_str(&payload),
        None => serde_json::from_slice(body),
    }
}

fn verify(secret: &Secret, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Result<(), String> {
    if secret.expose().is_empty() {
        return Err("the Secret's key `signingSecret` is empty, so anyone could sign".into());
    }
    let header = |name: &str| {
        let value = headers.get(name).and_then(|value| value.to_str().ok());
        value.ok_or_else(|| format!("no {name} header, so Slack did not send this"))
    };
    let (signature, timestamp) = (header("X-Slack-Signature")?, header("X-Slack-Request-Timestamp")?);
    let tag = signature.strip_prefix("v0=").and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
    hmac::verify(&key, &[b"v0:", timestamp.as_bytes(), b":", body].concat(), &tag).map_err(
        |_| "the signature does not match; put the app's Signing Secret in the Secret's key `signingSecret`",
    )?;

    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    match timestamp.parse::<u64>() {
        Ok(signed) if signed.abs_diff(now) <= MOST_SKEW_SECONDS => Ok(()),
        _ => Err(format!(
            "the timestamp is more than {MOST_SKEW_SECONDS} s off; it is a replay, or the node's clock is wrong"
        )),
    }
}
