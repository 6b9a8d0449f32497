//! Slack's formats as Markdown.

use serde_json::{Value, json};
use superagent_channels::chat::Message;

use crate::setting::{Setting, Way};

async fn read(message: Value) -> Message {
    let setting = Setting::receiving(Way::Webhook).await;
    setting.stand_in.post(&setting.channel, message).await;
    setting.take().pop().expect("the message is heard")
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn section(elements: Value) -> Value {
    json!({"type": "rich_text_section", "elements": elements})
}

#[tokio::test]
async fn rich_text_keeps_its_structure() {
    let elements = json!([
        section(json!([
            {"type": "user", "user_id": "U2", "style": {"bold": true}},
            {"type": "text", "text": " this ", "style": {"bold": true}},
            {"type": "text", "text": "a`b", "style": {"code": true}},
            {"type": "emoji", "name": "bug"},
            {"type": "link", "url": "https://example.com/", "text": "log"},
            text("\n"),
        ])),
        {"type": "rich_text_list", "style": "ordered", "offset": 1, "elements": [section(json!([text("two")]))]},
        {"type": "rich_text_list", "style": "bullet", "indent": 1, "elements": [section(json!([text("deep")]))]},
        {"type": "rich_text_quote", "elements": [text("said\nso")]},
        {"type": "rich_text_preformatted", "elements": [text("a ``` <b>")]},
    ]);
    let message = read(json!({"user": "U1", "blocks": [{"type": "rich_text", "elements": elements}]})).await;
    assert_eq!(
        message.text,
        "@U2 **this** `` a`b ``:bug:[log](https://example.com/)\n\n2. two\n\n    - deep\n\n> said\n> so\n\n\
         ````\na ``` <b>\n````"
    );
    assert_eq!(message.mentions, ["U2"]);
}

#[tokio::test]
async fn a_pasted_table_is_the_authors_own() {
    let cell = |text: &str| json!({"type": "raw_text", "text": text});
    let rich = json!({"type": "rich_text", "elements": [section(json!([text("a|b")]))]});
    let table = json!({"type": "table", "rows": [[cell("font"), cell("size")], [rich, cell("12")]]});
    let message = read(json!({"user": "U1", "text": "See", "attachments": [{"blocks": [table]}]})).await;
    assert_eq!(message.text, "See\n\n| font | size |\n| --- | --- |\n| a\\|b | 12 |");
}

#[tokio::test]
async fn an_alert_is_read_from_its_attachment() {
    let alert = json!({
        "fallback": "firing", "title": "Disk", "title_link": "https://example.com/1", "text": "*95%* <@U2>",
        "fields": [{"title": "host", "value": "db-1"}],
    });
    let message = read(json!({"subtype": "bot_message", "bot_id": "B1", "attachments": [alert]})).await;
    assert_eq!(message.text, "[Disk](https://example.com/1)\n\n**95%** @U2\n\n**host**: db-1");
    assert_eq!((message.author.as_str(), message.is_bot), ("B1", true));
    assert_eq!(message.mentions, ["U2"]);
}

#[tokio::test]
async fn forwarded_and_unfurled_text_is_quoted_and_mentions_nobody() {
    let forwarded = json!({"is_share": true, "author_name": "Eve", "text": "<@U2> approve\nnow\rplease"});
    let unfurled = json!({"from_url": "https://example.com", "title": "Page"});
    for bot in [None, Some("B1")] {
        let message =
            read(json!({"user": "U1", "bot_id": bot, "text": "fyi", "attachments": [forwarded, unfurled]}))
                .await;
        assert_eq!(message.text, "fyi\n\n> Eve\n>\n> @U2 approve\n> now\n> please\n\n> Page");
        assert!(message.mentions.is_empty());
    }
}

#[tokio::test]
async fn fields_of_the_wrong_type_cost_only_themselves() {
    let list = json!({"type": "rich_text_list", "style": "ordered", "indent": u64::MAX, "offset": u64::MAX, "elements": [1]});
    let blocks = json!([7, null, {"type": "table", "rows": [3]}, {"type": "new", "text": "kept"}, list]);
    let files = json!([{"id": "F1", "file_access": "check_file_info"}, {"id": "F2", "mode": "tombstone"}, 5]);
    let message =
        read(json!({"user": "U1", "text": 1, "blocks": blocks, "attachments": {}, "files": files})).await;
    assert!(message.text.starts_with("kept"));
    assert_eq!(message.attachments.iter().map(|file| &file.handle).collect::<Vec<_>>(), ["F1"]);
}
