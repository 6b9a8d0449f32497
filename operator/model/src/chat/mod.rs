//! OpenAI's Chat Completions, as the many servers that offer it speak it.

mod request;
mod stream;

pub(crate) use request::ChatCompletions;
