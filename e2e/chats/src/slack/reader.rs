//! What a reader sees of a message, and whom it notifies. Where Slack's rules are unclear, it does notify.

use serde_json::Value;

use super::workspace::{Stored, items};
use crate::Posted;

const CROWDS: [&str; 3] = ["channel", "here", "everyone"];
const ALL: &str = "all";

pub(super) fn posted(stored: &Stored) -> Posted {
    let mut reader = Reader::default();
    let summary = reader.markup(string(&stored.json["text"]), stored.links_names);
    let blocks = items(&stored.json["blocks"]);
    let text = if blocks.is_empty() { summary } else { reader.lines(blocks) };
    let labels: Vec<_> =
        buttons(&stored.json).map(|button| string(&button["text"]["text"]).to_owned()).collect();
    for label in &labels {
        reader.markup(label, stored.links_names);
    }
    Posted {
        id: stored.ts.clone(),
        channel: stored.channel.clone(),
        thread: stored.root().to_owned(),
        text,
        notified: reader.notified,
        buttons: labels,
    }
}

pub(super) fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    let rows = items(&message["blocks"]).iter().filter(|block| block["type"] == "actions");
    rows.flat_map(|row| items(&row["elements"]))
}

#[derive(Default)]
struct Reader {
    notified: Vec<String>,
}

impl Reader {
    fn notify(&mut self, whom: &str) {
        if !self.notified.iter().any(|known| known == whom) {
            self.notified.push(whom.to_owned());
        }
    }

    fn lines(&mut self, blocks: &[Value]) -> String {
        let shown = blocks.iter().filter(|block| block["type"] != "actions");
        shown.map(|block| self.block(block)).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn block(&mut self, block: &Value) -> String {
        let text = &block["text"];
        match string(&block["type"]) {
            "rich_text" | "rich_text_list" => self.lines(items(&block["elements"])),
            "markdown" => self.markup(string(text), true),
            "section" if text["type"] == "mrkdwn" => {
                self.markup(string(&text["text"]), text["verbatim"] != true)
            }
            "section" => string(&text["text"]).to_owned(),
            _ => self.inlines(items(&block["elements"])),
        }
    }

    /// In rich text only elements notify. A mention is left out with the space that follows it.
    fn inlines(&mut self, elements: &[Value]) -> String {
        let (mut seen, mut after_mention) = (String::new(), false);
        for element in elements {
            let text = element["text"].as_str().or(element["url"].as_str());
            match (string(&element["type"]), text) {
                ("user", _) => self.notify(string(&element["user_id"])),
                ("broadcast" | "usergroup", _) => self.notify(ALL),
                (_, Some(text)) if after_mention => seen += text.strip_prefix(' ').unwrap_or(text),
                (_, text) => seen += text.unwrap_or_default(),
            }
            after_mention = text.is_none();
        }
        seen
    }

    /// With `links_names`, a bare `@here` notifies too.
    fn markup(&mut self, text: &str, links_names: bool) -> String {
        if links_names && CROWDS.iter().any(|crowd| text.contains(&format!("@{crowd}"))) {
            self.notify(ALL);
        }
        let (mut seen, mut rest) = (String::new(), text);
        while let Some((before, tail)) = rest.split_once('<')
            && let Some((token, after)) = tail.split_once('>')
        {
            seen += before;
            let (target, label) = token.split_once('|').unwrap_or((token, token));
            match target.split_at_checked(1) {
                Some(("@", user)) if user.starts_with(['U', 'W']) => self.notify(user),
                Some(("!", crowd)) if CROWDS.contains(&crowd) || crowd.starts_with("subteam^") => {
                    self.notify(ALL)
                }
                _ => seen += label,
            }
            rest = after;
        }
        (seen + rest).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_notify_is_seen() {
        let section = |verbatim| {
            let text = json!({"type": "mrkdwn", "text": "@here", "verbatim": verbatim});
            json!({"type": "section", "text": text})
        };
        let rich = |element| {
            let quote = json!({"type": "rich_text_quote", "elements": [element]});
            json!({"type": "rich_text", "elements": [quote]})
        };
        for (json, notified) in [
            (json!({"text": "<!subteam^S1|@ops> `<@U1>`"}), &[ALL, "U1"][..]),
            (json!({"text": "&lt;!channel&gt; @here"}), &[]),
            (json!({"text": "<!channel>", "blocks": [section(true)]}), &[ALL]),
            (json!({"blocks": [section(false)]}), &[ALL]),
            (json!({"blocks": [section(true)]}), &[]),
            (json!({"blocks": [{"type": "markdown", "text": "<@U1>"}]}), &["U1"]),
            (json!({"blocks": [rich(json!({"type": "broadcast", "range": "here"}))]}), &[ALL]),
            (json!({"blocks": [rich(json!({"type": "text", "text": "<!here>"}))]}), &[]),
        ] {
            let stored =
                Stored { channel: "C1".into(), ts: "1".into(), json, links_names: false, events: Vec::new() };
            assert_eq!(posted(&stored).notified, notified, "{}", stored.json);
        }
    }
}
