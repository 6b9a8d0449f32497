//! How a speculative Worker ends its silence, or ends in it. Evidence comes from stored runs, not from the model.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::Phase;
use superagent_domain::text::{fenced, tail};
use superagent_model::{Call, Tool};
use superagent_store::{JobResult, Worker};

use super::machine::summary_of;
use super::report::lock;
use crate::session::Session;
use crate::tool::{Answer, Ending, Then, ToolResult, arguments, message, refused, tool};

const EXCERPT_BYTES: usize = 3000;

pub(super) fn definitions() -> [Tool; 2] {
    let text = json!({"type": "string"});
    [
        tool(
            "deliver",
            "Show that your fix works, which lets you push and open a pull request. `command` is one that you ran before the \
             fix, when it failed, and after, when it passed.",
            json!({"command": text}),
            &["command"],
        ),
        tool("discard", "End with nothing to show. Nobody is told.", json!({"reason": text}), &["reason"]),
    ]
}

#[derive(Deserialize)]
struct Deliver {
    command: String,
}

#[derive(Deserialize)]
struct Discard {
    reason: String,
}

pub(super) async fn deliver(session: &Session<'_>, worker: &Worker, call: &Call) -> ToolResult {
    let Deliver { command } = arguments(call)?;
    let summary = summary_of(&command);
    if summary.ends_with('…') {
        return refused(
            "That command is too long to check. Put it in a script, and run that before and after the fix.",
        );
    }
    let runs: Vec<JobResult> = session
        .store
        .runs_of(&worker.session, &summary)
        .await?
        .into_iter()
        .filter_map(|job| job.result)
        .collect();
    // The failure just before the fix is the problem's own. Earlier ones may be a test that did not build yet.
    let before = runs.iter().rfind(|run| run.failed && !run.status.starts_with("outcome unknown"));
    let (Some(before), Some(after)) = (before, runs.last().filter(|run| run.status == "exit 0")) else {
        return refused(
            "No evidence: you must have run exactly this command and seen it fail, and its latest run must have passed.",
        );
    };
    let (mut tx, worker) = lock(session, worker).await?;
    if !worker.is_muted() || worker.grant.is_none() {
        return refused("You have delivered already, or have no repository.");
    }
    let shown =
        |run: &JobResult| fenced(tail(String::from_utf8_lossy(&run.output).trim_end(), EXCERPT_BYTES));
    let evidence = format!(
        "## Evidence\n\nNobody asked for this change. The operator recorded these two runs of:\n\n{}\n\nBefore ({}):\n\n{}\n\nAfter ({}):\n\n{}",
        fenced(&summary),
        before.status,
        shown(before),
        after.status,
        shown(after)
    );
    tx.record_evidence(&worker, &evidence).await?;
    Ok(Answer::says("Accepted. Push, and open the pull request.").with(tx))
}

pub(super) async fn discard(session: &Session<'_>, worker: &Worker, call: &Call) -> ToolResult {
    let Discard { reason } = arguments(call)?;
    let (report, (mut tx, worker)) = (message("reason", &reason)?, lock(session, worker).await?);
    if !worker.is_muted() {
        return refused("You have delivered, and people may be waiting, so use report instead.");
    }
    tx.end_subscriptions(&worker).await?;
    Ok(Answer::says("Ended.").with(tx).then(Then::End(Box::new(Ending {
        worker,
        phase: Phase::Discarded,
        report,
    }))))
}
