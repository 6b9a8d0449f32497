//! The agent as a GitHub App.

use std::time::Duration;

use serde_json::json;
use superagent_in_process::{REPOSITORY, until};

use crate::desk::{COMMIT, Desk};

const HOUR: Duration = Duration::from_secs(3600);

async fn as_app(token_life: Duration) -> Desk {
    let mut desk = Desk::github().await;
    let (id, key) = desk.github.install_app("helper", &[REPOSITORY], token_life).unwrap();
    (desk.bed.more_keys, desk.agent) =
        (vec![("appID", id + "\n"), ("privateKey", key.replace('\n', "\r\n"))], "helper".into());
    desk.edit(|spec, forge| spec["sources"][0][forge]["repositories"] = json!([REPOSITORY])).await;
    desk
}

#[tokio::test]
async fn a_task_of_two_hours_outlives_its_tokens() {
    let desk = as_app(HOUR).await;
    desk.in_review().await;
    assert_eq!((desk.pull(2).await.author.as_str(), desk.github.age_tokens(HOUR).len()), ("helper[bot]", 1));
    desk.say("maintainer", 2, "more").await;
    let prompt = desk.ran(desk.model.worker().await, COMMIT).await.saying("[exit 0]");
    desk.github.age_tokens(HOUR);
    let transcript = prompt.transcript();
    prompt.report("done", "Finished.");
    until("it is said", async || desk.heard(2).await.pop()).await;
    let tokens = desk.github.age_tokens(Duration::ZERO);
    assert!(tokens.len() == 3 && tokens.iter().all(|token| !transcript.contains(token)));
}

#[tokio::test]
async fn a_token_is_renewed_before_it_is_rejected() {
    let desk = as_app(Duration::from_secs(9 * 60)).await;
    desk.in_review().await;
    assert!(desk.github.age_tokens(Duration::ZERO).len() > 1 && desk.github.answered(401) == 0);
}

#[tokio::test]
async fn a_missing_installation_and_a_wrong_key_are_named() {
    let mut desk = as_app(HOUR).await;
    desk.edit(|_, _| {}).await;
    let issue = desk
        .github
        .open_issue(superagent_in_process::OTHER_REPOSITORY, "maintainer", "Pay", "@helper fix it")
        .unwrap();
    assert!(desk.deliver(&issue).await["reason"].as_str().unwrap().contains("not installed on acme/payroll"));
    desk.bed.more_keys[1].1 = "Iv1.0123456789abcdef".into();
    desk.edit(|_, _| {}).await;
    until("the key is blamed", async || {
        desk.column("select problem from sources where problem like '%privateKey%.pem%'").await.pop()
    })
    .await;
}
