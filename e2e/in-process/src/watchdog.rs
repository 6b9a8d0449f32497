//! The watchdog, with an API server that never answers. It reads, judges and acts, and writes no conditions.

use std::convert::Infallible;
use std::future::{Pending, pending};
use std::task::{Context, Poll};

use kube::client::Body;
use superagent::Services;
use superagent_cluster::Installation;
use superagent_store::{Replica, Store};
use superagent_watchdog::{Desks, Watchdog};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::operator::surroundings;
use crate::{Bed, LOOPBACK};

struct Silence;

impl tower_service::Service<http::Request<Body>> for Silence {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = Pending<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Request<Body>) -> Self::Future {
        pending()
    }
}

impl Bed {
    /// It runs until the handle is dropped.
    pub async fn start_watchdog(&self) -> AbortOnDropHandle<()> {
        let (store, replica) = (Store::new(&self.database_url).unwrap(), Replica::watchdog());
        let client = kube::Client::new(Silence, "superagent");
        let installation = Installation { client, namespace_only: false, platform: "platform".into() };
        let listener = tokio::net::TcpListener::bind(LOOPBACK).await.unwrap();
        let surroundings = surroundings(listener.local_addr().unwrap(), None);
        let services = Services::new(&store, &replica, &self.configs, surroundings).unwrap();
        let watchdog = Watchdog::new(&installation, store, replica, self.configs.clone());
        AbortOnDropHandle::new(tokio::spawn(async move {
            let serving = services.run_for_watchdog(
                listener,
                Desks(watchdog.clone()),
                async {},
                CancellationToken::new(),
            );
            tokio::join!(async { serving.await.unwrap() }, watchdog.run(|| {}));
        }))
    }
}
