//! `recall`: the whole of something that a prompt showed only by id or in part.

use serde::Deserialize;
use serde_json::json;
use superagent_domain::text::{head, storable};
use superagent_domain::{Desk, JobId, ThreadId, TriggerId, WorkerId};
use superagent_model::{Call, Tool};
use superagent_store::{Earlier, Result, Thread, Trigger, Worker};

use crate::attachments;
use crate::render::{self, Budget};
use crate::session::Session;
use crate::tool::{Answer, ToolResult, arguments, refused, tool};
use crate::worker::censor;

const PAGE_BYTES: usize = 16 * 1024;
const WHOLE_THREAD: Budget = Budget { trigger_bytes: usize::MAX, earlier_bytes: 2000, earlier_messages: 50 };

#[derive(Deserialize)]
struct Arguments {
    id: String,
    offset: Option<usize>,
}

pub(crate) fn definition() -> Tool {
    let properties = json!({
        "id": {"type": "string"},
        "offset": {"type": "integer", "description": "The byte to start from."},
    });
    tool("recall", "Show in full what an id (trg_, thr_, wrk_ or job_) stands for.", properties, &["id"])
}

/// A Worker recalls only what is its own. The Router, which passes no `reader`, recalls what is its desk's.
pub(crate) async fn call(session: &Session<'_>, reader: Option<&Worker>, call: &Call) -> ToolResult {
    let Arguments { id, offset } = arguments(call)?;
    let Some(text) = find(session, reader, &id).await? else {
        return refused("There is nothing by that id that you may see.");
    };
    let start = text.floor_char_boundary(offset.unwrap_or(0));
    let page = head(&text[start..], PAGE_BYTES);
    let end = start + page.len();
    // A page may start inside untrusted text, whose opening tag was on an earlier one.
    let continued = if text[..start].rfind("<untrusted>") > text[..start].rfind("</untrusted>") {
        "<untrusted>\n"
    } else {
        ""
    };
    let more = if end < text.len() {
        format!("\n[{} more bytes from offset {end}]", text.len() - end)
    } else {
        String::new()
    };
    Ok(Answer::says(format!(
        "{continued}{}{more}",
        if page.is_empty() { "[nothing]".into() } else { storable(page) }
    )))
}

async fn shown(
    session: &Session<'_>,
    reader: Option<&Worker>,
    thread: Option<&mut Thread>,
    messages: Vec<Trigger>,
) -> Result<Vec<Trigger>> {
    match reader {
        Some(reader) => censor(session, reader, thread, messages).await,
        None => Ok(messages),
    }
}

async fn find(session: &Session<'_>, reader: Option<&Worker>, id: &str) -> Result<Option<String>> {
    let (store, router) = (session.store, &session.lease.router);
    let may_read = |owner: Option<&WorkerId>| reader.is_none_or(|reader| owner == Some(&reader.id));
    let is_ours = |desk: &Desk| {
        session
            .lease
            .desk
            .as_ref()
            .is_none_or(|own| own == desk || (own.is_proactive() && *desk == Desk::team()))
    };
    if let Ok(id) = id.parse::<TriggerId>() {
        let found =
            Vec::from_iter(store.trigger(router, &id).await?.filter(|trigger| is_ours(&trigger.desk)));
        let Some(trigger) = shown(session, reader, None, found).await?.pop() else { return Ok(None) };
        let thread = match &trigger.thread {
            Some(thread) => store.thread(router, thread).await?,
            None => None,
        };
        let in_thread = trigger.is_context && may_read(thread.and_then(|thread| thread.subscriber).as_ref());
        let handed = trigger.worker.is_some() && may_read(trigger.worker.as_ref());
        if !in_thread && !handed {
            return Ok(None);
        }
        let files = attachments::fetch(session, &trigger, usize::MAX).await.text;
        Ok(Some(format!(
            "{}{files}\n{}: {}",
            render::trigger(&trigger, usize::MAX),
            trigger.disposition,
            trigger.reason
        )))
    } else if let Ok(id) = id.parse::<ThreadId>() {
        let Some(mut thread) = store.thread(router, &id).await?.filter(|thread| {
            is_ours(&thread.desk) && may_read(thread.subscriber.as_ref().filter(|_| thread.cleared))
        }) else {
            return Ok(None);
        };
        let earlier = store.context(&id, Earlier::All, WHOLE_THREAD.earlier_messages).await?;
        let earlier = shown(session, reader, Some(&mut thread), earlier).await?;
        Ok(Some(render::thread(&thread, &earlier, &[], WHOLE_THREAD)))
    } else if let Ok(id) = id.parse::<WorkerId>() {
        let Some(worker) =
            store.worker(router, &id).await?.filter(|worker| is_ours(&worker.desk) && may_read(Some(&id)))
        else {
            return Ok(None);
        };
        let threads: Vec<String> =
            store.threads_of(&id).await?.iter().map(|t| format!("{} {}", t.id, t.key)).collect();
        let (summary, threads) = (render::worker(&worker), threads.join(", "));
        Ok(Some(format!(
            "{summary}\nThreads: {threads}\nTask: {}\nLatest report: {}",
            worker.task, worker.report
        )))
    } else if let (Ok(id), Some(reader)) = (id.parse::<JobId>(), reader) {
        let Some(job) = store.job(&reader.session, &id).await? else { return Ok(None) };
        let (output, note) = match job.result {
            Some(result) => (result.output, String::new()),
            None => (session.printed_so_far(&reader.workspace, &id).await, "\n[still running]".to_owned()),
        };
        Ok(Some(String::from_utf8_lossy(&output).into_owned() + &note))
    } else {
        Ok(None)
    }
}
