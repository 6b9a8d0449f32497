use serde_json::json;
use superagent_scenarios::people::{Credential, Person};
use superagent_scenarios::{Team, Visit};
use superagent_test_forges::{http_client, until};
use superagent_test_models::Answer;

#[tokio::test]
async fn the_command_line_opens_the_dashboard_with_its_users_rights() {
    let (team, other) = tokio::join!(Team::start("dashboard"), Team::start("elsewhere"));
    let (member, viewer, outsider) = tokio::join!(
        Person::new(&team, "ann", "edit", Credential::Token),
        Person::new(&team, "ben", "view", Credential::Token),
        Person::new(&other, "eve", "admin", Credential::Token)
    );
    team.ask("fix the price").await;
    team.model.router().await.dispatch("Fix the price");
    let (prompt, home) = (team.model.worker().await, format!("/dashboard/{}", team.namespace));
    let story = format!("{home}/{}", prompt.ids("wrk_")[0]);
    let change = json!({"command": "echo 12.50 > price && git add . && git commit -qm Fix && git push"});
    prompt.answer(
        Answer::call("run", change).and("open_pull_request", json!({"title": "Fix", "body": "Done."})),
    );
    team.model.worker().await.report("question", "Which currency?");
    team.phase("workers", "NeedsInput").await;

    let (member, viewer, outsider) =
        tokio::join!(Visit::by(&member), Visit::by(&viewer), Visit::by(&outsider));
    let (_, needs) = member.get(&home).await;
    assert!(needs.contains("Which currency?") && needs.contains(&format!("href=\"{story}\"")), "{needs}");
    until("the diff is there", async || {
        member.get(&format!("{story}/diff")).await.1.contains("+12.50").then_some(())
    })
    .await;
    for page in ["workers", "events", "executors", "sources", "usage"].map(|page| format!("{home}/{page}")) {
        assert_eq!((member.get(&page).await.0, outsider.get(&page).await.0), (200, 403), "{page}");
    }
    assert!(viewer.get(&format!("{home}/workers")).await.1.contains("Fix the price"));
    assert_eq!((viewer.get(&story).await.0, outsider.get(&story).await.0), (403, 403));
    assert_eq!(http_client().get(format!("{}{home}", member.origin)).send().await.unwrap().status(), 401);

    let send = format!("{story}/send");
    for (visit, origin) in
        [(&viewer, &viewer.origin), (&outsider, &outsider.origin), (&member, &outsider.origin)]
    {
        assert_eq!(visit.post(&send, origin).await.0, 403);
    }
    assert_eq!(member.post(&send, &member.origin).await, (303, Some("/dashboard".into())));
    assert_eq!(team.model.worker().await.saying(":ann").news().matches("Euros.").count(), 1);
}
