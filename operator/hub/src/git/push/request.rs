//! The commands at the head of a push, and the report that answers them.

use bytes::Bytes;

use crate::git::object::{ObjectId, split_at_byte};
use crate::git::{Malformed, pkt};

const REFS: usize = 100;
const REF_NAME_BYTES: usize = 1024;
/// The commands must end within this much of the body.
pub(super) const HEAD_BYTES: usize = 1 << 20;

/// What git may ask of the forge through us.
const FORWARDED: &[&str] = &["report-status", "report-status-v2", "side-band-64k", "quiet", "atomic"];
/// Deletes and options stay on offer so that git gets as far as hearing why they are refused.
pub(super) const OFFERED: &[&str] = &[
    "report-status",
    "report-status-v2",
    "delete-refs",
    "side-band-64k",
    "quiet",
    "atomic",
    "ofs-delta",
    "push-options",
    "object-format=sha1",
    "object-format=sha256",
];

/// Those of the `known` capabilities that a list names.
pub(super) fn capabilities(list: &[u8], known: &[&'static str]) -> Vec<&'static str> {
    let is_listed = |name: &&str| list.split(|byte| *byte == b' ').any(|word| word == name.as_bytes());
    known.iter().copied().filter(is_listed).collect()
}

#[derive(Clone)]
pub(super) struct Update {
    pub old: ObjectId,
    pub new: ObjectId,
    pub name: String,
}

impl Update {
    fn parse(command: &[u8]) -> Result<Self, Malformed> {
        let malformed = Malformed("command (signed pushes are not taken)");
        let (old, rest) = split_at_byte(command, b' ').ok_or(malformed)?;
        let (new, name) = split_at_byte(rest, b' ').ok_or(malformed)?;
        let is_plain = |name: &&str| !name.contains(|letter: char| letter == ' ' || letter.is_control());
        let name = str::from_utf8(name).ok().filter(is_plain).filter(|name| name.len() <= REF_NAME_BYTES);
        let name = name.ok_or(Malformed("ref name"))?.to_owned();
        Ok(Self { old: ObjectId::from_hex(old)?, new: ObjectId::from_hex(new)?, name })
    }
}

#[derive(Default)]
pub(super) struct Push {
    pub updates: Vec<Update>,
    pub has_options: bool,
    capabilities: Vec<&'static str>,
}

impl Push {
    /// Also returns what follows the commands, which is the pack unless there are options.
    pub fn parse(body: &Bytes) -> Result<(Self, Bytes), Malformed> {
        let head = &body[..body.len().min(HEAD_BYTES)];
        let mut rest = head;
        let mut push = Self::default();
        // Without the sender's shallow lines, the forge insists on having each commit's whole history.
        for line in pkt::take_section(&mut rest)?.into_iter().filter(|line| !line.starts_with(b"shallow ")) {
            let (command, wanted) = split_at_byte(line, 0).unwrap_or((line, b""));
            if push.updates.is_empty() {
                push.capabilities = capabilities(wanted, FORWARDED);
                push.has_options = !capabilities(wanted, &["push-options"]).is_empty();
            } else if push.updates.len() == REFS {
                return Err(Malformed("push (it may name at most 100 refs)"));
            }
            push.updates.push(Update::parse(command)?);
        }
        Ok((push, body.slice(head.len() - rest.len()..)))
    }

    pub fn commands(&self) -> Vec<u8> {
        let mut commands = Vec::new();
        let mut suffix = format!("\0 {}", self.capabilities.join(" "));
        for Update { old, new, name } in &self.updates {
            pkt::put_line(&mut commands, format!("{old} {new} {name}{}", std::mem::take(&mut suffix)));
        }
        [&commands, pkt::FLUSH].concat()
    }

    /// Refuses each ref with its reason. Nothing if the sender asked for no report.
    pub fn report(&self, reasons: &[String]) -> Option<Vec<u8>> {
        self.capabilities.iter().find(|name| name.starts_with("report-status"))?;
        let mut report = Vec::new();
        pkt::put_line(&mut report, "unpack ok");
        for (update, reason) in self.updates.iter().zip(reasons) {
            pkt::put_line(
                &mut report,
                format!("ng {} {}", update.name, reason.replace(char::is_control, " ")),
            );
        }
        report.extend_from_slice(pkt::FLUSH);
        if !self.capabilities.contains(&"side-band-64k") {
            return Some(report);
        }
        let mut banded = Vec::new();
        pkt::put_band(&mut banded, 1, &report);
        Some([&banded, pkt::FLUSH].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lines: &[&str]) -> Result<(Push, Bytes), Malformed> {
        let mut body = Vec::new();
        lines.iter().for_each(|line| pkt::put_line(&mut body, line.replace("ID", &"1".repeat(40))));
        Push::parse(&[&body[..], b"0000PACK"].concat().into())
    }

    #[test]
    fn only_commands_and_known_capabilities_go_on() {
        let (push, pack) =
            parse(&["shallow ID", "ID ID refs/a\0 quiet agent=x", "ID ID refs/b\0atomic"]).unwrap();
        let commands = String::from_utf8(push.commands()).unwrap().replace(&"1".repeat(40), "ID");
        assert_eq!(commands, "0064ID ID refs/a\0 quiet\n005dID ID refs/b\n0000");
        assert_eq!(pack, "PACK");
    }

    #[test]
    fn the_report_takes_the_form_that_was_asked_for() {
        let report = |capabilities: &str| {
            let (push, _) = parse(&[&format!("ID ID refs/a\0{capabilities}")]).unwrap();
            push.report(&["no\nway".into()]).map(|report| String::from_utf8(report).unwrap())
        };
        let plain = "000eunpack ok\n0015ng refs/a no way\n0000";
        assert_eq!(report("report-status").unwrap(), plain);
        assert_eq!(report("report-status-v2 side-band-64k").unwrap(), format!("002c\x01{plain}0000"));
        assert_eq!(report("side-band-64k"), None);
    }

    #[test]
    fn certificates_odd_names_and_floods_of_refs_are_not_parsed() {
        for lines in [&["push-cert\0report-status"][..], &["ID ID refs/a b"], &["ID ID refs/a"; REFS + 1]] {
            assert!(parse(lines).is_err());
        }
    }
}
