//! People who open issues and keep commenting on them. Every event carries a token that its Worker must repeat.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use superagent_scenarios::WEBHOOK_SECRET;
use superagent_test_forges::{Webhook, until};

use crate::{REPOSITORY, World};

const EVENTS_IN_A_THREAD: usize = 40;
const THREADS_AT_ONCE: usize = 5;
/// As a forge does, give up on a replica that is frozen.
const DELIVERY_DEADLINE: Duration = Duration::from_secs(5);

pub struct Thread {
    pub number: u64,
    /// Each was acknowledged.
    pub tokens: Vec<String>,
}

#[derive(Default)]
pub struct Sent {
    pub threads: Vec<Thread>,
    unacknowledged: usize,
    redelivered: usize,
}

impl fmt::Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events: usize = self.threads.iter().map(|thread| thread.tokens.len()).sum();
        write!(f, "acknowledged: {events} events in {} threads; ", self.threads.len())?;
        write!(
            f,
            "{} deliveries failed and were repeated, and {} acknowledged ones were sent again",
            self.unacknowledged, self.redelivered
        )
    }
}

pub async fn send(world: &World) -> Sent {
    let (begun, unacknowledged, redelivered) =
        (AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(0));
    let deliver = async |webhook: &Webhook| {
        until("a delivery is acknowledged", async || {
            let answer =
                tokio::time::timeout(DELIVERY_DEADLINE, webhook.send(&world.hook_url, WEBHOOK_SECRET)).await;
            let acknowledged = matches!(answer, Ok(Ok(status)) if status.is_success());
            unacknowledged.fetch_add(usize::from(!acknowledged), Ordering::Relaxed);
            acknowledged.then_some(())
        })
        .await;
    };
    let converse = async |index: usize| {
        let mut random = StdRng::seed_from_u64(world.seed << 32 | index as u64);
        let mut thread = Thread { number: 0, tokens: Vec::new() };
        for n in 0..EVENTS_IN_A_THREAD {
            let due_after = begun.fetch_add(1, Ordering::Relaxed) * world.faults / world.events;
            until("the faults catch up", async || {
                (world.faults_done.load(Ordering::Relaxed) >= due_after.min(world.faults)).then_some(())
            })
            .await;
            // Some come in bursts, and some find their Worker at rest.
            tokio::time::sleep(Duration::from_millis([0, 0, 300, 1500][random.random_range(0..4)])).await;
            let token = format!("ev_{index}_{n}");
            let webhook = match n {
                0 => world.github.open_issue(
                    REPOSITORY,
                    "maintainer",
                    "Keep count",
                    &format!("@agent {token}"),
                ),
                _ => world.github.comment(REPOSITORY, thread.number, "maintainer", &token),
            };
            let webhook = webhook.unwrap();
            deliver(&webhook).await;
            thread.number = webhook.number();
            thread.tokens.push(token);
            if random.random_ratio(1, 20) {
                redelivered.fetch_add(1, Ordering::Relaxed);
                deliver(&webhook).await;
            }
        }
        thread
    };
    // One more thread, whose events come after the last fault, so that every fault meets a request.
    let threads = stream::iter(0..=world.events.div_ceil(EVENTS_IN_A_THREAD))
        .map(converse)
        .buffer_unordered(THREADS_AT_ONCE)
        .collect()
        .await;
    Sent { threads, unacknowledged: unacknowledged.into_inner(), redelivered: redelivered.into_inner() }
}
