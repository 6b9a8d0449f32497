//! The scripted model. It acts on a message or a result only once a prompt has shown it, and then never errs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use superagent_test_models::{Answer, Request, Said, ids};

use super::Arm;
use super::tokens::{Ledger, Purpose};
use super::workload::{FOLLOW_UP_STEPS, Kind, STEPS, SUBJECTS, Workload};

/// With its marker, 1,600 bytes.
const STEP_OUTPUT: &str = "printf %01585d 0";
const NOTE: &str = "One task is under way, and its latest step ended as expected. ";
const NOTES_OF_AN_EPOCH: usize = 40;

/// What follows from a model's answer, in an arm whose product does not do it.
pub enum Effect {
    /// The hub passes on the message at this position.
    PassOn(usize),
    /// The hub is ready for its next event.
    Decided,
    Finished(usize),
}

#[derive(Debug, Default)]
pub struct Progress {
    /// The session that has heard its request.
    pub worker: Option<String>,
    follow_ups: usize,
    started: usize,
    pub ended: usize,
    pub is_stopped: bool,
    is_reported: bool,
    pub finished_at: Option<Instant>,
}

pub struct Script {
    arm: Arm,
    workload: Arc<Workload>,
    compression: f64,
    /// The Worker that hears every event, in an arm without our Router.
    pub hub: Option<String>,
    pub progress: Vec<Progress>,
    heard: HashSet<usize>,
    passed_on: HashSet<usize>,
    pub ledger: Ledger,
    pub last_call: Instant,
}

pub fn session_of(request: &Request) -> Option<String> {
    let Some(Said::User(opening)) = request.messages.first() else { return None };
    ids(opening, "wrk_").into_iter().next().filter(|_| !request.is_routers() && !request.is_watchdogs())
}

fn rest(text: &str) -> Answer {
    Answer::call("report", json!({"state": "waiting", "text": text, "quiet": true}))
}

impl Script {
    pub fn new(arm: Arm, workload: Arc<Workload>, compression: f64) -> Self {
        Self {
            progress: workload.tasks.iter().map(|_| Progress::default()).collect(),
            arm,
            workload,
            compression,
            hub: None,
            heard: HashSet::new(),
            passed_on: HashSet::new(),
            ledger: Ledger::default(),
            last_call: Instant::now(),
        }
    }

    pub fn answer(&mut self, request: &Request) -> (Answer, Vec<Effect>) {
        self.last_call = Instant::now();
        if request.is_watchdogs() {
            let tokens = self.ledger.count(request, "watchdog", Purpose::Watching);
            let verdict = json!({"reason": "Each step does something new.", "state": "progressing"});
            return (Answer::call("verdict", verdict).usage(tokens.prompt, tokens.cached, 40), Vec::new());
        }
        let (session, news, mut effects) = (session_of(request), request.news(), Vec::new());
        let is_delegating = session.is_some() && session == self.hub && self.arm != Arm::OneSession;
        let purpose = if session.is_none() || is_delegating { Purpose::Routing } else { Purpose::Working };
        let tokens = self.ledger.count(request, session.as_deref().unwrap_or("router"), purpose);
        match &session {
            Some(_) if is_delegating => {
                let new = self
                    .workload
                    .found_in(&news)
                    .into_iter()
                    .filter(|position| self.passed_on.insert(*position));
                effects.extend(new.map(Effect::PassOn));
            }
            Some(worker) => self.hear(worker, &news),
            None => {}
        }
        let answer = match &session {
            _ if request.asks_for_notes() => Answer::text(NOTE.repeat(NOTES_OF_AN_EPOCH)),
            None => self.route(request, &news),
            Some(_) if is_delegating => {
                effects.push(Effect::Decided);
                rest(&format!("Passed on {} of these.", effects.len() - 1))
            }
            Some(worker) => self.work(worker, &mut effects),
        };
        (answer.usage(tokens.prompt, tokens.cached, 40), effects)
    }

    fn route(&self, request: &Request, news: &str) -> Answer {
        if !request.offers("reply") {
            return Answer::text("none");
        }
        request.to_decide().into_iter().fold(Answer::default(), |answer, trigger| {
            let shown = news.rsplit(&format!(" id={trigger}")).next().and_then(|rest| rest.split("</").next());
            let found = self.workload.found_in(shown.unwrap_or_default());
            match found.first().map(|position| &self.workload.messages[*position]) {
                Some(message) if message.kind == Kind::Request => {
                    let title = format!("Fix {}", SUBJECTS[message.task]);
                    answer.and("dispatch", json!({"triggers": [trigger], "task": format!("{title}, with tests."), "title": title}))
                }
                Some(message) => {
                    answer.and("forward", json!({"triggers": [trigger], "worker": self.progress[message.task].worker}))
                }
                None => answer.and("ignore", json!({"triggers": [trigger], "reason": "It asks for nothing."})),
            }
        })
    }

    fn hear(&mut self, worker: &str, news: &str) {
        for position in self.workload.found_in(news) {
            let message = &self.workload.messages[position];
            let progress = &mut self.progress[message.task];
            if message.kind == Kind::Request {
                progress.worker.get_or_insert(worker.into());
            } else if progress.worker.as_deref() == Some(worker) && self.heard.insert(position) {
                progress.follow_ups += usize::from(message.kind == Kind::FollowUp);
                progress.is_stopped |= message.kind == Kind::Stop;
                progress.is_reported &= message.kind != Kind::FollowUp;
            }
        }
        for (task, progress) in self.progress.iter_mut().enumerate() {
            if news.contains(&format!("ended:{task}:{}:", progress.started)) {
                progress.ended = progress.started;
            }
        }
    }

    /// Starts the next step of each of its tasks that is ready for one.
    fn work(&mut self, worker: &str, effects: &mut Vec<Effect>) -> Answer {
        let (mut commands, mut is_unfinished) = (Vec::new(), false);
        let own = self
            .progress
            .iter_mut()
            .enumerate()
            .filter(|(_, progress)| progress.worker.as_deref() == Some(worker));
        for (task, progress) in own {
            if progress.is_stopped || progress.ended == STEPS + FOLLOW_UP_STEPS * progress.follow_ups {
                if !std::mem::replace(&mut progress.is_reported, true) {
                    effects.push(Effect::Finished(task));
                }
                continue;
            }
            is_unfinished = true;
            if progress.started == progress.ended {
                progress.started += 1;
                let seconds = self.workload.tasks[task].step_seconds / self.compression;
                commands.push(format!(
                    "sleep {seconds:.3}; {STEP_OUTPUT}; printf ended:%s: {task}:{}",
                    progress.started
                ));
            }
        }
        let is_alone = self.arm == Arm::OneSession;
        match commands.as_slice() {
            [] if is_unfinished || is_alone => rest("Waiting."),
            [] => Answer::call("report", json!({"state": "done", "text": "It is finished."})),
            [command] => Answer::call("run", json!({"command": command, "wait": true})),
            _ => commands.iter().fold(Answer::default(), |answer, command| {
                answer.and("run", json!({"command": command, "wait": true, "parallel": true}))
            }),
        }
    }
}
