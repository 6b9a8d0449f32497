//! From a request to an [`Event`]: verify, read the repository's name alone, and only then read the rest.

mod ci;
mod signature;
mod thread;

use std::borrow::Cow;

use http::HeaderMap;
use ring::digest;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use superagent_domain::config::{ForgeKind, Secret};
use superagent_domain::{Event, Repository, text};

pub use self::signature::SignatureError;
use crate::dialect;
use crate::wire::{Repo, Text};

#[derive(Debug, PartialEq)]
pub enum Delivery {
    Event(Box<Event>),
    OutOfScope,
    /// The default branch has moved, so pull requests may have come into conflict.
    Moved(Repository),
    /// Nothing to act on, and why.
    Ignored(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WebhookError {
    /// Answer 401.
    #[error(transparent)]
    Signature(#[from] SignatureError),
    /// Answer 400.
    #[error("{0}")]
    Malformed(String),
}

/// Verifies and reads one delivery. Text comes back free of NUL, at whatever length it was sent.
pub fn receive(
    forge: ForgeKind,
    secret: &Secret,
    headers: &HeaderMap,
    body: &[u8],
    in_scope: &dyn Fn(&Repository) -> bool,
) -> Result<Delivery, WebhookError> {
    let conventions = dialect::of(forge).conventions();
    let signature = signature::read(headers, conventions.signature_headers)?;
    let json = if conventions.signs_decoded_form {
        let json = json_in(body);
        signature.verify(secret, &json)?;
        json
    } else {
        signature.verify(secret, body)?;
        json_in(body)
    };

    let Some(name) = conventions.event_headers.iter().find_map(|name| headers.get(*name)?.to_str().ok())
    else {
        let (header, forge) = (conventions.event_headers[0], conventions.name);
        return Err(WebhookError::Malformed(format!(
            "no {header} header; this source takes webhooks from {forge}"
        )));
    };
    let Some(family) = Family::of(name) else {
        parse::<IgnoredAny>(&json)?;
        return Ok(Delivery::Ignored(format!("{} events are not used", text::line(name, 60))));
    };

    let Envelope { action, repository: repo } = parse(&json)?;
    let repository = match repo.as_ref().map(|repo| repo.full_name.parse()) {
        Some(Ok(repository)) if in_scope(&repository) => Some(repository),
        Some(_) => return Ok(Delivery::OutOfScope),
        None => None,
    };
    if !family.uses(&action) {
        return Ok(Delivery::Ignored(format!(
            "{name} events with action {:?} are not used",
            text::line(&action, 60)
        )));
    }
    let (repository, repo) = repository.zip(repo).ok_or_else(|| missing("repository"))?;
    let payload = Payload { json: &json, action: &action, repository, repo };
    match family {
        Family::Thread | Family::Comment | Family::Review => thread::read(&payload, family),
        Family::Run | Family::Status => ci::read(&payload, conventions.ci_login),
        Family::Push
            if parse::<Push>(&json)?.r#ref.strip_prefix("refs/heads/")
                != Some(&*payload.repo.default_branch) =>
        {
            Ok(Delivery::Ignored("it is not the default branch".into()))
        }
        Family::Push => Ok(Delivery::Moved(payload.repository)),
    }
}

#[derive(Deserialize)]
struct Push {
    r#ref: Text,
}

/// Reads a payload that was put together from the API's answers.
pub(crate) fn as_delivered(
    repository: &Repository,
    family: Family,
    action: &str,
    json: &serde_json::Value,
) -> Option<Event> {
    let (json, repo) =
        (json.to_string(), Repo { id: None, full_name: Text::default(), default_branch: Text::default() });
    match thread::read(
        &Payload { json: json.as_bytes(), action, repository: repository.clone(), repo },
        family,
    ) {
        Ok(Delivery::Event(event)) => Some(*event),
        _ => None,
    }
}

/// For a webhook that is not a forge's: the token itself, or a signature as GitHub makes them.
pub fn authenticate(token: &Secret, headers: &HeaderMap, body: &[u8]) -> bool {
    let hash = |text: &str| digest::digest(&digest::SHA256, text.as_bytes());
    let given =
        headers.get(http::header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    // Comparing hashes takes a time that says nothing of the token.
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && hash(given.trim()).as_ref() == hash(token.expose()).as_ref()
    }) || signature::read(headers, &["x-hub-signature-256"])
        .and_then(|signature| signature.verify(token, body))
        .is_ok()
}

/// A short key for the happening that `identity` names within `scope`.
pub fn key(scope: &str, label: &str, identity: impl AsRef<[u8]>) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    for part in [scope.as_bytes(), b"\n", identity.as_ref()] {
        hash.update(part);
    }
    format!("{label}:{}", hex::encode(&hash.finish().as_ref()[..16]))
}

/// A pull request is merged only once, however the news comes.
pub fn merged_key(repository: &Repository, number: u64) -> String {
    key(repository.as_str(), "merged", number.to_string())
}

/// The header that names the event is not signed, so it only picks the reader. What happened is read
/// from the body.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Thread,
    Comment,
    Review,
    Run,
    Status,
    Push,
}

impl Family {
    fn of(event: &str) -> Option<Self> {
        Some(match event {
            "issues" | "pull_request" => Self::Thread,
            "issue_comment" | "pull_request_review_comment" => Self::Comment,
            // GitHub has one name for a review, and Gitea has three.
            "pull_request_review"
            | "pull_request_approved"
            | "pull_request_rejected"
            | "pull_request_comment" => Self::Review,
            "check_run" | "check_suite" | "workflow_run" => Self::Run,
            "status" => Self::Status,
            "push" => Self::Push,
            _ => return None,
        })
    }

    fn uses(self, action: &str) -> bool {
        match self {
            Self::Thread => thread::change_of_state(action).is_some(),
            Self::Comment => matches!(action, "created" | "edited"),
            Self::Review => matches!(action, "submitted" | "reviewed"),
            Self::Run => action == "completed",
            Self::Status | Self::Push => action.is_empty(),
        }
    }
}

#[derive(Deserialize)]
struct Envelope {
    action: Text,
    repository: Option<Repo>,
}

/// A verified body that is in scope.
struct Payload<'a> {
    json: &'a [u8],
    action: &'a str,
    repository: Repository,
    repo: Repo,
}

impl Payload<'_> {
    fn key(&self, label: &str, identity: impl AsRef<[u8]>) -> String {
        key(self.repository.as_str(), label, identity)
    }
}

/// The body tells a form from JSON better than `Content-Type`, which tools such as curl get wrong.
fn json_in(body: &[u8]) -> Cow<'_, [u8]> {
    match body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next()).flatten() {
        Some((_, json)) => json.into_owned().into_bytes().into(),
        None => body.into(),
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, WebhookError> {
    let parsed = serde_json::from_slice(json).or_else(|error| {
        // JSON forbids a bare NUL, but one in someone's text is no reason to lose the event.
        if !json.contains(&0) {
            return Err(error);
        }
        serde_json::from_slice(String::from_utf8_lossy(json).replace('\0', "\u{fffd}").as_bytes())
    });
    parsed.map_err(|error| {
        let cause = text::line(&error.to_string(), 200);
        WebhookError::Malformed(format!(
            "the body is not this event's JSON ({cause}); send it as the forge made it"
        ))
    })
}

fn missing(field: &str) -> WebhookError {
    WebhookError::Malformed(format!(
        "the payload has no `{field}`; check that the event header matches the body"
    ))
}
