//! Postgres, shared fairly. A namespace may have only half of the connections at once, so its flood queues in a lane of
//! its own. It also gives way while a quieter one is at work, since it would otherwise keep every core busy.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Store;
use crate::pool::{ACQUIRE_TIMEOUT, CONNECTIONS};

/// The lane of every command line and dashboard. They poll, so they neither give way nor are given it.
pub const PEOPLE: &str = "all people";
const WIDTH: usize = CONNECTIONS / 2;
/// Places a second. Some hundreds of Workers stay below it.
const BUSY: f64 = 200.0;
/// How long a quiet lane counts as at work, and so the longest that a busy one waits for each place.
const GIVE_WAY: Duration = Duration::from_millis(25);

tokio::task_local! {
    /// With how many places in it the task has.
    static LANE: (Arc<Lane>, Arc<AtomicUsize>);
}

/// Which quiet lane last took a place, and when.
type LastQuiet = Arc<Mutex<Option<(Arc<str>, Instant)>>>;

#[derive(Default)]
pub(crate) struct Lanes {
    by_namespace: Mutex<HashMap<String, Arc<Lane>>>,
    last_quiet: LastQuiet,
}

struct Lane {
    places: Arc<Semaphore>,
    name: Arc<str>,
    /// Its places a second, and as of when.
    rate: Mutex<(f64, Instant)>,
    last_quiet: LastQuiet,
}

impl Lanes {
    fn of(&self, namespace: &str) -> Arc<Lane> {
        let new = || {
            Arc::new(Lane {
                places: Arc::new(Semaphore::new(WIDTH)),
                name: namespace.into(),
                rate: Mutex::new((0.0, Instant::now())),
                last_quiet: self.last_quiet.clone(),
            })
        };
        self.by_namespace.lock().entry(namespace.into()).or_insert_with(new).clone()
    }
}

impl Lane {
    /// Counts a place.
    fn must_give_way(&self, now: Instant) -> bool {
        let (mut rate, mut last_quiet) = (self.rate.lock(), self.last_quiet.lock());
        *rate = (rate.0 * (-(now - rate.1).as_secs_f64()).exp() + 1.0, now);
        if rate.0 < BUSY {
            *last_quiet = Some((self.name.clone(), now));
        }
        rate.0 >= BUSY
            && last_quiet.as_ref().is_some_and(|(name, at)| *name != self.name && now - *at < GIVE_WAY)
    }
}

impl Store {
    /// Whatever `work` asks of Postgres counts against this namespace's share.
    pub async fn on_behalf_of<T>(&self, namespace: &str, work: impl Future<Output = T>) -> T {
        LANE.scope((self.pool.lanes.of(namespace), Arc::default()), work).await
    }
}

pub(crate) struct Place {
    _permit: OwnedSemaphorePermit,
    held: Arc<AtomicUsize>,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.held.fetch_sub(1, Ordering::Relaxed);
    }
}

/// For work that shares the next place, so that a flood in batches still counts as one.
pub(crate) fn count_company(others: usize) {
    _ = LANE.try_with(|(lane, _)| lane.rate.lock().0 += others as f64);
}

/// A task that has a place does not wait for a second, which those behind its locks could be holding.
pub(crate) async fn take_place() -> sqlx::Result<Option<Place>> {
    let lane = LANE.try_with(Clone::clone).ok().filter(|(_, held)| held.load(Ordering::Relaxed) == 0);
    let Some((lane, held)) = lane else { return Ok(None) };
    let permit = tokio::time::timeout(ACQUIRE_TIMEOUT, lane.places.clone().acquire_owned()).await;
    let permit = permit.ok().and_then(Result::ok).ok_or(sqlx::Error::PoolTimedOut)?;
    if &*lane.name != PEOPLE && lane.must_give_way(Instant::now()) {
        tokio::time::sleep(GIVE_WAY).await;
    }
    held.fetch_add(1, Ordering::Relaxed);
    Ok(Some(Place { _permit: permit, held }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_lane_gives_way_only_while_a_quiet_one_is_at_work() {
        let lanes = Lanes::default();
        let (busy, quiet, start) = (lanes.of("busy"), lanes.of("quiet"), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let waits: Vec<bool> = (0..1000).map(|millisecond| busy.must_give_way(at(millisecond))).collect();
        assert!(!waits.contains(&true), "it is alone");
        assert!(!quiet.must_give_way(at(1000)));
        assert!(busy.must_give_way(at(1001)));
        assert!(!busy.must_give_way(at(1030)));
        assert!(!quiet.must_give_way(at(5000)) && !busy.must_give_way(at(5001)), "its flood is over");
    }
}
