//! What a model call took, and what that cost.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The tokens of one call, estimated from bytes where the server reports none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Prompt tokens that were not read from a cache.
    pub input: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached: u64,
    /// Those of `input` that were written to a cache which charges for it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub written: u64,
    pub output: u64,
    /// At the prices of the time, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

fn is_zero(tokens: &u64) -> bool {
    *tokens == 0
}

impl Usage {
    /// What a budget is charged: a cached token counts a tenth.
    pub fn weighted(self) -> u64 {
        self.input + self.cached.div_ceil(10) + self.output
    }

    /// How much of the context window is taken after this turn.
    pub fn context(self) -> u64 {
        self.input + self.cached + self.output
    }
}

/// In millionths of whatever currency the prices are in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "sql", derive(sqlx::Type), sqlx(transparent))]
pub struct Cost(pub i64);

impl Cost {
    /// None for nothing, which is what a model without prices costs.
    pub fn shown(self) -> Option<String> {
        (self.0 > 0).then(|| self.to_string())
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.4}", self.0 as f64 / 1e6)
    }
}

/// For a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub cached: f64,
    pub written: f64,
    pub output: f64,
}

impl Prices {
    pub fn of(self, usage: Usage) -> Cost {
        let parts = [
            (usage.input.saturating_sub(usage.written), self.input),
            (usage.cached, self.cached),
            (usage.written, self.written),
            (usage.output, self.output),
        ];
        Cost(parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>().round() as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_price() {
        let prices = Prices { input: 4.0, cached: 0.4, written: 5.0, output: 20.0 };
        let usage = Usage { input: 3000, cached: 100_000, written: 1000, output: 500, cost: None };
        assert_eq!(prices.of(usage).to_string(), "0.0630");
    }
}
