//! From Block Kit to Markdown. Typed text is not escaped, because a model reads it and a command must match.

use serde_json::Value;

use super::mrkdwn::{self, Mentions};
use super::wire::Fields;

const DEEPEST_INDENT: u64 = 8;

pub(super) fn to_markdown(blocks: &[Value], mentions: &mut Mentions) -> String {
    paragraphs(blocks.iter().map(|each| block(each, mentions)))
}

pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.trim().is_empty()).collect();
    parts.iter().map(|part| part.trim_matches('\n')).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn quoted(text: &str) -> String {
    // A lone carriage return ends a line in Markdown too, and would end the quotation.
    let lines = text.lines().flat_map(|line| line.split('\r'));
    lines.map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn block(block: &Value, mentions: &mut Mentions) -> String {
    let elements = block.list("elements");
    match block.string("type") {
        "rich_text" => to_markdown(elements, mentions),
        "rich_text_section" => inlines(elements, mentions),
        "rich_text_quote" => quoted(&inlines(elements, mentions)),
        "rich_text_list" => list(block, mentions),
        "rich_text_preformatted" => {
            let code: String = elements.iter().map(|element| unstyled(element, mentions)).collect();
            mrkdwn::fenced(&code)
        }
        "table" => table(block.list("rows"), mentions),
        "header" => format!("## {}", text_object(&block["text"], mentions)),
        "divider" => "---".into(),
        "context" => elements.iter().map(|each| text_object(each, mentions)).collect::<Vec<_>>().join(" "),
        "image" => mrkdwn::link(block.string("alt_text"), block.string("image_url")),
        "actions" => paragraphs(elements.iter().map(link_button)),
        "section" => {
            let texts = [&block["text"]].into_iter().chain(block.list("fields"));
            paragraphs(
                texts.map(|each| text_object(each, mentions)).chain([link_button(&block["accessory"])]),
            )
        }
        "raw_number" if block["text"].is_null() => block["value"].to_string(),
        // `markdown`, a table's `raw_text`, and kinds yet to come.
        _ => block.string("text").to_owned(),
    }
}

fn text_object(object: &Value, mentions: &mut Mentions) -> String {
    match object.string("type") {
        "mrkdwn" => mrkdwn::to_markdown(object.string("text"), mentions),
        _ => mrkdwn::unescape(object.string("text")),
    }
}

/// An alert often has its dashboard's address only in a button.
fn link_button(element: &Value) -> String {
    element.first(&["url"]).map(|url| mrkdwn::link(element["text"].string("text"), url)).unwrap_or_default()
}

fn list(list: &Value, mentions: &mut Mentions) -> String {
    let number = |name: &str| list[name].as_u64().unwrap_or(0);
    let indent = "    ".repeat(number("indent").min(DEEPEST_INDENT) as usize);
    let items = list.list("elements").iter().zip(1..).map(|(item, position)| {
        let marker = match list.string("style") {
            "ordered" => format!("{}.", number("offset").saturating_add(position)),
            _ => "-".into(),
        };
        format!("{indent}{marker} {}", block(item, mentions).replace('\n', &format!("\n{indent}    ")))
    });
    let items = items.collect::<Vec<_>>().join("\n");
    if number("border") > 0 { quoted(&items) } else { items }
}

fn table(rows: &[Value], mentions: &mut Mentions) -> String {
    let mut lines = Vec::new();
    for row in rows.iter().filter_map(Value::as_array) {
        let cells = row.iter().map(|cell| block(cell, mentions).replace('|', "\\|").replace('\n', " "));
        lines.push(format!("| {} |", cells.collect::<Vec<_>>().join(" | ")));
        if lines.len() == 1 {
            lines.push(format!("|{}", " --- |".repeat(row.len())));
        }
    }
    lines.join("\n")
}

fn inlines(elements: &[Value], mentions: &mut Mentions) -> String {
    elements.iter().map(|element| inline(element, mentions)).collect()
}

fn inline(element: &Value, mentions: &mut Mentions) -> String {
    let text = unstyled(element, mentions);
    let style = &element["style"];
    // A styled mention must still read as `@` and the id.
    if text.trim().is_empty() || element.string("type") == "user" {
        return text;
    }
    // Markdown's marks do not work with white space just inside them.
    let (before, after) = (&text[..text.len() - text.trim_start().len()], &text[text.trim_end().len()..]);
    let mut core = text.trim().to_owned();
    if style.flag("code") {
        let ticks = mrkdwn::backticks_around(&core, 1);
        let pad = if ticks.len() > 1 { " " } else { "" };
        core = format!("{ticks}{pad}{core}{pad}{ticks}");
    }
    core = mrkdwn::link(&core, element.string("url"));
    for (name, mark) in [("italic", "_"), ("bold", "**"), ("strike", "~~")] {
        if style.flag(name) {
            core = format!("{mark}{core}{mark}");
        }
    }
    format!("{before}{core}{after}")
}

fn unstyled(element: &Value, mentions: &mut Mentions) -> String {
    match element.string("type") {
        "user" => mentions.add(element.string("user_id")),
        "usergroup" => format!("@{}", element.string("usergroup_id")),
        "broadcast" => format!("@{}", element.string("range")),
        "channel" => format!("#{}", element.string("channel_id")),
        "emoji" => format!(":{}:", element.string("name")),
        _ => element.first(&["text", "url", "fallback", "value"]).unwrap_or_default().to_owned(),
    }
}
