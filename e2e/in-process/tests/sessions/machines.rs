//! Work on machines that come and go.

use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::{Bed, REPOSITORY, until};

use crate::executors::{alices_laptop, approved};

fn shell(script: &str, folder: &std::path::Path) -> String {
    let output = std::process::Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn two_workers_in_one_checkout_touch_neither_each_other_nor_the_owners_work() {
    let bed = Bed::start().await;
    let laptop = alices_laptop(&bed).await;
    let origin = bed.github.git(REPOSITORY, &["rev-parse", "--absolute-git-dir"]).unwrap();
    let prepare = format!(
        "git clone -q {} shop && cd shop && git remote set-url origin git@forge.invalid:Acme/shop.git
         echo mine > local && git add local && git -c user.name=a -c user.email=a@b commit -qm Local
         echo edited >> README.md && echo new > '新 file' && echo secret > .env && echo .env > .git/info/exclude",
        origin.trim()
    );
    shell(&prepare, &laptop.path("src"));
    let snapshot = || shell("find . -type f -exec cksum {} + | sort", &laptop.path("src"));
    let before = snapshot();

    let ((_, _, first), (_, clean, second)) = (approved(&bed).await, approved(&bed).await);
    first.run("git take-checkout >/dev/null && echo first >> README.md && cat README.md local '新 file' && ! test -e .env");
    let first = bed.model.worker().await.saying("[exit 0]\nA shop.\nedited\nfirst\nmine\nnew");
    assert!(first.transcript().contains("has a checkout of this repository"));
    second.run("echo second >> README.md && git add -A && git commit -qm Second && git push -q && ls");
    drop(bed.model.worker().await.saying("[exit 0]\nREADME.md"));
    let pushed = bed.github.read_file(REPOSITORY, &format!("superagent/{}/work", clean.id), "README.md");
    assert_eq!((pushed.unwrap().as_str(), snapshot()), ("A shop.\nsecond\n", before));
}

#[tokio::test]
async fn work_for_an_offline_machine_waits_says_so_once_and_keeps_nobody_waiting() {
    let bed = Bed::with(|spec| spec["workers"] = json!({"maxActive": 1})).await;
    let mut laptop = alices_laptop(&bed).await;
    laptop.kill().await;
    bed.is_online("laptop", false).await;
    let (number, worker, prompt) = approved(&bed).await;
    prompt.call("read", json!({"path": "README.md"}));
    bed.model.worker().await.saying("laptop is offline").run("echo run >> runs; cat runs README.md");
    bed.model.worker().await.saying("laptop is offline").report("waiting", "For the laptop.");
    bed.rests(&worker, Phase::Running).await;

    bed.apply_worker("other").await;
    bed.model.worker().await.saying("other").report("done", "Not held up.");
    laptop.start();
    bed.model.worker().await.saying("[exit 0]\nrun\nA shop.").report("done", "Finished.");
    bed.settles().await;
    assert!(
        matches!(&bed.said(number)[..], [_, offline, done] if offline.contains("is offline") && done.starts_with("Finished."))
    );
}

#[tokio::test]
async fn a_command_outlives_the_operator_and_a_restarted_daemon_keeps_its_workspace() {
    let mut bed = Bed::start().await;
    let mut laptop = alices_laptop(&bed).await;
    let (_, worker, prompt) = approved(&bed).await;
    let repo = laptop.path(&format!(".superagent/workspaces/{}/repo", worker.workspace));
    prompt.run("echo run >> runs; until [ -e go ]; do sleep 0.05; done; cat runs");
    until("it runs", async || repo.join("runs").exists().then_some(())).await;
    bed.crash().await;
    std::fs::write(repo.join("go"), "").unwrap();
    let mut prompt = bed.model.worker().await;
    while !prompt.news().contains("[exit 0]") {
        prompt.rest("Waiting.");
        prompt = bed.model.worker().await;
    }
    assert!(prompt.news().ends_with("[exit 0]\nrun"));

    laptop.kill().await;
    bed.is_online("laptop", false).await;
    laptop.start();
    bed.is_online("laptop", true).await;
    prompt.run("git fetch -q && cat runs");
    drop(bed.model.worker().await.saying("[exit 0]\nrun"));
}

#[tokio::test]
async fn revoking_a_machine_ends_its_workers_and_frees_their_threads() {
    let bed = Bed::start().await;
    let mut laptop = alices_laptop(&bed).await;
    let (number, worker, prompt) = approved(&bed).await;
    prompt.run("sleep 600");
    until("it runs", async || bed.column("select id from jobs where incarnation is not null").await.pop())
        .await;
    let executor = bed.store().executor_named("team", "laptop").await.unwrap().unwrap();
    bed.store().revoke_executor(&executor.id).await.unwrap();
    assert!(laptop.last_words().await.contains("was revoked"));
    assert!(bed.rests(&worker, Phase::Failed).await.report.contains("was removed"));
    until("no job is open", async || {
        bed.column("select id from jobs where status is null").await.is_empty().then_some(())
    })
    .await;
    assert_eq!(bed.comment(number, "maintainer", "@agent try a pod").await, "undecided");
}

#[tokio::test]
async fn an_expired_workspace_is_saved_and_removed_and_comes_back_new() {
    let bed = Bed::with(|spec| spec["retention"] = json!({"volumes": "1s"})).await;
    let laptop = alices_laptop(&bed).await;
    let (number, worker, prompt) = approved(&bed).await;
    prompt.run("echo draft > notes");
    bed.model.worker().await.report("done", "Drafted.");
    until("it is gone", async || bed.column("select id from workspaces where volume = 'gone'").await.pop())
        .await;
    assert!(!laptop.path(&format!(".superagent/workspaces/{}", worker.workspace)).exists());
    let diff = bed.store().unpushed("team", &worker.name).await.unwrap().unwrap();
    assert!(String::from_utf8(diff).unwrap().contains("+draft"));

    bed.comment(number, "maintainer", "go on").await;
    bed.model.worker().await.run("ls");
    assert!(
        bed.model.worker().await.saying("[exit 0]\nREADME.md").transcript().contains("workspace was lost")
    );
}
