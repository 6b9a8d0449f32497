//! Events that come together share a transaction, and nothing else shows it.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::RngExt;
use rand::rngs::StdRng;
use superagent_domain::config::Proactivity;
use superagent_domain::routing::{Disposition, Origin};
use superagent_domain::{Event, EventKind, Head, Reason, ReplicaId, RouterId};
use superagent_in_process::{LOOPBACK, until};
use superagent_store::{Receipt, Result, Store};
use tokio::task::unconstrained;
use tokio::time::{sleep, timeout};

use crate::seeds::{Seen, for_each_seed, pick};
use crate::world::{World, event, retry, thread, verdict};

const EVENTS: usize = 80;
const THREADS: u64 = 12;
/// An event waits only so long for its thread's earlier ones, so a slower case is tried again.
const KEEPS_ORDER: Duration = Duration::from_secs(3);

/// With no generated id in it. Workers are known by the name of their first subscription.
const OUTCOME: &str = "
    with named as (select w.*, (select min(name) from subscriptions where worker_id = w.id) as label from workers w)
    select concat_ws(' ', t.key, disposition, replace(reason, coalesce(w.name, ''), ''), is_context, w.label,
                     (select array(select key & 1099511627775 from unnest(keys) key order by 1) from documents where trigger_id = t.id),
                     (select count(*) from inbox where body = t.id),
                     'at', rank() over (partition by thread_id order by seq))
    from triggers t left join named w on w.id = t.worker_id
    union all select concat_ws(' ', label, phase, requester, unread, woken, due_at is null, stuck)
    from named w join sessions s on s.id = w.session_id
    union all select concat_ws(' ', lane, people, (select array_agg(key order by key) from triggers t where t.id = any(o.triggers)))
    from outbox o
    order by 1";

async fn ingest(world: &World, origin: &Origin, event: &Event) -> Result<Receipt> {
    let (verdict, problem) = (verdict(event, Proactivity::Observe), Reason::ForgeUnavailable.because("slow"));
    world.store.ingest(origin, event, if event.text == "Held." { Err(&problem) } else { Ok(&verdict) }).await
}

/// Six Workers on the first eight threads. The first two have two each, and the first four are running and paused by the watchdog.
async fn team(world: &World) -> Origin {
    let (origin, mut workers) = (world.reset().await, Vec::new());
    for position in 0..6 {
        let worker = world.new_worker(&origin).await.unwrap();
        if position < 4 {
            let lease = world.store.claim(&ReplicaId::generate(), &worker.session).await.unwrap().unwrap();
            world.admit(&lease).await.unwrap();
        }
        workers.push(worker);
    }
    world.column("update sessions set stuck = true where owner is not null returning id").await;
    for (number, worker) in (1..=8).zip(workers.iter().cycle()) {
        let (key, name) = (thread(number), format!("thread-{number}"));
        world.store.apply_subscription(&origin, &key, &worker.id, &name, &name).await.unwrap().unwrap();
    }
    origin
}

fn invent(rng: &mut StdRng) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    for position in 0..EVENTS {
        let number = rng.random_range(1..=THREADS);
        // Which of two threads first reaches their one Worker is a race, so there it must not matter.
        let (login, text) = match number {
            1 | 2 | 7 | 8 => ("maintainer", "Two words."),
            _ => (
                pick(rng, &["maintainer", "maintainer", "maintainer", "writer", "stranger", "agent"]),
                pick(rng, &["@agent please", "Just talking.", "More of it, 请看", "", "@agent status"]),
            ),
        };
        let text = if number == THREADS && rng.random_bool(0.3) { "Held." } else { text };
        let new = event(format!("event-{position}"), number, EventKind::Commented, login, text);
        events.push(events.last().filter(|_| rng.random_bool(0.1)).cloned().unwrap_or(new));
    }
    events
}

#[tokio::test]
async fn events_that_come_together_end_as_they_would_one_by_one() {
    let world = World::new().await;
    let expected = ["delivered", "undecided", "batched", "filtered", "answered", "held", "together"];
    for_each_seed(3, &expected, async |mut rng| {
        let (events, origin) = (invent(&mut rng), team(&world).await);
        for event in &events {
            retry(async || ingest(&world, &origin, event).await).await.unwrap();
        }
        let one_by_one = world.column(OUTCOME).await;
        let together = async || {
            let origin = team(&world).await;
            // If Tokio made some of them yield first, they would not come in order.
            let receipts = unconstrained(join_all(events.iter().map(|event| ingest(&world, &origin, event))));
            timeout(KEEPS_ORDER, receipts)
                .await
                .map_err(|_| sqlx::Error::PoolTimedOut)?
                .into_iter()
                .collect::<Result<Vec<_>>>()
        };
        for (event, receipt) in events.iter().zip(retry(together).await.unwrap()) {
            let key = sqlx::query_scalar::<_, String>("select key from triggers where id = $1");
            assert_eq!(key.bind(&receipt.trigger).fetch_one(&world.sql).await.unwrap(), event.key);
        }
        assert_eq!(world.column(OUTCOME).await, one_by_one);
        let seen = "select disposition from triggers
                    union select 'together' from documents group by xmin::text having count(*) > 1";
        Seen::from_iter(world.column(seen).await)
    })
    .await;
}

/// They go first, one alone and one in a batch, so that up to eight that come with them are all in the next.
fn crowd() -> impl Iterator<Item = Event> {
    (101..=102)
        .map(|number| event(format!("crowd-{number}"), number, EventKind::Commented, "writer", "Hello."))
}

async fn in_one_batch(world: &World, origin: &Origin, events: &[Event]) -> Vec<Disposition> {
    let all = Vec::from_iter(crowd().chain(events.iter().cloned()));
    let store = async |event| retry(async || ingest(world, origin, event).await).await.unwrap().disposition;
    unconstrained(join_all(all.iter().map(store))).await.split_off(crowd().count())
}

fn comment(number: u64) -> Event {
    event(format!("event-{number}"), number, EventKind::Commented, "maintainer", "More.")
}

#[tokio::test]
async fn a_batch_that_meets_a_locked_thread_still_stores_the_others() {
    let world = World::new().await;
    let (origin, mut rival) = (team(&world).await, world.sql.begin().await.unwrap());
    sqlx::query("select from threads where key like '%#3' for update").execute(&mut *rival).await.unwrap();
    let (events, delivered) =
        ([3, 4, 5, 6].map(comment), "select id from triggers where disposition = 'delivered'");
    let releasing = async {
        until("the others are stored", async || (world.column(delivered).await.len() == 3).then_some(()))
            .await;
        rival.rollback().await.unwrap();
    };
    let (stored, ()) = tokio::join!(in_one_batch(&world, &origin, &events), releasing);
    assert_eq!(stored, [Disposition::Delivered; 4]);
}

#[tokio::test]
async fn an_event_stays_in_a_slow_batch_that_is_storing_it() {
    const SLOW_DISK: &str = "
        create function dawdle() returns trigger language plpgsql as 'begin perform pg_sleep(0.6); return null; end';
        create trigger dawdle before insert on triggers execute function dawdle()";
    let world = World::new().await;
    let (origin, events) = (world.reset().await, Vec::from_iter(crowd().chain([3, 4].map(comment))));
    sqlx::raw_sql(SLOW_DISK).execute(&world.sql).await.unwrap();
    let started = Instant::now();
    let receipts = unconstrained(join_all(events.iter().map(|event| ingest(&world, &origin, event)))).await;
    // A batch that runs out of time in mid-commit does leave duplicates.
    let may_have_run_out = started.elapsed() > Duration::from_millis(1600);
    assert!(receipts.into_iter().all(|receipt| !receipt.unwrap().duplicate || may_have_run_out));
}

#[tokio::test]
async fn an_event_sees_what_another_in_its_batch_has_changed() {
    let world = World::new().await;
    let origin = team(&world).await;
    // The Worker of threads 1 and 7 resumes for the comment, and is then there to hear of the close.
    let id = "select worker_id from subscriptions where name = 'thread-1'";
    let worker = world.store.worker(&origin.router, &world.column(id).await[0].parse().unwrap()).await;
    world.stop(&worker.unwrap().unwrap()).await.unwrap();
    let head = Some(Head { sha: "new".into(), branch: None, run: None });
    let events = [
        comment(1),
        event("closed".into(), 7, EventKind::Closed, "maintainer", ""),
        Event { head: head.clone(), ..event("push".into(), 3, EventKind::Pushed, "maintainer", "") },
        Event { number: None, head, ..event("run".into(), 3, EventKind::CiPassed, "ci[bot]", "test") },
    ];
    in_one_batch(&world, &origin, &events).await;
    let missed = "select later.key from triggers earlier join triggers later on later.seq > earlier.seq
                  where (earlier.key, later.key, later.disposition) = ('event-1', 'closed', 'filtered')
                     or (earlier.key, later.key) = ('push', 'run') and later.thread_id is null";
    assert_eq!(world.column(missed).await, [""; 0]);
}

#[tokio::test]
async fn twins_without_a_thread_are_stored_once() {
    let world = World::new().await;
    let origin = world.reset().await;
    let head = Some(Head { sha: "unknown".into(), branch: None, run: None });
    let twin = Event { number: None, head, ..event("run".into(), 1, EventKind::CiPassed, "ci[bot]", "test") };
    let receipts = join_all([&twin; 8].map(async |twin| ingest(&world, &origin, twin).await.unwrap())).await;
    assert_eq!(receipts.iter().filter(|receipt| !receipt.duplicate).count(), 1);
    assert!(receipts.iter().all(|receipt| receipt.trigger == receipts[0].trigger));
}

#[tokio::test(start_paused = true)]
async fn while_postgres_is_silent_a_burst_is_refused_before_a_forge_gives_up() {
    const GITHUBS_DEADLINE: Duration = Duration::from_secs(10);
    let silent = std::net::TcpListener::bind(LOOPBACK).unwrap();
    let store = Store::new(&format!("postgres://nobody@{}/none", silent.local_addr().unwrap())).unwrap();
    let origin = Origin { router: RouterId::generate(), source: "code".into() };
    let ingest = async |position: u64, spacing: u64| {
        // Half of them share a thread.
        let event = event(
            position.to_string(),
            1 + position % 2 * position,
            EventKind::Commented,
            "maintainer",
            "Hello.",
        );
        let verdict = verdict(&event, Proactivity::Observe);
        sleep(Duration::from_millis(position * spacing)).await;
        timeout(GITHUBS_DEADLINE, store.on_behalf_of("team", store.ingest(&origin, &event, Ok(&verdict))))
            .await
    };
    for spacing in [0, 10, 70, 170, 230, 370] {
        let answers = join_all((0..500).map(|position| ingest(position, spacing))).await;
        let refused = answers.iter().filter(|answer| matches!(answer, Ok(Err(_))));
        assert_eq!(refused.count(), 500, "{spacing} ms apart");
    }
}
