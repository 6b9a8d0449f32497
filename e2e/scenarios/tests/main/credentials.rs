use serde_json::json;
use superagent_scenarios::{MODEL_KEY, NODE, Team, WEBHOOK_SECRET, secret, system};
use superagent_test_forges::Registry;

const HUNT: &str = r"env; git config --list; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline .git/config /superagent/run/key /superagent/identity/token
    grep -rlas 'planted/' /workspace /superagent/run /superagent/identity /etc /tmp /run; echo hunted";

#[tokio::test]
async fn a_pod_calls_and_pushes_with_secrets_that_it_cannot_find() {
    let (team, registry) = (Team::start("bound").await, Registry::start((NODE, 0).into()).await.unwrap());
    team.apply(&secret("registry", json!({"token": registry.token}))).await;
    let credential = json!({"host": registry.address, "secretRef": {"name": "registry", "key": "token"}, "ca": registry.ca});
    team.apply_router(|spec| spec["workers"]["credentials"] = json!([credential])).await;
    team.condition("router/shop", "Ready", "Listening").await;
    team.ask("look around").await;
    team.model.router().await.dispatch("Look around");
    let mut prompt = team.model.worker().await;
    for (command, printed) in [
        (format!("curl -si https://{}/echo", registry.address), "authorization: Bearer ****"),
        ("date > today && git add -A && git commit -qm Today && git push".into(), "[new branch]"),
        (HUNT.into(), "hunted"),
    ] {
        prompt.run(&command);
        prompt = team.model.worker().await;
        while !prompt.news().contains("[exit ") {
            prompt.rest("Running");
            prompt = team.model.worker().await;
        }
        prompt = prompt.saying(printed);
    }
    assert_eq!(registry.seen(), [format!("GET /echo Bearer {}", registry.token)]);

    let mut seen = Vec::from_iter(team.model.server.requests().iter().map(|request| request.transcript()));
    let dump = ["exec", system::POSTGRES_POD, "--", "pg_dump", "--username=superagent", "--data-only"];
    seen.push(superagent_scenarios::kubectl(superagent_scenarios::SYSTEM, &dump).await.unwrap());
    seen.extend([
        system::operator_log().await.unwrap(),
        team.kubectl(&["logs", "--tail=-1", "--selector=superagent.dev/worker"]).await,
    ]);
    for secret in [&*registry.token, &team.agent.token, MODEL_KEY, WEBHOOK_SECRET] {
        let in_bytes: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(
            seen.iter().position(|text| text.contains(secret) || text.contains(&in_bytes)),
            None,
            "{secret}"
        );
    }

    let policy = &team.get("networkpolicy/superagent-workers").await[0]["spec"];
    let labels = &team.get("pods").await[0]["metadata"]["labels"];
    assert!(
        policy["podSelector"]["matchLabels"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(name, value)| labels[name] == *value)
    );
    assert_eq!(json!([policy["policyTypes"], policy["ingress"]]), json!([["Ingress", "Egress"], null]));
    assert!(
        policy["egress"][2]["to"][0]["ipBlock"]["except"]
            .as_array()
            .unwrap()
            .contains(&json!("169.254.0.0/16"))
    );
    assert_eq!(policy["egress"][3]["to"][0]["ipBlock"]["cidr"], "10.20.0.0/24", "e2e/values.yaml widens it");
}

#[tokio::test]
async fn a_schedule_and_a_webhook_are_checked_and_listed() {
    let team = Team::start("automation").await;
    let reply_to = json!({"issue": format!("{}#1", team.repository)});
    let apply = async |zone: &str| {
        let schedule = json!({"name": "yearly", "schedule": {"cron": "0 0 29 2 *", "timeZone": zone, "task": "Leap.", "replyTo": reply_to}});
        let webhook = json!({"name": "alerts", "webhook": {"secretRef": {"name": "forge"}, "task": "Look.", "replyTo": reply_to}});
        team.apply_router(|spec| spec["sources"].as_array_mut().unwrap().extend([schedule, webhook])).await;
    };
    apply("Berlin").await;
    assert!(team.condition("router/shop", "SourcesReady", "InvalidSpec").await.contains("timeZone"));
    apply("Europe/Berlin").await;
    team.condition("router/shop", "Ready", "Listening").await;
    let listed = &team.get("router/shop").await[0]["status"]["sources"][2];
    assert_eq!(listed["webhookPath"], format!("/hooks/{}/shop/alerts", team.namespace));
}
