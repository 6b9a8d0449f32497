//! The tools with which a Worker reaches people. All of it leaves through the outbox.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::authority::{branch_owner, branch_prefix, first_branch};
use superagent_domain::limits::TITLE_CHARS;
use superagent_domain::routing::Origin;
use superagent_domain::text::line;
use superagent_domain::{Outbound, Phase, ThreadKey};
use superagent_model::{Call, Tool};
use superagent_store::{Error, Result, Thread, Tx, Worker};

use crate::role::Flow;
use crate::session::{Session, TurnState};
use crate::tool::{Answer, Ending, Then, ToolResult, arguments, given, message, refused, tool};

pub(super) fn definitions() -> [Tool; 3] {
    let text = json!({"type": "string"});
    let described = |description: &str| json!({"type": "string", "description": description});
    let state = json!({"type": "string", "enum": ["progress", "waiting", "question", "done", "failed"]});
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
            "report",
            "Say where you stand. progress: one line for your status, and you go on. waiting: rest until a job ends or \
             someone writes. question: ask the person, and rest. done, failed: end the task and kill your jobs. If a \
             person awaits your answer and no job is running, the text is posted to them, so make it complete.",
            json!({
                "state": state,
                "text": text,
                "quiet": {"type": "boolean", "description": "Do not post it: your commits say it all, or nothing needs saying."},
            }),
            &["state", "text"],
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
struct Report {
    state: State,
    text: String,
    quiet: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Progress,
    Waiting,
    Question,
    Done,
    Failed,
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
    let pull_request = Outbound::PullRequest {
        repository: grant.repository.clone(),
        branch,
        base: given(base),
        title: line(&message("title", &title)?, TITLE_CHARS),
        body: message("body", &body)?,
    };
    let mut tx = session.store.begin().await?;
    let origin = Origin { router: worker.router.clone(), source: grant.source.clone() };
    let id = tx.enqueue(&origin, Some(&worker.id), &pull_request).await?;
    Ok(Answer::says(format!("Sending as {id}. A notice will say how it went."))
        .with(tx)
        .then(Then::AwaitSend(id)))
}

pub(super) async fn comment(session: &Session<'_>, worker: &Worker, call: &Call) -> ToolResult {
    let Comment { text, thread } = arguments(call)?;
    let text = message("text", &text)?;
    let threads = session.store.threads_of(&worker.id).await?;
    let (mut tx, worker) = lock(session, worker).await?;
    let thread = match given(thread) {
        Some(named) => threads.iter().find(|thread| {
            thread.id.as_str() == named || named.parse::<ThreadKey>().as_ref() == Ok(&thread.key)
        }),
        None => reply_thread(&worker, &threads),
    };
    let Some(thread) = thread else {
        let own: Vec<String> =
            threads.iter().map(|thread| format!("{} ({})", thread.id, thread.key)).collect();
        return refused(format!(
            "You may write only in threads that you subscribe to: [{}].",
            own.join(", ")
        ));
    };
    let id = tx.enqueue(&thread.origin, Some(&worker.id), &Outbound::comment(&thread.key, text)).await?;
    Ok(Answer::says(format!("Sending as {id}. You will be told only if it fails.")).with(tx))
}

pub(super) async fn report(
    session: &Session<'_>,
    worker: &Worker,
    call: &Call,
    turn: &TurnState,
) -> ToolResult {
    let Report { state, text, quiet } = arguments(call)?;
    let text = message("text", &text)?;
    if state != State::Progress {
        if turn.unanswered.len() > 1 {
            return refused("Not recorded: only the last report of a turn may rest or end.");
        }
        if turn.any_failed || (turn.any_detached && matches!(state, State::Done | State::Failed)) {
            return refused(
                "Not recorded: an earlier call of this turn failed or is still running. Look at it first.",
            );
        }
    }
    let threads = session.store.threads_of(&worker.id).await?;
    let (mut tx, worker) = lock(session, worker).await?;
    if state != State::Progress && tx.lock_session(&session.lease).await?.woken {
        return refused("Not recorded: there is news for you. Deal with it, and report again.");
    }
    let is_posted = match state {
        State::Progress => false,
        State::Waiting if worker.has_jobs => false,
        State::Waiting | State::Done => worker.owes_reply && quiet != Some(true),
        State::Question | State::Failed => true,
    };
    if is_posted {
        post(&mut tx, &worker, &threads, &text).await?;
    }
    let end = |phase| Then::End(Box::new(Ending { worker: worker.clone(), phase, report: text.clone() }));
    let (phase, then) = match state {
        State::Progress => (Phase::Running, Then::Go),
        // A Worker with a command running keeps its place among the active ones.
        State::Waiting if worker.has_jobs => (Phase::Running, Then::Idle),
        State::Waiting => (Phase::Waiting, Then::Idle),
        State::Question => (Phase::NeedsInput, Then::Idle),
        State::Done => return Ok(Answer::says("Ended.").with(tx).then(end(Phase::Succeeded))),
        State::Failed => return Ok(Answer::says("Ended.").with(tx).then(end(Phase::Failed))),
    };
    tx.record_report(&worker, phase, &text).await?;
    Ok(Answer::says("Recorded.").with(tx).then(then))
}

/// Ends a Worker whose model cannot, and tells whoever is waiting.
pub(super) async fn fail(session: &Session<'_>, worker: &Worker, report: &str) -> Result<Flow> {
    let threads = session.store.threads_of(&worker.id).await?;
    let (mut tx, worker) = lock(session, worker).await?;
    tx.lock_session(&session.lease).await?;
    post(&mut tx, &worker, &threads, report).await?;
    tx.end_worker(&worker, Phase::Failed, report).await?;
    tx.commit().await.map(|()| Flow::Released)
}

pub(super) async fn lock(session: &Session<'_>, worker: &Worker) -> Result<(Tx, Worker)> {
    let mut tx = session.store.begin().await?;
    let worker = tx.lock_worker(&worker.router, &worker.id).await?.ok_or(Error::Fenced)?;
    Ok((tx, worker))
}

/// Where a person last spoke to the Worker, or else its newest thread.
pub(super) fn reply_thread<'a>(worker: &Worker, threads: &'a [Thread]) -> Option<&'a Thread> {
    threads.iter().find(|thread| Some(&thread.id) == worker.reply_thread.as_ref()).or(threads.last())
}

pub(super) async fn post(tx: &mut Tx, worker: &Worker, threads: &[Thread], text: &str) -> Result<()> {
    if let Some(thread) = reply_thread(worker, threads) {
        tx.enqueue(&thread.origin, Some(&worker.id), &Outbound::comment(&thread.key, text.to_owned()))
            .await?;
    }
    Ok(())
}
