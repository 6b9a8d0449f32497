//! Signals all of a command's processes, and nothing else.

use std::collections::HashSet;
use std::fs;

use rustix::process::{
    Pid, RawPid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, waitpid,
};
use tokio::process::Child;

/// The command's process group and any known to have split from it. Dropping it kills them.
pub(crate) struct Group {
    leaders: Vec<Pid>,
}

impl Group {
    pub fn led_by(shell: &Child) -> Self {
        Self { leaders: Vec::from_iter(shell.id().and_then(|id| Pid::from_raw(id.try_into().ok()?))) }
    }

    /// Forgets groups that have emptied, because their numbers may go to strangers.
    pub fn is_alive(&mut self) -> bool {
        self.leaders.retain(|leader| test_kill_process_group(*leader).is_ok());
        !self.leaders.is_empty()
    }

    pub fn ask_to_end(&mut self) {
        self.signal(Signal::TERM);
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.leaders.clear();
    }

    fn signal(&mut self, signal: Signal) {
        if self.is_alive() {
            self.adopt_offshoots();
        }
        for leader in &self.leaders {
            // It fails only for a group that has just ended by itself.
            let _ = kill_process_group(*leader, signal);
        }
    }

    /// `timeout`, `setsid` and many test runners start groups of their own, so follow parenthood too.
    fn adopt_offshoots(&mut self) {
        let mut others = processes();
        let mut family = HashSet::new();
        loop {
            let leads = |group| self.leaders.iter().any(|leader| leader.as_raw_pid() == group);
            let belongs = |process: &mut Process| leads(process.group) || family.contains(&process.parent);
            let found: Vec<_> = others.extract_if(.., belongs).collect();
            if found.is_empty() {
                return;
            }
            family.extend(found.iter().map(|process| process.id));
            let offshoots = found.iter().filter(|process| process.id == process.group && !leads(process.id));
            let offshoots: Vec<_> = offshoots.filter_map(|process| Pid::from_raw(process.id)).collect();
            self.leaders.extend(offshoots);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Kills every descendant of this process but the children in `spared`. It must have asked to be given orphans.
pub(crate) fn kill_descendants(spared: &[u32]) {
    // A child's children become ours as it dies. One that is stuck in the kernel must not hold this up for ever.
    for _ in 0..1000 {
        let children = children().into_iter().filter(|child| !spared.contains(child));
        let children: Vec<Pid> = children.filter_map(|child| Pid::from_raw(child.cast_signed())).collect();
        if children.is_empty() {
            return;
        }
        for child in children {
            let _ = kill_process(child, Signal::KILL);
            let _ = waitpid(Some(child), WaitOptions::NOHANG);
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

pub(crate) fn children() -> Vec<u32> {
    let children =
        processes().into_iter().filter(|process| process.parent.cast_unsigned() == std::process::id());
    children.map(|process| process.id.cast_unsigned()).collect()
}

struct Process {
    id: RawPid,
    parent: RawPid,
    group: RawPid,
}

/// Empty where `/proc` is missing, or numbers the processes of another namespace.
fn processes() -> Vec<Process> {
    let ours = fs::read_link("/proc/self").is_ok_and(|id| id.as_os_str() == &*std::process::id().to_string());
    let entries = fs::read_dir("/proc").ok().filter(|_| ours).into_iter().flatten().flatten();
    entries.filter_map(|entry| describe(entry.file_name().to_str()?.parse().ok()?)).collect()
}

fn describe(id: RawPid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name in brackets may hold anything. State, parent and group follow it.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
    Some(Process { id, parent: fields.next()?.parse().ok()?, group: fields.next()?.parse().ok()? })
}
