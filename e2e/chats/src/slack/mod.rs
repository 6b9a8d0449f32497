//! A stand-in for one Slack workspace. It shares no code with the operator's client.

mod api;
mod delivery;
mod methods;
mod reader;
mod server;
mod sockets;
mod validation;
mod workspace;

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use self::delivery::Payload;
use self::server::Server;
use self::sockets::Command;
use self::workspace::{AGENT, APP, Channel, Shared, TEAM, Workspace};
use crate::{Chat, Posted, Saying, Standing};

pub struct Slack {
    workspace: Shared,
    _server: Server,
}

impl Chat for Slack {
    const KIND: &str = "slack";

    async fn start(bind: SocketAddr) -> Self {
        let (listener, url) = server::listen(bind);
        let workspace = Arc::new(Mutex::new(Workspace::new(url)));
        Self { _server: server::serve(listener, workspace.clone()), workspace }
    }

    fn url(&self) -> String {
        self.workspace.lock().url.clone()
    }

    fn secret(&self) -> Vec<(&'static str, String)> {
        let workspace = self.workspace.lock();
        vec![
            ("botToken", workspace.bot_token.clone()),
            ("appToken", workspace.app_token.clone()),
            ("signingSecret", workspace.signing_secret.clone()),
        ]
    }

    async fn use_webhook(&self, url: &str) -> bool {
        let verified = delivery::verify_url(&self.workspace, url).await;
        if verified {
            self.workspace.lock().webhook = Some(url.to_owned());
        }
        verified
    }

    fn add_person(&self, name: &str, standing: Standing) -> String {
        self.workspace.lock().add_person(name, standing)
    }

    fn add_channel(&self, members: &[&str]) -> String {
        self.workspace.lock().add_channel('C', members)
    }

    fn direct_channel(&self, user: &str) -> String {
        let mut workspace = self.workspace.lock();
        let known = workspace.channels.iter().find(|(id, channel)| id.starts_with('D') && channel.has(user));
        let known = known.map(|(id, _)| id.clone());
        known.unwrap_or_else(|| workspace.add_channel('D', &[user]))
    }

    async fn say(&self, saying: Saying<'_>) -> String {
        let message = self.workspace.lock().typed(saying);
        self.post(saying.channel, message).await
    }

    async fn edit(&self, message: &str, text: &str) -> bool {
        let events = self.workspace.lock().edit(message, text);
        delivery::deliver_events(&self.workspace, events, 0).await;
        true
    }

    async fn press(&self, message: &str, user: &str, label: &str) {
        let payload = {
            let mut workspace = self.workspace.lock();
            let time = workspace.next_ts();
            let stored = workspace.message(message);
            let button = reader::buttons(&stored.json).find(|button| button["text"]["text"] == label);
            let mut action = button.expect("the message has no such button").clone();
            action["action_ts"] = time.into();
            json!({
                "type": "block_actions",
                "api_app_id": APP,
                "team": {"id": TEAM},
                "user": {"id": user},
                "channel": {"id": stored.channel},
                "container": {
                    "type": "message",
                    "channel_id": stored.channel,
                    "message_ts": message,
                    "thread_ts": stored.json["thread_ts"],
                    "is_ephemeral": false,
                },
                "message": stored.json,
                "actions": [action],
            })
        };
        delivery::deliver(&self.workspace, Payload::Interaction(payload), 0).await;
    }

    async fn redeliver(&self, message: &str) {
        let events = self.workspace.lock().message(message).events.clone();
        delivery::deliver_events(&self.workspace, events, 1).await;
    }

    fn posts(&self) -> Vec<Posted> {
        let workspace = self.workspace.lock();
        workspace.messages.iter().filter(|stored| stored.json["user"] == AGENT).map(reader::posted).collect()
    }

    fn reactions(&self) -> Vec<String> {
        self.workspace.lock().reactions.iter().map(|(message, _)| message.clone()).collect()
    }

    fn rejections(&self) -> Vec<String> {
        self.workspace.lock().rejections.clone()
    }

    fn sockets(&self) -> usize {
        self.workspace.lock().sockets.count()
    }

    fn set_down(&self, down: bool) {
        let mut workspace = self.workspace.lock();
        workspace.down = down;
        if down {
            workspace.sockets.end_all(Command::GoSilent);
        }
    }

    fn close_sockets(&self) {
        self.workspace.lock().sockets.end_all(Command::Close);
    }

    async fn send_malformed(&self) {
        delivery::deliver_garbage(&self.workspace).await;
    }

    fn garble_next_greeting(&self) {
        self.workspace.lock().sockets.garble_next_greeting = true;
    }

    fn drop_next_reply(&self) {
        self.workspace.lock().drop_next_reply = true;
    }
}

/// What only Slack has.
impl Slack {
    /// Posts a message given in Slack's own form, without its `ts`.
    pub async fn post(&self, channel: &str, message: Value) -> String {
        let (id, events) = self.workspace.lock().store(channel, message);
        delivery::deliver_events(&self.workspace, events, 0).await;
        id
    }

    /// Adds the preview of a link, which Slack reports as a change.
    pub async fn unfurl(&self, message: &str, preview: Value) {
        let event = self.workspace.lock().change(message, |json| json["attachments"] = json!([preview]));
        delivery::deliver_events(&self.workspace, Vec::from_iter(event), 0).await;
    }

    /// A message as Slack stores it.
    pub fn stored(&self, message: &str) -> Value {
        self.workspace.lock().message(message).json.clone()
    }

    pub fn delete(&self, message: &str) {
        self.workspace.lock().messages.retain(|stored| stored.ts != message);
    }

    pub fn deactivate(&self, user: &str) {
        self.workspace.lock().users.get_mut(user).expect("no such user")["deleted"] = true.into();
    }

    pub fn remove_agent(&self, channel: &str) {
        let mut workspace = self.workspace.lock();
        let Channel { members } = workspace.channels.get_mut(channel).expect("no such channel");
        members.retain(|member| member != AGENT);
    }

    pub fn revoke_scope(&self, scope: &str) {
        self.workspace.lock().scopes.retain(|granted| *granted != scope);
    }

    /// Makes `files.info` give another address for a file.
    pub fn move_file(&self, file: &str, url: &str) {
        let mut workspace = self.workspace.lock();
        let info = &mut workspace.files.get_mut(file).expect("no such file").info;
        info["url_private"] = url.into();
        info["url_private_download"] = url.into();
    }

    /// Lets `calls` calls of a method through, and answers the next one with 429.
    pub fn throttle_after(&self, method: &str, calls: usize) {
        self.workspace.lock().throttles.insert(method.to_owned(), calls);
    }

    /// Sends `disconnect` on every socket, and leaves them open.
    pub fn give_notice(&self, reason: &str) {
        let frame = json!({"type": "disconnect", "reason": reason});
        self.workspace.lock().sockets.broadcast(&frame.to_string());
    }

    /// How many sockets were open after each opening and each closing.
    pub fn socket_counts(&self) -> Vec<usize> {
        self.workspace.lock().sockets.counts.clone()
    }

    /// How many events and presses the app has acknowledged.
    pub fn acknowledged(&self) -> usize {
        self.workspace.lock().acknowledged
    }
}
