//! Chat Completions with the strictest rule of each provider.
//!
//! The model reasons, and wants that back as DeepSeek does. Its name brings in more rules: `deepseek…`,
//! `gpt-…` and `mistral…` behave like their namesakes.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::answer::{Ending, Tokens, Turn, pieces};
use crate::rules::{Api, Calls, Verdict, ends_with_input, filled, list, offer, require, seal, string};
use crate::{Protocol, Request, Said};

const ID_CHARS: usize = 40;

pub(crate) struct Chat {
    reports_usage: bool,
}

impl Api for Chat {
    const PROTOCOL: Protocol = Protocol::ChatCompletions;

    fn key(headers: &HeaderMap) -> Option<&str> {
        headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
    }

    fn read(_: &HeaderMap, body: Value, request: &mut Request) -> Verdict<Self> {
        if body.get("max_tokens").is_some() {
            require!(
                !request.model.starts_with("gpt-"),
                "max_tokens is unsupported; use max_completion_tokens"
            );
            require!(body.get("max_completion_tokens").is_none(), "only one output limit may be set");
        }
        for tool in list(&body, "tools")? {
            require!(tool["type"] == "function", "a tool's type must be function");
            offer(request, &tool["function"], "parameters")?;
        }
        let mut calls = Calls::default();
        for (at, message) in list(&body, "messages")?.iter().enumerate() {
            read_message(message, at, &mut calls, request).map_err(|why| format!("messages[{at}]: {why}"))?;
        }
        calls.all_answered()?;
        ends_with_input(request)?;
        Ok(Self { reports_usage: body["stream_options"]["include_usage"] == true })
    }

    fn stream(&self, request: &Request, turn: &Turn, serial: u64) -> Vec<String> {
        let model = &request.model;
        let frame = |choices: Value, usage: Value| {
            let chunk = json!({
                "id": format!("chatcmpl-{serial}"), "object": "chat.completion.chunk", "model": model,
                "choices": choices, "usage": usage,
            });
            format!("data: {chunk}\n\n")
        };
        let choice = |delta, finish: Option<&str>| {
            frame(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null)
        };

        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        if reasons(model) {
            deltas.extend(pieces(&reasoning(serial)).map(|piece| json!({"reasoning_content": piece})));
        }
        deltas.extend(pieces(&turn.text).map(|piece| json!({"content": piece})));
        for (index, (name, arguments)) in turn.calls.iter().enumerate() {
            let id = if is_mistral(model) {
                format!("{serial:06x}{index:03x}")
            } else {
                format!("{}{serial}_{index}", id_prefix(model))
            };
            let head = json!({"index": index, "id": id, "type": "function", "function": {"name": name}});
            let rest =
                pieces(arguments).map(|piece| json!({"index": index, "function": {"arguments": piece}}));
            deltas.extend([head].into_iter().chain(rest).map(|call| json!({"tool_calls": [call]})));
        }
        let finish = match turn.ending {
            Ending::Natural if turn.calls.is_empty() => "stop",
            Ending::Natural => "tool_calls",
            Ending::Truncated => "length",
            Ending::Refused => "content_filter",
        };

        let mut events = vec![": keep-alive\n\n".to_owned()];
        events.extend(deltas.into_iter().map(|delta| choice(delta, None)));
        events.push(choice(json!({}), Some(finish)));
        if self.reports_usage {
            let Tokens { input, cached, output } = turn.tokens(request.bytes);
            let usage = json!({
                "prompt_tokens": input + cached, "prompt_tokens_details": {"cached_tokens": cached},
                "completion_tokens": output, "total_tokens": input + cached + output,
            });
            events.push(frame(json!([]), usage));
        }
        events.push("data: [DONE]\n\n".into());
        events
    }

    fn error(status: u16, message: &str) -> Value {
        let (kind, code) = match status {
            401 => ("invalid_request_error", Some("invalid_api_key")),
            429 => ("requests", Some("rate_limit_exceeded")),
            500.. => ("server_error", None),
            _ => ("invalid_request_error", None),
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
    }

    fn overflow(tokens: u64, limit: u64) -> String {
        format!("This model's maximum context length is {limit} tokens, and the request has {tokens}.")
    }
}

fn read_message(message: &Value, at: usize, calls: &mut Calls, request: &mut Request) -> Verdict {
    let role = string(message, "role")?;
    if role != "tool" {
        calls.all_answered()?;
    }
    let content = || filled(string(message, "content")?);
    let said = match role {
        "system" if at == 0 => {
            request.system = content()?;
            return Ok(());
        }
        "user" => {
            let after_result = matches!(request.messages.last(), Some(Said::ToolResult { .. }));
            require!(!(after_result && is_mistral(&request.model)), "role user cannot follow role tool");
            match message["content"][0]["image_url"]["url"].as_str() {
                Some(url) => {
                    let (media_type, data) = url
                        .strip_prefix("data:")
                        .and_then(|rest| rest.split_once(";base64,"))
                        .ok_or("an image must be a data URL")?;
                    crate::rules::image(media_type, data)?
                }
                None => Said::User(content()?),
            }
        }
        "assistant" => read_assistant(message, &request.model, calls)?,
        "tool" => calls.close(string(message, "tool_call_id")?, content()?)?,
        _ => return Err(format!("role {role} is not allowed here")),
    };
    request.messages.push(said);
    Ok(())
}

fn read_assistant(message: &Value, model: &str, open: &mut Calls) -> Verdict<Said> {
    let replayed = message["reasoning_content"].as_str();
    require!(replayed.is_none() || reasons(model), "reasoning_content is not permitted");
    require!(replayed.is_some() || !model.starts_with("deepseek"), "reasoning_content must be passed back");

    let mut calls = Vec::new();
    for call in list(message, "tool_calls")? {
        let (id, name) = (string(call, "id")?, string(&call["function"], "name")?);
        require!(call["type"] == "function", "a call's type must be function");
        require!(id.len() <= ID_CHARS, "the call id {id} is longer than {ID_CHARS} characters");
        require!(
            !is_mistral(model) || (id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric())),
            "the call id {id} must be nine letters or digits"
        );
        open.open(id, name)?;
        let issued = id.strip_prefix(&id_prefix(model)).and_then(|rest| rest.split('_').next()?.parse().ok());
        if let Some(serial) = issued.filter(|_| reasons(model)) {
            require!(replayed == Some(&reasoning(serial)), "reasoning_content must be passed back unchanged");
        }
        let arguments: Value =
            serde_json::from_str(string(&call["function"], "arguments")?).unwrap_or_default();
        require!(arguments.is_object(), "the arguments of {id} are not a JSON object");
        calls.push((name.to_owned(), arguments));
    }
    let text = message["content"].as_str().unwrap_or_default();
    Ok(Said::Assistant { text: if calls.is_empty() { filled(text)? } else { text.into() }, calls })
}

fn is_mistral(model: &str) -> bool {
    model.starts_with("mistral")
}

fn reasons(model: &str) -> bool {
    !is_mistral(model) && !model.starts_with("gpt-")
}

fn reasoning(serial: u64) -> String {
    format!("Thought {serial}.")
}

fn id_prefix(model: &str) -> String {
    format!("call_{}_", seal(model))
}
