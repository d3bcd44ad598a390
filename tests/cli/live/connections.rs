//! The service while idle HTTP connections outnumber its file descriptors.

use super::Deployment;
use crate::page::Site;
use crate::page::connections::{CONNECTION_COUNT, open_connections};
use crate::support::assert_says;
use crate::support::traffic::{Payment, payments};

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn service_keeps_scoring_with_more_idle_connections_than_file_descriptors() {
    let deployment = Deployment::new(1);
    let mut service = deployment.sandbox.spawn_after("ulimit -n 1024", "run --out live --window all");
    service.await_readiness("200");
    let _connections = open_connections(&Site::of(&mut service), CONNECTION_COUNT, "");

    deployment.edges.send(payments(300).into_iter().map(Payment::json));
    assert_says(&service.get("/health"), &["200 OK"]);
    service.await_metric("events_total", 300);
    assert_says(&service.signal("TERM").succeed(), &["Events    300"]);
}
