//! Finding a desk's messages and reports by their words, newest first.
//!
//! A GIN index gives its matches in no order, so a common word would cost a read of every document that has it.
//! Each key therefore starts with its document's era, a run of 8,192 documents, and a search walks back through
//! the eras until it has enough. The rest of a key is a hash of the Router, the desk and the term.

use futures_util::future::try_join_all;
use superagent_domain::search::terms;
use superagent_domain::text::storable;
use superagent_domain::{Desk, RouterId, TriggerId, WorkerId};

use crate::triggers::select_triggers;
use crate::{Result, Store, Trigger, Tx, Worker};

/// Half of what a namespace may have under way.
const TERMS_AT_ONCE: usize = 4;

pub enum Found {
    Message(Box<Trigger>),
    /// The first line is the Worker's title.
    Report(WorkerId, String),
}

/// The low 40 bits of each key. FNV-1a, since these are stored.
fn hashes(router: &RouterId, desk: &Desk, terms: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<i64> {
    let hash = |seed: u64, text: &str| {
        text.bytes()
            .chain([0])
            .fold(seed, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    };
    let seed = hash(hash(0xcbf2_9ce4_8422_2325, router.as_str()), desk.as_str());
    let fold = |hash: u64| ((hash ^ (hash >> 40)) & ((1 << 40) - 1)).cast_signed();
    terms.into_iter().map(|term| fold(hash(seed, term.as_ref()))).collect()
}

type Row = (i64, Option<TriggerId>, Option<WorkerId>, Option<String>);

impl Store {
    /// The newest `limit` that have all of `terms`. If none has, then the newest `limit` for each term.
    pub async fn search(
        &self,
        router: &RouterId,
        desk: &Desk,
        terms: &[String],
        limit: i64,
    ) -> Result<Vec<Found>> {
        // Or each era's probe would read all pending keys. Only the index's owner may, and the result is the same without it.
        if let Err(error) =
            sqlx::query("select gin_clean_pending_list('documents_by_key')").execute(&self.pool).await
        {
            tracing::debug!(%error, "emptying the search index's pending list");
        }
        let hashes = hashes(router, desk, terms);
        let mut rows = self.having(&hashes, limit).await?;
        if rows.is_empty() && hashes.len() > 1 {
            for some in hashes.chunks(TERMS_AT_ONCE) {
                let each = some.chunks(1).map(|hash| self.having(hash, limit));
                rows.extend(try_join_all(Vec::from_iter(each)).await?.into_iter().flatten());
            }
            rows.sort_by_key(|(seq, ..)| -seq);
            rows.dedup_by_key(|(seq, ..)| *seq);
        }
        let ids: Vec<&TriggerId> = rows.iter().filter_map(|(_, trigger, ..)| trigger.as_ref()).collect();
        let triggers =
            sqlx::query_as(select_triggers!("where id = any($1) and (router_id = $2 and desk = $3) is true"));
        let mut triggers: Vec<Trigger> =
            triggers.bind(ids).bind(router).bind(desk).fetch_all(&self.pool).await?;
        // Two desks' hashes may collide, so a match alone gives no right to see anything.
        let ids: Vec<&WorkerId> = rows.iter().filter_map(|(_, _, worker, _)| worker.as_ref()).collect();
        let workers = sqlx::query_scalar(
            "select id from workers where id = any($1) and (router_id = $2 and desk = $3) is true",
        );
        let workers: Vec<WorkerId> = workers.bind(ids).bind(router).bind(desk).fetch_all(&self.pool).await?;
        let found = |(_, trigger, worker, report): Row| match worker {
            Some(worker) => workers.contains(&worker).then_some(Found::Report(worker, report?)),
            None => {
                let at = triggers.iter().position(|found| Some(&found.id) == trigger.as_ref())?;
                Some(Found::Message(Box::new(triggers.swap_remove(at))))
            }
        };
        Ok(rows.into_iter().filter_map(found).collect())
    }

    async fn having(&self, hashes: &[i64], limit: i64) -> Result<Vec<Row>> {
        // `offset 0` keeps the planner from walking the primary key backwards and testing every row.
        let having = sqlx::query_as(
            "select found.*
             from generate_series((select max(seq) >> 13 from documents), (select min(seq) >> 13 from documents), -1) era,
             lateral (
                 select * from (
                     select seq, trigger_id, worker_id, report from documents
                     where keys @> array(select era << 40 | hash from unnest($1) hash) offset 0) of_era
                 order by seq desc limit $2) found
             limit $2",
        );
        Ok(having.bind(hashes).bind(limit).fetch_all(&self.pool).await?)
    }

    /// A Worker's own reports, newest first.
    pub async fn reports_of(&self, worker: &WorkerId, limit: i64) -> Result<Vec<Found>> {
        let reports = sqlx::query_scalar(
            "select report from documents where worker_id = $1 order by seq desc limit $2",
        );
        let reports = reports.bind(worker).bind(limit).fetch_all(&self.pool).await?;
        Ok(reports.into_iter().map(|report| Found::Report(worker.clone(), report)).collect())
    }
}

struct Document<'a> {
    hashes: Vec<i64>,
    trigger: Option<&'a TriggerId>,
    report: Option<(&'a WorkerId, &'a str)>,
}

impl Tx {
    /// Only for those that a model may be shown.
    pub async fn index_triggers(&mut self, triggers: &[&Trigger]) -> Result<()> {
        let documents = Vec::from_iter(triggers.iter().map(|trigger| Document {
            hashes: hashes(&trigger.origin.router, &trigger.desk, terms(&trigger.event.searched_text())),
            trigger: Some(&trigger.id),
            report: None,
        }));
        self.index(&documents).await
    }

    pub(crate) async fn index_report(&mut self, worker: &Worker, report: &str) -> Result<()> {
        let text = format!("{}\n{}", worker.title, storable(report));
        let hashes = hashes(&worker.router, &worker.desk, terms(&text));
        self.index(&[Document { hashes, trigger: None, report: Some((&worker.id, &text)) }]).await
    }

    async fn index(&mut self, documents: &[Document<'_>]) -> Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        // Postgres has no ragged arrays, so each document takes a slice of all their hashes.
        let (mut hashes, mut firsts, mut lasts) = (Vec::<i64>::new(), Vec::new(), Vec::new());
        for document in documents {
            firsts.push(hashes.len() as i64 + 1);
            hashes.extend(&document.hashes);
            lasts.push(hashes.len() as i64);
        }
        let (workers, reports): (Vec<_>, Vec<_>) =
            documents.iter().map(|document| document.report.unzip()).unzip();
        let insert = sqlx::query(
            "with new as (select *, nextval('documents_seq_seq') as seq
                          from unnest($2, $3, $4, $5, $6) given (first, last, trigger_id, worker_id, report))
             insert into documents (seq, keys, trigger_id, worker_id, report)
             select seq, array(select seq >> 13 << 40 | hash from unnest($1[first:last]) hash), trigger_id, worker_id, report from new",
        );
        let triggers = Vec::from_iter(documents.iter().map(|document| document.trigger));
        let insert = insert.bind(hashes).bind(firsts).bind(lasts).bind(triggers).bind(workers).bind(reports);
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }
}
