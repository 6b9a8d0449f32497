//! Requests to the forge, and its failures in plain words. Its own error pages never reach a pod.

use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use superagent_channels::ChannelError;

use super::{Access, Malformed};

pub(super) const GIT_PROTOCOL: HeaderName = HeaderName::from_static("git-protocol");
/// The most that is read into memory from one answer.
const ANSWER_MB: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Endpoint {
    FetchRefs,
    Fetch,
    PushRefs,
    Push,
}

impl Endpoint {
    fn path(self) -> &'static str {
        match self {
            Self::FetchRefs => "info/refs?service=git-upload-pack",
            Self::Fetch => "git-upload-pack",
            Self::PushRefs => "info/refs?service=git-receive-pack",
            Self::Push => "git-receive-pack",
        }
    }

    pub fn response_type(self) -> &'static str {
        match self {
            Self::FetchRefs => "application/x-git-upload-pack-advertisement",
            Self::Fetch => "application/x-git-upload-pack-result",
            Self::PushRefs => "application/x-git-receive-pack-advertisement",
            Self::Push => "application/x-git-receive-pack-result",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum UpstreamError {
    #[error("{0}")]
    Credential(#[from] ChannelError),
    #[error("the connection to the forge failed ({0})")]
    Connection(String),
    #[error("the forge answered {}: {}", .0.as_u16(), explain(*.0))]
    Status(StatusCode),
    #[error("the forge's answer is not git's, so the connection's URL may lead to a login page")]
    NotGit,
    #[error("the forge does not speak version 2 of git's protocol")]
    OldProtocol,
    #[error("the forge's answer is larger than {ANSWER_MB} MB")]
    TooLarge,
    #[error("the forge's answer is unusable: {0}")]
    Unusable(String),
}

fn explain(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED => "it rejects the connection's credential, which a person must renew",
        StatusCode::FORBIDDEN => "the connection's account is not permitted to do this in the repository",
        StatusCode::NOT_FOUND => "the repository does not exist, or the connection's account cannot see it",
        StatusCode::PAYLOAD_TOO_LARGE => "it does not take a request this large",
        StatusCode::TOO_MANY_REQUESTS => "it is limiting requests, so try again later",
        _ if status.is_redirection() => {
            "the repository or the forge has moved, and redirects are not followed"
        }
        _ => "it could not serve the request, so try again later",
    }
}

impl UpstreamError {
    /// Never 401, on which git would ask for a password and hide the reason.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => StatusCode::FORBIDDEN,
            Self::Status(StatusCode::NOT_FOUND) => StatusCode::NOT_FOUND,
            _ => StatusCode::BAD_GATEWAY,
        }
    }
}

impl From<reqwest::Error> for UpstreamError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn std::error::Error = &error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        Self::Connection(cause.to_string())
    }
}

impl From<Malformed> for UpstreamError {
    fn from(malformed: Malformed) -> Self {
        Self::Unusable(malformed.to_string())
    }
}

/// A request with a body is a POST. Only an answer that is git's own comes back as `Ok`.
pub(super) async fn send(
    access: &Access,
    endpoint: Endpoint,
    headers: HeaderMap,
    body: Option<reqwest::Body>,
) -> Result<reqwest::Response, UpstreamError> {
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let mut request = access.forge.git_request(method, &access.repository, endpoint.path()).await?;
    if let Some(body) = body {
        request = request
            .header(CONTENT_TYPE, format!("application/x-{}-request", endpoint.path()))
            .header(ACCEPT, endpoint.response_type())
            .body(body);
    }
    let is_repeatable = matches!(endpoint, Endpoint::FetchRefs | Endpoint::PushRefs);
    let mut response = request.headers(headers.clone()).send().await?;
    // Every exchange starts by listing refs, so that is where a token which has died is found out.
    if response.status() == StatusCode::UNAUTHORIZED
        && access.forge.renew_token(&access.repository)
        && is_repeatable
    {
        response = access
            .forge
            .git_request(Method::GET, &access.repository, endpoint.path())
            .await?
            .headers(headers)
            .send()
            .await?;
    }
    if response.status() != StatusCode::OK {
        return Err(UpstreamError::Status(response.status()));
    }
    match response.headers().get(CONTENT_TYPE) {
        Some(given) if given.as_bytes().starts_with(endpoint.response_type().as_bytes()) => Ok(response),
        _ => Err(UpstreamError::NotGit),
    }
}

pub(super) async fn read_whole(mut response: reqwest::Response) -> Result<Vec<u8>, UpstreamError> {
    let mut whole = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if whole.len() + chunk.len() > ANSWER_MB << 20 {
            return Err(UpstreamError::TooLarge);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole)
}
