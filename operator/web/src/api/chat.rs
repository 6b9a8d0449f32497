//! `superagent chat`: each Kubernetes user's direct messages with a Router.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use superagent_domain::Outbound;
use superagent_domain::caller::Caller;
use tokio::time::{Instant, sleep};

use super::types::{ChatLine, Done, Replies, RepliesRequest, Reply};
use super::{Answer, Api, Authenticated, LONGEST_WAIT, POLL, Refusal, Right, done, invalid};

const CHAT: Right = Right("create", "routers", "chat");

/// A user's name may hold anything.
pub(super) fn channel(caller: &Caller) -> String {
    hex::encode(&superagent_hub::hash(&caller.user)[..12])
}

pub(super) async fn say(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(ChatLine { router, thread, id, text }): Json<ChatLine>,
) -> Answer<Done> {
    let router = api.router(&caller, CHAT, &namespace, router.as_deref()).await?;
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
        (api.router(&caller, CHAT, &namespace, router.as_deref()).await?, Instant::now() + LONGEST_WAIT);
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
