use serde_json::json;
use superagent_domain::Reason;
use superagent_in_process::{Operator, until};
use superagent_test_chats::Chat;

use crate::room::Room;

with_each_chat!(
    a_dead_socket_shows_and_what_it_missed_is_fetched,
    a_malformed_frame_shows_whether_it_comes_before_or_after_ready,
    what_was_said_while_the_operator_was_down_is_fetched,
    a_channel_that_the_agent_is_not_in_shows_and_holds_up_no_other,
);

async fn shows<C: Chat>(room: &Room<C>, reason: Reason) {
    until(&format!("the chat shows {reason}"), async || {
        room.problem().await.filter(|problem| problem.reason == reason)
    })
    .await;
}

async fn a_dead_socket_shows_and_what_it_missed_is_fetched<C: Chat>() {
    let room = Room::<C>::start().await;
    let (thread, _, prompt) = room.taken().await;
    prompt.rest("Looking.");
    room.chat.set_down(true);
    room.reply(&thread, &room.ann, "said into the void").await;
    shows(&room, Reason::Disconnected).await;
    room.chat.set_down(false);
    room.model.worker().await.saying("said into the void").rest("Looking.");
    room.is_well().await;
    room.reply(&thread, &room.ann, "live again").await;
    assert_eq!(room.model.worker().await.saying("live again").transcript().matches("the void").count(), 1);
}

async fn a_malformed_frame_shows_whether_it_comes_before_or_after_ready<C: Chat>() {
    for (receive, before_ready) in [("Socket", false), ("Socket", true), ("Webhook", false)] {
        let room = Room::<C>::receiving(receive).await;
        if before_ready {
            room.chat.garble_next_greeting();
            room.chat.close_sockets();
        } else {
            room.chat.send_malformed().await;
        }
        shows(&room, Reason::MalformedEvent).await;
        drop(room.taken().await);
        if receive == "Socket" {
            room.chat.close_sockets();
            until("a new socket is ready", async || (room.chat.sockets() == 1).then_some(())).await;
        }
        shows(&room, Reason::MalformedEvent).await;
        sqlx::query("update sources set malformed_at = now() - interval '11 minutes'")
            .execute(&room.sql)
            .await
            .unwrap();
        room.is_well().await;
    }
}

async fn what_was_said_while_the_operator_was_down_is_fetched<C: Chat>() {
    for receive in ["Socket", "Webhook"] {
        let mut room = Room::<C>::receiving(receive).await;
        until("it has listened", async || {
            room.column("select name from sources where listened_at is not null").await.pop()
        })
        .await;
        room.bed.operator.kill().await;
        room.chat.set_down(true);
        room.ask(&room.ann, "anyone there?").await;
        room.chat.set_down(false);
        room.bed.operator = Operator::start(&room.database_url, &room.configs, room.operator.address).await;
        drop(room.model.router().await.saying("anyone there?"));
    }
}

async fn a_channel_that_the_agent_is_not_in_shows_and_holds_up_no_other<C: Chat>() {
    let room = Room::<C>::start().await;
    room.edit(|spec| {
        spec["sources"][1][C::KIND]["channels"] = json!([format!("{}0", room.channel), room.channel])
    })
    .await;
    shows(&room, Reason::ChatRequestRejected).await;
    room.chat.set_down(true);
    room.ask(&room.ann, "said into the void").await;
    room.chat.set_down(false);
    let _deciding = room.model.router().await.saying("said into the void");
    room.edit(|spec| spec["sources"][1][C::KIND]["channels"] = json!(["#general"])).await;
    shows(&room, Reason::InvalidSpec).await;
}
