//! The tools with which a Worker reaches people. All of it leaves through the outbox.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::authority::{branch_owner, branch_prefix, first_branch};
use superagent_domain::limits::TITLE_CHARS;
use superagent_domain::routing::Origin;
use superagent_domain::text::line;
use superagent_domain::{Outbound, ThreadKey, TriggerId};
use superagent_model::{Call, Tool};
use superagent_store::Worker;

use super::report::lock;
use crate::session::Session;
use crate::tool::{Answer, Then, ToolResult, arguments, given, message, refused, tool};

pub(super) const MUTED: &str = "Not sent: you are speculative, and have not called deliver.";

pub(super) fn definitions() -> [Tool; 3] {
    let text = json!({"type": "string"});
    let described = |description: &str| json!({"type": "string", "description": description});
    [
        tool(
            "open_pull_request",
            "Open a pull request from a branch that you have pushed. Its reviews and CI failures then come to you.",
            json!({
                "title": text,
                "body": text,
                "branch": described("Default: your first branch."),
                "base": described("Default: the repository's default branch."),
            }),
            &["title", "body"],
        ),
        tool(
            "comment",
            "Post Markdown on an issue or pull request that you subscribe to.",
            json!({"text": text, "thread": described("Default: where a person last wrote to you.")}),
            &["text"],
        ),
        tool(
            "hand_back",
            "Give the Router chat messages that are about something else than your task.",
            json!({"triggers": {"type": "array", "items": text}}),
            &["triggers"],
        ),
    ]
}

#[derive(Deserialize)]
struct OpenPullRequest {
    title: String,
    body: String,
    branch: Option<String>,
    base: Option<String>,
}

#[derive(Deserialize)]
struct Comment {
    text: String,
    thread: Option<String>,
}

#[derive(Deserialize)]
struct HandBack {
    triggers: Vec<TriggerId>,
}

pub(super) async fn open_pull_request(session: &Session<'_>, worker: &Worker, call: &Call) -> ToolResult {
    let OpenPullRequest { title, body, branch, base } = arguments(call)?;
    let Some(grant) = &worker.grant else { return refused("You have no repository.") };
    let branch = given(branch).unwrap_or_else(|| first_branch(&worker.id));
    if branch_owner(&branch).as_ref() != Some(&worker.id) || branch.contains(':') {
        return refused(format!(
            "A pull request must come from one of your branches, under {}.",
            branch_prefix(&worker.id)
        ));
    }
    let (mut tx, worker) = lock(session, worker).await?;
    if worker.is_muted() {
        return refused(MUTED);
    }
    let body = [Some(body), worker.evidence.clone()].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let pull_request = Outbound::PullRequest {
        repository: grant.repository.clone(),
        branch,
        base: given(base),
        title: line(&message("title", &title)?, TITLE_CHARS),
        body: message("body", &body)?,
    };
    let origin = Origin { router: worker.router.clone(), source: grant.source.clone() };
    let id = tx.enqueue(&origin, Some(&worker.id), &pull_request).await?;
    Ok(Answer::says(format!("Sending as {id}. A notice will say how it went."))
        .with(tx)
        .then(Then::AwaitSend(id)))
}

pub(super) async fn comment(session: &Session<'_>, worker: &Worker, call: &Call) -> ToolResult {
    let Comment { text, thread } = arguments(call)?;
    let text = message("text", &text)?;
    let mut threads = session.store.threads_of(&worker.id).await?;
    threads.retain(|thread| !thread.key.is_chat());
    let (mut tx, worker) = lock(session, worker).await?;
    if worker.is_muted() {
        return refused(MUTED);
    }
    let thread = match given(thread) {
        Some(named) => threads.iter().find(|thread| {
            thread.id.as_str() == named || named.parse::<ThreadKey>().as_ref() == Ok(&thread.key)
        }),
        None => worker.reply_thread_among(&threads),
    };
    let Some(thread) = thread else {
        let own: Vec<String> =
            threads.iter().map(|thread| format!("{} ({})", thread.id, thread.key)).collect();
        return refused(format!(
            "You may write only in the issues and pull requests that you subscribe to: [{}]. A chat hears your reports.",
            own.join(", ")
        ));
    };
    let id = tx.enqueue(&thread.origin, Some(&worker.id), &Outbound::comment(&thread.key, text)).await?;
    Ok(Answer::says(format!("Sending as {id}. You will be told only if it fails.")).with(tx))
}

pub(super) async fn hand_back(session: &Session<'_>, worker: &Worker, call: &Call) -> ToolResult {
    let HandBack { triggers } = arguments(call)?;
    let mut tx = session.store.begin().await?;
    let (triggers, _) = tx.lock_triggers(&worker.router, &triggers).await?;
    let worker = tx.lock_worker(&worker.router, &worker.id).await?.filter(|worker| !worker.is_muted());
    let Some(worker) = worker else {
        return refused("Nobody asked you. Pass over what is about something else.");
    };
    tx.lock_session(&session.lease).await?;
    match tx.hand_back(&worker, &triggers).await?.len() {
        0 => refused(
            "Only a chat message that came straight to you can go back. Deal with these, or report why you cannot.",
        ),
        count => Ok(Answer::says(format!(
            "The Router has {count} back. Go on, or repeat your last report word for word, with quiet."
        ))
        .with(tx)),
    }
}
