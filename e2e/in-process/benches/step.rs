//! The CPU cost of a durable step: one model turn and one tool call, both committed.
//!
//! It adds up the operator's threads, the daemon's process and all of Postgres, from the kernel's own
//! accounting. The model stand-in answers at once and is not counted.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use superagent_domain::Phase;
use superagent_in_process::{Bed, until};

/// Steps measured for each row, in as many sessions as that takes.
const STEPS: usize = 2000;

#[derive(Clone, Copy, Default)]
struct Cpu {
    operator: f64,
    daemon: f64,
    postgres: f64,
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read(path: PathBuf) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The milliseconds that a process's threads with a name that starts with `name` have run.
fn milliseconds(process: &Path, name: &str) -> f64 {
    let threads = entries(process.join("task")).filter(|thread| read(thread.join("comm")).starts_with(name));
    threads
        .filter_map(|thread| read(thread.join("schedstat")).split(' ').next()?.parse::<f64>().ok())
        .sum::<f64>()
        / 1e6
}

fn parent(process: &Path) -> Option<String> {
    Some(read(process.join("stat")).rsplit_once(") ")?.1.split(' ').nth(1)?.to_owned())
}

fn cpu(daemon: u32, postmaster: &str) -> Cpu {
    let servers = entries("/proc").filter(|process| parent(process).as_deref() == Some(postmaster));
    Cpu {
        operator: milliseconds(Path::new("/proc/self"), "operator"),
        daemon: milliseconds(&Path::new("/proc").join(daemon.to_string()), ""),
        postgres: servers.map(|process| milliseconds(&process, "")).sum(),
    }
}

/// Different for every step, as real files are.
fn kibibyte() -> String {
    (0..32).map(|_| format!("{:031x}\n", rand::random::<u128>() >> 4)).collect()
}

async fn measure(tool: &str, arguments: fn(usize) -> Value, steps: usize) {
    let bed =
        Bed::with(|spec| spec["budget"] = json!({"tokensPerDay": i64::MAX, "tokensPerWorker": i64::MAX}))
            .await;
    bed.model.server.keep_requests(false);
    let backend = bed.column("select pg_backend_pid()::text").await.remove(0);
    let postmaster = parent(&Path::new("/proc").join(backend)).expect("Postgres must run on this machine");
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("superagent-daemon");
    let (mut spent, mut seconds) = (Cpu::default(), 0.0);

    for session in 0..STEPS / steps {
        let worker = bed.apply_worker(&format!("bench-{session}")).await;
        let pod = bed.assign_pod(&worker).await;
        std::fs::create_dir_all(pod.workspace.join("repo")).unwrap();
        (0..steps).for_each(|step| {
            std::fs::write(pod.workspace.join(format!("repo/{step}.txt")), kibibyte()).unwrap()
        });
        let mut daemon = Command::new(&binary);
        daemon
            .args(["pod", "--url", &pod.url])
            .arg("--token-file")
            .arg(pod.token_file)
            .arg("--workspace")
            .arg(pod.workspace);
        let mut daemon =
            daemon.stdout(Stdio::null()).spawn().expect("build the daemon first, as `make bench` does");
        // The first step waits for the daemon to connect.
        bed.model.worker().await.run("true");
        let mut prompt = bed.model.worker().await;

        let (before, started) = (cpu(daemon.id(), &postmaster), Instant::now());
        for step in 0..steps {
            prompt.call(tool, arguments(step));
            prompt = bed.model.worker().await;
            assert!(prompt.news().len() >= 1023, "the step failed: {}", prompt.news());
        }
        seconds += started.elapsed().as_secs_f64();
        let after = cpu(daemon.id(), &postmaster);
        spent.operator += after.operator - before.operator;
        spent.daemon += after.daemon - before.daemon;
        spent.postgres += after.postgres - before.postgres;

        prompt.report("done", "Done.");
        bed.rests(&worker, Phase::Succeeded).await;
        daemon.kill().unwrap();
        until("the daemon has ended", async || daemon.try_wait().unwrap()).await;
    }

    let stored = "select (pg_total_relation_size('log') + pg_total_relation_size('jobs'))::text";
    let stored = bed.column(stored).await[0].parse::<f64>().unwrap() / (STEPS / steps) as f64 / 1024.0;
    let [operator, daemon, postgres, wall] =
        [spent.operator, spent.daemon, spent.postgres, seconds * 1e3].map(|ms| ms / STEPS as f64);
    let total = operator + daemon + postgres;
    println!(
        "| `{tool}` | {steps} | {operator:.2} | {daemon:.2} | {postgres:.2} | **{total:.2}** | {wall:.2} | {stored:.0} |"
    );
}

#[tokio::main]
async fn main() {
    println!(
        "| Tool | Steps in a session | Operator, ms | Daemon, ms | Postgres, ms | CPU, ms | Elapsed, ms | KiB stored for a session |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for steps in [20, 200] {
        measure("read", |step| json!({"path": format!("{step}.txt")}), steps).await;
    }
    for steps in [20, 200] {
        measure("run", |step| json!({"command": format!("cat {step}.txt")}), steps).await;
    }
}
