//! Answers that are kept for a while.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

/// How long someone keeps their say after losing access.
pub(crate) const ACCESS_LIFETIME: Duration = Duration::from_secs(60);
const MOST_ENTRIES: usize = 4096;

/// A cell, so that a burst of events from one person asks once.
type Entry<V> = (Instant, Arc<OnceCell<V>>);

pub(crate) struct Memo<K, V> {
    lifetime: Duration,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    pub fn cell(&self, key: K) -> Arc<OnceCell<V>> {
        let mut entries = self.entries.lock();
        if let Some((_, cell)) = entries.get(&key).filter(|(since, _)| since.elapsed() < self.lifetime) {
            return cell.clone();
        }
        entries.retain(|_, (since, _)| since.elapsed() < self.lifetime);
        if entries.len() >= MOST_ENTRIES {
            entries.clear();
        }
        entries.entry(key).insert_entry((Instant::now(), Arc::default())).get().1.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn answers_expire_and_are_bounded() {
        let memo = Memo::new(ACCESS_LIFETIME);
        memo.cell(0).set(true).unwrap();
        assert_eq!(memo.cell(0).get(), Some(&true));
        tokio::time::advance(ACCESS_LIFETIME).await;
        assert_eq!(memo.cell(0).get(), None);
        (0..=MOST_ENTRIES).for_each(|key| drop(memo.cell(key)));
        assert!(memo.entries.lock().len() <= MOST_ENTRIES);
    }
}
