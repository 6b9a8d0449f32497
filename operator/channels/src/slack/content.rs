//! What a message says, with its author's words kept apart from those of others.

use serde_json::Value;
use superagent_domain::chat::Attachment;
use superagent_domain::text;

use super::blocks::{self, paragraphs, quoted};
use super::mrkdwn::{self, Mentions};
use super::wire::Fields;

const FILE_NAME_CHARS: usize = 200;

pub(super) struct Content {
    pub own: String,
    /// What was forwarded or unfurled.
    quotations: Vec<String>,
    /// In the author's own words only: forwarding a mention addresses nobody.
    pub mentions: Vec<String>,
    pub files: Vec<Attachment>,
}

impl Content {
    pub fn of(message: &Value, by_bot: bool) -> Self {
        let mut mentions = Mentions::default();
        // Beside blocks, `text` is only a summary for notifications. A mention in it still counts.
        let summary = mrkdwn::to_markdown(message.string("text"), &mut mentions);
        let body = blocks::to_markdown(message.list("blocks"), &mut mentions);
        let mut own = vec![if body.is_empty() { summary } else { body }];
        let mut quotations = Vec::new();
        for attachment in message.list("attachments") {
            if is_authors_own(attachment, by_bot) {
                own.push(legacy_attachment(attachment, &mut mentions));
            } else {
                quotations.push(quoted(&legacy_attachment(attachment, &mut Mentions::default())));
            }
        }
        let holders = [message].into_iter().chain(message.list("attachments"));
        let files = holders.flat_map(|holder| holder.list("files")).filter_map(file).collect();
        Self { own: paragraphs(own), quotations, mentions: mentions.0, files }
    }

    pub fn markdown(&self) -> String {
        text::storable(&paragraphs([&self.own].into_iter().chain(&self.quotations).cloned())).into_owned()
    }
}

/// Bots write alerts as attachments. All that a person can write as one is a pasted table.
fn is_authors_own(attachment: &Value, by_bot: bool) -> bool {
    let borrowed = ["is_share", "is_msg_unfurl", "is_app_unfurl"].iter().any(|name| attachment.flag(name))
        || attachment.first(&["from_url", "original_url", "app_unfurl_url"]).is_some();
    let is_table = matches!(attachment.list("blocks"), [block] if block.string("type") == "table");
    !borrowed && (by_bot || is_table)
}

fn legacy_attachment(attachment: &Value, mentions: &mut Mentions) -> String {
    let mut convert = |holder: &Value, name: &str| mrkdwn::to_markdown(holder.string(name), mentions);
    let mut parts = vec![
        convert(attachment, "pretext"),
        convert(attachment, "author_name"),
        mrkdwn::link(&convert(attachment, "title"), attachment.string("title_link")),
        convert(attachment, "text"),
    ];
    let fields = attachment.list("fields").iter().map(|field| match convert(field, "title") {
        title if title.is_empty() => convert(field, "value"),
        title => format!("**{title}**: {}", convert(field, "value")),
    });
    parts.push(fields.collect::<Vec<_>>().join("\n"));
    let footer = convert(attachment, "footer");
    parts.push(blocks::to_markdown(attachment.list("blocks"), mentions));
    if attachment.string("text").is_empty() {
        let forwarded = attachment.list("message_blocks").iter();
        parts.extend(forwarded.map(|shared| blocks::to_markdown(shared["message"].list("blocks"), mentions)));
    }
    if parts.iter().all(String::is_empty) {
        parts.push(mrkdwn::to_markdown(attachment.string("fallback"), mentions));
    }
    paragraphs(parts.into_iter().chain([footer]))
}

fn file(file: &Value) -> Option<Attachment> {
    let id = file.id("id").filter(|_| file.string("mode") != "tombstone")?;
    let name = text::line(file.first(&["name", "title"]).unwrap_or(id), FILE_NAME_CHARS);
    Some(Attachment { name, handle: id.to_owned() })
}
