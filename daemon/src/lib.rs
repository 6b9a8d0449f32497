//! Runs commands and file operations for Superagent, and holds no session state.
//!
//! `link` keeps a connection to the hub and hands its messages to `engine`, which asks `ledger` whether an
//! operation may run and gives it to `command` or `files`. The engine outlives every connection.

mod command;
mod engine;
mod files;
mod ledger;
mod link;
mod log;
pub mod protocol;
mod workspace;

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;

use crate::engine::Engine;
use crate::link::Link;
use crate::log::Log;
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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot dial {0:?}: the address must look like http://host:8080")]
    Url(String),
    #[error("cannot prepare the workspace {}: {source}", path.display())]
    Workspace { path: PathBuf, source: io::Error },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

/// Serves the hub until dropped, which kills every command. It fails only while starting.
pub async fn run(options: Options) -> Result<Infallible, Error> {
    let log = if options.log { Log::to(io::stdout()).map_err(Error::Thread)? } else { Log::silent() };
    let link = Link::new(&options.url, options.token_file, options.key_file, log.clone())?;
    let workspace = Workspace::create(&options.workspace)
        .map_err(|source| Error::Workspace { path: options.workspace, source })?;
    let engine = Engine::new(workspace, log).map_err(Error::Thread)?;
    Ok(link.serve(engine).await)
}
