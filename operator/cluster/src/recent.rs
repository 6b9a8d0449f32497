//! What has happened lately, so that it is not done again too soon.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Each entry is forgotten after the same time.
pub struct Recent<V = ()> {
    lasts: Duration,
    entries: Mutex<HashMap<String, (Instant, V)>>,
}

impl<V: Clone> Recent<V> {
    pub fn lasting(lasts: Duration) -> Self {
        Self { lasts, entries: Mutex::default() }
    }

    /// With the time that it has left.
    pub fn get(&self, key: &str) -> Option<(V, Duration)> {
        let entries = self.entries.lock();
        let (at, value) = entries.get(key)?;
        Some((value.clone(), self.lasts.checked_sub(at.elapsed())?))
    }

    pub fn record(&self, key: &str, value: V) {
        let mut entries = self.entries.lock();
        entries.retain(|_, (at, _)| at.elapsed() < self.lasts);
        entries.insert(key.into(), (Instant::now(), value));
    }
}
