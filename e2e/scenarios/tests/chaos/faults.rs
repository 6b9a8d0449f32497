//! The schedule: every kind of fault once in each round, in a seeded order.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use superagent_scenarios::system::{self, Pod, fault};
use superagent_scenarios::{SYSTEM, kubectl};
use superagent_test_forges::Fault as ForgeFault;
use superagent_test_models::Answer;
use tokio::time::sleep;

use crate::{NAMESPACE, World};

/// Longer than a lease, and than Postgres lets a frozen transaction hold its locks.
const FREEZE: Duration = Duration::from_secs(6);
/// Longer than an attempt to send, too.
const LONG_FREEZE: Duration = Duration::from_secs(33);
const API_OUTAGE: Duration = Duration::from_secs(5);
/// The next fault often strikes while the system is still recovering from this one.
const PAUSE: Duration = Duration::from_millis(1500);
const TRIES: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillReplica,
    KillAllReplicas,
    FreezeReplica,
    DeleteReplicaPod,
    DeleteWorkerPod,
    OutOfMemory,
    KillPostgres,
    ApiServerOutage,
    HelmUpgrade,
    CutReplica,
    CutWorker,
    Model429,
    Model500,
    ModelHalfStream,
    ModelStall,
    ForgeDropsReply,
}

pub const ALL: [Fault; 16] = {
    use Fault::*;
    [
        KillReplica,
        KillAllReplicas,
        FreezeReplica,
        DeleteReplicaPod,
        DeleteWorkerPod,
        OutOfMemory,
        KillPostgres,
        ApiServerOutage,
        HelmUpgrade,
        CutReplica,
        CutWorker,
        Model429,
        Model500,
        ModelHalfStream,
        ModelStall,
        ForgeDropsReply,
    ]
};

/// How often each fault struck.
pub async fn inflict(world: &World) -> BTreeMap<Fault, usize> {
    let mut random = StdRng::seed_from_u64(world.seed);
    let (mut round, mut inflicted) = (Vec::new(), BTreeMap::new());
    for _ in 0..world.faults {
        if round.is_empty() {
            round = ALL.to_vec();
            round.shuffle(&mut random);
        }
        let next = round.remove(0);
        let choice = rand::RngExt::random(&mut random);
        // A fault counts only once it has struck. Its target may still be down from the last one.
        for tries in 1.. {
            sleep(PAUSE).await;
            match strike(world, next, &mut StdRng::seed_from_u64(choice)).await {
                Ok(()) => break,
                Err(error) => assert!(tries < TRIES, "{next:?} could not strike: {error:#}"),
            }
        }
        *inflicted.entry(next).or_default() += 1;
        world.faults_done.fetch_add(1, Ordering::Relaxed);
    }
    inflicted
}

async fn strike(world: &World, kind: Fault, random: &mut StdRng) -> Result<()> {
    let mut one_of = |pods: Vec<Pod>| pods.choose(random).cloned().context("no pod is ready");
    let workers = async || system::ready_pods(NAMESPACE, "superagent.dev/worker").await;
    let mishaps = |answer: fn() -> Answer| world.script.mishaps.lock().extend([answer(), answer()]);
    match kind {
        Fault::KillReplica => {
            drop(fault(&["signal", "KILL", &one_of(system::replicas().await?)?.uid]).await?)
        }
        Fault::KillAllReplicas => {
            let replicas = system::replicas().await?;
            ensure!(replicas.len() >= 2, "some replica is down already");
            futures_util::future::try_join_all(
                replicas.iter().map(async |pod| fault(&["signal", "KILL", &pod.uid]).await),
            )
            .await?;
        }
        Fault::FreezeReplica => {
            let pod = one_of(system::replicas().await?)?;
            let round = world.faults_done.load(Ordering::Relaxed) / ALL.len();
            fault(&["signal", "STOP", &pod.uid]).await?;
            sleep(if round % 3 == 2 { LONG_FREEZE } else { FREEZE }).await;
            fault(&["signal", "CONT", &pod.uid]).await?;
        }
        Fault::DeleteReplicaPod => drop(
            kubectl(SYSTEM, &["delete", "pod", &one_of(system::replicas().await?)?.name, "--wait=false"])
                .await?,
        ),
        Fault::DeleteWorkerPod => drop(
            kubectl(
                NAMESPACE,
                &["delete", "pod", &busy_worker(&mut one_of, workers).await?.name, "--wait=false"],
            )
            .await?,
        ),
        Fault::OutOfMemory => {
            // The kernel is told to take the daemon first, as it does for the whole container under cgroup v2.
            let hog =
                "echo 1000 > /proc/1/oom_score_adj; echo 0 > /proc/self/oom_score_adj; exec tail /dev/zero";
            let pod = busy_worker(&mut one_of, workers).await?;
            let ended = kubectl(NAMESPACE, &["exec", &pod.name, "--", "sh", "-c", hog])
                .await
                .err()
                .context("the hog survived")?;
            ensure!(ended.to_string().contains("exit code 137"), "{ended}");
        }
        Fault::KillPostgres => drop(fault(&["signal", "KILL", &system::postgres().await?.uid]).await?),
        Fault::ApiServerOutage => {
            fault(&["api-server", "STOP"]).await?;
            sleep(API_OUTAGE).await;
            fault(&["api-server", "CONT"]).await?;
        }
        Fault::HelmUpgrade => system::roll().await?,
        Fault::CutReplica => drop(fault(&["cut", &one_of(system::replicas().await?)?.uid]).await?),
        Fault::CutWorker => drop(fault(&["cut", &busy_worker(&mut one_of, workers).await?.uid]).await?),
        Fault::Model429 => mishaps(|| Answer::status(429, "slow down").retry_after(2)),
        Fault::Model500 => mishaps(|| Answer::status(500, "internal error")),
        Fault::ModelHalfStream => mishaps(Answer::half_stream),
        Fault::ModelStall => mishaps(Answer::never),
        Fault::ForgeDropsReply => world.github.inject(ForgeFault::DropReply),
    }
    Ok(())
}

/// A pod whose Worker is running, if there is one just now.
async fn busy_worker(
    one_of: &mut impl FnMut(Vec<Pod>) -> Result<Pod>,
    workers: impl AsyncFn() -> Result<Vec<Pod>>,
) -> Result<Pod> {
    let pods = workers().await?;
    let running = kubectl(
        NAMESPACE,
        &["get", "workers", r#"--output=jsonpath={.items[?(@.status.phase=="Running")].status.pod}"#],
    )
    .await?;
    one_of(pods.iter().filter(|pod| running.contains(&pod.name)).cloned().collect()).or_else(|_| one_of(pods))
}
