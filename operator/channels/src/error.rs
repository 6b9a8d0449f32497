//! How a call to a forge or a chat fails, sorted by what the caller should do next.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, StatusCode};
use superagent_domain::{Problem, Reason};

/// GitHub asks for at least this when a rate limit names no time.
const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
/// Quotas renew every hour, so a longer wait comes from a wrong clock.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// No message holds the token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChannelError {
    #[error("{0}")]
    TokenRejected(String),
    /// It can never succeed as it is.
    #[error("{0}")]
    Refused(String),
    /// It may succeed later. A write that ends this way may have landed.
    #[error("{message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
}

impl ChannelError {
    pub fn problem(&self) -> Problem {
        let reason = match self {
            Self::TokenRejected(_) => Reason::ForgeTokenRejected,
            Self::Refused(_) => Reason::ForgeRequestRejected,
            Self::Unavailable { .. } => Reason::ForgeUnavailable,
        };
        reason.because(self.to_string())
    }

    pub fn chat_problem(&self) -> Problem {
        let reason = match self {
            Self::TokenRejected(_) => Reason::ChatTokenRejected,
            Self::Refused(_) => Reason::ChatRequestRejected,
            Self::Unavailable { .. } => Reason::ChatUnavailable,
        };
        reason.because(self.to_string())
    }

    pub(crate) fn unavailable(message: String) -> Self {
        Self::Unavailable { message, retry_after: None }
    }

    /// `message` says what was asked and what the forge answered.
    pub(crate) fn from_response(status: StatusCode, headers: &HeaderMap, message: String) -> Self {
        let retry_after = requested_wait(headers);
        let throttled = ["rate limit", "submitted too quickly"].iter().any(|words| message.contains(words));
        let rate_limited = match status.as_u16() {
            403 => throttled || retry_after.is_some(),
            422 => throttled,
            code => code == 429,
        };
        if rate_limited {
            return Self::Unavailable { message, retry_after: retry_after.or(Some(DEFAULT_RATE_LIMIT_WAIT)) };
        }
        let hint = match status.as_u16() {
            401 => {
                return Self::TokenRejected(format!(
                    "{message}; put a valid token in the Secret's key `token`, or for an App check `appID` and `privateKey`"
                ));
            }
            408 | 500.. => return Self::Unavailable { message, retry_after },
            300..=399 => "; check apiURL, and whether the repository was renamed",
            403 => "; check the token's scopes and its account's access",
            404 => "; check that it exists, that the token's account can see it, and apiURL",
            _ => "",
        };
        Self::Refused(message + hint)
    }
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let until_reset = || {
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs()))
    };
    let seconds = number("retry-after").or_else(until_reset)?;
    Some(Duration::from_secs(seconds).clamp(Duration::from_secs(1), LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason_and_wait(status: u16, headers: &[(&str, &str)], message: &str) -> (Reason, Option<u64>) {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let error =
            ChannelError::from_response(status.try_into().unwrap(), &headers.collect(), message.into());
        match error {
            ChannelError::Unavailable { retry_after: Some(wait), .. } => {
                (error.problem().reason, Some(wait.as_secs()))
            }
            _ => (error.problem().reason, None),
        }
    }

    #[test]
    fn every_kind_of_rate_limit_names_a_wait() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "99999999999")];
        for (status, headers, message, seconds) in [
            (403, &[("retry-after", "7")][..], "", 7),
            (403, &spent, "", 3600),
            (403, &[], "You have exceeded a secondary rate limit", 60),
            (422, &[], "was submitted too quickly", 60),
            (429, &[], "", 60),
        ] {
            assert_eq!(reason_and_wait(status, headers, message), (Reason::ForgeUnavailable, Some(seconds)));
        }
    }

    #[test]
    fn other_failures_are_sorted_by_status() {
        let quota_left = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "99999999999")];
        for (status, reason) in [
            (301, Reason::ForgeRequestRejected),
            (401, Reason::ForgeTokenRejected),
            (403, Reason::ForgeRequestRejected),
            (422, Reason::ForgeRequestRejected),
            (502, Reason::ForgeUnavailable),
        ] {
            assert_eq!(reason_and_wait(status, &quota_left, ""), (reason, None));
        }
    }
}
