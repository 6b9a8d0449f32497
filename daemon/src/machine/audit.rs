//! What the hub asked of this machine, and how it ended: one JSON object on each line, out of every Worker's reach.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::protocol::{FromDaemon, Operation, Outcome, ToDaemon};

#[derive(Clone)]
pub(super) struct Audit {
    file: PathBuf,
    worker: Option<String>,
}

impl Audit {
    pub fn new(folder: &Path) -> Self {
        Self { file: folder.join("audit.log"), worker: None }
    }

    pub fn of(&self, worker: &str) -> Self {
        Self { worker: Some(worker.to_owned()), ..self.clone() }
    }

    /// The file is opened each time, so that it can be rotated.
    pub fn record(&self, event: &str, mut entry: Value) -> Result<()> {
        entry["time"] = json!(humantime::format_rfc3339_millis(SystemTime::now()).to_string());
        (entry["event"], entry["worker"]) = (json!(event), json!(self.worker));
        let file = File::options().append(true).create(true).mode(0o600).open(&self.file);
        file.and_then(|mut file| file.write_all(format!("{entry}\n").as_bytes())).with_context(|| {
            format!("cannot write the audit log {}, so nothing may run", self.file.display())
        })
    }

    pub fn asked(&self, message: &ToDaemon) -> Result<()> {
        match message {
            ToDaemon::Welcome { env, .. } => self.record("connect", json!({"environment": env})),
            ToDaemon::Start { id, operation, .. } => match operation {
                Operation::Run { command, .. } => self.record("run", json!({"id": id, "command": command})),
                Operation::Read { path, .. } => self.record("read", json!({"id": id, "path": path})),
                Operation::Write { path, content } => {
                    self.record("write", json!({"id": id, "path": path, "bytes": content.len()}))
                }
                Operation::Edit { path, .. } => self.record("edit", json!({"id": id, "path": path})),
                Operation::Mcp { server, request, .. } => {
                    self.record("mcp", json!({"id": id, "server": server, "request": request}))
                }
            },
            ToDaemon::Cancel { id } => self.record("cancel", json!({"id": id})),
            ToDaemon::Peek { .. } | ToDaemon::Committed { .. } => Ok(()),
        }
    }

    pub fn answered(&self, message: &FromDaemon) -> Result<()> {
        match message {
            FromDaemon::Finished { id, outcome: Outcome::Ran { exit, .. } } => {
                self.record("ended", json!({"id": id, "exit": exit}))
            }
            FromDaemon::Finished { id, outcome: Outcome::Failed(cause) } => {
                self.record("refused", json!({"id": id, "cause": cause}))
            }
            _ => Ok(()),
        }
    }
}
