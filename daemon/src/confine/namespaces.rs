//! A second wall, where the system lets a user make namespaces. Landlock does not cover a file's mode or times,
//! which a read-only mount does. And the owner's processes go out of sight, while none of ours can outlive us.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change};
use rustix::process::{Signal, WaitOptions, getegid, geteuid, set_parent_process_death_signal, wait};

use super::Rules;

/// Returns in a child, which is the first process of its namespace. The parent only waits for it.
pub(super) fn enter(rules: &Rules) -> Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let kinds = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC;
    // SAFETY: no other thread exists, and the file table is not among what is unshared.
    checked(unsafe { libc::unshare(kinds) }.into()).context("making namespaces")?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    // SAFETY: no other thread exists.
    if checked(unsafe { libc::fork() }.into())? != 0 {
        let status = wait(WaitOptions::empty())?.and_then(|(_, status)| status.exit_status());
        std::process::exit(status.unwrap_or(1));
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;

    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let writable = || rules.writable().filter(|path| path.is_dir() || path.is_file());
    writable().try_for_each(|path| mount_bind_recursive(path, path))?;
    set_read_only(Path::new("/"), true)?;
    writable().try_for_each(|path| set_read_only(path, false))?;
    let inert = MountFlags::NOSUID | MountFlags::NODEV;
    mount("proc", "/proc", "proc", inert | MountFlags::NOEXEC, None)?;
    Ok(mount("tmpfs", "/dev/shm", "tmpfs", inert, None)?)
}

/// A file that is open already is not subject to any wall.
pub(super) fn close_inherited_files() -> io::Result<()> {
    // SAFETY: this process has opened nothing of its own yet.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) }).map(drop)
}

fn set_read_only(path: &Path, read_only: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (attr_set, attr_clr) =
        if read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let (flags, size) = (libc::AT_RECURSIVE, size_of_val(&change));
    // SAFETY: both pointers outlive the call, and the size is that of the structure.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size)
    };
    checked(result).map(drop)
}

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
