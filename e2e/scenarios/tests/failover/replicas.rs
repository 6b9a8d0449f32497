use std::time::Instant;

use superagent_scenarios::Team;
use superagent_scenarios::system::{self, Pod, fault};
use superagent_test_forges::until;

/// Runs until the file `go` appears, and counts its runs.
const COMMAND: &str =
    "echo run >> runs; echo building; until [ -e go ]; do sleep 0.1; done; echo \"runs: $(wc -l < runs)\"";

async fn driver_of(team: &Team) -> Pod {
    let query = format!(
        "select r.address from replicas r join sessions s on s.owner = r.id join workers w on w.session_id = s.id where w.namespace = '{}'",
        team.namespace
    );
    until("two replicas are ready, and one has the session", async || {
        let (address, replicas) = (system::psql(&query).await.ok()?, system::replicas().await.ok()?);
        replicas.iter().find(|pod| replicas.len() == 2 && address == format!("{}:8080", pod.address)).cloned()
    })
    .await
}

#[tokio::test]
async fn a_session_and_its_command_outlive_kills_and_upgrades() {
    let team = Team::alone("failover").await;
    team.apply_worker("builder", "Build").await;
    team.model.worker().await.run(COMMAND);
    team.logged("builder", " building").await;
    // An unanswered model call shows where the session is: it is made again by whoever takes over.
    let mut thinking = team.model.worker().await.saying("Still running");
    for _ in 0..3 {
        let driver = driver_of(&team).await;
        let killed = Instant::now();
        fault(&["signal", "KILL", &driver.uid]).await.unwrap();
        thinking = team.model.worker().await.saying("Still running");
        println!("resumed {:?} after a SIGKILL", thinking.received - killed);
    }

    driver_of(&team).await;
    let mut rolling = std::pin::pin!(async {
        system::roll().await.unwrap();
        system::scale(2).await.unwrap();
    });
    let mut handovers = 0;
    loop {
        tokio::select! {
            biased;
            () = thinking.hung_up() => {
                let dropped = Instant::now();
                thinking = team.model.worker().await.saying("Still running");
                println!("resumed {:?} after a replica let go in a rolling upgrade", thinking.received.saturating_duration_since(dropped));
                handovers += 1;
            }
            () = &mut rolling => break,
        }
    }
    assert!(handovers >= 1);

    thinking.rest("Building");
    let pod = team.find("worker/builder", "rests", |worker| worker["status"]["progress"] == "Building").await;
    let pod = pod["status"]["pod"].as_str().unwrap();
    let protection =
        "--output=jsonpath={.metadata.annotations.cluster-autoscaler\\.kubernetes\\.io/safe-to-evict}";
    assert_eq!(team.kubectl(&["get", "pod", pod, protection]).await, "false");
    team.kubectl(&["exec", pod, "--", "touch", "/workspace/repo/go"]).await;
    team.model.worker().await.saying("[exit 0]\nbuilding\nruns: 1").run("cat runs");
    let last = team.model.worker().await.saying("[exit 0]\nrun");
    assert_eq!(last.transcript().matches("runs: 1").count(), 1);
    last.rest("Built");
    until("the pod may be evicted", async || {
        (team.kubectl(&["get", "pod", pod, protection]).await == "true").then_some(())
    })
    .await;
}

#[tokio::test]
async fn no_webhook_is_refused_in_a_rolling_upgrade() {
    let team = Team::alone("rolling").await;
    let ping = superagent_test_forges::Webhook::new("ping", serde_json::json!({}));
    let mut answered = 0;
    let pinging = async {
        let mut pace = tokio::time::interval(std::time::Duration::from_millis(20));
        loop {
            pace.tick().await;
            assert_eq!(ping.send(&team.hook_url, superagent_scenarios::WEBHOOK_SECRET).await.unwrap(), 200);
            answered += 1;
        }
    };
    tokio::select! {
        () = pinging => {}
        () = async { system::roll().await.unwrap(); system::scale(2).await.unwrap() } => {}
    }
    println!("{answered} webhooks were answered during the upgrade");
}
