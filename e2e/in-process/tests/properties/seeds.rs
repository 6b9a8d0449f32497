use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Names for the situations that a case came across.
pub type Seen = BTreeSet<String>;

/// Runs `case` for each seed. A full run must come across all of `expected`, or it would prove little.
pub async fn for_each_seed(default_cases: u64, expected: &[&str], case: impl AsyncFn(StdRng) -> Seen) {
    let seeds: Vec<u64> = match setting("SEED") {
        Some(seed) => vec![seed],
        None => (0..setting("CASES").unwrap_or(default_cases)).collect(),
    };
    let mut seen = Seen::new();
    for &seed in &seeds {
        let outcome = AssertUnwindSafe(case(StdRng::seed_from_u64(seed))).catch_unwind().await;
        seen.extend(outcome.unwrap_or_else(|_| panic!("the case above failed; repeat it with SEED={seed}")));
    }
    if setting("SEED").is_none() && seeds.len() as u64 >= default_cases {
        let missed: Vec<_> = expected.iter().filter(|name| !seen.contains(**name)).collect();
        assert!(missed.is_empty(), "no case came across {missed:?}");
    }
}

pub fn pick<T: Clone>(rng: &mut StdRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())].clone()
}

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a number, not {value:?}")))
}
