//! Replaces a file's content all at once or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use superagent_redact::MARK;

use super::{Refusal, regular_file};
use crate::protocol::{EDIT_FILE_BYTES, Outcome, WRITE_BYTES};

/// As many as Linux follows.
const SYMLINK_HOPS: usize = 40;

pub(super) fn write(path: &Path, content: &str) -> Result<Outcome, Refusal> {
    if content.len() > WRITE_BYTES {
        return Err(Refusal::TooMuchText);
    }
    let lacks_mark = |old: Vec<u8>| memchr::memmem::find(&old, MARK.as_bytes()).is_none();
    let is_small = regular_file(path).is_ok_and(|file| file.len() <= EDIT_FILE_BYTES);
    if is_small && content.contains(MARK) && fs::read(path).is_ok_and(lacks_mark) {
        return Ok(Outcome::Failed(format!(
            "Not written: {MARK} could take the place of a value that was hidden from you. Use edit."
        )));
    }
    replace(path, content.as_bytes())?;
    Ok(Outcome::Written)
}

pub(super) fn replace(path: &Path, content: &[u8]) -> Result<(), Refusal> {
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Refusal::Directory);
    }
    let existing = match regular_file(path) {
        Ok(metadata) => Some(metadata),
        Err(Refusal::Missing) => None,
        Err(refusal) => return Err(refusal),
    };
    if existing.is_some() {
        // A rename asks only the folder's permission, and would replace a read-only file.
        access(path, Access::WRITE_OK).map_err(io::Error::from)?;
    }
    let target = follow_symlinks(path);
    let folder = target.parent().ok_or(Refusal::Directory)?;
    fs::create_dir_all(folder)?;
    let draft = folder.join(format!(".superagent-{:016x}", rand::random::<u64>()));
    let replaced = fill(&draft, content, existing).and_then(|()| fs::rename(&draft, &target));
    if replaced.is_err() {
        let _ = fs::remove_file(&draft);
    }
    Ok(replaced?)
}

/// Unlike `canonicalize`, this follows a link whose target does not exist yet.
fn follow_symlinks(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..SYMLINK_HOPS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

fn fill(draft: &Path, content: &[u8], existing: Option<Metadata>) -> io::Result<()> {
    let mode = if existing.is_some() { 0o600 } else { 0o666 };
    let mut file = File::options().write(true).create_new(true).mode(mode).open(draft)?;
    file.write_all(content)?;
    if let Some(existing) = existing {
        // Only root may give a file away; anyone else keeps it.
        let _ = fchown(&file, Some(existing.uid()), Some(existing.gid()));
        file.set_permissions(existing.permissions())?;
    }
    // Network volumes report a full disk only here.
    file.sync_data()
}
