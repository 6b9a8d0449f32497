//! Short typed ids, such as `wrk_3k9x0c2m7q1a`. They appear as they are in prompts.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";
/// 62 bits: a collision stays unlikely after a hundred million rows.
const RANDOM_CHARS: usize = 12;

#[derive(Debug, thiserror::Error)]
#[error("expected an id that starts with {prefix}_, got {given:?}")]
pub struct InvalidId {
    prefix: &'static str,
    given: String,
}

fn generate(prefix: &str) -> String {
    let random = (0..RANDOM_CHARS).map(|_| char::from(ALPHABET[rand::random_range(0..ALPHABET.len())]));
    prefix.chars().chain(['_']).chain(random).collect()
}

fn check(prefix: &'static str, given: &str) -> Result<String, InvalidId> {
    let id = given.trim();
    match id.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('_')) {
        Some(rest) if (1..=32).contains(&rest.len()) && rest.bytes().all(|b| ALPHABET.contains(&b)) => {
            Ok(id.to_owned())
        }
        _ => Err(InvalidId { prefix, given: crate::text::line(given, 40) }),
    }
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        #[cfg_attr(feature = "sql", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(String);

        impl $name {
            pub fn generate() -> Self {
                Self(generate($prefix))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                check($prefix, text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

ids! {
    /// A Router's history, which outlives its Kubernetes object.
    RouterId = "rtr";
    SessionId = "ses";
    /// One run of one operator process.
    ReplicaId = "rep";
    TriggerId = "trg";
    ThreadId = "thr";
    SubscriptionId = "sub";
    WorkerId = "wrk";
    /// A pod and its volume.
    WorkspaceId = "wsp";
    /// An operation on a machine: a command or a change to a file.
    JobId = "job";
    /// A message or pull request on its way out.
    OutboxId = "out";
    ExecutorId = "exe";
    ApprovalId = "apr";
    NoteId = "mem";
    /// A long text that a prompt shows only in part.
    TextId = "txt";
    SubagentId = "agt";
}

impl SubagentId {
    /// The same whenever the call that starts it is run again.
    pub fn of_call(turn_seq: i32, position: usize) -> Self {
        Self(format!("agt_{turn_seq}n{position}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_id_parses_only_as_its_own_type() {
        let id = WorkerId::generate();
        assert_eq!(format!(" {id}\n").parse::<WorkerId>().unwrap(), id);
        assert!(id.as_str().parse::<TriggerId>().is_err());
    }

    #[test]
    fn anything_but_lowercase_letters_and_digits_is_refused() {
        for text in ["wrk_", "wrk", "wrk_A", "wrk_a/b", "wrk_a\0", "wrk_字"] {
            assert!(text.parse::<WorkerId>().is_err(), "{text:?}");
        }
    }
}
