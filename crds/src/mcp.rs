use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{SecretKeyRef, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.command) != has(self.url)", "message": "needs either command or url"},
    {"rule": "has(self.url) || !has(self.tokenSecretRef)", "message": "tokenSecretRef needs url, since no credential enters a pod"},
    {"rule": "has(self.command) || !has(self.env)", "message": "env needs command"},
    {"rule": "has(self.tokenSecretRef) || !has(self.tokenHeader)", "message": "tokenHeader needs tokenSecretRef"},
]))]
pub struct McpServer {
    /// What Workers call it.
    #[schemars(pattern(r"^[a-zA-Z0-9][-_a-zA-Z0-9]*$"), length(max = 40))]
    pub name: String,
    /// What it is for, in a line that Workers read.
    #[schemars(length(max = 500))]
    pub description: Option<String>,
    /// A program in the Worker's image, and its arguments. It speaks MCP on its standard input and output.
    #[schemars(length(min = 1, max = 64))]
    pub command: Option<Vec<String>>,
    /// Variables for that program. The Worker can read them.
    pub env: Option<BTreeMap<String, String>>,
    /// A Streamable HTTP endpoint, which the operator calls.
    #[schemars(length(max = 2048), pattern(r"^https?://"))]
    pub url: Option<String>,
    /// A token that the operator sends as Authorization: Bearer. The Worker never has it.
    pub token_secret_ref: Option<SecretKeyRef>,
    /// Another header for the token, such as X-API-Key. It gets the Secret's value alone.
    #[schemars(pattern(r"^[-a-zA-Z0-9]+$"), length(max = 64))]
    pub token_header: Option<String>,
    /// The tools that may be called.
    #[schemars(length(min = 1, max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub tools: Vec<McpTool>,
    /// Only Workers on these repositories get it. The default is all Workers.
    #[schemars(length(min = 1, max = 256))]
    pub repositories: Option<Vec<String>>,
    /// How long a call may take, the server's start included. The default is 1m.
    pub timeout: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct McpTool {
    /// The tool's name, or * for all that have no entry of their own.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// Kubernetes users, one of whom must approve each call. The default is that none needs to.
    #[schemars(length(min = 1, max = 64))]
    pub approvers: Option<Vec<String>>,
}
