//! The agent across a chat's stand-in and a real Gitea.

mod fonts;
mod operations;

use serde_json::{Value, json};
use superagent_scenarios::{NODE, Team, secret};
use superagent_test_chats::{Chat, Standing};
use superagent_test_forges::until;

/// Adds a chat to a team's Router, which `edit` may change further. Gives it with a channel and a member of that.
async fn with_chat<C: Chat>(
    team: &Team,
    receive: &str,
    edit: impl FnOnce(&mut Value),
) -> (C, String, String) {
    let chat = C::start((NODE, 0).into()).await;
    let member = chat.add_person("Ann", Standing::Member);
    let channel = chat.add_channel(&[&member]);
    team.apply(&secret("chat", chat.secret().into_iter().collect())).await;
    let connection = json!({"apiURL": chat.url(), "secretRef": {"name": "chat"}});
    let source = json!({"name": "chat", C::KIND: {"connection": connection, "receive": receive, "channels": [channel]}});
    team.apply_router(|spec| {
        spec["sources"].as_array_mut().unwrap().push(source);
        edit(spec);
    })
    .await;
    team.condition("router/shop", "Ready", "Listening").await;
    if receive == "Webhook" {
        let url = team.hook_url.replace("/shop/code", "/shop/chat");
        until("the webhook is verified", async || chat.use_webhook(&url).await.then_some(())).await;
    } else {
        until("both replicas listen", async || (chat.sockets() == 2).then_some(())).await;
    }
    (chat, channel, member)
}
