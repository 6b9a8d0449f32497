//! The API's front door: tokens, scopes, routes, pages and the form of errors.

use std::collections::HashMap;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Query, State as Extract};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::state::{Shared, State, new_id};
use super::{directory, messages};

pub(super) struct Refusal {
    code: u32,
    msg: String,
    /// No correct client would have sent the request.
    against_protocol: bool,
}

pub(super) fn refused(code: u32, msg: &str) -> Refusal {
    Refusal { code, msg: msg.into(), against_protocol: false }
}

pub(super) fn violation(code: u32, msg: &str) -> Refusal {
    Refusal { against_protocol: true, ..refused(code, msg) }
}

pub(super) fn invalid(field: &str) -> Refusal {
    violation(99992402, &format!("field validation failed: {field}"))
}

pub(super) type Answer = Result<Response, Refusal>;

pub(super) fn data(data: Value) -> Answer {
    Ok(Json(json!({"code": 0, "msg": "success", "data": data})).into_response())
}

pub(super) struct Call {
    query: HashMap<String, String>,
    pub json: Value,
    pub bytes: usize,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn page(&self, items: Vec<Value>, largest: usize) -> Answer {
        let size = self.parameter("page_size").map_or(Some(20), |size| size.parse().ok());
        let size = size.filter(|size| (1..=largest).contains(size)).ok_or_else(|| invalid("page_size"))?;
        let start =
            self.parameter("page_token").map_or(Some(0), |token| token.strip_prefix("at+/=")?.parse().ok());
        let start: usize = start.ok_or_else(|| invalid("page_token"))?;
        let has_more = start + size < items.len();
        let page_token = if has_more { format!("at+/={}", start + size) } else { String::new() };
        let items: Vec<_> = items.into_iter().skip(start).take(size).collect();
        data(json!({"items": items, "has_more": has_more, "page_token": page_token}))
    }
}

pub(super) fn require_scope(state: &State, scope: &str) -> Result<(), Refusal> {
    if state.revoked_scopes.iter().any(|revoked| revoked == scope) {
        return Err(refused(99991672, "Access denied. A scope is required."));
    }
    Ok(())
}

/// The headers go out, and then the connection breaks.
pub(super) fn cut_connection() -> Response {
    Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("cut"))]))
        .into_response()
}

pub(super) async fn handle(
    Extract(shared): Extract<Shared>,
    method: Method,
    uri: Uri,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut state = shared.lock();
    let Some(path) = uri.path().strip_prefix("/open-apis/") else { return not_found(&mut state, uri.path()) };
    let call = Call { query, json: serde_json::from_slice(&body).unwrap_or_default(), bytes: body.len() };
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_json = call.json.is_object() && header(header::CONTENT_TYPE).starts_with("application/json");
    // The official SDK asks for its token with no content type.
    let answer = if (&method, path) == (&Method::POST, "auth/v3/tenant_access_token/internal") {
        Ok(Json(grant_token(&mut state, &call.json)).into_response())
    } else if method == Method::POST && !is_json {
        Err(violation(9499, "Bad Request"))
    } else {
        match header(header::AUTHORIZATION).strip_prefix("Bearer ") {
            None => Err(violation(99991661, "Missing access token for authorization.")),
            token if token != state.token.as_deref() => Err(refused(99991663, "Invalid access token.")),
            Some(_) => route(&mut state, &method, path, &call),
        }
    };
    answer.unwrap_or_else(|Refusal { code, msg, against_protocol }| {
        if against_protocol {
            state.rejections.push(format!("{method} {path}: {msg}"));
        }
        (StatusCode::BAD_REQUEST, Json(json!({"code": code, "msg": msg}))).into_response()
    })
}

fn not_found(state: &mut State, path: &str) -> Response {
    state.rejections.push(format!("no route for {path}"));
    (StatusCode::NOT_FOUND, "404 page not found").into_response()
}

/// Its failures come with status 200.
fn grant_token(state: &mut State, given: &Value) -> Value {
    state.token_requests += 1;
    if given["app_id"] != state.app.id {
        return json!({"code": 10003, "msg": "invalid param"});
    }
    if given["app_secret"] != state.app.secret {
        return json!({"code": 10014, "msg": "app secret invalid"});
    }
    let token = state.token.get_or_insert_with(|| new_id("t"));
    json!({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})
}

fn route(state: &mut State, method: &Method, path: &str, call: &Call) -> Answer {
    type Handler = fn(&mut State, &[&str], &Call) -> Answer;
    const READ: &str = "im:message:readonly";
    const SEND: &str = "im:message:send_as_bot";
    const MEMBERS: &str = "im:chat.members:read";
    let routes: [(&str, &str, Handler); 15] = [
        ("GET bot/v3/info", "", directory::bot),
        ("GET tenant/v2/tenant/query", "tenant:tenant:readonly", directory::tenant),
        ("GET contact/v3/users/*", "contact:contact.base:readonly", directory::user),
        ("GET im/v1/chats", "im:chat:read", directory::chats),
        ("GET im/v1/chats/*", "im:chat:read", directory::chat),
        ("GET im/v1/chats/*/members", MEMBERS, directory::members),
        ("GET im/v1/chats/*/members/bots", MEMBERS, directory::bots),
        ("GET im/v1/chats/*/members/is_in_chat", MEMBERS, directory::is_in_chat),
        ("GET im/v1/messages", READ, messages::list),
        ("GET im/v1/messages/*", READ, messages::get),
        ("GET im/v1/messages/*/resources/*", READ, messages::resource),
        ("DELETE im/v1/messages/*", SEND, messages::recall),
        ("POST im/v1/messages", SEND, messages::send),
        ("POST im/v1/messages/*/reply", SEND, messages::reply),
        ("POST im/v1/messages/*/reactions", "im:message.reactions:write_only", messages::react),
    ];
    let asked = format!("{method} {path}");
    for (pattern, scope, handler) in routes {
        let pairs = || pattern.split('/').zip(asked.split('/'));
        let fits = pairs().all(|(wanted, given)| wanted == "*" || wanted == given);
        if fits && pattern.split('/').count() == asked.split('/').count() {
            require_scope(state, scope)?;
            let ids: Vec<&str> = pairs().filter(|(wanted, _)| *wanted == "*").map(|(_, id)| id).collect();
            return handler(state, &ids, call);
        }
    }
    Ok(not_found(state, &asked))
}
