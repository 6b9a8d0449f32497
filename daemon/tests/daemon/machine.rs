//! The daemon as an Executor, against a hub that asks for whatever it likes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use serde_json::Value;
use superagent_daemon::protocol::{self, Assignment, FromMachine, ToMachine};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::binary::BINARY;
use crate::files::{read, write};
use crate::hub::{Daemon, Hub, run, soon, until};

const TOKEN: &str = "sajt_0123";

/// A home folder with a key and a checkout in it.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.put(".ssh/id_ed25519", "private key\n");
        home.put("src/shop/.git/hooks/pre-commit", "true\n");
        home.put("src/shop/notes", "uncommitted\n");
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    pub fn put(&self, relative: &str, text: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text).unwrap();
    }

    pub fn daemon(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).env_clear().env("HOME", self.path("")).env("PATH", "/usr/bin:/bin");
        command.env("DEPLOY_KEY", "from the owner's shell");
        command.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }
}

pub fn complaint(output: Output) -> String {
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

struct Joined {
    hub: Hub,
    process: Child,
    link: Daemon,
}

impl Joined {
    async fn with(command: impl FnOnce(&str) -> Command) -> Self {
        let hub = Hub::listen().await;
        let process = command(&hub.options.url).spawn().unwrap();
        let welcome = ToMachine::Welcome { namespace: "team".into(), name: "laptop".into() };
        let joining = hub.next_dial().await;
        assert_eq!(joining.header(protocol::JOIN_HEADER), TOKEN);
        let key = joining.header("authorization");
        joining.accept().await.send(&welcome).await;
        let serving = hub.next_dial().await;
        assert_eq!(serving.header("authorization"), key);
        let mut link = serving.accept().await;
        link.send(&welcome).await;
        Self { hub, process, link }
    }

    async fn new(home: &Home) -> Self {
        Self::with(|url| {
            home.daemon(&["join", url, TOKEN, "--read", home.path("src/shop").to_str().unwrap()])
        })
        .await
    }

    async fn assign(&mut self, open: &[&str], remove: &[&str]) {
        let assignment =
            |id: &&str| Assignment { workspace: id.to_string(), worker: "fix".into(), saving: false };
        let remove = remove.iter().map(ToString::to_string).collect();
        self.link.send(ToMachine::Assign { open: open.iter().map(assignment).collect(), remove }).await;
    }

    /// The last of `open` must be the one that is new.
    async fn open(&mut self, open: &[&str]) -> Daemon {
        self.assign(open, &[]).await;
        let dial = self.hub.next_dial().await;
        assert_eq!(Some(&&*dial.header(protocol::WORKSPACE_HEADER)), open.last());
        dial.welcome().await
    }
}

fn runs(marker: &str) -> bool {
    let has_marker = |process: fs::DirEntry| {
        fs::read_to_string(process.path().join("cmdline")).is_ok_and(|line| line.contains(marker))
    };
    fs::read_dir("/proc").unwrap().flatten().any(has_marker)
}

#[tokio::test]
async fn the_default_policy_holds_against_the_hub_and_all_is_audited() {
    let home = Home::new();
    let mut joined = Joined::new(&home).await;
    let mut other = joined.open(&["wsp_other"]).await;
    other.output_of("echo theirs > file").await;
    let mut worker = joined.open(&["wsp_other", "wsp_mine"]).await;
    assert_eq!(
        worker.output_of(&format!("cat {}", home.path("src/shop/notes").display())).await,
        "uncommitted\n"
    );
    let daemon = joined.process.id().unwrap();
    assert!(
        !worker
            .output_of(&format!("env; cat /proc/{daemon}/environ || true"))
            .await
            .contains("owner's shell")
    );
    assert!(!fs::read_to_string(format!("/proc/{daemon}/cmdline")).unwrap().contains(TOKEN));

    worker.output_of("ln -s ../../.. daemon && ln -s ../../../../.ssh keys").await;
    for path in [
        "daemon/identity.json",
        "../../../policy.toml",
        "keys/id_ed25519",
        "../../wsp_other/repo/file",
        "daemon/audit.log",
    ] {
        worker.assert_fails(read(path), "permission denied").await;
        worker.assert_fails(write(path, "mine"), "permission denied").await;
        assert!(
            worker.output_of(&format!("test -f {path} && ! cat {path}")).await.contains("Permission denied")
        );
    }

    let audit = fs::read_to_string(home.path(".superagent/audit.log")).unwrap();
    let audit: Vec<Value> = audit.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let has = |event: &str, field: &str, text: &str| {
        audit.iter().any(|entry| {
            entry["event"] == event && entry[field].as_str().is_some_and(|value| value.contains(text))
        })
    };
    assert!(
        has("join", "executor", "team/laptop")
            && has("run", "command", "echo theirs")
            && has("refused", "cause", "keys/id_ed25519")
    );
    assert!(audit.iter().all(|entry| !entry.to_string().contains("worker-key")));
}

#[tokio::test]
async fn a_hub_can_open_and_remove_nothing_but_workspaces() {
    let home = Home::new();
    let mut joined = Joined::new(&home).await;
    let elsewhere = ["..", "../../.ssh", "", home.path(".ssh").to_str().unwrap()].map(String::from);
    let elsewhere: Vec<&str> = elsewhere.iter().map(String::as_str).collect();
    let mut worker = joined.open(&[&elsewhere[..], &["wsp_1"]].concat()).await;
    worker
        .output_of("ln -s ../../../../.ssh keys && mkdir locked && touch locked/file && chmod 500 locked")
        .await;

    joined.assign(&[], &[&elsewhere[..], &["wsp_1"]].concat()).await;
    let frame = soon(futures_util::StreamExt::next(&mut joined.link.0)).await.unwrap().unwrap();
    assert_eq!(
        protocol::decode::<FromMachine>(&frame.into_data()).unwrap(),
        FromMachine::Removed { workspace: "wsp_1".into() }
    );
    assert!(!home.path(".superagent/workspaces/wsp_1").exists());
    assert!(home.path(".ssh/id_ed25519").exists() && home.path(".superagent/identity.json").exists());
}

#[tokio::test]
async fn revoking_kills_every_command_and_ends_the_daemon_with_the_reason() {
    let home = Home::new();
    let mut joined = Joined::new(&home).await;
    let mut worker = joined.open(&["wsp_1"]).await;
    let marker = format!("600.{}", rand::random::<u32>());
    worker.output_of(&format!("(setsid sleep {marker} >/dev/null 2>&1 &)")).await;
    worker.start("job", 1, run("sleep 600")).await;
    until(|| runs(&marker)).await;

    drop(joined.link);
    joined.hub.next_dial().await.refuse(410, "this machine was revoked").await;
    let ended = soon(joined.process.wait_with_output()).await.unwrap();
    assert_eq!(ended.status.code(), Some(78));
    assert_eq!(complaint(ended), "superagent-daemon: this machine was revoked\n");
    until(|| !runs(&marker)).await;
}

#[tokio::test]
async fn a_mismatch_or_an_unsafe_address_is_explained_and_joins_nothing() {
    let (home, hub) = (Home::new(), Hub::listen().await);
    let joining = home.daemon(&["join", &hub.options.url, TOKEN]).spawn().unwrap();
    hub.next_dial().await.refuse(426, "the operator speaks daemon protocol 2\x1b[2J").await;
    assert_eq!(
        complaint(joining.wait_with_output().await.unwrap()),
        "superagent-daemon: the operator speaks daemon protocol 2 [2J\n"
    );
    for (arguments, cause) in [
        (&["join", "http://operator.invalid", TOKEN][..], "not encrypted"),
        (&["join", "operator.invalid", TOKEN], "must look like https://"),
        (&["join", &hub.options.url, "TOKEN"], "not a join token"),
        (&["run"], "has not joined"),
    ] {
        assert!(complaint(home.daemon(arguments).output().await.unwrap()).contains(cause), "{arguments:?}");
    }
}

#[tokio::test]
async fn this_machines_own_toolchains_build_under_the_default_policy() {
    let folder = tempfile::tempdir().unwrap();
    let mut joined = Joined::with(|url| {
        let mut command = Command::new(BINARY);
        command
            .args(["join", url, TOKEN, "--dir"])
            .arg(folder.path())
            .stdout(Stdio::null())
            .kill_on_drop(true);
        command
    })
    .await;
    let mut worker = joined.open(&["wsp_1"]).await;
    assert!(
        worker.output_of("cargo new -q hello && cd hello && cargo run -q").await.contains("Hello, world!")
    );
    let server = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())";
    worker.output_of(&format!("python3 -c \"{server}\"")).await;
    assert!(
        Path::new(worker.output_of("mktemp").await.trim()).starts_with(folder.path().canonicalize().unwrap())
    );
}

#[tokio::test]
async fn a_command_that_kills_its_sandbox_leaves_nothing_behind() {
    let home = Home::new();
    // With namespaces it could not be killed.
    home.put(".superagent/policy.toml", "sandbox = false");
    let mut joined = Joined::with(|url| home.daemon(&["join", url, TOKEN])).await;
    let mut worker = joined.open(&["wsp_1"]).await;
    let marker = format!("600.{}", rand::random::<u32>());
    worker.output_of(&format!("sleep {marker} &")).await;
    until(|| runs(&marker)).await;
    worker.start("job", 1, run("kill -9 $PPID")).await;
    until(|| !runs(&marker)).await;
    assert_eq!(joined.hub.welcome().await.output_of("echo again").await, "again\n");
}
