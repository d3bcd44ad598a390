//! HTTP: the page and its API for those who work alerts, and `/health`, `/ready` and `/metrics` for a service's keepers.

mod access;
mod api;
mod connections;
mod desk;
mod monitoring;
mod queue;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::{io, thread};

use axum::Router;
use metrics_exporter_prometheus::BuildError;

pub use self::access::{Access, BadTokens};
pub use self::desk::Desk;
use self::monitoring::Monitoring;
use crate::health::Health;

/// However many people look, they take no more than this many threads from the engine.
const READERS: usize = 2;

/// A failure to start the server.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot serve HTTP at {address}: {cause}; choose another address with --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot record metrics: {0}")]
    Metrics(BuildError),
}

/// Serves until the process ends. Gives the address, since port 0 picks a free one.
///
/// Given a service's `health`, it also records this process's metrics.
pub fn start(
    address: SocketAddr,
    desk: Arc<Desk>,
    access: Access,
    health: Option<&Health>,
) -> Result<SocketAddr, Error> {
    let monitoring = health.map(Monitoring::install).transpose().map_err(Error::Metrics)?;
    spawn(address, api::routes(desk, access, address), monitoring).map_err(|cause| Error::Listen { address, cause })
}

fn spawn(address: SocketAddr, mut routes: Router, monitoring: Option<Monitoring>) -> io::Result<SocketAddr> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(READERS).build()?;
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let address = listener.local_addr()?;
    if let Some(monitoring) = monitoring {
        routes = routes.merge(monitoring.build_routes());
        runtime.spawn(monitoring.run_upkeep());
    }
    let max_connections = connections::get_max_connections()?;
    let serve = move || runtime.block_on(connections::accept_connections(listener, routes, max_connections));
    thread::Builder::new().name("http".into()).spawn(serve)?;
    Ok(address)
}
