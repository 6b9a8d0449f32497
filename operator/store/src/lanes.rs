//! Postgres, shared fairly. A namespace may have only half of the connections at once, so its flood queues in a lane of
//! its own. It also gives way while a quieter one is at work, since it would otherwise keep every core busy.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Store;
use crate::pool::CONNECTIONS;

/// The lane of every command line and dashboard. They poll, so they neither give way nor are given it.
pub const PEOPLE: &str = "all people";
const WIDTH: usize = CONNECTIONS / 2;
/// Places that are held, on average. Time counts, and not their number, since one may be a statement or a whole batch.
const BUSY: f64 = 0.5;
/// How long after its last place a quiet lane counts as at work.
const AT_WORK: Duration = Duration::from_millis(25);
/// For each place, with its time in the queue. It outlasts a dispatch, which a flood would otherwise come back in the middle of.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// A place that was held for longer met a stall. One stall of all its places does not make an idle lane busy.
const LONGEST_COUNTED: Duration = Duration::from_millis(50);

tokio::task_local! {
    static LANE: Arc<Lane>;
}

/// The last two quiet lanes to take a place, and when. A flood that has given way may be one of them.
type LastQuiet = Arc<Mutex<[Option<(Arc<str>, Instant)>; 2]>>;

#[derive(Default)]
pub(crate) struct Lanes {
    by_namespace: Mutex<HashMap<String, Arc<Lane>>>,
    last_quiet: LastQuiet,
}

struct Lane {
    places: Arc<Semaphore>,
    name: Arc<str>,
    /// How many places it has held over about the last second, and as of when.
    load: Mutex<(f64, Instant)>,
    last_quiet: LastQuiet,
}

impl Lanes {
    fn of(&self, namespace: &str) -> Arc<Lane> {
        let new = || {
            Arc::new(Lane {
                places: Arc::new(Semaphore::new(WIDTH)),
                name: namespace.into(),
                load: Mutex::new((0.0, Instant::now())),
                last_quiet: self.last_quiet.clone(),
            })
        };
        self.by_namespace.lock().entry(namespace.into()).or_insert_with(new).clone()
    }
}

impl Lane {
    /// Counts the time for which a place was held, and gives the load.
    fn count(&self, held: Duration, now: Instant) -> f64 {
        let mut load = self.load.lock();
        *load = (load.0 * (-(now - load.1).as_secs_f64()).exp() + held.as_secs_f64(), now);
        load.0
    }

    fn is_busy(&self, now: Instant) -> bool {
        self.count(Duration::ZERO, now) >= BUSY
    }

    /// Busy lanes now give way to it, unless it only finds the owner of an event, whose flood would then wait for itself.
    fn work_quietly(&self, now: Instant) {
        if self.name.contains(' ') {
            return;
        }
        let [last, before] = &mut *self.last_quiet.lock();
        if let Some(other) = last.replace((self.name.clone(), now)).filter(|(name, _)| *name != self.name) {
            *before = Some(other);
        }
    }

    /// How long a place of a busy lane, which was wanted at `since`, waits before it looks again.
    fn wait(&self, since: Instant, now: Instant) -> Option<Duration> {
        let (_, at) = self.last_quiet.lock().iter().flatten().find(|(name, _)| *name != self.name)?.clone();
        Some((at + AT_WORK).min(since + LONGEST_WAIT) - now).filter(|wait| !wait.is_zero())
    }
}

impl Store {
    /// Whatever `work` asks of Postgres counts against this namespace's share. A name with a space is a lane that teams share.
    pub async fn on_behalf_of<T>(&self, namespace: &str, work: impl Future<Output = T>) -> T {
        LANE.scope(self.pool.lanes.of(namespace), work).await
    }
}

pub(crate) struct Place {
    _permit: OwnedSemaphorePermit,
    lane: Arc<Lane>,
    taken: Instant,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.lane.count(self.taken.elapsed().min(LONGEST_COUNTED), Instant::now());
    }
}

/// None for work that is on no namespace's behalf.
pub(crate) async fn take_place() -> sqlx::Result<Option<Place>> {
    let Ok(lane) = LANE.try_with(Arc::clone) else { return Ok(None) };
    let since = Instant::now();
    let permit = lane.places.clone().acquire_owned().await.map_err(|_| sqlx::Error::PoolClosed)?;
    if &*lane.name != PEOPLE {
        if lane.is_busy(Instant::now()) {
            while let Some(wait) = lane.wait(since, Instant::now()) {
                tokio::time::sleep(wait).await;
            }
        } else {
            lane.work_quietly(Instant::now());
        }
    }
    Ok(Some(Place { _permit: permit, lane, taken: Instant::now() }))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::try_join_all;

    use super::*;

    #[test]
    fn a_busy_lane_gives_way_only_while_a_quiet_one_is_at_work() {
        let lanes = Lanes::default();
        let (busy, quiet, start) = (lanes.of("busy"), lanes.of("quiet"), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let wait = |since, now| busy.wait(at(since), at(now)).map(|wait| wait.as_millis());
        for millisecond in 0..1000 {
            busy.count(Duration::from_millis(2), at(millisecond));
            quiet.count(Duration::from_micros(200), at(millisecond));
        }
        assert!(busy.is_busy(at(999)) && !quiet.is_busy(at(999)));
        lanes.of("forge acme/shop").work_quietly(at(999));
        assert_eq!(wait(999, 999), None, "no other team is at work");
        quiet.work_quietly(at(1000));
        assert_eq!([wait(1001, 1001), wait(1001, 1030)], [Some(24), None]);
        quiet.work_quietly(at(1090));
        assert_eq!([wait(1001, 1091), wait(1001, 1101)], [Some(10), None], "it does not wait for ever");
        assert!(!busy.is_busy(at(5000)), "its flood is over");
        for (lane, now) in [(&quiet, 5001), (&busy, 5002), (&busy, 5003)] {
            lane.work_quietly(at(now));
        }
        assert_eq!(wait(5000, 5004), Some(22), "its own work does not hide another's");
    }

    #[tokio::test]
    async fn one_tasks_parallel_queries_stop_at_half_of_the_connections() {
        let queries = async {
            let mut held = try_join_all((0..WIDTH).map(|_| take_place())).await.unwrap();
            assert!(take_place().now_or_never().is_none());
            held.pop();
            assert!(take_place().await.unwrap().is_some());
        };
        LANE.scope(Lanes::default().of("team"), queries).await;
    }

    #[tokio::test]
    async fn a_stall_does_not_make_its_victim_busy() {
        let lane = Lanes::default().of("team");
        let places = LANE.scope(lane.clone(), try_join_all((0..WIDTH).map(|_| take_place()))).await;
        for mut place in places.unwrap().into_iter().flatten() {
            place.taken -= Duration::from_secs(3);
        }
        assert!(!lane.is_busy(Instant::now()));
    }
}
