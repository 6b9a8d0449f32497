//! A pull request as its forge shows it now, and what its checks come to.

use crate::text::tail;
use crate::{Actor, Head};

/// How often a Worker may answer failed CI before a person must.
pub const CI_TRIES: i32 = 3;
const LOG_BYTES: usize = 3000;
/// Shown after a log's last error, where clean-up follows.
const AFTER_ERROR_BYTES: usize = 300;

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub author: Actor,
    pub state: State,
    pub head: Head,
    pub base: String,
    /// Gitea also says so while it is still finding out.
    pub conflicts: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// New each time that it runs.
    pub id: u64,
    pub name: String,
    pub outcome: Outcome,
    pub summary: String,
    pub url: String,
    /// The job of the forge's own CI that has its log.
    pub job: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pending,
    Passed,
    Failed,
    Cancelled,
}

/// The end of a log, up to its last error, without timestamps and colours.
pub fn log_excerpt(log: &str) -> String {
    let plain = |line: &str| {
        let stamped =
            line.split_once("Z ").filter(|(stamp, _)| stamp.parse::<jiff::civil::DateTime>().is_ok());
        let mut pieces = stamped.map_or(line, |(_, rest)| rest).split("\x1b[");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |plain, piece| {
            plain + piece.split_once(char::is_alphabetic).map_or("", |(_, rest)| rest)
        }) + "\n"
    };
    let log: String = log.lines().map(plain).collect();
    let end = log.rfind("##[error]").map_or(log.len(), |at| log.floor_char_boundary(at + AFTER_ERROR_BYTES));
    tail(&log[..end], LOG_BYTES).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_ends_at_the_error_and_not_in_the_clean_up() {
        let stamped = |line: &str| format!("2027-01-04T10:00:00.1234567Z {line}\r\n");
        let failure = stamped("\x1b[31;1m合计 is 11\x1b[0m") + &stamped("##[error]exit code 1");
        let excerpt =
            log_excerpt(&(stamped("compiling").repeat(999) + &failure + &stamped("cleaning").repeat(999)));
        assert!(
            excerpt.contains("compiling\n合计 is 11\n##[error]") && excerpt.len() <= LOG_BYTES,
            "{excerpt}"
        );
    }
}
