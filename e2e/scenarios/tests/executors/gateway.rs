//! A machine's only way to the operator: an HTTP proxy, and behind it an ingress whose certificate a private CA
//! has signed. The machine's network holds nothing but loopback.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_util::task::AbortOnDropHandle;

use superagent_scenarios::people::binary;

const HOST: &str = "superagent.test";
/// `proxy:p@ss`.
const PROXY_LOGIN: &str = "Basic cHJveHk6cEBzcw==";
/// The namespace's first process becomes the daemon, so everything in it ends with that.
const BOOT: &str = r#"ip link set lo up
socat TCP4-LISTEN:3128,bind=127.0.0.1,fork,nodelay "UNIX-CONNECT:$HOME/proxy" 2>/dev/null &
until ss -Hltn | grep -q :3128; do sleep 0.02; done
exec "$@""#;

pub struct Machine {
    home: TempDir,
    linked: watch::Sender<bool>,
    process: Option<Child>,
    _gateway: AbortOnDropHandle<()>,
}

impl Machine {
    pub async fn new() -> Self {
        superagent_daemon::install_crypto();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "A private CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([HOST.into()]).unwrap().signed_by(&key, &authority).unwrap();
        let tls = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into());
        let tls = TlsAcceptor::from(Arc::new(tls.unwrap()));

        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("ca.pem"), authority.pem()).unwrap();
        let listener = UnixListener::bind(home.path().join("proxy")).unwrap();
        let operator = superagent_scenarios::operator_url().await.unwrap().replace("http://", "");
        let (linked, state) = watch::channel(true);
        let gateway = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, tls.clone(), operator.clone(), state.clone()));
            }
        });
        Self { home, linked, process: None, _gateway: AbortOnDropHandle::new(gateway) }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(relative)
    }

    /// Killing `unshare` alone would leave the daemon running.
    fn kill(&mut self) {
        if let Some(parent) = self.process.as_ref().and_then(Child::id) {
            let _ =
                std::process::Command::new("pkill").args(["-KILL", "--parent", &parent.to_string()]).status();
        }
    }

    pub fn start(&mut self, arguments: &[&str]) {
        self.kill();
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--net",
            "--pid",
            "--mount-proc",
            "--fork",
            "sh",
            "-ec",
            BOOT,
            "sh",
        ]);
        command.arg(binary("superagent-daemon")).args(arguments).current_dir(self.home.path()).env_clear();
        command.env("HOME", self.home.path()).env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
        command.env("HTTPS_PROXY", "http://proxy:p%40ss@127.0.0.1:3128");
        self.process =
            Some(command.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap());
    }

    pub fn join(&mut self, token: &str) {
        self.start(&["join", &format!("https://{HOST}"), token, "--ca-file", "ca.pem"]);
    }

    pub async fn last_words(&mut self) -> String {
        String::from_utf8(self.process.take().unwrap().wait_with_output().await.unwrap().stderr).unwrap()
    }

    /// While cut, packets vanish: neither end is told.
    pub fn set_link(&self, linked: bool) {
        self.linked.send_replace(linked);
    }

    /// The daemon, and then all that is below it.
    pub fn processes(&self) -> Vec<String> {
        let (mut found, mut next) = (vec![self.process.as_ref().and_then(Child::id).unwrap().to_string()], 0);
        while let Some(parent) = found.get(next) {
            let children =
                std::process::Command::new("pgrep").args(["--parent", parent]).output().unwrap().stdout;
            found.extend(String::from_utf8(children).unwrap().lines().map(String::from));
            next += 1;
        }
        found.split_off(1)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn carry(
    client: UnixStream,
    tls: TlsAcceptor,
    operator: String,
    mut linked: watch::Receiver<bool>,
) -> Result<()> {
    let (mut client, mut upstream) = (BufReader::new(client), TcpStream::connect(operator).await?);
    upstream.set_nodelay(true)?;
    let carrying = async {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(client.read_line(&mut head).await? > 0);
        }
        ensure!(head.starts_with(&format!("CONNECT {HOST}:443 ")) && head.contains(PROXY_LOGIN), "{head}");
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut tls.accept(&mut client).await?, &mut upstream).await?;
        Ok(())
    };
    tokio::select! {
        biased;
        _ = linked.wait_for(|linked| !linked) => {}
        carried = carrying => return carried,
    }
    // A connection does not recover from the cut, as after a change of network.
    linked.wait_for(|linked| *linked).await?;
    Ok(())
}
