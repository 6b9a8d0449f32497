//! `search`: the ids of what has been said, reported and noted. It finds only what `recall` would show.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::limits::SEARCH_TERMS;
use superagent_domain::memory::Note;
use superagent_domain::search::Query;
use superagent_model::{Call, Tool};
use superagent_store::{Earlier, Found, Result, Worker};

use crate::session::{Session, TurnState};
use crate::tool::{Answer, ToolResult, arguments, refused, tool};
use crate::worker::censor;
use crate::{memory, render};

const HITS: usize = 10;
const NOTES: usize = 4;
const CANDIDATES: i64 = 20;
/// A Worker's threads are short enough to be read whole.
const OWN_MESSAGES: i64 = 1000;

#[derive(Deserialize)]
struct Arguments {
    query: String,
}

pub(crate) fn definition() -> Tool {
    tool(
        "search",
        "Find earlier messages, reports and notes by a few distinctive words. It does not search code.",
        json!({"query": {"type": "string"}}),
        &["query"],
    )
}

pub(crate) async fn call(
    session: &Session<'_>,
    worker: Option<&Worker>,
    call: &Call,
    turn: &TurnState,
) -> ToolResult {
    let query = Query::new(&arguments::<Arguments>(call)?.query);
    if !(1..=SEARCH_TERMS).contains(&query.terms().len()) {
        return refused(format!("Search for 1 to {SEARCH_TERMS} distinctive words."));
    }
    let found = match (worker, &session.lease.desk) {
        (Some(worker), _) => own(session, worker).await?,
        (None, Some(desk)) => {
            session.store.search(&session.lease.router, desk, query.terms(), CANDIDATES).await?
        }
        (None, None) => Vec::new(),
    };
    let found = query.rank(found, |found| match found {
        Found::Message(trigger) => trigger.event.searched_text(),
        Found::Report(_, text) => text.clone(),
    });
    let notes = query.rank(memory::visible(session, worker).await?, |note: &Note| note.content.text.clone());
    let hits =
        notes.iter().take(NOTES).map(render::note).chain(found.into_iter().map(|found| hit(found, &query)));
    let hits = render::fitting(hits.take(HITS), turn.room);
    Ok(Answer::says(if hits.is_empty() { "Nothing was found.".into() } else { hits.join("\n") }))
}

async fn own(session: &Session<'_>, worker: &Worker) -> Result<Vec<Found>> {
    let store = session.store;
    let mut messages = store.read_by(&worker.session, &worker.id, OWN_MESSAGES).await?;
    for thread in store.threads_of(&worker.id).await? {
        if thread.subscriber.as_ref() == Some(&worker.id) && thread.cleared {
            messages.extend(store.context(&thread.id, Earlier::NotHandedTo(&worker.id), OWN_MESSAGES).await?);
        }
    }
    messages.sort_by_key(|message| -message.at);
    let messages = censor(session, worker, None, messages).await?;
    let messages = messages.into_iter().map(|message| Found::Message(message.into()));
    Ok(messages.chain(store.reports_of(&worker.id, CANDIDATES).await?).collect())
}

fn hit(found: Found, query: &Query) -> String {
    match found {
        Found::Message(mut trigger) => {
            trigger.event.text = query.excerpt(&trigger.event.text);
            render::trigger(&trigger, usize::MAX)
        }
        Found::Report(worker, text) => {
            format!("<report from={worker}>\n{}\n</report>", render::defused(&query.excerpt(&text)))
        }
    }
}
