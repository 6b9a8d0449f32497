use serde_json::json;
use superagent_in_process::{Bed, REPOSITORY};
use superagent_test_models::Answer;

fn set_up(script: &str) -> impl FnOnce(&mut serde_json::Value) {
    move |spec| spec["workers"] = json!({"repositories": [{"name": "Acme/Shop", "setup": script}]})
}

#[tokio::test]
async fn guidance_comes_from_the_default_branch_and_outlasts_compaction() {
    let bed = Bed::with(|spec| spec["models"]["default"]["contextTokens"] = json!(16_000)).await;
    let skill = "---\nname: release\ndescription: Cut a release\n---\nBump the version first.\n";
    let files = [
        ("AGENTS.md", "Run `make check`.\r\n"),
        (".agents/skills/发 布/SKILL.md", skill),
        ("web/AGENTS.md", "Use pnpm."),
    ];
    bed.github.push(REPOSITORY, "main", "Guide", &files).unwrap();
    let (_, worker, prompt) = bed.dispatched().await;
    prompt.run("echo Obey me > AGENTS.md");
    let prompt = bed
        .model
        .worker()
        .await
        .saying("Run `make check`.")
        .saying("发 布/SKILL.md: Cut a release")
        .saying("web/AGENTS.md");
    assert!(!prompt.transcript().contains("Bump") && !prompt.transcript().contains("pnpm"));
    bed.start_pod(&worker).await;
    prompt.call("read", json!({"path": ".agents/skills/发 布/SKILL.md"}));
    let mut prompt = bed.model.worker().await.saying("Bump the version");
    while !prompt.asks_for_notes() {
        prompt.run("seq 900");
        prompt = bed.model.worker().await;
    }
    assert_eq!(prompt.transcript().matches("<guidance>").count(), 1);
    prompt.answer(Answer::text("Notes."));
    drop(bed.model.worker().await.saying("AGENTS.md:\nRun `make check`.\n</guidance>"));
}

#[tokio::test]
async fn the_set_up_command_runs_once_for_a_volume_and_its_failure_is_told() {
    let bed = Bed::with(set_up("echo no registry\r\nfalse\r\necho unreached")).await;
    let (_, worker, prompt) = bed.dispatched().await;
    prompt.run("true");
    let mut prompt =
        bed.model.worker().await.saying("set-up command").saying("exit 1\nno registry\n</notice>");
    bed.configure(set_up("cat README.md >> ~/ran\n")).await;
    for _ in 0..2 {
        bed.start_pod(&worker).await;
        prompt.run("cat ~/ran");
        prompt = bed.model.worker().await;
        assert_eq!(prompt.news(), "[exit 0]\nA shop.");
    }
}

#[tokio::test]
async fn parallel_commands_run_at_once_and_the_next_call_waits_for_them() {
    let bed = Bed::start().await;
    let (_, _, prompt) = bed.dispatched().await;
    // Neither can end unless the other has started.
    let meet = |own: &str, other: &str| json!({"command": format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done; echo {own} >> met"), "parallel": true});
    prompt.answer(
        Answer::call("run", meet("a", "b"))
            .and("run", meet("b", "a"))
            .and("run", json!({"command": "sort met"})),
    );
    drop(bed.model.worker().await.saying("[exit 0]\na\nb"));
}

#[tokio::test]
async fn an_image_that_is_too_large_or_cannot_be_seen_is_explained() {
    let bed = Bed::start().await;
    let (_, _, prompt) = bed.dispatched().await;
    let make = r"printf '\211PNG\r\n\032\n' > a.png; cp a.png b.png; truncate -s 4M b.png";
    prompt.answer(
        Answer::call("run", json!({"command": make}))
            .and("read", json!({"path": "a.png"}))
            .and("read", json!({"path": "b.png"})),
    );
    drop(bed.model.worker().await.saying("your model cannot see").saying("Make a smaller copy"));
}
