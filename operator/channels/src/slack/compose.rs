//! From a post to the messages that carry it. The same post always gives the same parts, which a retry
//! relies on.

use serde_json::{Map, Value, json};
use superagent_domain::chat::{Button, Post};
use superagent_domain::text;

use super::spans::{self, Container, Format, Span};
use super::wire::is_id;
use crate::ChannelError;

/// How the `action_id` of each of our buttons starts.
pub(super) const BUTTON_ACTION: &str = "superagent-says-";
/// Of JSON. Slack's limit for blocks is not documented, and messages are reported to fail from 11,000
/// characters of text.
const PART_BYTES: usize = 10_000;
/// The JSON around the elements of one container.
const CONTAINER_BYTES: usize = 50;
const SUMMARY_CHARS: usize = 300;
const MOST_BUTTONS: usize = 5;
const LABEL_CHARS: usize = 75;
const VALUE_CHARS: usize = 2000;

pub(super) struct Part {
    /// For notifications. It is mrkdwn.
    pub summary: String,
    pub blocks: Vec<Value>,
}

/// The first has the mention, and the last has the buttons.
pub(super) fn parts(post: &Post) -> Result<Vec<Part>, ChannelError> {
    // Only users can be mentioned, and any other id would fail the whole message.
    let mention = (post.mention.as_deref().map(str::to_ascii_uppercase))
        .filter(|user| is_id(user) && user.starts_with(['U', 'W']));
    let mut drafts = Drafts::default();
    if let Some(user) = &mention {
        drafts.current.add(Container::Section, json!({"type": "user", "user_id": user}));
        drafts.current.add(Container::Section, json!({"type": "text", "text": " "}));
    }
    spans::from_markdown(&text::storable(&post.text)).iter().for_each(|span| drafts.add(span));

    let drafts = drafts.full.into_iter().chain([drafts.current]);
    let mut parts: Vec<_> = drafts.filter(|draft| !draft.elements.is_empty()).map(Draft::finish).collect();
    if let (Some(user), Some(first)) = (mention, parts.first_mut()) {
        first.summary.insert_str(0, &format!("<@{user}> "));
    }
    let last = parts.last_mut().ok_or_else(|| ChannelError::Refused("the message is empty".into()))?;
    if !post.buttons.is_empty() {
        last.blocks.push(actions(&post.buttons)?);
    }
    Ok(parts)
}

#[derive(Default)]
struct Drafts {
    full: Vec<Draft>,
    current: Draft,
}

impl Drafts {
    fn add(&mut self, span: &Span) {
        let overhead = element("", &span.format).to_string().len() + CONTAINER_BYTES;
        let mut rest = span.text.as_str();
        while !rest.is_empty() {
            let room = PART_BYTES.saturating_sub(self.current.bytes + overhead);
            let (piece, after) = rest.split_at(cut(rest, room, self.current.text.is_empty()));
            if !piece.is_empty() {
                self.current.add(span.format.container, element(piece, &span.format));
                self.current.text += piece;
            }
            if !after.is_empty() {
                self.full.push(std::mem::take(&mut self.current));
            }
            rest = after;
        }
    }
}

/// How much of `text` to put in `room` bytes of JSON: whole lines or words, unless the part would stay empty.
fn cut(text: &str, room: usize, must_take_some: bool) -> usize {
    let mut used = 0;
    let overflows = |c: char| {
        used += match c {
            '\n' | '\t' | '\r' | '"' | '\\' => 2,
            ..' ' => 6,
            _ => c.len_utf8(),
        };
        used > room
    };
    let Some(end) = text.find(overflows) else { return text.len() };
    let boundary = ['\n', ' '].into_iter().find_map(|c| text[..end].rfind(c).filter(|at| *at >= end / 2));
    match boundary {
        Some(at) => at + 1,
        None if must_take_some => end,
        None => 0,
    }
}

#[derive(Default)]
struct Draft {
    elements: Vec<(Container, Value)>,
    text: String,
    bytes: usize,
}

impl Draft {
    fn add(&mut self, container: Container, element: Value) {
        if self.elements.last().is_none_or(|(last, _)| *last != container) {
            self.bytes += CONTAINER_BYTES;
        }
        self.bytes += element.to_string().len() + ",".len();
        self.elements.push((container, element));
    }

    fn finish(self) -> Part {
        let containers = self.elements.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let kind = match run[0].0 {
                Container::Section => "rich_text_section",
                Container::Quote => "rich_text_quote",
                Container::Code => "rich_text_preformatted",
            };
            json!({"type": kind, "elements": run.iter().map(|(_, element)| element).collect::<Vec<_>>()})
        });
        let summary = defused(&text::line(&self.text, SUMMARY_CHARS));
        Part {
            summary: summary.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            blocks: vec![json!({"type": "rich_text", "elements": containers.collect::<Vec<_>>()})],
        }
    }
}

fn element(text: &str, format: &Format) -> Value {
    let mut element = match &format.link {
        Some(url) => json!({"type": "link", "url": url, "text": text}),
        None => json!({"type": "text", "text": text}),
    };
    let styles =
        [("bold", format.bold), ("italic", format.italic), ("strike", format.strike), ("code", format.code)];
    let style: Map<_, _> =
        styles.iter().filter(|(_, on)| *on).map(|(name, _)| (name.to_string(), json!(true))).collect();
    if !style.is_empty() {
        element["style"] = style.into();
    }
    element
}

fn actions(buttons: &[Button]) -> Result<Value, ChannelError> {
    let fits = |button: &Button| {
        !text::line(&button.label, LABEL_CHARS).is_empty()
            && (1..=VALUE_CHARS).contains(&button.says.chars().count())
    };
    if buttons.len() > MOST_BUTTONS || !buttons.iter().all(fits) {
        return Err(ChannelError::Refused(format!(
            "a message takes up to {MOST_BUTTONS} buttons, each with a label and 1 to {VALUE_CHARS} characters to say"
        )));
    }
    let elements = buttons.iter().enumerate().map(|(position, button)| {
        json!({
            "type": "button",
            "action_id": format!("{BUTTON_ACTION}{position}"),
            "text": {"type": "plain_text", "text": text::line(&defused(&button.label), LABEL_CHARS)},
            "value": button.says,
        })
    });
    Ok(json!({"type": "actions", "elements": elements.collect::<Vec<_>>()}))
}

/// A zero-width space ends a mention, and nobody sees it.
fn defused(text: &str) -> String {
    text.replace('@', "@\u{200b}").replace("<!", "<\u{200b}!")
}
