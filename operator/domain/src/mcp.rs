//! The MCP servers that a Router offers its Workers.

use std::time::Duration;

use url::Url;

use crate::config::Secret;
use crate::{Problem, Repository};

const ANY_TOOL: &str = "*";

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: String,
    pub description: String,
    pub transport: Result<Transport, Problem>,
    pub tools: Vec<AllowedTool>,
    /// None for all Workers.
    pub repositories: Option<Vec<Repository>>,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    /// A program in the workspace.
    Stdio { command: Vec<String>, env: Vec<(String, String)> },
    /// The operator calls it.
    Http { url: Url, credential: Option<Credential> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Credential {
    /// Without one, it is a bearer token.
    pub header: Option<String>,
    pub token: Secret,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AllowedTool {
    pub name: String,
    /// Kubernetes users. If there are any, one of them must approve each call.
    pub approvers: Vec<String>,
}

impl Server {
    pub fn serves(&self, repository: Option<&Repository>) -> bool {
        self.repositories.as_ref().is_none_or(|listed| repository.is_some_and(|own| listed.contains(own)))
    }

    /// A tool's own entry comes before `*`, also when its name is spelt as a lax server would still take it.
    pub fn rule(&self, tool: &str) -> Option<&AllowedTool> {
        let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let any = self.tools.iter().find(|allowed| allowed.name == ANY_TOOL);
        let alike = self.tools.iter().find(|allowed| any.is_some() && plain(&allowed.name) == plain(tool));
        self.tools.iter().find(|allowed| allowed.name == tool).or(alike).or(any)
    }
}
