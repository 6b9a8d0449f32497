//! What holds for both ways of receiving.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde_json::json;
use superagent_channels::chat::{Chat, MessageKind};
use superagent_domain::OutboxId;
use superagent_domain::chat::{Button, Post};
use superagent_test_chats::{Chat as _, Saying};
use superagent_test_forges::until;

use crate::setting::{BOTH_WAYS, Setting, Way};

#[tokio::test]
async fn a_mention_is_the_same_however_it_arrives() -> Result<()> {
    for way in BOTH_WAYS {
        let setting = Setting::receiving(way).await;
        let Setting { stand_in, client, channel, .. } = &setting;
        let saying =
            Saying { to_agent: true, files: &[("a.log", b"boom")], ..setting.saying("a < b & <@U9>\0") };
        let id = stand_in.say(saying).await;
        stand_in.redeliver(&id).await;
        let mut copies = setting.take();
        copies.extend(client.message(channel, &id).await?);
        copies.extend(client.missed(channel, false, &[], UNIX_EPOCH).await?);

        let (message, agent) = (copies[0].clone(), client.account().await?);
        assert_eq!(copies, vec![message.clone(); 6], "{way:?}");
        assert_eq!(message.text, format!("@{agent} a < b & <@U9>\u{fffd}"));
        assert_eq!(message.mentions, [agent]);
        assert_eq!((&message.id, &message.root, &message.author), (&id, &id, &setting.alice));
        assert!(!message.direct && !message.is_bot);
        assert_eq!(client.download(&message.attachments[0], 4).await?, b"boom");
        assert_eq!(stand_in.acknowledged(), 4);
    }
    Ok(())
}

#[tokio::test]
async fn each_edit_has_one_key_and_an_unfurl_is_none() {
    for way in BOTH_WAYS {
        let setting = Setting::receiving(way).await;
        let id = setting.stand_in.say(Saying { to_agent: true, ..setting.saying("one") }).await;
        for text in ["two", "three"] {
            setting.stand_in.unfurl(&id, json!({"from_url": "https://example.com", "text": text})).await;
            setting.stand_in.edit(&id, text).await;
        }
        setting.stand_in.unfurl(&id, json!({"from_url": "https://example.com", "text": "last"})).await;
        let mut heard = setting.take();
        assert_eq!(heard.len(), 6);
        heard.dedup_by_key(|message| message.key.clone());
        let kinds: Vec<_> = heard.iter().map(|message| message.kind).collect();
        assert_eq!(kinds, [MessageKind::Posted, MessageKind::Edited, MessageKind::Edited]);
        assert!(heard[2].id == id && heard[2].text.contains(" three"));
    }
}

#[tokio::test]
async fn a_press_in_a_direct_thread_says_the_buttons_words() -> Result<()> {
    for way in BOTH_WAYS {
        let setting = Setting::receiving(way).await;
        let Setting { stand_in, client, alice, .. } = &setting;
        let channel = stand_in.direct_channel(alice);
        let root = stand_in.say(Saying { channel: &channel, ..setting.saying("hello") }).await;
        assert!(setting.take()[0].direct);

        let buttons = vec![Button { label: "Yes".into(), says: "approve a&b=c+d".into() }];
        let post = Post { channel, root: root.clone(), text: "May I?".into(), mention: None, buttons };
        client.send(&OutboxId::generate(), &post).await?;
        let echo = until("the post comes back", async || setting.take().pop()).await;
        assert!(echo.is_bot && echo.author == client.account().await?);

        for _ in 0..2 {
            stand_in.press(&echo.id, alice, "Yes").await;
        }
        let [press, again] = &setting.take()[..] else { panic!("expected two presses") };
        assert_eq!((press.kind, press.text.as_str()), (MessageKind::Pressed, "approve a&b=c+d"));
        assert_eq!((&press.id, &press.root, &press.author, press.direct), (&echo.id, &root, alice, true));
        assert_ne!(press.key, again.key);
    }
    Ok(())
}

#[tokio::test]
async fn messages_flow_after_notices_and_malformed_ones() {
    for way in BOTH_WAYS {
        let setting = Setting::receiving(way).await;
        let Setting { stand_in, channel, alice, .. } = &setting;
        stand_in.send_malformed().await;
        stand_in.post(channel, json!({"text": "by nobody"})).await;
        stand_in.post(channel, json!({"subtype": "channel_join", "user": alice, "text": "joined"})).await;
        setting.say("still here").await;
        assert_eq!(setting.heard.malformed.lock().len(), 2);
        assert_eq!(setting.take().iter().map(|message| &message.text).collect::<Vec<_>>(), ["still here"]);
    }
}

#[tokio::test]
async fn what_was_missed_comes_once_and_in_order() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let Setting { stand_in, client, channel, alice, .. } = &setting;
    let reply =
        async |root: &str| stand_in.say(Saying { thread: Some(root), ..setting.saying("reply") }).await;
    let (followed, other, deleted) = (setting.say("a").await, setting.say("b").await, setting.say("c").await);
    reply(&followed).await;
    stand_in.delete(&deleted);

    let since = SystemTime::now();
    reply(&other).await;
    let mut expected = Vec::new();
    for _ in 0..20 {
        let new = setting.say("new").await;
        expected.extend([new.clone(), reply(&followed).await, reply(&new).await]);
    }
    let broadcast =
        json!({"subtype": "thread_broadcast", "user": alice, "thread_ts": followed, "text": "all"});
    expected.push(stand_in.post(channel, broadcast).await);

    stand_in.throttle_after("conversations.replies", 3);
    let missed = client.missed(channel, false, &[followed.clone(), deleted.clone()], since).await?;
    assert_eq!(missed.iter().map(|message| message.id.clone()).collect::<Vec<_>>(), expected);
    assert_eq!(missed[1].root, followed);
    assert_eq!(client.message(channel, &expected[1]).await?.as_ref(), Some(&missed[1]));
    assert_eq!(client.message(channel, &deleted).await?, None);
    Ok(())
}
