//! Which operations have run, so that none runs twice and no result is lost.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use crate::protocol::{Exit, Outcome, Output};

/// A repeat comes from a message that was in flight, so it is never this many operations late.
const REMEMBERED_IDS: usize = 8192;

#[derive(Debug, PartialEq)]
pub(crate) enum Admission {
    Run,
    Answer(Outcome),
    Ignore,
}

#[derive(Default)]
pub(crate) struct Ledger {
    fence: u64,
    running: HashSet<String>,
    held: HashMap<String, Outcome>,
    committed: HashSet<Arc<str>>,
    commit_order: VecDeque<Arc<str>>,
}

impl Ledger {
    pub fn admit(&mut self, id: &str, fence: u64) -> Admission {
        if fence < self.fence {
            return Admission::Answer(Outcome::Stale);
        }
        self.fence = fence;
        if let Some(outcome) = self.held.get(id) {
            Admission::Answer(outcome.clone())
        } else if self.committed.contains(id) || !self.running.insert(id.to_owned()) {
            Admission::Ignore
        } else {
            Admission::Run
        }
    }

    pub fn finish(&mut self, id: &str, outcome: Outcome) {
        if let Some(id) = self.running.take(id) {
            self.held.insert(id, outcome);
        }
    }

    /// The result to send now, if there is one. An id that has not started is given one, so it never will.
    pub fn cancel(&mut self, id: &str) -> Option<Outcome> {
        if self.running.contains(id) || self.committed.contains(id) {
            return None;
        }
        let cancelled = Outcome::Ran { exit: Exit::Cancelled, output: Output::default() };
        Some(self.held.entry(id.to_owned()).or_insert(cancelled).clone())
    }

    pub fn commit(&mut self, id: &str) {
        if self.held.remove(id).is_none() {
            return;
        }
        if self.commit_order.len() == REMEMBERED_IDS
            && let Some(oldest) = self.commit_order.pop_front()
        {
            self.committed.remove(&oldest);
        }
        let id = Arc::<str>::from(id);
        self.committed.insert(id.clone());
        self.commit_order.push_back(id);
    }

    pub fn held(&self) -> impl Iterator<Item = (&String, &Outcome)> {
        self.held.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_committed_ids_are_remembered() {
        let mut ledger = Ledger::default();
        for id in (0..=REMEMBERED_IDS).map(|number| number.to_string()) {
            assert_eq!(ledger.admit(&id, 1), Admission::Run);
            ledger.finish(&id, Outcome::Written);
            ledger.commit(&id);
        }
        assert_eq!((ledger.committed.len(), ledger.held().count()), (REMEMBERED_IDS, 0));
        assert_eq!(ledger.admit("1", 1), Admission::Ignore);
        assert_eq!(ledger.admit("0", 1), Admission::Run);
    }

    #[test]
    fn an_early_commit_does_not_lose_the_result() {
        let mut ledger = Ledger::default();
        ledger.admit("a", 1);
        ledger.commit("a");
        ledger.finish("a", Outcome::Written);
        assert_eq!(ledger.admit("a", 1), Admission::Answer(Outcome::Written));
    }
}
