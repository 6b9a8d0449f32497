//! `superagent operator` and `superagent watchdog`: each joins the services to Kubernetes.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use futures_util::future::BoxFuture;
use superagent::{Services, Surroundings};
use superagent_cluster::{Access, Client, Cluster, Platform, PodIdentity};
use superagent_domain::caller::{Caller, Permission};
use superagent_domain::config::Configs;
use superagent_hub::{Pods, VerifyPod};
use superagent_store::{Replica, Store};
use superagent_watchdog::{Desks, Watchdog};
use superagent_web::api::Gatekeeper;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

#[derive(Args)]
pub struct Database {
    /// The password may come from PGPASSWORD instead.
    #[arg(long, env = "SUPERAGENT_DATABASE_URL", hide_env_values = true)]
    database_url: String,
}

impl Database {
    pub fn open(&self) -> anyhow::Result<Store> {
        Ok(Store::new(&self.database_url)?)
    }
}

#[derive(Args)]
pub struct Operator {
    #[command(flatten)]
    database: Database,
    /// The address at which other replicas reach this one.
    #[arg(long, env = "SUPERAGENT_POD_IP")]
    pod_ip: IpAddr,
    /// Where Workers' pods reach the operator.
    #[arg(long, env = "SUPERAGENT_URL")]
    url: String,
    /// Where machines outside the cluster reach it.
    #[arg(long, env = "SUPERAGENT_PUBLIC_URL")]
    public_url: Option<String>,
    /// The image that Workers' pods copy the daemon from.
    #[arg(long, env = "SUPERAGENT_DAEMON_IMAGE")]
    daemon_image: String,
    /// The pull policy for that image.
    #[arg(long, env = "SUPERAGENT_DAEMON_PULL_POLICY", default_value = "IfNotPresent")]
    daemon_pull_policy: String,
    /// The image for Workers whose Router names none.
    #[arg(long, env = "SUPERAGENT_WORKER_IMAGE")]
    worker_image: String,
    /// The package registries that speculative Workers may reach, as host or host:port.
    #[arg(long, env = "SUPERAGENT_PACKAGE_HOSTS", value_delimiter = ',')]
    package_hosts: Vec<String>,
    /// More egress rules for Workers' NetworkPolicy, as a JSON list.
    #[arg(long, env = "SUPERAGENT_WORKER_EGRESS", default_value = "[]")]
    worker_egress: String,
    /// The address to serve on. The default is port 8080 on IPv6 and IPv4, or on IPv4 where there is no IPv6.
    #[arg(long, env = "SUPERAGENT_LISTEN")]
    listen: Option<SocketAddr>,
}

pub async fn operate(client: Client, options: Operator) -> anyhow::Result<()> {
    let (store, configs) = (options.database.open()?, Configs::default());
    let listener = listen(options.listen).await?;
    let replica = Replica::new(SocketAddr::new(options.pod_ip, listener.local_addr()?.port()).to_string());
    let identity = PodIdentity(client.clone());
    let verify_pod: VerifyPod = Box::new(move |token| {
        let identity = identity.clone();
        Box::pin(async move { identity.pod_uid(token).await.map_err(|error| error.to_string()) })
    });
    let gatekeeper = Box::new(Rbac(Access(client.clone())));
    let surroundings = Surroundings {
        pods: Pods { url: options.url.clone(), verify: verify_pod, package_hosts: options.package_hosts },
        public_url: options.public_url,
        gatekeeper,
    };
    let services = Services::new(&store, &replica, &configs, surroundings)?;
    let platform = Platform {
        url: options.url,
        daemon_image: options.daemon_image,
        daemon_pull_policy: options.daemon_pull_policy,
        worker_image: options.worker_image,
        worker_egress: serde_json::from_str(&options.worker_egress)
            .context("workers.egress is not a list of egress rules")?,
        namespace: client.default_namespace().to_owned(),
    };
    let cluster = Cluster::new(client, store.clone(), replica, configs, platform);

    let (loaded, shutdown) = (CancellationToken::new(), CancellationToken::new());
    let controlling = tokio::spawn({
        let loaded = loaded.clone();
        async move {
            migrate(&store).await?;
            let reconciling = async {
                loaded.cancelled().await;
                tracing::info!("ready");
                cluster.reconcile().await;
            };
            tokio::join!(cluster.configure(|| loaded.cancel()), reconciling);
            anyhow::Ok(())
        }
    });
    tokio::try_join!(
        services.run(listener, loaded.cancelled(), shutdown.clone()),
        stop_when_told(controlling, &shutdown)
    )
    .map(|_| ())
}

pub async fn watch(client: Client, database: Database) -> anyhow::Result<()> {
    let (store, configs, replica) = (database.open()?, Configs::default(), Replica::watchdog());
    let no_pods = Pods {
        url: String::new(),
        verify: Box::new(|_| Box::pin(async { Ok(None) })),
        package_hosts: Vec::new(),
    };
    let surroundings =
        Surroundings { pods: no_pods, public_url: None, gatekeeper: Box::new(Rbac(Access(client.clone()))) };
    let services = Services::new(&store, &replica, &configs, surroundings)?;
    let watchdog = Watchdog::new(client, store.clone(), replica, configs);
    let (desks, loaded, shutdown) =
        (Desks(watchdog.clone()), CancellationToken::new(), CancellationToken::new());
    let controlling = tokio::spawn({
        let loaded = loaded.clone();
        async move {
            // Whichever process starts first must notice a restore before it looks for a Router's history.
            migrate(&store).await?;
            watchdog.run(|| loaded.cancel()).await;
            anyhow::Ok(())
        }
    });
    let serving = services.run_for_watchdog(listen(None).await?, desks, loaded.cancelled(), shutdown.clone());
    tokio::try_join!(serving, stop_when_told(controlling, &shutdown)).map(|_| ())
}

async fn listen(given: Option<SocketAddr>) -> anyhow::Result<TcpListener> {
    let anywhere = [SocketAddr::from(([0; 16], 8080)), SocketAddr::from(([0; 4], 8080))];
    TcpListener::bind(if given.is_some() { given.as_slice() } else { &anywhere }).await.context("listening")
}

/// Also when `controlling` ends, which it does only by failing.
async fn stop_when_told(
    controlling: JoinHandle<anyhow::Result<()>>,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = shutdown.cancelled() => {}
        ended = controlling => ended??,
    }
    shutdown.cancel();
    Ok(())
}

/// Postgres may well start after the operator. A migration that fails is another matter.
async fn migrate(store: &Store) -> anyhow::Result<()> {
    loop {
        match store.migrate().await {
            Err(error) if error.is_passing() => tracing::warn!(%error, "waiting for Postgres"),
            migrated => return Ok(migrated?),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

struct Rbac(Access);

impl Gatekeeper for Rbac {
    fn redeem(&self, name: String) -> BoxFuture<'_, Result<Option<Caller>, String>> {
        Box::pin(async move { self.0.redeem(&name).await.map_err(|error| error.to_string()) })
    }

    fn allows(&self, caller: Caller, permission: Permission) -> BoxFuture<'_, Result<bool, String>> {
        Box::pin(async move { self.0.allows(caller, permission).await.map_err(|error| error.to_string()) })
    }
}
