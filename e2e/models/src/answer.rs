//! What a script tells the server to do.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

/// Strings are streamed in about this many pieces.
const PIECES: usize = 3;

#[must_use]
#[derive(Default)]
pub struct Answer {
    pub(crate) turn: Turn,
    pub(crate) failure: Option<(u16, String)>,
    pub(crate) retry_after: Option<u64>,
    pub(crate) breaks_off: bool,
    /// The answer that takes this one's place, once it is known.
    pub(crate) later: Option<BoxFuture<'static, Answer>>,
}

#[derive(Default)]
pub(crate) struct Turn {
    pub text: String,
    /// Names and raw arguments.
    pub calls: Vec<(String, String)>,
    pub ending: Ending,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Ending {
    #[default]
    Natural,
    Truncated,
    Refused,
}

#[derive(Clone, Copy)]
pub(crate) struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Answer {
    /// An empty text makes an empty turn.
    pub fn text(text: impl Into<String>) -> Self {
        Self { turn: Turn { text: text.into(), ..Turn::default() }, ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and(name, arguments)
    }

    /// Adds a call to the same turn.
    pub fn and(mut self, name: &str, arguments: Value) -> Self {
        self.turn.calls.push((name.into(), arguments.to_string()));
        self
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        let mut answer = Self::default();
        answer.turn.calls.push((name.into(), arguments.into()));
        answer
    }

    /// A call that the output limit cut off after `arguments`.
    pub fn truncated_call(name: &str, arguments: &str) -> Self {
        Self::raw_call(name, arguments).ending(Ending::Truncated)
    }

    pub fn refusal() -> Self {
        Self::default().ending(Ending::Refused)
    }

    /// An HTTP error in the protocol's shape.
    pub fn status(status: u16, message: impl Into<String>) -> Self {
        Self { failure: Some((status, message.into())), ..Self::default() }
    }

    /// Adds a `retry-after` header to [`Self::status`].
    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// HTTP 200 and a stream that ends before the model has finished.
    pub fn half_stream() -> Self {
        Self { breaks_off: true, ..Self::text("This answer never reaches its end.") }
    }

    /// Reports these counts instead of a token for every four bytes.
    pub fn usage(mut self, input: u64, cached: u64, output: u64) -> Self {
        self.turn.tokens = Some(Tokens { input, cached, output });
        self
    }

    /// Sends nothing until `future` resolves.
    pub fn after(self, future: impl Future + Send + 'static) -> Self {
        Self::later(future.map(|_| self))
    }

    pub fn later(answer: impl Future<Output = Self> + Send + 'static) -> Self {
        Self { later: Some(answer.boxed()), ..Self::default() }
    }

    pub fn never() -> Self {
        Self::default().after(std::future::pending::<()>())
    }

    fn ending(mut self, ending: Ending) -> Self {
        self.turn.ending = ending;
        self
    }
}

impl Turn {
    pub fn tokens(&self, request_bytes: usize) -> Tokens {
        let said =
            self.text.len() + self.calls.iter().map(|(name, json)| name.len() + json.len()).sum::<usize>();
        self.tokens.unwrap_or(Tokens {
            input: tokens_in(request_bytes),
            cached: 0,
            output: tokens_in(said) + 1,
        })
    }
}

pub(crate) fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

pub(crate) fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let size = text.len().div_ceil(PIECES);
    std::iter::from_fn(move || {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(size));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}
