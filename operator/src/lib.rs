//! Wiring: everything of the operator that needs no Kubernetes. The binary adds the rest.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use superagent_agent::Agent;
use superagent_channels::Forges;
use superagent_domain::config::Configs;
use superagent_hub::{Hub, VerifyPod};
use superagent_relay::Relay;
use superagent_store::Store;
use superagent_web::Ready;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A long clone through the proxy must not hold up a restart.
const DRAIN: Duration = Duration::from_secs(5);

pub struct Services {
    hub: Arc<Hub>,
    relay: Arc<Relay>,
    agent: Arc<Agent>,
}

impl Services {
    /// `url` is where pods reach the listener.
    pub fn new(store: &Store, configs: &Configs, url: &str, verify_pod: VerifyPod) -> anyhow::Result<Self> {
        let http = http_client()?;
        let forges = Forges::new(http.clone());
        let hub = Hub::new(store.clone(), configs.clone(), forges.clone(), url, verify_pod);
        let agent = Agent::new(store.clone(), configs.clone(), hub.clone(), http);
        Ok(Self { hub, agent, relay: Relay::new(store.clone(), configs.clone(), forges) })
    }

    /// Answers probes at once, does everything else once `loaded`, and returns after `shutdown`.
    pub async fn run(
        &self,
        listener: TcpListener,
        loaded: impl Future<Output = ()>,
        shutdown: CancellationToken,
    ) -> anyhow::Result<()> {
        let ready = Ready::default();
        let serving = superagent_web::serve(
            listener,
            self.relay.clone(),
            &self.hub,
            ready.clone(),
            shutdown.clone().cancelled_owned(),
        );
        let served = async {
            tokio::select! {
                served = serving => served.context("serving HTTP"),
                () = async { shutdown.cancelled().await; tokio::time::sleep(DRAIN).await } => Ok(()),
            }
        };
        let working = async {
            if shutdown.run_until_cancelled(loaded).await.is_some() {
                ready.store(true, std::sync::atomic::Ordering::Relaxed);
                tokio::select! {
                    () = self.agent.run(shutdown.cancelled()) => {}
                    _ = async { tokio::join!(self.hub.run(), self.relay.run()) } => {}
                }
            }
            Ok(())
        };
        tokio::try_join!(served, working).map(|_| ())
    }
}

/// Call before anything uses TLS.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
pub fn install_crypto() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The one client for everything outbound. It follows no redirect, which could carry a key to another host.
fn http_client() -> anyhow::Result<reqwest::Client> {
    install_crypto();
    reqwest::Client::builder()
        .user_agent(concat!("superagent/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .build()
        .context("setting up TLS; the image needs CA certificates")
}
