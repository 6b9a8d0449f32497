//! One command, from its start until the last process that it left behind is gone.

mod capture;
mod group;
mod shell;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::sync::Notify;
use tokio::time::{Instant, interval, sleep, timeout};

use self::capture::Capture;
pub(crate) use self::group::{Group, children, kill_descendants};
pub(crate) use self::shell::invocation;
use crate::log::Transcript;
use crate::protocol::{Exit, Outcome, Output};
use crate::workspace::Workspace;

const CHUNK_BYTES: usize = 64 * 1024;
/// Between SIGTERM and SIGKILL: enough for git to remove its lock files.
const GRACE: Duration = Duration::from_millis(300);
const BACKGROUND_CHECK: Duration = Duration::from_secs(1);

struct Shared {
    /// Taken when the command ends.
    capture: Mutex<Option<Capture>>,
    cancelled: Notify,
}

pub(crate) struct Handle(Arc<Shared>);

impl Handle {
    /// Also kills what a finished command left in the background.
    pub fn cancel(&self) {
        self.0.cancelled.notify_one();
    }

    pub fn is_running(&self) -> bool {
        self.0.capture.lock().is_some()
    }

    pub fn printed(&self) -> Output {
        self.0.capture.lock().clone().map(Output::from).unwrap_or_default()
    }
}

pub(crate) struct Command {
    group: Group,
    shell: Child,
    tap: Tap,
    shared: Arc<Shared>,
}

impl Command {
    pub fn start(
        text: &str,
        workspace: &Workspace,
        env: &[(String, String)],
        transcript: Transcript,
    ) -> Result<(Self, Handle), String> {
        let invocation = invocation(text, workspace, env)?;
        workspace.restore().map_err(|error| {
            format!("The working directory {} is unusable: {error}.", workspace.directory.display())
        })?;
        let (shell, pipe) = spawn(invocation).map_err(|error| match error.kind() {
            io::ErrorKind::ArgumentListTooLong => {
                "The command is too long for this machine. Write it to a file and run that.".to_owned()
            }
            _ => format!("The shell could not be started: {error}."),
        })?;
        let group = Group::led_by(&shell);
        let shared =
            Arc::new(Shared { capture: Mutex::new(Some(Capture::default())), cancelled: Notify::new() });
        let tap = Tap { pipe, open: true, buffer: vec![0; CHUNK_BYTES], transcript, shared: shared.clone() };
        Ok((Self { group, shell, tap, shared: shared.clone() }, Handle(shared)))
    }

    /// Reports as soon as the shell ends, and returns once nothing is left in the background.
    pub async fn supervise(mut self, limit: Duration, report: impl FnOnce(Outcome)) {
        let started = Instant::now();
        let exit = self.wait(limit).await;
        self.tap.take_waiting();
        let verdict = match exit {
            Exit::Code(code) => format!("exit {code}"),
            Exit::Signal(signal) => format!("killed by signal {signal}"),
            Exit::TimedOut => "timed out".to_owned(),
            Exit::Cancelled => "cancelled".to_owned(),
        };
        self.tap.transcript.end(format_args!("{verdict} after {:.2} s", started.elapsed().as_secs_f64()));
        let output = self.shared.capture.lock().take().map(Output::from).unwrap_or_default();
        report(Outcome::Ran { exit, output });
        self.watch_background().await;
    }

    async fn wait(&mut self, limit: Duration) -> Exit {
        let mut deadline = pin!(sleep(limit));
        let exit = loop {
            tokio::select! {
                status = self.shell.wait() => {
                    let status = status.ok();
                    return match status.and_then(|status| status.signal()) {
                        Some(signal) => Exit::Signal(signal),
                        None => Exit::Code(status.and_then(|status| status.code()).unwrap_or(-1)),
                    };
                }
                () = self.tap.take_chunk(), if self.tap.open => {}
                () = &mut deadline => break Exit::TimedOut,
                () = self.shared.cancelled.notified() => break Exit::Cancelled,
            }
        };
        self.stop().await;
        // Bounded, because a process stuck in the kernel outlasts even SIGKILL.
        let _ = timeout(GRACE, self.shell.wait()).await;
        exit
    }

    async fn stop(&mut self) {
        self.group.ask_to_end();
        let all_closed_the_pipe = async {
            while self.tap.open {
                self.tap.take_chunk().await;
            }
        };
        let _ = timeout(GRACE, all_closed_the_pipe).await;
        self.group.kill();
    }

    /// Keeps the pipe drained, or a server started with `&` would block on it or die of SIGPIPE.
    async fn watch_background(&mut self) {
        let mut check = interval(BACKGROUND_CHECK);
        while self.group.is_alive() || self.tap.open {
            tokio::select! {
                () = self.tap.take_chunk(), if self.tap.open => {}
                () = self.shared.cancelled.notified() => self.stop().await,
                _ = check.tick() => {}
            }
        }
    }
}

/// Consumes the invocation, which holds the pipe's writing end open for as long as it lives.
fn spawn(mut invocation: tokio::process::Command) -> io::Result<(Child, pipe::Receiver)> {
    let (reader, writer) = io::pipe()?;
    let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
    invocation.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    Ok((invocation.spawn()?, pipe))
}

/// Moves what the command prints to its result and to the log.
struct Tap {
    pipe: pipe::Receiver,
    open: bool,
    buffer: Vec<u8>,
    transcript: Transcript,
    shared: Arc<Shared>,
}

impl Tap {
    async fn take_chunk(&mut self) {
        match self.pipe.read(&mut self.buffer).await {
            Ok(0) | Err(_) => self.open = false,
            Ok(length) => self.record(length),
        }
    }

    /// Takes only what is in the pipe now, since a background process may write for ever.
    /// It asks the kernel, because the runtime may not have noticed the last write yet.
    fn take_waiting(&mut self) {
        let mut waiting = rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0);
        while waiting > 0
            && let Ok(length @ 1..) = rustix::io::read(&self.pipe, &mut self.buffer[..])
        {
            self.record(length);
            waiting = waiting.saturating_sub(length as u64);
        }
    }

    fn record(&mut self, length: usize) {
        let chunk = &self.buffer[..length];
        if let Some(capture) = self.shared.capture.lock().as_mut() {
            capture.push(chunk);
        }
        self.transcript.output(chunk);
    }
}
