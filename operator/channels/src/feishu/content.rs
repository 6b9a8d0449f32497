//! Turns each type of message into Markdown and attachments.

use serde::Deserialize;
use serde_json::Value;
use superagent_domain::chat::Attachment;
use superagent_domain::text;

use super::id::{FileKey, MessageId, UserId};

const EVERYONE_KEY: &str = "@_all";
const FILE_NAME_CHARS: usize = 200;
/// Where a card's containers keep what they show, in reading order.
const CARD_CHILDREN: [&str; 10] =
    ["header", "title", "subtitle", "body", "text", "fields", "elements", "columns", "actions", "extra"];

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MessageType {
    Text,
    Post,
    Image,
    #[serde(alias = "media", alias = "audio")]
    File,
    Interactive,
    System,
    #[serde(other)]
    Other,
}

pub(super) struct Mention {
    /// What stands for it in the content, such as `@_user_1`.
    pub key: String,
    pub user: UserId,
}

#[derive(Default)]
pub(super) struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

impl Content {
    pub fn unreadable() -> Self {
        Self { text: "[a message that cannot be shown as text]".into(), ..Self::default() }
    }
}

/// `None` if `raw` is not what its type promises.
pub(super) fn read(
    message: &MessageId,
    kind: MessageType,
    raw: &str,
    mentions: &[Mention],
) -> Option<Content> {
    let json = || serde_json::from_str(raw).ok().filter(Value::is_object);
    let mut reader = Reader { message, mentions, attachments: Vec::new() };
    let text = match kind {
        MessageType::Text => resolve_keys(json()?["text"].as_str()?, mentions),
        MessageType::Post => reader.post(&json()?)?,
        MessageType::Image => reader.image(&json()?)?,
        MessageType::File => reader.file(&json()?)?,
        MessageType::Interactive => reader.card(&json()?),
        MessageType::System | MessageType::Other => return Some(Content::unreadable()),
    };
    Some(Content { text: text::storable(&text).into_owned(), attachments: reader.attachments })
}

/// One pass, taking the longest key, since `@_user_1` is the start of `@_user_10`.
fn resolve_keys(text: &str, mentions: &[Mention]) -> String {
    let (mut resolved, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find("@_") {
        resolved += &rest[..at];
        rest = &rest[at..];
        let starting_here =
            mentions.iter().filter(|mention| !mention.key.is_empty() && rest.starts_with(&mention.key));
        let (key, shown) = match starting_here.max_by_key(|mention| mention.key.len()) {
            Some(mention) => (mention.key.as_str(), format!("@{}", mention.user)),
            None if rest.starts_with(EVERYONE_KEY) => (EVERYONE_KEY, "@all".into()),
            None => ("@_", "@_".into()),
        };
        resolved += &shown;
        rest = &rest[key.len()..];
    }
    resolved + rest
}

/// A card's Markdown mentions someone as `<at id=ou_1></at>`.
fn resolve_tags(text: &str) -> String {
    let mut pieces = text.split("<at ");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |resolved, piece| {
        let mention = piece.split_once("</at>").and_then(|(tag, after)| {
            let (_, value) = tag.split_once('=')?;
            Some(format!("@{}{after}", value.split(['>', ' ']).next()?.trim_matches(['"', '\''])))
        });
        resolved + &mention.unwrap_or_else(|| format!("<at {piece}"))
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn styled(text: &str, style: &Value) -> String {
    let core = text.trim();
    let marks = [("bold", "**"), ("italic", "*"), ("lineThrough", "~~")].into_iter();
    let applied = marks.filter(|(name, _)| !core.is_empty() && items(style).any(|given| given == name));
    // Markdown takes no space just inside the marks.
    text.replacen(core, &applied.fold(core.to_owned(), |inner, (_, mark)| format!("{mark}{inner}{mark}")), 1)
}

fn fenced(code: &str, language: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{}\n{}\n{fence}", text::line(language, 40).to_lowercase(), code.trim_end_matches('\n'))
}

struct Reader<'a> {
    message: &'a MessageId,
    mentions: &'a [Mention],
    attachments: Vec<Attachment>,
}

impl Reader<'_> {
    fn post(&mut self, json: &Value) -> Option<String> {
        // As sent, a post is wrapped in its language. As received, it usually is not.
        let post = std::iter::once(json)
            .chain(json.as_object()?.values())
            .find(|post| post["content"].is_array())?;
        let title =
            post["title"].as_str().filter(|title| !title.is_empty()).map(|title| format!("# {title}"));
        let rows = items(&post["content"]).map(|row| self.row(row));
        Some(title.into_iter().chain(rows).collect::<Vec<_>>().join("\n"))
    }

    fn row(&mut self, row: &Value) -> String {
        let mut line = String::new();
        for element in items(row) {
            let shown = self.element(element).unwrap_or_default();
            if matches!(element["tag"].as_str(), Some("code_block" | "hr")) {
                line = format!("{line}\n{shown}\n");
            } else {
                line += &shown;
            }
        }
        line.trim_matches('\n').to_owned()
    }

    fn element(&mut self, element: &Value) -> Option<String> {
        let field = |name: &str| element[name].as_str();
        Some(match field("tag")? {
            "a" => format!("[{}]({})", field("text")?, field("href")?),
            "at" => match field("user_id")? {
                key if key.starts_with('@') => resolve_keys(key, self.mentions),
                user => format!("@{user}"),
            },
            "img" => self.image(element)?,
            "media" | "file" => self.file(element)?,
            "emotion" => format!(":{}:", field("emoji_type")?),
            "code_block" => fenced(field("text")?, field("language").unwrap_or_default()),
            "hr" => "***".into(),
            "md" => resolve_tags(&resolve_keys(field("text")?, self.mentions)),
            "button" => format!("[{}]", field("text")?),
            "note" => self.row(&element["elements"]),
            _ => styled(field("text")?, &element["style"]),
        })
    }

    fn image(&mut self, json: &Value) -> Option<String> {
        let name = format!("image-{}.png", self.attachments.len() + 1);
        self.attach(name, "image", &json["image_key"])
    }

    fn file(&mut self, json: &Value) -> Option<String> {
        let name = text::line(json["file_name"].as_str().unwrap_or("file"), FILE_NAME_CHARS);
        self.attach(name, "file", &json["file_key"])
    }

    /// Gives what stands for it in the text.
    fn attach(&mut self, name: String, kind: &str, key: &Value) -> Option<String> {
        let handle = format!("{}/{kind}/{}", self.message, FileKey::deserialize(key).ok()?);
        let shown = format!("[{name}]");
        self.attachments.push(Attachment { name, handle });
        Some(shown)
    }

    /// A card comes as it was written, or as rows like a post's, with the original perhaps in `user_dsl`.
    fn card(&mut self, json: &Value) -> String {
        let original = json["user_dsl"].as_str().and_then(|card| serde_json::from_str(card).ok());
        let mut lines = Vec::new();
        self.card_lines(original.as_ref().unwrap_or(json), &mut lines);
        // Feishu serves no file of a card.
        self.attachments.clear();
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    fn card_lines(&mut self, node: &Value, lines: &mut Vec<String>) {
        match node {
            Value::String(text) => lines.push(text.clone()),
            Value::Array(children) => {
                for child in children {
                    if child.is_array() {
                        lines.push(self.row(child));
                    } else {
                        self.card_lines(child, lines);
                    }
                }
            }
            Value::Object(_) => match (node["content"].as_str(), node["text"]["content"].as_str()) {
                (Some(content), _) => lines.push(resolve_tags(&resolve_keys(content, self.mentions))),
                (_, Some(label)) if node["tag"] == "button" => lines.push(format!("[{label}]")),
                _ => CARD_CHILDREN.iter().for_each(|child| self.card_lines(&node[child], lines)),
            },
            _ => {}
        }
    }
}
