//! Events that reach a source together share a transaction, since most of a statement's cost is the same for one row as for many.
//!
//! No timer gathers them. An event is stored alone unless others are under way, and a batch is what came during the last.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use superagent_domain::routing::{Origin, Verdict};
use superagent_domain::{Event, Problem, ThreadKey};
use tokio::sync::{Mutex as Turn, Notify, OwnedMutexGuard, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use crate::ingest::Arrival;
use crate::pool::{ACQUIRE_TIMEOUT, Work};
use crate::{Error, Receipt, Result, Store, placing};

const BATCH: usize = 64;
/// While one waits for the disk or the operator, Postgres works on the other.
const BATCHES_AT_ONCE: usize = 2;
/// Fewer events than this wait for the batch that is under way, since a small one beside it would only slow it down.
const WORTH_ANOTHER: usize = 8;
/// For a batch to start, and again for it to end. It bounds the queue while Postgres is away.
const BATCH_DEADLINE: Duration = Duration::from_secs(1);

/// A value for each key, for as long as anyone has it.
struct InUse<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for InUse<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Default> InUse<K, V> {
    fn get(&self, key: K) -> Arc<V> {
        let mut all = self.0.lock();
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let new = Arc::default();
            all.retain(|_, value| value.strong_count() > 0);
            all.insert(key, Arc::downgrade(&new));
            new
        })
    }
}

#[derive(Default)]
pub(crate) struct Intakes(InUse<Origin, Intake>);

#[derive(Default)]
struct Intake {
    /// One event of each thread is under way at a time, so that none overtakes another that has left its batch.
    threads: InUse<ThreadKey, Turn<()>>,
    queue: Mutex<Queue>,
    /// Whoever hears it stores the next batch.
    batch_ended: Notify,
}

struct Waiting {
    arrival: Arrival,
    answer: oneshot::Sender<Receipt>,
    until: Instant,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<Waiting>,
    batches: usize,
}

/// Counts a batch until it is stored, or given up.
struct UnderWay<'a>(&'a Intake);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().batches -= 1;
        self.0.batch_ended.notify_one();
    }
}

impl Intake {
    /// A thread that is stuck is not waited for here, but in Postgres, where its lane has a limit.
    async fn turn_in_thread(&self, event: &Event) -> Option<OwnedMutexGuard<()>> {
        timeout(ACQUIRE_TIMEOUT, self.threads.get(event.thread_key()?).lock_owned()).await.ok()
    }

    fn next_batch(&self) -> Option<(UnderWay<'_>, Vec<Waiting>)> {
        let Queue { waiting, batches } = &mut *self.queue.lock();
        waiting.retain(|event| !event.answer.is_closed());
        let least = if *batches == 0 { 1 } else { WORTH_ANOTHER };
        if *batches == BATCHES_AT_ONCE || waiting.len() < least {
            return None;
        }
        *batches += 1;
        Some((UnderWay(self), waiting.drain(..waiting.len().min(BATCH)).collect()))
    }
}

impl Store {
    /// Stores an event. Without a verdict it is held, for [`Self::release`].
    pub async fn ingest(
        &self,
        origin: &Origin,
        event: &Event,
        verdict: Result<&Verdict, &Problem>,
    ) -> Result<Receipt> {
        let (intake, arrival) = (self.intakes.0.get(origin.clone()), || Arrival::new(origin, event, verdict));
        let turn = intake.turn_in_thread(event).await;
        if Arc::strong_count(&intake) > 1
            && turn.is_some() == event.thread_key().is_some()
            && !verdict.is_ok_and(|verdict| placing::reaches_beyond_thread(event, verdict))
            && let Some(receipt) = self.ingest_with_others(&intake, origin, arrival()).await
        {
            return Ok(receipt);
        }
        // A session that loses a race resumes from its log, but a forge never delivers again.
        match self.ingest_alone(origin, arrival()).await {
            Err(error) if error.is_lost_race() => self.ingest_alone(origin, arrival()).await,
            stored => stored,
        }
    }

    async fn ingest_alone(&self, origin: &Origin, arrival: Arrival) -> Result<Receipt> {
        let mut receipts = Box::pin(self.begin().await?.take_in(origin, vec![arrival])).await?;
        Ok(receipts.pop().flatten().ok_or(sqlx::Error::RowNotFound)?)
    }

    /// None if it has to try alone. That is all that a batch's failure means, whichever event caused it.
    async fn ingest_with_others(
        &self,
        intake: &Intake,
        origin: &Origin,
        arrival: Arrival,
    ) -> Option<Receipt> {
        let ((answer, mut receipt), until) = (oneshot::channel(), Instant::now() + BATCH_DEADLINE);
        intake.queue.lock().waiting.push(Waiting { arrival, answer, until });
        loop {
            if let Some((_under_way, batch)) = intake.next_batch() {
                Box::pin(self.store_batch(origin, batch)).await;
            }
            tokio::select! {
                biased;
                receipt = &mut receipt => return receipt.ok(),
                () = sleep_until(until) => break,
                () = intake.batch_ended.notified() => {}
            }
        }
        // If a batch has it by now, that gives the answer.
        intake.queue.lock().waiting.retain(|event| event.until > until);
        receipt.await.ok()
    }

    async fn store_batch(&self, origin: &Origin, batch: Vec<Waiting>) {
        let (arrivals, answers): (Vec<_>, Vec<_>) =
            batch.into_iter().map(|event| (event.arrival, event.answer)).unzip();
        let storing = async { self.begin_for(Work::Batch).await?.take_in(origin, arrivals).await };
        match timeout(BATCH_DEADLINE, storing).await.unwrap_or(Err(Error::Silent)) {
            Ok(receipts) => {
                for (answer, receipt) in answers.into_iter().zip(receipts) {
                    // Its caller may have gone.
                    _ = receipt.map(|receipt| answer.send(receipt));
                }
            }
            Err(error) => tracing::debug!(%error, "storing a batch of events"),
        }
    }
}
