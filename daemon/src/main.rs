//! The static binary that a pod's init container injects into any image.

mod init;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io};

use clap::Parser;
use superagent_daemon::Options;

const NAME: &str = "superagent-daemon";

/// Runs commands and file operations for Superagent.
#[derive(Parser)]
#[command(name = NAME, version)]
enum Arguments {
    /// Copy this program to DIR/superagent-daemon.
    Install { dir: PathBuf },
    /// Serve a Worker, as the first process of its pod.
    Pod {
        /// The operator's address, such as http://superagent:8080.
        #[arg(long)]
        url: String,
        /// The file with the token that proves which pod this is.
        #[arg(long)]
        token_file: PathBuf,
        /// Where to keep the key that git uses.
        #[arg(long)]
        key_file: Option<PathBuf>,
        /// Commands start in its `repo` folder, with its `home` folder as HOME.
        #[arg(long, default_value = "/workspace")]
        workspace: PathBuf,
    },
}

fn main() -> ExitCode {
    let result = match Arguments::parse() {
        Arguments::Install { dir } => {
            install(&dir).map_err(|error| format!("cannot install into {}: {error}", dir.display()).into())
        }
        Arguments::Pod { url, token_file, key_file, workspace } => {
            init::serve(Options { url, token_file, key_file, workspace, log: true })
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{NAME}: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Renames into place, because a copy that is running cannot be overwritten.
fn install(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let draft = dir.join(format!(".{NAME}"));
    fs::copy(env::current_exe()?, &draft)?;
    fs::set_permissions(&draft, Permissions::from_mode(0o755))?;
    fs::rename(draft, dir.join(NAME))
}
