//! A random model makes real logs. Every prefix of each must resume into a request that every provider accepts,
//! in which each call has the result that the log holds for it.

use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;
use superagent_domain::SessionId;
use superagent_domain::routing::Origin;
use superagent_in_process::{Bed, until};
use superagent_store::{Signal, Worker};
use superagent_test_models::{Answer, Prompt, Said, ids};
use tempfile::TempDir;

use crate::seeds::{Seen, for_each_seed, pick};
use crate::world::thread;

const TURNS: usize = 8;
/// A protocol, and a name that brings in a provider's rules.
const MODELS: [(&str, &str); 4] = [
    ("AnthropicMessages", "claude"),
    ("ChatCompletions", "deepseek-chat"),
    ("ChatCompletions", "gpt-5"),
    ("ChatCompletions", "mistral-large"),
];
const INSTRUCTIONS: [&str; 2] = ["", "Be brief."];

/// Notes how long the Router's log was when each trigger was decided.
const NOTE_DECISIONS: &str = "
    create table decided (id text, seq integer);
    create function note() returns trigger language plpgsql as 'begin
        insert into decided select new.id, next_seq from sessions where id = (select session_id from routers);
        return null;
    end';
    create trigger note after update on triggers for each row
        when (old.disposition = 'undecided' and new.disposition <> 'undecided') execute function note()";

enum Role {
    Router,
    Worker { worker: Box<Worker>, issue: u64 },
}

/// Whenever the test acts on the session, that is idle or waiting for its model.
struct Case {
    bed: Bed,
    role: Role,
    session: SessionId,
    rng: StdRng,
    /// A slow command runs until there is a file here that is named after its turn.
    gates: TempDir,
}

#[tokio::test]
async fn every_prefix_of_a_workers_log_resumes() {
    for_each_seed(2, &["cut between a call and its result"], async |rng| {
        let bed = Bed::start().await;
        let (issue, worker, first) = bed.dispatched().await;
        let (session, role) = (worker.session.clone(), Role::Worker { worker: worker.into(), issue });
        let mut case = Case { bed, role, session, rng, gates: TempDir::new().unwrap() };
        case.record(first).await;
        case.resume_every_prefix().await
    })
    .await;
}

#[tokio::test]
async fn every_prefix_of_a_routers_log_resumes() {
    for_each_seed(2, &["cut between a call and its result"], async |rng| {
        let bed = Bed::start().await;
        let session = bed.column("select session_id from routers").await[0].parse().unwrap();
        let mut case = Case { bed, role: Role::Router, session, rng, gates: TempDir::new().unwrap() };
        case.execute(NOTE_DECISIONS).await;
        case.record(case.next_request().await).await;
        case.execute("drop trigger note on triggers").await;
        case.resume_every_prefix().await
    })
    .await;
}

impl Case {
    async fn record(&mut self, mut prompt: Prompt) {
        for turn in 0..TURNS {
            if turn == 0 || self.rng.random_bool(0.35) {
                let model = pick(&mut self.rng, &MODELS);
                self.configure(model).await;
            }
            let interrupted = self.rng.random_bool(0.3);
            if interrupted {
                self.write_to_it().await;
            }
            let gate = self.gates.path().join(turn.to_string());
            let answer = match self.role {
                // The message turns this command into a job.
                Role::Worker { .. } if interrupted && self.rng.random_bool(0.5) => {
                    let command = format!("until [ -e {} ]; do sleep 0.02; done", gate.display());
                    self.add_calls(Answer::call("run", json!({"command": command})), 1, &prompt)
                }
                _ => self.invent_turn(&prompt),
            };
            prompt.answer(answer);
            prompt = self.next_request().await;
            std::fs::write(gate, "").unwrap();
            self.check(&prompt, &format!("after turn {turn}")).await;
        }
    }

    fn invent_turn(&mut self, prompt: &Prompt) -> Answer {
        let (tool, calls) = (self.invent_call(prompt).0, self.rng.random_range(1..=3));
        let answer = match self.rng.random_range(0..16) {
            0 => Answer::text("Let me think about it."),
            1 => Answer::text(pick(&mut self.rng, &["", " \n"])),
            2 => self.add_calls(Answer::truncated_call(tool, r#"{"text": "cut o"#), calls - 1, prompt),
            3 => self.add_calls(Answer::refusal(), calls - 1, prompt),
            4 | 5 => {
                let tool = pick(&mut self.rng, &[tool, tool, "no such.tool"]);
                let arguments = pick(&mut self.rng, &["", "{", "[1]", "null", r#"{"text": "\ud800"}"#]);
                self.add_calls(Answer::raw_call(tool, arguments), calls - 1, prompt)
            }
            6 => return Answer::status(400, "prompt is too long: 9 tokens > 8 maximum"),
            7..10 => self.add_calls(Answer::text("On it."), calls, prompt),
            _ => self.add_calls(Answer::default(), calls, prompt),
        };
        // A Router whose context has grown this much starts a new epoch.
        if self.rng.random_bool(0.15) { answer.usage(9000, 0, 10) } else { answer }
    }

    fn add_calls(&mut self, answer: Answer, calls: usize, prompt: &Prompt) -> Answer {
        (0..calls)
            .map(|_| self.invent_call(prompt))
            .fold(answer, |answer, (tool, with)| answer.and(tool, with))
    }

    fn invent_call(&mut self, prompt: &Prompt) -> (&'static str, Value) {
        let heard = prompt.transcript();
        let latest = |prefix: &str| ids(&heard, prefix).pop().unwrap_or_else(|| format!("{prefix}none"));
        let triggers = [latest("trg_")];
        let calls = match self.role {
            Role::Router => vec![
                ("dispatch", json!({"triggers": triggers, "title": "Work", "task": "Work."})),
                ("dispatch", json!({"triggers": prompt.to_decide(), "title": "Work", "task": "Work."})),
                ("forward", json!({"triggers": triggers, "worker": latest("wrk_")})),
                ("reply", json!({"thread": latest("thr_"), "text": "Hello."})),
                ("ignore", json!({"triggers": prompt.to_decide(), "reason": "needless"})),
                ("stop", json!({"triggers": triggers, "worker": latest("wrk_")})),
                ("recall", json!({"id": latest("thr_")})),
            ],
            Role::Worker { .. } => vec![
                (
                    "run",
                    json!({"command": pick(&mut self.rng, &["echo 字", "true", "exit 3", r"printf 'a\0\377'"])}),
                ),
                ("write", json!({"path": "notes", "content": pick(&mut self.rng, &["", " \n", "Notes."])})),
                ("read", json!({"path": pick(&mut self.rng, &["notes", "README.md"])})),
                ("stop", json!({"job": latest("job_")})),
                ("comment", json!({"text": "Hello."})),
                ("recall", json!({"id": latest("thr_")})),
                ("report", json!({"state": "progress", "text": "Busy."})),
                (
                    "report",
                    json!({"state": pick(&mut self.rng, &["waiting", "question", "done"]), "text": "So."}),
                ),
            ],
        };
        pick(&mut self.rng, &calls)
    }

    /// From the longest down, since each cut leaves the shorter prefixes as they were.
    async fn resume_every_prefix(&mut self) -> Seen {
        let (log, mut seen) = (self.log().await, Seen::new());
        println!("resuming {} prefixes, each with {} models", log.len() + 1, MODELS.len());
        for length in (0..=log.len()).rev() {
            if results(&log[..length]).contains(&None) {
                seen.insert("cut between a call and its result".into());
            }
            for model in MODELS {
                self.configure(model).await;
                self.rewind(&log[..length]).await;
                let (prompt, place) =
                    (self.next_request().await, format!("from {length} entries, with {}", model.1));
                self.check(&prompt, &place).await;
                assert_eq!(prompt.model, model.1, "{place}");
                assert!(self.log().await.starts_with(&log[..length]), "the log was rewritten {place}");
            }
        }
        seen
    }

    /// Leaves the rows as a replica would that died just after logging `prefix`.
    async fn rewind(&mut self, prefix: &[Value]) {
        let (session, length) = (&self.session, prefix.len());
        let epoch = prefix.iter().rposition(|entry| entry.get("epoch").is_some()).unwrap_or(0);
        let stopped = if self.rng.random_bool(0.15) { length } else { 0 };
        let others = match &self.role {
            Role::Router => {
                // What the log has not mentioned has not happened yet.
                let text = json!(prefix).to_string().replace("\\n", " ");
                for worker in self.bed.live_workers().await {
                    if !text.contains(worker.id.as_str()) {
                        self.bed.store().delete_worker(&worker).await.unwrap();
                    }
                }
                let known = ids(&text, "trg_").join(",");
                format!(
                    "delete from triggers where id <> all('{{{known}}}');
                     update triggers set disposition = 'undecided', worker_id = null, failures = 0
                     where id not in (select id from decided where seq < {length});
                     update subscriptions set ended_at = now() where ended_at is null
                       and thread_id in (select thread_id from triggers where disposition = 'undecided')"
                )
            }
            Role::Worker { .. } => {
                // The commands of a turn that was just logged may have run, or not even be stored.
                let jobs_from = length.saturating_sub(self.rng.random_range(0..=1));
                format!(
                    "update workers set phase = 'Running', ended_at = null where session_id = '{session}';
                     delete from jobs where turn_seq >= {jobs_from} and status is not null"
                )
            }
        };
        self.execute(&format!(
            "{others};
             update sessions set fence = fence + 1, owner = null, due_at = now(), hold = null, unread = false,
                 woken = false, next_seq = {length}, epoch_seq = {epoch}, stopped_seq = {stopped}, spoke_seq = null
             where id = '{session}';
             delete from inbox where session_id = '{session}';
             delete from log where session_id = '{session}' and seq >= {length}"
        ))
        .await;
    }

    /// A session that comes to rest without a request is written to.
    async fn next_request(&self) -> Prompt {
        let request = async {
            match self.role {
                Role::Router => self.bed.model.router().await,
                Role::Worker { .. } => self.bed.model.worker().await,
            }
        };
        tokio::pin!(request);
        let idle = format!("select id from sessions where id = '{}' and due_at is null", self.session);
        until("the session makes a request", async || {
            // It would look again by itself, but only at the next sweep.
            self.bed.store().signals().send(Signal::Session(self.session.clone()));
            let is_idle = !self.bed.column(&idle).await.is_empty();
            if is_idle {
                self.write_to_it().await;
            }
            futures_util::FutureExt::now_or_never(&mut request)
        })
        .await
    }

    async fn write_to_it(&self) {
        let Role::Worker { worker, issue } = &self.role else {
            self.bed.open_issue("maintainer", "@agent please").await;
            return;
        };
        // A Worker that failed has returned its mail, and the thread with it, to the Router.
        if self.bed.comment(*issue, "maintainer", "One more thing.").await == "undecided" {
            let (origin, key) =
                (Origin { router: self.bed.router.clone(), source: "code".into() }, thread(*issue));
            self.bed
                .store()
                .apply_subscription(&origin, &key, &worker.id, "back", "uid")
                .await
                .unwrap()
                .unwrap();
        }
    }

    async fn configure(&mut self, (protocol, model): (&str, &str)) {
        let instructions = pick(&mut self.rng, &INSTRUCTIONS);
        let edit = |spec: &mut Value| {
            spec["models"]["default"]["protocol"] = json!(protocol);
            spec["models"]["default"]["model"] = json!(model);
            spec["instructions"] = json!(instructions);
            spec["workers"] = json!({"instructions": instructions});
        };
        self.bed.configure(edit).await;
    }

    /// The client makes up a result where the log has none, so being accepted is not enough.
    async fn check(&self, prompt: &Prompt, place: &str) {
        let (rejections, log) = (self.bed.model.server.rejections(), self.log().await);
        let shown = || log.iter().map(|entry| format!("\n{:.300}", entry.to_string())).collect::<String>();
        assert!(rejections.is_empty(), "rejected {place}: {rejections:?}{}", shown());
        let sent = prompt.messages.iter().filter_map(|said| match said {
            Said::ToolResult { content, .. } => Some(content),
            _ => None,
        });
        let (sent, logged): (Vec<_>, _) = (sent.collect(), results(&log));
        let is_real =
            |(sent, logged): (&&String, &Option<&str>)| logged.is_some_and(|it| sent.contains(it.trim()));
        assert!(
            sent.len() == logged.len() && sent.iter().zip(&logged).all(is_real),
            "{place}, the request has the results {sent:?}, and the log has {logged:?}{}",
            shown()
        );
    }

    async fn log(&self) -> Vec<Value> {
        let entries = format!("select entry from log where session_id = '{}' order by seq", self.session);
        self.bed.column(&entries).await.iter().map(|entry| serde_json::from_str(entry).unwrap()).collect()
    }

    /// In one transaction.
    async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.bed.sql).await.unwrap();
    }
}

/// For each call of the latest epoch, its result, if exactly one follows the call's turn.
fn results(log: &[Value]) -> Vec<Option<&str>> {
    let epoch = log.rsplit(|entry| entry.get("epoch").is_some()).next().unwrap_or_default();
    let mut results = Vec::new();
    for (at, entry) in epoch.iter().enumerate() {
        let parts = entry["message"]["assistant"]["parts"].as_array().into_iter().flatten();
        for call in parts.filter_map(|part| part.get("call")) {
            let following = epoch[at + 1..].iter().map_while(|entry| entry["message"].get("result"));
            let own: Vec<_> = following.filter(|result| result["id"] == call["id"]).collect();
            results.push(if let [result] = own[..] { result["content"].as_str() } else { None });
        }
    }
    results
}
