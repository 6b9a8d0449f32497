use std::net::SocketAddr;
use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use superagent::{Services, Surroundings};
use superagent_domain::config::Configs;
use superagent_store::{Replica, Store};
use superagent_web::dashboard::OidcSettings;
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use crate::no_cluster::NoCluster;

/// The URL of a new, empty database.
pub async fn new_database() -> String {
    let server = std::env::var("SUPERAGENT_TEST_DATABASE_URL").expect("run this through `e2e/postgres run`");
    let name = format!("test_{}", rand::random::<u64>());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("create database {name}"))).execute(&mut connection).await.unwrap();
    let mut url = url::Url::parse(&server).unwrap();
    url.set_path(&name);
    url.into()
}

/// A pod's token is taken to be its UID.
pub(crate) fn surroundings(address: SocketAddr, oidc: Option<OidcSettings>) -> Surroundings {
    let url = format!("http://{address}");
    Surroundings {
        public_url: Some(url.clone()),
        pods: superagent_hub::Pods {
            url,
            verify: Box::new(|token| Box::pin(std::future::ready(Ok(Some(token))))),
            package_hosts: vec![registry().local_addr().unwrap().to_string()],
        },
        gatekeeper: Box::new(NoCluster),
        inspector: Some(Box::new(NoCluster)),
        oidc,
        guard: superagent_http::Guard::allowing_loopback(),
    }
}

/// A replica on a runtime of its own, whose threads are named `operator`. Ending that runtime is a crash.
pub struct Operator {
    pub address: SocketAddr,
    /// Shares the replica's signals.
    pub store: Store,
    pub replica: Arc<Replica>,
    /// Cancelling it is a SIGTERM.
    pub shutdown: CancellationToken,
    runtime: Option<Runtime>,
}

impl Operator {
    pub async fn start(database_url: &str, configs: &Configs, address: SocketAddr) -> Self {
        Self::with_oidc(database_url, configs, address, None).await
    }

    pub async fn with_oidc(
        database_url: &str,
        configs: &Configs,
        address: SocketAddr,
        oidc: Option<OidcSettings>,
    ) -> Self {
        let runtime = Builder::new_multi_thread().thread_name("operator").enable_all().build().unwrap();
        let (database_url, configs) = (database_url.to_owned(), configs.clone());
        let shutdown = CancellationToken::new();
        let stop = shutdown.clone();
        let started = runtime.spawn(async move {
            let store = Store::new(&database_url).unwrap();
            store.migrate().await.unwrap();
            let listener = tokio::net::TcpListener::bind(address).await.unwrap();
            let address = listener.local_addr().unwrap();
            let replica = Replica::new(address.to_string());
            let services = Services::new(&store, &replica, &configs, surroundings(address, oidc)).unwrap();
            tokio::spawn(async move { services.run(listener, async {}, stop).await.unwrap() });
            (address, store, replica)
        });
        let (address, store, replica) = started.await.unwrap();
        let ready = format!("http://{address}/readyz");
        crate::until("the operator is ready", async || {
            superagent_test_forges::http_client().get(&ready).send().await.ok()?.error_for_status().ok()
        })
        .await;
        Self { address, store, replica, shutdown, runtime: Some(runtime) }
    }

    pub async fn kill(&mut self) {
        let runtime = self.runtime.take();
        tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// The one package registry that speculative Workers may reach.
pub fn registry() -> &'static std::net::TcpListener {
    static REGISTRY: std::sync::OnceLock<std::net::TcpListener> = std::sync::OnceLock::new();
    REGISTRY.get_or_init(|| std::net::TcpListener::bind(crate::LOOPBACK).unwrap())
}
