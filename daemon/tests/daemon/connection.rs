use std::fs;

use futures_util::{SinkExt, StreamExt};
use superagent_daemon::Options;
use superagent_daemon::protocol::{INCARNATION_HEADER, VERSION, VERSION_HEADER};
use tokio_tungstenite::tungstenite::Message;

use crate::hub::{Hub, soon};

#[tokio::test]
async fn it_offers_a_fresh_token_then_its_key_then_the_token_again() {
    let hub = Hub::listen().await;
    hub.start_daemon();
    let dial = hub.next_dial().await;
    assert_eq!(dial.header("authorization"), "Bearer pod-token");
    assert_eq!(dial.header(VERSION_HEADER), VERSION);
    let incarnation = dial.header(INCARNATION_HEADER);
    fs::write(&hub.options.token_file, "rotated").unwrap();
    dial.refuse(401, "unknown pod").await;

    let dial = hub.next_dial().await;
    assert_eq!(dial.header("authorization"), "Bearer rotated");
    dial.welcome().await.assert_quiet().await;

    for status in [503, 401] {
        let dial = hub.next_dial().await;
        assert_eq!(dial.header("authorization"), "Bearer worker-key");
        dial.refuse(status, "no").await;
    }
    let dial = hub.next_dial().await;
    assert_eq!(dial.header("authorization"), "Bearer rotated");
    assert_eq!(dial.header(INCARNATION_HEADER), incarnation);
}

#[tokio::test]
async fn it_answers_pings_and_dials_again_after_a_malformed_frame() {
    let (hub, mut daemon) = Hub::connected().await;
    daemon.0.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(soon(daemon.0.next()).await.unwrap().unwrap(), Message::Pong("there?".into()));
    daemon.0.send(Message::binary(vec![0xff; 9])).await.unwrap();
    assert_eq!(hub.welcome().await.output_of("echo back").await, "back\n");
}

#[tokio::test]
async fn an_address_that_is_not_http_is_an_error() {
    let hub = Hub::listen().await;
    for url in ["ftp://127.0.0.1:1", "127.0.0.1:1", "http://", "http://a b"] {
        let result = superagent_daemon::run(Options { url: url.into(), ..hub.options.clone() }).await;
        assert!(result.unwrap_err().to_string().contains("cannot dial"), "{url}");
    }
}
