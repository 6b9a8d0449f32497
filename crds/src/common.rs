use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The name of an object in the same namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// A Secret in the same namespace, labelled superagent.dev/use: "true".
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key within the Secret. White space around its value is ignored.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.matches('^([0-9]+ ?(ms|s|m|h|d) ?)+$')",
    "message": "must be a duration with a unit, such as 90s, 1h30m or 7d",
}]))]
pub struct Span(#[schemars(length(max = 32))] pub String);

/// The conditions that the watchdog owns.
pub const PROGRESSING: &str = "Progressing";
pub const BUDGET_LOW: &str = "BudgetLow";

/// The part of a status that every kind has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready is always present. Stalled appears when only a change by a person can help, and Reconciling
    /// while the operator waits or retries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
