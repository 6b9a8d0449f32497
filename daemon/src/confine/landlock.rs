//! Files, TCP ports, signals and Unix sockets, as far as this kernel's Landlock reaches.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath, PathFd,
};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope};

use super::Rules;

/// Before this, a file that may not be written could still be truncated.
const WITH_TRUNCATE: i32 = 3;
const WITH_PORTS: i32 = 4;
const WITH_SCOPES: i32 = 6;
pub(super) const WITH_UNIX_SOCKETS: i32 = 9;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// The version to use, if it can enforce `rules`.
#[allow(unsafe_code)]
pub(super) fn version(rules: &Rules) -> Result<i32> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory.
    let found = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION)
    };
    let found = i32::try_from(found)?;
    ensure!(found > 0, "this kernel has no Landlock, or it is turned off");
    ensure!(found >= WITH_TRUNCATE, "this kernel's Landlock is too old; it takes Linux 6.2");
    ensure!(
        found >= WITH_PORTS || rules.allows_every_port(),
        "limiting ports takes Linux 6.7; with ports = [\"all\"] this kernel will do"
    );
    Ok(found.min(WITH_UNIX_SOCKETS))
}

pub(super) fn restrict(rules: &Rules, version: i32, has_namespaces: bool) -> Result<()> {
    let abi = ABI::from(version);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(abi))?;
    if !rules.allows_every_port() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    if version >= WITH_SCOPES {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;

    let read = AccessFs::from_read(abi);
    // No path grants a socket. Those that the sandbox makes itself need no grant.
    let write = AccessFs::from_all(abi) & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock);
    for root in &rules.read {
        // Others are kept from its secrets by their modes, but root owns them.
        let is_guarded = root.starts_with("/etc") && rustix::process::geteuid().is_root();
        for path in if is_guarded {
            public_parts(root).unwrap_or_else(|| vec![root.clone()])
        } else {
            vec![root.clone()]
        } {
            allow(&mut ruleset, &path, read, abi)?;
        }
        allow(&mut ruleset, root, AccessFs::ReadDir.into(), abi)?;
    }
    let private = has_namespaces.then_some("/dev/shm");
    for path in
        rules.writable().map(PathBuf::as_path).chain(DEVICES.into_iter().chain(private).map(Path::new))
    {
        allow(&mut ruleset, path, write, abi)?;
    }
    if !rules.allows_every_port() {
        for port in rules.ports.iter().cloned().flatten().chain([rules.git_port]) {
            (&mut ruleset).add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// What is not there, or is closed to the owner, needs no rule.
fn allow(ruleset: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>, abi: ABI) -> Result<()> {
    let (Ok(handle), Ok(metadata)) = (PathFd::new(path), fs::metadata(path)) else { return Ok(()) };
    let access = match metadata.file_type() {
        kind if kind.is_dir() => access & !AccessFs::IoctlDev,
        kind if kind.is_file() || kind.is_char_device() => access & AccessFs::from_file(abi),
        _ => BitFlags::empty(),
    };
    if !access.is_empty() {
        ruleset.add_rule(PathBeneath::new(handle, access))?;
    }
    Ok(())
}

/// The largest pieces of `path` that every user may read, or none if that is all of it.
fn public_parts(path: &Path) -> Option<Vec<PathBuf>> {
    let Some(metadata) = fs::symlink_metadata(path).ok().filter(|metadata| metadata.mode() & 0o004 != 0)
    else {
        return Some(Vec::new());
    };
    let entries = metadata.is_dir().then(|| fs::read_dir(path))?.into_iter().flatten().flatten();
    // A link is judged by where it leads.
    let entries = entries.filter(|entry| !entry.path().is_symlink());
    let parts: Vec<_> = entries.map(|entry| (public_parts(&entry.path()), entry.path())).collect();
    let is_whole = parts.iter().all(|(parts, _)| parts.is_none());
    (!is_whole)
        .then(|| parts.into_iter().flat_map(|(parts, path)| parts.unwrap_or_else(|| vec![path])).collect())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_what_everyone_may_read_is_public() {
        let root = tempfile::tempdir().unwrap();
        for (path, mode) in [("open/a", 0o644), ("mixed/a", 0o644), ("mixed/shadow", 0o640)] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "").unwrap();
            for (part, mode) in path.ancestors().zip([mode, 0o755, 0o755]) {
                fs::set_permissions(part, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
        let mut parts = public_parts(root.path()).unwrap();
        parts.sort();
        assert_eq!(parts, ["mixed/a", "open"].map(|part| root.path().join(part)));
    }
}
