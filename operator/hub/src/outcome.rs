//! From what a daemon reports to what is stored and told to a model.

use std::borrow::Cow;

use bytes::Bytes;
use superagent_daemon::protocol::{Exit, FromDaemon, Outcome, Output};
use superagent_domain::Redactor;
use superagent_store::JobResult;

/// Saved work is left whole, since it must still apply, and no model reads it.
pub(crate) fn redact(message: &mut FromDaemon, redactor: &Redactor) {
    let hide = |content: &mut Bytes, cut_before, cut_after| {
        if let Cow::Owned(hidden) = redactor.excerpt(content, cut_before, cut_after) {
            *content = hidden.into();
        }
    };
    let hide_output = |output: &mut Output, goes_on| {
        if output.omitted == 0 && !output.tail.is_empty() {
            output.head = [output.head.clone(), std::mem::take(&mut output.tail)].concat().into();
        }
        hide(&mut output.head, false, goes_on || output.omitted > 0);
        hide(&mut output.tail, true, goes_on);
    };
    match message {
        FromDaemon::Printed { output, .. } => hide_output(output, true),
        FromDaemon::Finished { id, .. } if id == crate::set_up::SAVE_ID => {}
        FromDaemon::Finished { outcome, .. } => match outcome {
            Outcome::Ran { output, exit } => hide_output(output, !matches!(exit, Exit::Code(_))),
            Outcome::Read { content, next_line } => hide(content, false, next_line.is_some()),
            Outcome::Answered { text, .. } | Outcome::Failed(text) => redactor.text(text),
            Outcome::Image { .. } | Outcome::Written | Outcome::Edited { .. } | Outcome::Stale => {}
        },
    }
}

pub(crate) fn unknown() -> JobResult {
    let status = "outcome unknown: the workspace restarted before a result came, perhaps because it ran out \
                  of memory. This may have run in part, in full or not at all, so check before you repeat it";
    JobResult { failed: true, status: status.into(), output: Vec::new() }
}

pub fn job_result(outcome: Outcome) -> JobResult {
    let without_output = |failed, status: String| JobResult { failed, status, output: Vec::new() };
    match outcome {
        Outcome::Ran { exit, output } => JobResult {
            failed: exit != Exit::Code(0),
            status: match exit {
                Exit::Code(code) => format!("exit {code}"),
                Exit::Signal(9) => "killed by signal 9, often for lack of memory".into(),
                Exit::Signal(signal) => format!("killed by signal {signal}"),
                Exit::TimedOut => "killed at its time limit".into(),
                Exit::Cancelled => "stopped".into(),
            },
            output: join_output(&output),
        },
        Outcome::Read { content, .. } | Outcome::Image { content } => {
            JobResult { failed: false, status: "read".into(), output: content.into() }
        }
        Outcome::Answered { text, failed } => JobResult {
            failed,
            status: if failed { "failed" } else { "answered" }.into(),
            output: text.into(),
        },
        Outcome::Written => without_output(false, "written".into()),
        Outcome::Edited { replacements: 1 } => without_output(false, "edited".into()),
        Outcome::Edited { replacements } => without_output(false, format!("edited in {replacements} places")),
        Outcome::Failed(cause) => without_output(true, cause),
        Outcome::Stale => unknown(),
    }
}

pub fn join_output(output: &Output) -> Vec<u8> {
    let gap = if output.omitted == 0 {
        String::new()
    } else {
        format!("\n[{} bytes were not kept]\n", output.omitted)
    };
    [&output.head, gap.as_bytes(), &output.tail].concat()
}
