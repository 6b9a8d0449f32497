//! Opens workspaces under the policy.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::audit::Audit;
use super::credentials::Credentials;
use super::folder::{self, Folder};
use super::policy::Policy;
use super::roots::Owner;
use super::sandbox::{self, Sandbox};
use crate::confine::{Rules, Walls};
use crate::dial::Dialer;
use crate::link;
use crate::log::Log;
use crate::protocol::{Assignment, GIT_URL_HEADER, WORKSPACE_HEADER};
use crate::tenant::{Proof, Tenant};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Host {
    pub folder: Folder,
    pub policy: Policy,
    pub audit: Audit,
    pub credentials: Option<Arc<Credentials>>,
    /// Resolved once, before any Worker has run. Each workspace fills in its own folder.
    pub rules: Rules,
}

impl Host {
    /// Fails unless the policy is sound, and a sandbox has been seen to start under it.
    pub async fn check(folder: Folder, owner: &Owner, git_port: u16) -> Result<Self> {
        let (file, audit) = (folder.policy(), Audit::new(&folder.path));
        let policy = Policy::load(&file)?;
        let roots = owner.roots(&policy).with_context(|| file.display().to_string())?;
        let ports = policy.ports.iter().map(|ports| ports.0.clone()).collect();
        let workspace = folder.path.join("workspaces/.trial");
        let mut rules =
            Rules { workspace, read: roots.read, write: roots.write, ports, git_port, walls: Walls::None };
        let credentials = Credentials::load(&policy, owner, &mut rules)
            .with_context(|| file.display().to_string())?
            .map(Arc::new);
        if policy.sandbox != Some(false) {
            rules.walls = strongest_walls(rules.clone()).await.with_context(|| {
                format!(
                    "the policy cannot be enforced here. To let Workers do all that you can, put `sandbox = false` \
                     at the top of {}. The cause",
                    file.display()
                )
            })?;
        }
        Ok(Self { folder, policy, audit, credentials, rules })
    }

    /// Serves one workspace until `closing`. A sandbox that dies is replaced, as a pod would be.
    pub async fn serve(
        &self,
        (assignment, path): (Assignment, PathBuf),
        (dialer, key): (Dialer, String),
        closing: CancellationToken,
    ) -> Result<()> {
        let (rules, audit) =
            (Rules { workspace: path, ..self.rules.clone() }, self.audit.of(&assignment.worker));
        let lines = |paths: &[PathBuf]| {
            paths.iter().map(|path| path.as_os_str()).collect::<Vec<_>>().join("\n".as_ref())
        };
        let mut environment = self.policy.environment.variables();
        environment.extend([
            ("SUPERAGENT_READABLE".into(), lines(&rules.read)),
            ("SUPERAGENT_WRITABLE".into(), lines(&rules.write)),
        ]);
        let proxy = self.credentials.iter().flat_map(|credentials| credentials.environment(rules.git_port));
        environment.extend(proxy.map(|(name, value)| (name, value.into())));
        let headers = vec![
            (WORKSPACE_HEADER, assignment.workspace),
            (GIT_URL_HEADER, format!("http://127.0.0.1:{}", rules.git_port)),
        ];
        let silent = Log::silent();
        while !closing.is_cancelled() {
            audit.record("open", json!({"path": rules.workspace, "sandbox": rules.walls.name()}))?;
            // A Worker can spoil its own workspace, which is no reason to stop serving the others.
            match Sandbox::start(&rules, environment.clone()).await {
                Ok(mut sandbox) => {
                    let (remote, pump) = sandbox::channel();
                    let mut tenant = Tenant::new(remote, Proof::MachineKey(key.clone()), headers.clone());
                    let ended = tokio::select! {
                        ended = sandbox.pump(pump, &audit) => ended,
                        _ = link::keep(&dialer, &mut tenant, &silent) => Ok(()),
                        () = closing.cancelled() => Ok(()),
                    };
                    sandbox.close().await;
                    ended.and_then(|()| audit.record("close", json!({})))?;
                }
                Err(error) => {
                    audit.record("close", json!({"cause": format!("{error:#}")}))?;
                    closing.run_until_cancelled(tokio::time::sleep(RESTART_PAUSE * 30)).await;
                }
            }
            closing.run_until_cancelled(tokio::time::sleep(RESTART_PAUSE)).await;
        }
        Ok(())
    }

    /// False if something of it is left.
    pub async fn remove(&self, path: &Path) -> Result<bool> {
        self.audit.record("remove", json!({"path": path}))?;
        let path = path.to_owned();
        Ok(tokio::task::spawn_blocking(move || folder::remove_workspace(&path)).await?.is_ok())
    }
}

async fn strongest_walls(mut rules: Rules) -> Result<Walls> {
    let mut outcome = Ok(Walls::None);
    for walls in Walls::candidates(&rules)? {
        rules.walls = walls;
        outcome = async {
            Sandbox::start(&rules, Vec::new()).await?.close().await;
            Ok(walls)
        }
        .await;
        if outcome.is_ok() {
            break;
        }
    }
    folder::remove_workspace(&rules.workspace)?;
    outcome
}
