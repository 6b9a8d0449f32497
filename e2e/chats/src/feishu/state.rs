//! All that the tenant remembers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::Value;

use super::rendering::Shown;
use super::sockets::Sockets;
use crate::Standing;

pub(super) const OWN_TENANT: &str = "2ed263bf32cf1651";
const OTHER_TENANT: &str = "736588c9260f175d";

pub(super) type Shared = Arc<Mutex<State>>;

pub(super) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(rand::random::<[u8; 16]>()))
}

pub(super) fn now_ms() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_millis()
}

#[derive(Clone)]
pub(super) struct App {
    pub id: String,
    pub open_id: String,
    pub secret: String,
    pub encrypt_key: String,
    pub verification_token: String,
}

impl Default for App {
    fn default() -> Self {
        Self {
            id: new_id("cli"),
            open_id: new_id("ou"),
            secret: new_id("secret"),
            encrypt_key: new_id("key"),
            verification_token: new_id("token"),
        }
    }
}

pub(super) struct Person {
    pub name: String,
    pub standing: Standing,
    /// Used only for a bot.
    pub app_id: String,
    /// The app may see them in the directory.
    pub in_range: bool,
    pub resigned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    P2p,
    Group,
    Topic,
}

pub(super) struct Room {
    pub mode: Mode,
    /// Without the agent.
    pub members: Vec<String>,
    pub has_agent: bool,
}

#[derive(Clone, Default)]
pub(super) struct Stored {
    pub id: String,
    pub chat: String,
    pub author: String,
    pub root: Option<String>,
    pub thread: Option<String>,
    pub created: u128,
    pub msg_type: String,
    pub content: Value,
    /// The first is `@_user_1`.
    pub mentions: Vec<String>,
    pub updated: bool,
    pub deleted: bool,
    /// Only for the agent's.
    pub shown: Option<Shown>,
    /// The events of its buttons.
    pub presses: Vec<Value>,
}

impl Stored {
    pub fn new(chat: &str, author: &str, msg_type: &str, content: &Value) -> Self {
        Self {
            id: new_id("om"),
            chat: chat.into(),
            author: author.into(),
            created: now_ms(),
            msg_type: msg_type.into(),
            content: content.clone(),
            ..Self::default()
        }
    }

    pub fn keyed_mentions(&self) -> impl Iterator<Item = (String, &String)> {
        self.mentions.iter().enumerate().map(|(index, user)| (format!("@_user_{}", index + 1), user))
    }
}

#[derive(Default)]
pub(super) struct State {
    pub app: App,
    pub token: Option<String>,
    pub token_requests: usize,
    pub revoked_scopes: Vec<String>,
    pub people: HashMap<String, Person>,
    pub chats: BTreeMap<String, Room>,
    /// Oldest first.
    pub messages: Vec<Stored>,
    pub files: HashMap<String, Vec<u8>>,
    /// The message that each has made.
    pub uuids: HashMap<String, String>,
    pub reactions: Vec<String>,
    pub rejections: Vec<String>,
    pub acknowledgements: Vec<u16>,
    pub webhook: Option<String>,
    pub sockets: Sockets,
    pub drop_next_reply: bool,
}

impl State {
    pub fn add_chat(&mut self, mode: Mode, members: &[&str]) -> String {
        assert!(members.iter().all(|&member| self.people.contains_key(member)), "no such person");
        let (id, members) = (new_id("oc"), members.iter().map(|&member| member.to_owned()).collect());
        self.chats.insert(id.clone(), Room { mode, members, has_agent: true });
        id
    }

    pub fn upload(&mut self, prefix: &str, bytes: &[u8]) -> String {
        let key = new_id(prefix);
        self.files.insert(key.clone(), bytes.into());
        key
    }

    pub fn message(&self, id: &str) -> Option<&Stored> {
        self.messages.iter().find(|message| message.id == id)
    }

    pub fn message_mut(&mut self, id: &str) -> &mut Stored {
        self.messages.iter_mut().find(|message| message.id == id).expect("the message exists")
    }

    /// A reply joins its parent's thread. It starts one only if `in_thread`, and is otherwise a quote.
    pub fn store(&mut self, mut message: Stored, parent: Option<&str>, in_thread: bool) -> String {
        if let Some(parent) = parent.map(|parent| self.message_mut(parent)) {
            assert_eq!(parent.chat, message.chat, "a reply stays in its chat");
            if in_thread {
                parent.thread.get_or_insert_with(|| new_id("omt"));
            }
            message.root = parent.root.clone().or_else(|| Some(parent.id.clone()));
            message.thread = parent.thread.clone();
        } else if self.chats[&message.chat].mode == Mode::Topic {
            message.thread = Some(new_id("omt"));
        }
        let id = message.id.clone();
        self.messages.push(message);
        id
    }

    /// `None` for a human.
    pub fn app_id_of(&self, user: &str) -> Option<&str> {
        match self.people.get(user) {
            Some(person) => (person.standing == Standing::Bot).then_some(&person.app_id),
            None => (user == self.app.open_id).then_some(&self.app.id),
        }
    }

    pub fn tenant_of(&self, user: &str) -> &'static str {
        match self.people.get(user).map(|person| person.standing) {
            Some(Standing::Guest | Standing::External) => OTHER_TENANT,
            _ => OWN_TENANT,
        }
    }

    pub fn name_of(&self, user: &str) -> &str {
        self.people.get(user).map_or("Superagent", |person| &person.name)
    }
}
