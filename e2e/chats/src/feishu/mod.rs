//! A Feishu tenant with the agent's custom app in it.

mod controls;
mod directory;
mod events;
mod gateway;
mod messages;
mod rendering;
mod sockets;
mod state;
mod webhook;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::state::{Mode, Person, Shared, Stored, new_id};
use crate::{Chat, Posted, Saying, Standing};

pub struct Feishu {
    state: Shared,
    address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Feishu {
    async fn announce(&self, message: &str) {
        let event = events::received(&self.state.lock(), message);
        events::deliver(&self.state, event.to_string().into()).await;
    }

    async fn post(&self, saying: &Saying<'_>, msg_type: &str, content: &Value, mentioned: &[&str]) -> String {
        let id = {
            let mut state = self.state.lock();
            assert!(
                state.chats[saying.channel].members.iter().any(|member| member == saying.author),
                "not a member"
            );
            let mentions = mentioned.iter().map(|&user| user.to_owned()).collect();
            let message =
                Stored { mentions, ..Stored::new(saying.channel, saying.author, msg_type, content) };
            state.store(message, saying.thread, true)
        };
        self.announce(&id).await;
        id
    }
}

impl Chat for Feishu {
    const KIND: &str = "feishu";

    async fn start(bind: SocketAddr) -> Self {
        let listener = TcpListener::bind(bind).expect("the address is free");
        listener.set_nonblocking(true).expect("the listener is open");
        let mut address = listener.local_addr().expect("the listener is open");
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let state = Shared::default();
        let routes = sockets::routes().fallback(gateway::handle).with_state(state.clone());
        let (stop, stopped) = oneshot::channel();
        // Its sockets end with its runtime, and a test that blocks its own does not stall it.
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                // Or each fragment after the first would wait for a delayed ACK.
                let listener = tokio::net::TcpListener::from_std(listener)?
                    .tap_io(|stream| drop(stream.set_nodelay(true)));
                tokio::select! {
                    ended = axum::serve(listener, routes).into_future() => ended,
                    _ = stopped => Ok(()),
                }
            })
        });
        Self { state, address, _stop: stop }
    }

    fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn secret(&self) -> Vec<(&'static str, String)> {
        let app = self.state.lock().app.clone();
        vec![
            ("appID", app.id),
            ("appSecret", app.secret),
            ("encryptKey", app.encrypt_key),
            ("verificationToken", app.verification_token),
        ]
    }

    async fn use_webhook(&self, url: &str) -> bool {
        let app = self.state.lock().app.clone();
        let verified = webhook::challenge(&app, url).await;
        if verified {
            self.state.lock().webhook = Some(url.to_owned());
        }
        verified
    }

    fn add_person(&self, name: &str, standing: Standing) -> String {
        let id = new_id("ou");
        let person =
            Person { name: name.into(), standing, app_id: new_id("cli"), in_range: true, resigned: false };
        self.state.lock().people.insert(id.clone(), person);
        id
    }

    fn add_channel(&self, members: &[&str]) -> String {
        self.state.lock().add_chat(Mode::Group, members)
    }

    fn direct_channel(&self, user: &str) -> String {
        let mut state = self.state.lock();
        let known = state.chats.iter().find(|(_, chat)| chat.mode == Mode::P2p && chat.members == [user]);
        known.map(|(id, _)| id.clone()).unwrap_or_else(|| state.add_chat(Mode::P2p, &[user]))
    }

    async fn say(&self, saying: Saying<'_>) -> String {
        let agent = self.agent();
        let (prefix, mentioned) = if saying.to_agent { ("@_user_1 ", vec![&*agent]) } else { ("", vec![]) };
        let id = self
            .post(&saying, "text", &json!({"text": format!("{prefix}{}", saying.text)}), &mentioned)
            .await;
        for (name, bytes) in saying.files {
            let is_image = [".png", ".jpg", ".jpeg", ".gif"].iter().any(|ending| name.ends_with(ending));
            let (msg_type, content) = if is_image {
                ("image", json!({"image_key": self.upload_image(bytes)}))
            } else {
                ("file", json!({"file_key": self.state.lock().upload("file_v3", bytes), "file_name": name}))
            };
            self.post(&Saying { thread: saying.thread.or(Some(&id)), ..saying }, msg_type, &content, &[])
                .await;
        }
        id
    }

    async fn edit(&self, message: &str, text: &str) -> bool {
        let mut state = self.state.lock();
        let message = state.message_mut(message);
        let prefix = if message.mentions.is_empty() { "" } else { "@_user_1 " };
        message.content = json!({"text": format!("{prefix}{text}")});
        message.updated = true;
        false
    }

    async fn press(&self, message: &str, user: &str, label: &str) {
        let event = events::pressed(&self.state.lock(), message, user, label);
        self.state.lock().message_mut(message).presses.push(event.clone());
        events::deliver(&self.state, event.to_string().into()).await;
    }

    async fn redeliver(&self, message: &str) {
        let stored = self.state.lock().message_mut(message).clone();
        if stored.author != self.agent() {
            self.announce(message).await;
        }
        for mut press in stored.presses {
            press["header"]["event_id"] = new_id("ev").into();
            events::deliver(&self.state, press.to_string().into()).await;
        }
    }

    fn posts(&self) -> Vec<Posted> {
        let state = self.state.lock();
        let posted = |message: &Stored| {
            let shown = message.shown.clone()?;
            Some(Posted {
                id: message.id.clone(),
                channel: message.chat.clone(),
                thread: message.root.clone().unwrap_or_default(),
                text: shown.text,
                notified: shown.notified,
                buttons: shown.buttons.into_iter().map(|(label, _)| label).collect(),
            })
        };
        state.messages.iter().filter(|message| !message.deleted).filter_map(posted).collect()
    }

    fn reactions(&self) -> Vec<String> {
        self.state.lock().reactions.clone()
    }

    fn rejections(&self) -> Vec<String> {
        self.state.lock().rejections.clone()
    }

    fn sockets(&self) -> usize {
        self.state.lock().sockets.alive().count()
    }

    fn set_down(&self, down: bool) {
        self.state.lock().sockets.set_down(down);
    }

    fn close_sockets(&self) {
        self.state.lock().sockets.close_all();
    }

    async fn send_malformed(&self) {
        if self.state.lock().webhook.is_some() {
            events::deliver(&self.state, b"{\"schema\": ".into()).await;
        } else {
            self.state.lock().sockets.garble_all();
        }
    }

    fn garble_next_greeting(&self) {
        self.state.lock().sockets.garble_next = true;
    }

    fn drop_next_reply(&self) {
        self.state.lock().drop_next_reply = true;
    }
}
