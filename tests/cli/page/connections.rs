//! The limit on HTTP connections, and their idle timeout.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use super::{SERVE, Site, finished_run};
use crate::support::wait_until;

/// More than fit under `ulimit -n 1024`.
pub const CONNECTION_COUNT: usize = 1050;

const COMPLETE_REQUEST: &str = "GET /pictures.js HTTP/1.1\r\nHost: localhost\r\n\r\n";

/// What a client sends before it goes idle: nothing, partial headers, a partial body, or a keep-alive request.
const IDLE_PREFIXES: [&str; 4] = [
    "",
    "GET / HTTP/1.1\r\nHost: loc",
    "POST /api/verdicts HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{",
    COMPLETE_REQUEST,
];

/// Opens `count` connections, and sends `prefix` on each.
pub fn open_connections(site: &Site, count: usize, prefix: &str) -> Vec<TcpStream> {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let open_connection = |_| {
        let mut stream = TcpStream::connect(site.0.trim_start_matches("http://")).unwrap();
        stream.write_all(prefix.as_bytes()).unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    };
    (0..count).map(open_connection).collect()
}

/// Discards what has arrived, and returns whether the server has closed the connection.
fn is_closed(mut stream: &TcpStream) -> bool {
    !stream.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// Returns pipelined requests whose responses exceed the socket buffers.
fn build_pipelined_requests() -> String {
    COMPLETE_REQUEST.repeat(1500)
}

#[test]
fn new_request_evicts_idle_connections_instead_of_waiting_for_their_timeout() {
    let sandbox = finished_run();
    for prefix in IDLE_PREFIXES {
        let mut server = sandbox.spawn_after("ulimit -n 1024", SERVE);
        let site = Site::of(&mut server);
        let connections = open_connections(&site, CONNECTION_COUNT, prefix);
        site.get("/api/cases");
        assert!(!connections.iter().all(is_closed), "the response waited for the timeout after {prefix:?}");
    }
}

#[test]
fn connection_limit_follows_a_low_file_descriptor_limit() {
    let sandbox = finished_run();
    let mut server = sandbox.spawn_after("ulimit -n 64", SERVE);
    let site = Site::of(&mut server);
    let connections = open_connections(&site, 100, "");
    site.get("/api/cases");
    assert!(connections.iter().filter(|stream| !is_closed(stream)).count() <= 16);
}

#[test]
fn connections_that_never_read_are_evicted() {
    let sandbox = finished_run();
    let mut server = sandbox.spawn_after("ulimit -n 64", SERVE);
    let site = Site::of(&mut server);
    let connections = open_connections(&site, 70, &build_pipelined_requests());
    site.get("/api/cases");
    assert!(!connections.iter().all(is_closed), "the response waited for the timeout");
}

#[test]
fn idle_connections_time_out() {
    let sandbox = finished_run();
    let mut server = sandbox.spawn(SERVE);
    let site = Site::of(&mut server);
    let connections = IDLE_PREFIXES.map(|prefix| open_connections(&site, 1, prefix).remove(0));
    let unread = open_connections(&site, 1, &build_pipelined_requests()).remove(0);
    wait_until("the idle connections to close", || connections.iter().all(is_closed).then_some(()));
    // Reading would unblock the server, so the closure is detected by writing.
    wait_until("the unread connection to close", || {
        (&unread).write_all(b"\n").err().filter(|error| error.kind() != ErrorKind::WouldBlock)
    });
}
