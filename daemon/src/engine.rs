//! Turns the hub's messages into work, and finished work into messages.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::command::{self, Command};
use crate::files::Files;
use crate::ledger::{Admission, Ledger};
use crate::log::Log;
use crate::mcp::Programs;
use crate::protocol::{
    CONCURRENT_COMMANDS, FromDaemon, McpProgram, McpRequest, Operation, Outcome, ToDaemon,
};
use crate::tenant::Hands;
use crate::workspace::Workspace;

pub(crate) struct Finished {
    pub id: String,
    pub outcome: Outcome,
}

pub(crate) type Reporter = mpsc::UnboundedSender<Finished>;

pub(crate) struct Engine {
    workspace: Workspace,
    key_file: Option<PathBuf>,
    log: Log,
    env: Vec<(String, String)>,
    ledger: Ledger,
    files: Files,
    /// Commands that are running, or that left a process in the background.
    commands: HashMap<String, command::Handle>,
    programs: Programs,
    /// Requests to MCP servers that are under way.
    requests: HashMap<String, CancellationToken>,
    /// Each yields its command's id. Dropping one kills that command's processes.
    supervisors: JoinSet<String>,
    reporter: Reporter,
    reports: mpsc::UnboundedReceiver<Finished>,
}

impl Engine {
    pub fn new(workspace: Workspace, key_file: Option<PathBuf>, log: Log) -> io::Result<Self> {
        let (reporter, reports) = mpsc::unbounded_channel();
        Ok(Self {
            files: Files::start(workspace.clone(), log.clone(), reporter.clone())?,
            workspace,
            key_file,
            log,
            env: Vec::new(),
            ledger: Ledger::default(),
            commands: HashMap::new(),
            programs: Programs::default(),
            requests: HashMap::new(),
            supervisors: JoinSet::new(),
            reporter,
            reports,
        })
    }

    /// Gives the variable that tells commands where the key is.
    fn keep(&self, key: &str) -> Option<(String, String)> {
        let path = self.key_file.as_ref()?;
        // Git may be reading it just now.
        let is_new = std::fs::read(path).ok().is_none_or(|kept| kept != key.as_bytes());
        if is_new && let Err(error) = std::fs::write(path, key) {
            self.log
                .line("daemon", format_args!("git will not work: cannot write {}: {error}", path.display()));
        }
        Some(("SUPERAGENT_KEY_FILE".into(), path.to_string_lossy().into_owned()))
    }

    fn uncommitted(&mut self) -> Vec<FromDaemon> {
        while let Ok(Finished { id, outcome }) = self.reports.try_recv() {
            self.ledger.finish(&id, outcome);
        }
        let held = self.ledger.held();
        held.map(|(id, outcome)| FromDaemon::Finished { id: id.clone(), outcome: outcome.clone() }).collect()
    }

    fn start(&mut self, id: &str, fence: u64, operation: Operation) -> Option<Outcome> {
        if !matches!(operation, Operation::Read { .. }) {
            match self.ledger.admit(id, fence) {
                Admission::Run => {}
                Admission::Answer(outcome) => return Some(outcome),
                Admission::Ignore => return None,
            }
        }
        let started = match operation {
            Operation::Run { command, timeout_seconds, label } => {
                self.run(id, &command, Duration::from_secs(timeout_seconds), label.as_deref())
            }
            Operation::Read { path, first_line, max_lines } => {
                self.files.read(id, path, first_line, max_lines)
            }
            Operation::Write { path, content } => self.files.write(id, path, content),
            Operation::Edit { path, old, new, all } => self.files.edit(id, path, old, new, all),
            Operation::Mcp { server, request, timeout_seconds } => {
                self.ask_server(id, server, request, Duration::from_secs(timeout_seconds))
            }
        };
        let reason = started.err()?;
        self.log.line(id, format_args!("failed: {reason}"));
        let outcome = Outcome::Failed(reason);
        self.ledger.finish(id, outcome.clone());
        Some(outcome)
    }

    fn ask_server(
        &mut self,
        id: &str,
        server: McpProgram,
        request: McpRequest,
        timeout: Duration,
    ) -> Result<(), String> {
        self.log.line(id, format_args!("asking the MCP server {}", server.command.join(" ")));
        let cancelled = CancellationToken::new();
        let outcome = self.programs.request(
            server,
            request,
            (timeout, cancelled.clone()),
            (&self.workspace, &self.env),
        )?;
        self.requests.insert(id.to_owned(), cancelled);
        let (id, reporter) = (id.to_owned(), self.reporter.clone());
        self.supervisors.spawn(async move {
            drop(reporter.send(Finished { id: id.clone(), outcome: outcome.await }));
            id
        });
        Ok(())
    }

    fn run(&mut self, id: &str, text: &str, timeout: Duration, label: Option<&str>) -> Result<(), String> {
        let mut transcript = self.log.transcript(id);
        transcript.command(label.unwrap_or(text));
        if self.commands.values().filter(|command| command.is_running()).count() >= CONCURRENT_COMMANDS {
            return Err(format!(
                "{CONCURRENT_COMMANDS} commands are already running. Stop one, or wait for one to end."
            ));
        }
        let (command, handle) = Command::start(text, &self.workspace, &self.env, transcript)?;
        self.commands.insert(id.to_owned(), handle);
        let (id, reporter) = (id.to_owned(), self.reporter.clone());
        self.supervisors.spawn(async move {
            // Sending fails only while the engine is being dropped, when nobody wants the result.
            let report = |outcome| drop(reporter.send(Finished { id: id.clone(), outcome }));
            command.supervise(timeout, report).await;
            id
        });
        Ok(())
    }
}

impl Hands for Engine {
    fn handle(&mut self, message: ToDaemon) -> Vec<FromDaemon> {
        let answer = |id, outcome: Option<Outcome>| {
            Vec::from_iter(outcome.map(|outcome| FromDaemon::Finished { id, outcome }))
        };
        match message {
            ToDaemon::Welcome { key, env, .. } => {
                self.env = env.into_iter().chain(self.keep(&key)).collect();
                self.uncommitted()
            }
            ToDaemon::Start { id, fence, operation } => {
                let outcome = self.start(&id, fence, operation);
                answer(id, outcome)
            }
            ToDaemon::Cancel { id } => {
                if let Some(command) = self.commands.get(&id) {
                    command.cancel();
                }
                self.requests.get(&id).into_iter().for_each(CancellationToken::cancel);
                let outcome = self.ledger.cancel(&id);
                answer(id, outcome)
            }
            ToDaemon::Peek { id } => {
                let output = self.commands.get(&id).map(command::Handle::printed).unwrap_or_default();
                vec![FromDaemon::Printed { id, output }]
            }
            ToDaemon::Committed { id } => {
                self.ledger.commit(&id);
                Vec::new()
            }
        }
    }

    async fn next_result(&mut self) -> FromDaemon {
        loop {
            tokio::select! {
                            Some(Finished { id, outcome }) = self.reports.recv() => {
                                self.ledger.finish(&id, outcome.clone());
                                return FromDaemon::Finished { id, outcome };
                            }
                            Some(supervisor) = self.supervisors.join_next() => {
                                if let Ok(id) = supervisor {
                                    self.commands.remove(&id);
            self.requests.remove(&id);
                                }
                            }
                        }
        }
    }
}
