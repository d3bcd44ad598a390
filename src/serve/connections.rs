//! Accepts HTTP connections, and bounds their number and their idle time.
//!
//! At the limit, a new connection replaces the least recently active one. Refusing it instead would let idle clients
//! block `/health` until they time out.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rlimit::Resource;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{self, JoinHandle};
use tokio::time::{Instant, sleep_until};
use tokio_util::io::InspectWriter;

use crate::parallel::lock;

const MAX_CONNECTIONS: u64 = 256;

/// How long a client may take to send a whole request, or to accept more of a response.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The derived order is the order of eviction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Activity {
    /// Whether the connection is waiting for the server, rather than for its client.
    is_busy: bool,
    /// When it was accepted or last written to. Reads do not count, so trickling a request does not extend the timeout.
    last_active: Instant,
}

type SharedActivity = Arc<Mutex<Activity>>;

tokio::task_local! {
    static ACTIVITY: SharedActivity;
}

/// Returns the connection limit, which leaves three quarters of the process's file descriptors for files and Kafka.
pub(super) fn get_max_connections() -> io::Result<usize> {
    Ok((Resource::NOFILE.get_soft()? / 4).clamp(1, MAX_CONNECTIONS) as usize)
}

/// Serves `routes` until the process ends.
pub(super) async fn accept_connections(mut listener: TcpListener, routes: Router, max_connections: usize) {
    let mut connections: Vec<(JoinHandle<()>, SharedActivity)> = Vec::new();
    loop {
        // axum's `accept` retries after an error.
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.retain(|(task, _)| !task.is_finished());
        if connections.len() >= max_connections
            && let Some(index) = (0..connections.len()).min_by_key(|&index| *lock(&connections[index].1))
        {
            let (task, _) = connections.swap_remove(index);
            task.abort();
            // The socket is closed once the task has ended.
            let _ = task.await;
        }
        let activity = Arc::new(Mutex::new(Activity { is_busy: false, last_active: Instant::now() }));
        connections.push((task::spawn(serve_connection(stream, routes.clone(), activity.clone())), activity));
        // Lets open connections read their requests before a burst of new ones can evict them.
        task::yield_now().await;
    }
}

/// Awaits `work` for a request handler. Meanwhile its connection does not time out, and is the last to be evicted.
pub(super) async fn run_as_busy<T>(work: impl Future<Output = T>) -> T {
    let set_busy = |is_busy| ACTIVITY.with(|shared| *lock(shared) = Activity { is_busy, last_active: Instant::now() });
    set_busy(true);
    let output = work.await;
    set_busy(false);
    output
}

async fn serve_connection(stream: TcpStream, routes: Router, activity: SharedActivity) {
    let stream = InspectWriter::new(stream, |_: &[u8]| lock(&activity).last_active = Instant::now());
    let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    tokio::select! {
        // An error here is the client's, such as a reset or a malformed request.
        _ = ACTIVITY.scope(activity.clone(), connection) => {}
        () = wait_until_idle(&activity) => {}
    }
}

/// hyper's own timeout covers only a request's headers, and neither its body nor a response that is not read.
async fn wait_until_idle(activity: &SharedActivity) {
    loop {
        let (Activity { is_busy, last_active }, now) = (*lock(activity), Instant::now());
        let deadline = if is_busy { now } else { last_active } + IDLE_TIMEOUT;
        if deadline <= now {
            return;
        }
        sleep_until(deadline).await;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::sync::Barrier;
    use std::thread;

    use axum::routing::get;

    use super::*;

    #[test]
    fn busy_connection_is_evicted_after_newer_idle_ones() {
        static BARRIER: Barrier = Barrier::new(2);
        let block = || [BARRIER.wait(), BARRIER.wait()];
        let routes = Router::new().route("/", get(async move || drop(run_as_busy(task::spawn_blocking(block)).await)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || runtime.block_on(accept_connections(listener, routes, 2)));

        let mut busy = TcpStream::connect(address).unwrap();
        busy.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
        BARRIER.wait();
        let [mut evicted, _newest] = [(); 2].map(|()| TcpStream::connect(address).unwrap());
        assert_eq!(evicted.read(&mut [0]).unwrap(), 0);
        BARRIER.wait();
        let mut response = String::new();
        busy.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    }
}
