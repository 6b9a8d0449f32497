//! The folders that operations start from.

use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone)]
pub(crate) struct Workspace {
    pub directory: PathBuf,
    pub home: PathBuf,
}

impl Workspace {
    pub fn create(root: &Path) -> io::Result<Self> {
        let root = std::path::absolute(root)?;
        let workspace = Self { directory: root.join("repo"), home: root.join("home") };
        workspace.restore()?;
        Ok(workspace)
    }

    /// A command may have deleted either folder.
    pub fn restore(&self) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        fs::create_dir_all(&self.home)
    }

    /// Reads a path as a shell in the working directory would.
    pub fn resolve(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest.trim_start_matches('/')),
            None => self.directory.join(path),
        }
    }
}
