//! What Feishu's error codes mean, and what mends them.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

use crate::ChannelError;

const CHECK_CREDENTIALS: &str = "check the Secret's keys `appID` and `appSecret`, and apiURL: \
     an app made on Lark needs https://open.larksuite.com";
pub(super) const JOIN_CHAT: &str = "check the chat's ID, and add the app under the group's Settings > Bots";
const SHORTEST_WAIT_SECONDS: u64 = 1;
const LONGEST_WAIT_SECONDS: u64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    BadCredentials,
    StaleToken,
    MissingScope,
    NoBot,
    NotInChat,
    NotAvailableToUser,
    MessageGone,
    NoThreads,
    BadCard,
    TooManySockets,
    Throttled,
    Busy,
    Other,
}

impl Cause {
    pub fn of(code: Option<i64>) -> Self {
        match code {
            Some(514 | 10003 | 10005 | 10012..=10015 | 1000040344..=1000040346) => Self::BadCredentials,
            Some(99991661 | 99991663..=99991665 | 99991668) => Self::StaleToken,
            Some(99991672 | 230027) => Self::MissingScope,
            Some(11205 | 230006 | 232025) => Self::NoBot,
            Some(230002 | 232006 | 232009 | 232011) => Self::NotInChat,
            Some(230013) => Self::NotAvailableToUser,
            Some(230011 | 230110 | 231003) => Self::MessageGone,
            Some(230071 | 230072) => Self::NoThreads,
            Some(230099) => Self::BadCard,
            Some(1000040350) => Self::TooManySockets,
            Some(99991400 | 230020) => Self::Throttled,
            Some(1 | 230049 | 1000040343) => Self::Busy,
            _ => Self::Other,
        }
    }
}

/// A [`ChannelError`] with its cause, for callers to whom some causes are answers.
pub(super) struct Failure {
    pub cause: Cause,
    error: ChannelError,
}

impl Failure {
    /// `message` says what was asked and what Feishu answered. `scope` is what the request needs.
    pub fn new(cause: Cause, status: StatusCode, headers: &HeaderMap, message: &str, scope: &str) -> Self {
        let refused = |fix: &str| ChannelError::Refused(format!("{message}; {fix}"));
        let throttled = || {
            let named =
                headers.get("x-ogw-ratelimit-reset").and_then(|wait| wait.to_str().ok()?.parse().ok());
            let seconds = named.unwrap_or(0).clamp(SHORTEST_WAIT_SECONDS, LONGEST_WAIT_SECONDS);
            ChannelError::Unavailable {
                message: message.into(),
                retry_after: Some(Duration::from_secs(seconds)),
            }
        };
        let error = match cause {
            Cause::BadCredentials | Cause::StaleToken => {
                ChannelError::TokenRejected(format!("{message}; {CHECK_CREDENTIALS}"))
            }
            Cause::MissingScope => refused(&format!("give the app {scope}, and publish a new version")),
            Cause::NoBot => refused("add the Bot feature to the app, and publish a new version"),
            Cause::NotInChat => refused(JOIN_CHAT),
            Cause::NotAvailableToUser => refused("add the person to the app's availability"),
            Cause::TooManySockets => {
                ChannelError::unavailable(format!("{message}; close some of the app's 50 long connections"))
            }
            Cause::Throttled => throttled(),
            Cause::Busy => ChannelError::unavailable(message.into()),
            Cause::Other => match status.as_u16() {
                429 => throttled(),
                408 | 500.. => ChannelError::unavailable(message.into()),
                300..=399 | 404 | 405 => refused("check apiURL"),
                _ => ChannelError::Refused(message.into()),
            },
            Cause::MessageGone | Cause::NoThreads | Cause::BadCard => ChannelError::Refused(message.into()),
        };
        Self { cause, error }
    }

    /// Feishu will not do this for this object, and nothing is wrong with the app or the service.
    pub fn is_about_the_object(&self) -> bool {
        matches!(self.error, ChannelError::Refused(_))
            && !matches!(self.cause, Cause::MissingScope | Cause::NoBot)
    }
}

/// `None` where Feishu will not tell of, or act on, that one object.
pub(super) fn unless_declined<T>(result: Result<T, Failure>) -> Result<Option<T>, ChannelError> {
    match result {
        Err(failure) if !failure.is_about_the_object() => Err(failure.error),
        other => Ok(other.ok()),
    }
}

impl From<ChannelError> for Failure {
    fn from(error: ChannelError) -> Self {
        Self { cause: Cause::Other, error }
    }
}

impl From<Failure> for ChannelError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
