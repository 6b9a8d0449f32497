use std::fmt;

use serde::{Deserialize, Serialize};

/// One of someone's names. A login and a Kubernetes user are the same person only once they have been linked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Person {
    User(String),
    Login { source: String, login: String },
}

impl Person {
    /// Who writes under this login in this source.
    pub fn in_source(source: &str, login: &str) -> Self {
        if source == crate::TERMINAL { Self::User(login.to_owned()) } else { Self::login(source, login) }
    }

    pub fn login(source: &str, login: &str) -> Self {
        Self::Login { source: source.to_owned(), login: plain_login(login) }
    }
}

/// Forges compare logins without regard to case, and people write them with an `@`.
pub fn plain_login(login: &str) -> String {
    login.trim().trim_start_matches('@').to_ascii_lowercase()
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(user) => f.write_str(user),
            Self::Login { source, login } => write!(f, "{source}/{login}"),
        }
    }
}
