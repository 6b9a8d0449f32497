use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conditions, NameRef};

/// The task, and whose Worker this is. Only suspend may change.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "superagent.dev",
    version = "v1alpha1",
    kind = "Worker",
    namespaced,
    category = "superagent",
    status = "WorkerStatus",
    doc = "One task, done in its own context and pod. A Router makes Workers, and people may apply their own. Deleting one stops it.",
    validation = Rule::new("size(self.metadata.name) <= 63").message("the name may have 63 characters at most, since it labels the pod"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Title", type_ = "string", json_path = ".status.title"),
    printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"),
    printcolumn(name = "PR", type_ = "string", json_path = ".status.pullRequest"),
    printcolumn(name = "Tokens", type_ = "integer", json_path = ".status.tokens"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Ready", type_ = "string", priority = 1, json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Router", type_ = "string", priority = 1, json_path = ".spec.routerRef.name"),
    printcolumn(name = "Pod", type_ = "string", priority = 1, json_path = ".status.pod"),
    printcolumn(name = "Executor", type_ = "string", priority = 1, json_path = ".spec.executorRef.name")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.routerRef.name == oldSelf.routerRef.name && self.task == oldSelf.task \
             && has(self.repository) == has(oldSelf.repository) \
             && (!has(self.repository) || self.repository == oldSelf.repository) \
             && has(self.executorRef) == has(oldSelf.executorRef) \
             && (!has(self.executorRef) || self.executorRef.name == oldSelf.executorRef.name) \
             && has(self.mode) == has(oldSelf.mode) && (!has(self.mode) || self.mode == oldSelf.mode)",
    "message": "routerRef, task, repository, executorRef and mode cannot change; apply a new Worker",
}, {
    "rule": "!has(self.executorRef) || !has(self.mode) || self.mode != 'Speculative'",
    "message": "a speculative Worker cannot use an Executor",
}]))]
pub struct WorkerSpec {
    /// The Router whose models, sources and budget the Worker uses.
    pub router_ref: NameRef,
    /// What to do, in plain words. Its first line is the title.
    #[schemars(length(min = 1, max = 65536))]
    pub task: String,
    /// The repository to work on, which one of the Router's sources must list. The default is the Router's
    /// only repository, or none if it has several.
    #[schemars(length(min = 3, max = 512))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// The Executor to work on, in place of a pod. Its owner must approve, unless it is shared with everyone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor_ref: Option<NameRef>,
    /// Normal, the default, or Speculative: it has no outward effect unless it delivers a fix with evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Holds the Worker before its next model call. Running commands go on, and messages wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    Normal,
    Speculative,
}

/// What the Worker is doing. Besides Ready it has the conditions Complete and WorkspaceReady, and from the
/// watchdog Progressing and BudgetLow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkerStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The Worker's id in prompts and branch names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// For people: Queued, Running, Waiting, NeedsInput, Suspended, Succeeded, Failed, Stopped or Discarded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The task in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// One line on where the work stands, or on what holds it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    /// The Worker's latest report, up to 8 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// The URL of the latest pull request that it opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Tokens spent, as the budget counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<i64>,
    /// What its calls have cost, where their models have prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<String>,
    /// Its pod, while it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
}
