//! A Worker as the watchdog's model reads it, in bounded size.

use superagent_agent::render::{defused, tagged};
use superagent_agent::{instructions, steps};
use superagent_domain::text::{head, tail};
use superagent_domain::transcript::Step;
use superagent_store::{Logged, Result, Store, Worker};

const TASK_BYTES: usize = 2000;
const INSTRUCTION_BYTES: usize = 4000;
const ENTRIES: i32 = 40;
const STEP_BYTES: usize = 240;

pub(crate) async fn for_judging(store: &Store, worker: &Worker, since_seq: i32) -> Result<String> {
    let mut parts = vec![format!("Worker {}", worker.id), tagged("task", head(&worker.task, TASK_BYTES))];
    let mut messages = store.read_by(&worker.session, &worker.id, 1000).await?;
    messages.retain(|message| message.event.is_from_a_person());
    parts.extend(instructions(messages, store.texts_read(&worker.session).await?, INSTRUCTION_BYTES));
    let mut latest = store.log_page(&worker.session, -ENTRIES, ENTRIES.into()).await?;
    latest.retain(|logged| logged.seq >= since_seq);
    parts.push(tagged("steps", &transcript(&latest, STEP_BYTES)));
    Ok(parts.join("\n"))
}

/// With `bytes` of each step at most.
pub(crate) fn transcript(entries: &[Logged], bytes: usize) -> String {
    let mut lines = Vec::new();
    for Logged { seq, time, subagent, entry, .. } in entries {
        for step in steps(entry) {
            let text = match step {
                Step::Input { text } => format!("told: {text}"),
                Step::Text { text } => format!("wrote: {text}"),
                Step::Call { tool, arguments } => format!("called {tool} {arguments}"),
                Step::Result { text, failed } => format!("{}: {text}", if failed { "failed" } else { "got" }),
                Step::Usage { .. } => continue,
            };
            let (who, clock) =
                (subagent.as_ref().map_or("", |_| "a subagent "), time.get(11..19).unwrap_or_default());
            lines.push(format!("{seq} {clock} {who}{}", shortened(&defused(&text), bytes)));
        }
    }
    lines.join("\n")
}

fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{} […] {}", head(text, bytes / 2), tail(text, bytes / 2))
    }
}
