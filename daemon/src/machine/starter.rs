//! The policy that a machine starts with: the system and the toolchains that it has, and nothing personal.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use url::Url;

use super::roots::Owner;

const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/lib",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/run/systemd/resolve",
    "/sbin",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/usr",
    "/Applications/Xcode.app",
    "/Library/Developer",
    "/System/Library",
    "/private/var/db/timezone",
    "/private/var/select",
];
/// A variable that moves a toolchain, its usual place in the home folder, and its harmless parts. Commands have
/// another home folder, so they need the variable, unless the toolchain also writes there.
const TOOLCHAINS: &[(&str, &str, &[&str])] = &[
    ("ASDF_DATA_DIR", ".asdf", &[""]),
    ("CARGO_HOME", ".cargo", &["bin", "config.toml"]),
    ("NVM_DIR", ".nvm", &[""]),
    ("PYENV_ROOT", ".pyenv", &[""]),
    ("RBENV_ROOT", ".rbenv", &[""]),
    ("RUSTUP_HOME", ".rustup", &[""]),
    ("SDKMAN_DIR", ".sdkman", &["candidates"]),
    ("VOLTA_HOME", ".volta", &[""]),
];
/// In the home folder, and found by `PATH` alone.
const ON_PATH: &[&str] = &[
    "anaconda3",
    "miniconda3",
    "miniforge3",
    ".local/share/fnm",
    ".local/share/mise",
    "/home/linuxbrew/.linuxbrew",
];
const SETTINGS: &[&str] = &["GOPROXY", "JAVA_HOME", "LANG", "NO_PROXY", "PATH", "TZ", "no_proxy"];
const ADDRESSES: &[&str] = &[
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "http_proxy",
    "https_proxy",
    "npm_config_registry",
];
const AUTHORITIES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// `shared` are the paths that the owner has asked for.
pub(super) fn policy(owner: &Owner, shared: &[PathBuf]) -> String {
    let mut paths: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
    paths.extend(Path::new("/etc/resolv.conf").canonicalize().ok().map(|file| {
        // A resolver replaces its file, and a rule holds for one inode.
        file.parent()
            .filter(|folder| folder.starts_with("/run") && *folder != Path::new("/run"))
            .map_or(file.clone(), Path::to_owned)
    }));
    paths.extend(ON_PATH.iter().map(|path| owner.home.join(path)));
    // An address with a password in it is for the owner to hand over.
    let mut set: BTreeMap<&str, String> = [SETTINGS, ADDRESSES, AUTHORITIES]
        .concat()
        .into_iter()
        .filter_map(|name| {
            Some((name, env::var(name).ok().filter(|value| name == "PATH" || !value.contains('@'))?))
        })
        .collect();
    paths.extend(AUTHORITIES.iter().filter_map(|name| set.get(name)).map(PathBuf::from));
    for (variable, usual, parts) in TOOLCHAINS {
        let root = env::var_os(variable).map_or_else(|| owner.home.join(usual), PathBuf::from);
        let holds_token = |path: &PathBuf| {
            fs::read_to_string(path).is_ok_and(|text| text.contains("token") || text.contains('@'))
        };
        paths.extend(parts.iter().map(|part| root.join(part)).filter(|path| !holds_token(path)));
        if root.exists() && *parts == [""] {
            set.insert(variable, root.to_string_lossy().into_owned());
        }
    }
    let paths: Vec<PathBuf> = paths
        .into_iter()
        .filter(|path| path.is_absolute())
        .flat_map(|path| allowed_parts(owner, path))
        .collect();
    // A shell that finds a program which it may not run looks no further.
    if let Some(search) = set.get_mut("PATH") {
        let is_readable = |folder: &&str| {
            Path::new(folder).canonicalize().is_ok_and(|folder| {
                paths.iter().filter_map(|root| root.canonicalize().ok()).any(|root| folder.starts_with(root))
            })
        };
        *search = search.split(':').filter(is_readable).collect::<Vec<_>>().join(":");
    }
    let is_covered = |path: &&PathBuf| paths.iter().any(|outer| outer != *path && path.starts_with(outer));
    let read: BTreeSet<String> = (paths.iter().filter(|path| !is_covered(path)).chain(shared))
        .map(|path| match path.strip_prefix(&owner.home) {
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => path.to_string_lossy().trim_end_matches('/').to_owned(),
        })
        .collect();
    let ports = ADDRESSES.iter().filter_map(|name| Url::parse(set.get(name)?).ok()?.port());
    let ports: BTreeSet<u16> = ports.chain([80, 443]).collect();

    let quoted = |text: &str| toml::Value::from(text).to_string();
    format!(
        include_str!("policy.toml"),
        read = read.iter().map(|path| format!("  {},\n", quoted(path))).collect::<String>(),
        ports = ports.iter().map(|port| format!("{port}, ")).collect::<String>(),
        set = set.iter().map(|(name, value)| format!("{name} = {}\n", quoted(value))).collect::<String>(),
    )
}

/// `path`, or if a key store is in it, all the rest of it.
fn allowed_parts(owner: &Owner, path: PathBuf) -> Vec<PathBuf> {
    if owner.check_readable(&path).is_ok() {
        return Vec::from_iter(path.exists().then_some(path));
    }
    let is_personal = path.starts_with(&owner.home) || path.starts_with(&owner.folder);
    let entries = fs::read_dir(&path)
        .ok()
        .filter(|_| !is_personal && !path.is_symlink())
        .into_iter()
        .flatten()
        .flatten();
    entries.flat_map(|entry| allowed_parts(owner, entry.path())).collect()
}
