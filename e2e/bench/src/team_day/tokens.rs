//! Counts the prompts that were really sent, at four bytes a token, behind a prefix cache that never expires.

use std::collections::HashMap;

use superagent_test_models::Request;

#[derive(Clone, Copy, Default)]
pub struct Tokens {
    pub calls: u64,
    pub prompt: u64,
    pub cached: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Working,
    Routing,
    Watching,
}

#[derive(Default)]
pub struct Ledger {
    /// The last request of each session, and the last with each system prompt.
    latest: HashMap<String, Request>,
    pub all: Tokens,
    /// Of whichever session hears events for the others.
    pub routing: Tokens,
    /// The first of those prompts, which is little but the instructions and the tools.
    pub first_routing: Option<u64>,
    pub watching: Tokens,
}

impl Ledger {
    pub fn count(&mut self, request: &Request, session: &str, purpose: Purpose) -> Tokens {
        let repeated = [session, &request.system].map(|key| {
            self.latest.insert(key.into(), request.clone()).map_or(0, |earlier| request.repeats(&earlier))
        });
        let call = Tokens {
            calls: 1,
            prompt: request.bytes.div_ceil(4) as u64,
            cached: (repeated[0].max(repeated[1]) / 4) as u64,
        };
        if purpose == Purpose::Routing {
            self.first_routing.get_or_insert(call.prompt);
        }
        let share = match purpose {
            Purpose::Working => None,
            Purpose::Routing => Some(&mut self.routing),
            Purpose::Watching => Some(&mut self.watching),
        };
        for sum in [Some(&mut self.all), share].into_iter().flatten() {
            *sum = Tokens {
                calls: sum.calls + 1,
                prompt: sum.prompt + call.prompt,
                cached: sum.cached + call.cached,
            };
        }
        call
    }
}
