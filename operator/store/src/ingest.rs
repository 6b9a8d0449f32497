//! Storing events and sending them on their way, in one transaction under their threads' locks.

use std::collections::{HashMap, HashSet};

use sqlx::{FromRow, Row};
use superagent_domain::routing::{Disposition, Origin, Verdict};
use superagent_domain::text::storable;
use superagent_domain::{Event, Problem, ThreadId, TriggerId};

use crate::json::Json;
use crate::threads::NamedThread;
use crate::{Result, Store, Trigger, Tx, Worker};

/// What became of an event.
#[derive(Debug, FromRow)]
pub struct Receipt {
    #[sqlx(rename = "id")]
    pub trigger: TriggerId,
    pub disposition: Disposition,
    pub reason: String,
    /// It had been stored before, and nothing changed.
    pub duplicate: bool,
}

/// An event that has yet to be stored. Its trigger is held until it is placed.
pub(crate) struct Arrival {
    trigger: Trigger,
    verdict: Option<Verdict>,
}

impl Arrival {
    pub fn new(origin: &Origin, event: &Event, verdict: Result<&Verdict, &Problem>) -> Self {
        let waits = verdict.err().map_or("earlier events of its thread are held", |problem| &problem.message);
        let trigger = Trigger {
            id: TriggerId::generate(),
            origin: origin.clone(),
            thread: None,
            desk: event.desk(&origin.source),
            event: event.clone(),
            is_context: false,
            disposition: Disposition::Held,
            reason: waits.to_owned(),
            worker: None,
            was_batched: false,
            at: 0,
        };
        Self { trigger, verdict: verdict.ok().cloned() }
    }
}

impl Store {
    /// Routes a held trigger, unless another replica has done so.
    pub async fn release(
        &self,
        id: &TriggerId,
        origin: &Origin,
        event: &Event,
        verdict: &Verdict,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let thread = tx.lock_threads_of(origin, &[event]).await?.pop().flatten();
        let mut trigger =
            Trigger { id: id.clone(), thread, ..Arrival::new(origin, event, Ok(verdict)).trigger };
        let held = sqlx::query(
            "update triggers set event = $2, thread_id = $3, author = $4 where id = $1 and disposition = 'held'",
        );
        let held = held.bind(id).bind(Json(event)).bind(&trigger.thread).bind(storable(&event.signature()));
        if held.execute(&mut *tx.sql).await?.rows_affected() == 1 {
            let thread = tx.look_at_threads(&origin.router, &Vec::from_iter(&trigger.thread)).await?;
            let worker = tx.place(&mut trigger, thread.into_values().next(), verdict).await?;
            tx.update_trigger(&trigger).await?;
            tx.pass_on(&[(trigger, worker)]).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    /// Commits, and gives each event's receipt. One that shares a thread, a commit or a Worker with another is left out, since
    /// that may have changed where it goes.
    pub(crate) async fn take_in(
        mut self,
        origin: &Origin,
        arrivals: Vec<Arrival>,
    ) -> Result<Vec<Option<Receipt>>> {
        let events = Vec::from_iter(arrivals.iter().map(|arrival| &arrival.trigger.event));
        let ids = self.lock_threads_of(origin, &events).await?;
        let moved_heads = HashSet::<String>::from_iter(
            events
                .iter()
                .filter(|event| event.number.is_some())
                .filter_map(|event| Some(event.head.as_ref()?.sha.clone())),
        );
        let mut earlier = self.earlier_receipts(origin, &events).await?;
        let mut threads = self.look_at_threads(&origin.router, &Vec::from_iter(ids.iter().flatten())).await?;
        let (mut receipts, mut placed, mut busy_workers) = (Vec::new(), Vec::new(), HashSet::new());
        for (Arrival { mut trigger, verdict }, id) in arrivals.into_iter().zip(ids) {
            if !trigger.desk.is_direct() {
                self.void_codes_in(&trigger.event.text).await?;
            }
            let first = earlier.remove(&*storable(&trigger.event.key));
            let thread = id.as_ref().and_then(|id| threads.remove(id));
            let subscriber = thread.as_ref().and_then(|thread| thread.subscriber.as_ref());
            let is_shared = (id.is_some() && thread.is_none())
                || (id.is_none()
                    && trigger.event.head.as_ref().is_some_and(|head| moved_heads.contains(&head.sha)))
                || subscriber.is_some_and(|worker| !busy_workers.insert(worker.id.clone()));
            if first.is_some() || is_shared {
                receipts.push(first);
                continue;
            }
            trigger.thread = id;
            let worker = match verdict.filter(|_| !thread.as_ref().is_some_and(|thread| thread.has_held)) {
                Some(verdict) => self.place(&mut trigger, thread, &verdict).await?,
                None => None,
            };
            let (disposition, reason) = (trigger.disposition, trigger.reason.clone());
            receipts.push(Some(Receipt {
                trigger: trigger.id.clone(),
                disposition,
                reason,
                duplicate: false,
            }));
            placed.push((trigger, worker));
        }
        if !placed.is_empty() {
            self.insert_triggers(origin, &Vec::from_iter(placed.iter().map(|(trigger, _)| trigger))).await?;
            self.pass_on(&placed).await?;
        }
        self.commit().await.map(|()| receipts)
    }

    /// A CI result may name only its commit, which leads to the pull request that has it at its tip.
    async fn lock_threads_of(&mut self, origin: &Origin, events: &[&Event]) -> Result<Vec<Option<ThreadId>>> {
        let named = Vec::from_iter(events.iter().filter_map(|event| {
            let via = event.chat().and_then(|place| place.via.as_deref());
            Some(NamedThread { key: event.thread_key()?, desk: event.desk(&origin.source), via })
        }));
        let (named, mut ids) = (self.lock_threads(origin, &named).await?, Vec::new());
        for event in events {
            ids.push(match (event.thread_key(), &event.head) {
                (Some(key), _) => named.get(&key.to_string()).cloned(),
                (None, Some(head)) => {
                    let thread = sqlx::query_scalar(
                        "select id from threads where head_sha = $1 and connection = $2 and scope = $3
                         order by length(key) desc, key desc limit 1 for no key update",
                    );
                    let thread = thread.bind(storable(&head.sha)).bind(origin.connection());
                    thread.bind(event.place.scope()).fetch_optional(&mut *self.sql).await?
                }
                (None, None) => None,
            });
        }
        Ok(ids)
    }

    /// By key. An event without a thread has no lock, so its twin may be missed here, and then fails to be inserted.
    async fn earlier_receipts(
        &mut self,
        origin: &Origin,
        events: &[&Event],
    ) -> Result<HashMap<String, Receipt>> {
        let earlier = sqlx::query(
            "select first.*, true as duplicate from unnest($2) wanted,
             lateral (select key, id, disposition, reason from triggers where connection = $1 and key = wanted offset 0) first",
        );
        let keys = Vec::from_iter(events.iter().map(|event| storable(&event.key).into_owned()));
        let rows = earlier.bind(origin.connection()).bind(keys).fetch_all(&mut *self.sql).await?;
        rows.iter().map(|row| Ok((row.try_get("key")?, Receipt::from_row(row)?))).collect()
    }

    async fn insert_triggers(&mut self, origin: &Origin, triggers: &[&Trigger]) -> Result<()> {
        let texts = |text: fn(&Trigger) -> String| {
            Vec::from_iter(triggers.iter().map(|trigger| storable(&text(trigger)).into_owned()))
        };
        sqlx::query(
            "with asked as (update workers set requester = $9[array_position($13, id)]
                            where id = any($13) and requester is null and not applied)
             insert into triggers (connection, router_id, source, id, key, scope, desk, event, author, disposition, reason,
                                   thread_id, worker_id, is_context)
             select $1, $2, $3, * from unnest($4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
        )
        .bind(origin.connection())
        .bind(&origin.router)
        .bind(&origin.source)
        .bind(Vec::from_iter(triggers.iter().map(|trigger| &trigger.id)))
        .bind(texts(|trigger| trigger.event.key.clone()))
        .bind(Vec::from_iter(triggers.iter().map(|trigger| trigger.event.place.scope())))
        .bind(Vec::from_iter(triggers.iter().map(|trigger| &trigger.desk)))
        .bind(Vec::from_iter(triggers.iter().map(|trigger| Json(&trigger.event))))
        .bind(texts(|trigger| trigger.event.signature()))
        .bind(texts(|trigger| trigger.disposition.to_string()))
        .bind(texts(|trigger| trigger.reason.clone()))
        .bind(Vec::from_iter(triggers.iter().map(|trigger| trigger.thread.as_ref())))
        .bind(Vec::from_iter(triggers.iter().map(|trigger| trigger.worker.as_ref())))
        .bind(Vec::from_iter(triggers.iter().map(|trigger| trigger.is_context)))
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// Indexes stored triggers, and posts each to the Worker beside it, or to its desk.
    async fn pass_on(&mut self, placed: &[(Trigger, Option<Worker>)]) -> Result<()> {
        let triggers = || placed.iter().map(|(trigger, _)| trigger);
        self.index_triggers(&Vec::from_iter(triggers().filter(|trigger| trigger.is_context))).await?;
        let taken = placed.iter().filter_map(|(trigger, worker)| Some((trigger, worker.as_ref()?)));
        self.deliver(&Vec::from_iter(taken)).await?;
        let undecided = || triggers().filter(|trigger| trigger.disposition == Disposition::Undecided);
        let Some(first) = undecided().next() else { return Ok(()) };
        let letters = undecided().map(|trigger| (trigger.id.clone(), trigger.desk.clone())).collect();
        self.return_to_desks(&first.origin.router, letters).await
    }
}
