//! Looks after every source: checks its connection, and screens the events that were held.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use superagent_domain::config::{RouterConfig, Source};
use superagent_domain::routing::{Origin, Verdict};
use superagent_domain::{Problem, Repository};
use superagent_store::Signal;

use crate::screen::in_source;
use crate::{Relay, SWEEP};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);

/// How a source's last visit went.
struct Visit {
    source: Source,
    state: State,
}

enum State {
    Running,
    Well,
    Failing { retry_at: Instant, waited: Duration },
}

impl Relay {
    pub(crate) async fn run_sources(&self) {
        let mut signals = self.store.signals().listen();
        let mut visits: HashMap<Origin, Visit> = HashMap::new();
        // Visits run side by side, so that one silent forge holds up no other.
        let mut running = FuturesUnordered::new();
        loop {
            let mut held: HashMap<Origin, Vec<Repository>> = HashMap::new();
            for (origin, repository) in self.store.held_scopes().await.unwrap_or_default() {
                held.entry(origin).or_default().push(repository);
            }
            for config in self.configs.all() {
                for source in &config.sources {
                    let origin = Origin { router: config.id.clone(), source: source.name.clone() };
                    let held = held.remove(&origin).unwrap_or_default();
                    let waited = match visits.get(&origin) {
                        Some(Visit { state: State::Running, .. }) => continue,
                        Some(Visit { source: visited, state }) if visited == source => match *state {
                            State::Failing { retry_at, waited } if retry_at <= Instant::now() => waited,
                            State::Well if !held.is_empty() => Duration::ZERO,
                            _ => continue,
                        },
                        _ => Duration::ZERO,
                    };
                    visits.insert(origin.clone(), Visit { source: source.clone(), state: State::Running });
                    running.push(self.visit(config.clone(), origin, held, waited));
                }
            }
            visits.retain(|origin, _| self.configs.get(&origin.router).is_some());
            self.flush_counts().await;

            let mut pause = std::pin::pin!(signals.wait(&Signal::Config, SWEEP));
            loop {
                tokio::select! {
                    () = &mut pause => break,
                    Some((origin, state)) = running.next() => drop(visits.entry(origin).and_modify(|visit| visit.state = state)),
                }
            }
        }
    }

    async fn visit(
        &self,
        config: Arc<RouterConfig>,
        origin: Origin,
        held: Vec<Repository>,
        waited: Duration,
    ) -> (Origin, State) {
        let Some(source) = config.source(&origin.source) else { return (origin, State::Well) };
        let visited = async {
            let found = self.check(&config, source, &origin, &held).await?;
            self.store.record_source_check(&origin, found.as_deref()).await?;
            superagent_store::Result::<_>::Ok(found.is_ok())
        };
        let well = visited
            .await
            .inspect_err(|error| tracing::warn!(source = source.name, %error, "checking a source"));
        let waited = (waited * 2).clamp(FIRST_RETRY, LAST_RETRY);
        let state = if matches!(well, Ok(true)) {
            State::Well
        } else {
            State::Failing { retry_at: Instant::now() + waited, waited }
        };
        (origin, state)
    }

    /// The source's account, or what is wrong. Held events are released in the order in which they came.
    async fn check(
        &self,
        config: &RouterConfig,
        source: &Source,
        origin: &Origin,
        held: &[Repository],
    ) -> superagent_store::Result<Result<String, Problem>> {
        let mut found = match &source.connection {
            Ok(connection) => {
                self.forges.get(connection).account().await.map_err(|error| in_source(source, &error))
            }
            Err(problem) => Err(problem.clone()),
        };
        for repository in if found.is_ok() { held } else { &[] } {
            while let Some(trigger) = self.store.oldest_held(origin, repository).await? {
                let screened = if source.repositories.contains(repository) {
                    self.screen(config, source, &trigger.event).await
                } else {
                    Ok((trigger.event, Verdict::Dropped("the source no longer lists its repository".into())))
                };
                match screened {
                    Ok((event, verdict)) => self.store.release(&trigger.id, origin, &event, &verdict).await?,
                    Err(problem) => {
                        found = Err(problem);
                        break;
                    }
                }
            }
        }
        Ok(found)
    }

    async fn flush_counts(&self) {
        for (origin, counts) in self.meters.take_counts() {
            let span = counts.since.elapsed().as_secs_f64();
            if self.store.count_deliveries(&origin, counts.out_of_scope, counts.refused, span).await.is_err()
            {
                self.meters.add(origin, counts);
            }
        }
    }
}
