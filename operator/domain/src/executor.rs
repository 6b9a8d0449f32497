//! Who may use whose machine.

use serde::{Deserialize, Serialize};

use crate::Person;

/// The Executor's name, and with a pool's suffix, must fit a label.
pub const NAME_BYTES: usize = 50;
pub const LABELS: usize = 16;
pub const LABEL_BYTES: usize = 63;
pub const ALLOWED_NAMES: usize = 1000;

/// What a join token grants, and the Executor that it makes then has. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// A Kubernetes user.
    pub owner: String,
    /// None for a personal machine.
    pub shared_with: Option<Sharing>,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sharing {
    pub everyone: bool,
    pub people: Vec<Person>,
}

impl Terms {
    /// Whether someone with these names may ask for a Worker here, and steer it.
    pub fn admit(&self, names: &[Person]) -> bool {
        let is_owner = names.iter().any(|name| matches!(name, Person::User(user) if *user == self.owner));
        let is_named =
            |sharing: &Sharing| sharing.everyone || names.iter().any(|name| sharing.people.contains(name));
        is_owner || self.shared_with.as_ref().is_some_and(is_named)
    }

    pub fn is_open_to_all(&self) -> bool {
        self.shared_with.as_ref().is_some_and(|sharing| sharing.everyone)
    }

    /// Even for its owner's request: the model that chose the machine and wrote the task may have been tricked.
    /// An applied Worker has no requester whom a shared machine could have named.
    pub fn needs_approval(&self, applied: bool) -> bool {
        self.shared_with.is_none() || (applied && !self.is_open_to_all())
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    let fits = (1..=NAME_BYTES).contains(&name.len()) && is_plain && name.trim_matches('-') == name;
    fits.then_some(()).ok_or_else(|| {
        format!("{name:?} cannot name an Executor: use up to {NAME_BYTES} lowercase letters, digits and inner dashes")
    })
}

/// Labels and platforms go into prompts and tables.
pub fn is_label(text: &str) -> bool {
    (1..=LABEL_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=+".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_not_the_user_of_the_same_name() {
        let mut terms = Terms { owner: "alice".into(), shared_with: None, labels: Vec::new() };
        let (login, user) = (Person::login("code", "@Alice"), Person::User("alice".into()));
        assert!(!terms.admit(std::slice::from_ref(&login)) && terms.admit(&[login.clone(), user]));
        assert!(terms.needs_approval(false));

        terms.shared_with = Some(Sharing { everyone: false, people: vec![Person::login("code", "alice")] });
        assert!(terms.admit(&[login]) && !terms.admit(&[Person::login("other", "alice")]));
        assert!(!terms.needs_approval(false) && terms.needs_approval(true));
    }
}
