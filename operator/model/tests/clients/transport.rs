use std::time::Duration;

use serde_json::json;
use superagent_domain::config::Protocol::{AnthropicMessages, ChatCompletions};
use superagent_domain::config::Secret;
use superagent_model::ModelError;
use superagent_test_models::{Answer, ModelServer};
use tokio::net::TcpSocket;

use crate::canned::{Canned, conversation, framed};
use crate::common::{KEY, http, model, user};

const UNENDING: &str = "HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n";

fn finished() -> String {
    framed(&[json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]})])
}

#[tokio::test]
async fn the_stand_ins_failures_are_recognised_in_both_protocols() {
    for protocol in [ChatCompletions, AnthropicMessages] {
        let server = ModelServer::start(([127, 0, 0, 1], 0).into(), Some("another"), |request| {
            if request.news().contains("half") {
                Answer::half_stream()
            } else {
                Answer::status(429, "Wait").retry_after(7)
            }
        })
        .await;
        let model = model(protocol, &server.url(), "m");
        let fail = async |text| conversation(&model, &[user(text)]).complete(&http()).await.unwrap_err();

        assert_eq!(
            fail("").await,
            ModelError::KeyRejected("HTTP 401: Incorrect API key provided: [redacted]".into())
        );
        server.set_key(Some(KEY));
        let retry_after = Some(Duration::from_secs(7));
        assert_eq!(fail("").await, ModelError::Unavailable { message: "HTTP 429: Wait".into(), retry_after });
        assert!(matches!(fail("half").await, ModelError::Unavailable { .. }));
        server.set_context_tokens(Some(10));
        assert!(matches!(fail("").await, ModelError::Overflow(_)));
    }
}

#[tokio::test]
async fn a_long_error_is_one_short_line_with_no_part_of_the_key() {
    let server = Canned::answering(400, "", &format!("{KEY}\n\0").repeat(1000)).await;
    let message = server.turn(ChatCompletions).await.unwrap_err().to_string();
    assert!(message.starts_with("HTTP 400: [redacted] [redacted]"), "{message}");
    assert!(message.chars().count() <= 300 && !message.contains("sk-"), "{message}");
}

#[tokio::test]
async fn a_refused_connection_names_the_cause_and_no_credential() {
    // Bound but not listening, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let model = model(ChatCompletions, &format!("http://me:hunter2@{address}/?key=hunter2"), "m");
    let message = conversation(&model, &[]).complete(&http()).await.unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("no answer from http://{address}: Connection refused")),
        "{message}"
    );
    assert!(!message.contains("hunter2"), "{message}");
}

#[tokio::test]
async fn a_key_is_trimmed_and_one_that_cannot_be_sent_is_rejected() {
    let server = Canned::answering(200, "", &finished()).await;
    let mut model = model(ChatCompletions, &server.url, "m");
    model.api_key = Some(Secret::new("abc\n"));
    conversation(&model, &[]).complete(&http()).await.unwrap();
    assert!(server.seen()[0].head.contains("authorization: Bearer abc\r\n"));

    model.api_key = Some(Secret::new("abc\ndef"));
    assert!(matches!(conversation(&model, &[]).complete(&http()).await, Err(ModelError::KeyRejected(_))));
}

#[tokio::test]
async fn a_redirect_or_a_web_page_points_at_the_base_url() {
    for (status, headers) in [(308, "location: /elsewhere\r\n"), (200, "content-type: text/html\r\n")] {
        let error =
            Canned::answering(status, headers, "<html>").await.turn(ChatCompletions).await.unwrap_err();
        assert!(matches!(&error, ModelError::Rejected(why) if why.ends_with("check baseURL")), "{error:?}");
    }
}

#[tokio::test]
async fn one_connection_serves_every_call() {
    for status in [200, 503] {
        let server = Canned::answering(status, "", &(finished() + &": padding\n".repeat(5000))).await;
        let (http, conversation) = (http(), conversation(&model(ChatCompletions, &server.url, "m"), &[]));
        for _ in 0..3 {
            assert_eq!(conversation.complete(&http).await.is_ok(), status == 200);
        }
        let seen = server.seen();
        assert!(seen.iter().all(|request| request.peer == seen[0].peer));
    }
}

#[tokio::test]
async fn a_connection_that_closes_as_it_is_reused_is_replaced_once() {
    let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{}", finished().len(), finished());
    for (answers, requests) in [(1, 3), (0, 4)] {
        let server = Canned::hanging_up(answers, response.clone()).await;
        let (http, conversation) = (http(), conversation(&model(ChatCompletions, &server.url, "m"), &[]));
        for _ in 0..2 {
            assert_eq!(conversation.complete(&http).await.is_ok(), answers > 0);
        }
        assert_eq!(server.seen().len(), requests);
    }
}

#[tokio::test]
async fn a_stall_fails_unless_the_turn_is_already_whole() {
    let stalled = Err("the model sent nothing for 600 s, its stallTimeout".to_owned());
    for (response, expected) in [
        (String::new(), stalled.clone()),
        (format!("{UNENDING}: keep-alive\n\n"), stalled),
        (format!("{UNENDING}{}", finished()), Ok("Done.".to_owned())),
    ] {
        let server = Canned::raw(response).await;
        // The paused clock leaps to the next timer whenever I/O is awaited. Ticks keep those leaps short.
        tokio::time::pause();
        let mut ticks = tokio::time::interval(Duration::from_millis(100));
        let outcome = tokio::select! {
            outcome = server.turn(ChatCompletions) => outcome,
            _ = async { loop { ticks.tick().await; } } => unreachable!(),
        };
        tokio::time::resume();
        assert_eq!(outcome.map(|turn| turn.text()).map_err(|error| error.to_string()), expected);
    }
}

#[tokio::test]
async fn an_endless_answer_is_cut_off() {
    let server = Canned::answering(200, "", &"x".repeat(65 << 20)).await;
    let error = server.turn(ChatCompletions).await.unwrap_err();
    assert!(matches!(&error, ModelError::Rejected(why) if why.contains("64 MiB")), "{error:?}");
}
