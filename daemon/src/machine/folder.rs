//! The daemon's folder: its identity, its policy, its audit log and the workspaces.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub url: String,
    pub key: String,
    /// PEM certificates to trust beside the system's.
    pub authority: Option<String>,
}

pub(super) struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes the folder for this process alone.
    pub fn open(path: &Path) -> Result<Self> {
        let opened = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path.join("workspaces"))?;
            Ok::<_, std::io::Error>((path.canonicalize()?, File::open(path)?))
        };
        let (path, lock) = opened().with_context(|| format!("cannot make {}", path.display()))?;
        ensure!(
            lock.try_lock().is_ok(),
            "another daemon is using {}; stop it, or give this one its own --dir",
            path.display()
        );
        Ok(Self { path, _lock: lock })
    }

    pub fn policy(&self) -> PathBuf {
        self.path.join("policy.toml")
    }

    /// None for an id that could name anything but a workspace.
    pub fn workspace(&self, id: &str) -> Option<PathBuf> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        ((1..=40).contains(&id.len()) && id.bytes().all(is_plain))
            .then(|| self.path.join("workspaces").join(id))
    }

    pub fn identity(&self) -> Result<Identity> {
        let path = self.path.join("identity.json");
        let read = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("this machine has not joined; run `superagent-daemon join URL TOKEN`")
            }
            read => read.map_err(anyhow::Error::from),
        };
        read.and_then(|json| Ok(serde_json::from_slice(&json)?))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn save_identity(&self, identity: &Identity) -> Result<()> {
        write_private(&self.path.join("identity.json"), &serde_json::to_string_pretty(identity)?)
    }
}

/// Whole or not at all, and for the owner's eyes alone.
pub(super) fn write_private(path: &Path, text: &str) -> Result<()> {
    let (draft, mut options) = (path.with_extension("new"), File::options());
    let mut write = || {
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Follows no symlink. Go, for one, leaves folders that their owner may not write to.
pub(super) fn remove_workspace(path: &Path) -> std::io::Result<()> {
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        folders.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    fs::remove_dir_all(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
