use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, Parser};
use superagent::Services;
use superagent_cluster::{Client, Cluster, Platform, PodIdentity};
use superagent_domain::config::Configs;
use superagent_hub::VerifyPod;
use superagent_store::Store;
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
}

#[derive(Args)]
struct Operator {
    /// The password may come from PGPASSWORD instead.
    #[arg(long, env = "SUPERAGENT_DATABASE_URL", hide_env_values = true)]
    database_url: String,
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
    tracing_subscriber::fmt().with_env_filter(filter).init();
    superagent::install_crypto();
    let client = Client::try_default().await.context("finding the Kubernetes API")?;
    match command {
        Command::Operator(options) => operate(client, options).await,
        Command::EnsurePassword { secret } => Ok(superagent_cluster::ensure_password(client, &secret).await?),
    }
}

async fn operate(client: Client, options: Operator) -> anyhow::Result<()> {
    let (store, configs) = (Store::new(&options.database_url)?, Configs::default());
    let identity = PodIdentity(client.clone());
    let verify_pod: VerifyPod = Box::new(move |token| {
        let identity = identity.clone();
        Box::pin(async move { identity.pod_uid(token).await.map_err(|error| error.to_string()) })
    });
    let services = Services::new(&store, &configs, &options.url, verify_pod)?;
    let platform = Platform {
        url: options.url,
        daemon_image: options.daemon_image,
        daemon_pull_policy: options.daemon_pull_policy,
        worker_image: options.worker_image,
    };
    let cluster = Cluster::new(client, store.clone(), configs, platform);
    let anywhere = [SocketAddr::from(([0; 16], 8080)), SocketAddr::from(([0; 4], 8080))];
    let addresses = if options.listen.is_some() { options.listen.as_slice() } else { &anywhere };
    let listener = TcpListener::bind(addresses).await.context("listening")?;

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
            ended = &mut controlling => ended??,
        }
        controlling.abort();
        shutdown.cancel();
        Ok(())
    };
    tokio::try_join!(services.run(listener, loaded.cancelled(), shutdown.clone()), stopping).map(|_| ())
}

/// Postgres may well start after the operator. A migration that fails is another matter.
async fn migrate(store: &Store) -> anyhow::Result<()> {
    loop {
        match store.migrate().await {
            Err(superagent_store::Error::Database(error)) => tracing::warn!(%error, "waiting for Postgres"),
            migrated => return Ok(migrated?),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
