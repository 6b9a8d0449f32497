//! An HTTP server on a thread of its own, which outlives any test's runtime.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

pub(crate) const ANY_LOOPBACK_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Stops when dropped.
pub(crate) struct Server {
    _stop: oneshot::Sender<()>,
}

/// The listener, and the address at which this machine reaches it.
pub(crate) fn listen(bind: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(bind).with_context(|| format!("cannot listen on {bind}"))?;
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok((listener, address))
}

pub(crate) fn serve(listener: TcpListener, routes: axum::Router) -> Result<Server> {
    listener.set_nonblocking(true)?;
    let (stop, stopped) = oneshot::channel();
    let routes = routes.layer(axum::extract::DefaultBodyLimit::disable());
    std::thread::Builder::new().spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            tokio::select! {
                ended = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future() => ended,
                _ = stopped => Ok(()),
            }
        })
    })?;
    Ok(Server { _stop: stop })
}
