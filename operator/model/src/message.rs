//! What a conversation is made of. Session logs hold these as JSON, so a field may be added but never renamed.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use superagent_domain::Usage;
use superagent_domain::config::Protocol;

pub(crate) type Fields = Map<String, Value>;

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON Schema of type `object`.
    pub parameters: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    /// From the user. A model that cannot see is not sent it.
    Image(Image),
    Assistant(Turn),
    #[serde(rename = "result")]
    ToolResult {
        #[serde(rename = "id")]
        call_id: String,
        content: String,
        #[serde(rename = "error", default, skip_serializing_if = "is_default")]
        is_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        image: Option<Image>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

/// One answer of a model, with all that its provider wants back in later requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub(crate) protocol: Protocol,
    pub(crate) model: String,
    /// The fingerprint of the conversation that the turn's signatures are bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stop: Stop,
    pub(crate) usage: Usage,
    pub(crate) parts: Vec<Part>,
    /// What Chat Completions puts beside the content, such as `reasoning_content`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) fields: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        extra: Fields,
    },
    Call(CallPart),
    /// A content block that only its provider understands, such as signed thinking.
    Block(Fields),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallPart {
    pub id: String,
    pub name: String,
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Fields,
}

impl Turn {
    /// What the model said, without its reasoning.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Each needs a result, but none may run unless the turn is [`Stop::Finished`].
    pub fn calls(&self) -> Vec<Call> {
        self.call_parts()
            .map(|call| Call {
                id: call.id.clone(),
                name: call.name.clone(),
                arguments: call.arguments.clone(),
            })
            .collect()
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    pub fn stop(&self) -> Stop {
        self.stop
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub(crate) fn call_parts(&self) -> impl Iterator<Item = &CallPart> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Never empty, free of control characters, and unique within the turn.
    pub id: String,
    /// As the model wrote it, so perhaps not the name of a tool.
    pub name: String,
    /// As the model wrote them, so perhaps not JSON. No input is `{}`.
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    /// The output limit or the end of the context window cut the turn short.
    Truncated,
    Refused,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_stays_readable() {
        let log = concat!(
            r#"[{"user":"go\u0000"},"#,
            r#"{"assistant":{"protocol":"AnthropicMessages","model":"m","after":7,"stop":"truncated","#,
            r#""usage":{"input":5,"cached":91,"output":2},"parts":[{"block":{"type":"thinking"}},"#,
            r#"{"text":{"text":"On it."}},{"call":{"id":"a","name":"run","arguments":"{\"c"}}]}},"#,
            r#"{"result":{"id":"a","content":"cut off","error":true}}]"#,
        );
        let messages: Vec<Message> = serde_json::from_str(log).unwrap();
        assert_eq!(serde_json::to_string(&messages).unwrap(), log);

        let Message::Assistant(turn) = &messages[1] else { panic!("not a turn: {:?}", messages[1]) };
        assert_eq!((turn.text().as_str(), turn.stop()), ("On it.", Stop::Truncated));
        assert_eq!(turn.calls(), [Call { id: "a".into(), name: "run".into(), arguments: "{\"c".into() }]);
        assert_eq!((turn.usage().weighted(), turn.usage().context()), (17, 98));
    }
}
