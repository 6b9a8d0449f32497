use superagent_daemon::protocol::{EDIT_FILE_BYTES, Operation, Outcome, WRITE_BYTES};

use crate::hub::Hub;

pub fn read(path: &str) -> Operation {
    Operation::Read { path: path.into(), first_line: 1, max_lines: 100 }
}

pub fn write(path: &str, content: &str) -> Operation {
    Operation::Write { path: path.into(), content: content.into() }
}

fn edit(path: &str, old: &str, new: &str) -> Operation {
    Operation::Edit { path: path.into(), old: old.into(), new: new.into(), all: false }
}

#[tokio::test]
async fn operations_sent_together_apply_in_order() {
    let (_hub, mut daemon) = Hub::connected().await;
    daemon.start("a", 1, write("新/deep/file", "one two")).await;
    daemon.start("b", 1, edit("新/deep/file", "one", "1")).await;
    daemon.start("c", 1, edit("新/deep/file", "two", "2")).await;
    daemon.start("d", 1, read("~/../repo/新/deep/file")).await;
    assert_eq!(daemon.result("a").await, Outcome::Written);
    for id in ["b", "c"] {
        assert_eq!(daemon.result(id).await, Outcome::Edited { replacements: 1 });
    }
    assert_eq!(daemon.result("d").await, Outcome::Read { content: "1 2".into(), next_line: None });
}

#[tokio::test]
async fn writing_keeps_modes_and_symlinks_and_leaves_nothing_else() {
    let (_hub, mut daemon) = Hub::connected().await;
    daemon.output_of("touch script; chmod 751 script; ln -s script link; ln -s later dangling").await;
    daemon.perform(write("link", "old\n")).await;
    daemon.perform(edit("link", "old", "new")).await;
    daemon.perform(write("dangling", "made\n")).await;
    assert_eq!(
        daemon.output_of("readlink link dangling; stat -c %a script; cat script later; ls -A | wc -l").await,
        "script\nlater\n751\nnew\nmade\n4\n"
    );
}

#[tokio::test]
async fn each_refusal_names_its_cause() {
    let (_hub, mut daemon) = Hub::connected().await;
    let huge = EDIT_FILE_BYTES + 1;
    let setup = format!(
        r"mkfifo fifo; printf 'a\0' > binary; echo a a > twice; ln -s loop loop; truncate -s {huge} huge"
    );
    daemon.output_of(&setup).await;
    for (operation, expected) in [
        (read("absent"), "Cannot read absent: it does not exist."),
        (read("."), "it is a directory"),
        (read("fifo"), "it is a FIFO"),
        (read("/dev/zero"), "it is a device"),
        (read("binary"), "binary file"),
        (read("a\0b"), "no NUL"),
        (write("fifo", ""), "it is a FIFO"),
        (write("folder/", ""), "it is a directory"),
        (write("twice/below", ""), "Not a directory"),
        (write("loop", ""), "symbolic links"),
        (write("file", &"x".repeat(WRITE_BYTES + 1)), "in parts"),
        (edit("absent", "a", "b"), "does not exist"),
        (edit("twice", "a", "b"), "matches 2 places"),
        (edit("huge", "a", "b"), "at most"),
    ] {
        daemon.assert_fails(operation, expected).await;
    }
}
