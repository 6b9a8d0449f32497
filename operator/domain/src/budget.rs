//! What may be spent, in weighted tokens and in money.

use crate::Cost;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    /// A cached token counts a tenth.
    pub tokens: i64,
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub tokens: i64,
    pub cost: Option<Cost>,
    /// Their names in the Router's `budget`.
    pub fields: (&'static str, &'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub day: Limit,
    pub worker: Limit,
    pub speculative_day: Limit,
    pub speculation: Limit,
}

/// The part of a limit that has been reached, or nearly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reached {
    /// Such as "its 5000 tokens".
    pub amount: String,
    pub field: &'static str,
}

impl Limit {
    pub fn reached(self, spent: Spent) -> Option<Reached> {
        self.passed(spent, 100)
    }

    pub fn nearly_reached(self, spent: Spent) -> Option<Reached> {
        self.passed(spent, 80)
    }

    fn passed(self, spent: Spent, percent: i128) -> Option<Reached> {
        let is_past = |spent: i64, limit: i64| i128::from(spent) * 100 >= i128::from(limit) * percent;
        match self.cost {
            Some(cost) if is_past(spent.cost.0, cost.0) => {
                Some(Reached { amount: format!("its cost of {cost}"), field: self.fields.1 })
            }
            _ => is_past(spent.tokens, self.tokens)
                .then(|| Reached { amount: format!("its {} tokens", self.tokens), field: self.fields.0 }),
        }
    }
}

impl Budget {
    pub fn of_day(self, speculative: bool) -> Limit {
        if speculative { self.speculative_day } else { self.day }
    }

    pub fn counts_money(self) -> bool {
        [self.day, self.worker, self.speculative_day, self.speculation]
            .iter()
            .any(|limit| limit.cost.is_some())
    }
}
