use bytes::Bytes;
use serde_json::{Value, json};
use superagent_domain::config::Model;

use super::stream::AnthropicStream;
use crate::Tool;
use crate::decode::{Decoder, kind};
use crate::dialect::Dialect;
use crate::draft::{Draft, Format, NO_REPLY, Replay, Role};
use crate::message::{Fields, Part};

const BREAKPOINT: &str = r#","cache_control":{"type":"ephemeral"}"#;

/// A user message stays open in the draft, so that results and later text share it.
pub(crate) struct AnthropicMessages;

impl Format for AnthropicMessages {
    fn settings(&self, model: &Model, _: Dialect) -> Fields {
        Fields::from_iter([("max_tokens".into(), model.output_tokens().into())])
    }

    fn begin(&self, draft: &mut Draft, system: &str, tools: &[Tool]) {
        if !tools.is_empty() {
            draft.key("tools").raw("[");
            for Tool { name, description, parameters } in tools {
                draft.element().raw(r#"{"name":"#).json(name).key("description").json(description);
                draft.key("input_schema").json(parameters).raw("}");
            }
            draft.raw("]");
        }
        if !system.trim().is_empty() {
            // Sessions of one role share everything up to here.
            let breakpoint = if draft.dialect.caching { BREAKPOINT } else { "" };
            text_block(draft.key("system").raw("["), system).raw(breakpoint).raw("}]");
        }
        draft.key("messages").raw("[");
    }

    fn user(&self, draft: &mut Draft, text: &str) {
        text_block(user_message(draft), text).raw("}");
    }

    fn image(&self, draft: &mut Draft, media_type: &str, base64: &str) {
        let source = json!({"type": "base64", "media_type": media_type, "data": base64});
        user_message(draft).element().raw(r#"{"type":"image","source":"#).json(&source).raw("}");
    }

    fn assistant(&self, draft: &mut Draft, replay: &Replay<'_>) {
        draft.raw(r#"]},{"role":"assistant","content":["#);
        let mut calls = replay.calls.iter();
        // A message may be neither empty nor end in thinking.
        let mut needs_ending = true;
        for part in &replay.turn.parts {
            match part {
                Part::Text { text, extra } if !text.trim().is_empty() => {
                    text_block(draft, text).fields(replay.own.then_some(extra)).raw("}");
                    needs_ending = false;
                }
                Part::Call(_) if let Some(call) = calls.next() => {
                    draft
                        .element()
                        .raw(r#"{"type":"tool_use","id":"#)
                        .json(&call.id)
                        .key("name")
                        .json(&call.name);
                    draft.key("input").raw(&call.arguments).fields(call.extra).raw("}");
                    needs_ending = false;
                }
                Part::Block(block) if replay.own && is_replayable(block, replay, draft.dialect) => {
                    draft.element().json(block);
                    needs_ending = is_thinking(block);
                }
                _ => {}
            }
        }
        if needs_ending {
            text_block(draft, NO_REPLY).raw("}");
        }
        draft.raw("]}");
    }

    fn result(&self, draft: &mut Draft, call_id: &str, content: &str, is_error: bool) {
        user_message(draft).element().raw(r#"{"type":"tool_result","tool_use_id":"#).json(call_id);
        draft.key("content").json(content).raw(if is_error { r#","is_error":true}"# } else { "}" });
    }

    /// One breakpoint writes the cache at the end. Another reads it where the last request ended, since the
    /// server looks back only 20 blocks by itself.
    fn body(&self, draft: &Draft) -> Vec<Bytes> {
        let bytes = draft.shared();
        let block_ends =
            draft.previous_end.into_iter().chain([bytes.len()]).filter(|_| draft.dialect.caching);
        let (mut pieces, mut sent) = (Vec::new(), 0);
        for closing_brace in block_ends.map(|end| end - 1) {
            pieces.extend([bytes.slice(sent..closing_brace), Bytes::from_static(BREAKPOINT.as_bytes())]);
            sent = closing_brace;
        }
        pieces.extend([bytes.slice(sent..), Bytes::from_static(b"]}]}")]);
        pieces
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<AnthropicStream>::default()
    }
}

fn user_message(draft: &mut Draft) -> &mut Draft {
    match draft.last {
        Role::User | Role::Image | Role::Tool => draft,
        Role::System | Role::Assistant => draft.element().raw(r#"{"role":"user","content":["#),
    }
}

/// Leaves the block open for more fields.
fn text_block<'a>(draft: &'a mut Draft, text: &str) -> &'a mut Draft {
    draft.element().raw(r#"{"type":"text","text":"#).json(text)
}

fn is_thinking(block: &Fields) -> bool {
    matches!(kind(block), "thinking" | "redacted_thinking")
}

fn is_replayable(block: &Fields, replay: &Replay<'_>, dialect: Dialect) -> bool {
    match kind(block) {
        "thinking" if dialect.always_reasoning => true,
        // Thinking that was cut off never got its signature.
        "thinking" => {
            replay.in_place && block.get("signature").and_then(Value::as_str).is_some_and(|s| !s.is_empty())
        }
        "redacted_thinking" => replay.in_place,
        // A tool that the server runs itself needs its result in the same turn.
        "server_tool_use" | "mcp_tool_use" => {
            replay.turn.parts.iter().any(
                |part| matches!(part, Part::Block(result) if result.get("tool_use_id") == block.get("id")),
            )
        }
        _ => true,
    }
}
