//! DECLARE in the service.

use super::Deployment;
use crate::support::traffic::{Payment, payments};
use crate::support::{column, wait_until};

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_model_trained_beside_the_service_comes_back_from_the_journal_and_from_a_checkpoint() {
    let (live, log) = (Deployment::new(2), payments(1800));
    let (options, mut sent) = ("--window all --detector declare --epochs 20", 0);
    let mut send = |service: &mut crate::support::Process, count: usize| {
        live.edges.send(log[sent..sent + count].iter().copied().map(Payment::json));
        sent += count;
        service.await_metric("events_total", sent);
    };
    let mut service = live.start(options);
    send(&mut service, 1200);
    wait_until("a model", || service.output().contains("changing to a new model").then_some(()));
    send(&mut service, 200);
    drop(service);

    for _from in ["the journal", "the checkpoint"] {
        let mut service = live.start(options);
        send(&mut service, 200);
        assert!(!service.signal("TERM").succeed().contains("training a model"));
    }
    let mut kinds = column(&live.sandbox.table("live/scores"), "score_kind");
    kinds.dedup();
    assert_eq!(kinds, ["outlier", "declare"]);
    assert_eq!(live.sandbox.table("live/events").len(), log.len());
    live.assert_topics_match_tables();
}
