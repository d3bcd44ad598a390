//! A property test: [`MergeOrder`] against a simulated broker, with seeded orders of arrival.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::monitor::PROBE_INTERVAL;
use super::ordering::{GRACE_PERIOD, MergeOrder, PartitionStatus};
use crate::event::{HOUR, SECOND, Time};

const ROUND_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
struct SimulatedPartition {
    /// When each message reaches the broker, and its event time.
    messages: Vec<(Duration, Time)>,
    /// How long after that the consumer has it. Meanwhile the consumer's end-of-partition flag is stale.
    fetch_delay: Duration,
    released_count: usize,
}

impl SimulatedPartition {
    fn count_arrived(&self, elapsed: Duration) -> usize {
        self.messages.partition_point(|&(arrival, _)| arrival <= elapsed)
    }

    fn report_status(&self, order: &mut MergeOrder, index: usize, elapsed: Duration) {
        let fetched_count = self.count_arrived(elapsed.saturating_sub(self.fetch_delay));
        let status = match self.messages[..fetched_count].get(self.released_count) {
            Some(&(_, time)) => PartitionStatus::Buffered { time, offset: self.released_count as i64 },
            None => PartitionStatus::Drained,
        };
        order.update_partition(index, status, fetched_count as i64);
    }
}

/// Returns the time of each event in the order of release, with how long after its arrival that was.
fn simulate_merge(mut partitions: Vec<SimulatedPartition>, window: Time) -> Vec<(Time, Duration)> {
    let (start, event_count) = (Instant::now(), partitions.iter().map(|it| it.messages.len()).sum());
    let (mut order, mut released) = (MergeOrder::new(Some(window), start), Vec::new());
    let (mut elapsed, mut next_probe, mut max_event_time) = (Duration::ZERO, Duration::ZERO, Time::MIN);
    while released.len() < event_count {
        assert!(elapsed < Duration::from_secs(600), "the merge has stalled");
        order.begin_round(start + elapsed, partitions.len(), max_event_time, Some(start));
        if elapsed >= next_probe {
            order
                .observe_probe(start + elapsed, partitions.iter().map(|it| it.count_arrived(elapsed) as i64).collect());
            next_probe += PROBE_INTERVAL;
        }
        for (index, partition) in partitions.iter().enumerate() {
            partition.report_status(&mut order, index, elapsed);
        }
        while let Some(index) = order.release_next() {
            let partition = &mut partitions[index];
            let (arrival, time) = partition.messages[partition.released_count];
            released.push((time, elapsed - arrival));
            max_event_time = max_event_time.max(time);
            partition.released_count += 1;
            partition.report_status(&mut order, index, elapsed);
        }
        elapsed += ROUND_INTERVAL;
    }
    released
}

/// Returns `partition_count` partitions with one event every 100 ms for a minute, in all but the last.
fn generate_steady_traffic(partition_count: usize, time_step: Time) -> Vec<SimulatedPartition> {
    let mut partitions = Vec::from_iter((0..partition_count).map(|_| SimulatedPartition::default()));
    for step in 1..=600 {
        let message = (Duration::from_millis(100 * step), step as Time * time_step);
        partitions[step as usize % (partition_count - 1)].messages.push(message);
    }
    partitions
}

/// Returns bursts of ordered events over uneven partitions, whose batches are each delayed by up to the grace period.
fn generate_bursts(rng: &mut Random, window: Time) -> Vec<SimulatedPartition> {
    let mut partitions = Vec::from_iter((0..rng.random_range(2..12)).map(|_| SimulatedPartition {
        fetch_delay: Duration::from_millis([0, 30, 8000][rng.random_range(0..3)]),
        ..SimulatedPartition::default()
    }));
    let (mut sent, mut time, mut delays) = (Duration::from_secs(1), 0, vec![Duration::ZERO; partitions.len()]);
    let (max_gap, skew) = (window / [1, 20, 300][rng.random_range(0..3)], rng.random_range(1..4));
    for _ in 0..1500 {
        if rng.random_ratio(1, 400) {
            sent += Duration::from_millis(rng.random_range(0..10_000));
        }
        let index = (rng.random::<f64>().powi(skew) * partitions.len() as f64) as usize;
        if partitions[index].messages.is_empty() || rng.random_ratio(1, 100) {
            delays[index] = GRACE_PERIOD.mul_f64([0.0, 1.0, rng.random()][rng.random_range(0..3)]);
        }
        let previous_arrival = partitions[index].messages.last().map_or(sent, |&(arrival, _)| arrival);
        time += rng.random_range(0..=max_gap);
        partitions[index].messages.push((previous_arrival.max(sent + delays[index]), time));
    }
    partitions
}

#[test]
fn skew_within_the_grace_period_reorders_events_by_at_most_a_quarter_window() {
    for seed in 0..200 {
        let (rng, window) = (&mut Random::seed_from_u64(seed), HOUR);
        let mut max_event_time = 0;
        for (time, _) in simulate_merge(generate_bursts(rng, window), window) {
            assert!(time >= max_event_time - window / 4, "seed {seed}: {time} follows {max_event_time}");
            max_event_time = max_event_time.max(time);
        }
    }
}

#[test]
fn steady_traffic_does_not_wait_for_an_idle_partition() {
    let released = simulate_merge(generate_steady_traffic(3, SECOND / 10), HOUR);
    let max_delay = released[100..].iter().map(|&(_, delay)| delay).max();
    assert!(max_delay <= Some(Duration::from_millis(30)), "{max_delay:?}");
}

#[test]
fn sustained_burst_beside_an_idle_partition_has_a_constant_delay() {
    let released = simulate_merge(generate_steady_traffic(3, HOUR / 3), HOUR);
    let max_delay = released.iter().map(|&(_, delay)| delay).max();
    assert!(max_delay <= Some(GRACE_PERIOD + 2 * PROBE_INTERVAL), "{max_delay:?}");
}
