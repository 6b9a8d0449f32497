//! What `kubectl logs` shows. A thread does the writing, so a reader that stalls costs only lines.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::{fmt, mem, thread};

const BACKLOG_BYTES: usize = 1024 * 1024;
const LINE_BYTES: usize = 4096;
const COMMAND_LINES: usize = 40;
/// How much of the log one command's output may take.
const TRANSCRIPT_BYTES: usize = 256 * 1024;

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    overflowed: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct Log(Option<(mpsc::Sender<String>, Arc<Backlog>)>);

impl Log {
    pub fn silent() -> Self {
        Self(None)
    }

    pub fn to(mut destination: impl Write + Send + 'static) -> io::Result<Self> {
        let (sender, texts) = mpsc::channel::<String>();
        let backlog = Arc::<Backlog>::default();
        let log = Self(Some((sender, backlog.clone())));
        thread::Builder::new().name("log".into()).spawn(move || {
            for mut text in texts {
                backlog.bytes.fetch_sub(text.len(), Relaxed);
                if backlog.overflowed.swap(false, Relaxed) {
                    text.push_str("[daemon] the log is read too slowly, so some lines are missing\n");
                }
                // There is nowhere to report that the log itself is broken.
                let _ = destination.write_all(text.as_bytes());
            }
        })?;
        Ok(log)
    }

    pub fn line(&self, id: &str, message: fmt::Arguments<'_>) {
        if self.0.is_some() {
            let mut text = String::new();
            push_line(&mut text, id, "", &message.to_string());
            self.send(text);
        }
    }

    pub fn transcript(&self, id: &str) -> Transcript {
        let allowance = if self.0.is_some() { TRANSCRIPT_BYTES } else { 0 };
        Transcript { log: self.clone(), id: id.to_owned(), unfinished: Vec::new(), allowance }
    }

    fn send(&self, text: String) {
        let Some((sender, backlog)) = self.0.as_ref().filter(|_| !text.is_empty()) else { return };
        if backlog.bytes.load(Relaxed) > BACKLOG_BYTES {
            backlog.overflowed.store(true, Relaxed);
        } else {
            backlog.bytes.fetch_add(text.len(), Relaxed);
            let _ = sender.send(text);
        }
    }
}

/// One command's part of the log.
pub(crate) struct Transcript {
    log: Log,
    id: String,
    unfinished: Vec<u8>,
    allowance: usize,
}

impl Transcript {
    pub fn command(&mut self, command: &str) {
        let mut text = String::new();
        let mut lines = command.lines();
        for (number, line) in lines.by_ref().take(COMMAND_LINES).enumerate() {
            push_line(&mut text, &self.id, if number == 0 { "$ " } else { "> " }, line);
        }
        if lines.next().is_some() {
            push_line(&mut text, &self.id, "> ", "…");
        }
        self.log.send(text);
    }

    pub fn output(&mut self, chunk: &[u8]) {
        let mut text = String::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            if self.allowance == 0 {
                break;
            }
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() > LINE_BYTES {
                self.finish_line(&mut text);
            }
        }
        self.log.send(text);
    }

    pub fn end(&mut self, verdict: fmt::Arguments<'_>) {
        let mut text = String::new();
        if !self.unfinished.is_empty() {
            self.finish_line(&mut text);
        }
        self.log.send(text);
        self.log.line(&self.id, verdict);
    }

    fn finish_line(&mut self, text: &mut String) {
        let line = mem::take(&mut self.unfinished);
        let line = String::from_utf8_lossy(&line);
        // A progress bar redraws itself after each carriage return, and only its last state matters.
        let shown = line.trim_end_matches(['\r', '\n']).rsplit('\r').next().unwrap_or_default();
        let before = text.len();
        push_line(text, &self.id, "| ", shown);
        self.allowance = self.allowance.saturating_sub(text.len() - before);
        if self.allowance == 0 {
            push_line(text, &self.id, "", "further output is left out of this log");
        }
    }
}

/// Spells out whatever could steer a terminal or pass for another line.
fn push_line(text: &mut String, id: &str, marker: &str, line: &str) {
    let kept = &line[..line.floor_char_boundary(LINE_BYTES)];
    let ellipsis = if kept.len() < line.len() { "…" } else { "" };
    for character in ["[", id, "] ", marker, kept, ellipsis].into_iter().flat_map(str::chars) {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && character != '\t') {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text.push('\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing reads the log until `write` has returned.
    fn logged(write: impl FnOnce(Log)) -> String {
        let (reader, writer) = io::pipe().unwrap();
        write(Log::to(writer).unwrap());
        io::read_to_string(reader).unwrap()
    }

    #[test]
    fn lines_are_whole_tagged_and_harmless() {
        let text = logged(|log| {
            let mut transcript = log.transcript("job_a");
            transcript.command("make\nmake test");
            let (first, second) = "你好\r\n".as_bytes().split_at(2);
            transcript.output(first);
            transcript.output(second);
            transcript.output(b"10%\r100%\n\x1b[2J\xff\0");
            transcript.end(format_args!("exit 0"));
        });
        let expected = ["$ make", "> make test", "| 你好", "| 100%", "| \\u{1b}[2J\u{fffd}\\u{0}", "exit 0"];
        assert_eq!(text, expected.map(|line| format!("[job_a] {line}\n")).concat());
    }

    #[test]
    fn one_command_cannot_fill_the_log() {
        let text = logged(|log| {
            let mut transcript = log.transcript("job_a");
            transcript.output(&vec![b'\n'; 4 * TRANSCRIPT_BYTES]);
            transcript.end(format_args!("exit 0"));
        });
        assert!(text.len() < TRANSCRIPT_BYTES + 100);
        assert!(text.ends_with("left out of this log\n[job_a] exit 0\n"));
    }

    #[test]
    fn a_stalled_reader_loses_lines_and_is_told() {
        let text = logged(|log| (0..3000).for_each(|_| log.line("job_a", format_args!("{:1000}", ""))));
        assert!(text.len() < 3000 * 1000);
        assert!(text.contains("some lines are missing"));
    }
}
