use std::sync::atomic::Ordering::SeqCst;

use superagent_channels::ChannelError;
use superagent_channels::chat::Chat as _;
use superagent_test_chats::Chat as _;
use superagent_test_forges::until;

use crate::setting::{Setting, Way, client};

#[tokio::test]
async fn a_message_that_was_not_taken_is_not_acknowledged() {
    let s = Setting::receiving(Way::Socket).await;
    s.ears.refusing.store(true, SeqCst);
    let id = s.tenant.say(s.saying("hello")).await;
    s.ears.refusing.store(false, SeqCst);
    s.tenant.redeliver(&id).await;
    assert_eq!(s.tenant.acknowledgements(), [500, 200]);
}

#[tokio::test]
async fn a_socket_lives_while_it_answers_pings_and_no_longer() {
    let s = Setting::new().await;
    let listening = s.listen().await;
    until("four pings are answered", async || (s.ears.frames.load(SeqCst) >= 4).then_some(())).await;
    assert!(!listening.is_finished());

    s.tenant.set_down(true);
    assert!(listening.await.unwrap().to_string().contains("did not answer a ping"));
    let refused = s.client.listen(&*s.ears).await;
    assert!(matches!(&refused, ChannelError::Unavailable { message, .. } if !message.contains("ticket")));
    assert_eq!(s.ears.connections.load(SeqCst), 1);
}

#[tokio::test]
async fn a_garbled_greeting_does_not_end_it_but_closing_does() {
    let s = Setting::new().await;
    s.tenant.garble_next_greeting();
    let listening = s.listen().await;
    s.tenant.say(s.saying("hello")).await;
    s.heard::<1>().await;
    assert_eq!(s.ears.malformed.lock().len(), 1);

    s.tenant.close_sockets();
    assert!(matches!(listening.await.unwrap(), ChannelError::Unavailable { .. }));
}

#[tokio::test]
async fn wrong_credentials_are_named_and_not_shown() {
    let s = Setting::new().await;
    for key in ["appID", "appSecret"] {
        let client = client(&s.tenant, Way::Socket, Some(key));
        for error in [client.listen(&*s.ears).await, client.account().await.unwrap_err()] {
            let ChannelError::TokenRejected(message) = error else { panic!("{error:?}") };
            assert!(message.contains(key) && !message.contains("mistyped"), "{message}");
        }
    }
}
