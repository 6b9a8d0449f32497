//! Events in and messages out: the one `ingest`, the runner that looks after sources, and the outbox's runner.

mod ingest;
mod outbox;
mod rate;
mod screen;
mod sources;

use std::sync::Arc;
use std::time::Duration;

use superagent_channels::Forges;
use superagent_domain::config::Configs;
use superagent_store::{Replica, Store};

pub use superagent_channels::WebhookError;

pub use crate::ingest::{Accepted, Refused, Webhook};
use crate::rate::Meters;

const SWEEP: Duration = Duration::from_secs(1);

pub struct Relay {
    store: Store,
    configs: Configs,
    forges: Forges,
    meters: Meters,
}

impl Relay {
    pub fn new(store: Store, configs: Configs, forges: Forges) -> Arc<Self> {
        Arc::new(Self { store, configs, forges, meters: Meters::default() })
    }

    /// Runs for ever. Start it once the configuration has loaded.
    pub async fn run(self: &Arc<Self>, replica: &Replica) {
        tokio::join!(self.run_sources(), self.run_outbox(replica));
    }
}
