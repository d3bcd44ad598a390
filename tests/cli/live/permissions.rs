//! The permissions of the files in `state/`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::Deployment;
use crate::support::traffic::{Payment, payments};

/// Returns a deployment whose service was killed while its events were only in the journal.
fn create_killed_service() -> Deployment {
    let live = Deployment::new(1);
    live.edges.send(payments(300).into_iter().map(Payment::json));
    let mut service = live.sandbox.spawn_after("umask 022", "run --out live --window all");
    service.await_metric("events_total", 300);
    service.signal("KILL").wait();
    live
}

/// Asserts that `state/` has a file with each of `extensions`, and that all its files have mode 0600.
#[track_caller]
fn assert_state_is_private(live: &Deployment, extensions: &[&str]) {
    let paths = live.sandbox.list("live/state");
    for extension in extensions {
        assert!(paths.iter().any(|path| path.extension().unwrap() == *extension), "no {extension} in {paths:?}");
    }
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{}", path.display());
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn service_creates_private_state_files() {
    assert_state_is_private(&create_killed_service(), &["checkpoint", "journal", "instances"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn forget_creates_private_outbox_files() {
    let live = create_killed_service();
    live.sandbox.spawn_after("umask 022", "forget 1 --out live").succeed();
    assert_state_is_private(&live, &["outbox"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn restart_restricts_world_readable_state_files() {
    let live = create_killed_service();
    for path in live.sandbox.list("live/state") {
        fs::set_permissions(path, Permissions::from_mode(0o644)).unwrap();
    }
    live.catch_up("--window all");
    assert_state_is_private(&live, &["journal"]);
}
