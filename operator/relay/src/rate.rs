//! Each source's rate limits, and its counts of what was not stored.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use superagent_domain::routing::Origin;

const BURST_SECONDS: f64 = 10.0;
const STRANGERS_SHARE: f64 = 0.1;

#[derive(Default)]
pub(crate) struct Meters {
    /// Strangers have a bucket of their own, so that they cannot crowd out the team.
    buckets: Mutex<HashMap<(Origin, bool), Bucket>>,
    counts: Mutex<HashMap<Origin, Counts>>,
}

struct Bucket {
    tokens: f64,
    filled_at: Instant,
}

#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub out_of_scope: i64,
    pub refused: i64,
    pub since: Instant,
}

impl Meters {
    pub fn admit(&self, origin: &Origin, per_second: u32, stranger: bool, now: Instant) -> bool {
        let rate = f64::from(per_second) * if stranger { STRANGERS_SHARE } else { 1.0 };
        let size = rate * BURST_SECONDS;
        let mut buckets = self.buckets.lock();
        let bucket =
            buckets.entry((origin.clone(), stranger)).or_insert(Bucket { tokens: size, filled_at: now });
        bucket.tokens =
            size.min(bucket.tokens + rate * now.saturating_duration_since(bucket.filled_at).as_secs_f64());
        bucket.filled_at = now.max(bucket.filled_at);
        let admitted = bucket.tokens >= 1.0;
        bucket.tokens -= f64::from(u8::from(admitted));
        admitted
    }

    pub fn count_out_of_scope(&self, origin: &Origin) {
        self.add(origin.clone(), Counts { out_of_scope: 1, refused: 0, since: Instant::now() });
    }

    pub fn count_refused(&self, origin: &Origin) {
        self.add(origin.clone(), Counts { out_of_scope: 0, refused: 1, since: Instant::now() });
    }

    pub fn add(&self, origin: Origin, more: Counts) {
        let merge = |counts: &mut Counts| {
            counts.out_of_scope += more.out_of_scope;
            counts.refused += more.refused;
            counts.since = counts.since.min(more.since);
        };
        self.counts.lock().entry(origin).and_modify(merge).or_insert(more);
    }

    pub fn take_counts(&self) -> HashMap<Origin, Counts> {
        std::mem::take(&mut self.counts.lock())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use superagent_domain::RouterId;

    use super::*;

    #[test]
    fn strangers_run_out_alone_and_everyone_recovers() {
        let (meters, start) = (Meters::default(), Instant::now());
        let origin = Origin { router: RouterId::generate(), source: "code".into() };
        let admitted = |stranger, now| (0..1000).filter(|_| meters.admit(&origin, 10, stranger, now)).count();
        assert_eq!((admitted(true, start), admitted(false, start)), (10, 100));
        let later = start + Duration::from_secs(2);
        assert_eq!((admitted(true, later), admitted(false, later)), (2, 20));
    }
}
