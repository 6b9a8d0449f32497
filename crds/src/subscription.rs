use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conditions, NameRef};

/// The thread, and the Worker that gets its events. Neither may change.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "superagent.dev",
    version = "v1alpha1",
    kind = "ThreadSubscription",
    namespaced,
    category = "superagent",
    status = "ThreadSubscriptionStatus",
    doc = "Sends the events of an issue, a pull request or a chat thread straight to a Worker, with no Router call. Deleting it gives the thread back to the Router.",
    printcolumn(name = "Worker", type_ = "string", json_path = ".spec.workerRef.name"),
    printcolumn(name = "Thread", type_ = "string", json_path = ".spec.thread.key"),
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
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "the spec cannot change; apply a new ThreadSubscription",
}]))]
pub struct ThreadSubscriptionSpec {
    /// The Worker that gets the events.
    pub worker_ref: NameRef,
    /// The thread. One on a forge must be in the Worker's repository, if the Worker has one.
    pub thread: ThreadRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadRef {
    /// The name of a source of the Worker's Router.
    #[schemars(length(min = 1, max = 63))]
    pub source: String,
    /// The thread within the source, as owner/name#number or its URL, or in a chat as channel/first message.
    #[schemars(length(min = 1, max = 512))]
    pub key: String,
}

/// Whether the subscription is live.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadSubscriptionStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The thread's id in prompts.
    #[serde(rename = "threadID", skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
}
