//! A Router's forges and chats.

use std::collections::BTreeSet;
use std::time::Duration;

use superagent_crds as crds;
use superagent_domain::authority::Allow;
use superagent_domain::chat::{
    ChatConnection, FeishuConnection, FeishuInbound, SlackConnection, SlackInbound,
};
use superagent_domain::config::{ChatSource, Connection, ForgeKind, Identity, Source};
use superagent_domain::{Filter, Problem, Reach, Reason, Repository};

use super::{Secrets, secret, span, url};

const GITHUB_API: &str = "https://api.github.com";
const SLACK_API: &str = "https://slack.com";
const FEISHU_API: &str = "https://open.feishu.cn";
const SHORTEST_POLL: Duration = Duration::from_secs(1);
pub(super) const EVENTS_PER_SECOND: u32 = 100;

pub(super) fn forge(spec: &crds::Source, secrets: Secrets<'_>) -> Option<Source> {
    let github = spec.github.as_ref().map(|forge| (ForgeKind::GitHub, forge));
    let (kind, forge) = github.or(spec.gitea.as_ref().map(|forge| (ForgeKind::Gitea, forge)))?;
    let field = format!("source {}", spec.name);
    let secret = |key: &str| secret(&field, &forge.connection.secret_ref.name, key, secrets);
    let connection = || {
        let api_url =
            url(&format!("{field}: apiURL"), forge.connection.api_url.as_deref().unwrap_or(GITHUB_API))?;
        let text = |key| secrets.text(&field, &forge.connection.secret_ref.name, key);
        let identity = match (text("appID"), text("privateKey")) {
            (id, key)
                if kind == ForgeKind::GitHub && (key.is_ok() || (id.is_ok() && text("token").is_err())) =>
            {
                Identity::App { id: id?.expose().into(), private_key: key? }
            }
            _ => Identity::Token(secret("token")?),
        };
        Ok(Connection { forge: kind, api_url, identity })
    };
    let (repositories, unreadable) = repositories(&field, &forge.repositories);
    Some(Source {
        name: spec.name.clone(),
        forge: kind,
        poll_every: forge
            .poll_every
            .is_some()
            .then(|| span(&forge.poll_every, SHORTEST_POLL).max(SHORTEST_POLL)),
        webhook_secret: secret("webhookSecret"),
        connection: unreadable.map_or_else(connection, Err),
        repositories,
        allow: allow(spec),
        filter: filter(&field, spec),
        events_per_second: spec.events_per_second.map_or(EVENTS_PER_SECOND, i32::unsigned_abs),
    })
}

pub(super) fn chat(spec: &crds::Source, forges: &[Source], secrets: Secrets<'_>) -> Option<ChatSource> {
    let (chat, is_slack) = (spec.slack.as_ref().or(spec.feishu.as_ref())?, spec.slack.is_some());
    let field = format!("source {}", spec.name);
    let secret = |key: &str| secret(&field, &chat.connection.secret_ref.name, key, secrets);
    let by_webhook = chat.receive == Some(crds::Receive::Webhook);
    let connection = || {
        let usual = if is_slack { SLACK_API } else { FEISHU_API };
        let api_url = url(&format!("{field}: apiURL"), chat.connection.api_url.as_deref().unwrap_or(usual))?;
        Ok(if is_slack {
            let inbound = match by_webhook {
                true => SlackInbound::Webhook { signing_secret: secret("signingSecret")? },
                false => SlackInbound::Socket { app_token: secret("appToken")? },
            };
            ChatConnection::Slack(SlackConnection { api_url, bot_token: secret("botToken")?, inbound })
        } else {
            let inbound = match by_webhook {
                true => FeishuInbound::Webhook {
                    encrypt_key: secret("encryptKey")?,
                    verification_token: secret("verificationToken")?,
                },
                false => FeishuInbound::Socket,
            };
            ChatConnection::Feishu(FeishuConnection {
                api_url,
                app_id: secret("appID")?.expose().into(),
                app_secret: secret("appSecret")?,
                inbound,
            })
        })
    };
    let invalid = |cause: String| Reason::InvalidSpec.because(format!("{field}: {cause}"));
    let nameless = chat.channels.iter().find(|given| channel(given, is_slack).is_none());
    let nameless = nameless.map(|given| {
        invalid(format!(
            "channels: {given:?} is not a channel's id, such as C0123ABCD or oc_0123abcd, or a link to it"
        ))
    });
    let (named, unreadable) = repositories(&field, chat.repositories.as_deref().unwrap_or_default());
    let unlisted = named.iter().find(|named| forges.iter().all(|forge| !forge.repositories.contains(named)));
    let unlisted =
        unlisted.map(|named| invalid(format!("repositories: no forge of this Router lists {named}")));
    Some(ChatSource {
        name: spec.name.clone(),
        connection: nameless.or(unreadable).or(unlisted).map_or_else(connection, Err),
        channels: chat.channels.iter().filter_map(|given| channel(given, is_slack)).collect(),
        reach: if chat.repositories.is_some() {
            Reach::Only(named.into_iter().collect())
        } else {
            Reach::All
        },
        allow: allow(spec),
        filter: filter(&field, spec),
        events_per_second: spec.events_per_second.map_or(EVENTS_PER_SECOND, i32::unsigned_abs),
    })
}

/// The id, which may be part of a link.
pub(super) fn channel(given: &str, is_slack: bool) -> Option<String> {
    let is_id = |word: &&str| match is_slack {
        true => {
            word.len() >= 5
                && word.starts_with(['C', 'G'])
                && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        }
        false => word.len() > 3 && word.starts_with("oc_"),
    };
    given.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').find(is_id).map(String::from)
}

/// Those that can be read, and the problem with one that cannot.
fn repositories(field: &str, given: &[String]) -> (BTreeSet<Repository>, Option<Problem>) {
    let unreadable = given.iter().find_map(|given| given.parse::<Repository>().err());
    let problem =
        unreadable.map(|error| Reason::InvalidSpec.because(format!("{field}: repositories: {error}")));
    (given.iter().filter_map(|given| given.parse().ok()).collect(), problem)
}

fn allow(spec: &crds::Source) -> Allow {
    let allow = spec.allow.clone().unwrap_or_default();
    Allow {
        regulars: allow.writers.or(allow.members).unwrap_or(allow.users.is_none()),
        users: allow
            .users
            .iter()
            .flatten()
            .map(|user| user.trim().trim_start_matches('@').to_owned())
            .collect(),
    }
}

fn filter(field: &str, spec: &crds::Source) -> Result<Option<Filter>, Problem> {
    let filter =
        spec.filter.as_deref().filter(|filter| !filter.trim().is_empty()).map(Filter::compile).transpose();
    filter.map_err(|error| Reason::InvalidFilter.because(format!("{field}: the filter is invalid: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_is_an_id_or_a_link_and_never_a_name() {
        for given in [
            " C0123ABCD ",
            "https://acme.slack.com/archives/C0123ABCD/p17",
            "https://app.slack.com/client/T0123/C0123ABCD",
        ] {
            assert_eq!(channel(given, true).as_deref(), Some("C0123ABCD"));
        }
        assert_eq!(
            channel("https://applink.feishu.cn/client/chat/open?openChatId=oc_12ab", false).as_deref(),
            Some("oc_12ab")
        );
        assert_eq!((channel("#general", true), channel("C0123ABCD", false)), (None, None));
    }
}
