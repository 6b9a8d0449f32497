use serde_json::{Value, json};
use superagent_scenarios::{Team, object, run, system};
use superagent_test_forges::until;
use superagent_test_models::{Prompt, ids};

use crate::gateway::Machine;
use superagent_scenarios::people::{Credential, Person};

/// Runs until the file `go` appears, and counts its runs.
const COMMAND: &str =
    "echo run >> runs; until [ -e go ]; do sleep 0.1; done; echo \"runs: $(wc -l < runs)\"; touch ended";

async fn alices_laptop(team: &Team) -> (Person, Machine) {
    let (alice, mut laptop) =
        (Person::new(team, "alice", "superagent-user", Credential::Token).await, Machine::new().await);
    laptop.join(&alice.does(&["executor", "token", "laptop", "--label", "gpu,os=debian"]).await);
    team.condition("executor/laptop", "Ready", "Online").await;
    (alice, laptop)
}

async fn apply_on(team: &Team, name: &str, executor: &str) {
    let spec = json!({"routerRef": {"name": "shop"}, "task": "Build it", "executorRef": {"name": executor}});
    team.apply(&object("Worker", name, spec)).await;
}

async fn approved(team: &Team, alice: &Person) -> Prompt {
    apply_on(team, "builder", "laptop").await;
    let asking = team.condition("worker/builder", "Ready", "AwaitingApproval").await;
    alice.does(&["approve", &ids(&asking, "apr_")[0]]).await;
    team.model.worker().await
}

/// Rests until `text` comes.
async fn told(team: &Team, text: &str) -> Prompt {
    let mut prompt = team.model.worker().await;
    while !prompt.news().contains(text) {
        prompt.rest("Waiting");
        prompt = team.model.worker().await;
    }
    prompt
}

async fn file(laptop: &Machine, name: &str) -> std::path::PathBuf {
    let look = || {
        let workspaces = std::fs::read_dir(laptop.path(".superagent/workspaces")).ok()?.flatten();
        workspaces.map(|workspace| workspace.path().join("repo").join(name)).find(|path| path.exists())
    };
    until(&format!("{name} is written"), async || look()).await
}

fn kib(process: &str, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim_matches([':', ' ', '\t', 'k', 'B']).parse().ok())
        .unwrap_or(0)
}

#[tokio::test]
async fn an_issue_becomes_a_pull_request_on_its_authors_laptop() {
    let team = Team::start("laptop").await;
    let (alice, _laptop) = alices_laptop(&team).await;
    let bob = Person::new(&team, "bob", "admin", Credential::Token).await;
    let table = team.kubectl(&["get", "executors"]).await;
    let words: Vec<&str> = table.split_whitespace().collect();
    assert_eq!(words[..8], ["NAME", "OWNER", "ONLINE", "PLATFORM", "LABELS", "JOBS", "LAST", "SEEN"]);
    let platform = format!("linux/{}", std::env::consts::ARCH);
    assert_eq!(words[8..14], ["laptop", &alice.user, "True", &platform, "gpu,os=debian", "0"]);
    for grab in [json!({"owner": bob.user}), json!({"allow": {"everyone": true}})] {
        let patch = json!({"spec": grab}).to_string();
        assert!(
            bob.kubectl(&["patch", "executor/laptop", "--type=merge", "-p", &patch])
                .await
                .unwrap_err()
                .to_string()
                .contains("owner")
        );
    }

    let offer = alice.does(&["link", &team.maintainer.login]).await;
    let issue = team.ask(offer.lines().last().unwrap()).await;
    until("it is linked", async || team.maintainer.comments(&team.repository, issue).await.ok()?.pop()).await;
    team.ask("fix it on my laptop").await;
    team.model.router().await.saying("laptop (their own").dispatch_to("laptop", "Charge 10");
    let worker = team.phase("workers", "NeedsInput").await;
    let name = worker["metadata"]["name"].as_str().unwrap();
    let listed = alice.does(&["approve"]).await;
    let id = &ids(&listed, "apr_")[0];
    assert!(bob.is_refused(&["approve", id]).await.contains(&format!("only {}", alice.user)));
    assert!(listed.contains("fix it on my laptop"), "{listed}");
    alice.does(&["approve", id]).await;

    team.model.worker().await.run("echo 10 > price.txt && git commit -qam 'Charge 10' && git push -q && env");
    let prompt = told(&team, "[exit 0]").await;
    assert!(!prompt.news().contains("3128"), "the proxy's password was handed over");
    prompt.call("open_pull_request", json!({"title": "Charge 10", "body": "Fixes #2"}));
    team.model.worker().await.saying("#3 is open").rest("In review");
    assert!(bob.is_refused(&["send", name, "now do this"]).await.contains("must first let you steer"));
    assert_eq!(team.get("pods,persistentvolumeclaims").await, [Value::Null; 0]);
}

#[tokio::test]
async fn a_command_survives_a_cut_link_and_a_suspend_and_has_one_result() {
    let team = Team::start("cut").await;
    let (alice, laptop) = alices_laptop(&team).await;
    approved(&team, &alice).await.run(COMMAND);
    let runs = file(&laptop, "runs").await;
    laptop.set_link(false);
    team.model.worker().await.saying("Still running").rest("Building");
    std::fs::write(runs.with_file_name("go"), "").unwrap();
    file(&laptop, "ended").await;
    let offline = team
        .find("executor/laptop", "is offline", |executor| {
            executor["status"]["conditions"][0]["status"] == "False"
        })
        .await;
    assert_eq!(offline["status"]["jobs"], 1);
    team.condition("worker/builder", "Ready", "ExecutorOffline").await;
    laptop.set_link(true);
    team.model
        .worker()
        .await
        .saying("[exit 0]\nruns: 1")
        .run(&format!("rm go ended; mv runs first; {COMMAND}"));

    file(&laptop, "first").await;
    let frozen = laptop.processes();
    let signal = async |name: &str| {
        run("kill", &[name].into_iter().chain(frozen.iter().map(String::as_str)).collect::<Vec<_>>(), "")
            .await
    };
    // Some were short-lived, and have gone.
    let _ = signal("-STOP").await;
    team.model.worker().await.saying("Still running").rest("Building");
    team.condition("executor/laptop", "Ready", "ExecutorOffline").await;
    let _ = signal("-CONT").await;
    std::fs::write(runs.with_file_name("go"), "").unwrap();
    team.model.worker().await.saying("[exit 0]\nruns: 1").run("cat first runs");
    let last = team.model.worker().await.saying("[exit 0]\nrun\nrun");
    assert_eq!(last.transcript().matches("runs: 1").count(), 2);
}

#[tokio::test]
async fn work_that_starts_while_its_machine_is_offline_completes_later() {
    let team = Team::start("offline").await;
    let (alice, laptop) = alices_laptop(&team).await;
    laptop.set_link(false);
    team.condition("executor/laptop", "Ready", "ExecutorOffline").await;
    approved(&team, &alice).await.run("cat price.txt");
    team.model.worker().await.saying("laptop is offline").rest("Waiting for the laptop");
    laptop.set_link(true);
    team.model.worker().await.saying("[exit 0]\n9").report("done", "It is 9");
    team.phase("worker/builder", "Succeeded").await;
}

#[tokio::test]
async fn deleting_an_executor_revokes_it_and_bad_joins_say_why() {
    let team = Team::start("revoke").await;
    let alice = Person::new(&team, "alice", "superagent-user", Credential::Token).await;
    let (token, brief) = (
        alice.does(&["executor", "token", "laptop"]).await,
        alice.does(&["executor", "token", "laptop", "--ttl=1s"]).await,
    );
    let (mut laptop, mut other) = (Machine::new().await, Machine::new().await);
    other.start(&["join", "https://superagent.test", &token]);
    assert!(other.last_words().await.contains("--ca-file"));
    laptop.join(&token);
    team.condition("executor/laptop", "Ready", "Online").await;
    other.join(&token);
    assert!(other.last_words().await.contains("has been used"));
    until("the token has expired", async || {
        other.join(&brief);
        other.last_words().await.contains("has expired").then_some(())
    })
    .await;
    let url = format!("{}/daemon/machine", superagent_scenarios::operator_url().await.unwrap());
    let handshake = [
        ("connection", "upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "AA=="),
        ("superagent-protocol", "0"),
    ];
    let dial = handshake
        .into_iter()
        .fold(superagent_test_forges::http_client().get(url), |dial, (name, value)| dial.header(name, value));
    let answer = dial.send().await.unwrap();
    assert_eq!(answer.status(), 426);
    assert!(answer.text().await.unwrap().contains("protocol 1, and this daemon 0"));

    approved(&team, &alice).await.run(COMMAND);
    file(&laptop, "runs").await;
    let deleted = std::time::Instant::now();
    alice.kubectl(&["delete", "executor", "laptop"]).await.unwrap();
    assert!(laptop.last_words().await.contains("was revoked"));
    println!("the daemon had ended {:?} after kubectl started", deleted.elapsed());
    assert!(team.condition("worker/builder", "Ready", "Failed").await.contains("was removed"));
    laptop.start(&["run"]);
    assert!(laptop.last_words().await.contains("was revoked"));
}

#[tokio::test]
async fn a_pools_hosts_share_a_token_need_no_approval_and_expire() {
    let team = Team::start("pool").await;
    let admin = Person::new(&team, "ada", "admin", Credential::Token).await;
    assert!(admin.is_refused(&["executor", "token", "ci", "--pool"]).await.contains("who may use it"));
    let token =
        admin.does(&["executor", "token", "ci", "--pool", "--allow-everyone", "--expire-after=15s"]).await;
    let (mut stays, mut goes) = (Machine::new().await, Machine::new().await);
    stays.join(&token);
    let host = team
        .find("executors", "has joined", |executor| executor["status"]["conditions"][0]["status"] == "True")
        .await;
    goes.join(&token);
    until("both have joined", async || (team.get("executors").await.len() == 2).then_some(())).await;
    apply_on(&team, "builder", host["metadata"]["name"].as_str().unwrap()).await;
    team.model.worker().await.run("cat price.txt");
    drop(told(&team, "[exit 0]\n9").await);

    drop(goes);
    let left =
        until("one has expired", async || Some(team.get("executors").await).filter(|left| left.len() == 1))
            .await;
    assert_eq!(left[0]["metadata"]["name"], host["metadata"]["name"]);
    admin.does(&["executor", "revoke-tokens", "ci"]).await;
    let mut late = Machine::new().await;
    late.join(&token);
    assert!(late.last_words().await.contains("was revoked"));
}

#[tokio::test]
async fn a_gigabyte_of_output_leaves_both_sides_flat() {
    let team = Team::alone("flood").await;
    let (alice, laptop) = alices_laptop(&team).await;
    let daemon = &laptop.processes()[0];
    println!(
        "the idle daemon has {} KiB resident, {} of them its own",
        kib(daemon, "VmRSS"),
        kib(daemon, "RssAnon")
    );
    approved(&team, &alice).await.run("true");
    let prompt = told(&team, "[exit 0]").await;

    let replicas = system::replicas().await.unwrap();
    let is_replica = |process: &String| {
        let groups = std::fs::read_to_string(format!("/proc/{process}/cgroup")).unwrap_or_default();
        replicas.iter().any(|pod| groups.contains(&pod.uid))
    };
    let operators = run("pgrep", &["--exact", "superagent"], "")
        .await
        .unwrap()
        .lines()
        .map(String::from)
        .filter(is_replica)
        .collect();
    let sides: [Vec<String>; 2] = [laptop.processes(), operators];
    assert_eq!(sides[1].len(), 2);
    let peaks = || sides.each_ref().map(|side| side.iter().map(|process| kib(process, "VmHWM")).sum::<u64>());
    let before = peaks();
    prompt.run("yes 'a line of a very talkative build' | head -c 1000000000");
    assert!(told(&team, "[exit 0]").await.news().len() < 20_000);
    let after = peaks();
    println!(
        "peak KiB of the machine's and the operator's processes: {before:?} before 1 GB, {after:?} after"
    );
    assert!(after.iter().zip(before).all(|(after, before)| *after < before + 32 * 1024));
}
