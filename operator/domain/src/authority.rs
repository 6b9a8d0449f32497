//! Who may start and steer work, and what a Worker may then touch.

use serde::{Deserialize, Serialize};

use crate::{Repository, WorkerId};

const BRANCH_ROOT: &str = "superagent/";

/// Who may start or steer work through one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allow {
    pub users: Vec<String>,
    /// Whether write access to the event's repository is enough.
    pub writers: bool,
}

impl Allow {
    pub fn names(&self, login: &str) -> bool {
        self.users.iter().any(|user| user.eq_ignore_ascii_case(login))
    }
}

/// The one repository that a Worker may read, push its own branches to and speak in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub source: String,
    pub repository: Repository,
}

/// What the authors of several triggers may all use. Each is known to be allowed only where they wrote.
pub fn intersect(mut grants: impl Iterator<Item = Grant>) -> Option<Grant> {
    let first = grants.next()?;
    grants.all(|grant| grant == first).then_some(first)
}

/// Steering a Worker is as good as holding its grant, so it takes the same one.
pub fn may_steer(speaker: &Grant, worker: Option<&Grant>) -> bool {
    worker.is_none_or(|worker| worker == speaker)
}

/// Every branch that a Worker may push to starts with this.
pub fn branch_prefix(worker: &WorkerId) -> String {
    format!("{BRANCH_ROOT}{worker}/")
}

/// The branch that a fresh workspace is on.
pub fn first_branch(worker: &WorkerId) -> String {
    format!("{}work", branch_prefix(worker))
}

pub fn branch_owner(branch: &str) -> Option<WorkerId> {
    branch.strip_prefix(BRANCH_ROOT)?.split_once('/')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(repository: &str) -> Grant {
        Grant { source: "code".into(), repository: repository.parse().unwrap() }
    }

    #[test]
    fn triggers_from_two_repositories_grant_nothing() {
        assert_eq!(intersect([grant("a/b"), grant("a/b")].into_iter()), Some(grant("a/b")));
        assert_eq!(intersect([grant("a/b"), grant("a/c")].into_iter()), None);
    }

    #[test]
    fn steering_needs_the_workers_grant() {
        assert!(may_steer(&grant("a/b"), Some(&grant("a/b"))));
        assert!(!may_steer(&grant("a/b"), Some(&grant("a/c"))));
    }

    #[test]
    fn a_branch_names_its_worker() {
        let worker = WorkerId::generate();
        assert_eq!(branch_owner(&first_branch(&worker)), Some(worker.clone()));
        assert_eq!(branch_owner(&format!("superagent/{worker}")), None);
        assert_eq!(branch_owner("main"), None);
    }
}
