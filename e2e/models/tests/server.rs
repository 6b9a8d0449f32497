//! A judge that accepts everything proves nothing, so each rule is broken here once.

use std::sync::Arc;

use serde_json::{Value, json};
use superagent_test_models::{Answer, ModelServer, Request};
use tokio::sync::Notify;

const CHAT: &str = "chat/completions";
const MESSAGES: &str = "messages";
const HEADERS: [(&str, &str); 3] =
    [("authorization", "Bearer key"), ("x-api-key", "key"), ("anthropic-version", "2023-06-01")];

async fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> ModelServer {
    // Another test may have installed it already.
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, and these tests use no TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    ModelServer::start(([127, 0, 0, 1], 0).into(), Some("key"), script).await
}

async fn post(server: &ModelServer, path: &str, headers: &[(&str, &str)], body: &Value) -> (u16, String) {
    let request =
        reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{}/{path}", server.url()));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = request.json(body).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

fn opening() -> Value {
    json!({"model": "m", "stream": true, "max_tokens": 9, "messages": [{"role": "user", "content": "Go."}]})
}

/// Joins the strings that the stream's events hold at `pointer`.
fn joined(stream: &str, pointer: &str) -> String {
    let events =
        stream.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    events.filter_map(|event| Some(event.pointer(pointer)?.as_str()?.to_owned())).collect()
}

/// `valid` passes, and fails for the given reason after each replacement.
async fn assert_rules(server: &ModelServer, path: &str, valid: &Value, breaches: &[(&str, Value, &str)]) {
    assert_eq!(post(server, path, &HEADERS, valid).await.0, 200, "{:?}", server.rejections());
    let request = server.wait_for(|request| request.turn() == 1).await;
    assert_eq!(
        (request.news().as_str(), request.transcript().as_str()),
        ("ok\n\nMore.", "Go.\n\nok\n\nMore.")
    );
    for (pointer, value, reason) in breaches {
        let mut broken = valid.clone();
        *broken.pointer_mut(pointer).unwrap() = value.clone();
        let (status, body) = post(server, path, &HEADERS, &broken).await;
        assert!(status == 400 && body.contains(reason), "{pointer} = {value} gave {status}: {body}");
    }
    assert_eq!(server.rejections().len(), breaches.len());
}

#[tokio::test]
async fn chat_rules_are_enforced() {
    let server = start(|_| Answer::call("read", json!({}))).await;
    let mut valid = opening();
    let (_, stream) = post(&server, CHAT, &HEADERS, &valid).await;
    let id = joined(&stream, "/choices/0/delta/tool_calls/0/id");
    let call = json!({"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}});
    let reasoning = joined(&stream, "/choices/0/delta/reasoning_content");
    valid["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "reasoning_content": reasoning, "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": id, "content": "ok"}),
        json!({"role": "user", "content": "More."}),
    ]);
    let breaches = [
        ("/model", json!("gpt-5"), "max_completion_tokens"),
        ("/model", json!("mistral-large"), "not permitted"),
        ("/messages/0/content", json!(" "), "empty"),
        ("/messages/1/reasoning_content", json!("Other."), "unchanged"),
        ("/messages/1/reasoning_content", Value::Null, "unchanged"),
        ("/messages/1/tool_calls", Value::Null, "empty"),
        ("/messages/1/tool_calls", json!([call, call]), "unique"),
        ("/messages/1/tool_calls/0/function/name", json!("a b"), "must match"),
        ("/messages/1/tool_calls/0/function/arguments", json!("{"), "JSON object"),
        ("/messages/2/role", json!("user"), "followed at once"),
        ("/messages/2/tool_call_id", json!("other"), "answers no call"),
        ("/messages/3/role", json!("assistant"), "must end with"),
    ];
    assert_rules(&server, CHAT, &valid, &breaches).await;
}

#[tokio::test]
async fn anthropic_rules_are_enforced() {
    let server = start(|_| Answer::call("read", json!({}))).await;
    let mut valid = opening();
    let (_, stream) = post(&server, MESSAGES, &HEADERS, &valid).await;
    let [id, thought, signature] =
        ["/content_block/id", "/delta/thinking", "/delta/signature"].map(|pointer| joined(&stream, pointer));
    let thinking = json!({"type": "thinking", "thinking": thought, "signature": signature});
    let call = json!({"type": "tool_use", "id": id, "name": "read", "input": {}});
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": "ok"});
    let text = json!({"type": "text", "text": "More.", "cache_control": {"type": "ephemeral"}});
    valid["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "content": [thinking, call]}),
        json!({"role": "user", "content": [result, text]}),
    ]);
    let breaches = [
        ("/max_tokens", Value::Null, "max_tokens"),
        ("/model", json!("other"), "different conversation"),
        ("/messages/0/content", json!("Edited."), "different conversation"),
        ("/messages/1/content", json!([]), "empty"),
        ("/messages/1/content", json!([call]), "passed back"),
        ("/messages/1/content", json!([thinking]), "final block"),
        ("/messages/1/content/0/thinking", json!("Other."), "altered"),
        ("/messages/1/content/1/id", json!("read:0"), "must match"),
        ("/messages/1/content/1/input", json!("{"), "object"),
        ("/messages/2/content", json!([text, result]), "followed at once"),
        ("/messages/2/content", json!([result, text, text, text, text, text]), "cache_control"),
    ];
    assert_rules(&server, MESSAGES, &valid, &breaches).await;
}

#[tokio::test]
async fn the_key_and_version_headers_are_required() {
    let server = start(|_| Answer::text("Hello.")).await;
    for (path, headers, expected) in [
        (CHAT, &HEADERS[1..], (401, "invalid_api_key")),
        (MESSAGES, &HEADERS[..1], (401, "authentication_error")),
        (MESSAGES, &HEADERS[..2], (400, "anthropic-version")),
    ] {
        let (status, body) = post(&server, path, headers, &opening()).await;
        assert!(status == expected.0 && body.contains(expected.1), "{status}: {body}");
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_held_answer_is_seen_first_and_sent_on_release() {
    let gate = Arc::new(Notify::new());
    let held = gate.clone();
    let server = start(move |_| Answer::text("字体设置").after(held.clone().notified_owned())).await;
    let body = opening();
    let mut answer = std::pin::pin!(post(&server, CHAT, &HEADERS, &body));
    tokio::select! {
        _ = &mut answer => panic!("the answer was not held"),
        _ = server.wait_for(|request| request.news() == "Go.") => gate.notify_one(),
    }
    assert_eq!(joined(&answer.await.1, "/choices/0/delta/content"), "字体设置");
}
