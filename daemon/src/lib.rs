//! Runs commands and file operations for Superagent, and holds no session state.
//!
//! `link` keeps a connection to the hub and hands its messages to `engine`, which asks `ledger` whether an
//! operation may run and gives it to `command`, `files` or `mcp`. The engine outlives every connection.
//!
//! In a pod that is all. On an Executor, `machine` runs each workspace's engine in a process of its own, which
//! `confine` has locked into the owner's policy.

pub mod bound;
mod command;
pub mod confine;
mod dial;
mod engine;
mod files;
mod ledger;
mod link;
mod log;
pub mod machine;
pub mod mcp;
pub mod protocol;
mod tenant;
mod workspace;

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;

use anyhow::Context;

use crate::bound::WithProxy;
use crate::dial::Dialer;
pub use crate::dial::install_crypto;
use crate::engine::Engine;
use crate::log::Log;
use crate::tenant::{Proof, Tenant};
use crate::workspace::Workspace;

#[derive(Clone, Debug)]
pub struct Options {
    /// The operator's address, such as `http://superagent:8080`.
    pub url: String,
    /// Read again for each attempt, because the kubelet rotates it.
    pub token_file: PathBuf,
    /// Where to keep the hub's key for git, off the workspace's volume. Commands get its path in
    /// `SUPERAGENT_KEY_FILE`, so that printing the environment does not print the key.
    pub key_file: Option<PathBuf>,
    pub workspace: PathBuf,
    /// Whether to show commands and their output on standard output.
    pub log: bool,
}

/// Serves a pod's Worker until dropped, which kills every command. It fails only while starting.
pub async fn run(options: Options) -> anyhow::Result<Infallible> {
    let log = if options.log { Log::to(io::stdout())? } else { Log::silent() };
    let dialer = Dialer::in_cluster(&options.url)?;
    let workspace = Workspace::create(&options.workspace)
        .with_context(|| format!("cannot prepare the workspace {}", options.workspace.display()))?;
    let bundle =
        options.key_file.as_ref().unwrap_or(&options.workspace.join("authorities")).with_extension("pem");
    let engine = WithProxy::new(
        Engine::new(workspace, options.key_file, log.clone())?,
        dialer.clone(),
        bundle,
        log.clone(),
    );
    let mut tenant = Tenant::new(engine, Proof::PodToken(options.token_file), Vec::new());
    Err(link::keep(&dialer, &mut tenant, &log).await.into())
}
