//! Models that this replica leaves alone for a while, so that one session's bad news spares all the others a call.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use superagent_domain::config::Model;
use superagent_domain::{Problem, Reason};

/// Names an account at a server, without holding its key.
pub(crate) fn endpoint(model: &Model) -> i64 {
    let mut hasher = DefaultHasher::new();
    (model.base_url.origin(), &model.api_key).hash(&mut hasher);
    hasher.finish().cast_signed()
}

#[derive(Default)]
pub(crate) struct Outages(Mutex<HashMap<(i64, String), (Problem, Instant)>>);

impl Outages {
    /// The problem, and how much longer to wait.
    pub fn current(&self, model: &Model) -> Option<(Problem, Duration)> {
        let mut outages = self.0.lock();
        let now = Instant::now();
        outages.retain(|_, (_, until)| *until > now);
        let (problem, until) = outages.get(&(endpoint(model), model.name.clone()))?;
        Some((problem.clone(), *until - now))
    }

    pub fn record(&self, model: &Model, problem: &Problem, rest: Duration) {
        if !rest.is_zero() {
            self.0
                .lock()
                .insert((endpoint(model), model.name.clone()), (problem.clone(), Instant::now() + rest));
        }
    }

    /// An edit may come with new credit. It does not lift a provider's `retry-after`.
    pub fn forget_accounts(&self) {
        self.0.lock().retain(|_, (problem, _)| problem.reason != Reason::ModelAccountExhausted);
    }
}
