//! Finding the inline comments of a review.
//!
//! Gitea's webhook has neither them nor the review's id, and one person often posts several reviews that
//! look alike. It does count the reviews so far, and the event's key carries that count to here.

use superagent_domain::ThreadKey;
use superagent_domain::{Event, EventKind, limits, text};

use crate::ChannelError;
use crate::api::Api;
use crate::wire::{Comment, Review, User};

const KEY_LABEL: &str = "review-no-";

/// How the key of a pull request's `count`th review starts. Zero is for a Gitea that does not count.
pub(crate) fn key_label(count: usize) -> String {
    format!("{KEY_LABEL}{count}")
}

fn count_in(key: &str) -> Option<usize> {
    key.strip_prefix(KEY_LABEL)?.split(':').next()?.parse().ok()
}

/// Submitting a review makes a comment, whose id is therefore the order of submission.
pub(crate) fn comment_id(url: &str) -> Option<u64> {
    url.rsplit_once("#issuecomment-")?.1.parse().ok()
}

/// A listed review as its webhook has it.
pub(crate) fn as_delivered(review: &serde_json::Value) -> serde_json::Value {
    let verdict = match review["state"].as_str() {
        Some("APPROVED") => "approved",
        Some("REQUEST_CHANGES") => "rejected",
        _ => "comment",
    };
    serde_json::json!({"type": verdict, "content": review["body"], "user": review["user"]})
}

fn kind(review: &Review) -> Option<EventKind> {
    match &*review.state {
        "APPROVED" => Some(EventKind::Approved),
        "REQUEST_CHANGES" => Some(EventKind::ChangesRequested),
        "COMMENT" => Some(EventKind::Reviewed),
        _ => None,
    }
}

/// Afterwards the event's URL is the review's own, which is also how a second call knows to do nothing.
pub(super) async fn complete(api: &Api, event: &mut Event) -> Result<(), ChannelError> {
    let (Some(count), Some(ThreadKey::Forge { repository, number }), None) =
        (count_in(&event.key), event.thread_key(), comment_id(&event.url))
    else {
        return Ok(());
    };
    let number = number.to_string();
    let by_author = |user: &Option<User>| user.as_ref().is_some_and(|user| user.is(&event.author.login));

    let url = api.repository_url(&repository, &["pulls", &number, "reviews"]);
    let mut reviews = api.pages(url).matching(|review| kind(review).is_some()).await?;
    reviews.sort_by_key(|review| comment_id(&review.html_url));
    if count > 0 {
        reviews.truncate(count);
    }
    let candidates =
        reviews.iter().filter(|review| by_author(&review.user) && kind(review) == Some(event.kind));
    // The last of equals wins, and the text may have been edited since.
    let Some(review) = candidates.max_by_key(|review| *review.body == event.text) else { return Ok(()) };

    let mut comments: Vec<Comment> = match review.id.filter(|_| review.comments_count != Some(0)) {
        Some(id) => {
            let path = ["pulls", &number, "reviews", &id.to_string(), "comments"];
            api.get(api.repository_url(&repository, &path)).await?
        }
        None => Vec::new(),
    };
    // Anyone's later replies join this list, and must not speak with the reviewer's authority.
    let submitted = comment_id(&review.html_url).unwrap_or(u64::MAX);
    comments.retain(|comment| by_author(&comment.user) && comment.id < submitted);
    comments.sort_by_key(|comment| comment.id);

    let inline = comments.iter().map(|comment| {
        comment.text_at(
            [comment.position, comment.original_position].into_iter().flatten().find(|line| *line > 0),
        )
    });
    let parts: Vec<String> =
        [event.text.clone()].into_iter().chain(inline).filter(|it| !it.is_empty()).collect();
    event.text = text::head(&parts.join("\n\n"), limits::TRIGGER_TEXT_BYTES).to_owned();
    if !review.html_url.is_empty() {
        event.url.clone_from(&review.html_url.0);
    }
    Ok(())
}
