//! People, channels and messages, and the events that messages cause.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::sockets::Sockets;
use crate::{Saying, Standing};

pub(super) const TEAM: &str = "T0WORKSPACE";
pub(super) const APP: &str = "A0SUPERAGENT";
pub(super) const AGENT: &str = "U0SUPERAGENT";
pub(super) const AGENT_BOT: &str = "B0SUPERAGENT";
const OTHER_TEAM: &str = "T0ELSEWHERE";
/// The app has only what the shipped manifest asks for, so the tests prove that to be enough.
const MANIFEST: &str = include_str!("../../../../docs/slack-manifest.yaml");

pub(super) type Shared = Arc<Mutex<Workspace>>;

#[derive(Default)]
pub(super) struct Workspace {
    pub url: String,
    pub bot_token: String,
    pub app_token: String,
    pub signing_secret: String,
    pub scopes: Vec<&'static str>,
    subscriptions: Vec<&'static str>,
    pub webhook: Option<String>,
    pub sockets: Sockets,

    pub users: BTreeMap<String, Value>,
    pub channels: BTreeMap<String, Channel>,
    pub messages: Vec<Stored>,
    pub files: HashMap<String, File>,
    /// Messages and emoji.
    pub reactions: Vec<(String, String)>,
    pub rejections: Vec<String>,
    pub acknowledged: usize,

    pub down: bool,
    pub drop_next_reply: bool,
    /// For a method, how many calls pass before one is throttled.
    pub throttles: HashMap<String, usize>,
    last_id: u32,
    last_micros: u128,
}

pub(super) struct Channel {
    pub members: Vec<String>,
}

impl Channel {
    pub fn has(&self, user: &str) -> bool {
        self.members.iter().any(|member| member == user)
    }
}

pub(super) struct Stored {
    pub channel: String,
    pub ts: String,
    pub json: Value,
    /// It was posted with `link_names` or `parse=full`.
    pub links_names: bool,
    pub events: Vec<Value>,
}

impl Stored {
    pub fn root(&self) -> &str {
        self.json["thread_ts"].as_str().unwrap_or(&self.ts)
    }
}

pub(super) struct File {
    pub info: Value,
    pub content: Vec<u8>,
}

impl Workspace {
    pub fn new(url: String) -> Self {
        let items = MANIFEST.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
        let (scopes, subscriptions) = items.partition(|item| item.contains(':'));
        let agent = json!({
            "id": AGENT, "team_id": TEAM, "name": "superagent", "is_bot": true, "profile": {"bot_id": AGENT_BOT},
        });
        Self {
            url,
            bot_token: format!("xoxb-{}", random_hex()),
            app_token: format!("xapp-{}", random_hex()),
            signing_secret: random_hex(),
            scopes,
            subscriptions,
            users: [(AGENT.to_owned(), agent)].into(),
            ..Self::default()
        }
    }

    fn next_id(&mut self, prefix: &str) -> String {
        self.last_id += 1;
        format!("{prefix}0A{:08X}", self.last_id)
    }

    pub fn next_ts(&mut self) -> String {
        self.last_micros = now().as_micros().max(self.last_micros + 1);
        format!("{}.{:06}", self.last_micros / 1_000_000, self.last_micros % 1_000_000)
    }

    pub fn add_person(&mut self, name: &str, standing: Standing) -> String {
        let id = self.next_id("U");
        let mut user = json!({
            "id": id,
            "team_id": if standing == Standing::External { OTHER_TEAM } else { TEAM },
            "name": name.to_lowercase(),
            "deleted": false,
            "is_bot": standing == Standing::Bot,
            "is_restricted": standing == Standing::Guest,
            "profile": {"display_name": "", "real_name": name},
        });
        if standing == Standing::Bot {
            user["profile"]["bot_id"] = self.next_id("B").into();
        }
        self.users.insert(id.clone(), user);
        id
    }

    pub fn add_channel(&mut self, prefix: char, members: &[&str]) -> String {
        assert!(members.iter().all(|member| self.users.contains_key(*member)), "no such user");
        let id = self.next_id(&prefix.to_string());
        let members = members.iter().chain(&[AGENT]).map(|member| member.to_string()).collect();
        self.channels.insert(id.clone(), Channel { members });
        id
    }

    pub fn message(&mut self, ts: &str) -> &mut Stored {
        self.messages.iter_mut().find(|stored| stored.ts == ts).expect("no such message")
    }

    /// A message as Slack's own client posts it.
    pub fn typed(&mut self, saying: Saying<'_>) -> Value {
        let author = self.users.get(saying.author).expect("no such user");
        let mut message = json!({"user": saying.author, "team": author["team_id"]});
        if author["is_bot"] == true {
            message["bot_id"] = author["profile"]["bot_id"].clone();
        }
        set_words(&mut message, saying.text, saying.to_agent);
        if let Some(root) = saying.thread {
            assert_eq!(self.message(root).channel, saying.channel, "the thread is in another channel");
            message["thread_ts"] = root.into();
        }
        if !saying.files.is_empty() {
            message["subtype"] = "file_share".into();
            message["files"] =
                saying.files.iter().map(|(name, content)| self.upload(name, content)).collect();
        }
        message
    }

    fn upload(&mut self, name: &str, content: &[u8]) -> Value {
        let id = self.next_id("F");
        let url = format!("{}/files-pri/{id}", self.url);
        let info = json!({
            "id": id, "name": name, "size": content.len(), "mode": "hosted", "is_external": false,
            "mimetype": "application/octet-stream", "url_private": url, "url_private_download": url,
        });
        self.files.insert(id, File { info: info.clone(), content: content.to_vec() });
        info
    }

    /// Gives the message's `ts` and its events.
    pub fn store(&mut self, channel: &str, mut message: Value) -> (String, Vec<Value>) {
        let ts = self.next_ts();
        message["type"] = "message".into();
        message["ts"] = ts.clone().into();
        let mut events = Vec::from_iter(self.app_mention(channel, &message));
        events.extend(self.envelope(channel, message.clone()));
        let stored = Stored {
            channel: channel.into(),
            ts: ts.clone(),
            json: message,
            links_names: false,
            events: events.clone(),
        };
        self.messages.push(stored);
        (ts, events)
    }

    pub fn edit(&mut self, ts: &str, text: &str) -> Vec<Value> {
        let mut events = Vec::from_iter(self.change(ts, |message| {
            set_words(message, text, mentions_agent(message));
            message["edited"] = json!({"user": message["user"], "ts": format!("{}.000000", now().as_secs())});
        }));
        let stored = self.message(ts);
        let (channel, message) = (stored.channel.clone(), stored.json.clone());
        events.extend(self.app_mention(&channel, &message));
        events
    }

    pub fn change(&mut self, ts: &str, change: impl FnOnce(&mut Value)) -> Option<Value> {
        let time = self.next_ts();
        let stored = self.message(ts);
        let (channel, previous) = (stored.channel.clone(), stored.json.clone());
        change(&mut stored.json);
        let event = json!({
            "type": "message", "subtype": "message_changed", "hidden": true, "ts": time,
            "message": stored.json, "previous_message": previous,
        });
        self.envelope(&channel, event)
    }

    fn app_mention(&mut self, channel: &str, message: &Value) -> Option<Value> {
        if channel.starts_with('D') || !mentions_agent(message) {
            return None;
        }
        let mut event = message.clone();
        event["type"] = "app_mention".into();
        if event["subtype"] == "file_share" {
            event.as_object_mut()?.remove("subtype");
        }
        self.envelope(channel, event)
    }

    /// `None` if the app would not hear of it.
    fn envelope(&mut self, channel: &str, mut event: Value) -> Option<Value> {
        let (channel_type, mut subscription) =
            if channel.starts_with('D') { ("im", "message.im") } else { ("channel", "message.channels") };
        if event["type"] == "message" {
            event["channel_type"] = channel_type.into();
        } else {
            subscription = "app_mention";
        }
        event["channel"] = channel.into();
        event["event_ts"] = event["ts"].clone();
        let heard = self.channels.get(channel).expect("no such channel").has(AGENT);
        (heard && self.subscriptions.contains(&subscription)).then(|| {
            json!({
                "type": "event_callback", "team_id": TEAM, "api_app_id": APP, "event": event,
                "event_id": self.next_id("Ev"), "event_time": now().as_secs(),
                "authorizations": [{"team_id": TEAM, "user_id": AGENT, "is_bot": true}],
            })
        })
    }
}

fn mentions_agent(message: &Value) -> bool {
    message["text"].as_str().is_some_and(|text| text.contains(&format!("<@{AGENT}>")))
}

fn set_words(message: &mut Value, typed: &str, to_agent: bool) {
    let escaped = typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let (text, elements) = if to_agent {
        let elements =
            json!([{"type": "user", "user_id": AGENT}, {"type": "text", "text": format!(" {typed}")}]);
        (format!("<@{AGENT}> {escaped}"), elements)
    } else {
        (escaped, json!([{"type": "text", "text": typed}]))
    };
    let section = json!({"type": "rich_text_section", "elements": elements});
    let block = json!({"type": "rich_text", "block_id": random_hex()[..5], "elements": [section]});
    message["blocks"] = if text.is_empty() { json!([]) } else { json!([block]) };
    message["text"] = text.into();
}

pub(super) fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970")
}

pub(super) fn random_hex() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
