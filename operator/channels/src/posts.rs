//! Posting comments and pull requests, and finding them again. Forges have no idempotency keys, so each
//! post carries a marker.

use http::{Method, StatusCode};
use serde_json::json;
use superagent_domain::{Inline, Outbound, OutboxId, Repository, Sent};
use url::Url;

use crate::api::{Api, Failure, unless_refused};
use crate::wire::{Comment, Repo, Thread, User};
use crate::{ChannelError, markdown};

/// Lists run from the newest, and an unsure attempt is recent. Gitea cannot narrow one to a branch.
const RECENT_PAGES: usize = 10;
const ATTACHMENT: &str = "](attachment:";

pub(crate) async fn send(api: &Api, id: &OutboxId, outbound: &Outbound) -> Result<Sent, ChannelError> {
    match outbound {
        Outbound::Chat(_) | Outbound::Reaction { .. } => {
            Err(ChannelError::Refused("its source is no longer a chat".into()))
        }
        Outbound::Comment { repository, number, body } => {
            let json = json!({ "body": markdown::marked(&linked(api, repository, body).await?, id) });
            let answer = api.call(Method::POST, comments_url(api, repository, *number), Some(json)).await;
            Ok(sent_comment(*number, in_thread(api, repository, *number, answer).await?.json()?))
        }
        Outbound::Review { repository, number, commit, body, comments } => {
            let line = api.dialect.conventions().line_field;
            let inline = |it: &Inline| json!({"path": it.path, line: it.line, "body": markdown::without_team_mentions(&it.body)});
            let json = json!({
                "event": "COMMENT",
                "commit_id": commit,
                "body": markdown::marked(&linked(api, repository, body).await?, id),
                "comments": Vec::from_iter(comments.iter().map(inline)),
            });
            Ok(sent_comment(
                *number,
                api.call(Method::POST, reviews_url(api, repository, *number), Some(json)).await?.json()?,
            ))
        }
        Outbound::PullRequest { repository, branch, base, title, body } => {
            let base = match base {
                Some(base) => base.clone(),
                None => api.get::<Repo>(api.repository_url(repository, &[])).await?.default_branch.0,
            };
            let (title, body) = (
                markdown::without_team_mentions(title),
                markdown::marked(&linked(api, repository, body).await?, id),
            );
            let json = json!({ "head": branch, "base": base, "title": title, "body": body });
            let failure =
                match api.call(Method::POST, api.repository_url(repository, &["pulls"]), Some(json)).await {
                    Ok(answer) => return Ok(sent_pull_request(answer.json()?)),
                    Err(failure) => failure,
                };
            if matches!(failure.refusal(), Some(StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY)) {
                // Anyone can open a pull request from the branch, and then close it or rewrite its text.
                let account = api.account().await?;
                let is_ours = |pull: &Thread| {
                    pull.base.as_ref().is_some_and(|side| side.branch() == base)
                        && pull.user.as_ref().is_some_and(|user| user.is(account))
                };
                if let Some(open) = pull_request(api, repository, branch, Among::Open, is_ours).await? {
                    return Ok(open);
                }
            }
            Err(match failure.into() {
                // Gitea says only "not found" of a branch that was never pushed.
                ChannelError::Refused(why) => ChannelError::Refused(format!(
                    "cannot open a pull request from {branch} into {base}: {why}"
                )),
                other => other,
            })
        }
    }
}

pub(crate) async fn find(
    api: &Api,
    id: &OutboxId,
    outbound: &Outbound,
) -> Result<Option<Sent>, ChannelError> {
    let (account, marker) = (api.account().await?, markdown::marker(id));
    // Anyone can copy a marker, and quoting a post does.
    let is_ours = |user: &Option<User>, body: &str| {
        user.as_ref().is_some_and(|user| user.is(account)) && body.contains(&marker)
    };
    match outbound {
        Outbound::Chat(_) | Outbound::Reaction { .. } => Ok(None),
        Outbound::Comment { repository, number, .. } => {
            let pages = api.pages(comments_url(api, repository, *number));
            let copies = pages.matching(|comment: &Comment| is_ours(&comment.user, &comment.body)).await;
            let mut copies = in_thread(api, repository, *number, copies).await?;
            copies.sort_by_key(|comment| comment.id);
            // A list that shifts between pages can show one comment twice.
            copies.dedup_by_key(|comment| comment.id);
            for copy in copies.iter().skip(1) {
                let url = api.repository_url(repository, &["issues", "comments", &copy.id.to_string()]);
                // A copy that is gone already, or may not be deleted, does not undo the post.
                unless_refused(api.call(Method::DELETE, url, None).await)?;
            }
            Ok(copies.into_iter().next().map(|first| sent_comment(*number, first)))
        }
        Outbound::Review { repository, number, .. } => {
            let pages = api.pages(reviews_url(api, repository, *number));
            let copies = pages.matching(|review: &Comment| is_ours(&review.user, &review.body)).await?;
            Ok(copies.into_iter().next().map(|first| sent_comment(*number, first)))
        }
        Outbound::PullRequest { repository, branch, .. } => {
            pull_request(api, repository, branch, Among::By(account), |pull| is_ours(&pull.user, &pull.body))
                .await
        }
    }
}

/// Gitea answers 500 for the comments of an issue that does not exist, which would be retried for ever.
async fn in_thread<T>(
    api: &Api,
    repository: &Repository,
    number: u64,
    result: Result<T, Failure>,
) -> Result<T, Failure> {
    if result.as_ref().is_err_and(|failure| failure.status == Some(StatusCode::INTERNAL_SERVER_ERROR)) {
        api.call(Method::GET, api.repository_url(repository, &["issues", &number.to_string()]), None).await?;
    }
    result
}

enum Among<'a> {
    Open,
    By(&'a str),
}

async fn pull_request(
    api: &Api,
    repository: &Repository,
    branch: &str,
    among: Among<'_>,
    wanted: impl Fn(&Thread) -> bool,
) -> Result<Option<Sent>, ChannelError> {
    let (state, author, most_pages) = match among {
        Among::Open => ("open", None, usize::MAX),
        Among::By(author) => ("all", Some(author), RECENT_PAGES),
    };
    let mut url = api.repository_url(repository, &["pulls"]);
    let filter = api.dialect.pull_request_filter(repository, branch, author);
    url.query_pairs_mut().append_pair("state", state).extend_pairs(filter);
    let mut pages = api.pages(url);
    for _ in 0..most_pages {
        let Some(page) = pages.next::<Thread>().await? else { break };
        if let Some(found) = page.into_iter().find(|pull| pull.own_branch() == Some(branch) && wanted(pull)) {
            return Ok(Some(sent_pull_request(found)));
        }
    }
    Ok(None)
}

/// `git attach` knows a file's commit, and only the forge knows the address at which people see it.
async fn linked(api: &Api, repository: &Repository, body: &str) -> Result<String, Failure> {
    if !body.contains(ATTACHMENT) {
        return Ok(body.to_owned());
    }
    let found: serde_json::Value = api.get(api.repository_url(repository, &[])).await?;
    Ok(body.replace(ATTACHMENT, &format!("]({}/raw/", found["html_url"].as_str().unwrap_or_default())))
}

fn reviews_url(api: &Api, repository: &Repository, number: u64) -> Url {
    api.repository_url(repository, &["pulls", &number.to_string(), "reviews"])
}

fn comments_url(api: &Api, repository: &Repository, number: u64) -> Url {
    api.repository_url(repository, &["issues", &number.to_string(), "comments"])
}

fn sent_comment(number: u64, comment: Comment) -> Sent {
    Sent { number, url: comment.html_url.0, head_sha: None }
}

fn sent_pull_request(pull: Thread) -> Sent {
    Sent { number: pull.number, url: pull.html_url.0, head_sha: pull.head.map(|head| head.sha.0) }
}
