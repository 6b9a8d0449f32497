//! Git LFS. A Worker is told to fetch and store every object here, and learns none of the forge's addresses or tokens.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use superagent_channels::{ChannelError, LfsObject, LfsOperation};

use super::Access;

pub(super) const OBJECTS: &str = "info/lfs/objects/";
const BATCH_BYTES: usize = 1024 * 1024;

#[derive(Deserialize)]
struct Batch {
    operation: LfsOperation,
    objects: Vec<LfsObject>,
}

pub(super) async fn serve(access: &Access, path: &str, request: Request) -> Result<Response, ChannelError> {
    let (head, body) = request.into_parts();
    let rest = path.trim_start_matches(OBJECTS);
    let object =
        rest.split_once('/').and_then(|(oid, size)| Some(LfsObject::new(oid.into(), size.parse().ok()?)));
    Ok(match (head.method, object, access.read_only) {
        (Method::POST, None, _) if rest == "batch" => batch(access, body).await?,
        (Method::GET, Some(object), _) => {
            Body::from_stream(access.forge.lfs_download(&access.repository, object).await?.bytes_stream())
                .into_response()
        }
        (Method::PUT, _, Some(why)) => refuse(StatusCode::FORBIDDEN, why),
        (Method::PUT, Some(object), None) => {
            access
                .forge
                .lfs_upload(&access.repository, object, reqwest::Body::wrap_stream(body.into_data_stream()))
                .await?;
            StatusCode::OK.into_response()
        }
        _ => refuse(StatusCode::NOT_FOUND, "only basic transfers are served here"),
    })
}

async fn batch(access: &Access, body: Body) -> Result<Response, ChannelError> {
    let asked = to_bytes(body, BATCH_BYTES).await.ok().and_then(|body| serde_json::from_slice(&body).ok());
    let Some(Batch { operation, objects }) = asked else {
        return Ok(refuse(StatusCode::BAD_REQUEST, "this is not a batch request"));
    };
    let action = match (operation, access.read_only) {
        (LfsOperation::Download, _) => "download",
        (LfsOperation::Upload, None) => "upload",
        (LfsOperation::Upload, Some(why)) => return Ok(refuse(StatusCode::FORBIDDEN, why)),
    };
    let shown = |object: LfsObject| {
        let mut shown = json!(object);
        if object.needs_transfer() {
            shown["actions"] =
                json!({action: {"href": format!("{}/{OBJECTS}{}/{}", access.url, object.oid, object.size)}});
        }
        shown
    };
    let objects: Value = access
        .forge
        .lfs_batch(&access.repository, operation, &objects)
        .await?
        .into_iter()
        .map(shown)
        .collect();
    Ok(answer(StatusCode::OK, json!({"transfer": "basic", "objects": objects})))
}

fn refuse(status: StatusCode, why: &str) -> Response {
    answer(status, json!({"message": why}))
}

fn answer(status: StatusCode, json: Value) -> Response {
    (status, [(CONTENT_TYPE, "application/vnd.git-lfs+json")], json.to_string()).into_response()
}
