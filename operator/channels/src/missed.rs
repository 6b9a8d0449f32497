//! What was said in a repository since a time, whether or not its webhook came.
//!
//! Each thing is put in the shape of its webhook and read as one, so it has the same key, and is taken once.

use std::time::Duration;

use http::header::{ETAG, IF_NONE_MATCH};
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use superagent_domain::{Event, Repository};
use url::Url;

use crate::webhook::{self, Family};
use crate::{ChannelError, Forge, gitea};

/// A forge's lists may show a change late.
const OVERLAP: Duration = Duration::from_secs(60);
/// A review on Gitea has no key that its webhook shares, so the webhook gets this long to come first.
const HEAD_START: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    /// Nothing that was written before this is taken.
    pub floor: Timestamp,
    pub since: Timestamp,
    /// An unchanged list costs none of GitHub's quota.
    pub etag: Option<String>,
}

pub struct Missed {
    /// In order within each thread.
    pub events: Vec<Event>,
    pub next: Cursor,
}

fn time(object: &Value, field: &str) -> Option<Timestamp> {
    object[field].as_str()?.parse().ok()
}

impl Forge {
    pub async fn missed(
        &self,
        repository: &Repository,
        cursor: &Cursor,
        has_webhooks: bool,
    ) -> Result<Missed, ChannelError> {
        let since = cursor.since.checked_sub(OVERLAP).unwrap_or(cursor.since);
        let mut url = self.list_url(repository, &["issues"], since);
        url.query_pairs_mut().append_pair("state", "all").append_pair("sort", "updated");
        let if_changed = |request: reqwest::RequestBuilder| {
            cursor.etag.iter().fold(request, |request, tag| request.header(IF_NONE_MATCH, tag))
        };
        let answer = self.api.call_with(Method::GET, url.clone(), if_changed).await?;
        if answer.status == StatusCode::NOT_MODIFIED {
            return Ok(Missed { events: Vec::new(), next: cursor.clone() });
        }
        if answer.json::<Vec<Value>>()?.is_empty() {
            let etag = answer.headers.get(ETAG).and_then(|tag| tag.to_str().ok()).map(Into::into);
            return Ok(Missed { events: Vec::new(), next: Cursor { etag, ..cursor.clone() } });
        }
        let reviews_until = has_webhooks.then(|| answer.date().checked_sub(HEAD_START).ok()).flatten();
        let mut events = Vec::new();
        for issue in
            self.all(url).await?.into_iter().filter(|issue| time(issue, "updated_at") >= Some(cursor.floor))
        {
            match self.said_in(repository, &issue, since, reviews_until).await {
                // It was deleted or moved meanwhile.
                Err(ChannelError::Refused(_)) => {}
                said => events
                    .extend(said?.into_iter().filter(|(at, _)| *at >= cursor.floor).map(|(_, event)| event)),
            }
        }
        Ok(Missed { events, next: Cursor { floor: cursor.floor, since: answer.date(), etag: None } })
    }

    async fn said_in(
        &self,
        repository: &Repository,
        issue: &Value,
        since: Timestamp,
        reviews_until: Option<Timestamp>,
    ) -> Result<Vec<(Timestamp, Event)>, ChannelError> {
        let (number, is_pull) = (issue["number"].to_string(), !issue["pull_request"].is_null());
        let thread = match is_pull {
            true => {
                json!({"pull_request": self.api.get::<Value>(self.api.repository_url(repository, &["pulls", &number])).await?})
            }
            false => json!({"issue": issue}),
        };
        let read = |family, action, name: &str, object: &Value| {
            let mut payload = thread.clone();
            (payload[name], payload["sender"]) = (object.clone(), object["user"].clone());
            webhook::as_delivered(repository, family, action, &payload)
        };
        let recent = |object: &Value, field| time(object, field).filter(|at| *at >= since);
        let mut said =
            Vec::from_iter(recent(issue, "created_at").zip(read(Family::Thread, "opened", "opened", issue)));

        let is_fine_grained = self.api.dialect.conventions().is_fine_grained;
        let mut comments =
            self.all(self.list_url(repository, &["issues", &number, "comments"], since)).await?;
        if is_pull && is_fine_grained {
            comments
                .extend(self.all(self.list_url(repository, &["pulls", &number, "comments"], since)).await?);
        }
        said.extend(
            comments
                .iter()
                .filter_map(|it| time(it, "created_at").zip(read(Family::Comment, "created", "comment", it))),
        );

        let mut reviews = if is_pull {
            self.all(self.api.repository_url(repository, &["pulls", &number, "reviews"])).await?
        } else {
            Vec::new()
        };
        reviews.retain(|review| {
            matches!(
                review["state"].as_str(),
                Some("APPROVED" | "CHANGES_REQUESTED" | "REQUEST_CHANGES" | "COMMENTED" | "COMMENT")
            )
        });
        reviews.sort_by_key(|review| {
            gitea::reviews::comment_id(review["html_url"].as_str().unwrap_or_default())
        });
        for (count, review) in (1..).zip(&reviews) {
            let Some(at) = recent(review, "submitted_at").or(recent(review, "updated_at")) else { continue };
            if is_fine_grained {
                said.extend(read(Family::Review, "submitted", "review", review).map(|event| (at, event)));
            } else if reviews_until.is_none_or(|until| at <= until)
                && let Some(mut event) =
                    read(Family::Review, "reviewed", "review", &gitea::reviews::as_delivered(review))
            {
                event.key = webhook::key(
                    repository.as_str(),
                    &gitea::reviews::key_label(count),
                    review["id"].to_string(),
                );
                self.complete(&mut event).await?;
                said.push((at, event));
            }
        }
        said.sort_by_key(|(at, _)| *at);
        Ok(said)
    }

    fn list_url(&self, repository: &Repository, path: &[&str], since: Timestamp) -> Url {
        let mut url = self.api.repository_url(repository, path);
        url.query_pairs_mut().append_pair("since", &format!("{since:.0}"));
        url
    }

    async fn all(&self, url: Url) -> Result<Vec<Value>, ChannelError> {
        Ok(self.api.pages(url).matching(|_| true).await?)
    }
}
