//! Where providers that share a protocol disagree, told from the host and the model's name.

use superagent_domain::config::Model;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// OpenAI's reasoning models reject `max_tokens`.
    pub max_completion_tokens: bool,
    /// Mistral's API rejects fields that it does not know, `stream_options` and `reasoning_content` among them.
    pub known_fields_only: bool,
    /// Mistral's models, on any server, need nine-character call ids and no user message right after a result.
    pub mistral_template: bool,
    /// DeepSeek wants reasoning on every assistant message, and does not bind it to a conversation.
    pub always_reasoning: bool,
    /// Gemini rejects a call that has no thought signature.
    pub signed_calls: bool,
    /// Anthropic's cache breakpoints are ours to place, unless `extraBody` has its own `cache_control`.
    pub caching: bool,
}

impl Dialect {
    pub fn of(model: &Model) -> Self {
        let name = model.name.to_ascii_lowercase();
        let openai_model = ["gpt-", "o1", "o3", "o4"].iter().any(|family| name.starts_with(family))
            && !name.starts_with("gpt-oss");
        let mistral = hosted_at(model, "mistral.ai");
        Self {
            max_completion_tokens: openai_model
                || hosted_at(model, "openai.com")
                || hosted_at(model, "openai.azure.com"),
            known_fields_only: mistral,
            mistral_template: mistral || name.contains("stral") || name.contains("mixtral"),
            always_reasoning: !mistral && (hosted_at(model, "deepseek.com") || name.contains("deepseek")),
            signed_calls: hosted_at(model, "googleapis.com") && name.contains("gemini"),
            caching: !model.extra_body.contains_key("cache_control"),
        }
    }
}

pub(crate) fn hosted_at(model: &Model, domain: &str) -> bool {
    let prefix = model.base_url.host_str().and_then(|host| host.strip_suffix(domain));
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}
