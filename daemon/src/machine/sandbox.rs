//! A confined process, from the outside. The daemon never runs anything, or opens any file, in a workspace.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use super::audit::Audit;
use crate::confine::{self, Rules};
use crate::protocol::{self, FromDaemon, ToDaemon};
use crate::tenant::Hands;

const LEAVING: Duration = Duration::from_secs(3);

/// The daemon's children that are sandboxes, or that it was started with. Any other is the orphan of a sandbox
/// that a command has killed.
static LIVING: LazyLock<Mutex<Vec<u32>>> = LazyLock::new(|| Mutex::new(crate::command::children()));

pub(super) struct Sandbox {
    id: Option<u32>,
    process: Child,
    frames: Framed<UnixStream, LengthDelimitedCodec>,
}

/// The link's end of a sandbox.
pub(super) struct Remote {
    requests: mpsc::UnboundedSender<ToDaemon>,
    answers: mpsc::Receiver<FromDaemon>,
}

pub(super) struct Pump {
    requests: mpsc::UnboundedReceiver<ToDaemon>,
    answers: mpsc::Sender<FromDaemon>,
}

pub(super) fn channel() -> (Remote, Pump) {
    let ((request, requests), (answer, answers)) = (mpsc::unbounded_channel(), mpsc::channel(1));
    (Remote { requests: request, answers }, Pump { requests, answers: answer })
}

impl Hands for Remote {
    fn handle(&mut self, message: ToDaemon) -> Vec<FromDaemon> {
        // The link ends with the pump.
        let _ = self.requests.send(message);
        Vec::new()
    }

    async fn next_result(&mut self) -> FromDaemon {
        match self.answers.recv().await {
            Some(answer) => answer,
            None => std::future::pending().await,
        }
    }
}

impl Sandbox {
    /// Returns once the process is locked in.
    pub async fn start(rules: &Rules, environment: Vec<(String, OsString)>) -> Result<Self> {
        std::fs::create_dir_all(&rules.workspace)
            .with_context(|| format!("cannot make {}", rules.workspace.display()))?;
        // This path stays the running program when an upgrade replaces the file.
        let daemon =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let process = Command::from(rules.command(daemon)?)
            .env_clear()
            .envs(environment)
            .env("TMPDIR", rules.workspace.join("tmp"))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let id = process.id();
        LIVING.lock().extend(id);
        ours.set_nonblocking(true)?;
        let mut frames = confine::framed(UnixStream::from_std(ours)?);
        if frames.next().await.is_none_or(|ready| ready.is_err()) {
            let said = process.wait_with_output().await?.stderr;
            LIVING.lock().retain(|living| Some(*living) != id);
            bail!("the sandbox did not start: {}", String::from_utf8_lossy(&said).trim());
        }
        Ok(Self { id, process, frames })
    }

    /// Carries messages both ways until the process ends. It fails if they cannot be audited.
    pub async fn pump(&mut self, Pump { mut requests, answers }: Pump, audit: &Audit) -> Result<()> {
        let (mut sink, mut stream) = (&mut self.frames).split();
        let asking = async {
            while let Some(request) = requests.recv().await {
                audit.asked(&request)?;
                if sink.send(protocol::encode(&request)?).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let answering = async {
            while let Some(Ok(Ok(answer))) =
                stream.next().await.map(|frame| frame.map(|frame| protocol::decode(&frame)))
            {
                audit.answered(&answer)?;
                let _ = answers.send(answer).await;
            }
            Ok(())
        };
        tokio::select! { ended = asking => ended, ended = answering => ended }
    }

    /// Ends the process and all its commands. So does dropping it, without waiting.
    pub async fn close(self) {
        let Self { id, mut process, frames } = self;
        drop(frames);
        let left = tokio::time::timeout(LEAVING, process.wait()).await;
        if left.is_err() {
            let _ = process.kill().await;
        }
        let mut living = LIVING.lock();
        living.retain(|living| Some(*living) != id);
        if !matches!(left, Ok(Ok(status)) if status.success()) {
            crate::command::kill_descendants(&living);
        }
    }
}
