use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use serde_json::{Value, json};
use superagent_channels::chat::{Chat as _, Received, Rejected};
use superagent_test_chats::Chat as _;

use crate::setting::{Setting, Way, client};

#[track_caller]
fn unverified(result: Result<Received, Rejected>) -> String {
    match result {
        Err(Rejected::Unverified(why)) => why,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_wrong_value_fails_the_challenge_and_events_and_is_named() {
    let s = Setting::receiving(Way::Webhook).await;
    s.tenant.say(s.saying("hello")).await;
    let (headers, body) = s.ears.requests.lock().pop().unwrap();
    for key in ["encryptKey", "verificationToken"] {
        assert!(!s.tenant.use_webhook(&s.serve(Some(key)).await).await);
        let client = client(&s.tenant, Way::Webhook, Some(key));
        assert!(unverified(client.receive(&headers, &body, SystemTime::now())).contains(key));
    }
}

#[tokio::test]
async fn an_event_needs_its_signature_and_a_recent_time() {
    let s = Setting::receiving(Way::Webhook).await;
    s.tenant.say(s.saying("hello")).await;
    let (headers, body) = s.ears.requests.lock().pop().unwrap();
    let client = client(&s.tenant, Way::Webhook, None);
    let after = |hours: u64| SystemTime::now() + Duration::from_secs(hours * 3600);

    assert!(client.receive(&headers, &body, after(8)).is_ok());
    unverified(client.receive(&headers, &body, after(13)));
    unverified(client.receive(&headers, &[&body, &b" "[..]].concat(), after(0)));
    for name in ["x-lark-signature", "x-lark-request-nonce", "x-lark-request-timestamp"] {
        let mut headers = headers.clone();
        headers.remove(name);
        unverified(client.receive(&headers, &body, after(0)));
    }
    assert!(unverified(s.client.receive(&headers, &body, after(0))).contains("socket"));
}

#[tokio::test]
async fn every_bad_unsigned_body_gets_the_same_answer() {
    let s = Setting::receiving(Way::Webhook).await;
    let (_, challenge) = s.ears.requests.lock().pop().unwrap();
    let challenge: Value = serde_json::from_slice(&challenge).unwrap();
    let sealed = BASE64_STANDARD.decode(challenge["encrypt"].as_str().unwrap()).unwrap();
    let (_, token) = s.tenant.secret().pop().unwrap();

    let mut bodies = vec![json!(null), json!({"encrypt": 1}), json!({"encrypt": "?"})];
    bodies.push(json!({"type": "url_verification", "challenge": "plain", "token": token}));
    bodies.extend((0..sealed.len()).map(|end| json!({"encrypt": BASE64_STANDARD.encode(&sealed[..end])})));
    // One of these ends in good padding.
    bodies.extend((1..=255).map(|change| {
        let mut changed = sealed.clone();
        changed[sealed.len() - 17] ^= change;
        json!({"encrypt": BASE64_STANDARD.encode(changed)})
    }));
    let client = client(&s.tenant, Way::Webhook, None);
    let answer =
        |body: &Value| client.receive(&HeaderMap::new(), body.to_string().as_bytes(), SystemTime::now());
    assert_eq!(bodies.iter().map(|body| unverified(answer(body))).collect::<HashSet<_>>().len(), 1);
}
