use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::decode::{Decoder, Reply, Text, add_part, append, kind, or_empty, parse, tokens};
use crate::message::{CallPart, Fields, Part};
use crate::{ModelError, Stop, Usage};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    index: Option<i64>,
    /// Its shape depends on `kind`.
    delta: Option<&'a RawValue>,
    content_block: Option<Fields>,
    message: Option<Value>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    partial_json: Option<Text<'a>>,
}

struct Block {
    index: Option<i64>,
    fields: Fields,
    streamed_input: String,
}

#[derive(Default)]
pub(super) struct AnthropicStream {
    id: Option<Value>,
    blocks: Vec<Block>,
    stop: Stop,
    complete: bool,
    uncached: u64,
    cache_written: u64,
    cache_read: u64,
    output: u64,
}

impl Decoder for AnthropicStream {
    fn event(&mut self, data: &str) -> Result<(), ModelError> {
        // Gateways borrow `[DONE]` from the other protocol.
        if self.complete || data == "[DONE]" {
            return Ok(());
        }
        let event: Event<'_> = parse(data)?;
        if let Some(error) = &event.error {
            return Err(ModelError::from_event(error));
        }
        let delta = event.delta.map_or("{}", RawValue::get);
        match or_empty(&event.kind) {
            "message_start" => self.start(event.message.unwrap_or_default())?,
            "content_block_start" => {
                self.start_block(event.index, event.content_block.unwrap_or_default())?
            }
            "content_block_delta" => self.extend_block(event.index, delta)?,
            "message_delta" => self.update(&parse(delta)?, &event.usage.unwrap_or_default()),
            "message_stop" => self.complete = true,
            // From a server that does not stream.
            "message" => {
                self.start(parse(data)?)?;
                self.complete = true;
            }
            "error" => return Err(ModelError::from_event(&parse(data)?)),
            _ => {}
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let usage = Usage {
            input: self.uncached + self.cache_written,
            cached: self.cache_read,
            written: self.cache_written,
            output: self.output,
            cost: None,
        };
        let parts = self.blocks.into_iter().filter_map(Block::into_part).collect();
        self.complete.then_some(Reply { stop: self.stop, usage, parts, fields: Fields::new() })
    }
}

impl AnthropicStream {
    /// A gateway that retries may repeat the start of a message, or splice in a new one that replaces it.
    fn start(&mut self, message: Value) -> Result<(), ModelError> {
        if self.id.as_ref() != Some(&message["id"]) {
            *self = Self { id: Some(message["id"].clone()), ..Self::default() };
        }
        self.update(&message, &message["usage"]);
        let content = message["content"].as_array().into_iter().flatten().filter_map(Value::as_object);
        content.zip(0..).try_for_each(|(block, index)| self.start_block(Some(index), block.clone()))
    }

    fn start_block(&mut self, index: Option<i64>, fields: Fields) -> Result<(), ModelError> {
        add_part(&mut self.blocks, Block { index, fields, streamed_input: String::new() }).map(drop)
    }

    fn extend_block(&mut self, index: Option<i64>, json: &str) -> Result<(), ModelError> {
        let block = self.blocks.iter_mut().rfind(|block| block.index == index);
        let block =
            block.ok_or_else(|| ModelError::unavailable("the stream extends a block that it never began"))?;
        match parse(json)? {
            Delta { text: Some(more), .. } => append(&mut block.fields, "text", &more.0),
            Delta { thinking: Some(more), .. } => append(&mut block.fields, "thinking", &more.0),
            Delta { partial_json: Some(more), .. } => block.streamed_input.push_str(&more.0),
            _ => block.merge(parse(json)?),
        }
        Ok(())
    }

    /// Counts are cumulative, and an event may leave out those that have not changed.
    fn update(&mut self, message: &Value, usage: &Value) {
        self.stop = match message["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Stop::Truncated,
            Some("refusal") => Stop::Refused,
            _ => self.stop,
        };
        for (key, count) in [
            ("input_tokens", &mut self.uncached),
            ("cache_creation_input_tokens", &mut self.cache_written),
            ("cache_read_input_tokens", &mut self.cache_read),
            ("output_tokens", &mut self.output),
        ] {
            *count = tokens(&usage[key]).unwrap_or(*count);
        }
    }
}

impl Block {
    /// The rarer deltas (signatures, citations, compaction and those yet to come) name the field they extend.
    fn merge(&mut self, delta: Fields) {
        for (key, value) in delta {
            match (key.as_str(), value) {
                ("type", _) | (_, Value::Null) => {}
                ("citation", citation) => match self.fields.get_mut("citations") {
                    Some(Value::Array(citations)) => citations.push(citation),
                    _ => drop(self.fields.insert("citations".into(), vec![citation].into())),
                },
                (_, Value::String(more)) => append(&mut self.fields, &key, &more),
                (_, value) => drop(self.fields.insert(key, value)),
            }
        }
    }

    fn into_part(self) -> Option<Part> {
        let Self { mut fields, streamed_input, .. } = self;
        match kind(&fields) {
            "" => None,
            "text" => {
                let text = take_string(&mut fields, "text");
                (!text.is_empty()).then(|| Part::Text { text, extra: extras(fields) })
            }
            "tool_use" => {
                let arguments = match fields.remove("input") {
                    Some(whole) if streamed_input.is_empty() && !whole.is_null() => whole.to_string(),
                    _ => streamed_input,
                };
                let (id, name) = (take_string(&mut fields, "id"), take_string(&mut fields, "name"));
                Some(Part::Call(CallPart { id, name, arguments, extra: extras(fields) }))
            }
            _ => {
                if let Ok(input) = serde_json::from_str(&streamed_input) {
                    fields.insert("input".into(), Value::Object(input));
                }
                Some(Part::Block(fields))
            }
        }
    }
}

fn take_string(fields: &mut Fields, key: &str) -> String {
    match fields.remove(key) {
        Some(Value::String(text)) => text,
        _ => String::new(),
    }
}

fn extras(mut fields: Fields) -> Fields {
    fields.retain(|key, value| key != "type" && !value.is_null());
    fields
}
