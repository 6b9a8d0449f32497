//! What holds by socket and by webhook alike.

use serde_json::json;
use superagent_channels::ChannelError;
use superagent_channels::chat::{Chat as _, Message, MessageKind};
use superagent_domain::OutboxId;
use superagent_domain::chat::{Button, Post};
use superagent_test_chats::{Chat as _, Saying, Standing};

use crate::setting::{Setting, Way};

const WAYS: [Way; 2] = [Way::Socket, Way::Webhook];

#[tokio::test]
async fn a_mention_reads_the_same_when_it_comes_again() {
    for way in WAYS {
        let s = Setting::receiving(way).await;
        let long = "字体".repeat(2000);
        let id = s.tenant.say(Saying { to_agent: true, ..s.saying(&format!("a\0b {long}")) }).await;
        s.tenant.redeliver(&id).await;
        let agent = s.client.account().await.unwrap();
        let expected = Message {
            key: id.clone(),
            kind: MessageKind::Posted,
            channel: s.group.clone(),
            direct: false,
            id: id.clone(),
            root: id,
            author: s.alice.clone(),
            is_bot: false,
            text: format!("@{agent} a\u{fffd}b {long}"),
            mentions: vec![agent],
            attachments: Vec::new(),
        };
        assert_eq!(s.heard().await, [expected.clone(), expected]);
        assert_eq!(s.tenant.acknowledgements(), [200, 200]);
    }
}

#[tokio::test]
async fn replies_know_their_root_in_every_kind_of_chat() {
    for way in WAYS {
        let s = Setting::receiving(way).await;
        let (topics, direct) = (s.tenant.add_topic_channel(&[&s.alice]), s.tenant.direct_channel(&s.alice));
        for channel in [&s.group, &topics, &direct] {
            let root = s.tenant.say(Saying { channel, ..s.saying("one") }).await;
            s.tenant.say(Saying { channel, thread: Some(&root), ..s.saying("two") }).await;
            for message in s.heard::<2>().await {
                assert_eq!((&message.root, message.direct), (&root, *channel == direct));
            }
        }
    }
}

#[tokio::test]
async fn a_press_says_what_its_button_says_in_its_thread() {
    for way in WAYS {
        let s = Setting::receiving(way).await;
        for (channel, direct) in [(s.group.clone(), false), (s.tenant.direct_channel(&s.alice), true)] {
            let buttons = vec![Button { label: "Approve".into(), says: "approve apr_1".into() }];
            let post = Post { buttons, ..s.post_in(&channel, "May I?").await };
            s.client.send(&OutboxId::generate(), &post).await.unwrap();
            let card = s.tenant.posts().pop().unwrap().id;
            s.tenant.press(&card, &s.alice, "Approve").await;
            s.tenant.redeliver(&card).await;
            s.tenant.press(&card, &s.alice, "Approve").await;

            let [_, press, replay, second] = s.heard().await;
            assert_eq!(
                (press.kind, &*press.text, press.direct),
                (MessageKind::Pressed, "approve apr_1", direct)
            );
            assert_eq!((&press.id, &press.root, &press.author), (&card, &post.root, &s.alice));
            assert_eq!(press, replay);
            assert_ne!(press.key, second.key);
        }
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_reported_and_later_messages_flow() {
    for way in WAYS {
        let s = Setting::receiving(way).await;
        s.tenant.send_malformed().await;
        s.tenant.say_content(s.saying(""), "text", &json!({"text": 7}), &[]).await;
        s.tenant.say_content(s.saying(""), "file", &json!({"file_key": "../../chats"}), &[]).await;
        s.tenant
            .say_content(s.saying(""), "merge_forward", &json!("Merged and Forwarded Message"), &[])
            .await;
        s.tenant.say(s.saying("still here")).await;
        let texts = s.heard().await.map(|message| message.text);
        assert_eq!(texts, ["[a message that cannot be shown as text]", "still here"]);
        assert_eq!(s.ears.malformed.lock().len(), 3);
    }
}

#[tokio::test]
async fn the_longest_mention_key_wins() {
    let s = Setting::receiving(Way::Socket).await;
    let people: Vec<String> = (0..10).map(|_| s.tenant.add_person("Someone", Standing::Member)).collect();
    let people: Vec<&str> = people.iter().map(String::as_str).collect();
    s.tenant
        .say_content(s.saying(""), "text", &json!({"text": "@_user_10,@_user_1 @_all @_"}), &people)
        .await;
    let [message] = s.heard().await;
    assert_eq!(message.text, format!("@{},@{} @all @_", people[9], people[0]));
    assert_eq!(message.mentions, people);
}

#[tokio::test]
async fn rich_text_becomes_markdown_with_its_images() {
    let s = Setting::receiving(Way::Webhook).await;
    let post = json!({"title": "Bug", "content": [
        [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " look ", "style": ["bold"]},
         {"tag": "a", "text": "here", "href": "https://example.com"}],
        [{"tag": "code_block", "language": "RUST", "text": "// ```\nmain()\n"}],
        [{"tag": "img", "image_key": s.tenant.upload_image(b"pixels")}, {"tag": "novelty"}, 7],
    ]});
    let agent = s.tenant.agent();
    s.tenant.say_content(s.saying(""), "post", &post, &[&agent]).await;
    let [message] = s.heard().await;
    let rest = "**look** [here](https://example.com)\n````rust\n// ```\nmain()\n````\n[image-1.png]";
    assert_eq!(message.text, format!("# Bug\n@{agent} {rest}"));
    assert_eq!(s.client.download(&message.attachments[0], 6).await.unwrap(), b"pixels");
}

#[tokio::test]
async fn another_bots_card_is_read_in_both_of_its_forms() {
    let s = Setting::receiving(Way::Socket).await;
    let bot = s.tenant.add_person("Alerts", Standing::Bot);
    let channel = s.tenant.add_channel(&[&bot]);
    let rows = json!({"title": "Alert", "elements": [
        [{"tag": "at", "user_id": "ou_1"}, {"tag": "text", "text": " disk"}], [{"tag": "button", "text": "Mute"}],
    ]});
    let written = json!({"schema": "2.0", "header": {"title": {"tag": "plain_text", "content": "Alert"}}, "body": {
        "elements": [
            {"tag": "column_set", "columns": [{"elements": [{"tag": "markdown", "content": "<at id=ou_1></at> disk"}]}]},
            {"tag": "button", "text": {"tag": "plain_text", "content": "Mute"}},
        ],
    }});
    for card in [rows, written] {
        let saying = Saying { channel: &channel, author: &bot, ..Saying::default() };
        s.tenant.say_content(saying, "interactive", &card, &[]).await;
        let [message] = s.heard().await;
        assert_eq!(
            (&*message.text, &message.author, message.is_bot),
            ("Alert\n@ou_1 disk\n[Mute]", &bot, true)
        );
    }
}

#[tokio::test]
async fn files_are_fetched_up_to_a_limit() {
    let s = Setting::receiving(Way::Socket).await;
    let log = br#"{"code": 99991663}"#;
    s.tenant.say(Saying { files: &[("log.json", log), ("shot.png", b"pixels")], ..s.saying("see") }).await;
    let [_, file, image] = s.heard().await;
    let mut file = file.attachments[0].clone();
    assert_eq!(file.name, "log.json");
    assert_eq!(s.client.download(&file, log.len()).await.unwrap(), log);
    assert_eq!(s.client.download(&image.attachments[0], 6).await.unwrap(), b"pixels");
    assert!(matches!(s.client.download(&file, log.len() - 1).await, Err(ChannelError::Refused(_))));
    file.handle = "../file/..".into();
    assert!(matches!(s.client.download(&file, 100).await, Err(ChannelError::Refused(_))));
}
