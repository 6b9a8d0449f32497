use serde::{Deserialize, Serialize};

use crate::{Repository, ThreadKey};

/// Something that the agent says or opens on a forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outbound {
    Comment {
        repository: Repository,
        number: u64,
        body: String,
    },
    PullRequest {
        repository: Repository,
        branch: String,
        /// The repository's default branch when absent.
        base: Option<String>,
        title: String,
        body: String,
    },
}

impl Outbound {
    pub fn comment(thread: &ThreadKey, body: String) -> Self {
        Self::Comment { repository: thread.repository.clone(), number: thread.number, body }
    }

    pub fn repository(&self) -> &Repository {
        match self {
            Self::Comment { repository, .. } | Self::PullRequest { repository, .. } => repository,
        }
    }
}

/// Where an [`Outbound`] landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    /// The issue or pull request.
    pub number: u64,
    pub url: String,
    /// The head commit of a pull request.
    pub head_sha: Option<String>,
}
