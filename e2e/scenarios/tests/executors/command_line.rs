use serde_json::Value;
use superagent_scenarios::{Team, kubectl, operator_url, system};
use tokio::io::{AsyncBufReadExt, BufReader};

use superagent_scenarios::people::{Credential, Person};

#[tokio::test]
async fn every_kind_of_kubeconfig_is_known_by_name_and_rbac_decides() {
    let (team, other) = (Team::alone("cli").await, "default");
    team.apply_worker("scribe", "Take messages").await;
    team.model.worker().await.report("question", "Anything for me?");
    for (name, credential) in
        [("tom", Credential::Token), ("eve", Credential::ExecPlugin), ("cas", Credential::Certificate)]
    {
        let person = Person::new(&team, name, "edit", credential).await;
        assert_eq!(person.does(&["send", "worker/scribe", "你好", "there"]).await, "Sent to scribe.");
        team.model
            .worker()
            .await
            .saying(&format!("<message from={} via=terminal>\n你好 there", person.user))
            .rest("Noted");
        assert!(
            person.is_refused(&["logs", "scribe", "-n", other]).await.contains("may not get workers/log")
        );
        assert!(
            person
                .is_refused(&["executor", "token", "box", "--allow-everyone"])
                .await
                .contains("executors/share")
        );
    }
    let viewer = Person::new(&team, "vic", "view", Credential::Token).await;
    for command in [
        &["send", "scribe", "hi"][..],
        &["stop", "scribe"],
        &["approve"],
        &["executor", "token", "box"],
        &["link", "vic"],
    ] {
        assert!(
            viewer.is_refused(command).await.contains(&format!("{} may not", viewer.user)),
            "{command:?}"
        );
    }
    assert!(
        !kubectl(other, &["get", "csr"]).await.unwrap().contains("superagent.dev/login"),
        "a login was left behind"
    );

    let url =
        format!("{}/api/v1/namespaces/{}/workers/scribe/stop", operator_url().await.unwrap(), team.namespace);
    let forged = superagent_test_forges::http_client()
        .post(url)
        .header("superagent-key", "guess")
        .header("x-remote-user", "cas");
    assert_eq!(forged.send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn logs_follow_a_worker_through_an_upgrade_until_it_is_stopped() {
    let team = Team::alone("logs").await;
    let person = Person::new(&team, "tom", "edit", Credential::Token).await;
    assert!(person.is_refused(&["logs", "nobody"]).await.contains("no Worker nobody"));
    team.apply_worker("talker", "Talk").await;
    let prompt = team.model.worker().await;
    let mut follower = person.starts(&["logs", "-f", "talker"]);
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut sees = async |wanted: &str| while lines.next_line().await.unwrap().expect(wanted) != wanted {};
    prompt.run(r"printf 'red\033[31m'");
    sees(r"  red\u{1b}[31m").await;
    team.model.worker().await.rest("Resting");
    sees("  Recorded.").await;

    system::roll().await.unwrap();
    system::scale(2).await.unwrap();
    person.does(&["send", "talker", "again"]).await;
    sees("> again").await;
    let thinking = team.model.worker().await;
    assert_eq!(person.does(&["stop", "talker"]).await, "Stopped talker.");
    thinking.abandoned().await;
    assert!(follower.wait().await.unwrap().success());
    assert!(team.condition("worker/talker", "Ready", "Stopped").await.contains(&person.user));

    let last: Value =
        serde_json::from_str(&person.does(&["logs", "talker", "--tail", "1", "-o", "json"]).await).unwrap();
    assert!(last["kind"] == "input" && last["text"].as_str().unwrap().contains("again"), "{last}");
    assert!(person.does(&["completion", "bash"]).await.contains("approve"));
}
