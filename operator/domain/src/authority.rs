//! Who may start and steer work, and what a Worker may then touch.

use serde::{Deserialize, Serialize};

use crate::{Event, Place, Repository, WorkerId};

const BRANCH_ROOT: &str = "superagent/";

/// Who may start or steer work through one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allow {
    pub users: Vec<String>,
    /// Whether write access to the event's repository is enough, or in a chat, being a full member.
    pub regulars: bool,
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

/// Whether the author of an event that passed the filter holds a grant. On a forge they are known to be allowed
/// only where they wrote. Steering a Worker is as good as holding its grant, so it takes the same.
pub fn holds(source: &str, event: &Event, grant: &Grant) -> bool {
    match &event.place {
        Place::Repository(repository) => source == grant.source && *repository == grant.repository,
        Place::Chat(chat) => chat.reach.covers(&grant.repository),
    }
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
    fn an_author_on_a_forge_holds_only_where_they_wrote() {
        let event = crate::event::tests::event(crate::EventKind::Opened, "writer", "");
        let here = grant(event.place.scope());
        assert!(holds(&here.source, &event, &here));
        assert!(!holds("other", &event, &here) && !holds(&here.source, &event, &grant("acme/payroll")));
    }

    #[test]
    fn a_branch_names_its_worker() {
        let worker = WorkerId::generate();
        assert_eq!(branch_owner(&first_branch(&worker)), Some(worker.clone()));
        assert_eq!(branch_owner(&format!("superagent/{worker}")), None);
        assert_eq!(branch_owner("main"), None);
    }
}
