//! Sorts the failures of many providers by what the caller can do about them.

use std::error::Error;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

// Status codes do not tell these apart, so the lowercased body is searched.
const EXHAUSTED: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "enforced_spend_limit_reached",
    "credit balance is too low",
    "reached your specified api usage limits",
    "billing_error",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "exceeds the context window",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "exceed context limit",
    "maximum context length",
    "maximum model length",
    "prompt is too long",
];
const BAD_KEY: &[&str] = &["invalid_api_key", "api_key_invalid", "api key not valid", "pass a valid api key"];

/// Each message is one short line with the status and the provider's words, and holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error("{0}")]
    KeyRejected(String),
    /// The account has no money or quota left.
    #[error("{0}")]
    Exhausted(String),
    /// The conversation does not fit the context window.
    #[error("{0}")]
    Overflow(String),
    /// The same request would fail again.
    #[error("{0}")]
    Rejected(String),
    /// Worth another attempt.
    #[error("{message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
}

impl ModelError {
    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable { message: message.into(), retry_after: None }
    }

    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed = serde_json::from_str(body).unwrap_or(Value::Null);
        let words = words(&parsed).unwrap_or(body).trim();
        let message = match status {
            300..400 => format!("HTTP {status}: redirects are not followed; check baseURL"),
            _ if words.is_empty() => format!("HTTP {status}"),
            _ => format!("HTTP {status}: {words}"),
        };
        Self::classify(status, headers, body, message)
    }

    /// An error object that came after HTTP 200.
    pub(crate) fn from_event(error: &Value) -> Self {
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status = match (code, error["type"].as_str()) {
            (Some(code @ 400..600), _) => code as u16,
            (_, Some("invalid_request_error" | "not_found_error")) => 400,
            (_, Some("authentication_error" | "permission_error")) => 401,
            _ => 500,
        };
        let body = error.to_string();
        let message = format!("error after HTTP 200: {}", words(error).unwrap_or(&body));
        Self::classify(status, &HeaderMap::new(), &body, message)
    }

    /// Names the root cause, since the outer errors only repeat the URL, which may hold credentials.
    pub(crate) fn from_transport(what: &str, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn Error = &error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        Self::unavailable(format!("{what}: {cause}"))
    }

    pub(crate) fn message_mut(&mut self) -> &mut String {
        match self {
            Self::KeyRejected(message)
            | Self::Exhausted(message)
            | Self::Overflow(message)
            | Self::Rejected(message)
            | Self::Unavailable { message, .. } => message,
        }
    }

    fn classify(status: u16, headers: &HeaderMap, body: &str, message: String) -> Self {
        let body = body.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        let transient = match header(headers, "x-should-retry") {
            Some(advice @ ("true" | "false")) => advice == "true",
            _ => matches!(status, 408 | 409 | 429 | 500..),
        };
        if status == 402 || says(EXHAUSTED) {
            Self::Exhausted(message)
        } else if status == 413 || (status != 429 && says(OVERFLOW)) {
            Self::Overflow(message)
        } else if transient {
            Self::Unavailable { message, retry_after: retry_after(headers) }
        } else if matches!(status, 401 | 403) || says(BAD_KEY) {
            Self::KeyRejected(message)
        } else {
            Self::Rejected(message)
        }
    }
}

/// The sentence meant for people, wherever this provider nests it.
fn words(error: &Value) -> Option<&str> {
    match error {
        Value::String(text) => Some(text),
        Value::Array(errors) => words(errors.first()?),
        _ => ["message", "error", "detail"].into_iter().find_map(|key| words(error.get(key)?)),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| Duration::try_from_secs_f64(header(headers, name)?.parse().ok()?).ok();
    let until_date = || {
        let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let wait = seconds("retry-after-ms").map(|wait| wait / 1000).or_else(|| seconds("retry-after"));
    Some(wait.or_else(until_date)?.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn failures_are_sorted_by_their_remedy() {
        type Kind = fn(String) -> ModelError;
        let cases: [(u16, Value, Kind); 11] = [
            (401, json!({"error": {"message": "why"}}), ModelError::KeyRejected),
            (
                400,
                json!([{"error": {"message": "why", "reason": "API_KEY_INVALID"}}]),
                ModelError::KeyRejected,
            ),
            (402, json!({"error": "why"}), ModelError::Exhausted),
            (429, json!({"error": {"message": "why", "code": "insufficient_quota"}}), ModelError::Exhausted),
            (400, json!({"message": "why", "code": "context_length_exceeded"}), ModelError::Overflow),
            (
                500,
                json!({"error": {"message": "why", "type": "exceed_context_size_error"}}),
                ModelError::Overflow,
            ),
            (413, json!("why"), ModelError::Overflow),
            (404, json!({"detail": "why"}), ModelError::Rejected),
            (408, json!("why"), ModelError::unavailable),
            (429, json!("why"), ModelError::unavailable),
            (529, json!({"type": "error", "error": {"message": "why"}}), ModelError::unavailable),
        ];
        for (status, body, kind) in cases {
            let error = ModelError::from_response(status, &HeaderMap::new(), &body.to_string());
            assert_eq!(error, kind(format!("HTTP {status}: why")), "{body}");
        }
    }

    #[test]
    fn an_error_in_a_stream_is_transient_unless_it_says_otherwise() {
        let sorted = |error| ModelError::from_event(&error);
        assert!(matches!(sorted(json!({"type": "overloaded_error"})), ModelError::Unavailable { .. }));
        assert!(matches!(sorted(json!({"type": "invalid_request_error"})), ModelError::Rejected(_)));
        assert!(matches!(sorted(json!({"code": "402"})), ModelError::Exhausted(_)));
        assert!(matches!(sorted(json!("prompt is too long")), ModelError::Overflow(_)));
    }

    #[test]
    fn the_server_can_overrule_the_status() {
        let advised =
            |status, advice| ModelError::from_response(status, &headers(&[("x-should-retry", advice)]), "");
        assert_eq!(advised(500, "false"), ModelError::Rejected("HTTP 500".into()));
        assert_eq!(advised(400, "true"), ModelError::unavailable("HTTP 400"));
    }

    #[test]
    fn a_wait_is_read_in_every_form_and_capped() {
        let wait = |value| retry_after(&headers(&[("retry-after", value)]));
        assert_eq!(wait("1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(wait("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert_eq!(wait("Fri, 31 Dec 9999 23:59:59 GMT"), Some(LONGEST_RETRY_AFTER));
        assert_eq!([wait("-1"), wait("NaN"), wait("soon")], [None; 3]);
        let both = headers(&[("retry-after", "9"), ("retry-after-ms", "250")]);
        assert_eq!(retry_after(&both), Some(Duration::from_millis(250)));
    }
}
