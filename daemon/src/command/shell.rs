//! Chooses the shell, its arguments and its environment.

use std::env;
use std::path::PathBuf;

use rustix::fs::{Access, access};
use tokio::process::Command;

use crate::protocol::WRITE_BYTES;
use crate::workspace::Workspace;

/// Linux refuses any one argument of 128 KiB or more.
const ARGUMENT_BYTES: usize = 120 * 1024;

/// Nobody is there to page, type or look at colours.
const UNATTENDED: [(&str, &str); 9] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("EDITOR", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
];

/// Used where the image sets nothing. Tools ask for `USER` when the uid has no passwd entry.
const FALLBACKS: [(&str, &str); 2] = [("LANG", "C.UTF-8"), ("USER", "superagent")];

pub(crate) fn invocation(
    text: &str,
    workspace: &Workspace,
    extra_env: &[(String, String)],
) -> Result<Command, String> {
    if text.len() > WRITE_BYTES {
        return Err(format!("The command is over the limit of {WRITE_BYTES} bytes. Split it into several."));
    }
    if text.contains('\0') {
        return Err("The command contains a NUL byte, which a shell cannot take. Use printf '\\0'.".into());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = env::split_paths(&path).chain(["/bin".into(), "/usr/bin".into()]).collect();
    let mut command = Command::new(find_shell(&folders)?);
    command
        .args(arguments(text))
        .current_dir(&workspace.directory)
        .env("HOME", &workspace.home)
        .envs(UNATTENDED)
        .envs(FALLBACKS.into_iter().filter(|(name, _)| env::var_os(name).is_none()))
        .envs(extra_env.iter().map(|(name, value)| (name, value)));
    Ok(command)
}

fn find_shell(folders: &[PathBuf]) -> Result<PathBuf, &'static str> {
    ["bash", "sh"]
        .into_iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|shell| shell.is_absolute() && shell.is_file() && access(shell, Access::EXEC_OK).is_ok())
        .ok_or(
            "This image has neither bash nor sh, so no command can run. Workers need an image with a shell.",
        )
}

/// A long command travels in pieces that the shell joins again, which needs no room on disk.
fn arguments(text: &str) -> Vec<String> {
    if text.len() <= ARGUMENT_BYTES {
        // The space keeps a leading `-` or `+` from being read as the shell's own option.
        let guard = if text.starts_with(['-', '+']) { " " } else { "" };
        return vec!["-c".into(), format!("{guard}{text}")];
    }
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, later) = rest.split_at(rest.floor_char_boundary(ARGUMENT_BYTES));
        pieces.push(piece.to_owned());
        rest = later;
    }
    let joined: String = (1..=pieces.len()).map(|number| format!("${{{number}}}")).collect();
    ["-c".into(), format!("eval \"set --; {joined}\""), "sh".into()].into_iter().chain(pieces).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn bash_anywhere_beats_sh_and_no_shell_is_explained() {
        let roots = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let folders = roots.each_ref().map(|root| root.path().to_owned());
        assert!(find_shell(&folders).unwrap_err().contains("neither bash nor sh"));
        for shell in [folders[0].join("sh"), folders[1].join("bash")] {
            symlink("/bin/sh", &shell).unwrap();
            assert_eq!(find_shell(&folders), Ok(shell));
        }
    }
}
