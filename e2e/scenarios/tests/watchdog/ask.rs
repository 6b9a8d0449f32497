use serde_json::{Value, json};
use superagent_scenarios::people::{Credential, Person};
use superagent_scenarios::{Team, object};
use superagent_test_models::Answer;

#[tokio::test]
async fn it_reads_the_evidence_of_its_own_router_only() {
    let team = Team::start("ask").await;
    let mut neighbour = team.router(|spec| spec["sources"] = json!([]));
    neighbour["metadata"]["name"] = json!("payroll");
    team.apply(&neighbour).await;
    team.apply(&object(
        "Worker",
        "salaries",
        json!({"routerRef": {"name": "payroll"}, "task": "Raise the zebras"}),
    ))
    .await;
    let prompt = team.model.worker().await;
    let other = prompt.ids("wrk_").remove(0);
    prompt.rest("zebras");
    team.apply_worker("fix-flaky", "Fix the flaky test").await;
    team.model.worker().await.run("echo the disk is full");
    team.model.worker().await.report("question", "May I delete the cache?");
    team.phase("worker/fix-flaky", "NeedsInput").await;
    team.apply_router(|spec| spec["sources"][0]["filter"] = json!("false")).await;
    team.condition("router/shop", "Ready", "Listening").await;
    team.ask("look at this").await;
    let stored = format!(
        "select count(*) from triggers where scope = '{}' and disposition = 'filtered'",
        team.repository
    );
    superagent_test_forges::until("it is filtered", async || {
        superagent_scenarios::system::psql(&stored).await.ok().filter(|count| count != "0")
    })
    .await;

    let (admin, editor) = (
        Person::new(&team, "ada", "admin", Credential::Token).await,
        Person::new(&team, "ed", "edit", Credential::Token).await,
    );
    assert!(
        editor.is_refused(&["ask", "--router", "shop", "why?"]).await.contains("may not create routers/ask")
    );
    let looks = |worker: &str| {
        let tools = ["describe", "transcript", "pod_log", "triggers"].into_iter();
        tools.fold(Answer::default(), |answer, tool| answer.and(tool, json!({"worker": worker})))
    };
    let answering = async {
        team.model
            .watchdog()
            .await
            .saying("why is fix-flaky stuck?")
            .answer(looks("fix-flaky").and("triggers", json!({"disposition": "Filtered"})));
        let prompt = team
            .model
            .watchdog()
            .await
            .saying("May I delete the cache?")
            .saying("Event ")
            .saying("Its pod:")
            .saying("filtered: ");
        assert!(
            prompt.news().matches("the disk is full").count() >= 4,
            "in the transcript and the pod's log: {}",
            prompt.news()
        );
        prompt
            .answer(looks("salaries").and("transcript", json!({"worker": other})).and("describe", json!({})));
        let prompt = team.model.watchdog().await.saying("Workers under way");
        assert!(
            prompt.news().matches("no such Worker").count() == 5 && !prompt.transcript().contains("zebras")
        );
        prompt.answer(Answer::text("It has asked a question."));
    };
    let asking = admin.does(&["ask", "--router", "shop", "why is fix-flaky stuck?"]);
    assert_eq!(tokio::join!(asking, answering).0, "< It has asked a question.");
}

#[tokio::test]
async fn a_proposal_is_applied_only_when_confirmed_and_never_against_a_sync() {
    let team = Team::start("propose").await;
    team.apply_router(|spec| spec["workers"]["instructions"] = json!("Be brief.\n")).await;
    let admin = Person::new(&team, "ada", "admin", Credential::Token).await;
    let converse = async |proposal: &Value, typed: &str| {
        let answering = async {
            let broken = json!({"field": "filter", "source": "code", "value": "event.lables"});
            team.model
                .watchdog()
                .await
                .answer(Answer::call("propose", broken).and("propose", proposal.clone()));
            team.model.watchdog().await.saying("no field lables").answer(Answer::text("Try this."));
        };
        let printed = tokio::join!(admin.answers(&["ask", "help"], typed), answering).0.unwrap();
        (printed, team.get("router/shop").await.remove(0)["spec"].clone())
    };
    let tests = json!({"field": "workers.instructions", "value": "Be brief.\nRun the tests.\n"});
    let (printed, spec) = converse(&tests, "").await;
    assert!(printed.contains(" Be brief.\n+Run the tests.") && printed.contains("Not applied."), "{printed}");
    assert_eq!(spec["workers"]["instructions"], "Be brief.\n");
    assert_eq!(converse(&tests, "y\n").await.1["workers"]["instructions"], tests["value"]);
    let filter = json!({"field": "filter", "source": "code", "value": "size(event.labels) == 0"});
    assert_eq!(converse(&filter, "Yes\r\n").await.1["sources"][0]["filter"], filter["value"]);

    team.kubectl(&["label", "router", "shop", "kustomize.toolkit.fluxcd.io/name=teams"]).await;
    let (printed, spec) = converse(
        &json!({"field": "instructions", "value": "Bugs only: \"small\" ones.\nNo features."}),
        "y\n",
    )
    .await;
    assert!(printed.contains("Flux manages") && spec["instructions"].is_null(), "{printed}");
    team.kubectl(&[
        "patch",
        "router",
        "shop",
        "--type=json",
        "--patch",
        printed.split_once("JSON patch:\n").unwrap().1,
    ])
    .await;
    assert_eq!(
        team.get("router/shop").await[0]["spec"]["instructions"],
        "Bugs only: \"small\" ones.\nNo features."
    );
}
