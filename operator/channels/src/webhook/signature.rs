//! HMAC-SHA256 signatures, in hex with or without `sha256=`.

use http::HeaderMap;
use ring::hmac;
use superagent_domain::config::Secret;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("no {0} header; set the webhook's secret on the forge to the Secret's key `webhookSecret`")]
    Missing(&'static str),
    #[error("the signature does not match; the webhook's secret must equal the Secret's key `webhookSecret`")]
    Wrong,
    #[error("the Secret's key `webhookSecret` is empty, so anyone could sign; give it a random value")]
    EmptySecret,
}

pub(super) struct Signature([u8; 32]);

pub(super) fn read(headers: &HeaderMap, names: &[&'static str]) -> Result<Signature, SignatureError> {
    let value = names.iter().find_map(|name| headers.get(*name)).map_or(&[][..], |value| value.as_bytes());
    let digits = value.strip_prefix(b"sha256=").unwrap_or(value);
    // Without a secret, Gitea sends the header empty.
    if digits.is_empty() {
        return Err(SignatureError::Missing(names[0]));
    }
    let mut tag = [0; 32];
    hex::decode_to_slice(digits, &mut tag).map_err(|_| SignatureError::Wrong)?;
    Ok(Signature(tag))
}

impl Signature {
    /// Compares in constant time.
    pub fn verify(&self, secret: &Secret, signed: &[u8]) -> Result<(), SignatureError> {
        if secret.expose().is_empty() {
            return Err(SignatureError::EmptySecret);
        }
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
        hmac::verify(&key, signed, &self.0).map_err(|_| SignatureError::Wrong)
    }
}
