//! What `superagent ask` may read. Every object is reached from one of its own Router's rows, and never by a name
//! that a model gives. What came from a direct message is left out.

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{ListParams, LogParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use superagent_agent::render::{self, defused, tagged};
use superagent_agent::tool::{ToolError, refused};
use superagent_cluster::Key;
use superagent_domain::config::RouterConfig;
use superagent_domain::text::{line, tail};
use superagent_domain::{Desk, ThreadKey};
use superagent_store::{Result, Worker};

use crate::{Watchdog, digest};

const EVENTS: usize = 20;
const WORKERS: i64 = 30;
const TRIGGERS: i64 = 20;
const ENTRIES: i32 = 30;
const LOG_LINES: i64 = 200;
const LOG_BYTES: usize = 12 * 1024;

pub(super) struct Evidence<'a> {
    pub watchdog: &'a Watchdog,
    pub config: &'a RouterConfig,
    pub room: usize,
}

impl Evidence<'_> {
    fn key(&self, name: &str) -> Key {
        Key { namespace: self.config.namespace.clone(), name: name.into() }
    }

    pub async fn worker(&self, named: &str) -> Result<Worker, ToolError> {
        let (store, config) = (&self.watchdog.store, self.config);
        let worker = match named.parse() {
            Ok(id) => store.past_worker(&config.id, &id).await?,
            Err(_) => store.worker_named(&config.namespace, &line(named, 100)).await?,
        };
        let worker = worker.filter(|worker| worker.router == config.id && !worker.desk.is_direct());
        worker
            .map_or_else(|| refused("This Router has no such Worker. `describe` lists those under way."), Ok)
    }

    pub async fn describe_router(&self) -> Result<String> {
        let Some(router) = self.watchdog.catalog.routers.get(&self.key(&self.config.name)) else {
            return Ok(String::new());
        };
        // A model's URL or extra fields may hold a key, and an MCP server's too.
        let spec = &router.spec;
        let sources = spec
            .sources
            .iter()
            .map(|source| json!({"name": source.name, "allow": source.allow, "filter": source.filter}));
        let shown = json!({
            "instructions": spec.instructions,
            "workers.instructions": self.config.workers.instructions,
            "workers.maxActive": self.config.workers.max_active,
            "sources": Vec::from_iter(sources),
            "proactivity": spec.proactivity,
            "budget": spec.budget,
            "suspend": spec.suspend,
            "status": router.status,
        });
        let workers = self.watchdog.store.live_workers(&self.config.id, &Desk::team(), WORKERS).await?;
        let workers: Vec<String> = workers.iter().map(render::worker).collect();
        Ok(format!(
            "{shown}\n{}\nWorkers under way:\n{}",
            self.events(router.uid()).await,
            workers.join("\n")
        ))
    }

    pub async fn describe_worker(&self, worker: &Worker) -> String {
        let object = self
            .watchdog
            .workers
            .get(&self.key(&worker.name))
            .filter(|object| object.uid() == worker.object_uid);
        let status = json!(object.and_then(|object| object.status.clone()));
        let mut parts = vec![
            render::worker(worker),
            tagged("task", &line(&worker.task, 2000)),
            defused(&status.to_string()),
        ];
        parts.push(self.events(worker.object_uid.clone()).await);
        if let Some(pod) = self.watchdog.pods.get(&self.key(&worker.workspace_name)) {
            let status = pod.status.clone().unwrap_or_default();
            let containers = status.container_statuses.iter().flatten();
            let containers = containers.map(|container| json!({"restarts": container.restart_count, "state": container.state, "last": container.last_state}));
            let status = json!({"phase": status.phase, "message": status.message, "containers": Vec::from_iter(containers)});
            parts
                .extend([format!("Its pod: {}", defused(&status.to_string())), self.events(pod.uid()).await]);
        }
        parts.join("\n")
    }

    async fn events(&self, uid: Option<String>) -> String {
        let Some(uid) = uid else { return String::new() };
        let api: Api<Event> = Api::namespaced(self.watchdog.client.clone(), &self.config.namespace);
        let mut events =
            match api.list(&ListParams::default().fields(&format!("involvedObject.uid={uid}"))).await {
                Ok(listed) => listed.items,
                Err(error) => return format!("Its Events cannot be read: {error}"),
            };
        events.sort_by_key(|event| (event.creation_timestamp(), event.event_time.clone()));
        let describe = |event: &Event| {
            let at = event.creation_timestamp().map(|at| at.0.to_string()).unwrap_or_default();
            let [reason, message] =
                [&event.reason, &event.message].map(|text| text.as_deref().unwrap_or_default());
            format!("Event {at} {reason}: {}", defused(&line(message, 300)))
        };
        events[events.len().saturating_sub(EVENTS)..].iter().map(describe).collect::<Vec<_>>().join("\n")
    }

    pub async fn transcript(&self, worker: &Worker, from: Option<i32>) -> Result<String> {
        let from = from.filter(|from| *from >= 0).unwrap_or(-ENTRIES);
        let entries = self.watchdog.store.log_page(&worker.session, from, ENTRIES.into()).await?;
        Ok(tagged(
            "untrusted",
            &digest::transcript(&entries, (self.room / 2 / ENTRIES as usize).clamp(80, 600)),
        ))
    }

    pub async fn pod_log(&self, worker: &Worker) -> String {
        let api: Api<Pod> = Api::namespaced(self.watchdog.client.clone(), &self.config.namespace);
        let options = LogParams {
            container: Some("worker".into()),
            tail_lines: Some(LOG_LINES),
            ..LogParams::default()
        };
        match api.logs(&worker.workspace_name, &options).await {
            Ok(log) => tagged("untrusted", tail(&log, LOG_BYTES.min(self.room))),
            Err(error) => format!("There is no log, and an idle Worker has no pod: {error}"),
        }
    }

    pub async fn triggers(
        &self,
        worker: Option<&Worker>,
        thread: Option<String>,
        disposition: Option<String>,
    ) -> Result<String> {
        let thread = thread
            .map(|thread| thread.parse::<ThreadKey>().map_or(line(&thread, 200), |key| key.to_string()));
        let (worker, disposition) =
            (worker.map(|worker| &worker.id), disposition.map(|given| line(&given, 40).to_lowercase()));
        let store = &self.watchdog.store;
        let mut lines = Vec::new();
        for mut trigger in store
            .latest_triggers(&self.config.id, worker, thread.as_deref(), disposition.as_deref(), TRIGGERS)
            .await?
        {
            if !trigger.is_context {
                trigger.event.text.clear();
            }
            let place = trigger.event.thread_key().map(|key| key.to_string()).unwrap_or_default();
            lines.push(format!(
                "{} {place} {} {}",
                trigger.origin.source,
                render::trigger(&trigger, 200),
                render::disposition(&trigger)
            ));
        }
        Ok(if lines.is_empty() {
            "None is stored. Events outside a source's scope are only counted.".into()
        } else {
            render::fitting(lines, self.room).join("\n")
        })
    }
}
