use serde_json::json;
use superagent_scenarios::people::{Credential, Person};
use superagent_scenarios::{Team, apply};
use superagent_test_models::Answer;

#[tokio::test]
async fn a_repository_has_its_own_image_and_set_up_and_a_note_outlasts_its_worker() {
    let team = Team::start("abilities").await;
    let files = [("AGENTS.md", "Prices are in cents.\n")];
    team.maintainer.push(&team.repository, "main", "Guide", &files).await.unwrap();
    let own = json!({"name": team.repository, "image": "localhost/toolchain:dev", "setup": "python3 -V > ~/python"});
    team.apply_router(|spec| {
        (spec["workers"]["image"], spec["workers"]["repositories"]) =
            (json!("localhost/busybox:dev"), json!([own]));
        let model = &mut spec["models"]["default"];
        (model["images"], model["prices"]) = (json!(true), json!({"input": 2.5, "output": 10}));
    })
    .await;
    team.condition("router/shop", "WorkersReady", "Configured").await;

    let issue = team.maintainer.open_issue(&team.repository, "The price is wrong", "Look.").await.unwrap();
    let link =
        team.maintainer.upload(&team.repository, issue, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").await.unwrap();
    team.comment(issue, &format!("@{} fix it. Always round up. ![screen]({link})", team.agent.login)).await;
    let prompt = team.model.router().await;
    let triggers = prompt.to_decide();
    let dispatch =
        Answer::call("dispatch", json!({"triggers": triggers, "title": "Price", "task": "Fix it."}));
    prompt.answer(dispatch.and("remember", json!({"trigger": triggers.last(), "words": "Always round up."})));
    team.model.worker().await.saying("[image/png]").saying(">Always round up.</note>").run("cat ~/python");
    let done = Answer::call("report", json!({"state": "done", "text": "Done."})).usage(1_000_000, 0, 0);
    team.model.worker().await.saying("Python 3").saying("Prices are in cents.").answer(done);
    let worker = team.phase("workers", "Succeeded").await;
    assert!(worker["status"]["cost"].as_str().unwrap().starts_with("2.5"), "{worker}");

    let (person, name) = (
        Person::new(&team, "tom", "edit", Credential::Token).await,
        worker["metadata"]["name"].as_str().unwrap(),
    );
    assert!(person.does(&["logs", name, "--usage"]).await.contains("= puppet: 0 cached, 1000000 uncached, "));
    team.kubectl(&["delete", "worker", name]).await;
    let listed = person.does(&["memory"]).await;
    assert!(
        listed.contains(&format!("from {} in code", team.maintainer.login))
            && listed.ends_with("Always round up."),
        "{listed}"
    );
    let (id, viewer) =
        (listed.split(' ').next().unwrap(), Person::new(&team, "vic", "view", Credential::Token).await);
    assert!(viewer.is_refused(&["memory", "delete", id]).await.contains("may not delete routers/memory"));
    assert_eq!(person.does(&["memory", "delete", id]).await, "Notes deleted: 1.");
    assert_eq!(person.does(&["memory", "list", "--router", "shop"]).await, "There are no notes.");
}

#[tokio::test]
async fn the_manuals_mcp_servers_are_accepted_and_a_mistake_is_named() {
    let team = Team::start("mcp").await;
    let page = std::fs::read_to_string("docs/mcp.md").unwrap();
    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    team.kubectl(&["patch", "router", "shop", "--type=merge", "--patch", example]).await;
    let message = team.condition("router/shop", "WorkersReady", "SecretNotFound").await;
    assert!(message.starts_with("workers.mcpServers[tickets].tokenSecretRef"), "{message}");

    let token = json!({"name": "llm", "key": "key"});
    let leaky =
        json!([{"name": "git", "command": ["git"], "tools": [{"name": "*"}], "tokenSecretRef": token}]);
    let refusal =
        apply(&team.namespace, &team.router(|spec| spec["workers"]["mcpServers"] = leaky)).await.unwrap_err();
    assert!(refusal.to_string().contains("no credential enters a pod"), "{refusal}");
}
