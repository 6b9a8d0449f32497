//! Verifies and decrypts what Feishu posts to the request URL.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use ring::digest::{Context, SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json};
use superagent_domain::config::Secret;

use super::{event, id};
use crate::chat::{Received, Rejected};

/// Feishu's last retry comes after 7.1 hours, and may carry the first attempt's time.
const OLDEST: Duration = Duration::from_secs(12 * 3600);
/// Only the challenge comes unsigned, and it is small.
const UNSIGNED_BYTES: usize = 2048;
const IV_BYTES: usize = 16;

pub(super) struct Webhook {
    encrypt_key: Secret,
    verification_token: Secret,
}

impl Webhook {
    pub fn new(encrypt_key: &Secret, verification_token: &Secret) -> Self {
        let trimmed = |secret: &Secret| Secret::new(secret.expose().trim());
        Self { encrypt_key: trimmed(encrypt_key), verification_token: trimmed(verification_token) }
    }

    pub fn receive(&self, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Result<Received, Rejected> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let timestamp = header("x-lark-request-timestamp");
        if !self.is_signed(timestamp, header("x-lark-request-nonce"), body, header("x-lark-signature")) {
            // One answer for every failure, so that it tells a stranger nothing of the plaintext.
            let plain = (body.len() <= UNSIGNED_BYTES).then(|| self.decrypt(body)).flatten();
            return plain.and_then(|plain| self.answer_challenge(&plain)).ok_or_else(|| {
                Rejected::Unverified(
                    "neither a good signature nor a good challenge; set an Encrypt Key for the app, and \
                     check the Secret's keys `encryptKey` and `verificationToken`"
                        .into(),
                )
            });
        }
        if is_stale(timestamp, now) {
            return Err(Rejected::Unverified("the request's time is over 12 hours off".into()));
        }
        let plain = self
            .decrypt(body)
            .ok_or_else(|| Rejected::Malformed("a signed body does not decrypt to JSON".into()))?;
        if let Some(answer) = self.answer_challenge(&plain) {
            return Ok(answer);
        }
        if !self.is_own_token(plain.pointer("/header/token").unwrap_or(&plain["token"])) {
            return Err(Rejected::Unverified(
                "wrong token; check the Secret's key `verificationToken`".into(),
            ));
        }
        Ok(Received { message: event::read(&plain).map_err(Rejected::Malformed)?, reply: json!({}) })
    }

    fn is_signed(&self, timestamp: &str, nonce: &str, body: &[u8], signature: &str) -> bool {
        let mut hash = Context::new(&SHA256);
        for part in [timestamp.as_bytes(), nonce.as_bytes(), self.encrypt_key.expose().as_bytes(), body] {
            hash.update(part);
        }
        // A plain hash can be extended without the key, but only past padding that holds a NUL.
        same_secret(&hex::encode(hash.finish()), signature) && !body.contains(&0)
    }

    fn is_own_token(&self, token: &Value) -> bool {
        token.as_str().is_some_and(|token| same_secret(token, self.verification_token.expose()))
    }

    fn answer_challenge(&self, plain: &Value) -> Option<Received> {
        // Blocks spliced in from another message decrypt to noise, which must not be echoed.
        let challenge = plain["challenge"].as_str().filter(|challenge| id::is_plain(challenge))?;
        (plain["type"] == "url_verification" && self.is_own_token(&plain["token"]))
            .then(|| Received { message: None, reply: json!({"challenge": challenge}) })
    }

    /// JSON shows its own end, so the padding is never looked at and cannot become an oracle.
    fn decrypt(&self, body: &[u8]) -> Option<Value> {
        #[derive(Deserialize)]
        struct Sealed {
            encrypt: String,
        }
        let padded = self.decipher(&serde_json::from_slice::<Sealed>(body).ok()?.encrypt)?;
        serde_json::Deserializer::from_slice(&padded).into_iter().next()?.ok()
    }

    fn decipher(&self, base64: &str) -> Option<Vec<u8>> {
        let bytes = BASE64_STANDARD.decode(base64).ok()?;
        let (iv, blocks) = bytes.split_at_checked(IV_BYTES)?;
        let key = digest(&SHA256, self.encrypt_key.expose().as_bytes());
        let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(key.as_ref(), iv).ok()?;
        cipher.decrypt_padded_vec::<NoPadding>(blocks).ok()
    }
}

/// Feishu promises no format for the time. Where it is not in seconds, the message's key alone stops a replay.
fn is_stale(timestamp: &str, now: SystemTime) -> bool {
    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    timestamp.parse::<u32>().is_ok_and(|sent| now.abs_diff(sent.into()) > OLDEST.as_secs())
}

/// Compares hashes, so the time taken says nothing of how much was right.
fn same_secret(one: &str, other: &str) -> bool {
    digest(&SHA256, one.as_bytes()).as_ref() == digest(&SHA256, other.as_bytes()).as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_documented_example_deciphers() {
        let webhook = Webhook::new(&Secret::new("test key\n"), &Secret::new("token"));
        let padded = webhook.decipher("P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk=").unwrap();
        assert_eq!(padded, b"hello world\x05\x05\x05\x05\x05");
    }
}
