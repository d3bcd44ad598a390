//! At the default tolerance, the ranks of a tick's rows are close to the exact ones.

use std::collections::HashMap;

use edgeprint::engine::{Batch, Scorer, Settings, Tracker, VALUE_NAMES};
use edgeprint::event::{DAY, Event, Events, SECOND, Time};
use edgeprint::source::{self, Input, Log};

use super::{path, shuffled};
use crate::support::traffic::payments;

/// The ticks at which ranks are compared.
const CHECKS: usize = 10;

fn assert_ranks_are_close(name: &str, input: Input, window: Option<Time>) {
    let ticks: Vec<_> = input.into_ticks(&source::Settings { window, ..Default::default() }).collect();
    let settings = Settings { window, ..Settings::default() };
    let (mut running, mut exact) = (Tracker::new(&settings), Tracker::new(&settings));
    let (mut scorer, mut errors) = (Scorer::new(&settings).unwrap(), [const { Vec::new() }; 5]);
    for (left, tick) in (0..ticks.len()).rev().zip(&ticks) {
        let mut batch = Batch::default();
        running.advance(tick, &mut batch);
        exact.apply(tick);
        if left % ticks.len().div_ceil(CHECKS) > 0 {
            continue;
        }
        let rows = scorer.score(batch).unwrap().scores;
        let places: HashMap<_, _> = rows.node.iter().zip(0..).collect();
        for all in exact.finish().map(|batch| scorer.score(batch).unwrap().scores) {
            for (row, &place) in all.node.iter().enumerate().filter_map(|(row, node)| Some((row, places.get(node)?))) {
                for (column, errors) in errors.iter_mut().enumerate() {
                    errors.push(100.0 * (rows.ranks[column][place] - all.ranks[column][row]).abs());
                }
            }
        }
    }
    for (column, mut errors) in VALUE_NAMES.into_iter().zip(errors) {
        errors.sort_by(f32::total_cmp);
        let (mean, tail) = (errors.iter().sum::<f32>() / errors.len() as f32, errors[errors.len() * 99 / 100]);
        println!("{name}, {column}: {mean:.2} points on average, {tail:.1} at the 99th percentile");
        assert!(mean <= 1.0 && tail <= 5.0);
    }
}

#[test]
fn on_a_stream_with_hubs() {
    let mut events = Events::default();
    for payment in payments(200_000) {
        let (src, dst, time) = (payment.src.to_string(), payment.dst.to_string(), payment.time * SECOND);
        events.push(Event { src: &src, dst: &dst, id: "", time, amount: payment.amount(), ..Event::default() });
    }
    for (name, window) in [("hubs", None), ("hubs in a window", Some(5 * DAY))] {
        assert_ranks_are_close(name, Input::from_events([events.clone()], Vec::new()), window);
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn on_real_logs() {
    for name in ["amlsim_cycle", "bitcoin_otc", "eth_phishing"] {
        let edges = [path("logs").join(name).join("edges.parquet")];
        assert_ranks_are_close(name, Input::read(&edges, None, None, &Default::default()).unwrap(), None);
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn on_real_graphs() {
    for name in ["amazon", "reddit"] {
        let graph = path("graphs").join(name);
        let (edges, nodes) = ([graph.join("edges.parquet")], graph.join("nodes.parquet"));
        let input = Input::read(&edges, Some(&nodes), None, &Default::default()).unwrap();
        assert_ranks_are_close(name, Input { log: Log::new([shuffled(&graph, 100)]), ..input }, None);
    }
}
