use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use superagent_daemon::protocol::{self, FRAME_BYTES, INCARNATION_HEADER, VERSION, VERSION_HEADER};
use superagent_domain::{Problem, Repository};

use crate::keys::{Refusal, credential};
use crate::{Hub, git, link};

/// The library's default is 128 KiB for every connection, and it clears all of it for each read.
const READ_BUFFER_BYTES: usize = 8 * 1024;

impl Hub {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(protocol::PATH, get(daemon))
            .route("/git/{owner}/{name}/{*path}", any(proxy_git))
            .merge(crate::peers::routes())
            .with_state(self.clone())
    }
}

async fn daemon(
    State(hub): State<Arc<Hub>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let (Some(VERSION), Some(incarnation)) = (header(VERSION_HEADER), header(INCARNATION_HEADER)) else {
        let message =
            format!("this operator speaks daemon protocol {VERSION}; use the daemon of the same release");
        return Err((StatusCode::UPGRADE_REQUIRED, message));
    };
    let (tenant, incarnation) = (hub.admit_daemon(&credential(&headers)?).await?, incarnation.to_owned());
    let upgrade =
        upgrade.max_message_size(FRAME_BYTES).max_frame_size(FRAME_BYTES).read_buffer_size(READ_BUFFER_BYTES);
    Ok(upgrade.on_upgrade(|socket| link::serve(hub, tenant, incarnation, socket)))
}

async fn proxy_git(
    State(hub): State<Arc<Hub>>,
    Path((owner, name, path)): Path<(String, String, String)>,
    request: Request,
) -> Response {
    if !request.headers().contains_key(header::AUTHORIZATION) {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Basic realm=\"superagent\"")])
            .into_response();
    }
    let pushes = path == "git-receive-pack";
    match git_access(&hub, request.headers(), &format!("{owner}/{name}"), pushes).await {
        Ok(access) => git::serve(access, &path, request).await,
        // On another 401 git gives up, and never shows the reason.
        Err((StatusCode::UNAUTHORIZED, reason)) => git::refuse(StatusCode::FORBIDDEN, &reason),
        Err((status, reason)) => git::refuse(status, &reason),
    }
}

async fn git_access(
    hub: &Hub,
    headers: &HeaderMap,
    repository: &str,
    pushes: bool,
) -> Result<git::Access, Refusal> {
    let tenancy = hub.tenant(&credential(headers)?).await?.tenancy;
    let forbidden = |reason: &str| (StatusCode::FORBIDDEN, reason.to_owned());
    if pushes && tenancy.ended {
        return Err(forbidden("this Worker has ended, and may not push"));
    }
    let asked = repository.parse::<Repository>().ok();
    let grant = tenancy.grant().filter(|grant| Some(&grant.repository) == asked.as_ref());
    let grant = grant.ok_or_else(|| forbidden("this Worker was not granted that repository"))?;
    let blocked = |problem: Problem| forbidden(&problem.message);
    let config = hub.configs.require(&tenancy.router).map_err(blocked)?;
    let forge = hub.forges.get(config.connection(&grant.source, &grant.repository).map_err(blocked)?);
    Ok(git::Access { forge, repository: grant.repository, worker: tenancy.worker })
}
