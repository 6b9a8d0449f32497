//! What is different for a Worker on someone's machine.

use std::time::Duration;

use superagent_domain::approval::Action;
use superagent_domain::{Person, Phase, Reason};
use superagent_store::{Consent, Error, Machine, Result, Thread, Trigger, Worker};

use tokio::time::Instant;

use super::report;
use crate::role::Flow;
use crate::session::Session;

/// A decision ends the wait at once. This is only the backstop.
const RETRY_UNAPPROVED: Duration = Duration::from_secs(600);
/// Longer than a daemon takes to find another replica.
const OFFLINE_GRACE: Duration = Duration::from_secs(5);
const BUSY_GRACE: Duration = Duration::from_secs(60);

pub(super) fn introduction(machine: &Machine) -> String {
    format!(
        "You work on the machine {} ({}), not in a container. Its owner's policy limits files and network: beside your \
         own folders you may read $SUPERAGENT_READABLE and write $SUPERAGENT_WRITABLE. Use $TMPDIR, not /tmp. Never work \
         around a denial; say what you need. Your working directory is private",
        machine.name, machine.platform
    )
}

/// No model is called until the owner has approved, nor after they have said no or removed the machine.
pub(super) async fn admit(session: &Session<'_>, worker: &Worker) -> Result<Flow> {
    if machine(session, worker).await?.is_none_or(|machine| machine.approved && !machine.revoked) {
        return Ok(Flow::Go);
    }
    let threads = session.store.threads_of(&worker.id).await?;
    let (mut tx, worker) = report::lock(session, worker).await?;
    tx.lock_session(&session.lease).await?;
    let Some(Machine { name, revoked, terms, .. }) = &worker.machine else { return Ok(Flow::Go) };
    let consent = if *revoked { Consent::Denied } else { tx.seek_consent(&worker, &Action::Run).await? };
    match consent {
        Consent::Given => return Ok(Flow::Go),
        Consent::Denied => {
            let report = match revoked {
                true => format!("I had to stop: the machine `{name}` was removed."),
                false => format!("I did not start: the owner of `{name}` declined."),
            };
            report::tell_failure(&mut tx, &worker, &threads, &report).await?;
            // It can never go on, so its threads go back to the Router.
            tx.end_subscriptions(&worker).await?;
            tx.close_unread(&worker, None, &report).await?;
            tx.end_worker(&worker, Phase::Failed, &report).await?;
        }
        Consent::Asked(id, is_new) => {
            let what = format!("The owner of `{name}` must approve before this starts");
            if let Some(thread) = worker.reply_thread_among(&threads).filter(|_| is_new) {
                tx.ask_approvers(
                    &worker,
                    (&id, std::slice::from_ref(&terms.owner)),
                    (&thread.origin, &thread.key),
                    &what,
                )
                .await?;
            }
            let notice = format!("{what}: superagent approve -n {} {id}", worker.namespace);
            tx.hold(&session.lease, &Reason::AwaitingApproval.because(notice), RETRY_UNAPPROVED, 0).await?;
        }
    }
    tx.commit().await.map(|()| Flow::Released)
}

/// As it stands now.
async fn machine(session: &Session<'_>, worker: &Worker) -> Result<Option<Machine>> {
    if worker.machine.is_none() {
        return Ok(None);
    }
    Ok(session.store.worker(&worker.router, &worker.id).await?.ok_or(Error::Fenced)?.machine)
}

/// Why an operation that was asked for at `asked` has not started, once that is worth a turn.
pub(super) async fn delay(session: &Session<'_>, worker: &Worker, asked: Instant) -> Result<Option<String>> {
    if worker.machine.is_none() || asked.elapsed() < OFFLINE_GRACE {
        return Ok(None);
    }
    let now = session.store.worker(&worker.router, &worker.id).await?.ok_or(Error::Fenced)?;
    Ok(match &now.machine {
        Some(machine) if !machine.online => {
            session.store.announce_offline(&now).await?;
            Some(format!("{} is offline", machine.name))
        }
        Some(machine) if asked.elapsed() > BUSY_GRACE => {
            Some(format!("{} is still cloning, or has no room for you yet", machine.name))
        }
        _ => None,
    })
}

/// A thread brings context, never authority. So a message from someone who may not use this Worker's repository
/// becomes a quotation. One from someone who may not steer it on its machine is left out, and their opening is untrusted.
pub(crate) async fn censor(
    session: &Session<'_>,
    worker: &Worker,
    thread: Option<&mut Thread>,
    mut messages: Vec<Trigger>,
) -> Result<Vec<Trigger>> {
    for message in
        messages.iter_mut().filter(|message| message.event.is_from_a_person() && !message.may_steer(worker))
    {
        message.event.text = format!("> {}", message.event.text.replace('\n', "\n> "));
    }
    if worker.machine.is_none() {
        return Ok(messages);
    }
    let (mut tx, mut kept) = (session.store.begin().await?, Vec::new());
    if let Some(Thread { opening: Some(opening), opening_trusted, origin, .. }) = thread {
        *opening_trusted &=
            tx.may_steer(worker, &Person::in_source(&origin.source, &opening.author.login)).await?;
    }
    for message in messages {
        if !message.event.kind.is_message() || tx.may_steer(worker, &message.author()).await? {
            kept.push(message);
        }
    }
    tx.commit().await.map(|()| kept)
}
