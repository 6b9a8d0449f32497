//! A Worker's reports, and who hears them. It has no other way into a chat, so a chat's rules are kept here.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::chat::Button;
use superagent_domain::limits::CHAT_WORDS;
use superagent_domain::text::{brief, line, words};
use superagent_domain::{Outbound, Phase};
use superagent_model::{Call, Tool};
use superagent_store::{Error, Result, Thread, Tx, Worker};

use crate::memory::Lesson;
use crate::role::Flow;
use crate::session::{Session, TurnState};
use crate::tool::{Answer, Ending, Then, ToolResult, arguments, given, message, refused, tool};

const OPTIONS: usize = 5;
const OPTION_CHARS: usize = 70;

pub(super) fn definition() -> Tool {
    let flag = |description: &str| json!({"type": "boolean", "description": description});
    tool(
        "report",
        "Say where you stand. progress: one line for your status, and you go on. waiting: rest until a job ends or \
         someone writes. question: ask the person, and rest. done, failed: end the task and kill your jobs. If a \
         person awaits your answer and no job is running, the text is posted to them, so make it complete.",
        json!({
            "state": {"type": "string", "enum": ["progress", "waiting", "question", "done", "failed"]},
            "text": {"type": "string"},
            "quiet": flag("Do not post it: your commits say it all, or nothing needs saying."),
            "answer": flag("It answers a question, so a chat gets it whole. Otherwise a chat takes 100 words."),
            "options": {"type": "array", "items": {"type": "string"}, "description": "Up to 5 short answers to a question, as buttons."},
            "lesson": {"type": "string", "description": "Rarely: one fact about this repository that cost you time and is written nowhere, for later Workers."},
        }),
        &["state", "text"],
    )
}

#[derive(Deserialize)]
struct Report {
    state: State,
    text: String,
    quiet: Option<bool>,
    answer: Option<bool>,
    options: Option<Vec<String>>,
    lesson: Option<String>,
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

pub(super) async fn call(
    session: &Session<'_>,
    worker: &Worker,
    call: &Call,
    turn: &TurnState,
) -> ToolResult {
    let Report { state, text, quiet, answer, options, lesson } = arguments(call)?;
    let (text, ends) = (message("text", &text)?, matches!(state, State::Done | State::Failed));
    if state != State::Progress {
        if turn.unanswered.len() > 1 {
            return refused("Not recorded: only the last report of a turn may rest or end.");
        }
        if turn.any_failed || (turn.any_detached && ends) {
            return refused(
                "Not recorded: an earlier call of this turn failed or is still running. Look at it first.",
            );
        }
    }
    let lesson = match given(lesson).filter(|_| state != State::Progress) {
        Some(lesson) => Lesson::check(session, worker, &lesson).await?,
        None => None,
    };
    let (mut threads, config) = (session.store.threads_of(&worker.id).await?, session.config()?);
    // Nobody is waiting to hear that a scheduled run found nothing.
    let is_automatic = |thread: &Thread| config.automation(&thread.origin.source).is_some();
    threads.retain(|thread| !(state == State::Done && quiet == Some(true) && is_automatic(thread)));
    let (mut tx, worker) = lock(session, worker).await?;
    if state != State::Progress && tx.lock_session(&session.lease).await?.woken {
        return refused("Not recorded: there is news for you. Deal with it, and report again.");
    }
    let goes_on = state == State::Progress || (state == State::Waiting && worker.has_jobs);
    if worker.is_muted() && !goes_on {
        return refused("Not recorded: nobody can hear you yet. Call deliver, or discard.");
    }

    let is_answer = answer == Some(true) && worker.owes_reply;
    let replies = match state {
        State::Progress => false,
        State::Waiting if worker.has_jobs => is_answer && !worker.is_muted(),
        State::Waiting | State::Done => worker.owes_reply && quiet != Some(true),
        // People must hear these, but once.
        State::Question | State::Failed => !(quiet == Some(true) && text == worker.report),
    };
    let audience = audience(&worker, &threads, replies, ends);
    if !is_answer && words(&text) > CHAT_WORDS && audience.iter().any(|thread| thread.key.is_chat()) {
        return refused(format!(
            "Not recorded: this goes to a chat, so say it within {CHAT_WORDS} words. Details belong in the pull request."
        ));
    }
    let options = options
        .unwrap_or_default()
        .into_iter()
        .map(|option| line(&option, OPTION_CHARS))
        .filter(|option| !option.is_empty());
    let buttons: Vec<Button> =
        options.take(OPTIONS).map(|label| Button { says: label.clone(), label }).collect();
    let asked_in = worker.reply_thread_among(&threads).map(|thread| &thread.id);
    for thread in audience {
        let outbound = match state {
            State::Question if thread.key.is_chat() => {
                Outbound::question(&thread.key, text.clone(), worker.reply_to.clone(), buttons.clone())
            }
            State::Question => {
                Outbound::comment(&thread.key, superagent_domain::chat::with_listed(&text, &buttons))
            }
            _ if Some(&thread.id) == asked_in => Outbound::comment(&thread.key, text.clone()),
            _ => Outbound::comment(&thread.key, brief(&text, CHAT_WORDS).into_owned()),
        };
        tx.enqueue(&thread.origin, Some(&worker.id), &outbound).await?;
    }

    if let Some(lesson) = lesson {
        lesson.keep(&mut tx, &worker).await?;
    }
    let (phase, then) = match state {
        State::Progress => (Phase::Running, Then::Go),
        // A Worker with a command running keeps its place among the active ones.
        State::Waiting if worker.has_jobs => (Phase::Running, Then::Idle),
        State::Waiting => (Phase::Waiting, Then::Idle),
        State::Question => (Phase::NeedsInput, Then::Idle),
        State::Done | State::Failed => {
            tx.record_concluded(&worker).await?;
            let phase = if state == State::Done { Phase::Succeeded } else { Phase::Failed };
            return Ok(Answer::says("Ended.").with(tx).then(Then::End(Box::new(Ending {
                worker,
                phase,
                report: text,
            }))));
        }
    };
    tx.record_report(&worker, phase, &text).await?;
    Ok(Answer::says("Recorded.").with(tx).then(then))
}

/// Whoever wrote last, if it `replies`. And its result goes to every chat that asked, which sees nothing of the forge.
fn audience<'a>(worker: &Worker, threads: &'a [Thread], replies: bool, ends: bool) -> Vec<&'a Thread> {
    let last = worker.reply_thread_among(threads).filter(|_| replies).map(|thread| &thread.id);
    let hears =
        |thread: &&Thread| Some(&thread.id) == last || (ends && !worker.concluded && thread.key.is_chat());
    threads.iter().filter(hears).collect()
}

/// Ends a Worker whose model cannot, and tells whoever is waiting.
pub(super) async fn fail(session: &Session<'_>, worker: &Worker, report: &str) -> Result<Flow> {
    let threads = session.store.threads_of(&worker.id).await?;
    let (mut tx, worker) = lock(session, worker).await?;
    tx.lock_session(&session.lease).await?;
    if worker.is_muted() {
        tx.discard(&worker, report).await?;
    } else {
        tell_failure(&mut tx, &worker, &threads, report).await?;
        tx.end_worker(&worker, Phase::Failed, report).await?;
    }
    tx.commit().await.map(|()| Flow::Released)
}

pub(super) async fn tell_failure(
    tx: &mut Tx,
    worker: &Worker,
    threads: &[Thread],
    report: &str,
) -> Result<()> {
    for thread in audience(worker, threads, true, true) {
        let text = brief(report, if thread.key.is_chat() { CHAT_WORDS } else { usize::MAX });
        tx.enqueue(&thread.origin, Some(&worker.id), &Outbound::comment(&thread.key, text.into_owned()))
            .await?;
    }
    Ok(())
}

pub(super) async fn lock(session: &Session<'_>, worker: &Worker) -> Result<(Tx, Worker)> {
    let mut tx = session.store.begin().await?;
    let worker = tx.lock_worker(&worker.router, &worker.id).await?.ok_or(Error::Fenced)?;
    Ok((tx, worker))
}
