use superagent_daemon::protocol::{Exit, Operation, Outcome, ToDaemon};

use crate::hub::{Hub, ran, run};

#[tokio::test]
async fn an_id_runs_once_whether_running_held_or_committed() {
    let (_hub, mut daemon) = Hub::connected().await;
    daemon.output_of("mkfifo gate").await;
    let counted = || run("echo run >> runs; cat gate");
    daemon.start("a", 1, counted()).await;
    daemon.start("a", 1, counted()).await;
    daemon.start("opener", 1, run("echo open > gate; sleep 600")).await;
    let first = daemon.result("a").await;

    daemon.start("a", 1, counted()).await;
    assert_eq!(daemon.result("a").await, first);

    daemon.send(ToDaemon::Committed { id: "a".into() }).await;
    daemon.start("a", 1, counted()).await;
    assert_eq!(daemon.output_of("cat runs").await, "run\n");
}

#[tokio::test]
async fn a_command_survives_a_lost_connection_and_its_result_is_held_until_committed() {
    let (hub, mut daemon) = Hub::connected().await;
    daemon.start("a", 1, run("echo up > started; until [ -e go ]; do sleep 0.01; done; echo done")).await;
    hub.line_in("started").await;
    drop(daemon);
    let dial = hub.next_dial().await;
    std::fs::write(hub.path("go"), "").unwrap();
    let mut daemon = dial.welcome().await;
    assert_eq!(ran(daemon.result("a").await), (Exit::Code(0), "done\n".into()));

    drop(daemon);
    let mut daemon = hub.welcome().await;
    assert_eq!(ran(daemon.result("a").await).1, "done\n");
    daemon.send(ToDaemon::Committed { id: "a".into() }).await;
    daemon.assert_quiet().await;

    drop(daemon);
    hub.welcome().await.assert_quiet().await;
}

#[tokio::test]
async fn an_older_fence_is_stale_except_for_reads_and_neither_is_held() {
    let (hub, mut daemon) = Hub::connected().await;
    let write = |content: &str| Operation::Write { path: "file".into(), content: content.into() };
    daemon.start("a", 5, write("new")).await;
    assert_eq!(daemon.result("a").await, Outcome::Written);
    daemon.send(ToDaemon::Committed { id: "a".into() }).await;
    daemon.start("b", 4, write("old")).await;
    assert_eq!(daemon.result("b").await, Outcome::Stale);
    daemon.start("c", 0, Operation::Read { path: "file".into(), first_line: 1, max_lines: 1 }).await;
    assert_eq!(daemon.result("c").await, Outcome::Read { content: "new".into(), next_line: None });

    drop(daemon);
    let mut daemon = hub.welcome().await;
    daemon.start("b", 4, write("old")).await;
    assert_eq!(daemon.result("b").await, Outcome::Stale);
    daemon.start("b", 5, write("newer")).await;
    assert_eq!(daemon.result("b").await, Outcome::Written);
}

#[tokio::test]
async fn an_id_cancelled_before_its_start_never_runs() {
    let (_hub, mut daemon) = Hub::connected().await;
    daemon.send(ToDaemon::Cancel { id: "a".into() }).await;
    assert_eq!(ran(daemon.result("a").await).0, Exit::Cancelled);
    daemon.start("a", 1, run("touch ran")).await;
    assert_eq!(ran(daemon.result("a").await).0, Exit::Cancelled);
    assert_eq!(daemon.output_of("ls").await, "");
}
