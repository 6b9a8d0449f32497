use anyhow::Result;
use serde_json::json;
use superagent_channels::ChannelError;
use superagent_channels::chat::Chat;
use superagent_domain::OutboxId;
use superagent_domain::chat::{Button, Post};
use superagent_test_chats::Chat as _;

use crate::setting::{Setting, Way, assert_names};

const LOUD: &str = "<!channel> <!here|here> <!subteam^S1|@ops> <@U0A1> @channel @everyone";

fn button(label: &str) -> Button {
    Button { label: label.into(), says: "approve".into() }
}

#[tokio::test]
async fn only_the_named_person_is_notified() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    for text in [format!("see {LOUD}"), LOUD.into(), format!("`{LOUD}`"), format!("```\n{LOUD}\n```")] {
        for mention in [None, Some(setting.alice.clone())] {
            let lower = mention.as_deref().map(str::to_lowercase);
            let post = Post { mention: lower, buttons: vec![button(LOUD)], ..setting.post(&text).await };
            setting.client.send(&OutboxId::generate(), &post).await?;
            let posted = setting.stand_in.posts().pop().unwrap();
            assert_eq!(posted.notified, Vec::from_iter(mention), "{text}");
            assert!(posted.text.ends_with(LOUD), "{}", posted.text);
            assert_eq!(posted.thread, post.root);
        }
    }
    Ok(())
}

#[tokio::test]
async fn markdown_becomes_rich_text_with_links_that_do_not_unfurl() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let text = "# Done\n**See** [it](https://example.com/1) (https://example.com/a_b). [x](src/x.rs)\n\n\
                1. one\n   - `a<b>`\n2. two\n\n```rust\nif a && b {}\n```\n> so\n\n|a|b|\n|-|-|\n|1|2|";
    setting.client.send(&OutboxId::generate(), &setting.post(text).await).await?;
    let posted = setting.stand_in.posts().remove(0);
    assert_eq!(
        posted.text,
        "Done\n\nSee it (https://example.com/a_b). x (src/x.rs)\n\n1. one\n    • a<b>\n2. two\nif a && b {}\nso\n\
         |a|b|\n|-|-|\n|1|2|"
    );
    let stored = setting.stand_in.stored(&posted.id);
    let containers = &stored["blocks"][0]["elements"];
    let elements = containers[0]["elements"].as_array().unwrap();
    let urls: Vec<_> = elements.iter().filter_map(|element| element["url"].as_str()).collect();
    assert_eq!(urls, ["https://example.com/1", "https://example.com/a_b"]);
    assert!(elements.contains(&json!({"type": "text", "text": "See", "style": {"bold": true}})));
    assert_eq!(containers[1]["type"], "rich_text_preformatted");
    assert!(stored["attachments"].is_null());
    Ok(())
}

#[tokio::test]
async fn text_that_only_looks_like_markup_is_kept() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let text = "[ERROR]: timeout\n\n[ERROR]: again\n\na Vec<String> & <b>x[0]: 1</b>";
    setting.client.send(&OutboxId::generate(), &setting.post(text).await).await?;
    assert_eq!(setting.stand_in.posts()[0].text, text);
    Ok(())
}

#[tokio::test]
async fn buttons_keep_to_slacks_limits() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let mut post = Post { buttons: vec![button(&"字".repeat(75)); 4], ..setting.post("Which?").await };
    post.buttons.push(button(&"x".repeat(76)));
    setting.client.send(&OutboxId::generate(), &post).await?;
    assert_eq!(setting.stand_in.posts()[0].buttons[3..], ["字".repeat(75), "x".repeat(74) + "…"]);
    post.buttons.push(button("sixth"));
    assert_names(setting.client.send(&OutboxId::generate(), &post).await.unwrap_err(), "up to 5 buttons");
    assert_names(
        setting.client.send(&OutboxId::generate(), &setting.post(" ").await).await.unwrap_err(),
        "empty",
    );
    Ok(())
}

#[tokio::test]
async fn a_post_whose_answer_was_lost_is_found_and_its_copy_deleted() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let Setting { stand_in, client, channel, .. } = &setting;
    let (id, post) = (OutboxId::generate(), setting.post("Done").await);
    let marker = json!({"event_type": "superagent_post", "event_payload": {"id": id, "part": 0}});
    for _ in 0..20 {
        stand_in
            .post(channel, json!({"user": "U9", "thread_ts": post.root, "text": "Done", "metadata": marker}))
            .await;
    }
    assert!(!client.find(&id, &post).await?, "someone else's marker counts for nothing");

    stand_in.drop_next_reply();
    assert!(matches!(client.send(&id, &post).await, Err(ChannelError::Unavailable { .. })));
    let first = stand_in.posts();
    client.send(&id, &post).await?;
    assert!(client.find(&id, &post).await? && !client.find(&OutboxId::generate(), &post).await?);
    assert_eq!((stand_in.posts(), first.len()), (first, 1));
    Ok(())
}

#[tokio::test]
async fn a_long_text_arrives_whole_across_failures() -> Result<()> {
    let lines: String = (0..6000).map(|n| format!("\"{n:05}\" &\n")).collect();
    let link = format!("https://example.com/{}", "a".repeat(1900));
    for (text, expected) in [
        ("字".repeat(60_000), "字".repeat(60_000)),
        (format!("```\n{lines}```"), lines.trim_end().to_owned()),
        ("**a** b, ".repeat(6_600) + "c", "a b, ".repeat(6_600) + "c"),
        (format!("[{}]({link})", "x".repeat(58_000)), "x".repeat(58_000)),
    ] {
        let setting = Setting::new(Way::Socket).await;
        let Setting { stand_in, client, alice, .. } = &setting;
        let id = OutboxId::generate();
        let post =
            Post { mention: Some(alice.clone()), buttons: vec![button("Yes")], ..setting.post(&text).await };
        stand_in.drop_next_reply();
        stand_in.throttle_after("chat.postMessage", 3);
        for _ in 0..2 {
            assert!(matches!(client.send(&id, &post).await, Err(ChannelError::Unavailable { .. })));
            assert!(!client.find(&id, &post).await?);
        }
        client.send(&id, &post).await?;
        assert!(client.find(&id, &post).await?);

        let posts = stand_in.posts();
        assert!(
            posts.iter().map(|posted| posted.text.as_str()).collect::<String>() == expected,
            "{:.20}",
            text
        );
        assert_eq!(posts.iter().flat_map(|posted| &posted.notified).collect::<Vec<_>>(), [alice]);
        assert_eq!(posts.iter().position(|posted| !posted.buttons.is_empty()), Some(posts.len() - 1));
    }
    Ok(())
}

#[tokio::test]
async fn reacting_twice_or_too_late_is_no_error() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let (kept, deleted) = (setting.say("a").await, setting.say("b").await);
    setting.stand_in.delete(&deleted);
    for message in [&kept, &kept, &deleted] {
        setting.client.react(&setting.channel, message).await?;
    }
    assert_eq!(setting.stand_in.reactions(), [kept]);
    Ok(())
}
