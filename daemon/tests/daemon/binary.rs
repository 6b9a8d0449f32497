use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use superagent_daemon::protocol::{Exit, OUTPUT_BYTES, Outcome};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::files::write;
use crate::hub::{Hub, is_gone, ran, run, soon, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_superagent-daemon");

fn start_pod(hub: &Hub, mut command: Command) -> Child {
    command.args(["pod", "--url", &hub.options.url]);
    command.arg("--token-file").arg(&hub.options.token_file).arg("--workspace").arg(&hub.options.workspace);
    command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
}

#[tokio::test]
async fn an_installed_copy_logs_refusals_once_and_every_operation() {
    let hub = Hub::listen().await;
    let folder = hub.root.path().join("bin");
    assert!(Command::new(BINARY).arg("install").arg(&folder).status().await.unwrap().success());
    let mut pod = start_pod(&hub, Command::new(folder.join("superagent-daemon")));
    for _ in 0..3 {
        hub.next_dial().await.refuse(426, "this hub speaks protocol 2").await;
    }
    let mut daemon = hub.welcome().await;
    daemon.start("a", 1, write("file", "")).await;
    daemon.result("a").await;
    daemon.start("b", 1, run("echo 你好")).await;

    let mut log = BufReader::new(pod.stdout.take().unwrap()).lines();
    for expected in [
        "[daemon] the hub answered 426 Upgrade Required: this hub speaks protocol 2",
        "[daemon] connected",
        "[a] write file",
        "[b] $ echo 你好",
        "[b] | 你好",
        "[b] exit 0 after ",
    ] {
        let line = soon(log.next_line()).await.unwrap().unwrap();
        assert!(line.starts_with(expected), "{line}");
    }
}

#[tokio::test]
async fn sigterm_kills_commands_without_reporting_them_even_when_the_log_is_blocked() {
    let hub = Hub::listen().await;
    let mut pod = start_pod(&hub, Command::new(BINARY));
    let mut daemon = hub.welcome().await;
    daemon.start("a", 1, run("seq 100000; echo $$ > pid; sleep 600")).await;
    let command = hub.line_in("pid").await;
    kill_process(Pid::from_raw(pod.id().unwrap().try_into().unwrap()).unwrap(), Signal::TERM).unwrap();
    assert_eq!(daemon.receive().await, None);
    assert!(soon(pod.wait()).await.unwrap().success());
    until(|| is_gone(&command)).await;
}

#[tokio::test]
async fn memory_stays_flat_on_a_gigabyte_of_output() {
    let hub = Hub::listen().await;
    let _pod = start_pod(&hub, Command::new(BINARY));
    let mut daemon = hub.welcome().await;
    let peak = "awk '/VmHWM/ { printf $2 }' /proc/$PPID/status";
    let before: u64 = daemon.output_of(peak).await.parse().unwrap();
    let Outcome::Ran { output, .. } = daemon.perform(run("head -c 1000000000 /dev/zero")).await else {
        panic!("the command did not run");
    };
    assert_eq!(output.omitted, 1_000_000_000 - OUTPUT_BYTES as u64);
    let after: u64 = daemon.output_of(peak).await.parse().unwrap();
    assert!(after < before + 10 * 1024, "from {before} to {after} KiB");
}

#[tokio::test]
async fn as_a_first_process_it_reaps_orphans_and_survives_a_full_disk() {
    let hub = Hub::listen().await;
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--pid", "--mount-proc", "--kill-child", BINARY]);
    let _pod = start_pod(&hub, unshare);
    let mut daemon = hub.welcome().await;
    assert_eq!(daemon.output_of("echo $PPID").await, "1\n");
    for code in 0..30 {
        let (exit, orphan) = ran(daemon.perform(run(&format!("true & printf $!; exit {code}"))).await);
        assert_eq!(exit, Exit::Code(code));
        daemon.output_of(&format!("while [ -e /proc/{orphan} ]; do sleep 0.01; done")).await;
    }

    daemon.output_of("mkdir small && mount -t tmpfs -o size=64k tmpfs small && echo kept > small/file").await;
    daemon.assert_fails(write("small/file", &"x".repeat(100_000)), "the disk is full").await;
    assert_eq!(daemon.output_of("ls -A small; cat small/file").await, "file\nkept\n");
}
