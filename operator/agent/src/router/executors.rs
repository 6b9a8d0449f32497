//! Which machines the Router is shown, and which it may choose. Both follow from who wrote the triggers.

use superagent_store::{Executor, Result, Trigger, Tx};

use crate::render;
use crate::session::Session;
use crate::tool::{ToolError, refused};

const LISTED_EXECUTORS: usize = 12;

/// The first message of each.
fn requesters(triggers: &[Trigger]) -> Vec<&Trigger> {
    let mut first: Vec<&Trigger> = Vec::new();
    for trigger in triggers.iter().filter(|trigger| trigger.event.kind.is_message()) {
        if first.iter().all(|earlier| earlier.author() != trigger.author()) {
            first.push(trigger);
        }
    }
    first
}

/// A line for each requester who may use any.
pub(super) async fn list(session: &Session<'_>, triggers: &[Trigger]) -> Result<Vec<String>> {
    let (router, mut lines) = (&session.lease.router, Vec::new());
    let mut tx = session.store.begin().await?;
    let executors = tx.executors_of(router).await?;
    for request in if executors.is_empty() { Vec::new() } else { requesters(triggers) } {
        let names = tx.names_of(router, &request.author()).await?;
        let mut usable: Vec<&Executor> =
            executors.iter().filter(|executor| executor.terms.admit(&names)).collect();
        // A large pool must not crowd out someone's own laptop.
        usable.sort_by_key(|executor| executor.terms.shared_with.is_some());
        if !usable.is_empty() {
            let usable: Vec<String> =
                usable.into_iter().take(LISTED_EXECUTORS).map(render::executor).collect();
            lines.push(format!(
                "Executors that {} may use: {}",
                request.event.author_name(),
                usable.join("; ")
            ));
        }
    }
    tx.commit().await.map(|()| lines)
}

/// The Executor of this name, if all who wrote `triggers` may use it.
pub(super) async fn choose(
    session: &Session<'_>,
    tx: &mut Tx,
    name: &str,
    triggers: &[Trigger],
) -> Result<Executor, ToolError> {
    let router = &session.lease.router;
    let mut found =
        tx.executors_of(router).await?.into_iter().find(|executor| executor.name.eq_ignore_ascii_case(name));
    for request in requesters(triggers) {
        let names = tx.names_of(router, &request.author()).await?;
        found = found.filter(|executor| executor.terms.admit(&names));
    }
    match found {
        Some(executor) => Ok(executor),
        None => refused(
            "There is no Executor by that name that everyone who wrote these triggers may use. If they need one, \
             reply so; to use their own machine, they must first run `superagent link`.",
        ),
    }
}
