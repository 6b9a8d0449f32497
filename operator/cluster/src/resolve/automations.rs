//! A Router's schedules and webhooks.

use superagent_crds as crds;
use superagent_domain::automation::{Automation, Cause, Destination, Mapping, Schedule};
use superagent_domain::config::{ChatSource, Source};
use superagent_domain::{Expression, Problem, Reason, ThreadKey};

use super::sources::{EVENTS_PER_SECOND, channel};
use super::workers::repositories;
use super::{Secrets, secret};

pub(super) fn automation(
    spec: &crds::Source,
    forges: &[Source],
    chats: &[ChatSource],
    secrets: Secrets<'_>,
) -> Option<Automation> {
    let field = format!("source {}", spec.name);
    let invalid = |cause: String| Reason::InvalidSpec.because(format!("{field}: {cause}"));
    let (assignment, cause) = match (&spec.schedule, &spec.webhook) {
        (Some(given), _) => {
            let schedule = Schedule::new(&given.cron, given.time_zone.as_deref());
            (&given.assignment, schedule.map(|schedule| Cause::Schedule(schedule.into())).map_err(invalid))
        }
        (_, Some(given)) => {
            (&given.assignment, mapping(&field, given, spec.events_per_second, secrets).map(Cause::Webhook))
        }
        _ => return None,
    };
    let repositories = repositories(
        &format!("{field}: repositories"),
        assignment.repositories.as_deref().unwrap_or_default(),
        forges,
    );
    Some(Automation {
        name: spec.name.clone(),
        task: assignment.task.trim().into(),
        cause: repositories.clone().and(cause),
        repositories: repositories.unwrap_or_default(),
        destination: destination(&assignment.reply_to, forges, chats).map_err(invalid),
    })
}

fn mapping(
    field: &str,
    spec: &crds::Webhook,
    rate: Option<i32>,
    secrets: Secrets<'_>,
) -> Result<Mapping, Problem> {
    let compile = |name: &str, source: &str| {
        Expression::compile(source, &[])
            .map_err(|error| Reason::InvalidFilter.because(format!("{field}: {name} is invalid: {error}")))
    };
    let key = spec.key.clone().unwrap_or_else(|| vec!["body".into()]);
    Ok(Mapping {
        token: secret(field, &spec.secret_ref.name, "token", secrets)?,
        when: spec.when.as_ref().map(|when| compile("when", when)).transpose()?,
        key: key.iter().map(|part| compile("key", part)).collect::<Result<_, _>>()?,
        text: compile("text", spec.text.as_deref().unwrap_or("body"))?,
        events_per_second: rate.map_or(EVENTS_PER_SECOND, i32::unsigned_abs),
    })
}

fn destination(spec: &crds::ReplyTo, forges: &[Source], chats: &[ChatSource]) -> Result<Destination, String> {
    if let Some(issue) = &spec.issue {
        let thread: ThreadKey = issue.parse().map_err(|error| format!("replyTo.issue: {error}"))?;
        let forge = forges
            .iter()
            .find(|forge| forge.repositories.iter().any(|listed| listed.as_str() == thread.scope()));
        let forge = forge
            .ok_or_else(|| format!("replyTo.issue: no forge of this Router lists {}", thread.scope()))?;
        return Ok(Destination { source: forge.name.clone(), thread });
    }
    let given = spec.channel.as_deref().unwrap_or_default();
    let id = channel(given, true).or_else(|| channel(given, false)).unwrap_or_default();
    let chat = chats.iter().find(|chat| chat.channels.contains(&id));
    let chat = chat.ok_or_else(|| {
        format!("replyTo.channel: no chat of this Router lists a channel with the id {given:?}")
    })?;
    Ok(Destination {
        source: chat.name.clone(),
        thread: ThreadKey::Chat { channel: id, root: String::new() },
    })
}
