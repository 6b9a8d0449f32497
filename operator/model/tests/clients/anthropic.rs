use serde_json::{Value, json};
use superagent_domain::config::Protocol::AnthropicMessages;
use superagent_model::{ModelError, Stop, Turn, Usage};

use crate::canned::{Canned, answered};
use crate::common::{model, user};

fn start(id: &str) -> Value {
    let usage = json!({"input_tokens": 3, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100});
    json!({"type": "message_start", "message": {"id": id, "usage": usage}})
}

fn block(index: usize, start: Value, deltas: &[Value]) -> Vec<Value> {
    let deltas =
        deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta}));
    [json!({"type": "content_block_start", "index": index, "content_block": start})]
        .into_iter()
        .chain(deltas)
        .collect()
}

fn text(index: usize, text: &str) -> Vec<Value> {
    block(index, json!({"type": "text", "text": ""}), &[json!({"type": "text_delta", "text": text})])
}

fn message(blocks: &[Vec<Value>], stop_reason: &str) -> Vec<Value> {
    let end = json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 9}});
    [vec![start("msg_1")], blocks.concat(), vec![end, json!({"type": "message_stop"})]].concat()
}

/// The turn, and the content that stands for it in the next request.
async fn round_trip(events: &[Value]) -> (Turn, Value) {
    let server = Canned::streaming(events).await;
    let turn = server.turn(AnthropicMessages).await.unwrap();
    let mut request = server.request(&model(AnthropicMessages, &server.url, "m"), &answered(&turn)).await;
    (turn, request["messages"][1]["content"].take())
}

#[tokio::test]
async fn every_block_goes_back_as_it_came() {
    let redacted = json!({"type": "redacted_thinking", "data": "b3BhcXVl"});
    let blocks = [
        block(
            0,
            json!({"type": "thinking", "thinking": ""}),
            &[json!({"signature": "c2"}), json!({"signature": "ln"})],
        ),
        block(1, redacted.clone(), &[]),
        block(2, json!({"type": "novel", "notes": null}), &[json!({"type": "novel_delta", "notes": "kept"})]),
        vec![json!({"type": "novel_event", "delta": 5})],
        block(
            3,
            json!({"type": "text", "text": "字"}),
            &[json!({"text": "体"}), json!({"citation": {"page": 1}})],
        ),
        block(
            4,
            json!({"type": "tool_use", "id": "a", "name": "read", "input": {}}),
            &[json!({"partial_json": ""})],
        ),
    ];
    let (turn, replayed) = round_trip(&message(&blocks, "tool_use")).await;
    assert_eq!((turn.text().as_str(), turn.calls()[0].arguments.as_str()), ("字体", "{}"));
    assert_eq!(turn.usage(), Usage { input: 23, cached: 100, written: 20, output: 9, cost: None });
    let expected = json!([
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        redacted,
        {"type": "novel", "notes": "kept"},
        {"type": "text", "text": "字体", "citations": [{"page": 1}]},
        {"type": "tool_use", "id": "a", "name": "read", "input": {}},
    ]);
    assert_eq!(replayed, expected);
}

#[tokio::test]
async fn blocks_that_were_cut_off_are_not_replayed() {
    let thinking = block(0, json!({"type": "thinking", "signature": ""}), &[json!({"thinking": "So"})]);
    let search = block(0, json!({"type": "server_tool_use", "id": "s"}), &[json!({"partial_json": "{"})]);
    for unfinished in [thinking, search] {
        let (turn, replayed) = round_trip(&message(&[unfinished], "max_tokens")).await;
        assert_eq!(
            (turn.stop(), replayed),
            (Stop::Truncated, json!([{"type": "text", "text": "(no reply)"}]))
        );
    }
}

#[tokio::test]
async fn only_a_new_message_replaces_what_was_streamed() {
    for (id, expected) in [("msg_1", "first second"), ("msg_2", "second")] {
        let events = message(&[text(0, "first "), vec![start(id)], text(1, "second")], "end_turn");
        assert_eq!(round_trip(&events).await.0.text(), expected);
    }
}

#[tokio::test]
async fn a_stream_that_fails_or_lacks_its_end_is_no_turn() {
    let mut events = message(&[text(0, "Almost")], "end_turn");
    events.pop();
    let error = Canned::streaming(&events).await.turn(AnthropicMessages).await.unwrap_err();
    assert_eq!(error.to_string(), "the stream ended before the model finished");

    events.push(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}));
    let error = Canned::streaming(&events).await.turn(AnthropicMessages).await.unwrap_err();
    assert_eq!(
        error,
        ModelError::Unavailable { message: "error after HTTP 200: Overloaded".into(), retry_after: None }
    );
}

#[tokio::test]
async fn breakpoints_mark_the_system_prompt_and_the_ends_of_the_last_two_requests() {
    let server = Canned::streaming(&message(&[text(0, "Yes.")], "end_turn")).await;
    let exchange = [answered(&server.turn(AnthropicMessages).await.unwrap()), vec![user("More.")]].concat();
    let log = [exchange.clone(), exchange].concat();
    let marked = async |model| {
        let request = server.request(model, &log).await;
        let contents = request["messages"].as_array().unwrap().iter().map(|message| &message["content"]);
        let contents = [&request["system"]].into_iter().chain(contents);
        contents.map(|content| content[0].get("cache_control").is_some()).collect::<Vec<_>>()
    };
    let usual = model(AnthropicMessages, &server.url, "m");
    assert_eq!(marked(&usual).await, [true, false, false, true, false, true]);

    let mut uncached = usual.clone();
    uncached.extra_body.insert("cache_control".into(), Value::Null);
    assert_eq!(marked(&uncached).await, [false; 6]);
}
