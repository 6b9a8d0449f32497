use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, Parser};
use superagent::Services;
use superagent_cluster::{Client, Cluster, Platform, PodIdentity};
use superagent_domain::config::Configs;
use superagent_hub::VerifyPod;
use superagent_store::{Replica, Store};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

/// One always-on agent for a team, as a Kubernetes operator.
#[derive(Parser)]
#[command(name = "superagent", version)]
enum Command {
    /// Take webhooks, run sessions and reconcile Superagent's resources.
    Operator(Operator),
    /// Make the bundled database's password Secret, unless it exists.
    EnsurePassword {
        #[arg(long)]
        secret: String,
    },
    /// End the pause that follows a restore.
    Resume {
        #[command(flatten)]
        database: Database,
        /// Go on even though some Routers or Workers of the backup have not been applied again.
        #[arg(long)]
        forget_missing: bool,
    },
    /// Pause a database that was restored from a snapshot, before the operator starts. A dump is noticed by itself.
    MarkRestored(Database),
    /// Print the diff that was saved when a Worker's volume expired.
    Unpushed {
        #[command(flatten)]
        database: Database,
        namespace: String,
        /// The Worker's name or id.
        worker: String,
    },
}

#[derive(Args)]
struct Database {
    /// The password may come from PGPASSWORD instead.
    #[arg(long, env = "SUPERAGENT_DATABASE_URL", hide_env_values = true)]
    database_url: String,
}

impl Database {
    fn open(&self) -> anyhow::Result<Store> {
        Ok(Store::new(&self.database_url)?)
    }
}

#[derive(Args)]
struct Operator {
    #[command(flatten)]
    database: Database,
    /// The address at which other replicas reach this one.
    #[arg(long, env = "SUPERAGENT_POD_IP")]
    pod_ip: IpAddr,
    /// Where Workers' pods reach the operator.
    #[arg(long, env = "SUPERAGENT_URL")]
    url: String,
    /// The image that Workers' pods copy the daemon from.
    #[arg(long, env = "SUPERAGENT_DAEMON_IMAGE")]
    daemon_image: String,
    /// The pull policy for that image.
    #[arg(long, env = "SUPERAGENT_DAEMON_PULL_POLICY", default_value = "IfNotPresent")]
    daemon_pull_policy: String,
    /// The image for Workers whose Router names none.
    #[arg(long, env = "SUPERAGENT_WORKER_IMAGE")]
    worker_image: String,
    /// The address to serve on. The default is port 8080 on IPv6 and IPv4, or on IPv4 where there is no IPv6.
    #[arg(long, env = "SUPERAGENT_LISTEN")]
    listen: Option<SocketAddr>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    // Libraries print headers and URLs at their lower levels, so a level applies only to our own crates.
    let level = std::env::var("SUPERAGENT_LOG").unwrap_or_else(|_| "info".into());
    let filter = EnvFilter::try_new(format!("warn,superagent={level}")).context("reading SUPERAGENT_LOG")?;
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    superagent::install_crypto();
    let client = async || Client::try_default().await.context("finding the Kubernetes API");
    match command {
        Command::Operator(options) => operate(client().await?, options).await,
        Command::EnsurePassword { secret } => {
            Ok(superagent_cluster::ensure_password(client().await?, &secret).await?)
        }
        Command::MarkRestored(database) => Ok(database.open()?.mark_restored().await?),
        Command::Resume { database, forget_missing } => {
            let missing = database.open()?.resume(forget_missing).await?.join(", ");
            ensure!(missing.is_empty(), "apply these again first, or pass --forget-missing: {missing}");
            Ok(())
        }
        Command::Unpushed { database, namespace, worker } => {
            let diff = database.open()?.unpushed(&namespace, &worker).await?;
            let diff = diff.context(
                "nothing is saved for that Worker: its volume has not expired, or all its work was pushed",
            )?;
            Ok(std::io::stdout().write_all(&diff)?)
        }
    }
}

async fn operate(client: Client, options: Operator) -> anyhow::Result<()> {
    let (store, configs) = (options.database.open()?, Configs::default());
    let anywhere = [SocketAddr::from(([0; 16], 8080)), SocketAddr::from(([0; 4], 8080))];
    let addresses = if options.listen.is_some() { options.listen.as_slice() } else { &anywhere };
    let listener = TcpListener::bind(addresses).await.context("listening")?;
    let replica = Replica::new(SocketAddr::new(options.pod_ip, listener.local_addr()?.port()).to_string());
    let identity = PodIdentity(client.clone());
    let verify_pod: VerifyPod = Box::new(move |token| {
        let identity = identity.clone();
        Box::pin(async move { identity.pod_uid(token).await.map_err(|error| error.to_string()) })
    });
    let services = Services::new(&store, &replica, &configs, &options.url, verify_pod)?;
    let platform = Platform {
        url: options.url,
        daemon_image: options.daemon_image,
        daemon_pull_policy: options.daemon_pull_policy,
        worker_image: options.worker_image,
    };
    let cluster = Cluster::new(client, store.clone(), replica, configs, platform);

    let (loaded, shutdown) = (CancellationToken::new(), CancellationToken::new());
    let mut controlling = tokio::spawn({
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
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stopping = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = shutdown.cancelled() => {}
            ended = &mut controlling => ended??,
        }
        shutdown.cancel();
        Ok(())
    };
    tokio::try_join!(services.run(listener, loaded.cancelled(), shutdown.clone()), stopping).map(|_| ())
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
