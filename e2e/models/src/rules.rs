//! The rules that both protocols share, and what each must provide.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::HeaderMap;
use serde_json::Value;

use crate::answer::Turn;
use crate::{Protocol, Request, Said};

/// The error is what the service would say with its 400.
pub(crate) type Verdict<T = ()> = Result<T, String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use require;

pub(crate) trait Api: Sized + Send {
    const PROTOCOL: Protocol;

    fn key(headers: &HeaderMap) -> Option<&str>;

    /// Checks the body and fills in `request`. The value returned holds what the answer depends on.
    fn read(headers: &HeaderMap, body: Value, request: &mut Request) -> Verdict<Self>;

    /// Framed events. `serial` makes the ids unique.
    fn stream(&self, request: &Request, turn: &Turn, serial: u64) -> Vec<String>;

    fn error(status: u16, message: &str) -> Value;

    fn overflow(tokens: u64, limit: u64) -> String;
}

/// Pairs calls with their results.
#[derive(Default)]
pub(crate) struct Calls {
    seen: HashSet<String>,
    /// Ids and tool names.
    open: Vec<(String, String)>,
}

impl Calls {
    pub fn open(&mut self, id: &str, name: &str) -> Verdict {
        require!(!id.is_empty(), "a tool call has no id");
        require!(self.seen.insert(id.into()), "tool call ids must be unique, and {id} is repeated");
        self.open.push((id.into(), tool_name(name)?));
        Ok(())
    }

    pub fn close(&mut self, id: &str, content: String) -> Verdict<Said> {
        let at = self.open.iter().position(|(open, _)| open == id);
        let at = at.ok_or_else(|| format!("the result for {id} answers no call of the message before it"))?;
        Ok(Said::ToolResult { tool: self.open.remove(at).1, content })
    }

    pub fn all_answered(&self) -> Verdict {
        require!(self.open.is_empty(), "calls must be followed at once by their results: {:?}", self.open);
        Ok(())
    }
}

pub(crate) fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
}

fn tool_name(name: &str) -> Verdict<String> {
    require!(is_plain(name) && name.len() <= 64, "the tool name {name:?} must match ^[a-zA-Z0-9_-]{{1,64}}$");
    Ok(name.into())
}

pub(crate) fn offer(request: &mut Request, tool: &Value, schema_key: &str) -> Verdict {
    let name = tool_name(string(tool, "name")?)?;
    require!(tool[schema_key]["type"] == "object", "the {schema_key} of {name} must be of type object");
    require!(!request.offers(&name), "tool names must be unique, and {name} is repeated");
    request.tools.push(name);
    Ok(())
}

pub(crate) fn string<'a>(object: &'a Value, key: &str) -> Verdict<&'a str> {
    object[key].as_str().ok_or_else(|| format!("{key} must be a string"))
}

/// A list may be absent, but not empty.
pub(crate) fn list<'a>(object: &'a Value, key: &str) -> Verdict<&'a [Value]> {
    match &object[key] {
        Value::Null => Ok(&[]),
        Value::Array(items) if !items.is_empty() => Ok(items),
        _ => Err(format!("{key} must be a list that is not empty")),
    }
}

pub(crate) fn filled(text: &str) -> Verdict<String> {
    require!(!text.trim().is_empty(), "content must not be empty or only whitespace");
    Ok(text.into())
}

pub(crate) fn ends_with_input(request: &Request) -> Verdict {
    let last = request.messages.last();
    require!(
        matches!(last, Some(Said::User(_) | Said::ToolResult { .. })),
        "the conversation must end with a user message or a result"
    );
    Ok(())
}

/// Lets the server recognise what it once sent without remembering it.
pub(crate) fn seal(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}

/// Scripts see an image as a line of text.
pub(crate) fn image(media_type: &str, base64: &str) -> Verdict<Said> {
    let starts = [
        ("image/png", "iVBORw0KGg"),
        ("image/jpeg", "/9j/"),
        ("image/gif", "R0lGOD"),
        ("image/webp", "UklGR"),
    ];
    let is_sound = starts.iter().any(|(kind, start)| *kind == media_type && base64.starts_with(start));
    require!(
        is_sound && base64.len() <= 5 * 1024 * 1024,
        "the image is not a valid {media_type} of 5 MB at most"
    );
    Ok(Said::User(format!("[{media_type}]")))
}
