use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// Whose machine this is, and who may use it. What Workers may do there is set on the machine, not here.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "superagent.dev",
    version = "v1alpha1",
    kind = "Executor",
    namespaced,
    category = "superagent",
    status = "ExecutorStatus",
    doc = "A machine outside the cluster that runs commands. It is made when a daemon joins, and deleting it revokes the daemon.",
    printcolumn(name = "Owner", type_ = "string", json_path = ".spec.owner"),
    printcolumn(
        name = "Online",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Platform", type_ = "string", json_path = ".status.platform"),
    printcolumn(name = "Labels", type_ = "string", json_path = ".status.labels"),
    printcolumn(name = "Jobs", type_ = "integer", json_path = ".status.jobs"),
    printcolumn(name = "Last seen", type_ = "date", json_path = ".status.lastSeen"),
    printcolumn(name = "Sandbox", type_ = "string", priority = 1, json_path = ".status.sandbox"),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = 1,
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    )
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.allow) == has(oldSelf.allow)",
    "message": "only its owner can share a machine, or stop sharing it, by joining with a new token",
}]))]
pub struct ExecutorSpec {
    /// The Kubernetes user who made the join token.
    #[schemars(length(min = 1, max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "the owner cannot change",
    }]))]
    pub owner: String,
    /// Who may use a shared machine. Without this it is personal, and its owner approves each Worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<ExecutorAllow>,
    /// What the Router is told about the machine, such as gpu or os=debian.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(pattern(r"^[A-Za-z0-9_./=+-]{1,63}$")))]
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorAllow {
    /// Kubernetes users, and so the logins that they have linked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 1024)))]
    pub users: Vec<String>,
    /// Logins, each with the name of its source, such as code/alice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 200), pattern(r"^[a-z0-9-]+/[^/ ]+$")))]
    pub logins: Vec<String>,
    /// Everyone who may start work in this namespace, and every applied Worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub everyone: Option<bool>,
}

/// Ready is true while the machine is online.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutorStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The operating system and architecture, as the daemon reports them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// What enforces the machine's policy, as the daemon reports it. It is none if the owner has opted out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// The spec's labels, on one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// Commands that run there, or wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<i64>,
    /// When the daemon was last heard from, to within a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Time>,
}
