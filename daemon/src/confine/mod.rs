//! A workspace's own process on an Executor. It has the kernel lock it in before it hears anything from the hub,
//! so the same walls hold for commands and for file operations.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod namespaces;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;

use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::engine::Engine;
use crate::log::Log;
use crate::protocol;
use crate::tenant::Hands;
use crate::workspace::Workspace;

/// The subcommand that ends in [`enter`] and [`serve`].
pub const SUBCOMMAND: &str = "confined";

/// A policy, resolved for one workspace. Its paths hold no symlinks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub workspace: PathBuf,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub ports: Vec<RangeInclusive<u16>>,
    /// On loopback, and open whatever `ports` says.
    pub git_port: u16,
    pub walls: Walls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Walls {
    Landlock {
        abi: i32,
        namespaces: bool,
    },
    Seatbelt,
    /// The owner has opted out.
    None,
}

impl Walls {
    /// What this kernel may offer, the strongest first.
    #[cfg(target_os = "linux")]
    pub(crate) fn candidates(rules: &Rules) -> Result<Vec<Self>> {
        let abi = landlock::version(rules)?;
        Ok([true, false].map(|namespaces| Self::Landlock { abi, namespaces }).into())
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn candidates(_: &Rules) -> Result<Vec<Self>> {
        anyhow::ensure!(cfg!(target_os = "macos"), "only Linux and macOS have a sandbox");
        Ok(vec![Self::Seatbelt])
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Landlock { namespaces: true, .. } => "landlock+namespaces",
            Self::Landlock { namespaces: false, .. } => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        }
    }
}

impl Rules {
    fn allows_every_port(&self) -> bool {
        self.ports.contains(&(1..=u16::MAX))
    }

    fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.write.iter().chain([&self.workspace])
    }

    /// Its standard input must be a socket, on which it sends an empty frame once it is locked in.
    pub fn command(&self, daemon: PathBuf) -> Result<Command> {
        let mut command = if self.walls == Walls::Seatbelt {
            seatbelt::command(self, daemon)
        } else {
            Command::new(daemon)
        };
        command.arg(SUBCOMMAND).arg(serde_json::to_string(self)?).current_dir("/");
        Ok(command)
    }
}

/// Locks this process in for good. Call it before any thread is started.
pub fn enter(rules: &Rules) -> Result<()> {
    // Away from the owner's terminal. It fails only for a group's leader, which a spawned process is not.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
        use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

        if let Walls::Landlock { abi, namespaces } = rules.walls {
            namespaces::close_inherited_files()?;
            if namespaces {
                namespaces::enter(rules)?;
            }
            landlock::restrict(rules, abi, namespaces)?;
            // Landlock has forbidden new privileges, so not even root gets these back.
            let none = CapabilitySet::empty();
            set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
            seccomp::restrict(rules, abi)?;
        }
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        set_child_subreaper(Some(getpid()))?;
    }
    #[cfg(not(target_os = "linux"))]
    let _ = rules;
    Ok(())
}

/// Runs an engine until the daemon closes its end.
pub async fn serve(rules: Rules) -> Result<()> {
    let socket = std::os::unix::net::UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let mut frames = framed(UnixStream::from_std(socket)?);
    let workspace = Workspace::create(&rules.workspace)?;
    std::fs::create_dir_all(rules.workspace.join("tmp"))?;
    let mut engine = Engine::new(workspace, Some(rules.workspace.join("key")), Log::silent())?;
    frames.send(Bytes::new()).await?;
    loop {
        let answers = tokio::select! {
            result = engine.next_result() => vec![result],
            frame = frames.next() => match frame {
                Some(frame) => engine.handle(protocol::decode(&frame?)?),
                None => return Ok(()),
            },
        };
        for answer in answers {
            frames.send(protocol::encode(&answer)?).await?;
        }
    }
}

/// Ends whatever commands left behind, also outside their process groups.
pub fn leave() {
    crate::command::kill_descendants(&[]);
}

pub fn framed(socket: UnixStream) -> Framed<UnixStream, LengthDelimitedCodec> {
    LengthDelimitedCodec::builder().max_frame_length(protocol::FRAME_BYTES).new_framed(socket)
}
