//! Git LFS. The forge's answers hold addresses and tokens, so they are acted on here and go no further.

use std::collections::HashMap;

use http::Method;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Body, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use superagent_domain::Repository;
use url::Url;

use crate::api::API_DEADLINE;
use crate::images::lost;
use crate::{ChannelError, Forge};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LfsOperation {
    Download,
    Upload,
}

#[derive(Serialize, Deserialize)]
pub struct LfsObject {
    pub oid: String,
    pub size: u64,
    #[serde(default, skip_serializing)]
    actions: Option<HashMap<String, Action>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct Action {
    href: String,
    header: Option<HashMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
struct Complaint {
    code: u16,
    message: String,
}

impl LfsObject {
    pub fn new(oid: String, size: u64) -> Self {
        Self { oid, size, actions: None, error: None }
    }

    /// False if the forge has it already, or will not give it.
    pub fn needs_transfer(&self) -> bool {
        self.actions.as_ref().is_some_and(|actions| !actions.is_empty())
    }
}

impl Forge {
    pub async fn lfs_batch(
        &self,
        repository: &Repository,
        operation: LfsOperation,
        objects: &[LfsObject],
    ) -> Result<Vec<LfsObject>, ChannelError> {
        #[derive(Deserialize)]
        struct Batch {
            objects: Vec<LfsObject>,
        }
        let ask = async || {
            let request =
                self.api.git(Method::POST, repository, "info/lfs/objects/batch").await?.timeout(API_DEADLINE);
            let body = json!({"operation": operation, "transfers": ["basic"], "objects": objects});
            request
                .header(ACCEPT, MEDIA_TYPE)
                .header(CONTENT_TYPE, MEDIA_TYPE)
                .json(&body)
                .send()
                .await
                .map_err(lost)
        };
        let answer = match ask().await? {
            answer if answer.status() == StatusCode::UNAUTHORIZED && self.renew_token(repository) => {
                ask().await?
            }
            answer => answer,
        };
        Ok(succeeded(answer)?.json::<Batch>().await.map_err(lost)?.objects)
    }

    pub async fn lfs_download(
        &self,
        repository: &Repository,
        object: LfsObject,
    ) -> Result<Response, ChannelError> {
        let actions = self.lfs_actions(repository, LfsOperation::Download, &object).await?;
        let download = actions
            .get("download")
            .ok_or_else(|| ChannelError::Refused("the forge lacks this object".into()))?;
        succeeded(self.act(Method::GET, repository, download).await?.send().await.map_err(lost)?)
    }

    pub async fn lfs_upload(
        &self,
        repository: &Repository,
        object: LfsObject,
        content: Body,
    ) -> Result<(), ChannelError> {
        let actions = self.lfs_actions(repository, LfsOperation::Upload, &object).await?;
        if let Some(upload) = actions.get("upload") {
            let request =
                self.act(Method::PUT, repository, upload).await?.header(CONTENT_LENGTH, object.size);
            succeeded(request.body(content).send().await.map_err(lost)?)?;
        }
        if let Some(verify) = actions.get("verify") {
            let request = self.act(Method::POST, repository, verify).await?.header(CONTENT_TYPE, MEDIA_TYPE);
            succeeded(request.json(&object).send().await.map_err(lost)?)?;
        }
        Ok(())
    }

    async fn lfs_actions(
        &self,
        repository: &Repository,
        operation: LfsOperation,
        object: &LfsObject,
    ) -> Result<HashMap<String, Action>, ChannelError> {
        match self.lfs_batch(repository, operation, std::slice::from_ref(object)).await?.pop() {
            Some(LfsObject { error: None, actions, .. }) => Ok(actions.unwrap_or_default()),
            _ => Err(ChannelError::Refused("the forge refuses this object".into())),
        }
    }

    /// Gitea names itself by its public address, which may not be the connection's. GitHub names a store.
    async fn act(
        &self,
        method: Method,
        repository: &Repository,
        action: &Action,
    ) -> Result<RequestBuilder, ChannelError> {
        let url = Url::parse(&action.href)
            .map_err(|_| ChannelError::Refused("the forge gave no usable address".into()))?;
        match url.path().to_ascii_lowercase().split_once(&format!("/{repository}.git/")) {
            Some((_, rest)) if url.query().is_none() => {
                Ok(self.api.git(method, repository, rest).await?.header(ACCEPT, MEDIA_TYPE))
            }
            _ => Ok(action
                .header
                .iter()
                .flatten()
                .fold(self.api.plain(method, url), |request, (name, value)| request.header(name, value))),
        }
    }
}

fn succeeded(response: Response) -> Result<Response, ChannelError> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(ChannelError::Refused(format!("the forge's LFS server answered {status}"))),
    }
}
