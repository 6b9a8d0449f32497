use std::sync::atomic::Ordering;

use superagent_channels::chat::Chat;
use superagent_test_chats::Chat as _;
use superagent_test_forges::until;

use crate::setting::{Setting, Way, assert_names};

#[tokio::test]
async fn a_message_that_was_not_taken_is_not_acknowledged() {
    let setting = Setting::receiving(Way::Socket).await;
    setting.heard.refuse_next.store(true, Ordering::SeqCst);
    let id = setting.say("hello").await;
    assert_eq!((setting.take().len(), setting.stand_in.acknowledged()), (1, 0));
    setting.stand_in.redeliver(&id).await;
    assert_eq!((setting.take().len(), setting.stand_in.acknowledged()), (1, 1));
}

#[tokio::test]
async fn the_replacement_opens_before_the_old_socket_closes() {
    let setting = Setting::receiving(Way::Socket).await;
    let stand_in = &setting.stand_in;
    stand_in.give_notice("warning");
    stand_in.give_notice("refresh_requested");
    setting.say("meanwhile").await;
    until("the old socket is closed", async || (stand_in.socket_counts().len() >= 3).then_some(())).await;
    setting.say("afterwards").await;
    assert_eq!(stand_in.socket_counts(), [1, 2, 1]);
    assert_eq!(setting.take().len(), 2);
}

#[tokio::test]
async fn a_garbled_greeting_is_reported_and_the_socket_works() {
    let setting = Setting::new(Way::Socket).await;
    setting.stand_in.garble_next_greeting();
    setting.listen().await;
    setting.say("hello").await;
    assert_eq!((setting.heard.malformed.lock().len(), setting.take().len()), (1, 1));
}

#[tokio::test]
async fn listening_ends_with_its_cause() {
    let setting = Setting::new(Way::Socket).await;
    let listening = setting.listen().await;
    setting.stand_in.close_sockets();
    assert_names(listening.ended().await, "socket");

    let listening = setting.listen().await;
    setting.stand_in.give_notice("link_disabled");
    assert_names(listening.ended().await, "Socket Mode is off");

    setting.stand_in.set_down(true);
    assert_names(setting.client.listen(&*setting.heard).await, "503");
}

#[tokio::test]
async fn a_silent_socket_is_found_dead_and_an_idle_one_is_not() {
    let (idle, silent) = (Setting::receiving(Way::Socket).await, Setting::new(Way::Socket).await);
    let listening = silent.listen().await;
    silent.stand_in.set_down(true);
    assert_names(listening.ended().await, "silent");
    idle.say("hello").await;
    assert_eq!(idle.take().len(), 1);
    assert!(idle.heard.frames.load(Ordering::SeqCst) > 3, "the answers to pings are heard");
}
