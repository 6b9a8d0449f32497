//! A Worker's mail as its model reads it.

use futures_util::future::join_all;
use superagent_domain::EventKind;
use superagent_domain::text::line;
use superagent_store::{Earlier, Letter, Mail, Result, Thread, Trigger, Worker};

use super::{censor, opening};
use crate::attachments;
use crate::render::{self, Budget};
use crate::role::Rendered;
use crate::session::Session;

const BUDGET: Budget = Budget { trigger_bytes: 12_000, earlier_bytes: 2000, earlier_messages: 10 };
const ATTACHED_BYTES: usize = 12 * 1024;
const IMAGES_AT_ONCE: usize = 5;

/// The thread's story so far, and the messages in it.
pub(super) async fn thread(
    session: &Session<'_>,
    worker: &Worker,
    thread: &Thread,
    shown: &[Trigger],
    budget: Budget,
) -> Result<(String, Vec<Trigger>)> {
    let earlier =
        session.store.context(&thread.id, Earlier::NotHandedTo(&worker.id), budget.earlier_messages).await?;
    let mut thread = thread.clone();
    let earlier = censor(session, worker, Some(&mut thread), earlier).await?;
    Ok((render::thread(&thread, &earlier, shown, budget), earlier))
}

pub(super) async fn render(session: &Session<'_>, worker: &Worker, letters: &[Letter]) -> Result<Rendered> {
    let (store, router, share) = (session.store, &session.lease.router, session.window.share());
    let (budget, each) = (BUDGET.within(share, letters.len()), share / letters.len().max(1));
    let mut triggers = Vec::new();
    for letter in letters {
        if let Mail::Trigger(id) = &letter.mail {
            triggers.extend(store.trigger(router, id).await?);
        }
    }
    let (mut parts, mut context, mut files) = (Vec::new(), Vec::new(), Vec::new());
    let mut restart = None;
    for letter in letters {
        parts.extend(match &letter.mail {
            Mail::Notice(text) => Some(render::tagged("notice", text)),
            Mail::Restart(why) => {
                restart = Some(why.clone());
                None
            }
            Mail::Guidance => opening::guidance(session, worker).await?,
            Mail::Message(id) => {
                store.text(&worker.session, id).await?.map(|text| render::message(&text, each))
            }
            Mail::Trigger(id) => triggers
                .iter()
                .find(|trigger| trigger.id == *id)
                .map(|trigger| render::trigger(trigger, budget.trigger_bytes)),
            Mail::Thread(id) => match store.thread(router, id).await? {
                Some(found) => {
                    let (text, earlier) = thread(session, worker, &found, &triggers, budget).await?;
                    let is_opening = |trigger: &Trigger| {
                        trigger.thread.as_ref() == Some(id) && trigger.event.kind == EventKind::Opened
                    };
                    if !earlier.iter().chain(&triggers).any(is_opening) {
                        files.push(attachments::of_opening(session, &found).await);
                    }
                    context.extend(earlier);
                    Some(text)
                }
                None => None,
            },
            Mail::Job(id) => store.job(&worker.session, id).await?.and_then(|job| {
                let result = render::job_result(&job.result?, id, each);
                Some(render::defused(&format!("{id} has ended: {}\n{result}", line(&job.summary, 80))))
            }),
        });
    }
    // A screenshot often comes just before the words that call the agent in.
    let with_files = context
        .iter()
        .chain(&triggers)
        .filter(|trigger| trigger.event.chat().is_some_and(|chat| !chat.attachments.is_empty()));
    let attached = ATTACHED_BYTES.min(share / 2 / with_files.count().max(1));
    files.extend(
        join_all(
            context
                .iter()
                .chain(&triggers)
                .map(|trigger| attachments::of_trigger(session, trigger, attached)),
        )
        .await,
    );
    let (mut text, mut images) = (parts.join("\n"), Vec::new());
    for files in files {
        text += &files.text;
        images.extend(files.images);
    }
    images.drain(..images.len().saturating_sub(IMAGES_AT_ONCE));
    // A bystander awaits no answer. One that is owed in private must not go to a pull request.
    let config = session.config().ok();
    let is_automatic =
        |trigger: &Trigger| config.iter().any(|config| config.automation(&trigger.origin.source).is_some());
    triggers.retain(|trigger| {
        is_automatic(trigger)
            || (trigger.event.is_from_a_person() && (worker.speculative || !trigger.was_batched))
    });
    let asker = triggers.into_iter().max_by_key(|trigger| trigger.desk.is_direct());
    let asked_in = asker.and_then(|trigger| Some((trigger.thread?, trigger.event.author.login)));
    Ok(Rendered { text, needs_answer: true, asked_in, images, restart })
}
