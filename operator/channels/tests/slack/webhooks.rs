use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::HeaderMap;
use ring::hmac;
use serde_json::json;
use superagent_channels::chat::{Chat, Received, Rejected};
use superagent_domain::chat::SlackInbound;
use superagent_domain::config::Secret;

use crate::setting::{assert_names, client};

const SIGNED_AT: u64 = 1_800_000_000;
const CHALLENGE: &[u8] = br#"{"type": "url_verification", "challenge": "abc"}"#;

fn signed(secret: &str, body: &[u8]) -> HeaderMap {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let tag = hmac::sign(&key, &[format!("v0:{SIGNED_AT}:").as_bytes(), body].concat());
    let mut headers = HeaderMap::new();
    headers.insert("x-slack-request-timestamp", SIGNED_AT.into());
    headers.insert("x-slack-signature", format!("v0={}", hex::encode(tag)).parse().unwrap());
    headers
}

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

fn receive(secret: &str, headers: &HeaderMap, body: &[u8], now: u64) -> Result<Received, Rejected> {
    let inbound = SlackInbound::Webhook { signing_secret: Secret::new(secret) };
    client("http://unused.invalid", "", inbound).receive(headers, body, at(now))
}

#[test]
fn only_a_fresh_request_with_the_right_signature_passes() {
    let good = signed("s", CHALLENGE);
    for now in [SIGNED_AT - 300, SIGNED_AT + 300] {
        assert_eq!(receive("s", &good, CHALLENGE, now).unwrap().reply, json!({"challenge": "abc"}));
    }
    let mut redated = good.clone();
    redated.insert("x-slack-request-timestamp", (SIGNED_AT + 1).into());
    for (secret, headers, now, cause) in [
        ("s", &good, SIGNED_AT + 301, "clock"),
        ("s", &good, SIGNED_AT - 301, "clock"),
        ("s", &redated, SIGNED_AT, "`signingSecret`"),
        ("s", &signed("other", CHALLENGE), SIGNED_AT, "`signingSecret`"),
        ("s", &signed("s", b"{}"), SIGNED_AT, "`signingSecret`"),
        ("s", &HeaderMap::new(), SIGNED_AT, "X-Slack-Signature"),
        ("", &signed("", CHALLENGE), SIGNED_AT, "empty"),
    ] {
        let Err(Rejected::Unverified(why)) = receive(secret, headers, CHALLENGE, now) else {
            panic!("{cause}")
        };
        assert_names(why, cause);
    }
}

#[test]
fn a_source_with_a_socket_takes_no_webhook() {
    let client = client("http://unused.invalid", "", SlackInbound::Socket { app_token: Secret::new("s") });
    let received = client.receive(&signed("s", CHALLENGE), CHALLENGE, at(SIGNED_AT));
    assert!(matches!(received, Err(Rejected::Unverified(_))));
}

#[test]
fn a_signed_body_that_cannot_be_read_is_malformed() {
    let deep = "[".repeat(100_000);
    for body in [
        &b""[..],
        b"\xff",
        b"[]",
        b"payload=%7B",
        deep.as_bytes(),
        br#"{"type": "event_callback"}"#,
        br#"{"type": "event_callback", "event": {"type": "message", "channel": "C1", "user": "U1", "ts": 1.5}}"#,
        br#"{"type": "block_actions", "actions": [{"action_id": "superagent-says-0"}]}"#,
    ] {
        assert!(matches!(receive("s", &signed("s", body), body, SIGNED_AT), Err(Rejected::Malformed(_))));
    }
}

#[test]
fn unknown_kinds_are_accepted_and_ignored() {
    for body in [
        &br#"{"type": "app_rate_limited"}"#[..],
        br#"{"type": "event_callback", "event": {"type": "reaction_added"}}"#,
        br#"{"type": "block_actions", "actions": [{"action_id": "other"}]}"#,
    ] {
        assert_eq!(receive("s", &signed("s", body), body, SIGNED_AT).unwrap().message, None);
    }
}
