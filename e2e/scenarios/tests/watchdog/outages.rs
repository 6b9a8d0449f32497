use std::time::Instant;

use serde_json::json;
use superagent_scenarios::people::{Credential, Person};
use superagent_scenarios::{Team, system};
use superagent_test_models::Answer;

use crate::ladder::{loop_until_paused, step_until_judged};

#[tokio::test]
async fn a_frozen_operator_shows_in_the_routers_condition_and_can_be_asked_about() {
    let team = Team::alone("frozen").await;
    let person = Person::new(&team, "ada", "admin", Credential::Token).await;
    team.condition("router/shop", "Progressing", "Watched").await;
    let replicas = system::replicas().await.unwrap();
    for replica in &replicas {
        system::fault(&["signal", "STOP", &replica.uid]).await.unwrap();
    }
    let frozen = Instant::now();
    team.condition("router/shop", "Progressing", "OperatorUnresponsive").await;
    println!("the condition said so after {:.1?}", frozen.elapsed());

    let answering = async {
        team.model.watchdog().await.call("describe", json!({}));
        team.model
            .watchdog()
            .await
            .saying("OperatorUnresponsive")
            .answer(Answer::text("The operator is frozen."));
    };
    assert_eq!(
        tokio::join!(person.does(&["ask", "why so quiet?"]), answering).0,
        "< The operator is frozen."
    );
    for replica in &replicas {
        system::fault(&["signal", "CONT", &replica.uid]).await.unwrap();
    }
    team.condition("router/shop", "Progressing", "Watched").await;
}

#[tokio::test]
async fn the_rules_act_while_the_watchdogs_model_is_down() {
    let team = Team::start("unjudged").await;
    team.apply_router(|spec| {
        spec["models"]["watchdog"] = spec["models"]["default"].clone();
        spec["models"]["watchdog"]["model"] = json!("judge");
    })
    .await;
    team.condition("router/shop", "Progressing", "Watched").await;
    team.condition("router/shop", "Ready", "Listening").await;
    team.apply_worker("looper", "Fix the price").await;
    let (prompt, judge) = step_until_judged(&team, team.model.worker().await, "price").await;
    assert_eq!(judge.model, "judge");
    judge.answer(Answer::status(503, "down").retry_after(3000));
    assert!(team.condition("router/shop", "Progressing", "RulesOnly").await.contains("503"));
    loop_until_paused(&team, prompt).await;
    team.condition("router/shop", "Ready", "Listening").await;
}

#[tokio::test]
async fn a_pod_that_keeps_dying_shows_in_its_workers_condition() {
    let team = Team::start("dying").await;
    team.apply_worker("fragile", "Build it").await;
    for _ in 0..3 {
        team.model.worker().await.run("kill 1; sleep 600");
    }
    assert!(team.condition("worker/fragile", "Progressing", "PodCrashing").await.contains("keeps dying"));
}
