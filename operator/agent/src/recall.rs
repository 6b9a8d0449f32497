//! `recall`: the whole of something that a prompt showed only by id or in part, with the ids one hop on.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use superagent_domain::text::storable;
use superagent_domain::{Desk, JobId, NoteId, TextId, ThreadId, TriggerId, WorkerId};
use superagent_model::{Call, Image, Tool};
use superagent_store::{Earlier, Result, Thread, Trigger, Worker};

use crate::render::{self, Budget};
use crate::session::{STEP_PREFIX, Session, TurnState};
use crate::tool::{Answer, ToolResult, arguments, refused, tool};
use crate::worker::censor;
use crate::{attachments, memory};

const PAGE_BYTES: usize = 16 * 1024;
const WHOLE_THREAD: Budget =
    Budget { trigger_bytes: usize::MAX, earlier_bytes: 2000, earlier_messages: 1000 };
const LINKED_WORKERS: i64 = 10;

#[derive(Deserialize)]
struct Arguments {
    id: String,
    offset: Option<usize>,
    base64: Option<bool>,
}

enum Recalled {
    /// It may have tags that mark a part as untrusted.
    Rendered(String, Option<Image>),
    Output {
        bytes: Vec<u8>,
        is_running: bool,
    },
}

impl From<String> for Recalled {
    fn from(text: String) -> Self {
        Self::Rendered(text, None)
    }
}

pub(crate) fn definition() -> Tool {
    let properties = json!({
        "id": {"type": "string"},
        "offset": {"type": "integer", "description": "The byte to start from."},
        "base64": {"type": "boolean", "description": "For output that is not text."},
    });
    tool("recall", "Show in full what an id stands for, and the ids that it links to.", properties, &["id"])
}

/// A Worker recalls only what is its own. The Router, which passes no `worker`, recalls what is its desk's.
pub(crate) async fn call(
    session: &Session<'_>,
    worker: Option<&Worker>,
    call: &Call,
    turn: &TurnState,
) -> ToolResult {
    let Arguments { id, offset, base64 } = arguments(call)?;
    let Some(recalled) = (Reader { session, worker }).find(id.trim()).await? else {
        return refused("There is nothing by that id that you may see.");
    };
    let (offset, size) = (offset.unwrap_or(0), PAGE_BYTES.min(turn.room));
    Ok(match recalled {
        Recalled::Rendered(text, image) => {
            let continued = render::is_in_untrusted(&text[..text.floor_char_boundary(offset)]);
            let opening = if continued { render::UNTRUSTED } else { "" };
            Answer {
                image: image.filter(|_| offset == 0),
                ..Answer::says(opening.to_owned() + &page(text.as_bytes(), offset, size, false))
            }
        }
        Recalled::Output { bytes, is_running } => {
            let page = page(&bytes, offset, size, base64 == Some(true));
            Answer::says(page + if is_running { "\n[still running]" } else { "" })
        }
    })
}

/// About `size` bytes from `offset` on, and where the next page starts. No character is split.
fn page(bytes: &[u8], offset: usize, size: usize, base64: bool) -> String {
    let boundary = |at: usize| {
        let starts_character = |at: &usize| bytes.get(*at).is_none_or(|byte| base64 || byte & 0xc0 != 0x80);
        (at.saturating_sub(3)..=at).rfind(starts_character).unwrap_or(at)
    };
    let start = boundary(offset.min(bytes.len()));
    let until = |size: usize| boundary(bytes.len().min(start + size));
    let is_text = |end: usize| str::from_utf8(&bytes[start..end]).is_ok_and(|text| !text.contains('\0'));
    // A byte that is not text is shown as three.
    let end = until(if base64 {
        size / 4 * 3
    } else if is_text(until(size)) {
        size
    } else {
        size / 3
    });
    let shown = match &bytes[start..end] {
        [] => "[nothing]".into(),
        page if base64 => BASE64_STANDARD.encode(page),
        page => storable(&String::from_utf8_lossy(page)).into_owned(),
    };
    if end < bytes.len() {
        format!("{shown}\n[{} more bytes from offset {end}]", bytes.len() - end)
    } else {
        shown
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    session: &'a Session<'a>,
    worker: Option<&'a Worker>,
}

impl Reader<'_> {
    fn may_read(self, owner: Option<&WorkerId>) -> bool {
        self.worker.is_none_or(|worker| owner == Some(&worker.id))
    }

    fn is_ours(self, desk: &Desk) -> bool {
        let own = self.session.lease.desk.as_ref();
        own.is_none_or(|own| own == desk || (own.is_proactive() && *desk == Desk::team()))
    }

    async fn shown(self, thread: Option<&mut Thread>, messages: Vec<Trigger>) -> Result<Vec<Trigger>> {
        match self.worker {
            Some(worker) => censor(self.session, worker, thread, messages).await,
            None => Ok(messages),
        }
    }

    async fn find(self, id: &str) -> Result<Option<Recalled>> {
        let Session { store, lease, .. } = self.session;
        Ok(if let Ok(id) = id.parse::<TriggerId>() {
            self.trigger(&id).await?
        } else if let Ok(id) = id.parse::<ThreadId>() {
            self.thread(&id).await?.map(Into::into)
        } else if let Ok(id) = id.parse::<WorkerId>() {
            self.worker(&id).await?.map(Into::into)
        } else if let Ok(id) = id.parse::<JobId>() {
            self.job(&id).await?
        } else if let Ok(id) = id.parse::<TextId>() {
            store.text(&lease.session, &id).await?.map(|text| text.body.into())
        } else if let Ok(id) = id.parse::<NoteId>() {
            let notes = memory::visible(self.session, self.worker).await?;
            notes.iter().find(|note| note.id == id).map(|note| render::note(note).into())
        } else if let Some(Ok(seq)) = id.strip_prefix(STEP_PREFIX).map(str::parse) {
            self.session.steps_from(seq, PAGE_BYTES / 2).await?.map(Into::into)
        } else if let (crate::worker::GUIDANCE, Some(worker)) = (id, self.worker) {
            store.guidance(&worker.workspace).await?.map(Into::into)
        } else {
            None
        })
    }

    async fn trigger(self, id: &TriggerId) -> Result<Option<Recalled>> {
        let (store, router) = (self.session.store, &self.session.lease.router);
        let found = store.trigger(router, id).await?.filter(|trigger| self.is_ours(&trigger.desk));
        let Some(trigger) = self.shown(None, Vec::from_iter(found)).await?.pop() else { return Ok(None) };
        let thread = match &trigger.thread {
            Some(thread) => store.thread(router, thread).await?,
            None => None,
        };
        let subscriber = thread.and_then(|thread| thread.subscriber.filter(|_| thread.cleared));
        let in_thread = trigger.is_context && self.may_read(subscriber.as_ref());
        let handed = trigger.worker.is_some() && self.may_read(trigger.worker.as_ref());
        if !in_thread && !handed {
            return Ok(None);
        }
        let mut files = attachments::of_trigger(self.session, &trigger, usize::MAX).await;
        let mut text = render::trigger(&trigger, usize::MAX) + &files.text;
        // The Router's reasons may speak of other work.
        if self.worker.is_none() {
            text += &format!("\n{}", render::disposition(&trigger));
        }
        Ok(Some(Recalled::Rendered(text, files.images.pop().filter(|_| self.worker.is_some()))))
    }

    async fn thread(self, id: &ThreadId) -> Result<Option<String>> {
        let store = self.session.store;
        let is_readable = |thread: &Thread| {
            self.is_ours(&thread.desk) && self.may_read(thread.subscriber.as_ref().filter(|_| thread.cleared))
        };
        let Some(mut thread) = store.thread(&self.session.lease.router, id).await?.filter(is_readable) else {
            return Ok(None);
        };
        let earlier = store.context(id, Earlier::All, WHOLE_THREAD.earlier_messages).await?;
        let earlier = self.shown(Some(&mut thread), earlier).await?;
        let mut workers = store.workers_ever_in(id, LINKED_WORKERS).await?;
        workers.retain(|worker| self.is_ours(&worker.desk) && self.may_read(Some(&worker.id)));
        thread.subscriber.take_if(|subscriber| workers.iter().all(|worker| worker.id != *subscriber));
        // The links come first, so that they are on the first page.
        let links: String =
            workers.iter().map(|worker| format!("Worker: {}\n", render::worker(worker))).collect();
        Ok(Some(links + &render::thread(&thread, &earlier, &[], WHOLE_THREAD)))
    }

    async fn worker(self, id: &WorkerId) -> Result<Option<String>> {
        let store = self.session.store;
        let worker = store.past_worker(&self.session.lease.router, id).await?;
        let Some(worker) = worker.filter(|worker| self.is_ours(&worker.desk) && self.may_read(Some(id)))
        else {
            return Ok(None);
        };
        let mut threads = match self.worker {
            Some(_) => store.threads_of(id).await?,
            None => store.threads_ever_of(id).await?,
        };
        threads.retain(|thread| self.is_ours(&thread.desk));
        let threads: Vec<String> = threads.iter().map(render::thread_link).collect();
        Ok(Some(format!(
            "{}\nThreads: {}\nTask: {}\nLatest report: {}",
            render::worker(&worker),
            threads.join(", "),
            worker.task,
            render::defused(&worker.report)
        )))
    }

    async fn job(self, id: &JobId) -> Result<Option<Recalled>> {
        let Some(worker) = self.worker else { return Ok(None) };
        let Some(job) = self.session.store.job(&worker.session, id).await? else { return Ok(None) };
        Ok(Some(match job.result {
            Some(result) => Recalled::Output { bytes: result.output, is_running: false },
            None => Recalled::Output {
                bytes: self.session.printed_so_far(&worker.workspace, id).await,
                is_running: true,
            },
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::page;

    #[test]
    fn a_page_of_any_bytes_fits_its_size_and_moves_on() {
        for byte in [0, 0x80, 0xff, b'a'] {
            let page = page(&[byte; 5000], 0, 600, false);
            let (shown, trailer) = page.rsplit_once('\n').unwrap();
            assert!(shown.len() <= 600 && !trailer.ends_with("offset 0]"), "{trailer}");
        }
    }
}
