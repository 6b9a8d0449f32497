use std::ops::Deref;

use serde_json::{Value, json};
use superagent_domain::Problem;
use superagent_in_process::{Bed, LOOPBACK, REPOSITORY, until};
use superagent_store::Worker;
use superagent_test_chats::{Chat, Posted, Saying, Standing};
use superagent_test_models::Prompt;

/// A Router with one repository and one channel, in which Ann and Ben are full members.
pub struct Room<C> {
    pub bed: Bed,
    pub chat: C,
    pub channel: String,
    pub ann: String,
    pub ben: String,
    pub guest: String,
    /// Another app.
    pub rival: String,
    receive: &'static str,
}

impl<C> Deref for Room<C> {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.bed
    }
}

impl<C: Chat> Room<C> {
    pub async fn start() -> Self {
        Self::receiving("Socket").await
    }

    pub async fn receiving(receive: &'static str) -> Self {
        let (mut bed, chat) = (Bed::start().await, C::start(LOOPBACK).await);
        let people = [
            ("Ann", Standing::Member),
            ("Ben", Standing::Member),
            ("Gus", Standing::Guest),
            ("Rival", Standing::Bot),
        ];
        let [ann, ben, guest, rival] = people.map(|(name, standing)| chat.add_person(name, standing));
        let channel = chat.add_channel(&[&ann, &ben, &guest, &rival]);
        bed.more_keys = chat.secret();
        let room = Self { bed, chat, channel, ann, ben, guest, rival, receive };
        room.edit(|_| {}).await;
        if receive == "Webhook" {
            assert!(
                room.chat
                    .use_webhook(&format!("http://{}/hooks/team/shop/chat", room.operator.address))
                    .await
            );
        }
        room.is_well().await;
        room
    }

    /// The chat is the second source.
    pub async fn edit(&self, edit: impl FnOnce(&mut Value)) {
        let connection = json!({"apiURL": self.chat.url(), "secretRef": {"name": "keys"}});
        let source = json!({"name": "chat", C::KIND: {"connection": connection, "receive": self.receive, "channels": [self.channel]}});
        self.configure(|spec| {
            spec["sources"][0]["github"]["repositories"] = json!([REPOSITORY]);
            spec["sources"].as_array_mut().unwrap().push(source);
            edit(spec);
        })
        .await;
    }

    /// What the Router's condition would say of the chat.
    pub async fn problem(&self) -> Option<Problem> {
        let health = self.store().router_health(&self.router).await.unwrap();
        superagent_cluster::source_statuses(&self.configs.get(&self.router).unwrap(), &health.sources)
            .pop()
            .unwrap()
            .1
    }

    pub async fn is_well(&self) {
        until("the chat is well", async || self.problem().await.is_none().then_some(())).await;
    }

    pub fn by<'a>(&'a self, author: &'a str, text: &'a str) -> Saying<'a> {
        Saying { channel: &self.channel, author, text, ..Saying::default() }
    }

    /// Starts a thread that mentions the agent.
    pub async fn ask(&self, author: &str, text: &str) -> String {
        self.chat.say(Saying { to_agent: true, ..self.by(author, text) }).await
    }

    pub async fn reply(&self, thread: &str, author: &str, text: &str) -> String {
        self.chat.say(Saying { thread: Some(thread), ..self.by(author, text) }).await
    }

    pub async fn whisper(&self, author: &str, text: &str) -> String {
        self.chat.say(Saying { channel: &self.chat.direct_channel(author), ..self.by(author, text) }).await
    }

    /// Ann's thread, its Worker and that one's first request.
    pub async fn taken(&self) -> (String, Worker, Prompt) {
        let thread = self.ask(&self.ann, "fix the checkout").await;
        self.model.router().await.dispatch("Fix checkout");
        let (worker, prompt) = self.first_turn().await;
        (thread, worker, prompt)
    }

    /// Waits for the agent to say `text` in a thread.
    pub async fn hears(&self, thread: &str, text: &str) -> Posted {
        until(&format!("the agent says {text}"), async || {
            // A chat that is rate-limited is tried again only after an attempt's deadline.
            sqlx::query("update outbox set due_at = now() where outcome is not null and state = 'pending'")
                .execute(&self.sql)
                .await
                .unwrap();
            self.chat.posts().into_iter().find(|post| post.thread == thread && post.text.contains(text))
        })
        .await
    }
}

impl<C> Drop for Room<C> {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.model.server.rejections().is_empty(),
            "{:?}",
            self.model.server.rejections()
        );
    }
}
