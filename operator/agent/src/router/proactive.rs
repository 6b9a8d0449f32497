//! The desk for messages that do not address the agent. It never speaks.

use superagent_domain::config::Proactivity;
use superagent_domain::routing::Disposition;
use superagent_store::{Result, Trigger};

use crate::role::Flow;
use crate::session::Session;

/// Whether its decisions are only recorded.
pub(super) fn only_observes(session: &Session<'_>) -> bool {
    session.lease.desk.as_ref().is_some_and(|desk| desk.is_proactive())
        && session
            .agent
            .configs
            .get(&session.lease.router)
            .is_none_or(|config| config.proactivity != Proactivity::Auto)
}

pub(super) async fn pass_over(session: &Session<'_>, triggers: &[Trigger]) -> Result<Flow> {
    let (mut tx, ids) =
        (session.store.begin().await?, Vec::from_iter(triggers.iter().map(|trigger| trigger.id.clone())));
    let (triggers, _) = tx.lock_triggers(&session.lease.router, &ids).await?;
    let batched: Vec<&Trigger> =
        triggers.iter().filter(|trigger| trigger.disposition == Disposition::Batched).collect();
    tx.dispose(&batched, Disposition::Ignored, "nothing in it was worth taking on").await?;
    tx.lock_session(&session.lease).await?;
    tx.commit().await.map(|()| Flow::Go)
}
