use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NameRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// Five fields, such as "0 9 * * MON-FRI", or a name such as @daily.
    #[schemars(length(min = 1, max = 256))]
    pub cron: String,
    /// An IANA name, such as Europe/Berlin. The default is UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    #[serde(flatten)]
    pub assignment: Assignment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// A Secret labelled superagent.dev/use: "true". Senders give its key token as a bearer token, or sign with it.
    pub secret_ref: NameRef,
    /// CEL over body. Deliveries for which it is false are skipped.
    #[schemars(length(max = 4096))]
    pub when: Option<String>,
    /// CEL over body. Deliveries with the same values are one event. The default is the whole body.
    #[schemars(length(min = 1, max = 8), inner(length(max = 4096)))]
    pub key: Option<Vec<String>>,
    /// CEL over body: what the agent is shown, as untrusted text. The default is the whole body.
    #[schemars(length(max = 4096))]
    pub text: Option<String>,
    #[serde(flatten)]
    pub assignment: Assignment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    /// What to do each time, as a person would ask for it.
    #[schemars(length(min = 1, max = 16384))]
    pub task: String,
    /// The repositories that the work may be on. The default is none.
    #[schemars(length(max = 500), inner(length(min = 3, max = 512)))]
    pub repositories: Option<Vec<String>>,
    /// Where results and questions go.
    pub reply_to: ReplyTo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.channel) != has(self.issue)", "message": "set exactly one of channel and issue"},
]))]
pub struct ReplyTo {
    /// A channel that one of the Router's chats lists, by id or link.
    #[schemars(length(max = 512))]
    pub channel: Option<String>,
    /// An issue in one of the Router's repositories, as owner/name#number or URL.
    #[schemars(length(max = 512))]
    pub issue: Option<String>,
}
