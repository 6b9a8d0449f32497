//! Authenticated calls to one forge. Every URL is built from the connection, never taken from an answer.

use std::error::Error;
use std::time::Duration;

use http::header::{AUTHORIZATION, LINK, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use superagent_domain::config::{Connection, Secret};
use superagent_domain::{Repository, text};
use tokio::sync::OnceCell;
use url::Url;

use crate::dialect::{self, Dialect};
use crate::error::ChannelError;
use crate::wire::{Text, User};

/// For one API call, and for the whole of [`Forge::send`](crate::Forge::send).
pub const API_DEADLINE: Duration = Duration::from_secs(20);
const ANSWER_BYTES: usize = 32 * 1024 * 1024;
const MOST_PAGES: usize = 100;
const EXPLANATION_CHARS: usize = 300;
const AGENT: &str = concat!("superagent/", env!("CARGO_PKG_VERSION"));

#[derive(Debug)]
pub(crate) struct Roots {
    pub api: Url,
    pub site: Url,
}

impl Roots {
    /// For a forge that serves its API at `api_path` below its site.
    pub fn on_one_host(given: Url, api_path: &str) -> Self {
        let path = given.path().trim_end_matches('/');
        let prefix = path.strip_suffix(api_path).or_else(|| path.strip_suffix("/api")).unwrap_or(path);
        let at = |path: &str| {
            let mut url = given.clone();
            url.set_path(path);
            url
        };
        Self { api: at(&format!("{prefix}{api_path}")), site: at(prefix) }
    }
}

/// A [`ChannelError`] with the status behind it, for callers to whom some statuses are answers.
pub(crate) struct Failure {
    pub status: Option<StatusCode>,
    error: ChannelError,
}

impl Failure {
    /// The status of a refusal. A rate limit has none here, whatever status it came with.
    pub fn refusal(&self) -> Option<StatusCode> {
        self.status.filter(|_| matches!(self.error, ChannelError::Refused(_)))
    }
}

impl From<ChannelError> for Failure {
    fn from(error: ChannelError) -> Self {
        Self { status: None, error }
    }
}

impl From<Failure> for ChannelError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// `None` where the forge will not say.
pub(crate) fn unless_refused<T>(result: Result<T, Failure>) -> Result<Option<T>, ChannelError> {
    match result {
        Err(failure) if failure.refusal().is_none() => Err(failure.error),
        other => Ok(other.ok()),
    }
}

pub(crate) fn owner_and_name(repository: &Repository) -> (&str, &str) {
    repository.as_str().split_once('/').unwrap_or_default()
}

pub(crate) struct Api {
    pub dialect: &'static dyn Dialect,
    http: reqwest::Client,
    roots: Roots,
    token: Secret,
    account: OnceCell<String>,
}

impl Api {
    pub fn new(http: reqwest::Client, connection: &Connection) -> Self {
        let dialect = dialect::of(connection.forge);
        let mut given = connection.api_url.clone();
        given.set_query(None);
        given.set_fragment(None);
        // These fail only for a URL that cannot hold a password.
        let _ = (given.set_username(""), given.set_password(None));
        // A Secret made from a file often ends in a line break.
        let token = Secret::new(connection.token.expose().trim());
        Self { dialect, http, roots: dialect.roots(given), token, account: OnceCell::new() }
    }

    pub async fn account(&self) -> Result<&str, ChannelError> {
        let ask = async || match self.get::<User>(self.url(&["user"])).await?.login.0 {
            login if login.is_empty() => {
                Err(ChannelError::Refused("the forge named no account; check apiURL".into()))
            }
            login => Ok(login),
        };
        self.account.get_or_try_init(ask).await.map(String::as_str)
    }

    pub fn url(&self, segments: &[&str]) -> Url {
        below(self.roots.api.clone(), segments)
    }

    pub fn repository_url(&self, repository: &Repository, segments: &[&str]) -> Url {
        let (owner, name) = owner_and_name(repository);
        below(self.url(&["repos", owner, name]), segments)
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, Failure> {
        self.call(Method::GET, url, None).await?.json()
    }

    pub fn pages(&self, url: Url) -> Pages<'_> {
        Pages { api: self, url, read: 0, items: 0, ended: false }
    }

    pub async fn call(
        &self,
        method: Method,
        url: Url,
        json: Option<serde_json::Value>,
    ) -> Result<Answer, Failure> {
        let conventions = self.dialect.conventions();
        let asked = format!("{method} {}{}", url.origin().ascii_serialization(), url.path());
        let mut request = self.http.request(method, url).timeout(API_DEADLINE).header(USER_AGENT, AGENT);
        request = request.header(AUTHORIZATION, self.authorization()?);
        for (name, value) in conventions.request_headers {
            request = request.header(*name, *value);
        }
        if let Some(json) = json {
            request = request.json(&json);
        }

        let lost = |error: reqwest::Error| {
            let cause = self.token.redact(&root_cause(&error.without_url()));
            ChannelError::unavailable(format!("{} did not answer {asked}: {cause}", conventions.name))
        };
        let mut response = request.send().await.map_err(lost)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            if body.len() + chunk.len() > ANSWER_BYTES {
                return Err(ChannelError::unavailable(format!("the answer to {asked} is over 32 MiB")).into());
            }
            body.extend_from_slice(&chunk);
        }

        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        if status.is_success() {
            return Ok(Answer { asked, headers, body, token: self.token.clone() });
        }
        // Redacted before it is cut, or half a token could remain.
        let said = text::line(&self.token.redact(&explanation(&body)), EXPLANATION_CHARS);
        let message = format!("{} answered {status} to {asked}: {said}", conventions.name);
        let message = message.trim_end_matches([':', ' ']).to_owned();
        Err(Failure { status: Some(status), error: ChannelError::from_response(status, &headers, message) })
    }

    pub fn git(
        &self,
        method: Method,
        repository: &Repository,
        rest: &str,
    ) -> Result<RequestBuilder, ChannelError> {
        let (path, query) = rest.split_once('?').map_or((rest, None), |(path, query)| (path, Some(query)));
        let segments: Vec<&str> = path.trim_start_matches('/').split('/').collect();
        if !segments.iter().all(|segment| is_plain_segment(segment)) {
            return Err(ChannelError::Refused(format!(
                "{:?} is not a path of git's protocol",
                text::line(path, 80)
            )));
        }
        let (owner, name) = owner_and_name(repository);
        let mut url = below(below(self.roots.site.clone(), &[owner, &format!("{name}.git")]), &segments);
        url.set_query(query);
        // GitHub wants this user name, and Gitea takes any.
        Ok(self.http.request(method, url).basic_auth("x-access-token", Some(self.token.expose())))
    }

    pub fn site(&self) -> &Url {
        &self.roots.site
    }

    pub fn file(&self, url: Url, with_token: bool) -> Result<RequestBuilder, ChannelError> {
        let request = self.http.get(url).timeout(API_DEADLINE).header(USER_AGENT, AGENT);
        Ok(if with_token { request.header(AUTHORIZATION, self.authorization()?) } else { request })
    }

    fn authorization(&self) -> Result<HeaderValue, ChannelError> {
        let text = format!("{} {}", self.dialect.conventions().token_scheme, self.token.expose());
        let mut value = HeaderValue::try_from(text).map_err(|_| {
            ChannelError::TokenRejected(
                "the Secret's key `token` holds a control character; set it again".into(),
            )
        })?;
        value.set_sensitive(true);
        Ok(value)
    }
}

/// Whether `text` means only itself in a path, however a server decodes it.
pub(crate) fn is_plain_segment(text: &str) -> bool {
    text.bytes().any(|b| b != b'.')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.[]".contains(&b))
}

fn below(mut url: Url, segments: &[&str]) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// What the forge said. A proxy's HTML page says nothing that the status does not.
fn explanation(body: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Complaint {
        message: Text,
        errors: Option<Vec<serde_json::Value>>,
    }
    let Ok(Complaint { message, errors }) = serde_json::from_slice(body) else { return String::new() };
    errors.iter().flatten().fold(message.0, |all, error| {
        let detail = error["message"].as_str().or(error.as_str());
        format!("{all}, {}", detail.map_or_else(|| error.to_string(), Into::into))
    })
}

pub(crate) struct Answer {
    asked: String,
    headers: HeaderMap,
    body: Vec<u8>,
    token: Secret,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        // Not a refusal: after a write, the forge may have done what it was asked.
        serde_json::from_slice(&self.body).map_err(|error| {
            let cause = text::line(&self.token.redact(&error.to_string()), EXPLANATION_CHARS);
            ChannelError::unavailable(format!(
                "cannot read the answer to {} ({cause}); check apiURL",
                self.asked
            ))
            .into()
        })
    }
}

/// A list, read one page at a time.
pub(crate) struct Pages<'a> {
    api: &'a Api,
    url: Url,
    read: usize,
    items: usize,
    ended: bool,
}

impl Pages<'_> {
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Failure> {
        if self.ended {
            return Ok(None);
        }
        if self.read == MOST_PAGES {
            return Err(
                ChannelError::Refused(format!("{} has over {MOST_PAGES} pages", self.url.path())).into()
            );
        }
        self.read += 1;
        let (size_name, size) = self.api.dialect.conventions().page_size;
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair(size_name, size).append_pair("page", &self.read.to_string());
        let answer = self.api.call(Method::GET, url, None).await?;
        let page: Vec<T> = answer.json()?;
        self.items += page.len();

        // Some of Gitea's lists give a total and no link, and some give everything on every page.
        let header = |name: &str| answer.headers.get(name).and_then(|value| value.to_str().ok());
        let linked = header(LINK.as_str()).is_some_and(|links| links.contains("rel=\"next\""));
        let total = header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
        self.ended = page.is_empty() || !(linked || self.items < total);
        Ok(Some(page))
    }

    pub async fn matching<T: DeserializeOwned>(
        mut self,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, Failure> {
        let mut found = Vec::new();
        while let Some(page) = self.next().await? {
            found.extend(page.into_iter().filter(&wanted));
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use superagent_domain::config::ForgeKind::{GitHub, Gitea};

    use super::*;

    #[test]
    fn a_url_works_as_people_type_it() {
        for (forge, spellings, api, site) in [
            (
                GitHub,
                &["github.com", "api.github.com/", "www.github.com/acme"][..],
                "api.github.com",
                "github.com",
            ),
            (GitHub, &["acme.ghe.com", "api.acme.ghe.com"], "api.acme.ghe.com", "acme.ghe.com"),
            (GitHub, &["git.test", "git.test/api/v3/", "git.test/api"], "git.test/api/v3", "git.test"),
            (Gitea, &["git.test:3000/", "git.test:3000/api/v1"], "git.test:3000/api/v1", "git.test:3000"),
            (Gitea, &["git.test/code/", "git.test/code/api/v1/"], "git.test/code/api/v1", "git.test/code"),
        ] {
            for spelling in spellings {
                let roots = dialect::of(forge).roots(format!("https://{spelling}").parse().unwrap());
                assert_eq!(below(roots.api, &["user"]).as_str(), format!("https://{api}/user"));
                assert_eq!(below(roots.site, &["acme"]).as_str(), format!("https://{site}/acme"));
            }
        }
    }
}
