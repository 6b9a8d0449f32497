//! One epoch's request. It keeps the order of messages valid, and leaves their encoding to a [`Format`].

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use superagent_domain::Prices;
use superagent_domain::config::{Model, Protocol};

use crate::anthropic::AnthropicMessages;
use crate::calls::Ids;
use crate::chat::ChatCompletions;
use crate::decode::Reply;
use crate::dialect::Dialect;
use crate::draft::{Draft, Format, Replay, Role};
use crate::endpoint::Endpoint;
use crate::exchange::exchange;
use crate::message::Part;
use crate::{Image, Message, ModelError, Tool, Turn};

const RESERVED_FIELDS: [&str; 5] = ["model", "messages", "tools", "stream", "system"];
const BYTES_PER_TOKEN: u64 = 4;

/// Each message is encoded once, when it is pushed. The same messages always give the same bytes.
#[derive(Clone)]
pub struct Conversation {
    protocol: Protocol,
    model: String,
    sees_images: bool,
    prices: Option<Prices>,
    format: &'static dyn Format,
    endpoint: Arc<Endpoint>,
    draft: Draft,
    ids: Ids,
    /// The latest turn's calls, until all have results. Some servers match the two by position.
    open: Vec<OpenCall>,
}

#[derive(Clone)]
struct OpenCall {
    id: String,
    sent_id: String,
    result: Option<(String, bool)>,
    image: Option<Image>,
}

impl Conversation {
    pub fn new(model: &Model, system: &str, tools: &[Tool]) -> Self {
        let format: &dyn Format = match model.protocol {
            Protocol::ChatCompletions => &ChatCompletions,
            Protocol::AnthropicMessages => &AnthropicMessages,
        };
        let dialect = Dialect::of(model);
        let mut settings = format.settings(model, dialect);
        settings.extend(model.extra_body.clone());
        settings.retain(|key, value| !value.is_null() && !RESERVED_FIELDS.contains(&key.as_str()));
        settings.insert("model".into(), model.name.as_str().into());
        settings.insert("stream".into(), true.into());

        let mut draft = Draft::new(dialect, &settings);
        format.begin(&mut draft, system, tools);
        Self {
            protocol: model.protocol,
            model: model.name.clone(),
            sees_images: model.sees_images,
            prices: model.prices,
            format,
            endpoint: Arc::new(Endpoint::of(model)),
            draft,
            ids: Ids::default(),
            open: Vec::new(),
        }
    }

    /// Any sequence gives a valid request. A turn's reasoning is left out where the provider would refuse it:
    /// when another model made it, or when it is signed and something before it has changed.
    pub fn push(&mut self, message: &Message) {
        match message {
            Message::User(text) => self.push_user(text),
            Message::Image(image) => self.push_image(image),
            Message::Assistant(turn) => self.push_turn(turn),
            Message::ToolResult { call_id, content, is_error, image } => {
                self.push_result(call_id, content, *is_error, image.as_ref())
            }
        }
    }

    /// The size of the request so far.
    pub fn bytes(&self) -> usize {
        self.draft.shared().len()
    }

    /// Makes one attempt, and does not push its turn. Dropping the future cancels the call.
    pub async fn complete(&self, http: &reqwest::Client) -> Result<Turn, ModelError> {
        let ready = self.ready();
        let body = ready.body();
        let sent = body.iter().map(Bytes::len).sum();
        match exchange(http, &self.endpoint, body, self.format.decoder()).await {
            Ok(reply) => Ok(ready.turn(reply, sent)),
            Err(error) => Err(self.endpoint.publishable(error)),
        }
    }

    fn ready(&self) -> Cow<'_, Self> {
        let mut ready = Cow::Borrowed(self);
        if !self.awaits_model() {
            ready.to_mut().hand_to_model();
        }
        ready
    }

    fn body(&self) -> Vec<Bytes> {
        self.format.body(&self.draft)
    }

    fn turn(&self, reply: Reply, sent_bytes: usize) -> Turn {
        let Reply { stop, mut usage, mut parts, fields } = reply;
        let fingerprint = self.draft.fingerprint();
        let calls = parts.iter_mut().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        });
        self.ids.repair(calls, fingerprint);

        let estimate = |bytes: usize| (bytes as u64).div_ceil(BYTES_PER_TOKEN);
        if usage.input + usage.cached == 0 {
            usage.input = estimate(sent_bytes);
        }
        if usage.output == 0 && !(parts.is_empty() && fields.is_empty()) {
            usage.output = estimate(serde_json::to_vec(&(&parts, &fields)).map_or(0, |json| json.len()));
        }
        usage.cost = self.prices.map(|prices| prices.of(usage));
        let after = parts.iter().any(|part| matches!(part, Part::Block(_))).then_some(fingerprint);
        Turn { protocol: self.protocol, model: self.model.clone(), after, stop, usage, parts, fields }
    }

    fn push_user(&mut self, text: &str) {
        self.write_results();
        self.format.user(&mut self.draft, or_if_blank(text, "(empty)"));
        self.draft.last = Role::User;
    }

    fn push_image(&mut self, image: &Image) {
        if !self.sees_images {
            return self.push_user("[An image, which your model cannot see.]");
        }
        self.write_results();
        self.format.image(&mut self.draft, &image.media_type, &image.base64);
        self.draft.last = Role::Image;
    }

    fn push_turn(&mut self, turn: &Turn) {
        self.hand_to_model();
        let fingerprint = self.draft.end_request();
        let own = turn.protocol == self.protocol && turn.model == self.model;
        let mut calls = Vec::new();
        for call in turn.call_parts() {
            let safe = self.ids.replay(call, own, self.draft.dialect, fingerprint);
            self.open.push(OpenCall {
                id: call.id.clone(),
                sent_id: safe.id.clone(),
                result: None,
                image: None,
            });
            calls.push(safe);
        }
        let replay = Replay { turn, own, in_place: turn.after == Some(fingerprint), calls };
        self.format.assistant(&mut self.draft, &replay);
        self.draft.last = Role::Assistant;
    }

    fn push_result(&mut self, call_id: &str, content: &str, is_error: bool, image: Option<&Image>) {
        let Some(call) = self.open.iter_mut().find(|call| call.id == call_id && call.result.is_none()) else {
            return self.push_user(&format!("The result of an earlier tool call:\n{content}"));
        };
        call.result = Some((or_if_blank(content, "(no output)").to_owned(), is_error));
        call.image = image.cloned();
        if self.open.iter().all(|call| call.result.is_some()) {
            self.write_results();
        }
    }

    /// Chat Completions takes no image in a result, so images follow all the results.
    fn write_results(&mut self) {
        let mut images = Vec::new();
        for call in self.open.drain(..) {
            images.extend(call.image);
            let (content, is_error) = call.result.unwrap_or_else(|| ("The outcome is unknown.".into(), true));
            self.format.result(&mut self.draft, &call.sent_id, &content, is_error);
            self.draft.last = Role::Tool;
        }
        images.iter().for_each(|image| self.push_image(image));
    }

    fn awaits_model(&self) -> bool {
        matches!(self.draft.last, Role::User | Role::Image | Role::Tool)
    }

    fn hand_to_model(&mut self) {
        self.write_results();
        if !self.awaits_model() {
            self.push_user("Continue.");
        }
    }
}

fn or_if_blank<'a>(text: &'a str, placeholder: &'a str) -> &'a str {
    if text.trim().is_empty() { placeholder } else { text }
}
