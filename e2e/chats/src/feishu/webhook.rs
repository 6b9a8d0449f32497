//! Encrypted requests to the app's URL.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeEncrypt, KeyIvInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use superagent_test_forges::http_client;

use super::events::PATIENCE;
use super::state::{App, new_id, now_ms};

fn seal(app: &App, plain: &[u8]) -> String {
    let (key, iv) = (digest(&SHA256, app.encrypt_key.as_bytes()), rand::random::<[u8; 16]>());
    let cipher = cbc::Encryptor::<aes::Aes256>::new_from_slices(key.as_ref(), &iv).expect("the sizes fit");
    let sealed = [&iv[..], &cipher.encrypt_padded_vec::<Pkcs7>(plain)].concat();
    json!({"encrypt": BASE64_STANDARD.encode(sealed)}).to_string()
}

fn request(url: &str, body: String) -> reqwest::RequestBuilder {
    http_client()
        .post(url)
        .timeout(PATIENCE)
        .header("content-type", "application/json;charset=utf-8")
        .body(body)
}

/// It is encrypted, but not signed.
pub(super) async fn challenge(app: &App, url: &str) -> bool {
    let challenge = new_id("challenge");
    let plain = json!({"challenge": challenge, "token": app.verification_token, "type": "url_verification"});
    let Ok(response) = request(url, seal(app, plain.to_string().as_bytes())).send().await else {
        return false;
    };
    response.status() == 200
        && response.json::<Value>().await.is_ok_and(|answer| answer["challenge"] == challenge)
}

/// Gives the answer's status.
pub(super) async fn deliver(app: &App, url: &str, event: &[u8]) -> Option<u16> {
    let (timestamp, nonce, body) = ((now_ms() / 1000).to_string(), new_id("nonce"), seal(app, event));
    let signature = digest(&SHA256, format!("{timestamp}{nonce}{}{body}", app.encrypt_key).as_bytes());
    let signed = request(url, body)
        .header("x-lark-request-timestamp", timestamp)
        .header("x-lark-request-nonce", nonce)
        .header("x-lark-signature", hex::encode(signature));
    Some(signed.send().await.ok()?.status().as_u16())
}
