//! Slack's error codes, sorted by what the caller should do next and given their fix.

use std::time::Duration;

use serde_json::Value;
use superagent_domain::text;

use super::wire::Fields;
use crate::ChannelError;

const EXPLANATION_CHARS: usize = 300;
const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) enum TokenKind {
    Bot,
    App,
}

impl TokenKind {
    pub fn rejected(self, cause: &str) -> ChannelError {
        let fix = match self {
            Self::Bot => "put the app's Bot User OAuth Token (xoxb-…) in the Secret's key `botToken`",
            Self::App => {
                "put an app-level token (xapp-…) with the scope connections:write in the Secret's key `appToken`"
            }
        };
        ChannelError::TokenRejected(format!("{cause}; {fix}"))
    }
}

/// A [`ChannelError`] with Slack's code, for callers to whom some codes are answers.
pub(super) struct Failure {
    code: String,
    pub error: ChannelError,
}

impl Failure {
    /// `answer` has `ok: false`.
    pub fn from_answer(asked: &str, token: TokenKind, answer: &Value) -> Self {
        let code = answer.string("error");
        let details = answer["response_metadata"].list("messages").iter().filter_map(Value::as_str);
        let said = [code].into_iter().chain(details).collect::<Vec<_>>().join(" ");
        let message = format!("Slack answered {asked} with {}", text::line(&said, EXPLANATION_CHARS));
        let refused = |fix: &str| ChannelError::Refused(format!("{message}; {fix}"));
        let error = match (code, token) {
            ("missing_scope", TokenKind::App)
            | (
                "invalid_auth"
                | "not_authed"
                | "account_inactive"
                | "token_revoked"
                | "token_expired"
                | "not_allowed_token_type",
                _,
            ) => token.rejected(&message),
            ("missing_scope", TokenKind::Bot) => refused(&format!(
                "add the bot scope {} under OAuth & Permissions, and reinstall the app",
                text::line(answer.first(&["needed"]).unwrap_or("that it needs"), EXPLANATION_CHARS)
            )),
            ("not_in_channel", _) => refused("add the app to the channel with /invite"),
            ("channel_not_found", _) => {
                refused("give the channel's id (C…), not its name, and add the app to it with /invite")
            }
            ("is_archived", _) => refused("unarchive the channel"),
            (code, _) if code.starts_with("restricted_action") => {
                refused("ask a workspace admin to let the app post there")
            }
            ("ratelimited" | "rate_limited", _) => {
                ChannelError::Unavailable { message, retry_after: Some(DEFAULT_RATE_LIMIT_WAIT) }
            }
            (
                "internal_error"
                | "fatal_error"
                | "service_unavailable"
                | "request_timeout"
                | "team_added_to_org"
                | "org_login_required",
                _,
            ) => ChannelError::unavailable(message),
            _ => ChannelError::Refused(message),
        };
        Self { code: code.to_owned(), error }
    }

    pub fn is(&self, codes: &[&str]) -> bool {
        codes.contains(&self.code.as_str())
    }
}

/// `None` if it failed with one of `codes`.
pub(super) fn unless<T>(codes: &[&str], result: Result<T, Failure>) -> Result<Option<T>, ChannelError> {
    match result {
        Err(failure) if !failure.is(codes) => Err(failure.error),
        other => Ok(other.ok()),
    }
}

impl From<ChannelError> for Failure {
    fn from(error: ChannelError) -> Self {
        Self { code: String::new(), error }
    }
}

impl From<Failure> for ChannelError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
