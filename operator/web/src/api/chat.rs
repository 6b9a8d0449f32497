//! `superagent chat`: each Kubernetes user's direct messages with a Router.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use superagent_domain::Outbound;
use superagent_domain::caller::Caller;
use superagent_domain::config::RouterConfig;
use tokio::time::{Instant, sleep};

use super::types::{ChatLine, Done, Replies, RepliesRequest, Reply};
use super::{Answer, Api, Authenticated, LONGEST_WAIT, POLL, Refusal, Right, done, invalid};

/// A user's name may hold anything.
fn channel(caller: &Caller) -> String {
    hex::encode(&superagent_hub::hash(&caller.user)[..12])
}

async fn find(
    api: &Api,
    caller: &Caller,
    namespace: &str,
    name: Option<&str>,
) -> Result<Arc<RouterConfig>, Refusal> {
    let mut routers = api.relay.routers(namespace);
    routers.retain(|router| name.is_none_or(|name| router.name == name));
    let only = if let [router] = &routers[..] { Some(router.name.as_str()) } else { name };
    api.require(caller, Right("create", "routers", "chat"), namespace, only).await?;
    match (routers.pop(), routers.is_empty()) {
        (Some(router), true) => Ok(router),
        (Some(_), false) => {
            Err(invalid(format!("namespace {namespace} has several Routers; name one with --router")))
        }
        (None, _) => Err(Refusal(StatusCode::NOT_FOUND, format!("namespace {namespace} has no such Router"))),
    }
}

pub(super) async fn say(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(ChatLine { router, thread, id, text }): Json<ChatLine>,
) -> Answer<Done> {
    let router = find(&api, &caller, &namespace, router.as_deref()).await?;
    let is_id =
        |id: &String| (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !is_id(&thread) || !is_id(&id) || text.trim().is_empty() {
        return Err(invalid("a message needs text, and ids of up to 32 letters and digits"));
    }
    match api.relay.say(&router, &caller.user, (channel(&caller), thread, id), text.trim()).await {
        Ok(receipt) => done(receipt.disposition.to_string()),
        Err(refusal) => Err(Refusal(crate::hooks::status_of(&refusal), refusal.to_string())),
    }
}

pub(super) async fn replies(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(RepliesRequest { router, shown, wait_if_idle }): Json<RepliesRequest>,
) -> Answer<Replies> {
    let (router, deadline) =
        (find(&api, &caller, &namespace, router.as_deref()).await?, Instant::now() + LONGEST_WAIT);
    loop {
        let (replies, busy) = api.store.terminal_replies(&router.id, &channel(&caller), &shown).await?;
        if replies.is_empty() && (busy || wait_if_idle) && Instant::now() < deadline {
            sleep(POLL).await;
            continue;
        }
        let reply = |(id, message)| match message {
            Outbound::Chat(post) => Reply {
                id,
                thread: Some(post.root),
                text: Some(post.text),
                choices: post.buttons.into_iter().map(|button| button.says).collect(),
            },
            _ => Reply { id, thread: None, text: None, choices: Vec::new() },
        };
        return Ok(Json(Replies { replies: replies.into_iter().map(reply).collect(), busy }));
    }
}
