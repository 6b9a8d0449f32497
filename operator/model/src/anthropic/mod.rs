//! Anthropic's Messages API.

mod request;
mod stream;

pub(crate) use request::AnthropicMessages;
