//! A property test: a log with reversals leaves what the same log would if its payments had been net of them.

use std::collections::BTreeMap;

use compact_str::{CompactString, format_compact};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::intake::Step;
use super::{Intake, Settings};
use crate::alert::Transaction;
use crate::engine::{self, Batch, Loading, Scorer, Tracker};
use crate::event::{Attributes, Event, SECOND, Tick, Time};
use crate::graph::Graph;
use crate::party::Party;
use crate::store;

const WINDOW: Time = 150 * SECOND;
const PAYMENTS: usize = 500;
/// The state is checked after each stretch of this many records.
const STRETCH: usize = 100;

fn key(kind: &str, count: f64, rng: &mut Random) -> CompactString {
    Party { kind, id: &format_compact!("{}", (rng.random::<f64>().powi(3) * count) as u32) }.key()
}

/// Payments that may be late, declined or alike in all but their ids. A third are reversed, before or after they come.
fn random_log(rng: &mut Random) -> Vec<Transaction> {
    let (count, mut log) = (rng.random_range(3.0..200.0), BTreeMap::new());
    let time_at = |place: usize| (100 + place as Time / 4 * 4) * SECOND;
    for place in 0..PAYMENTS {
        let things = ["card", "device"].map(|kind| if rng.random() { key(kind, count, rng) } else { "".into() });
        let payment = Transaction {
            id: format_compact!("p{place}"),
            time: time_at(place) - if rng.random_bool(0.2) { rng.random_range(0..100) * SECOND } else { 0 },
            src: key("customer", count, rng),
            dst: key(if rng.random() { "customer" } else { "merchant" }, count, rng),
            amount: [0.0, 8.0, 8.0, -8.0, 1e12, rng.random_range(1..400).into()][rng.random_range(0..6)],
            is_declined: rng.random_bool(0.05),
            reverses: "".into(),
            shared: things.concat().into(),
        };
        for turn in 0..[0, 0, 0, 0, 1, 3][rng.random_range(0..6)] {
            let at = place.saturating_add_signed(rng.random_range(-40..200_i32) as isize).min(PAYMENTS - 1);
            let (id, reverses) = (format_compact!("r{place}-{turn}"), &payment.id);
            let amount = [0.0, payment.amount, payment.amount / 4.0, -3.0][rng.random_range(0..4)];
            let is_declined = rng.random_bool(0.05);
            let reversal = Event { id: &id, time: time_at(at), amount, is_declined, reverses, ..Event::default() };
            log.insert((at, log.len()), reversal.into());
        }
        log.insert((place, log.len()), payment);
    }
    log.into_values().collect()
}

/// One tick of the payments, each less what has been taken back of it, and without those that are left with nothing.
fn net(log: &[Transaction]) -> Tick {
    let mut tick = Tick::default();
    for payment in log.iter().filter(|record| record.reverses.is_empty()) {
        let reversals = log.iter().filter(|it| it.reverses == payment.id && !it.is_declined && !payment.is_declined);
        let take_back =
            |left: f64, it: &Transaction| Some(left - it.amount.abs()).filter(|&rest| rest > 0.0 && rest < left);
        let left = reversals.into_iter().try_fold(payment.amount.abs(), take_back);
        tick.events.extend(left.map(|left| Event { amount: left.copysign(payment.amount), ..payment.event() }));
    }
    tick
}

/// Each live node's neighbours, and every number that the graph keeps of it.
fn describe(graph: &Graph) -> BTreeMap<(&str, Vec<&str>), Vec<f64>> {
    let describe = |node| {
        let vertex = graph.vertex(node);
        let mut peers: Vec<_> = vertex.links().iter().map(|link| graph.name(link.peer)).collect();
        peers.sort_unstable();
        let flows = graph.flows(node).iter().flat_map(|flow| {
            let (mean, deviation) = flow.log_size();
            [flow.count.into(), flow.total, flow.span() as f64, flow.mean_sign(), mean, deviation]
        });
        let counts = [vertex.triangles as u32, vertex.payers, vertex.payees, vertex.things].map(f64::from);
        ((graph.name(node), peers), flows.chain(counts).collect())
    };
    graph.nodes().map(describe).collect()
}

fn totals(graph: &Graph) -> [usize; 5] {
    let members = graph.kinds().all().map(|kind| graph.members(kind, |_| true).len()).sum();
    let [triangles, events] = [graph.triangle_count(), graph.totals().live_events].map(|count| count as usize);
    [graph.node_count(), members, graph.edge_count(), triangles, events]
}

fn final_values(tracker: &mut Tracker, settings: &engine::Settings) -> BTreeMap<String, Vec<f64>> {
    let (mut scorer, mut values) = (Scorer::new(settings).unwrap(), BTreeMap::new());
    for scores in tracker.finish().map(|batch| scorer.score(batch).unwrap().scores) {
        let rows = (0..).map(|row| scores.values.iter().map(|column| column[row]).collect());
        values.extend(scores.node.iter().map(String::from).zip(rows));
    }
    values
}

#[track_caller]
fn assert_close<K: Ord + std::fmt::Debug>(ours: BTreeMap<K, Vec<f64>>, theirs: BTreeMap<K, Vec<f64>>, seed: u64) {
    assert!(!ours.is_empty() && ours.keys().eq(theirs.keys()), "seed {seed}");
    for ((node, ours), theirs) in ours.iter().zip(theirs.values()) {
        let is_close = ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= 1e-5 + 1e-9 * b.abs());
        assert!(is_close, "seed {seed}, {node:?}: {ours:?} and {theirs:?}");
    }
}

fn restored(mut tracker: Tracker, settings: &engine::Settings) -> Tracker {
    let mut loading = Loading::new(settings);
    let rest = tracker.end_snapshot(|slice| loading.load_slice(&slice).unwrap());
    loading.finish(&rest).unwrap()
}

#[test]
fn reversals_leave_the_graph_of_the_net_payments() {
    for seed in 0..24 {
        let (rng, window) = (&mut Random::seed_from_u64(seed), (seed % 3 > 0).then_some(WINDOW));
        let shared = vec!["card".into(), "device".into()];
        let settings = engine::Settings { window, shared, is_reversible: true, ..Default::default() };
        let mut intake = Intake::new(&Settings { window, tick_events: rng.random_range(1..60), ..Settings::default() });
        // Behaviour is scaled by what the past was, so the final values can be compared only under attributes.
        let describe_one =
            |_| Attributes { node: key("customer", 30.0, rng), features: vec![rng.random(), rng.random()] };
        let attributes: Vec<_> = (0..10 * (seed % 2)).map(describe_one).collect();
        let (mut tracker, mut seen) = (Tracker::new(&settings), Vec::new());
        tracker.apply(&Tick { attributes: attributes.clone(), ..Tick::default() });

        for (number, stretch) in random_log(rng).chunks(STRETCH).enumerate() {
            // This is never reversed, so both windows end at its time.
            let time = stretch.iter().map(|record| record.time).max().unwrap();
            let last = Event { src: "a", dst: "b", id: &format!("last{number}"), time, ..Event::default() }.into();
            let start = seen.len();
            seen.extend(stretch.iter().cloned().chain([last]));
            let mut ticks: Vec<_> =
                seen[start..].iter().filter_map(|it| intake.admit(it.event(), true).unwrap()).collect();
            ticks.extend(intake.take(Step::Close(Time::MIN)));
            ticks.iter().for_each(|tick| tracker.advance(tick, &mut Batch::default()));
            if number == 2 {
                (intake, tracker) = (store::decode(&store::encode(&intake)).unwrap(), restored(tracker, &settings));
            }

            let mut scratch = Tracker::new(&settings);
            scratch.apply(&Tick { attributes: attributes.clone(), ..net(&seen) });
            assert_eq!(totals(tracker.graph()), totals(scratch.graph()), "seed {seed}");
            assert_close(describe(tracker.graph()), describe(scratch.graph()), seed);
            if !attributes.is_empty() {
                assert_close(final_values(&mut tracker, &settings), final_values(&mut scratch, &settings), seed);
            }
        }
    }
}
