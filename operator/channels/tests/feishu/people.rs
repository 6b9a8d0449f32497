use superagent_channels::ChannelError;
use superagent_channels::chat::{Chat as _, Membership, Profile};
use superagent_test_chats::{Chat as _, Standing};

use crate::setting::Setting;

#[tokio::test]
async fn colleagues_outsiders_and_bots_are_told_apart() {
    let s = Setting::new().await;
    let [hidden, left, ungrouped] =
        ["Hidden", "Left", "Ungrouped"].map(|name| s.tenant.add_person(name, Standing::Member));
    let (eve, bot) =
        (s.tenant.add_person("Eve", Standing::External), s.tenant.add_person("CI", Standing::Bot));
    s.tenant.add_channel(&[&hidden, &left, &eve, &bot]);
    s.tenant.hide_from_directory(&hidden);
    s.tenant.resign(&left);
    let agent = s.tenant.agent();
    for (user, name, membership) in [
        (&*s.alice, "Alice", Membership::Full),
        (&hidden, "Hidden", Membership::Full),
        (&ungrouped, "Ungrouped", Membership::Full),
        (&left, "Left", Membership::Gone),
        (&eve, "Eve", Membership::External),
        (&bot, "CI", Membership::Bot),
        (&agent, &agent, Membership::Bot),
        ("cli_1", "cli_1", Membership::Bot),
        ("ou_nobody", "ou_nobody", Membership::Gone),
        ("../chats", "../chats", Membership::Gone),
    ] {
        assert_eq!(s.client.profile(user).await.unwrap(), Profile { name: name.into(), membership });
    }
}

#[tokio::test]
async fn members_are_read_past_the_first_page() {
    let s = Setting::new().await;
    let people: Vec<String> = (0..250).map(|_| s.tenant.add_person("Someone", Standing::Member)).collect();
    let channel = s.tenant.add_channel(&people.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(s.client.members(&channel).await.unwrap(), people);
}

#[tokio::test]
async fn a_channel_without_the_agent_names_the_fix() {
    let s = Setting::new().await;
    s.client.check_channel(&s.group).await.unwrap();
    s.tenant.remove_agent(&s.group);
    for (channel, fix) in [(&*s.group, "add the app"), ("oc_unknown", "add the app"), ("#general", "oc_0123")]
    {
        let error = s.client.check_channel(channel).await.unwrap_err();
        assert!(matches!(&error, ChannelError::Refused(message) if message.contains(fix)), "{error:?}");
    }
}

#[tokio::test]
async fn a_missing_scope_is_named_and_is_never_a_verdict_on_a_person() {
    for scope in
        ["contact:contact.base:readonly", "im:chat:read", "im:chat.members:read", "tenant:tenant:readonly"]
    {
        let s = Setting::new().await;
        s.tenant.hide_from_directory(&s.alice);
        s.tenant.revoke_scope(scope);
        let error = s.client.profile(&s.alice).await.unwrap_err();
        assert!(matches!(&error, ChannelError::Refused(message) if message.contains(scope)), "{error:?}");
    }
}

#[tokio::test]
async fn the_token_is_kept_until_it_is_rejected() {
    let s = Setting::new().await;
    for requests in [1, 2] {
        tokio::try_join!(s.client.members(&s.group), s.client.check_channel(&s.group)).unwrap();
        assert_eq!(s.tenant.token_requests(), requests);
        s.tenant.expire_token();
    }
}
