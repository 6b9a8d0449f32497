//! Sending to the app, by signed webhook or on a socket. Nothing is retried unless a test asks.

use std::time::Duration;

use ring::hmac;
use serde_json::{Value, json};
use superagent_test_forges::http_client;
use url::form_urlencoded;

use super::sockets::GARBAGE;
use super::workspace::{Shared, now, random_hex};

/// Slack waits 3 s, which a busy test machine can miss.
const PATIENCE: Duration = Duration::from_secs(8);
const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

pub(super) enum Payload {
    Event(Value),
    Interaction(Value),
}

pub(super) async fn deliver_events(shared: &Shared, events: Vec<Value>, retry: u32) {
    for event in events {
        deliver(shared, Payload::Event(event), retry).await;
    }
}

pub(super) async fn deliver(shared: &Shared, payload: Payload, retry: u32) {
    let webhook = match &*shared.lock() {
        workspace if workspace.down => return,
        workspace => workspace.webhook.clone(),
    };
    let acknowledged = match (webhook, payload) {
        (Some(url), Payload::Event(event)) => {
            post(shared, &url, JSON, event.to_string(), retry).await.is_some()
        }
        (Some(url), Payload::Interaction(payload)) => {
            let form = form_urlencoded::Serializer::new(String::new())
                .append_pair("payload", &payload.to_string())
                .finish();
            post(shared, &url, FORM, form, retry).await.is_some()
        }
        (None, Payload::Event(event)) => {
            let reason = if retry > 0 { "timeout" } else { "" };
            let envelope = json!({
                "type": "events_api", "payload": event, "retry_attempt": retry, "retry_reason": reason,
            });
            on_socket(shared, envelope).await
        }
        (None, Payload::Interaction(payload)) => {
            on_socket(shared, json!({"type": "interactive", "payload": payload})).await
        }
    };
    shared.lock().acknowledged += usize::from(acknowledged);
}

pub(super) async fn deliver_garbage(shared: &Shared) {
    let webhook = shared.lock().webhook.clone();
    match webhook {
        Some(url) => drop(post(shared, &url, JSON, GARBAGE.into(), 0).await),
        None => shared.lock().sockets.broadcast(GARBAGE),
    }
}

pub(super) async fn verify_url(shared: &Shared, url: &str) -> bool {
    let challenge = random_hex();
    let request = json!({"type": "url_verification", "token": random_hex(), "challenge": challenge});
    let Some(answer) = post(shared, url, JSON, request.to_string(), 0).await else { return false };
    answer == challenge
        || serde_json::from_str::<Value>(&answer).is_ok_and(|json| json["challenge"] == challenge)
}

async fn on_socket(shared: &Shared, mut envelope: Value) -> bool {
    envelope["accepts_response_payload"] = false.into();
    let Some(acknowledged) = shared.lock().sockets.send(envelope) else { return false };
    matches!(tokio::time::timeout(PATIENCE, acknowledged).await, Ok(Ok(())))
}

/// The answer's body, if its status is a success.
async fn post(shared: &Shared, url: &str, content_type: &str, body: String, retry: u32) -> Option<String> {
    let timestamp = now().as_secs();
    let key = hmac::Key::new(hmac::HMAC_SHA256, shared.lock().signing_secret.as_bytes());
    let signature = hmac::sign(&key, format!("v0:{timestamp}:{body}").as_bytes());
    let mut request = (http_client().post(url).timeout(PATIENCE).body(body))
        .header("Content-Type", content_type)
        .header("X-Slack-Request-Timestamp", timestamp)
        .header("X-Slack-Signature", format!("v0={}", hex::encode(signature)));
    if retry > 0 {
        request = request.header("X-Slack-Retry-Num", retry).header("X-Slack-Retry-Reason", "http_timeout");
    }
    request.send().await.ok().filter(|response| response.status().is_success())?.text().await.ok()
}
