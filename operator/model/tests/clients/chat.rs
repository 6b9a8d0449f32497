use serde_json::{Value, json};
use superagent_domain::config::Model;
use superagent_domain::config::Protocol::ChatCompletions;
use superagent_model::{Message, ModelError, Stop, Turn, Usage};

use crate::canned::{Canned, answered};
use crate::common::{model, user};

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"finish_reason": reason}]})
}

fn fragment(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

fn hosted(host: &str, name: &str) -> Model {
    model(ChatCompletions, &format!("http://{host}"), name)
}

async fn read(events: &[Value]) -> Result<Turn, ModelError> {
    Canned::streaming(events).await.turn(ChatCompletions).await
}

async fn assert_calls(fragments: &[Value], expected: &[(&str, &str)]) {
    let calls = read(&[fragments, &[finish("stop")]].concat()).await.unwrap().calls();
    let found: Vec<_> = calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
    assert_eq!(found, expected);
    for (at, call) in calls.iter().enumerate() {
        assert!(!call.id.is_empty() && !call.id.contains('\0'), "{calls:?}");
        assert!(calls[..at].iter().all(|earlier| earlier.id != call.id), "{calls:?}");
    }
}

#[tokio::test]
async fn interleaved_fragments_are_grouped_by_index() {
    let fragments = [
        fragment(Some(1), "a", "read", r#"{"x""#),
        fragment(Some(2), "a", "list", ""),
        fragment(Some(1), "", "", ":1}"),
    ];
    assert_calls(&fragments, &[("read", r#"{"x":1}"#), ("list", "{}")]).await;
}

#[tokio::test]
async fn calls_stay_apart_when_indexes_and_ids_are_missing_or_reused() {
    for index in [None, Some(0)] {
        for [first, second] in [["a", "b"], ["a", "a"], ["", ""], ["\0", "\0"]] {
            let fragments = [
                fragment(index, first, "read", r#"{"x":1}"#),
                fragment(index, second, "read", "{"),
                fragment(index, "", "", "}"),
            ];
            assert_calls(&fragments, &[("read", r#"{"x":1}"#), ("read", "{}")]).await;
        }
    }
}

#[tokio::test]
async fn a_name_on_every_fragment_is_still_one_call() {
    let fragments = [r#"{"x":"#, "{}", "}", ""].map(|piece| fragment(Some(0), "a", "read", piece));
    assert_calls(&fragments, &[("read", r#"{"x":{}}"#)]).await;
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let call = json!({"id": "a", "function": {"name": "read", "arguments": {"x": 1}}});
    let body =
        json!({"choices": [{"message": {"content": "字", "tool_calls": [call]}, "finish_reason": "stop"}]});
    let turn = Canned::answering(200, "", &format!("{body:#}")).await.turn(ChatCompletions).await.unwrap();
    assert_eq!((turn.text().as_str(), turn.calls()[0].arguments.as_str()), ("字", r#"{"x": 1}"#));
}

#[tokio::test]
async fn endings_are_told_apart() {
    let stop = async |events: &[Value]| read(events).await.map(|turn| turn.stop());
    assert_eq!(stop(&[finish("length")]).await, Ok(Stop::Truncated));
    assert_eq!(stop(&[finish("eos")]).await, Ok(Stop::Finished));
    assert_eq!(stop(&[delta(json!({"refusal": "No."})), finish("stop")]).await, Ok(Stop::Refused));
    for broken in
        [finish(""), finish("insufficient_system_resource"), json!({"error": {"code": 502}}), json!(1)]
    {
        assert!(matches!(stop(&[broken]).await, Err(ModelError::Unavailable { .. })));
    }
}

#[tokio::test]
async fn cached_tokens_are_found_wherever_the_provider_puts_them() {
    for report in [
        json!({"usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}}),
        json!({"usage": {"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 107, "prompt_cache_hit_tokens": 60}}),
        json!({"usage": {"prompt_tokens": 100, "completion_tokens": 7}, "timings": {"cache_n": 60}}),
    ] {
        let turn = read(&[finish("stop"), report, json!({"usage": null})]).await.unwrap();
        assert_eq!(turn.usage(), Usage { input: 40, cached: 60, output: 7, ..Usage::default() });
    }
}

#[tokio::test]
async fn missing_usage_is_estimated() {
    let server = Canned::streaming(&[delta(json!({"content": "word".repeat(1000)})), finish("stop")]).await;
    let usage = server.turn(ChatCompletions).await.unwrap().usage();
    assert_eq!(usage.input, server.seen()[0].body.len().div_ceil(4) as u64);
    assert!((1000..1020).contains(&usage.output), "{usage:?}");
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_wrote_it() {
    let signed = json!({"google": {"thought_signature": "c2ln"}});
    let detail = |text, signature| json!([{"type": "reasoning.text", "text": text, "signature": signature}]);
    let server = Canned::streaming(&[
        delta(json!({"reasoning": "Let me ", "reasoning_details": detail("Let me ", "")})),
        delta(json!({"reasoning": "see.", "reasoning_details": detail("see.", "c2ln")})),
        delta(json!({"tool_calls": [{"id": "a", "function": {"name": "read"}, "extra_content": signed}]})),
        finish("tool_calls"),
    ])
    .await;
    let log = answered(&server.turn(ChatCompletions).await.unwrap());
    let replayed = async |host, name| server.request(&hosted(host, name), &log).await["messages"][2].take();

    let call = json!({"id": "a", "type": "function", "function": {"name": "read", "arguments": "{}"}});
    let mut expected = json!({"role": "assistant", "content": null, "tool_calls": [call]});
    assert_eq!(replayed("llm.example", "other").await, expected);
    assert_eq!(replayed("api.mistral.ai", "m").await, expected);
    assert_eq!(replayed("api.deepseek.com", "other").await["reasoning_content"], "");
    let unsigned = replayed("generativelanguage.googleapis.com", "gemini-3").await["tool_calls"][0].take();
    assert_eq!(unsigned["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");

    expected["reasoning"] = json!("Let me see.");
    expected["reasoning_details"] = detail("Let me see.", "c2ln");
    expected["tool_calls"][0]["extra_content"] = signed;
    assert_eq!(replayed("llm.example", "m").await, expected);
}

#[tokio::test]
async fn mistral_thinking_chunks_are_joined_and_replayed() {
    let thinking = |text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    let pieces = [json!([thinking("Two ")]), json!([thinking("twos.")]), json!("Four.")];
    let events = pieces.map(|content| delta(json!({"content": content})));
    let server = Canned::streaming(&[&events[..], &[finish("stop")]].concat()).await;
    let turn = server.turn(ChatCompletions).await.unwrap();
    assert_eq!(turn.text(), "Four.");

    let request = server.request(&hosted("api.mistral.ai", "m"), &answered(&turn)).await;
    assert_eq!(
        request["messages"][2]["content"],
        json!([thinking("Two twos."), {"type": "text", "text": "Four."}])
    );
    assert_eq!(request.get("stream_options"), None);
}

#[tokio::test]
async fn user_messages_merge_and_failed_results_say_so() {
    let server = Canned::streaming(&[fragment(None, "a", "read", ""), finish("stop")]).await;
    let turn = Message::Assistant(server.turn(ChatCompletions).await.unwrap());
    let failure =
        Message::ToolResult { call_id: "a".into(), content: "no file".into(), is_error: true, image: None };
    let request = server.request(&hosted("llm.example", "m"), &[user("\"Now\"\\"), turn, failure]).await;
    assert_eq!(request["messages"][1]["content"], "Go.\n\n\"Now\"\\");
    assert_eq!(request["messages"][3]["content"], "Error: no file");
}

#[tokio::test]
async fn extra_body_adds_replaces_and_removes_settings_but_not_the_conversation() {
    let server = Canned::streaming(&[finish("stop")]).await;
    let mut model = hosted("llm.example", "m");
    let mut expected = server.request(&model, &[]).await;
    assert_eq!(expected["max_tokens"], 64);

    let extra = json!({
        "model": "x", "messages": [], "tools": [], "stream": false, "system": "x",
        "stream_options": null, "max_completion_tokens": 9,
    });
    model.extra_body = serde_json::from_value(extra).unwrap();
    expected.as_object_mut().unwrap().retain(|key, _| key != "max_tokens" && key != "stream_options");
    expected["max_completion_tokens"] = json!(9);
    assert_eq!(server.request(&model, &[]).await, expected);
}
