//! The HTTP server. It has a thread and a runtime of its own, so that dropping it also ends every socket.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use axum::routing::{any, get};
use tokio::sync::oneshot;

use super::workspace::Shared;
use super::{api, sockets};

pub(super) struct Server {
    _stop: oneshot::Sender<()>,
}

/// The listener, and the URL at which this machine reaches it.
pub(super) fn listen(bind: SocketAddr) -> (TcpListener, String) {
    let listener = TcpListener::bind(bind).unwrap_or_else(|error| panic!("cannot listen on {bind}: {error}"));
    listener.set_nonblocking(true).expect("a new socket takes options");
    let mut address = listener.local_addr().expect("a bound socket has an address");
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    (listener, format!("http://{address}"))
}

pub(super) fn serve(listener: TcpListener, workspace: Shared) -> Server {
    let routes = axum::Router::new()
        .route("/api/{method}", any(api::call))
        .route("/files-pri/{file}", get(api::download))
        .route("/link/", get(sockets::upgrade))
        .with_state(workspace);
    let (stop, stopped) = oneshot::channel();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            tokio::select! {
                ended = axum::serve(listener, routes).into_future() => ended,
                _ = stopped => Ok(()),
            }
        })
    });
    Server { _stop: stop }
}
