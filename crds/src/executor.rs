use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// Whose machine this is.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "superagent.dev",
    version = "v1alpha1",
    kind = "Executor",
    namespaced,
    category = "superagent",
    status = "ExecutorStatus",
    doc = "A machine outside the cluster that runs commands. Machines cannot join yet, so no Executor becomes Ready.",
    printcolumn(name = "Owner", type_ = "string", json_path = ".spec.owner"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = 1,
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    )
)]
pub struct ExecutorSpec {
    /// The Kubernetes user whose machine it is.
    #[schemars(length(min = 1, max = 253), extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "the owner cannot change",
    }]))]
    pub owner: String,
}

/// Whether the machine can be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
}
