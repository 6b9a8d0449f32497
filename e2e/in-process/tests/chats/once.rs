//! Nothing is done twice, and no two agents keep each other busy.

use serde_json::json;
use superagent_domain::Phase;
use superagent_domain::limits::CONSECUTIVE_BOT_TURNS;
use superagent_in_process::until;
use superagent_test_chats::{Chat, Saying};

use crate::room::Room;

with_each_chat!(
    a_mention_acts_once_however_often_it_comes,
    a_reply_that_was_lost_is_not_posted_again,
    two_agents_do_not_loop
);

async fn a_mention_acts_once_however_often_it_comes<C: Chat>() {
    for receive in ["Socket", "Webhook"] {
        let mut room = Room::<C>::receiving(receive).await;
        let (thread, worker, prompt) = room.taken().await;
        prompt.rest("Looking.");
        room.settles().await;
        room.bed.crash().await;
        until("it is back", async || (receive == "Webhook" || room.chat.sockets() == 1).then_some(())).await;
        room.chat.redeliver(&thread).await;
        if room.chat.edit(&thread, "fix the cart").await {
            room.model.worker().await.saying("kind=edited").saying("fix the cart").rest("Looking.");
            room.settles().await;
        }
        room.reply(&thread, &room.ann, "last").await;
        let prompt = room.model.worker().await.saying("last");
        assert_eq!(prompt.transcript().matches("fix the checkout").count(), 1);
        assert_eq!(
            (room.model.calls().0, room.column("select id from workers").await),
            (1, vec![worker.id.to_string()])
        );
    }
}

async fn a_reply_that_was_lost_is_not_posted_again<C: Chat>() {
    let room = Room::<C>::start().await;
    let (thread, _, prompt) = room.taken().await;
    room.chat.drop_next_reply();
    prompt.report("done", "Once.");
    until("the send has been tried again", async || {
        room.hears(&thread, "Once.").await;
        room.column("select id from outbox where state = 'sent' and attempts > 1").await.pop()
    })
    .await;
    assert_eq!(room.chat.posts().len(), 1);
}

/// The other agent answers everything, with a mention. It is a stranger unless it is named.
async fn two_agents_do_not_loop<C: Chat>() {
    let room = Room::<C>::start().await;
    let (thread, worker, mut prompt) = room.taken().await;
    let pester = async || {
        room.chat
            .say(Saying { thread: Some(&thread), to_agent: true, ..room.by(&room.rival, "and you?") })
            .await
    };
    let fates = async || {
        room.column("select disposition from triggers where event like '%and you?%' order by seq").await
    };
    pester().await;
    assert_eq!(fates().await, ["filtered"]);

    room.edit(|spec| spec["sources"][1]["allow"] = json!({"users": [room.rival], "members": true})).await;
    for turn in 0..=CONSECUTIVE_BOT_TURNS {
        prompt.report("question", &format!("Question {turn}?"));
        room.hears(&thread, &format!("Question {turn}?")).await;
        room.rests(&worker, Phase::NeedsInput).await;
        pester().await;
        if turn == CONSECUTIVE_BOT_TURNS {
            break;
        }
        prompt = room.model.worker().await;
    }
    room.settles().await;
    assert_eq!(
        fates().await,
        ["filtered", "delivered", "delivered", "delivered", "delivered", "delivered", "filtered"]
    );
    room.reply(&thread, &room.ann, "enough").await;
    drop(room.model.worker().await.saying("enough"));
}
