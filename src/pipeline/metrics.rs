//! A run's totals as metrics. They cost nothing unless a recorder is installed, as `serve` does.

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use super::Summary;
use crate::event::{SECOND, Time};

/// A metric's name, its help text and its value.
type Metric = (&'static str, &'static str, fn(&Summary) -> f64);

const COUNTERS: [Metric; 4] = [
    ("edgeprint_events_total", "Events applied to the graph.", |run| run.events as f64),
    ("edgeprint_ticks_total", "Ticks run.", |run| run.stats.ticks as f64),
    ("edgeprint_scores_total", "Rows scored.", |run| run.rows as f64),
    ("edgeprint_alerts_total", "Alerts raised.", |run| run.alerts as f64),
];

const GAUGES: [Metric; 8] = [
    ("edgeprint_nodes", "Live nodes.", |run| run.stats.nodes as f64),
    ("edgeprint_edges", "Live edges.", |run| run.stats.edges as f64),
    ("edgeprint_labels", "Nodes with a label.", |run| run.stats.labels as f64),
    ("edgeprint_labels_unmatched", "Labelled nodes that have never been live.", |run| run.unmatched_labels() as f64),
    ("edgeprint_records_waiting", "Labels and attribute records whose time has not come.", |run| run.waiting as f64),
    ("edgeprint_support_anomalous", "Anomalous nodes in the support set.", |run| run.stats.anomalous_support as f64),
    ("edgeprint_support_normal", "Normal nodes in the support set.", |run| run.stats.normal_support as f64),
    ("edgeprint_event_time_seconds", "The latest row's timestamp.", |run| (run.newest.unwrap_or(0) / SECOND) as f64),
];

/// Gauges that are set where their values are known.
const OTHER_GAUGES: [(&str, &str); 4] = [
    ("edgeprint_lag_records", "Offsets whose results are not committed yet, by topic."),
    (LATENCY, "From the sending of the latest commit's earliest event to that commit."),
    ("edgeprint_checkpoint_time_seconds", "When the latest checkpoint was made."),
    ("edgeprint_memory_bytes", "Resident memory."),
];

const LATENCY: &str = "edgeprint_latency_seconds";
const LATENCY_HISTOGRAM: &str = "edgeprint_commit_latency_seconds";
const SUPPRESSED: &str = "edgeprint_suppressed_total";
const REJECTED: &str = "edgeprint_rejected_total";

/// Gives each metric its help text.
pub fn describe() {
    COUNTERS.into_iter().for_each(|(name, help, _)| describe_counter!(name, help));
    GAUGES.into_iter().for_each(|(name, help, _)| describe_gauge!(name, help));
    OTHER_GAUGES.into_iter().for_each(|(name, help)| describe_gauge!(name, help));
    describe_counter!("edgeprint_replayed_total", "Events left out because the replay in --from had counted them.");
    describe_counter!(SUPPRESSED, "Scores that were high enough and raised no alert, by cause.");
    describe_counter!(REJECTED, "Records rejected, by cause.");
    describe_histogram!(LATENCY_HISTOGRAM, "From the sending of each commit's earliest event to that commit.");
    // Exports empty buckets from the start, so that `rate` counts the first commit.
    let _ = histogram!(LATENCY_HISTOGRAM);
}

/// Records the time from the sending of a commit's earliest event to that commit.
pub fn record_commit_latency(latency: Time) {
    let seconds = latency as f64 / SECOND as f64;
    gauge!(LATENCY).set(seconds);
    // A producer's clock may be ahead, and Prometheus reads a decrease of `_sum` as a counter reset.
    histogram!(LATENCY_HISTOGRAM).record(seconds.max(0.0));
}

pub fn publish(summary: &Summary) {
    COUNTERS.into_iter().for_each(|(name, _, value)| counter!(name).absolute(value(summary) as u64));
    GAUGES.into_iter().for_each(|(name, _, value)| gauge!(name).set(value(summary)));
    for (cause, count) in summary.suppressed.by_cause() {
        counter!(SUPPRESSED, "cause" => cause).absolute(count as u64);
    }
    for (flaw, rejected) in &summary.rejections {
        counter!(REJECTED, "cause" => flaw.name()).absolute(rejected.count as u64);
    }
}
