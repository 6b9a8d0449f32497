use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::calls::is_object;
use crate::decode::{Decoder, Reply, Text, add_part, append, kind, or_empty, parse, tokens};
use crate::message::{CallPart, Fields, Part};
use crate::{ModelError, Stop, Usage};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Value>,
    /// llama.cpp's own counts.
    timings: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// From a server that does not stream.
    message: Option<Delta<'a>>,
    finish_reason: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    /// A string, or Mistral's list of typed chunks.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<Text<'a>>,
    tool_calls: Option<Vec<Fragment<'a>>>,
    reasoning_content: Option<Text<'a>>,
    reasoning: Option<Text<'a>>,
    /// OpenRouter's signed reasoning.
    reasoning_details: Option<Vec<Fields>>,
    /// Gemini's signature.
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct Fragment<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Option<Text<'a>>,
    function: Option<Function<'a>>,
    #[serde(flatten)]
    extra: Fields,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    /// A string, though some servers send the object itself.
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub(super) struct ChatStream {
    text: String,
    thinking_chunks: Option<String>,
    details: Vec<Fields>,
    fields: Fields,
    calls: Vec<(Option<i64>, CallPart)>,
    refused: bool,
    stop: Option<Stop>,
    usage: Value,
    timings: Value,
}

impl Decoder for ChatStream {
    fn event(&mut self, data: &str) -> Result<(), ModelError> {
        if data == "[DONE]" {
            return Ok(());
        }
        let chunk: Chunk<'_> = parse(data)?;
        if let Some(error) = &chunk.error {
            return Err(ModelError::from_event(error));
        }
        self.usage = chunk.usage.unwrap_or_else(|| self.usage.take());
        self.timings = chunk.timings.unwrap_or_else(|| self.timings.take());
        for choice in chunk.choices.into_iter().flatten().filter(|choice| choice.index.unwrap_or(0) == 0) {
            if let Some(delta) = choice.delta.or(choice.message) {
                self.delta(delta)?;
            }
            self.stop = match or_empty(&choice.finish_reason) {
                "" => self.stop,
                "length" | "model_length" | "max_tokens" => Some(Stop::Truncated),
                "content_filter" | "sensitive" | "refusal" => Some(Stop::Refused),
                reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                    return Err(ModelError::unavailable(format!(
                        "the server gave up on the answer: {reason}"
                    )));
                }
                _ => self.stop.or(Some(Stop::Finished)),
            };
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.stop.is_some()
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let stop = self.stop.map(|stop| if self.refused { Stop::Refused } else { stop })?;
        let usage = self.usage();
        let Self { text, thinking_chunks, details, mut fields, calls, .. } = *self;
        if !details.is_empty() {
            fields.insert("reasoning_details".into(), details.into());
        }
        let mut parts = Vec::from_iter(thinking_chunks.map(thinking_block));
        if !text.is_empty() {
            parts.push(Part::Text { text, extra: Fields::new() });
        }
        // Some servers send a blank fragment when there is no call.
        let calls =
            calls.into_iter().filter(|(_, call)| !(call.name.is_empty() && call.arguments.is_empty()));
        parts.extend(calls.map(|(_, call)| Part::Call(call)));
        Some(Reply { stop, usage, parts, fields })
    }
}

impl ChatStream {
    fn delta(&mut self, delta: Delta<'_>) -> Result<(), ModelError> {
        match delta.content.map(RawValue::get) {
            Some(list) if list.starts_with('[') => {
                parse::<Vec<Value>>(list)?.iter().for_each(|c| self.chunk(c))
            }
            Some(text) => self.text.push_str(&parse::<Text<'_>>(text)?.0),
            None => {}
        }
        let refusal = or_empty(&delta.refusal);
        self.refused |= !refusal.is_empty();
        self.text.push_str(refusal);
        for (key, more) in [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)] {
            if let Some(more) = more {
                append(&mut self.fields, key, &more.0);
            }
        }
        if let Some(extra) = delta.extra_content {
            self.fields.insert("extra_content".into(), extra);
        }
        delta.reasoning_details.into_iter().flatten().try_for_each(|detail| self.detail(detail))?;
        delta.tool_calls.into_iter().flatten().try_for_each(|fragment| self.fragment(fragment))
    }

    fn chunk(&mut self, chunk: &Value) {
        self.text.push_str(chunk["text"].as_str().unwrap_or_default());
        for thought in chunk["thinking"].as_array().into_iter().flatten() {
            self.thinking_chunks
                .get_or_insert_default()
                .push_str(thought["text"].as_str().unwrap_or_default());
        }
    }

    /// Pieces of one text must be joined again, since the signature on the last covers them all.
    fn detail(&mut self, detail: Fields) -> Result<(), ModelError> {
        let continues = |last: &&mut Fields| {
            matches!(kind(last), "reasoning.text" | "reasoning.summary")
                && kind(last) == kind(&detail)
                && last.get("index") == detail.get("index")
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return add_part(&mut self.details, detail).map(drop);
        };
        for (key, value) in detail {
            match (key.as_str(), &value) {
                ("text" | "summary", Value::String(more)) => append(last, &key, more),
                _ if value.is_null() || value == "" => {}
                _ => drop(last.insert(key, value)),
            }
        }
        Ok(())
    }

    fn fragment(&mut self, fragment: Fragment<'_>) -> Result<(), ModelError> {
        let function = fragment.function.unwrap_or_default();
        let (id, name) = (or_empty(&fragment.id), or_empty(&function.name));
        let arguments = match function.arguments.map(RawValue::get) {
            Some(string) if string.starts_with('"') => parse::<Text<'_>>(string)?.0,
            other => Cow::Borrowed(other.unwrap_or_default()),
        };
        let latest = self.calls.iter().rposition(|(index, call)| match fragment.index {
            Some(_) => *index == fragment.index,
            None => id.is_empty() || call.id == id,
        });
        let (_, call) = match latest.filter(|&at| continues(&self.calls[at].1, id, name, &arguments)) {
            Some(at) => &mut self.calls[at],
            None => add_part(&mut self.calls, (fragment.index, CallPart::default()))?,
        };
        for (kept, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                kept.push_str(given);
            }
        }
        call.arguments.push_str(&arguments);
        call.extra
            .extend(fragment.extra.into_iter().filter(|(key, value)| key != "type" && !value.is_null()));
        Ok(())
    }

    fn usage(&self) -> Usage {
        let Self { usage, timings, .. } = self;
        let cache_counts = [
            &usage["prompt_tokens_details"]["cached_tokens"],
            &usage["prompt_cache_hit_tokens"],
            &usage["cached_tokens"],
            &timings["cache_n"],
        ];
        let count = |key: &str| tokens(&usage[key]).unwrap_or(0);
        let prompt = count("prompt_tokens");
        let cached = cache_counts.into_iter().find_map(tokens).unwrap_or(0).min(prompt);
        // Some providers count reasoning in the total only.
        let output = count("completion_tokens").max(count("total_tokens").saturating_sub(prompt));
        Usage { input: prompt - cached, cached, output, ..Usage::default() }
    }
}

/// Servers reuse indexes and ids, and some repeat the name on every fragment, so no one sign is enough.
fn continues(call: &CallPart, id: &str, name: &str, arguments: &str) -> bool {
    if name.is_empty() || call.name.is_empty() {
        return true;
    }
    if name != call.name || (!id.is_empty() && !call.id.is_empty() && id != call.id) {
        return false;
    }
    let could_start = arguments.starts_with('{') || (arguments.is_empty() && id.is_empty());
    !(could_start && call.arguments.trim_end().ends_with('}') && is_object(&call.arguments))
}

fn thinking_block(text: String) -> Part {
    let thinking = serde_json::json!([{"type": "text", "text": text}]);
    Part::Block(Fields::from_iter([("type".into(), "thinking".into()), ("thinking".into(), thinking)]))
}
