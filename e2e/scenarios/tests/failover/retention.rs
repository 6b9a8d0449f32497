use serde_json::json;
use superagent_scenarios::{Team, run, system};
use superagent_test_forges::until;

const UNPUSHED: &str = r"echo 10 > price.txt && git commit -qam Pushed && git push -q \
    && echo 11 > price.txt && git commit -qam Unpushed && printf '\0\1' > new.bin && echo notes > 字.txt";

async fn short_lived(name: &str) -> Team {
    let team = Team::start(name).await;
    team.apply_router(|spec| {
        spec["workers"]["idleAfter"] = json!("1s");
        spec["retention"] = json!({"workers": "1s", "volumes": "1s"});
    })
    .await;
    team.condition("router/shop", "Ready", "Listening").await;
    team
}

#[tokio::test]
async fn an_ended_worker_expires_and_its_unpushed_work_can_be_applied() {
    let team = short_lived("expiry").await;
    team.ask("fix it").await;
    team.model.router().await.dispatch("Fix");
    let prompt = team.model.worker().await;
    let worker = prompt.ids("wrk_").remove(0);
    prompt.run(UNPUSHED);
    team.model.worker().await.saying("[exit 0]").report("failed", "Out of ideas");
    team.gone("workers,threadsubscriptions,pods,persistentvolumeclaims").await;

    let diff = system::superagent(&["unpushed", &team.namespace, &worker]).await.unwrap();
    let script = "cd $(mktemp -d) && git clone -q --branch \"$1\" \"$0\" . && git apply && cat price.txt new.bin 字.txt; rm -rf \"$PWD\"";
    let (url, branch) =
        (format!("{}/{}", team.gitea.url(), team.repository), format!("superagent/{worker}/work"));
    assert_eq!(run("sh", &["-c", script, &url, &branch], &diff).await.unwrap(), "11\n\0\u{1}notes\n");
}

#[tokio::test]
async fn an_applied_worker_never_expires_and_is_told_that_its_workspace_is_gone() {
    let team = short_lived("gitops").await;
    let issue = team.maintainer.open_issue(&team.repository, "Notes", "").await.unwrap();
    team.apply_worker("from-git", "Take notes").await;
    team.model.worker().await.run("echo draft > notes");
    team.model.worker().await.report("done", "Noted");
    team.phase("worker/from-git", "Succeeded").await;
    team.gone("pods,persistentvolumeclaims").await;
    assert!(system::superagent(&["unpushed", &team.namespace, "from-git"]).await.unwrap().contains("+draft"));

    let thread = json!({"source": "code", "key": format!("{}#{issue}", team.repository)});
    let spec = json!({"workerRef": {"name": "from-git"}, "thread": thread});
    team.apply(&superagent_scenarios::object("ThreadSubscription", "notes", spec)).await;
    team.condition("threadsubscription/notes", "Ready", "Subscribed").await;
    team.comment(issue, "go on").await;
    team.model.worker().await.saying("go on").run("ls");
    drop(team.model.worker().await.saying("[exit 0]\nREADME.md\nprice.txt").saying("workspace was lost"));
}

#[tokio::test]
async fn a_volume_whose_work_cannot_be_saved_is_kept() {
    let team = short_lived("kept").await;
    team.apply_worker("hoarder", "Make something big").await;
    team.model.worker().await.run("head -c 2000000 /dev/urandom > big");
    team.model.worker().await.report("done", "Made");
    team.find("router/shop", "counts a kept volume", |router| router["status"]["keptVolumes"] == 1).await;
    until("only the claim is left", async || {
        (team.get("pods,persistentvolumeclaims").await.len() == 1).then_some(())
    })
    .await;
    assert!(
        system::superagent(&["unpushed", &team.namespace, "hoarder"]).await.unwrap().contains("larger than")
    );
    assert_eq!(team.get("persistentvolumeclaims").await[0]["metadata"]["deletionTimestamp"], json!(null));
}
