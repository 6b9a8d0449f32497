//! Who people are, and who is in a channel.

use serde_json::Value;
use superagent_domain::text;

use super::api::{Api, Identity, WhenThrottled};
use super::failure::unless;
use super::wire::{Fields, SLACKBOT};
use crate::ChannelError;
use crate::chat::{Membership, Profile};

const NAME_CHARS: usize = 80;

pub(super) async fn check_channel(api: &Api, channel: &str) -> Result<(), ChannelError> {
    let found = &api.call("conversations.info", &[("channel", channel)]).await?["channel"];
    let problem = if found.flag("is_archived") {
        "is archived; unarchive it, or take it out of `channels`"
    } else if found.flag("is_member") || found.flag("is_im") {
        return Ok(());
    } else {
        "does not have the app in it; add the app with /invite"
    };
    Err(ChannelError::Refused(format!("the channel {channel} {problem}")))
}

pub(super) async fn members(api: &Api, channel: &str) -> Result<Vec<String>, ChannelError> {
    let members =
        api.list("conversations.members", &[("channel", channel)], "members", WhenThrottled::Fail).await?;
    Ok(members.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

pub(super) async fn profile(api: &Api, user: &str) -> Result<Profile, ChannelError> {
    let id = user.to_ascii_uppercase();
    let named = |name: Option<&str>, membership| Profile {
        name: text::line(name.unwrap_or(&id), NAME_CHARS),
        membership,
    };
    // An incoming webhook has no user, and posts under its bot id.
    if id.starts_with('B') {
        return Ok(match unless(&["bot_not_found"], api.call("bots.info", &[("bot", &id)]).await)? {
            Some(answer) if !answer["bot"].flag("deleted") => {
                named(answer["bot"].first(&["name"]), Membership::Bot)
            }
            _ => named(None, Membership::Gone),
        });
    }
    let own = api.identity().await?;
    match api.call("users.info", &[("user", &id)]).await {
        Ok(answer) => {
            let user = &answer["user"];
            let name = user["profile"].first(&["display_name", "real_name"]).or(user.first(&["name"]));
            Ok(named(name, membership(user, own)))
        }
        Err(failure) if failure.is(&["user_not_found"]) => Ok(named(None, Membership::Gone)),
        Err(failure) if failure.is(&["user_not_visible"]) => Ok(named(None, Membership::External)),
        Err(failure) => Err(failure.error),
    }
}

fn membership(user: &Value, own: &Identity) -> Membership {
    // `is_stranger` is not set for someone who shares a channel with the app, so the team decides.
    let enterprise = user["enterprise_user"].id("enterprise_id");
    let colleague = user.string("team_id") == own.team
        || (enterprise.is_some() && enterprise == own.enterprise.as_deref());
    if user.flag("deleted") {
        Membership::Gone
    } else if user.flag("is_bot") || user.string("id") == SLACKBOT {
        Membership::Bot
    } else if user.flag("is_stranger") || !colleague {
        Membership::External
    } else if user.flag("is_restricted") || user.flag("is_ultra_restricted") {
        Membership::Guest
    } else {
        Membership::Full
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_own_organisation_has_full_members() {
        let own = Identity { user: "U0".into(), team: "T1".into(), enterprise: Some("E1".into()) };
        for (user, expected) in [
            (json!({"team_id": "T2", "enterprise_user": {"enterprise_id": "E1"}}), Membership::Full),
            (json!({"team_id": "T2", "enterprise_user": {"enterprise_id": "E2"}}), Membership::External),
            (json!({"team_id": "T1", "is_stranger": true}), Membership::External),
            (json!({"team_id": "T1", "id": SLACKBOT}), Membership::Bot),
            (json!({}), Membership::External),
        ] {
            assert_eq!(membership(&user, &own), expected, "{user}");
        }
    }
}
