//! Which paths a policy may name. The kernel can only allow a whole tree, so one that holds a secret, or a way to
//! run something as the owner, is refused whole.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use super::policy::{Policy, expand};

/// From the home folder, unless absolute.
const KEY_STORES: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".config/sops",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kube",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".m2/settings.xml",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "Library/Cookies",
    "Library/Keychains",
    "/Library/Keychains",
    "/dev/pts",
    "/run/secrets",
    "/run/user",
];
/// The owner's own programs run what is written here.
const START_UP: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".cargo/config.toml",
    ".config/autostart",
    ".config/fish",
    ".config/git",
    ".config/systemd",
    ".gitconfig",
    ".local/share/systemd",
    ".profile",
    ".rustup",
    ".zshenv",
    ".zshrc",
    "Library/LaunchAgents",
    "/boot",
    "/etc",
    "/lib",
    "/proc",
    "/sys",
    "/usr",
    "/var/spool",
];
const SEARCHED_ENTRIES: usize = 200_000;

/// Whose machine it is, and where the daemon keeps its identity, its policy and every workspace.
pub(super) struct Owner {
    pub home: PathBuf,
    pub folder: PathBuf,
}

pub(super) struct Roots {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl Owner {
    /// Paths that do not exist are left out.
    pub fn roots(&self, policy: &Policy) -> Result<Roots> {
        let expanded =
            |list: &[String]| list.iter().map(|given| expand(given, &self.home)).collect::<Result<Vec<_>>>();
        let (read, write) = (expanded(&policy.read)?, expanded(&policy.write)?);
        let resolved =
            |list: &[PathBuf]| list.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>();
        let roots = Roots { read: resolved(&read), write: resolved(&write) };
        for path in read.iter().chain(&write) {
            self.check_readable(path)
                .with_context(|| format!("the policy may not name {}", path.display()))?;
            // A Worker could put a symlink in its place.
            if let Some(outer) = roots
                .write
                .iter()
                .find(|outer| path.ancestors().skip(1).any(|part| real(part).starts_with(outer)))
            {
                bail!(
                    "the policy names {}, which is inside the writable {}; remove it",
                    path.display(),
                    outer.display()
                );
            }
        }
        for path in &roots.write {
            self.check_writable(path)
                .with_context(|| format!("the policy may not let Workers write to {}", path.display()))?;
        }
        Ok(roots)
    }

    pub fn check_readable(&self, path: &Path) -> Result<()> {
        let own = ["", "identity.json", "policy.toml"].map(|name| self.folder.join(name));
        if let Some(found) = overlap(path, own) {
            bail!(
                "it overlaps {}, which has the daemon's identity and policy; name narrower paths",
                found.display()
            );
        }
        let moved = ["KUBECONFIG", "GNUPGHOME", "DOCKER_CONFIG"].into_iter().flat_map(paths_in);
        let cargo = paths_in("CARGO_HOME")
            .into_iter()
            .flat_map(|home| ["credentials", "credentials.toml"].map(|name| home.join(name)));
        let moved = moved.chain(cargo.filter(|file| file.exists()));
        match overlap(path, KEY_STORES.iter().map(|store| self.home.join(store)).chain(moved)) {
            Some(found) => bail!("it overlaps the key store {}; name narrower paths", found.display()),
            None => Ok(()),
        }
    }

    fn check_writable(&self, path: &Path) -> Result<()> {
        let programs = paths_in("PATH").into_iter().chain(env::current_exe());
        if let Some(found) = overlap(path, START_UP.iter().map(|place| self.home.join(place)).chain(programs))
        {
            bail!("it overlaps {}, whose contents are run outside the sandbox", found.display());
        }
        // Some people keep their whole home folder in git, and its hooks are no nearer for that.
        let home = real(&self.home);
        let around = path
            .ancestors()
            .find(|folder| is_repository(folder) && (*folder != home || path.starts_with(home.join(".git"))));
        match around.map(Path::to_owned).map_or_else(|| repository_in(path), |found| Ok(Some(found)))? {
            Some(found) => bail!(
                "it overlaps the git repository {}, whose hooks and settings are run outside the sandbox. \
                 List it under read: each Worker gets a copy of its own",
                found.display()
            ),
            None => Ok(()),
        }
    }
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// Without symlinks, also where its end does not exist yet.
fn real(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

pub(super) fn overlap(path: &Path, places: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let path = real(path);
    places.into_iter().find(|place| {
        // Whoever holds the folder that a symlink is in can also redirect it.
        let mut ways = place.ancestors().map(real);
        path.starts_with(real(place)) || ways.any(|way| way.starts_with(&path))
    })
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists() || (folder.join("HEAD").is_file() && folder.join("objects").is_dir())
}

fn repository_in(root: &Path) -> Result<Option<PathBuf>> {
    let (mut folders, mut seen) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        if is_repository(&folder) {
            return Ok(Some(folder));
        }
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            seen += 1;
            if seen > SEARCHED_ENTRIES {
                bail!("it has over {SEARCHED_ENTRIES} entries, too many to check for git repositories");
            }
            folders.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
        }
    }
    Ok(None)
}
