//! What the Web API's methods share: tokens, the encoding of arguments, rate limits and the form of errors.

use std::collections::HashMap;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::workspace::{Shared, Workspace};
use super::{delivery, methods};

const OPEN_SOCKET: &str = "apps.connections.open";
/// The others do not look at a JSON body.
const TAKE_JSON: [&str; 5] = ["auth.test", "chat.delete", "chat.postMessage", "reactions.add", OPEN_SOCKET];

pub(super) enum Refusal {
    /// A correct client can meet it.
    State(&'static str),
    /// The request is against the protocol, for the reason given.
    Protocol(&'static str, String),
    MissingScope(String),
}

pub(super) struct Arguments(HashMap<String, String>);

impl Arguments {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name)
            .ok_or_else(|| Refusal::Protocol("invalid_arguments", format!("missing required field: {name}")))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| ["true", "1"].contains(&value))
    }

    pub fn json(&self, name: &str, code: &'static str) -> Result<Option<Value>, Refusal> {
        let parsed = self.get(name).map(serde_json::from_str).transpose();
        parsed.map_err(|error| Refusal::Protocol(code, format!("{name}: {error}")))
    }
}

pub(super) async fn call(
    State(shared): State<Shared>,
    Path(method): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut workspace = shared.lock();
    if is_throttled(&mut workspace, &method) {
        let answer = Json(json!({"ok": false, "error": "ratelimited"}));
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], answer).into_response();
    }
    let known_messages = workspace.messages.len();
    let answer = arguments(&method, &query.unwrap_or_default(), &headers, &body).and_then(|arguments| {
        authenticate(&workspace, &method, bearer(&headers).or(arguments.get("token")))?;
        let host = text(&headers, header::HOST);
        let mut answer = match method.as_str() {
            OPEN_SOCKET => {
                json!({"url": format!("ws://{host}/link/?ticket={}", workspace.sockets.issue_ticket())})
            }
            _ => methods::call(&mut workspace, &method, &arguments, host)?,
        };
        answer["ok"] = true.into();
        Ok(answer)
    });
    if let Some(posted) = workspace.messages.get(known_messages) {
        let (shared, echo) = (shared.clone(), posted.events.clone());
        tokio::spawn(async move { delivery::deliver_events(&shared, echo, 0).await });
        if std::mem::take(&mut workspace.drop_next_reply) {
            let cut = futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("cut"))]);
            return Body::from_stream(cut).into_response();
        }
    }
    Json(answer.unwrap_or_else(|refusal| refuse(&mut workspace, &method, refusal))).into_response()
}

/// Without the token Slack gives a page to sign in on, and no error.
pub(super) async fn download(
    State(shared): State<Shared>,
    Path(file): Path<String>,
    headers: HeaderMap,
) -> Response {
    let workspace = shared.lock();
    if bearer(&headers) != Some(&workspace.bot_token) || !workspace.scopes.contains(&"files:read") {
        return Html("<!DOCTYPE html><title>Sign in</title>").into_response();
    }
    workspace.files.get(&file).map(|file| file.content.clone()).ok_or(StatusCode::NOT_FOUND).into_response()
}

fn is_throttled(workspace: &mut Workspace, method: &str) -> bool {
    let Some(calls) = workspace.throttles.remove(method) else { return false };
    if calls > 0 {
        workspace.throttles.insert(method.to_owned(), calls - 1);
    }
    calls == 0
}

fn refuse(workspace: &mut Workspace, method: &str, refusal: Refusal) -> Value {
    match refusal {
        Refusal::State(code) => json!({"ok": false, "error": code}),
        Refusal::MissingScope(needed) => {
            let provided = workspace.scopes.join(",");
            json!({"ok": false, "error": "missing_scope", "needed": needed, "provided": provided})
        }
        Refusal::Protocol(code, reason) => {
            workspace.rejections.push(format!("{method}: {code}: {reason}"));
            let messages = [format!("[ERROR] {reason}")];
            json!({"ok": false, "error": code, "response_metadata": {"messages": messages}})
        }
    }
}

fn arguments(method: &str, query: &str, headers: &HeaderMap, body: &[u8]) -> Result<Arguments, Refusal> {
    let mut arguments: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    match text(headers, header::CONTENT_TYPE).split(';').next().unwrap_or_default() {
        _ if body.is_empty() => {}
        "application/x-www-form-urlencoded" => arguments.extend(form_urlencoded::parse(body).into_owned()),
        "application/json" if TAKE_JSON.contains(&method) => {
            let fields: Map<_, _> = serde_json::from_slice(body)
                .map_err(|error| Refusal::Protocol("invalid_json", error.to_string()))?;
            let as_text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            arguments.extend(fields.into_iter().map(|(name, value)| (name, as_text(value))));
        }
        "application/json" => {}
        other => return Err(Refusal::Protocol("invalid_post_type", other.to_owned())),
    }
    Ok(Arguments(arguments))
}

fn authenticate(workspace: &Workspace, method: &str, token: Option<&str>) -> Result<(), Refusal> {
    let token = token.ok_or_else(|| Refusal::Protocol("not_authed", "no token".into()))?;
    if token != workspace.bot_token && token != workspace.app_token {
        return Err(Refusal::State("invalid_auth"));
    }
    if (token == workspace.app_token) != (method == OPEN_SOCKET) {
        return Err(Refusal::State("not_allowed_token_type"));
    }
    Ok(())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    text(headers, header::AUTHORIZATION).strip_prefix("Bearer ")
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
