//! Running Gitea's binary.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub(super) const ADMINISTRATOR: &str = "administrator";
const NOBODY: u32 = 65534;
const START_DEADLINE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Becomes Gitea, after forking a guard that reads from us. If the pipe closes with no line, we died: the
/// guard kills Gitea, and removes the directory `$1` if one is named. A parent-death signal would not
/// do, since it fires when the starting thread ends.
const GUARDED_START: &str = r#"
exec 3<&0
{ read -r _ <&3 || { kill -KILL $$; [ -z "$1" ] || rm -rf "$1" || rm -rf "$1"; }; } &
exec "$0" --config app.ini web </dev/null 3<&-
"#;

pub(super) struct Settings<'a> {
    pub dir: &'a Path,
    pub is_temporary: bool,
    pub bind: SocketAddr,
    /// Where this machine reaches it.
    pub address: SocketAddr,
    pub root_url: &'a str,
}

/// Killed when dropped.
pub(super) struct Process {
    child: Option<Child>,
    pub administrator_password: String,
}

impl Process {
    pub fn start(settings: &Settings) -> Result<Self> {
        let dir = settings.dir;
        let administrator_password = install(settings)?;
        let log = File::create(dir.join("gitea.log"))?;
        let mut shell = command("sh", dir)?;
        shell.args(["-c", GUARDED_START]).arg(binary()).args(settings.is_temporary.then_some(dir));
        // In a group of its own, the guard survives Ctrl-C.
        shell.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        let child = shell.spawn().context("cannot run sh")?;
        let pid = child.id();
        let mut process = Self { child: Some(child), administrator_password };
        fs::write(dir.join("gitea.pid"), format!("{pid}\n"))?;

        let started = Instant::now();
        while !is_healthy(settings.address) {
            let alive = process.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)));
            let log = || fs::read_to_string(dir.join("gitea.log")).unwrap_or_default();
            ensure!(alive && started.elapsed() < START_DEADLINE, "Gitea did not start:\n{}", log());
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(process)
    }

    /// Calls off the guard and gives up the child.
    pub fn release(&mut self) -> Option<Child> {
        let mut child = self.child.take()?;
        if let Some(mut guard) = child.stdin.take() {
            // A guard that cannot be written to is gone already.
            let _ = guard.write_all(b"\n");
        }
        Some(child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.release() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Writes the configuration and, the first time, makes the database. Gives the administrator's password.
fn install(settings: &Settings) -> Result<String> {
    let dir = settings.dir;
    ensure!(binary().exists(), "{} is missing; run e2e/setup", binary().display());
    let configuration = include_str!("app.ini")
        .replace("{dir}", &dir.to_string_lossy())
        .replace("{ip}", &settings.bind.ip().to_string())
        .replace("{port}", &settings.address.port().to_string())
        .replace("{root_url}", settings.root_url);
    fs::write(dir.join("app.ini"), configuration)?;
    if is_root()? {
        chown(dir, Some(NOBODY), Some(NOBODY))?;
        chown(dir.join("app.ini"), Some(NOBODY), Some(NOBODY))?;
    }

    let password_file = dir.join("administrator-password");
    if let Ok(password) = fs::read_to_string(&password_file) {
        return Ok(password);
    }
    let password = crate::random_hex();
    let create = format!(
        "admin user create --admin --username {ADMINISTRATOR} --email {ADMINISTRATOR}@example.com \
         --must-change-password=false --password {password}"
    );
    for arguments in ["migrate", &create] {
        let output =
            command(binary(), dir)?.args(["--config", "app.ini"]).args(arguments.split(' ')).output();
        let output = output.with_context(|| {
            format!("cannot run Gitea in {}; its user must be able to enter it", dir.display())
        })?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "cannot install Gitea in {}:\n{said}", dir.display());
    }
    fs::write(&password_file, &password)?;
    fs::set_permissions(&password_file, fs::Permissions::from_mode(0o600))?;
    Ok(password)
}

fn tools() -> PathBuf {
    let root = std::env::var_os("SUPERAGENT_TOOLS").filter(|root| !root.is_empty());
    PathBuf::from(root.unwrap_or_else(|| "/opt/superagent-tools".into())).join("bin")
}

fn binary() -> PathBuf {
    tools().join("gitea")
}

fn is_root() -> Result<bool> {
    Ok(fs::metadata("/proc/self")?.uid() == 0)
}

/// With a bare environment, so that no proxy or git setting leaks in. Gitea refuses to run as root.
fn command(program: impl AsRef<std::ffi::OsStr>, dir: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear().env("HOME", dir).env("GITEA_WORK_DIR", dir).env("USER", "gitea");
    command.env("PATH", format!("/usr/bin:/bin:{}", tools().display()));
    if is_root()? {
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}

fn is_healthy(address: SocketAddr) -> bool {
    let ask = || {
        let mut stream = TcpStream::connect_timeout(&address, Duration::from_secs(1))?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(b"GET /api/healthz HTTP/1.0\r\n\r\n")?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).map(|_| answer.starts_with("HTTP/1.0 200"))
    };
    ask().unwrap_or(false)
}
