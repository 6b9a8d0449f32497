//! File operations. One thread does them in order, so two edits of a file cannot overwrite each other.

mod edit;
mod read;
mod write;

use std::fs::{self, File, Metadata};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::mpsc;
use std::{io, thread};

use rustix::fs::{Mode, OFlags};

use crate::engine::{Finished, Reporter};
use crate::log::Log;
use crate::protocol::{EDIT_FILE_BYTES, IMAGE_BYTES, Outcome, WRITE_BYTES};
use crate::workspace::Workspace;

/// Linux's own limit. It also keeps a refusal that quotes the path short.
const PATH_BYTES: usize = 4096;

/// Each text completes "Cannot read PATH: …", and is for a model.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it does not exist")]
    Missing,
    #[error("it is a directory. List it with ls, or name a file in it")]
    Directory,
    #[error("it is a {0}, not a regular file. Use a command")]
    Special(&'static str),
    #[error("it is a binary file. Look at it with a command such as file or od")]
    Binary,
    #[error("an image may have at most {IMAGE_BYTES} bytes. Make a smaller copy")]
    LargeImage,
    #[error("it has {lines} lines, so line {wanted} is past its end")]
    PastEnd { lines: u64, wanted: u64 },
    #[error("that line lies too far into the file. Use a command such as tail or sed")]
    TooFar,
    #[error("one call carries at most {WRITE_BYTES} bytes. Do it in parts")]
    TooMuchText,
    #[error("an edited file may have at most {EDIT_FILE_BYTES} bytes. Use a command such as sed")]
    TooLarge,
    #[error("the old text is empty. Quote the text to replace, or write the whole file")]
    EmptyOld,
    #[error("the old and the new text are the same, so nothing would change")]
    NoChange,
    #[error("the old text is not in it. Read the file again and copy the text exactly, whitespace included")]
    NoMatch,
    #[error("the old text matches {0} places. Add neighbouring lines to single one out, or replace all")]
    Ambiguous(usize),
    #[error("the disk is full, and the file is unchanged. Free some space and try again")]
    DiskFull,
    #[error("permission denied, by its mode or by this machine's policy")]
    Denied,
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Self::Denied,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Io(error),
        }
    }
}

type Action = Box<dyn FnOnce(&Path) -> Result<Outcome, Refusal> + Send>;

struct Request {
    id: String,
    verb: &'static str,
    path: String,
    action: Action,
}

pub(crate) struct Files(mpsc::Sender<Request>);

impl Files {
    pub fn start(workspace: Workspace, log: Log, reporter: Reporter) -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        thread::Builder::new().name("files".into()).spawn(move || {
            for Request { id, verb, path, action } in requests {
                let result = action(&workspace.resolve(&path));
                match &result {
                    Ok(_) => log.line(&id, format_args!("{verb} {path}")),
                    Err(refusal) => log.line(&id, format_args!("cannot {verb} {path}: {refusal}")),
                }
                let outcome = result
                    .unwrap_or_else(|refusal| Outcome::Failed(format!("Cannot {verb} {path}: {refusal}.")));
                if reporter.send(Finished { id, outcome }).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub fn read(&self, id: &str, path: String, first_line: u64, max_lines: u64) -> Result<(), String> {
        self.queue(id, "read", path, Box::new(move |path| read::read(path, first_line, max_lines)))
    }

    pub fn write(&self, id: &str, path: String, content: String) -> Result<(), String> {
        self.queue(id, "write", path, Box::new(move |path| write::write(path, &content)))
    }

    pub fn edit(&self, id: &str, path: String, old: String, new: String, all: bool) -> Result<(), String> {
        self.queue(id, "edit", path, Box::new(move |path| edit::edit(path, &old, &new, all)))
    }

    fn queue(&self, id: &str, verb: &'static str, path: String, action: Action) -> Result<(), String> {
        if path.is_empty() || path.len() > PATH_BYTES || path.contains('\0') {
            return Err(format!(
                "Cannot {verb} that path: it must have 1 to {PATH_BYTES} bytes, and no NUL."
            ));
        }
        let request = Request { id: id.to_owned(), verb, path, action };
        self.0.send(request).map_err(|_| "File operations have stopped working. Use commands.".to_owned())
    }
}

/// Looks before anything is opened, since merely opening a FIFO or a device can block or have effects.
fn regular_file(path: &Path) -> Result<Metadata, Refusal> {
    let metadata = fs::metadata(path)?;
    match metadata.file_type() {
        kind if kind.is_file() => Ok(metadata),
        kind if kind.is_dir() => Err(Refusal::Directory),
        kind if kind.is_fifo() => Err(Refusal::Special("FIFO")),
        kind if kind.is_socket() => Err(Refusal::Special("socket")),
        _ => Err(Refusal::Special("device")),
    }
}

fn open(path: &Path) -> Result<File, Refusal> {
    regular_file(path)?;
    // Some files under /proc look regular and still wait for data.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from)?.into())
}
