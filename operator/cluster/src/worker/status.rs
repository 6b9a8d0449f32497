//! A Worker's status, from its row and its pod. Pure.

use superagent_crds::{Worker, WorkerStatus};
use superagent_domain::config::RouterConfig;
use superagent_domain::text::{head, line};
use superagent_domain::{Phase, Problem, Reason};
use superagent_store::Worker as Row;

use super::workspace::Workspace;
use crate::status::Builder;

/// Short enough for `kubectl get workers` to fit a wide terminal.
const TITLE_CHARS: usize = 40;
const PROGRESS_CHARS: usize = 60;
const REPORT_BYTES: usize = 8 * 1024;

fn conditions(object: &Worker) -> Builder<'_> {
    Builder::new(object.metadata.generation, object.status.as_ref().map(|status| &status.conditions))
}

/// For an applied Worker that cannot start. What its status held before stays.
pub(super) fn unstarted(object: &Worker, problem: &Problem) -> WorkerStatus {
    let before = object.status.clone().unwrap_or_default();
    WorkerStatus {
        conditions: conditions(object).ready(Some(problem), "", ""),
        phase: before.phase.clone().or(Some(Phase::Queued.to_string())),
        title: before.title.clone().or(Some(line(&object.spec.task, TITLE_CHARS))),
        progress: Some(line(&problem.message, PROGRESS_CHARS)),
        ..before
    }
}

pub(super) fn of(
    object: &Worker,
    row: &Row,
    config: Result<&RouterConfig, &Problem>,
    workspace: &Workspace,
) -> WorkerStatus {
    let suspended = !row.phase.has_ended() && (row.paused || config.is_ok_and(|config| config.suspended));
    let problem = match row.phase {
        Phase::Succeeded | Phase::Discarded => None,
        Phase::Failed => Some(Reason::Failed.because(&row.report)),
        Phase::Stopped => Some(Reason::Stopped.because(&row.report)),
        _ if suspended => Some(Reason::Suspended.because("the Worker or its Router has suspend: true")),
        _ => config.err().or(row.hold.as_ref()).or(workspace.problem.as_ref()).cloned(),
    };
    let phase = match &problem {
        _ if suspended => "Suspended".to_owned(),
        Some(problem) if matches!(problem.reason, Reason::AwaitingApproval | Reason::Stuck) => {
            Phase::NeedsInput.to_string()
        }
        _ => row.phase.to_string(),
    };
    let mut conditions = conditions(object).set("Complete", row.phase == Phase::Succeeded, &phase, "");
    if workspace.has_pod || workspace.problem.is_some() {
        conditions = conditions.check("WorkspaceReady", workspace.problem.as_ref(), "PodRunning", "");
    }
    WorkerStatus {
        conditions: conditions.ready(problem.as_ref(), &phase, &row.report),
        id: Some(row.id.to_string()),
        phase: Some(phase),
        title: Some(line(&row.title, TITLE_CHARS)),
        progress: Some(line(
            problem.as_ref().map_or(&row.report, |problem| &problem.message),
            PROGRESS_CHARS,
        )),
        report: Some(head(&row.report, REPORT_BYTES).to_owned()).filter(|report| !report.is_empty()),
        pull_request: row.pull_request.clone(),
        tokens: Some(row.spent.tokens),
        cost: row.spent.cost.shown(),
        pod: workspace.has_pod.then(|| row.workspace_name.clone()),
    }
}
