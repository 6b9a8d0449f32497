use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NameRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.github) != has(self.gitea)", "message": "set exactly one of github and gitea"},
    {
        "rule": "!has(self.gitea) || has(self.gitea.connection.apiURL)",
        "message": "gitea.connection.apiURL is required",
    },
]))]
pub struct Source {
    /// Names the source in its webhook URL and in ThreadSubscriptions. Threads belong to this name.
    #[schemars(length(min = 1, max = 63), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub name: String,
    /// Repositories on GitHub or GitHub Enterprise Server.
    pub github: Option<ForgeSource>,
    /// Repositories on Gitea.
    pub gitea: Option<ForgeSource>,
    /// Who may start and steer work. The default is everyone with write access to the repository.
    pub allow: Option<Allow>,
    /// A CEL expression that an event must satisfy, such as !("wontfix" in event.labels). It sees event.kind,
    /// subject, repository, number, author, authorIsBot, addressed, title, text, labels and branch.
    #[schemars(length(max = 4096))]
    pub filter: Option<String>,
    /// Events that each operator replica takes in a second, with bursts of ten times as many. People who may
    /// not steer share a separate tenth of it. The default is 100.
    #[schemars(range(min = 1))]
    pub events_per_second: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForgeSource {
    /// How to reach the forge, and as which account.
    pub connection: Connection,
    /// The repositories in scope, as owner/name or URL. Events from others are counted and dropped.
    #[schemars(length(min = 1, max = 500), inner(length(min = 3, max = 512)))]
    pub repositories: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// The forge's API or site. The default for GitHub is https://api.github.com.
    #[serde(rename = "apiURL")]
    #[schemars(length(max = 2048), extend("x-kubernetes-validations" = [{
        "rule": "self.startsWith('https://') || self.startsWith('http://')",
        "message": "must start with https:// or http://",
    }]))]
    pub api_url: Option<String>,
    /// A Secret labelled superagent.dev/use: "true", with the keys token and webhookSecret.
    pub secret_ref: NameRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Allow {
    /// Logins that are allowed, whatever their access.
    #[schemars(length(max = 1000), inner(length(min = 1, max = 128)))]
    pub users: Option<Vec<String>>,
    /// Whether people with write access are allowed too. The default is true only when users is left out.
    pub writers: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The source's name.
    pub name: String,
    /// The path that its webhook must post to.
    pub webhook_path: String,
    /// The account to mention or assign.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// Deliveries from repositories that the source does not list.
    pub out_of_scope: i64,
    /// Deliveries refused for their rate or size.
    pub refused: i64,
}
