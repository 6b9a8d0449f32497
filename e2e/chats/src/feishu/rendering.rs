//! What Feishu makes of a bot's message: whether it is valid, what it shows and whom it notifies.
//!
//! Where the service's rules are unknown, this takes the worse case: a mention counts in code and in labels too.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::gateway::{Refusal, refused, violation};

const MOST_TABLES: usize = 4;
const LONGEST_LABEL: usize = 100;

#[derive(Clone, Default)]
pub(super) struct Shown {
    pub text: String,
    pub notified: Vec<String>,
    /// Labels, and the values that a press sends.
    pub buttons: Vec<(String, Value)>,
}

pub(super) fn show(msg_type: &str, content: &Value) -> Result<Shown, Refusal> {
    let mut shown = Shown::default();
    let lines = match msg_type {
        "text" => vec![shown.markup(string(&content["text"])?)],
        "post" => shown.post(content)?,
        "interactive" => shown.card(content)?,
        _ => return Err(violation(230001, "invalid msg_type")),
    };
    shown.text = lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    Ok(shown)
}

/// How a card of the second schema reads to one who did not ask for it as written.
pub(super) fn without_card(content: &Value) -> Value {
    if content["schema"] != "2.0" {
        return content.clone();
    }
    json!({"title": null, "elements": [[{"tag": "text", "text": "请升级至最新版本客户端，以查看内容"}]]})
}

/// Feishu leaves out what does not apply.
pub(super) fn drop_empty_fields(object: &mut Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
}

fn string(value: &Value) -> Result<&str, Refusal> {
    value.as_str().ok_or_else(|| violation(230001, "invalid message content: a string is missing"))
}

fn list(value: &Value) -> Result<&Vec<Value>, Refusal> {
    value.as_array().ok_or_else(|| violation(230001, "invalid message content: a list is missing"))
}

fn bad_card(why: &str) -> Refusal {
    violation(230099, &format!("Failed to create card content: {why}"))
}

fn is_element_id(id: &str) -> bool {
    id.len() <= 20
        && id.starts_with(|c: char| c.is_ascii_alphabetic())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A card shows only uploaded images, and only a few tables.
fn check_markdown(text: &str) -> Result<&str, Refusal> {
    let is_rule =
        |line: &&str| line.contains('|') && line.contains("--") && line.chars().all(|c| "|-: ".contains(c));
    let foreign_image = |rest: &str| rest.split_once("](").is_some_and(|(_, key)| !key.starts_with("img_"));
    if text.lines().filter(is_rule).count() > MOST_TABLES || text.split("![").skip(1).any(foreign_image) {
        return Err(refused(230099, "Failed to create card content: invalid image key, or too many tables"));
    }
    Ok(text)
}

impl Shown {
    fn post(&mut self, content: &Value) -> Result<Vec<String>, Refusal> {
        let mut lines = Vec::new();
        for row in list(&content.get("zh_cn").unwrap_or(&content["en_us"])["content"])? {
            let mut line = String::new();
            for element in list(row)? {
                match string(&element["tag"])? {
                    "at" => self.notify(string(&element["user_id"])?),
                    "text" | "md" | "a" | "code_block" => line += &self.markup(string(&element["text"])?),
                    _ => return Err(violation(230001, "invalid message content: unknown tag")),
                }
            }
            lines.push(line);
        }
        Ok(lines)
    }

    fn card(&mut self, card: &Value) -> Result<Vec<String>, Refusal> {
        if card["schema"] != "2.0" {
            return Err(bad_card("this stand-in knows only schema 2.0"));
        }
        self.markup(card["config"]["summary"]["content"].as_str().unwrap_or_default());
        let (mut lines, mut ids) = (Vec::new(), HashSet::new());
        for element in list(&card["body"]["elements"])? {
            if element["element_id"].as_str().is_some_and(|id| !is_element_id(id) || !ids.insert(id)) {
                return Err(bad_card("invalid element_id"));
            }
            match string(&element["tag"])? {
                "markdown" => lines.push(self.markup(check_markdown(string(&element["content"])?)?)),
                "div" => lines.push(self.markup(string(&element["text"]["content"])?)),
                "button" => self.button(element)?,
                _ => return Err(bad_card("unsupported tag")),
            }
        }
        Ok(lines)
    }

    fn button(&mut self, button: &Value) -> Result<(), Refusal> {
        let label = string(&button["text"]["content"])?;
        if button["text"]["tag"] != "plain_text" || label.chars().count() > LONGEST_LABEL {
            return Err(bad_card("invalid button text"));
        }
        let callback = list(&button["behaviors"])?.iter().find(|behavior| behavior["type"] == "callback");
        let value = callback.map(|callback| &callback["value"]).filter(|value| value.is_object());
        let button = (self.markup(label), value.ok_or_else(|| bad_card("invalid callback"))?.clone());
        self.buttons.push(button);
        Ok(())
    }

    /// Notes the mentions, and gives what can be seen of the rest.
    fn markup(&mut self, text: &str) -> String {
        if text.contains("@_all") {
            self.notify("all");
        }
        let (mut visible, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('<') {
            visible += before;
            let tag = after.split_once('>').and_then(|(tag, tail)| {
                let (name, attributes) = tag.trim_start().split_once(char::is_whitespace)?;
                name.eq_ignore_ascii_case("at").then_some((attributes, tail))
            });
            let Some((attributes, tail)) = tag else {
                visible.push('<');
                rest = after;
                continue;
            };
            let (_, users) = attributes.split_once('=').unwrap_or_default();
            for user in users.split_whitespace().next().unwrap_or_default().split(',') {
                self.notify(user.trim_matches(['"', '\'', '/']));
            }
            rest = tail.split_once("</at>").map_or(tail, |(_, tail)| tail);
        }
        (visible + rest).replace('\u{200b}', "")
    }

    fn notify(&mut self, user: &str) {
        if !self.notified.iter().any(|known| known == user) {
            self.notified.push(user.to_owned());
        }
    }
}
