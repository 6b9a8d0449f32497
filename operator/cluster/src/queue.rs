//! A work queue of object names. Unlike kube's controller, it also reconciles a name whose object
//! is gone or not yet made, which is how rows and objects are kept in step without finalizers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::Result;
use crate::cache::Key;

const CONCURRENCY: usize = 8;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(15);

/// When to look at an object again even if nothing changes.
pub type Again = Option<Duration>;

#[derive(Default)]
pub struct Queue {
    due: Mutex<Due>,
    added: Notify,
}

#[derive(Default)]
struct Due {
    /// For each namespace, so that each gets its turn however many names another has queued.
    by_time: BTreeMap<String, BTreeSet<(Instant, Key)>>,
    by_key: HashMap<Key, Instant>,
    last_served: String,
}

impl Due {
    /// A name is queued once, for the earliest time asked.
    fn insert(&mut self, key: Key, at: Instant) {
        if self.by_key.get(&key).is_some_and(|queued| *queued <= at) {
            return;
        }
        let queued = self.by_time.entry(key.namespace.clone()).or_default();
        if let Some(later) = self.by_key.insert(key.clone(), at) {
            queued.remove(&(later, key.clone()));
        }
        queued.insert((at, key));
    }

    /// Takes a name that is due, or says when the next will be.
    fn take(&mut self, busy: &HashSet<Key>) -> Result<Key, Option<Instant>> {
        let (now, last) = (Instant::now(), self.last_served.as_str());
        let in_turn = self
            .by_time
            .range::<str, _>((Excluded(last), Unbounded))
            .chain(self.by_time.range::<str, _>((Unbounded, Included(last))));
        let mut firsts = in_turn.filter_map(|(_, queued)| queued.iter().find(|(_, key)| !busy.contains(key)));
        let soonest = firsts.clone();
        let next = firsts.find(|(at, _)| *at <= now).ok_or_else(|| soonest.map(|(at, _)| *at).min())?.clone();
        self.last_served.clone_from(&next.1.namespace);
        if self
            .by_time
            .get_mut(&self.last_served)
            .is_some_and(|queued| queued.remove(&next) && queued.is_empty())
        {
            self.by_time.remove(&self.last_served);
        }
        self.by_key.remove(&next.1);
        Ok(next.1)
    }
}

impl Queue {
    pub fn add(&self, key: Key) {
        self.add_within(key, Duration::ZERO);
    }

    /// Whatever else adds it meanwhile shares the pass.
    pub fn add_within(&self, key: Key, delay: Duration) {
        self.due.lock().insert(key, Instant::now() + delay);
        self.added.notify_one();
    }

    pub fn clear(&self) {
        *self.due.lock() = Due::default();
    }

    /// Reconciles queued names for ever, never one name twice at once.
    pub async fn run<F: Future<Output = Result<Again>>>(&self, kind: &str, reconcile: impl Fn(Key) -> F) {
        let mut running = FuturesUnordered::new();
        let mut busy = HashSet::new();
        let mut retries: HashMap<Key, Duration> = HashMap::new();
        loop {
            let next = if busy.len() < CONCURRENCY { self.due.lock().take(&busy) } else { Err(None) };
            let wake_at = match next {
                Ok(key) => {
                    busy.insert(key.clone());
                    let pass = reconcile(key.clone());
                    running.push(async move { (key, pass.await) });
                    continue;
                }
                Err(wake_at) => wake_at,
            };
            let (key, outcome) = tokio::select! {
                Some(ended) = running.next() => ended,
                () = self.added.notified() => continue,
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => continue,
            };
            busy.remove(&key);
            let last_retry = retries.remove(&key);
            let again = outcome.unwrap_or_else(|error| {
                tracing::warn!(kind, %key, %error, "reconciling");
                let retry = last_retry.map_or(FIRST_RETRY, |last| LAST_RETRY.min(last * 2));
                retries.insert(key.clone(), retry);
                Some(retry)
            });
            if let Some(at) = again.and_then(|delay| Instant::now().checked_add(delay)) {
                self.due.lock().insert(key, at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Key {
        Key { namespace: "team".into(), name: name.into() }
    }

    #[test]
    fn namespaces_take_turns() {
        let (mut due, other) = (Due::default(), Key { namespace: "zoo".into(), name: "a".into() });
        [key("a"), key("b"), key("c"), other.clone()]
            .into_iter()
            .for_each(|key| due.insert(key, Instant::now()));
        assert_eq!([(); 3].map(|()| due.take(&HashSet::new()).unwrap()), [key("a"), other, key("b")]);
    }

    #[test]
    fn a_name_is_queued_once_and_not_taken_while_busy() {
        let (mut due, now) = (Due::default(), Instant::now());
        let later = now + Duration::from_secs(3600);
        for (name, at) in [("a", later), ("a", now), ("a", later), ("b", later)] {
            due.insert(key(name), at);
        }
        assert_eq!(due.take(&HashSet::from([key("a")])), Err(Some(later)));
        assert_eq!(due.take(&HashSet::new()), Ok(key("a")));
        assert_eq!(due.take(&HashSet::from([key("b")])), Err(None));
    }
}
