//! Reading Slack's JSON. Its shapes vary by subtype and grow without notice, so a field that is absent or of
//! another type reads as empty.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

/// It posts reminders and notices, and Slack does not flag it as a bot.
pub(super) const SLACKBOT: &str = "USLACKBOT";
const LONGEST_ID: usize = 64;

pub(super) trait Fields {
    fn string(&self, name: &str) -> &str;
    fn list(&self, name: &str) -> &[Value];
    fn flag(&self, name: &str) -> bool;

    /// The first of these fields that is not empty.
    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().map(|name| self.string(name)).find(|value| !value.is_empty())
    }

    fn id(&self, name: &str) -> Option<&str> {
        Some(self.string(name)).filter(|id| is_id(id))
    }

    fn timestamp(&self, name: &str) -> Option<Timestamp> {
        Timestamp::parse(self.string(name))
    }
}

impl Fields for Value {
    fn string(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn flag(&self, name: &str) -> bool {
        self[name] == true
    }
}

pub(super) fn is_id(text: &str) -> bool {
    (1..=LONGEST_ID).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// A `ts`: a time, and a message's id within its channel. It has more digits than a float holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timestamp {
    seconds: u64,
    micros: u32,
}

impl Timestamp {
    pub fn parse(text: &str) -> Option<Self> {
        let (seconds, micros) = text.split_once('.').filter(|(_, micros)| micros.len() == 6)?;
        Some(Self { seconds: seconds.parse().ok()?, micros: micros.parse().ok()? })
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { seconds: elapsed.as_secs(), micros: elapsed.subsec_micros() }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010}.{:06}", self.seconds, self.micros)
    }
}
