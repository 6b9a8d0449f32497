//! One arm, on one seed's workload, with an operator, a database and a forge of its own.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use superagent_domain::Desk;
use superagent_in_process::{Bed, LOOPBACK, MODEL_KEY, REPOSITORY};
use superagent_store::{NewWorker, Worker};
use superagent_test_models::{Answer, ModelServer, Request};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::{interval, sleep, sleep_until};

use super::Arm;
use super::script::{Effect, Script, session_of};
use super::workload::{CHATTER_THREADS, Kind, MODEL_SECONDS, Message, SUBJECTS, Workload};
use crate::measure::{start_daemon, without_budgets};

/// The default of `batchAfter`, which is compressed like everything else.
const BATCH_SECONDS: f64 = 120.0;
/// Longer than any step or batch.
const QUIET_SECONDS: f64 = 150.0;
const TICK: Duration = Duration::from_secs(2);

enum Happening {
    Called(String),
    Answered(Effect),
}

pub struct Day {
    pub bed: Bed,
    pub workload: Arc<Workload>,
    pub script: Arc<Mutex<Script>>,
    pub began: Instant,
    arm: Arm,
    compression: f64,
    model: ModelServer,
    happenings: mpsc::UnboundedReceiver<Happening>,
    /// Each task's pull request, and after those the issues with chatter.
    threads: Vec<u64>,
    daemons: HashMap<String, Child>,
    hub: Option<Worker>,
    /// What the hub has yet to be sent, and whether it is deciding on the last.
    backlog: VecDeque<String>,
    hub_is_busy: bool,
    delegates: Vec<Option<Worker>>,
}

impl Day {
    /// `router` takes the place of the script as the Router's model. Its key is in `key`.
    pub async fn prepare(arm: Arm, seed: u64, compression: f64, router: Option<&(Value, String)>) -> Self {
        let workload = Arc::new(Workload::from_seed(seed));
        let script = Arc::new(Mutex::new(Script::new(arm, workload.clone(), compression)));
        let ((happened, happenings), shared) = (mpsc::unbounded_channel(), script.clone());
        let model = ModelServer::start(LOOPBACK, Some(MODEL_KEY), move |request: &Request| {
            let ((answer, effects), happened) = (shared.lock().answer(request), happened.clone());
            session_of(request).into_iter().for_each(|worker| _ = happened.send(Happening::Called(worker)));
            Answer::later(async move {
                sleep(Duration::from_secs_f64(MODEL_SECONDS / compression)).await;
                effects.into_iter().for_each(|effect| _ = happened.send(Happening::Answered(effect)));
                answer
            })
        })
        .await;
        model.keep_requests(false);

        let mut bed = Bed::start().await;
        bed.more_keys.extend(router.map(|(_, key)| ("real", key.clone())));
        bed.configure(|spec| {
            spec["models"]["default"]["baseURL"] = json!(model.url());
            router.into_iter().for_each(|(real, _)| spec["models"]["router"] = real.clone());
            spec["batchAfter"] = json!(format!("{:.0}s", BATCH_SECONDS / compression));
            if arm.has_a_hub() {
                without_budgets(spec);
                spec["workers"] = json!({"maxActive": SUBJECTS.len() + 1});
            }
        })
        .await;
        let pull_request = |(task, subject): (usize, &&str)| {
            let branch = format!("task-{task}");
            bed.github.push(REPOSITORY, &branch, "Start", &[("notes.txt", subject)]).unwrap();
            bed.github
                .open_pull_request(REPOSITORY, "maintainer", &branch, subject, "A start.")
                .unwrap()
                .number()
        };
        let issue =
            |_| bed.github.open_issue(REPOSITORY, "maintainer", "This week", "Anything.").unwrap().number();
        let threads =
            SUBJECTS.iter().enumerate().map(pull_request).chain((0..CHATTER_THREADS).map(issue)).collect();
        Self {
            delegates: vec![None; SUBJECTS.len()],
            began: Instant::now(),
            daemons: HashMap::new(),
            hub: None,
            backlog: VecDeque::new(),
            hub_is_busy: true,
            bed,
            workload,
            script,
            arm,
            compression,
            model,
            happenings,
            threads,
        }
    }

    pub async fn live(mut self) -> Self {
        if self.arm.has_a_hub() {
            // Its first request must find it known as the hub.
            self.hub = Some(self.apply("hub", "Take care of everything that the team asks for.", true).await);
        }
        let _watchdog = if self.arm.has_a_hub() { None } else { Some(self.bed.start_watchdog().await) };
        let mut ticks = interval(TICK);
        self.began = Instant::now();
        let (workload, compression) = (self.workload.clone(), self.compression);
        let (mut messages, compressed) =
            (workload.messages.iter().peekable(), |seconds| Duration::from_secs_f64(seconds / compression));
        loop {
            let quiet_at = self.script.lock().last_call + compressed(QUIET_SECONDS);
            let next_at = messages.peek().map_or(quiet_at, |message| self.began + compressed(message.at));
            tokio::select! {
                Some(happening) = self.happenings.recv() => self.follow(happening).await,
                _ = ticks.tick(), if !self.arm.has_a_hub() => self.hasten_judgements().await,
                () = sleep_until(next_at.into()) => match messages.next() {
                    Some(message) if self.arm.has_a_hub() => self.backlog.push_back(self.as_text(message)),
                    Some(message) => self.post(message).await,
                    None if self.script.lock().last_call.elapsed() >= compressed(QUIET_SECONDS) => break,
                    None => {}
                },
            }
            self.feed_hub().await;
        }
        assert_eq!(self.model.rejections(), [""; 0]);
        self
    }

    /// The watchdog judges after ten minutes, which are compressed like everything else.
    async fn hasten_judgements(&self) {
        let hasten = sqlx::query("update watches set judged_at = judged_at - $1 * interval '1 second'");
        hasten.bind(TICK.as_secs_f64() * (self.compression - 1.0)).execute(&self.bed.sql).await.unwrap();
    }

    async fn apply(&self, name: &str, task: &str, is_hub: bool) -> Worker {
        let (router, desk) = (&self.bed.router, &Desk::team());
        let new = NewWorker {
            router,
            desk,
            title: name,
            task,
            grant: None,
            executor: None,
            object: Some((name, name)),
            paused: false,
            max_active: u32::MAX,
        };
        let mut tx = self.bed.store().begin().await.unwrap();
        let worker = tx.create_worker(new).await.unwrap();
        if is_hub {
            self.script.lock().hub = Some(worker.id.to_string());
        }
        tx.commit().await.unwrap();
        worker
    }

    async fn post(&self, Message { kind, task, text, .. }: &Message) {
        let (github, addressed) = (&self.bed.github, format!("@agent {text}"));
        let comment =
            |thread: usize, text| github.comment(REPOSITORY, self.threads[thread], "maintainer", text);
        let webhook = match kind {
            Kind::Request => comment(*task, &addressed),
            Kind::FollowUp if self.arm == Arm::ThroughRouter => {
                github.open_issue(REPOSITORY, "maintainer", "One more thing", &addressed)
            }
            Kind::FollowUp | Kind::Stop => comment(*task, text),
            Kind::CiPassed => github.check_run(REPOSITORY, self.threads[*task], text, "success"),
            Kind::CiFailed => github.check_run(REPOSITORY, self.threads[*task], text, "failure"),
            Kind::Chatter => comment(SUBJECTS.len() + task, text),
        };
        self.bed.deliver(&webhook.unwrap()).await;
    }

    fn as_text(&self, Message { kind, task, text, .. }: &Message) -> String {
        let thread = self.threads[if *kind == Kind::Chatter { SUBJECTS.len() + task } else { *task }];
        match kind {
            Kind::CiPassed => format!("{REPOSITORY}#{thread}: the check {text} has passed."),
            Kind::CiFailed => format!("{REPOSITORY}#{thread}: the check {text} has failed."),
            _ => format!("{REPOSITORY}#{thread}: {text}"),
        }
    }

    async fn send(&self, worker: &Worker, text: &str) {
        self.bed.store().send_message(worker, "maintainer", text).await.unwrap();
    }

    async fn feed_hub(&mut self) {
        while !(self.arm == Arm::TwoLayers && self.hub_is_busy)
            && let Some(text) = self.backlog.pop_front()
        {
            self.hub_is_busy = true;
            self.send(self.hub.as_ref().unwrap(), &text).await;
        }
    }

    async fn follow(&mut self, happening: Happening) {
        match happening {
            // Each is a process of its own, since forking this large one for every command would fill the cores.
            Happening::Called(id) if !self.daemons.contains_key(&id) => {
                let worker = self.bed.store().worker(&self.bed.router, &id.parse().unwrap()).await.unwrap();
                let pod = self.bed.assign_pod(&worker.unwrap()).await;
                self.daemons.insert(id, start_daemon(&pod.url, &pod.token_file, &pod.workspace));
            }
            Happening::Called(_) => {}
            Happening::Answered(Effect::Decided) => self.hub_is_busy = false,
            Happening::Answered(Effect::Finished(task)) => {
                self.script.lock().progress[task].finished_at = Some(Instant::now());
                if self.delegates[task].is_some() {
                    self.backlog.push_back(format!("The Worker on {} has finished.", SUBJECTS[task]));
                }
            }
            Happening::Answered(Effect::PassOn(position)) => {
                let message = &self.workload.messages[position];
                let (task, text) = (message.task, self.as_text(message));
                let is_live = self.script.lock().progress[task].finished_at.is_none();
                match (&self.delegates[task], message.kind) {
                    (None, Kind::Request) => {
                        self.delegates[task] = Some(self.apply(&format!("task-{task}"), &text, false).await);
                    }
                    (Some(worker), Kind::FollowUp | Kind::Stop) => self.send(worker, &text).await,
                    (Some(worker), Kind::CiFailed) if is_live => self.send(worker, &text).await,
                    _ => {}
                }
            }
        }
    }
}
