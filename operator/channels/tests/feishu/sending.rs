use superagent_channels::ChannelError;
use superagent_channels::chat::Chat as _;
use superagent_domain::OutboxId;
use superagent_domain::chat::{Button, Post};
use superagent_test_chats::{Chat as _, Saying};

use crate::setting::Setting;

fn texts(s: &Setting) -> Vec<String> {
    s.tenant.posts().into_iter().map(|posted| posted.text).collect()
}

#[tokio::test]
async fn only_the_mentioned_person_is_notified() {
    let s = Setting::new().await;
    let tag = format!("<at user_id=\"{}\">Alice</at>", s.alice);
    for text in
        [&*tag, "<at id=all></at>", "<AT\nids=all>", "< at id=all>", "@_all", "```\n<at id=all></at> @_all"]
    {
        let channel = s.tenant.add_channel(&[&s.alice]);
        for (mention, notified) in
            [(None, None), (Some("all"), None), (Some(&*s.alice), Some(s.alice.clone()))]
        {
            let buttons = vec![Button { label: text.into(), says: "yes".into() }];
            let post = Post { buttons, mention: mention.map(Into::into), ..s.post_in(&channel, text).await };
            s.client.send(&OutboxId::generate(), &post).await.unwrap();
            let posted = s.tenant.posts().pop().unwrap();
            assert_eq!(
                (&*posted.text, posted.notified, posted.thread),
                (text, Vec::from_iter(notified), post.root)
            );
            assert_eq!(posted.buttons, [text.replace('\n', " ")]);
        }
    }
}

#[tokio::test]
async fn code_and_what_a_card_cannot_render_arrive_unchanged() {
    let s = Setting::new().await;
    for text in
        ["```c++\n#include <atomic>\nif (a < b && *p) {}\n```", "![x](https://example.com/x.png) @alice"]
    {
        let (id, post) = (OutboxId::generate(), s.post_in(&s.group, text).await);
        s.client.send(&id, &post).await.unwrap();
        assert!(s.client.find(&id, &post).await.unwrap());
        let stored = s.client.message(&s.group, &s.tenant.posts().pop().unwrap().id).await.unwrap();
        assert_eq!(stored.unwrap().text, text);
    }
}

#[tokio::test]
async fn a_lost_answer_makes_no_duplicate_however_late_the_retry() {
    let s = Setting::new().await;
    let (id, post) = (OutboxId::generate(), s.post_in(&s.group, "Done.").await);
    assert!(!s.client.find(&id, &post).await.unwrap());
    s.tenant.drop_next_reply();
    assert!(matches!(s.client.send(&id, &post).await, Err(ChannelError::Unavailable { .. })));
    s.client.send(&id, &post).await.unwrap();
    assert_eq!(texts(&s), ["Done."]);

    s.tenant.forget_uuids();
    for _ in 0..60 {
        s.tenant.say(Saying { thread: Some(&post.root), ..s.saying("more") }).await;
    }
    assert!(s.client.find(&id, &post).await.unwrap());
    assert!(!s.client.find(&OutboxId::generate(), &post).await.unwrap());

    // A frozen sender wakes up.
    let original = s.tenant.posts();
    s.client.send(&id, &post).await.unwrap();
    assert_eq!(s.tenant.posts().len(), 2);
    assert!(s.client.find(&id, &post).await.unwrap());
    assert_eq!(s.tenant.posts(), original);
}

#[tokio::test]
async fn a_long_text_arrives_whole_and_once_after_an_interruption() {
    let s = Setting::new().await;
    let text = "字\"🙂\\".repeat(15_000);
    let buttons = vec![Button { label: "OK".into(), says: "ok".into() }];
    let post = Post { buttons, mention: Some(s.alice.clone()), ..s.post_in(&s.group, &text).await };
    let id = OutboxId::generate();
    s.tenant.drop_next_reply();
    s.client.send(&id, &post).await.unwrap_err();
    s.tenant.forget_uuids();
    assert!(!s.client.find(&id, &post).await.unwrap());
    s.client.send(&id, &post).await.unwrap();

    assert!(s.client.find(&id, &post).await.unwrap());
    assert!(texts(&s).concat() == text);
    let posts = s.tenant.posts();
    assert_eq!(posts.iter().flat_map(|posted| &posted.notified).collect::<Vec<_>>(), [&s.alice]);
    assert_eq!(posts.iter().position(|posted| !posted.buttons.is_empty()), Some(posts.len() - 1));
}

#[tokio::test]
async fn a_split_code_block_is_code_in_each_part() {
    let s = Setting::new().await;
    let code: String = (0..3000).map(|line| format!("step({line});\n")).collect();
    let post = s.post_in(&s.group, &format!("```rust\n{code}```")).await;
    s.client.send(&OutboxId::generate(), &post).await.unwrap();
    let parts = texts(&s);
    let inner = parts.iter().map(|part| part.strip_prefix("```rust\n").unwrap().strip_suffix("```").unwrap());
    assert!(parts.len() > 1 && inner.collect::<String>() == code);
}

#[tokio::test]
async fn throttling_names_a_wait_and_a_recalled_root_is_final() {
    let s = Setting::new().await;
    let post = s.post_in(&s.group, "Done.").await;
    let ids: Vec<_> = (0..20).map(|_| OutboxId::generate()).collect();
    let burst = futures_util::future::try_join_all(ids.iter().map(|id| s.client.send(id, &post))).await;
    assert!(matches!(burst, Err(ChannelError::Unavailable { retry_after: Some(_), .. })), "{burst:?}");
    s.tenant.recall(&post.root);
    assert!(matches!(s.client.send(&OutboxId::generate(), &post).await, Err(ChannelError::Refused(_))));
}

#[tokio::test]
async fn reacting_twice_or_to_a_recalled_message_is_no_error() {
    let s = Setting::new().await;
    let (kept, recalled) = (s.tenant.say(s.saying("one")).await, s.tenant.say(s.saying("two")).await);
    s.tenant.recall(&recalled);
    for message in [&kept, &kept, &recalled] {
        s.client.react(&s.group, message).await.unwrap();
    }
    assert_eq!(s.tenant.reactions(), [kept]);
}
