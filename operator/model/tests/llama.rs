//! Both clients against a real llama-server. Run it with `make test-model`.

mod common;

use common::{http, model, result, tools, user};
use serde_json::{Value, json};
use superagent_domain::config::{Model, Protocol, Secret};
use superagent_model::{Conversation, Message, ModelError, Stop};

async fn drive(protocol: Protocol, must_call: Value) {
    let url = std::env::var("LLAMA_URL").expect("e2e/test-model sets LLAMA_URL");
    let (http, mut model) = (http(), model(protocol, &url, "smollm2"));
    model.extra_body.insert("temperature".into(), json!(0));
    let start = |model: &Model| {
        let mut conversation = Conversation::new(model, "", &tools());
        conversation.push(&user("Call read with the path colour.txt, then tell me the colour."));
        conversation
    };

    // So small a model may decline to call, and its judgement is not what is tested.
    let mut forced = model.clone();
    forced.extra_body.insert("tool_choice".into(), must_call);
    let first = start(&forced).complete(&http).await.unwrap();
    println!("{protocol:?}: {:?}, {:?}", first.calls(), first.usage());
    let [call] = &first.calls()[..] else { panic!("expected one call: {first:?}") };
    assert_eq!((first.stop(), call.name.as_str()), (Stop::Finished, "read"));
    assert_eq!(serde_json::from_str::<Value>(&call.arguments).unwrap(), json!({"path": "colour.txt"}));

    let mut conversation = start(&model);
    conversation.push(&Message::Assistant(first));
    conversation.push(&result(&call.id, "turquoise"));
    let second = conversation.complete(&http).await.unwrap();
    println!("{protocol:?}: {:?}, {:?}", second.text(), second.usage());
    assert!(second.text().to_lowercase().contains("turquoise"), "the result was not used: {second:?}");
    assert!(second.usage().cached > 0, "the prefix was not reused: {second:?}");

    conversation.push(&Message::Assistant(second));
    conversation.push(&user(&"one two three ".repeat(2000)));
    let overflow = conversation.complete(&http).await.unwrap_err();
    println!("{protocol:?}: {overflow:?}");
    assert!(matches!(overflow, ModelError::Overflow(_)));

    let stranger = Model { api_key: Some(Secret::new("sk-wrong")), ..model };
    let refusal = Conversation::new(&stranger, "", &[]).complete(&http).await.unwrap_err();
    println!("{protocol:?}: {refusal:?}");
    assert!(matches!(refusal, ModelError::KeyRejected(_)));
}

#[tokio::test]
async fn chat_completions_carries_a_tool_call() {
    drive(Protocol::ChatCompletions, json!("required")).await;
}

#[tokio::test]
async fn anthropic_messages_carries_a_tool_call() {
    drive(Protocol::AnthropicMessages, json!({"type": "any"})).await;
}
