use std::time::{Duration, SystemTime};

use superagent_channels::chat::Chat as _;
use superagent_domain::OutboxId;
use superagent_test_chats::{Chat as _, Saying};
use superagent_test_forges::until;

use crate::setting::{Setting, Way};

#[tokio::test]
async fn what_was_missed_equals_what_events_would_have_told() {
    let s = Setting::receiving(Way::Socket).await;
    for channel in [&s.group, &s.tenant.add_topic_channel(&[&s.alice]), &s.tenant.direct_channel(&s.alice)] {
        let saying = Saying { channel, to_agent: true, ..s.saying("hello") };
        let old = s.tenant.say(saying).await;
        s.tenant.say(Saying { thread: Some(&old), ..saying }).await;
        let [first, _] = s.heard().await;
        let since = SystemTime::now() + Duration::from_millis(1);
        until("the gap has begun", async || (SystemTime::now() > since).then_some(())).await;

        let new = s.tenant.say(Saying { files: &[("app.log", b"panic")], ..saying }).await;
        for root in [&old, &new].repeat(52) {
            s.tenant.say(Saying { thread: Some(root), ..saying }).await;
        }
        let live = s.heard::<106>().await;
        let missed =
            s.client.missed(channel, first.direct, &[old, "om_unknown".into()], since).await.unwrap();
        assert_eq!(missed.len(), live.len());
        // Two threads' messages of one millisecond have no order.
        for root in [&first.root, &new] {
            assert!(missed.iter().filter(|m| m.root == *root).eq(live.iter().filter(|m| m.root == *root)));
        }
        assert_eq!(s.client.message(channel, &first.id).await.unwrap(), Some(first));
    }
}

#[tokio::test]
async fn the_agents_own_messages_have_its_account_as_author() {
    let s = Setting::new().await;
    let post = s.post_in(&s.group, "Done.").await;
    s.client.send(&OutboxId::generate(), &post).await.unwrap();
    let own = s.client.missed(&s.group, false, &[], SystemTime::UNIX_EPOCH).await.unwrap().pop().unwrap();
    assert_eq!((own.author, own.is_bot, &*own.text), (s.client.account().await.unwrap(), true, "Done."));
}

#[tokio::test]
async fn a_message_is_read_as_it_now_is_and_only_in_its_own_channel() {
    let s = Setting::new().await;
    let id = s.tenant.say(s.saying("tpyo")).await;
    assert!(!s.tenant.edit(&id, "typo").await);
    assert_eq!(s.client.message(&s.group, &id).await.unwrap().unwrap().text, "typo");
    assert_eq!(s.client.message(&s.tenant.direct_channel(&s.alice), &id).await.unwrap(), None);
    s.tenant.recall(&id);
    assert_eq!(s.client.message(&s.group, &id).await.unwrap(), None);
    assert_eq!(s.client.missed(&s.group, false, &[], SystemTime::UNIX_EPOCH).await.unwrap(), []);
}
