//! Where requests go, and the credentials that go with them.

use reqwest::Url;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use superagent_domain::config::{Model, Protocol, Secret};
use superagent_domain::text;

use crate::ModelError;
use crate::dialect::hosted_at;

const ANTHROPIC_VERSION: &str = "2023-06-01";
const MESSAGE_CHARS: usize = 300;
/// A shorter value in a query string is a setting, and hiding it would only garble messages.
const SHORTEST_QUERY_SECRET: usize = 12;

pub(crate) struct Endpoint {
    pub url: Url,
    /// A key or version that no header can hold fails each call, as a wrong one would.
    pub headers: Result<HeaderMap, ModelError>,
    pub stall_timeout: std::time::Duration,
    secrets: Vec<Secret>,
}

impl Endpoint {
    pub fn of(model: &Model) -> Self {
        // Secrets made from files often end in a newline.
        let key = model.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty());
        let base = &model.base_url;
        let in_query =
            base.query_pairs().map(|(_, value)| value).filter(|v| v.len() >= SHORTEST_QUERY_SECRET);
        let secrets =
            key.into_iter().chain(base.password()).map(Secret::new).chain(in_query.map(Secret::new));
        Self {
            url: url(model.protocol, base),
            headers: headers(model, key),
            stall_timeout: model.stall_timeout,
            secrets: secrets.collect(),
        }
    }

    pub fn unreachable(&self, error: reqwest::Error) -> ModelError {
        let origin = self.url.origin().ascii_serialization();
        ModelError::from_transport(&format!("no answer from {origin}"), error)
    }

    /// Makes an error fit for conditions and logs. Cutting comes last, or half a key could survive.
    pub fn publishable(&self, mut error: ModelError) -> ModelError {
        let message = error.message_mut();
        let redacted = self.secrets.iter().fold(std::mem::take(message), |text, secret| secret.redact(&text));
        *message = text::line(&redacted, MESSAGE_CHARS);
        error
    }
}

fn url(protocol: Protocol, base: &Url) -> Url {
    let path = base.path().trim_end_matches('/');
    let is_version = |segment: &str| {
        segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let (operation, versioned) = match protocol {
        // The version need not come last (`/v1beta/openai`), and Azure's deployments have none.
        Protocol::ChatCompletions => (
            "/chat/completions",
            path.split('/').any(|segment| is_version(segment) || segment == "deployments"),
        ),
        Protocol::AnthropicMessages => ("/messages", path.rsplit('/').next().is_some_and(is_version)),
    };
    let mut url = base.clone();
    url.set_fragment(None);
    if path.ends_with(operation) {
        url.set_path(path);
    } else {
        url.set_path(&format!("{path}{}{operation}", if versioned { "" } else { "/v1" }));
    }
    url
}

fn headers(model: &Model, key: Option<&str>) -> Result<HeaderMap, ModelError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
    if model.protocol == Protocol::AnthropicMessages {
        let version = HeaderValue::from_str(model.anthropic_version.as_deref().unwrap_or(ANTHROPIC_VERSION))
            .map_err(|_| ModelError::Rejected("anthropicVersion holds a control character".into()))?;
        headers.insert("anthropic-version", version);
    }
    if let Some(key) = key {
        let (name, scheme) = match model.protocol {
            Protocol::AnthropicMessages => (HeaderName::from_static("x-api-key"), ""),
            _ if hosted_at(model, "openai.azure.com") => (HeaderName::from_static("api-key"), ""),
            Protocol::ChatCompletions => (AUTHORIZATION, "Bearer "),
        };
        let mut value = HeaderValue::from_str(&format!("{scheme}{key}"))
            .map_err(|_| ModelError::KeyRejected("the key holds a line break or control character".into()))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_paths(protocol: Protocol, cases: &[(&str, &str)]) {
        for (typed, expected) in cases {
            let base = format!("https://llm.example{typed}").parse().unwrap();
            assert_eq!(url(protocol, &base).as_str(), format!("https://llm.example{expected}"));
        }
    }

    #[test]
    fn chat_urls_work_as_people_type_them() {
        let cases = [
            ("", "/v1/chat/completions"),
            ("/v1/", "/v1/chat/completions"),
            ("/api", "/api/v1/chat/completions"),
            ("/chat/completions/", "/chat/completions"),
            ("/api/paas/v4#top", "/api/paas/v4/chat/completions"),
            ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
            ("/openai/deployments/a?api-version=1", "/openai/deployments/a/chat/completions?api-version=1"),
        ];
        assert_paths(Protocol::ChatCompletions, &cases);
    }

    #[test]
    fn anthropic_urls_work_as_people_type_them() {
        let cases = [
            ("/", "/v1/messages"),
            ("/v1", "/v1/messages"),
            ("/v1/messages?beta=true", "/v1/messages?beta=true"),
            ("/v1/gateway/anthropic", "/v1/gateway/anthropic/v1/messages"),
        ];
        assert_paths(Protocol::AnthropicMessages, &cases);
    }
}
