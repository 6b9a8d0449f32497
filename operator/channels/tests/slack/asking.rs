//! People, channels and files, and errors that name their fix.

use std::time::Duration;

use anyhow::Result;
use superagent_channels::ChannelError;
use superagent_channels::chat::{Chat, Membership};
use superagent_domain::OutboxId;
use superagent_domain::chat::SlackInbound;
use superagent_domain::config::Secret;
use superagent_test_chats::{Chat as _, Saying, Standing};
use superagent_test_forges::Receiver;

use crate::setting::{Heard, Setting, Way, assert_names, client, secret};

#[tokio::test]
async fn profiles_tell_members_from_everyone_else() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let Setting { stand_in, client, alice, .. } = &setting;
    let (left, bot) =
        (stand_in.add_person("Left", Standing::Member), stand_in.add_person("CI", Standing::Bot));
    stand_in.deactivate(&left);
    let by_bot = stand_in.stored(&stand_in.say(Saying { author: &bot, ..setting.saying("red") }).await);
    for (user, membership) in [
        (alice.to_lowercase(), Membership::Full),
        (stand_in.add_person("Guest", Standing::Guest), Membership::Guest),
        (stand_in.add_person("Partner", Standing::External), Membership::External),
        (by_bot["bot_id"].as_str().unwrap().into(), Membership::Bot),
        (bot, Membership::Bot),
        (left, Membership::Gone),
        ("U404".into(), Membership::Gone),
    ] {
        assert_eq!(client.profile(&user).await?.membership, membership, "{user}");
    }
    assert_eq!(client.profile(alice).await?.name, "Alice");
    Ok(())
}

#[tokio::test]
async fn members_come_from_every_page() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let mut people: Vec<_> =
        (0..40).map(|_| setting.stand_in.add_person("Someone", Standing::Member)).collect();
    let channel = setting.stand_in.add_channel(&people.iter().map(String::as_str).collect::<Vec<_>>());
    people.push(setting.client.account().await?);
    assert_eq!(setting.client.members(&channel).await?, people);
    Ok(())
}

#[tokio::test]
async fn a_file_is_refused_if_too_large_or_stored_elsewhere() -> Result<()> {
    let setting = Setting::receiving(Way::Webhook).await;
    setting.stand_in.say(Saying { files: &[("a.log", b"boom")], ..setting.saying("") }).await;
    let file = setting.take().remove(0).attachments.remove(0);
    assert_names(setting.client.download(&file, 3).await.unwrap_err(), "more than 3 bytes");
    // It answers any request with success, so a refusal shows that none was made.
    let elsewhere = Receiver::start()?;
    setting.stand_in.move_file(&file.handle, elsewhere.url());
    assert_names(setting.client.download(&file, 9).await.unwrap_err(), "not stored in Slack");
    Ok(())
}

#[tokio::test]
async fn errors_name_their_fix() -> Result<()> {
    let setting = Setting::new(Way::Socket).await;
    let Setting { stand_in, client, channel, alice, .. } = &setting;
    client.check_channel(channel).await?;
    assert_names(client.check_channel("#general").await.unwrap_err(), "not its name");

    stand_in.throttle_after("conversations.members", 0);
    let Err(ChannelError::Unavailable { retry_after, .. }) = client.members(channel).await else { panic!() };
    assert_eq!(retry_after, Some(Duration::from_secs(1)));

    let post = setting.post("Done").await;
    stand_in.remove_agent(channel);
    assert_names(client.check_channel(channel).await.unwrap_err(), "/invite");
    assert_names(client.send(&OutboxId::generate(), &post).await.unwrap_err(), "/invite");
    stand_in.revoke_scope("users:read");
    assert_names(client.profile(alice).await.unwrap_err(), "add the bot scope users:read");
    Ok(())
}

#[tokio::test]
async fn a_bad_token_or_url_is_named() -> Result<()> {
    let Setting { stand_in, .. } = &Setting::new(Way::Socket).await;
    let (url, bot_token) = (stand_in.url(), secret(stand_in, "botToken"));
    let inbound = |token: &str| SlackInbound::Socket { app_token: Secret::new(token) };
    for (as_bot, as_app) in
        [("xoxb-0", "xapp-0"), ("a\nb", "a\nb"), (&secret(stand_in, "appToken"), &bot_token)]
    {
        let client = client(&url, as_bot, inbound(as_app));
        let errors = [
            (client.account().await.unwrap_err(), "`botToken`"),
            (client.listen(&Heard::default()).await, "`appToken`"),
        ];
        for (error, key) in errors {
            let ChannelError::TokenRejected(message) = error else { panic!("{error}") };
            assert!(
                message.contains(key) && !message.contains(as_bot) && !message.contains(as_app),
                "{message}"
            );
        }
    }
    client(&format!("{url}/api/"), &bot_token, inbound("")).account().await?;
    assert_names(
        client(&format!("{url}/wrong"), &bot_token, inbound("")).account().await.unwrap_err(),
        "apiURL",
    );
    Ok(())
}
