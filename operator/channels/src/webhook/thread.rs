//! What happens in an issue or a pull request.

use serde::Deserialize;
use superagent_domain::{Event, EventKind, Opening, Place, Subject};

use super::{Delivery, Family, Payload, WebhookError, missing, parse};
use crate::gitea;
use crate::wire::{Comment, Review, Text, Thread, User, actor};

#[derive(Deserialize)]
struct Body {
    issue: Option<Thread>,
    pull_request: Option<Thread>,
    comment: Option<Comment>,
    review: Option<Review>,
    sender: Option<User>,
    assignee: Option<User>,
    requested_reviewer: Option<User>,
    changes: Option<Changes>,
}

#[derive(Deserialize)]
struct Changes {
    body: Option<Change>,
}

#[derive(Deserialize)]
struct Change {
    from: Text,
}

/// An event, or why there is none.
type Reading = Result<Event, &'static str>;

pub(super) fn change_of_state(action: &str) -> Option<EventKind> {
    Some(match action {
        "opened" => EventKind::Opened,
        "assigned" => EventKind::Assigned,
        "review_requested" => EventKind::ReviewRequested,
        "synchronize" | "synchronized" => EventKind::Pushed,
        "closed" => EventKind::Closed,
        "reopened" => EventKind::Reopened,
        _ => return None,
    })
}

pub(super) fn read(payload: &Payload, family: Family) -> Result<Delivery, WebhookError> {
    let body: Body = parse(payload.json)?;
    let thread = body.pull_request.as_ref().or(body.issue.as_ref()).ok_or_else(|| missing("issue"))?;
    let is_pull_request = body.pull_request.is_some() || thread.pull_request.is_some();
    let event = Event {
        key: String::new(),
        kind: EventKind::Commented,
        place: Place::Repository(payload.repository.clone()),
        number: Some(thread.number),
        subject: if is_pull_request { Subject::PullRequest } else { Subject::Issue },
        author: actor(body.sender.as_ref()),
        text: String::new(),
        url: thread.html_url.0.clone(),
        opening: Some(Opening {
            author: actor(thread.user.as_ref()),
            title: thread.title.0.clone(),
            body: thread.body.0.clone(),
            url: thread.html_url.0.clone(),
        }),
        head: thread.tip(),
        labels: thread.labels.iter().flatten().map(|label| label.name.0.clone()).collect(),
        assignees: thread.assignees.iter().flatten().map(|user| user.login.0.clone()).collect(),
    };
    let reading = match family {
        Family::Comment => {
            commented(payload, &body, body.comment.as_ref().ok_or_else(|| missing("comment"))?, event)
        }
        Family::Review => {
            reviewed(payload, thread, body.review.as_ref().ok_or_else(|| missing("review"))?, event)
        }
        _ => changed(payload, &body, thread, event),
    };
    Ok(reading.map_or_else(|why| Delivery::Ignored(why.into()), |event| Delivery::Event(Box::new(event))))
}

fn changed(payload: &Payload, body: &Body, thread: &Thread, mut event: Event) -> Reading {
    event.kind = change_of_state(payload.action).ok_or("the action is not used")?;
    match event.kind {
        EventKind::Opened => {
            // The title is in the opening already. It is repeated only so that a mention in it counts.
            let title = if thread.title.contains('@') { &*thread.title } else { "" };
            let gap = if title.is_empty() || thread.body.is_empty() { "" } else { "\n\n" };
            return Ok(Event {
                key: payload.key("opened", format!("{} {}", thread.number, thread.id.unwrap_or(0))),
                // The sender of a transferred issue did not write it.
                author: actor(thread.user.as_ref()),
                text: [title, gap, &thread.body].concat(),
                ..event
            });
        }
        // Gitea does not say who is new, so there the event lists everyone.
        EventKind::Assigned => {
            event.assignees = body.assignee.as_ref().map_or(event.assignees, |new| vec![new.login.0.clone()]);
        }
        EventKind::ReviewRequested => {
            let reviewer = body.requested_reviewer.as_ref().ok_or("the review was requested from a team")?;
            event.assignees = vec![reviewer.login.0.clone()];
        }
        EventKind::Closed if thread.merged == Some(true) => {
            return Ok(Event {
                key: super::merged_key(&payload.repository, thread.number),
                kind: EventKind::Merged,
                ..event
            });
        }
        _ => {}
    }
    // These can happen again and have no id, but a redelivery repeats the body byte for byte.
    Ok(Event { key: payload.key(payload.action, payload.json), ..event })
}

fn commented(payload: &Payload, body: &Body, comment: &Comment, event: Event) -> Reading {
    let author = actor(comment.user.as_ref());
    let (kind, key) = if payload.action == "edited" {
        if author.login != event.author.login {
            return Err("the comment was edited by someone other than its author");
        }
        let before = body.changes.as_ref().and_then(|changes| changes.body.as_ref());
        if before.is_none_or(|before| before.from == comment.body) {
            return Err("the comment's text did not change");
        }
        (EventKind::CommentEdited, payload.key("edited", payload.json))
    } else if comment.path.is_empty() {
        (EventKind::Commented, payload.key("comment", comment.id.to_string()))
    } else {
        (EventKind::Reviewed, payload.key("inline-comment", comment.id.to_string()))
    };
    let text = comment.text_at(comment.line.or(comment.original_line));
    Ok(Event { key, kind, author, text, url: comment.html_url.0.clone(), ..event })
}

fn reviewed(payload: &Payload, thread: &Thread, review: &Review, event: Event) -> Reading {
    let verdict = |approved: bool, rejected: bool| match (approved, rejected) {
        (true, _) => EventKind::Approved,
        (_, true) => EventKind::ChangesRequested,
        _ => EventKind::Reviewed,
    };
    // Gitea names no review: it sends a verdict and a text, and the sender is the reviewer.
    let Some(id) = review.id else {
        return Ok(Event {
            key: payload.key(&gitea::reviews::key_label(thread.review_comments.unwrap_or(0)), payload.json),
            kind: verdict(review.r#type.ends_with("approved"), review.r#type.ends_with("rejected")),
            text: review.content.0.clone(),
            ..event
        });
    };
    let is = |state| review.state.eq_ignore_ascii_case(state);
    let kind = verdict(is("approved"), is("changes_requested"));
    if kind == EventKind::Reviewed && review.body.trim().is_empty() {
        return Err("the review has only inline comments, which arrive as events of their own");
    }
    Ok(Event {
        key: payload.key("review", id.to_string()),
        kind,
        author: actor(review.user.as_ref()),
        text: review.body.0.clone(),
        url: review.html_url.0.clone(),
        ..event
    })
}
