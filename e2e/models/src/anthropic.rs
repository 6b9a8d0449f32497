//! Anthropic Messages, with thinking that is signed and bound to all that precedes it.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::answer::{Ending, Tokens, Turn, pieces};
use crate::rules::{
    Api, Calls, Verdict, ends_with_input, filled, is_plain, list, offer, require, seal, string,
};
use crate::{Protocol, Request, Said};

const VERSIONS: [&str; 2] = ["2023-06-01", "2026-10-21"];
const BREAKPOINTS: usize = 4;

#[derive(Default)]
pub(crate) struct Anthropic {
    /// Of the model, tools, system prompt and the messages read so far.
    prefix: DefaultHasher,
    calls: Calls,
    breakpoints: usize,
}

impl Api for Anthropic {
    const PROTOCOL: Protocol = Protocol::AnthropicMessages;

    fn key(headers: &HeaderMap) -> Option<&str> {
        headers.get("x-api-key")?.to_str().ok()
    }

    fn read(headers: &HeaderMap, mut body: Value, request: &mut Request) -> Verdict<Self> {
        let version = headers.get("anthropic-version").ok_or("anthropic-version: header is required")?;
        require!(
            VERSIONS.iter().any(|known| version == known),
            "anthropic-version: {version:?} is not valid"
        );
        require!(body["max_tokens"].as_u64() > Some(0), "max_tokens: Field required");
        for foreign in ["stream_options", "max_completion_tokens"] {
            require!(body.get(foreign).is_none(), "{foreign}: Extra inputs are not permitted");
        }
        for tool in list(&body, "tools")? {
            offer(request, tool, "input_schema")?;
        }

        let mut reader = Self::default();
        let system = reader.blocks(body["system"].take())?;
        request.system = system.iter().map(|block| filled(string(block, "text")?)).collect::<Verdict<_>>()?;
        (&request.model, &body["tools"], system).hash(&mut reader.prefix);
        let Value::Array(messages) = body["messages"].take() else {
            return Err("messages: Field required".into());
        };
        for (at, message) in messages.into_iter().enumerate() {
            reader.message(message, &mut request.messages).map_err(|why| format!("messages.{at}: {why}"))?;
        }
        reader.calls.all_answered()?;
        require!(reader.breakpoints <= BREAKPOINTS, "at most {BREAKPOINTS} blocks may have cache_control");
        ends_with_input(request)?;
        Ok(reader)
    }

    fn stream(&self, request: &Request, turn: &Turn, serial: u64) -> Vec<String> {
        let deltas = |kind: &str, key: &str, text: &str| -> Vec<Value> {
            pieces(text).map(|piece| json!({"type": kind, key: piece})).collect()
        };
        let thought = format!("Thought {serial}.");
        let mut thinking = deltas("thinking_delta", "thinking", &thought);
        thinking.push(json!({"type": "signature_delta", "signature": self.signature(&thought)}));
        let mut blocks = vec![(json!({"type": "thinking", "thinking": "", "signature": ""}), thinking)];
        if !turn.text.is_empty() {
            blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &turn.text)));
        }
        for (index, (name, input)) in turn.calls.iter().enumerate() {
            let id = format!("{}{serial}_{index}", self.id_prefix());
            let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            blocks.push((start, deltas("input_json_delta", "partial_json", input)));
        }
        let stop_reason = match turn.ending {
            Ending::Natural if turn.calls.is_empty() => "end_turn",
            Ending::Natural => "tool_use",
            Ending::Truncated => "max_tokens",
            Ending::Refused => "refusal",
        };

        let Tokens { input, cached, output } = turn.tokens(request.bytes);
        let message = json!({
            "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": request.model,
            "content": [], "usage": {"input_tokens": input, "cache_read_input_tokens": cached, "output_tokens": 1},
        });
        let mut events = vec![event("message_start", json!({"message": message})), event("ping", json!({}))];
        for (index, (start, deltas)) in blocks.into_iter().enumerate() {
            events.push(event("content_block_start", json!({"index": index, "content_block": start})));
            for delta in deltas {
                events.push(event("content_block_delta", json!({"index": index, "delta": delta})));
            }
            events.push(event("content_block_stop", json!({"index": index})));
        }
        let ending = json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": output}});
        events.extend([event("message_delta", ending), event("message_stop", json!({}))]);
        events
    }

    fn error(status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn overflow(tokens: u64, limit: u64) -> String {
        format!("prompt is too long: {tokens} tokens > {limit} maximum")
    }
}

impl Anthropic {
    /// Content as blocks, without the breakpoints, which may move from one request to the next.
    fn blocks(&mut self, content: Value) -> Verdict<Vec<Value>> {
        let mut blocks = match content {
            Value::Null => Vec::new(),
            Value::String(text) => vec![json!({"type": "text", "text": text})],
            Value::Array(blocks) => blocks,
            _ => return Err("content must be a string or a list".into()),
        };
        for block in &mut blocks {
            if block.as_object_mut().and_then(|fields| fields.remove("cache_control")).is_some() {
                require!(block["type"] != "thinking", "thinking cannot have cache_control");
                self.breakpoints += 1;
            }
        }
        Ok(blocks)
    }

    fn message(&mut self, mut message: Value, said: &mut Vec<Said>) -> Verdict {
        let blocks = self.blocks(message.get_mut("content").map(Value::take).unwrap_or_default())?;
        require!(!blocks.is_empty(), "content must not be empty");
        match string(&message, "role")? {
            "user" => {
                for block in &blocks {
                    said.push(self.user_block(block)?);
                }
                self.calls.all_answered()?;
            }
            "assistant" => {
                require!(!said.is_empty(), "the first message must be from the user");
                self.calls.all_answered()?;
                said.push(self.assistant(&blocks)?);
            }
            role => return Err(format!("role {role} is not allowed")),
        }
        blocks.hash(&mut self.prefix);
        Ok(())
    }

    fn user_block(&mut self, block: &Value) -> Verdict<Said> {
        if block["type"] == "tool_result" {
            return self.calls.close(string(block, "tool_use_id")?, filled(string(block, "content")?)?);
        }
        if block["type"] == "image" {
            self.calls.all_answered()?;
            require!(block["source"]["type"] == "base64", "an image's source must be base64");
            return crate::rules::image(
                string(&block["source"], "media_type")?,
                string(&block["source"], "data")?,
            );
        }
        require!(block["type"] == "text", "a user message cannot hold a block of type {}", block["type"]);
        self.calls.all_answered()?;
        Ok(Said::User(filled(string(block, "text")?)?))
    }

    fn assistant(&mut self, blocks: &[Value]) -> Verdict<Said> {
        let is_thinking = |block: Option<&Value>| block.is_some_and(|block| block["type"] == "thinking");
        require!(!is_thinking(blocks.last()), "the final block of an assistant message cannot be thinking");
        let (mut text, mut calls) = (String::new(), Vec::new());
        for block in blocks {
            match string(block, "type")? {
                "text" => text.push_str(&filled(string(block, "text")?)?),
                "thinking" => {
                    require!(
                        block["signature"] == self.signature(string(block, "thinking")?),
                        "thinking was altered, or is bound to a different conversation"
                    );
                }
                "tool_use" => {
                    let (id, name) = (string(block, "id")?, string(block, "name")?);
                    require!(is_plain(id), "the id {id:?} must match ^[a-zA-Z0-9_-]+$");
                    require!(block["input"].is_object(), "the input of {id} must be an object");
                    require!(
                        is_thinking(blocks.first()) || !id.starts_with(&self.id_prefix()),
                        "the thinking before {id} must be passed back"
                    );
                    self.calls.open(id, name)?;
                    calls.push((name.to_owned(), block["input"].clone()));
                }
                other => return Err(format!("an assistant message cannot hold a block of type {other}")),
            }
        }
        Ok(Said::Assistant { text, calls })
    }

    fn signature(&self, thinking: &str) -> String {
        seal((self.prefix.finish(), thinking))
    }

    /// Shows whether a call was made after this very prefix, in which case its thinking is still valid.
    fn id_prefix(&self) -> String {
        format!("toolu_{}_", seal(self.prefix.finish()))
    }
}

fn event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}
