use superagent_daemon::protocol::{
    CONCURRENT_COMMANDS, Exit, Operation, Outcome, Output, ToDaemon, WRITE_BYTES,
};

use crate::hub::{Hub, is_gone, ran, run, soon, until};

#[tokio::test]
async fn output_keeps_its_order_and_every_byte() {
    let (_hub, mut daemon) = Hub::connected().await;
    let outcome = daemon.perform(run(r"printf 'a\0'; printf '\377' >&2; printf 你好; exit 3")).await;
    let output = Output { head: [b"a\0\xff", "你好".as_bytes()].concat().into(), ..Output::default() };
    assert_eq!(outcome, Outcome::Ran { exit: Exit::Code(3), output });
    assert_eq!(ran(daemon.perform(run("kill -9 $$")).await).0, Exit::Signal(9));
    assert_eq!(ran(daemon.perform(run("--version")).await).0, Exit::Code(127));
}

#[tokio::test]
async fn commands_run_unattended_in_a_workspace_that_comes_back() {
    let (hub, mut daemon) = Hub::connected().await;
    daemon.output_of("rm -r ../home ../repo").await;
    let workspace = hub.options.workspace.display();
    assert_eq!(
        daemon.output_of("cat; pwd; cd && pwd; echo $GREETING $PAGER $GIT_TERMINAL_PROMPT").await,
        format!("{workspace}/repo\n{workspace}/home\nhello cat 0\n")
    );
}

#[tokio::test]
async fn the_longest_command_runs_and_impossible_ones_are_refused() {
    let (_hub, mut daemon) = Hub::connected().await;
    let text = "字$'\"\\".repeat((WRITE_BYTES - 100) / 7);
    let printed = daemon.output_of(&format!("echo $#; cat <<'END'\n{text}\nEND")).await;
    assert!(printed == format!("0\n{text}\n"));
    daemon.assert_fails(run(&":".repeat(WRITE_BYTES + 1)), "over the limit").await;
    daemon.assert_fails(run("echo \0"), "NUL").await;
}

#[tokio::test]
async fn cancel_kills_every_descendant_and_keeps_what_was_printed() {
    let (hub, mut daemon) = Hub::connected().await;
    let command = "echo working
        (trap '' TERM; echo $BASHPID > stubborn; exec sleep 600) &
        timeout 600 sh -c 'echo $$ > regrouped; exec sleep 600' &
        wait";
    daemon.start("a", 1, run(command)).await;
    let descendants = [hub.line_in("stubborn").await, hub.line_in("regrouped").await];
    soon(async { while daemon.peek("a").await != "working\n" {} }).await;

    daemon.send(ToDaemon::Cancel { id: "a".into() }).await;
    assert_eq!(ran(daemon.result("a").await), (Exit::Cancelled, "working\n".into()));
    until(|| descendants.iter().all(|pid| is_gone(pid))).await;
    assert_eq!(daemon.peek("a").await, "");
}

#[tokio::test]
async fn a_timeout_kills_the_group_even_while_it_floods_the_pipe() {
    let (hub, mut daemon) = Hub::connected().await;
    let command = "sleep 600 & echo $! > pid; yes".into();
    let outcome = daemon.perform(Operation::Run { command, timeout_seconds: 2, label: None }).await;
    assert_eq!(ran(outcome).0, Exit::TimedOut);
    let pid = hub.line_in("pid").await;
    until(|| is_gone(&pid)).await;
}

#[tokio::test]
async fn a_background_process_neither_delays_the_result_nor_dies_with_it() {
    let (hub, mut daemon) = Hub::connected().await;
    let server = "mkfifo gate; (cat gate; seq 200000 && echo $BASHPID > alive; sleep 600) & echo started";
    daemon.start("a", 1, run(server)).await;
    assert_eq!(ran(daemon.result("a").await), (Exit::Code(0), "started\n".into()));
    daemon.send(ToDaemon::Committed { id: "a".into() }).await;
    daemon.output_of("echo > gate").await;
    let pid = hub.line_in("alive").await;
    assert!(!is_gone(&pid));

    daemon.send(ToDaemon::Cancel { id: "a".into() }).await;
    until(|| is_gone(&pid)).await;
}

#[tokio::test]
async fn dropping_the_daemon_kills_its_commands_and_what_they_left_behind() {
    let hub = Hub::listen().await;
    let task = hub.start_daemon();
    let mut daemon = hub.welcome().await;
    daemon.output_of("sleep 600 > /dev/null 2>&1 & echo $! > left").await;
    daemon.start("a", 1, run("echo $$ > running; sleep 600")).await;
    let pids = [hub.line_in("left").await, hub.line_in("running").await];
    task.abort();
    until(|| pids.iter().all(|pid| is_gone(pid))).await;
    assert_eq!(daemon.receive().await, None);
}

#[tokio::test]
async fn one_command_too_many_is_refused_until_another_ends() {
    let (_hub, mut daemon) = Hub::connected().await;
    for number in 0..CONCURRENT_COMMANDS {
        daemon.start(&number.to_string(), 1, run("exec sleep 600")).await;
    }
    daemon.assert_fails(run("true"), "already running").await;
    daemon.send(ToDaemon::Cancel { id: "0".into() }).await;
    daemon.result("0").await;
    assert_eq!(daemon.output_of("echo room").await, "room\n");
}
