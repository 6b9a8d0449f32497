//! Signatures, scope and bad input.

use serde_json::json;
use superagent_channels::{Delivery, SignatureError, WebhookError, receive};
use superagent_domain::config::ForgeKind::{GitHub, Gitea};
use superagent_domain::config::Secret;
use superagent_test_forges::{Request, Webhook};

use crate::setting::{SECRET, deliver, event};

fn signed(event: &str, body: impl Into<Vec<u8>>) -> Request {
    Webhook::new(event, json!(null)).signed_with_body(SECRET, body.into())
}

/// An issue whose body is `text`, placed in the JSON as it is.
fn issue_with(text: &[u8]) -> Vec<u8> {
    let start = br#"{"action":"opened","repository":{"full_name":"Acme/Shop"},"issue":{"number":1,"body":""#;
    [start, text, br#""},"unread":""#, text, br#""}"#].concat()
}

#[test]
fn githubs_published_signature_is_accepted() {
    let mut request = signed("ping", "Hello, World!");
    let digest = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    request.headers.insert("x-hub-signature-256", digest.parse().unwrap());
    let secret = Secret::new("It's a Secret to Everybody");
    // Past the signature, that body is no JSON.
    let outcome = receive(GitHub, &secret, &request.headers, &request.body, &|_| true);
    assert!(matches!(outcome, Err(WebhookError::Malformed(_))), "{outcome:?}");
}

#[test]
fn anything_but_the_right_signature_is_refused() {
    let good = signed("issues", issue_with(b"text"));
    let with_signature = |value: &str| {
        let mut request = good.clone();
        request.headers.insert("x-hub-signature-256", value.parse().unwrap());
        request
    };
    let altered = Request { body: issue_with(b"other"), ..good.clone() };
    for forge in [GitHub, Gitea] {
        for request in [&altered, &with_signature("sha256=00"), &with_signature("nonsense")] {
            assert_eq!(deliver(forge, request), Err(SignatureError::Wrong.into()));
        }
        let unsigned = deliver(forge, &with_signature(""));
        assert!(matches!(unsigned, Err(WebhookError::Signature(SignatureError::Missing(_)))));
    }
}

#[test]
fn an_empty_secret_verifies_nothing() {
    let request = Webhook::new("ping", json!({})).signed("");
    let outcome = receive(GitHub, &Secret::new(""), &request.headers, &request.body, &|_| true);
    assert_eq!(outcome, Err(SignatureError::EmptySecret.into()));
}

#[test]
fn a_form_is_the_same_event_as_its_json() {
    let json = String::from_utf8(issue_with("a + b & 字".as_bytes())).unwrap();
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json).finish();
    assert_eq!(event(GitHub, &signed("issues", form)), event(GitHub, &signed("issues", json)));
}

#[test]
fn odd_text_does_not_lose_the_event() {
    for odd in [&br"\u0000"[..], b"\0", br"\ud83d", br"\udc00\n", b"\xff\xc3"] {
        let text =
            event(GitHub, &signed("issues", issue_with(&["字体".as_bytes(), odd, b"end"].concat()))).text;
        assert!(
            text.starts_with("字体\u{fffd}") && text.ends_with("end") && !text.contains('\0'),
            "{text:?}"
        );
    }
}

#[test]
fn a_delivery_out_of_scope_is_not_read_further() {
    let request =
        signed("issues", r#"{"action":"opened","issue":7,"repository":{"full_name":"Acme/Other"}}"#);
    let outcome = receive(GitHub, &Secret::new(SECRET), &request.headers, &request.body, &|it| {
        it.as_str() != "acme/other"
    });
    assert_eq!(outcome, Ok(Delivery::OutOfScope));
}

#[test]
fn unknown_events_and_actions_are_ignored() {
    for (name, body) in [
        ("ping", r#"{"zen":"Keep it simple."}"#),
        ("newly_invented", r#"{"repository":7}"#),
        ("issues", r#"{"action":"newly_invented"}"#),
        ("issues", r#"{"action":"labeled","repository":{"full_name":"acme/shop"}}"#),
    ] {
        assert!(matches!(deliver(GitHub, &signed(name, body)), Ok(Delivery::Ignored(_))), "{name} {body}");
    }
}

#[test]
fn a_broken_body_is_malformed() {
    let mut nameless = signed("issues", issue_with(b""));
    nameless.headers.remove("x-github-event");
    for request in [
        nameless,
        signed("issues", ""),
        signed("issues", r#"{"action":"#),
        signed("ping", "{"),
        signed("issues", "[".repeat(100_000)),
        signed("issues", r#"{"action":"opened"}"#),
        signed("issues", r#"{"action":"opened","repository":{"full_name":"acme/shop"}}"#),
        signed("status", r#"{"state":"failure","repository":{"full_name":"acme/shop"}}"#),
    ] {
        let outcome = deliver(GitHub, &request);
        assert!(matches!(outcome, Err(WebhookError::Malformed(_))), "{outcome:?}");
    }
}
