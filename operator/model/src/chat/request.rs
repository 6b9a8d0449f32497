use bytes::Bytes;
use serde_json::{Value, json};
use superagent_domain::config::Model;

use super::stream::ChatStream;
use crate::Tool;
use crate::decode::Decoder;
use crate::dialect::Dialect;
use crate::draft::{Draft, Format, NO_REPLY, Replay, Role, SafeCall};
use crate::message::{Fields, Part};

/// Google's stand-in for the signature of a call that Gemini did not make.
const UNSIGNED: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

pub(crate) struct ChatCompletions;

impl Format for ChatCompletions {
    fn settings(&self, model: &Model, dialect: Dialect) -> Fields {
        let mut settings = Fields::new();
        if !dialect.known_fields_only {
            settings.insert("stream_options".into(), json!({"include_usage": true}));
        }
        let (old, new) = ("max_tokens", "max_completion_tokens");
        let (usual, other) = if dialect.max_completion_tokens { (new, old) } else { (old, new) };
        // Servers reject a request that has both.
        if model.extra_body.get(other).is_none_or(Value::is_null) {
            settings.insert(usual.into(), model.max_output_tokens.into());
        }
        settings
    }

    fn begin(&self, draft: &mut Draft, system: &str, tools: &[Tool]) {
        if !tools.is_empty() {
            draft.key("tools").raw("[");
            for tool in tools {
                draft.element().raw(r#"{"type":"function","function":{"name":"#).json(tool.name);
                draft
                    .key("description")
                    .json(tool.description)
                    .key("parameters")
                    .json(&tool.parameters)
                    .raw("}}");
            }
            draft.raw("]");
        }
        draft.key("messages").raw("[");
        if !system.trim().is_empty() {
            message(draft, "system").json(system).raw("}");
        }
    }

    fn user(&self, draft: &mut Draft, text: &str) {
        // Many chat templates insist that roles alternate.
        if draft.last == Role::User {
            draft.reopen("}").extend_string(text).raw("}");
            return;
        }
        if draft.last == Role::Tool && draft.dialect.mistral_template {
            message(draft, "assistant").json("Noted.").raw("}");
        }
        message(draft, "user").json(text).raw("}");
    }

    fn image(&self, draft: &mut Draft, media_type: &str, base64: &str) {
        if draft.last == Role::Tool && draft.dialect.mistral_template {
            message(draft, "assistant").json("Noted.").raw("}");
        }
        let image = json!([{"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}}]);
        message(draft, "user").json(&image).raw("}");
    }

    fn assistant(&self, draft: &mut Draft, replay: &Replay<'_>) {
        content(message(draft, "assistant"), replay);
        let fields = (replay.own && !draft.dialect.known_fields_only).then_some(&replay.turn.fields);
        draft.fields(fields);
        if draft.dialect.always_reasoning && !has(fields, "reasoning_content") {
            draft.key("reasoning_content").json("");
        }
        if !replay.calls.is_empty() {
            draft.key("tool_calls").raw("[");
            replay.calls.iter().for_each(|call| tool_call(draft, call));
            draft.raw("]");
        }
        draft.raw("}");
    }

    fn result(&self, draft: &mut Draft, call_id: &str, content: &str, is_error: bool) {
        // The protocol has no flag for failure, so the text must say it.
        let says_so = content.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"));
        if is_error && !says_so {
            message(draft, "tool").json(&format!("Error: {content}"));
        } else {
            message(draft, "tool").json(content);
        }
        draft.key("tool_call_id").json(call_id).raw("}");
    }

    fn body(&self, draft: &Draft) -> Vec<Bytes> {
        vec![draft.shared(), Bytes::from_static(b"]}")]
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChatStream>::default()
    }
}

/// Opens a message, up to the value of its content.
fn message<'a>(draft: &'a mut Draft, role: &str) -> &'a mut Draft {
    draft.element().raw(r#"{"role":"#).json(role).key("content")
}

fn content(draft: &mut Draft, replay: &Replay<'_>) {
    let said = replay.turn.text();
    let text = match said.trim() {
        "" => replay.calls.is_empty().then_some(NO_REPLY),
        _ => Some(said.as_str()),
    };
    let mut chunks: Vec<Value> = Vec::new();
    for part in &replay.turn.parts {
        if let (true, Part::Block(block)) = (replay.own, part) {
            chunks.push(block.clone().into());
        }
    }
    if chunks.is_empty() {
        draft.json(&text);
    } else {
        chunks.extend(text.map(|text| json!({"type": "text", "text": text})));
        draft.json(&chunks);
    }
}

fn tool_call(draft: &mut Draft, call: &SafeCall<'_>) {
    let first = draft.is_list_empty();
    draft.element().raw(r#"{"id":"#).json(&call.id).raw(r#","type":"function","function":{"name":"#);
    draft.json(&call.name).key("arguments").json(&call.arguments).raw("}").fields(call.extra);
    if first && draft.dialect.signed_calls && !has(call.extra, "extra_content") {
        draft.key("extra_content").raw(UNSIGNED);
    }
    draft.raw("}");
}

fn has(fields: Option<&Fields>, key: &str) -> bool {
    fields.is_some_and(|fields| fields.contains_key(key))
}
