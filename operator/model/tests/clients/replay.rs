//! Whatever a model sent, the strict stand-in accepts the next request.

use serde_json::{Value, json};
use superagent_domain::config::Model;
use superagent_domain::config::Protocol::{AnthropicMessages, ChatCompletions};
use superagent_model::{Conversation, Message};
use superagent_test_models::{Answer, ModelServer, Request, Said};

use crate::canned::{Canned, answered, conversation};
use crate::common::{KEY, http, model, tools, user};

const TURNS: usize = 10;

fn awkward(request: &Request) -> Answer {
    match request.turn() {
        0 => Answer::text("Reading.").and("read", json!({"path": "字体"})).and("read", json!({"path": "b"})),
        1 => Answer::text(""),
        2 => Answer::raw_call("read", "{broken"),
        3 => Answer::truncated_call("read", r#"{"path": "a"#),
        4 => Answer::call("no such.tool\0", json!({"path": "\0"})).and("", json!([1])),
        5 => Answer::text(" \n").and(&"long".repeat(30), json!("text")),
        6 => Answer::raw_call("read", r#"{"path": "\ud800"}"#),
        7 => Answer::refusal(),
        8 => Answer::raw_call("read", ""),
        _ => Answer::text("Done\0"),
    }
}

async fn stand_in() -> (ModelServer, [Model; 6]) {
    let server = ModelServer::start(([127, 0, 0, 1], 0).into(), Some(KEY), awkward).await;
    let models = [
        (AnthropicMessages, "claude-a"),
        (AnthropicMessages, "claude-b"),
        (ChatCompletions, "deepseek-chat"),
        (ChatCompletions, "gpt-5"),
        (ChatCompletions, "mistral-large"),
        (ChatCompletions, "qwen"),
    ];
    let models = models.map(|(protocol, name)| model(protocol, &server.url(), name));
    (server, models)
}

async fn awkward_log(model: &Model, http: &reqwest::Client) -> Vec<Message> {
    let (mut live, mut log) = (conversation(model, &[]), Vec::new());
    for step in 0..TURNS {
        let mut news = answered(&live.complete(http).await.unwrap());
        if step % 2 == 1 {
            news.extend([user("Also this."), user("")]);
        }
        news.iter().for_each(|message| live.push(message));
        log.extend(news);
    }
    log
}

#[tokio::test]
async fn every_prefix_of_a_log_continues_on_every_model() {
    let (http, (server, models)) = (http(), stand_in().await);
    server.keep_requests(false);
    for author in &models {
        let log = awkward_log(author, &http).await;
        for (heir, length) in models.iter().flat_map(|heir| (0..=log.len()).map(move |length| (heir, length)))
        {
            let outcome = conversation(heir, &log[..length]).complete(&http).await;
            assert!(outcome.is_ok(), "{length} messages of {} on {}: {outcome:?}", author.name, heir.name);
        }
    }
}

#[tokio::test]
async fn every_suffix_of_a_log_continues_under_a_new_system_prompt() {
    let (http, (server, models)) = (http(), stand_in().await);
    for model in &models {
        let log = awkward_log(model, &http).await;
        for start in 0..log.len() {
            let mut compacted = Conversation::new(model, "Be thorough.", &tools());
            log[start..].iter().for_each(|message| compacted.push(message));
            let _ = compacted.complete(&http).await;
        }
    }
    assert_eq!(server.rejections(), [""; 0]);
}

#[tokio::test]
async fn results_are_sent_in_the_order_of_their_calls() {
    let (server, models) = stand_in().await;
    for model in &models {
        awkward_log(model, &http()).await;
        let said = server.requests().pop().unwrap().messages;
        let paths = [json!({"path": "字体"}), json!({"path": "b"})];
        let calls = paths.iter().map(|path| ("read".to_owned(), path.clone())).collect();
        let results = paths.map(|path| Said::ToolResult { tool: "read".into(), content: path.to_string() });
        assert_eq!(said[1], Said::Assistant { text: "Reading.".into(), calls });
        assert_eq!(said[2..4], results);
    }
}

#[tokio::test]
async fn ids_that_repeat_across_turns_are_made_unique() {
    let call = json!({"id": "functions.read:0", "function": {"name": "read"}});
    let canned = Canned::streaming(&[
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}),
    ])
    .await;
    let once = answered(&canned.turn(ChatCompletions).await.unwrap());
    let (server, models) = stand_in().await;
    for heir in models.into_iter().chain([model(ChatCompletions, &server.url(), "m")]) {
        let _ = conversation(&heir, &[once.clone(), once.clone()].concat()).complete(&http()).await;
    }
    assert_eq!((server.rejections(), server.requests().len()), (vec![], 7));
}

#[tokio::test]
async fn a_request_only_ever_extends_the_one_before() {
    let (http, (_server, models)) = (http(), stand_in().await);
    let recorder = Canned::answering(500, "", "").await;
    for model in models {
        let log = awkward_log(&model, &http).await;
        let model = Model { base_url: recorder.url.parse().unwrap(), ..model };
        let mut before = String::new();
        let turns = log.iter().enumerate().filter(|(_, message)| matches!(message, Message::Assistant(_)));
        for (length, _) in turns {
            conversation(&model, &log[..length]).complete(&http).await.unwrap_err();
            let body =
                recorder.seen().pop().unwrap().body.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
            assert!(
                serde_json::from_str::<Value>(&body).is_ok() && body.starts_with(&before),
                "{before}\n{body}"
            );
            before = body.strip_suffix("]}").unwrap().to_owned();
        }
    }
}
