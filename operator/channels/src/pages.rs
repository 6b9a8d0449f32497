//! Lists that a forge gives in pages.

use http::Method;
use http::header::LINK;
use serde::de::DeserializeOwned;
use url::Url;

use crate::ChannelError;
use crate::api::{Api, Failure};

const MOST_PAGES: usize = 100;

impl Api {
    pub fn pages(&self, url: Url) -> Pages<'_> {
        Pages { api: self, url, read: 0, items: 0, ended: false, field: None }
    }
}

/// A list, read one page at a time.
pub(crate) struct Pages<'a> {
    api: &'a Api,
    url: Url,
    read: usize,
    items: usize,
    ended: bool,
    field: Option<&'static str>,
}

impl Pages<'_> {
    /// For a list that is one field of an object.
    pub fn within(self, field: &'static str) -> Self {
        Self { field: Some(field), ..self }
    }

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
        let page: Vec<T> = match self.field {
            Some(field) => {
                let list = answer
                    .json::<serde_json::Value>()?
                    .get_mut(field)
                    .map(serde_json::Value::take)
                    .unwrap_or_default();
                let unreadable = |error| ChannelError::unavailable(format!("cannot read {field}: {error}"));
                serde_json::from_value::<Option<_>>(list).map_err(unreadable)?.unwrap_or_default()
            }
            None => answer.json()?,
        };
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
