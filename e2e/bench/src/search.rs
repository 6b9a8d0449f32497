//! The Router's `search` over many triggers, from the model's call until its next request has the hits.
//!
//! Messages are made up: 30 words on average, drawn by Zipf's law from 50,000, and three in ten are Chinese.
//! Their rows are copied from a real trigger, and indexed by the code that ingest uses.

use std::time::Instant;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use superagent_domain::TriggerId;
use superagent_in_process::Bed;
use superagent_store::Trigger;

use crate::measure::{Sample, heading, without_budgets};

const TRIGGERS: [usize; 2] = [100_000, 1_000_000];
const BATCH: usize = 1000;
const VOCABULARY: f64 = 50_000.0;
const QUERIES: usize = 200;

fn word(rank: usize, chinese: bool) -> String {
    let character = |n: usize| char::from_u32(0x4e00 + (n % 3000) as u32).unwrap();
    if chinese {
        String::from_iter([character(rank), character(rank / 3000 * 173 + rank * 7)])
    } else {
        format!("w{rank}x")
    }
}

fn words(random: &mut StdRng, count: usize, chinese: bool) -> Vec<String> {
    (0..count).map(|_| word(VOCABULARY.powf(random.random()) as usize, chinese)).collect()
}

/// Gives a sample of the messages, each as its words.
async fn fill(bed: &Bed, model: &Trigger, random: &mut StdRng, triggers: usize) -> Vec<Vec<String>> {
    let mut sample = Vec::new();
    for _ in 0..triggers / BATCH {
        let mut batch = Vec::new();
        for n in 0..BATCH {
            let (mut trigger, chinese, count) = (model.clone(), n % 10 < 3, random.random_range(5..56));
            let words = words(random, count, chinese);
            (trigger.id, trigger.event.text) =
                (TriggerId::generate(), words.join(if chinese { "" } else { " " }));
            batch.push(trigger);
            sample.extend((n % 301 == 0).then_some(words));
        }
        sqlx::query(
            "insert into triggers (id, connection, key, router_id, source, scope, desk, thread_id, event, is_context, disposition, reason)
             select n.id, connection, n.id, router_id, source, scope, desk, thread_id, n.event, true, 'ignored', ''
             from triggers t, unnest($2, $3) n (id, event) where t.id = $1",
        )
        .bind(model.id.as_str())
        .bind(Vec::from_iter(batch.iter().map(|trigger| trigger.id.to_string())))
        .bind(Vec::from_iter(batch.iter().map(|trigger| json!(trigger.event).to_string())))
        .execute(&bed.sql)
        .await
        .unwrap();
        futures_util::future::join_all(batch.chunks(BATCH / 2).map(async |half| {
            let mut tx = bed.store().begin().await.unwrap();
            tx.index_triggers(&Vec::from_iter(half)).await.unwrap();
            tx.commit().await.unwrap();
        }))
        .await;
    }
    sample
}

pub async fn run() {
    for triggers in TRIGGERS {
        measure(triggers).await;
    }
}

async fn measure(stored: usize) {
    let bed = Bed::with(without_budgets).await;
    bed.model.server.keep_requests(false);
    let ask = async || {
        bed.open_issue("maintainer", "@agent look it up").await;
        bed.model.router().await
    };
    let prompt = ask().await;
    let first = prompt.to_decide().remove(0);
    prompt.call("ignore", json!({"triggers": [first], "reason": "no"}));
    let model = bed.store().trigger(&bed.router, &first.parse().unwrap()).await.unwrap().unwrap();
    let random = &mut StdRng::seed_from_u64(1);
    let sample = fill(&bed, &model, random, stored).await;
    sqlx::raw_sql("analyze").execute(&bed.sql).await.unwrap();

    type Make = fn(&mut StdRng, &[String]) -> Vec<String>;
    let kinds: [(&str, Make); 7] = [
        ("One of the ten commonest words", |random, _| {
            vec![word(random.random_range(1..=10), random.random())]
        }),
        ("One rare word", |random, _| vec![word(random.random_range(20_000..50_000), random.random())]),
        ("A word that nobody wrote", |random, _| vec![format!("absent{}", random.random::<u32>())]),
        ("Two words of an old message", |_, message| message[..2].into()),
        ("Five words of an old message", |_, message| message[..5].into()),
        ("Five of the hundred commonest words", |random, _| {
            (0..5).map(|_| word(random.random_range(1..=100), false)).collect()
        }),
        ("Eight words that no message has together", |random, _| words(random, 8, false)),
    ];
    heading(&["Query", "p50, ms", "p95, ms", "Found something"]);
    for (name, make) in kinds {
        let (mut times, mut found) = (Sample::default(), 0);
        for n in 0..QUERIES {
            let (prompt, query) = (ask().await, make(random, &sample[n * sample.len() / QUERIES]).join(" "));
            let (triggers, started) = (prompt.to_decide(), Instant::now());
            prompt.call("search", json!({"query": query}));
            let prompt = bed.model.router().await;
            times.add(started.elapsed());
            found += usize::from(prompt.news().contains("<message id="));
            prompt.call("ignore", json!({"triggers": triggers, "reason": "no"}));
        }
        println!(
            "| {name} | {:.1} | **{:.1}** | {found} of {QUERIES} |",
            times.percentile(50),
            times.percentile(95)
        );
    }
    let size = bed.column("select pg_size_pretty(pg_total_relation_size('documents'))").await.remove(0);
    println!("\nThe index of {stored} triggers takes {size}.");
}
