//! Exiting while a background thread still uses a Kafka client.

use std::thread;

use serde_json::json;

use super::Deployment;

/// The race with OpenSSL's exit handler crashed about 1 run in 100 under contention.
#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn check_exits_cleanly_while_a_probe_client_starts() {
    let live = Deployment::new(1);
    live.edges.send([json!({ "src": "a", "dst": "b" })]);
    let sandbox = &live.sandbox;
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..40).for_each(|_| drop(sandbox.succeed("check"))));
        }
    });
}
