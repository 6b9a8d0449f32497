//! The daemon as an Executor: someone's own machine, on which its owner's policy has the last word.

mod audit;
mod credentials;
mod folder;
mod git_relay;
mod host;
mod policy;
mod roots;
mod sandbox;
pub mod service;
mod starter;
mod steward;

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::StreamExt;
use reqwest::StatusCode;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use self::folder::{Folder, Identity};
use self::host::Host;
use self::roots::Owner;
use self::steward::Steward;
use crate::dial::{Dialer, Trouble, printable};
use crate::link;
use crate::log::Log;
use crate::protocol::{self, JOIN_HEADER, JOIN_TOKEN_PREFIX, MACHINE_KEY_PREFIX, MACHINE_PATH, ToMachine};

/// For a [`Dismissed`] daemon, which a service manager should not start again.
pub const FINAL_EXIT_CODE: u8 = 78;

/// The operator will not have this daemon, and trying again cannot help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Dismissed(String);

pub struct Joining {
    pub url: String,
    pub token: String,
    pub ca_file: Option<PathBuf>,
    /// Added to a new policy.
    pub read: Vec<PathBuf>,
}

pub fn home() -> Result<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute()).context("cannot find your home folder; set HOME")
}

/// Writes the starting policy unless there is one, and checks it. Returns its path.
pub async fn init(path: &Path, read: &[PathBuf]) -> Result<PathBuf> {
    Ok(prepare(path, read).await?.folder.policy())
}

async fn prepare(path: &Path, read: &[PathBuf]) -> Result<Host> {
    let folder = Folder::open(path)?;
    let (owner, file) = (Owner { home: home()?, folder: folder.path.clone() }, folder.policy());
    if file.exists() {
        ensure!(read.is_empty(), "--read is for a new policy; add the path to {} instead", file.display());
    } else {
        let allowed = |given: &PathBuf| {
            let path = given
                .canonicalize()
                .map_err(anyhow::Error::from)
                .and_then(|path| owner.check_readable(&path).map(|()| path));
            path.with_context(|| format!("cannot let Workers read {}", given.display()))
        };
        folder::write_private(
            &file,
            &starter::policy(&owner, &read.iter().map(allowed).collect::<Result<Vec<_>>>()?),
        )?;
    }
    Host::check(folder, &owner, 0).await
}

/// Registers this machine, and returns what to tell its owner. All that can fail here does before the token is spent.
pub async fn join(path: &Path, joining: Joining) -> Result<String> {
    let token = joining.token.trim();
    ensure!(
        token
            .strip_prefix(JOIN_TOKEN_PREFIX)
            .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric())),
        "that is not a join token; get one with `superagent executor token NAME`"
    );
    let read = |file: &PathBuf| {
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
    };
    let authority = joining.ca_file.as_ref().map(read).transpose()?;
    let dialer = Dialer::outside(joining.url.trim(), authority.as_deref())?;
    let host = prepare(path, &joining.read).await?;

    let key = format!("{MACHINE_KEY_PREFIX}{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
    let headers = [steward::headers(&host, &key), vec![(JOIN_HEADER, token.to_owned())]].concat();
    let mut socket = dialer.dial(MACHINE_PATH, headers).await.map_err(explain)?;
    host.folder.save_identity(&Identity { url: dialer.url.clone(), key, authority })?;
    let welcome = socket.next().await.and_then(|frame| protocol::decode(&frame.ok()?.into_data()).ok());
    let Some(ToMachine::Welcome { namespace, name }) = welcome else {
        bail!("the connection broke after joining; go on with `superagent-daemon run`");
    };
    let executor = printable(&format!("{namespace}/{name}"));
    host.audit.record("join", json!({"url": dialer.url, "executor": executor}))?;
    Ok(format!(
        "Joined as Executor {executor}. Workers may do what {} allows.",
        host.folder.policy().display()
    ))
}

/// Serves Workers until dropped, or until the operator dismisses this machine. Either kills every command.
pub async fn run(path: &Path) -> Result<()> {
    let folder = Folder::open(path)?;
    let Identity { url, key, authority } = folder.identity()?;
    let dialer = Dialer::outside(&url, authority.as_deref())?;
    let git =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback for git")?;
    let owner = Owner { home: home()?, folder: folder.path.clone() };
    let host = Host::check(folder, &owner, git.local_addr()?.port()).await?;

    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    let (log, (failed, mut failures)) = (Log::to(std::io::stdout())?, mpsc::unbounded_channel());
    let credentials = host.credentials.clone();
    let mut steward = Steward::new(host, dialer.clone(), key, log.clone(), failed);
    let error = tokio::select! {
        trouble = link::keep(&dialer, &mut steward, &log) => explain(trouble),
        Some(error) = failures.recv() => error,
        Err(error) = git_relay::serve(git, dialer.clone(), credentials) => error.into(),
    };
    steward.close_all().await;
    Err(error)
}

fn explain(trouble: Trouble) -> anyhow::Error {
    match trouble {
        Trouble::Refused(StatusCode::GONE | StatusCode::UPGRADE_REQUIRED | StatusCode::CONFLICT, why) => {
            Dismissed(why).into()
        }
        Trouble::Refused(StatusCode::NOT_FOUND, _) => {
            anyhow!("no operator answers at that address (404); does its Ingress have ingress.executors on?")
        }
        Trouble::Broken(error) if format!("{error:#}").contains("UnknownIssuer") => error
            .context("the operator's certificate is not trusted; if a private CA signed it, pass --ca-file"),
        other => other.into(),
    }
}
