//! The agent's messages. Each is a card, since only a card has buttons and a place for a hidden marker.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use superagent_domain::chat::Button;
use superagent_domain::{OutboxId, text};

use super::id::{self, ChatId, MessageId, UserId};
use super::split::split;

/// A zero-width space. It ends a mention, and nobody sees it.
const BREAK: char = '\u{200b}';
const LABEL_CHARS: usize = 90;
const SUMMARY_CHARS: usize = 80;

/// Comes back with a press, whose event tells neither the thread nor the kind of chat.
#[derive(Serialize, Deserialize)]
pub(super) struct ButtonValue {
    pub says: String,
    pub chat: ChatId,
    pub root: MessageId,
    pub direct: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Markdown,
    /// For Markdown that a card cannot hold, such as an image from the web or too many tables.
    Plain,
}

/// One message of a post.
pub(super) struct Part {
    /// Its `uuid`, and the `element_id` by which it is found once Feishu has forgotten that.
    pub marker: String,
    text: String,
    pub mention: Option<UserId>,
    pub buttons: Vec<Value>,
}

pub(super) fn parts(id: &OutboxId, text: &str) -> Vec<Part> {
    let part = |(index, text)| {
        // An element_id starts with a letter, and has at most 20 characters.
        let marker = format!("s{}", id::fingerprint(&format!("{id}/{index}")));
        Part { marker, text, mention: None, buttons: Vec::new() }
    };
    split(&inert(text)).into_iter().enumerate().map(part).collect()
}

pub(super) fn button(button: &Button, chat: &ChatId, root: &MessageId, direct: bool) -> Value {
    let value = ButtonValue { says: button.says.clone(), chat: chat.clone(), root: root.clone(), direct };
    json!({
        "tag": "button",
        "text": {"tag": "plain_text", "content": inert(&text::line(&button.label, LABEL_CHARS))},
        "behaviors": [{"type": "callback", "value": value}],
    })
}

impl Part {
    pub fn card(&self, format: Format) -> String {
        // In an element of its own, where no markup of the text can swallow it.
        let mention = self
            .mention
            .iter()
            .map(|user| json!({"tag": "markdown", "content": format!("<at id={user}></at>")}));
        let text = match format {
            Format::Markdown => json!({"tag": "markdown", "element_id": self.marker, "content": self.text}),
            Format::Plain => {
                json!({"tag": "div", "element_id": self.marker, "text": {"tag": "plain_text", "content": self.text}})
            }
        };
        let elements: Vec<Value> = mention.chain([text]).chain(self.buttons.iter().cloned()).collect();
        let summary = inert(&text::line(&self.text, SUMMARY_CHARS));
        let config = json!({"enable_forward": self.buttons.is_empty(), "summary": {"content": summary}});
        json!({"schema": "2.0", "config": config, "body": {"elements": elements}}).to_string()
    }

    /// Whether `card` is this part. A text that only quotes the marker is not.
    pub fn is(&self, card: &Value) -> bool {
        let mut elements = card["body"]["elements"].as_array().into_iter().flatten();
        elements.any(|element| element["element_id"] == self.marker)
    }
}

/// Breaks every mention, in code too: Feishu's idea of where code ends need not be ours.
fn inert(text: &str) -> String {
    let text = text::storable(text);
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        safe.push(c);
        let rest = &text[at + c.len_utf8()..];
        let is_mention = match c {
            '<' => names_at_tag(rest.trim_start()),
            '@' => rest.starts_with("_all") || rest.starts_with("_user_"),
            _ => false,
        };
        if is_mention {
            safe.push(BREAK);
        }
    }
    safe
}

/// `#include <atomic>` must survive being copied.
fn names_at_tag(tag: &str) -> bool {
    tag.split_at_checked(2).is_some_and(|(name, rest)| {
        name.eq_ignore_ascii_case("at") && !rest.starts_with(|c: char| c.is_ascii_alphanumeric())
    })
}
