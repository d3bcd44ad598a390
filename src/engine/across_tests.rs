//! A cluster gives what one process does.

use std::collections::BTreeMap;

use super::*;
use crate::cluster::on_threads;
use crate::event::{Amendment, Event, Label, Payment, Tick};
use crate::forgotten::Forgotten;
use crate::graph::oracle::{WINDOW, random_ticks};
use crate::party::Party;

/// Each node's values and whether it has a label, and the size of the state.
type Outcome = (BTreeMap<String, ([f64; 5], bool)>, Stats);

/// Two hubs, which are likely to be neighbours, and a node with few.
const ERASED: [&str; 3] = ["n1", "n2", "n11"];

/// Random ticks with labels, and for odd seeds with kinds, devices and reversals too.
fn ticks(seed: u64) -> Vec<Tick> {
    let mut ticks = random_ticks(seed, seed as usize % 3);
    ticks[4].labels.extend(["n0", "n1", "n7", "n30"].map(|node| Label { node: node.into(), anomalous: node != "n1" }));
    for tick in ticks.iter_mut().filter(|_| seed % 2 == 1) {
        for (index, event) in std::mem::take(&mut tick.events).iter().enumerate() {
            let shop = Party { kind: "shop", id: event.dst }.key();
            let device = Party { kind: "device", id: &event.src[..2] }.key();
            let event = Event { dst: if index % 3 == 0 { &shop } else { event.dst }, shared: &device, ..event };
            tick.events.push(event);
            let (payment, rest) = (Payment::from(event), (index % 2 == 0).then_some(event.amount / 2.0));
            tick.amendments.extend((index % 7 == 0).then(|| Amendment { id: "r".into(), payment, rest }));
        }
    }
    ticks
}

fn settings(seed: u64, tolerance: f64) -> Settings {
    let shared = if seed % 2 == 1 { vec!["device".into()] } else { Vec::new() };
    Settings {
        window: (!seed.is_multiple_of(4)).then_some(WINDOW),
        tolerance,
        shared,
        is_reversible: true,
        ..Settings::default()
    }
}

/// What `lead` gives on the first of so many processes.
fn on<T: Send>(processes: usize, settings: &Settings, lead: impl Fn(&Settings) -> T + Sync) -> T {
    let work = |peers: Peers| {
        let settings = Settings { peers: peers.clone(), ..settings.clone() };
        let outcome = if peers.is_first() { Some(lead(&settings)) } else { None };
        if peers.is_first() {
            Tracker::dismiss(&peers)
        } else {
            Tracker::follow(&settings)
        }
        outcome
    };
    on_threads(processes, work).unwrap()
}

fn add_rows(rows: &mut BTreeMap<String, ([f64; 5], bool)>, scores: &Scores) {
    for (row, node) in scores.node.iter().enumerate() {
        let values = scores.values.each_ref().map(|column| column[row]);
        assert!(rows.insert(format!("{} {node}", scores.tick[row]), (values, scores.labelled[row])).is_none());
    }
}

/// The final rows after `ticks`, and with `in_ticks` the rows that their records caused.
fn outcome(mut tracker: Tracker, settings: &Settings, ticks: &[Tick], in_ticks: bool) -> Outcome {
    let (mut scorer, mut rows) = (Scorer::new(settings).unwrap(), BTreeMap::new());
    for tick in ticks {
        let (mut batch, mut own) = (Batch::default(), BTreeMap::new());
        tracker.advance(tick, &mut batch);
        let scores = scorer.score(batch).unwrap().scores;
        add_rows(&mut own, &scores);
        let named = scores.node.iter().zip(&scores.cause).filter(|&(_, &cause)| in_ticks && cause == Cause::Event);
        rows.extend(named.filter_map(|(node, _)| own.remove_entry(&format!("{} {node}", scores.tick[0]))));
    }
    let (stats, mut last) = (tracker.stats(), BTreeMap::new());
    tracker.finish().for_each(|batch| add_rows(&mut last, &scorer.score(batch).unwrap().scores));
    rows.extend(last.into_iter().map(|(name, row)| (format!("final {name}"), row)));
    (rows, stats)
}

#[track_caller]
fn assert_alike((found, found_stats): &Outcome, (expected, stats): &Outcome, case: &str) {
    assert!(found.keys().eq(expected.keys()) && found_stats == stats, "{case}: {found_stats:?}, not {stats:?}");
    for ((name, (found, is_labelled)), (expected, was_labelled)) in found.iter().zip(expected.values()) {
        let is_near = found.iter().zip(expected).all(|(found, it)| (found - it).abs() <= 1e-6 * it.abs().max(1.0));
        let is_same = is_near && found[3..] == expected[3..] && is_labelled == was_labelled;
        assert!(is_same, "{case}, {name:?}: {found:?}, not {expected:?}");
    }
}

#[test]
fn any_number_of_processes_gives_the_values_of_one() {
    for seed in 0..12 {
        let (ticks, is_exact) = (ticks(seed), seed < 8);
        let settings = settings(seed, if is_exact { 0.0 } else { 0.03 });
        let run = |count| on(count, &settings, |settings| outcome(Tracker::new(settings), settings, &ticks, is_exact));
        assert_alike(&run(2 + seed as usize % 3), &run(1), &format!("seed {seed}"));
    }
}

/// Ticks of one event, in most of which some process has no row, or some kind none.
fn trickle(seed: u64) -> Vec<Tick> {
    let (mut ticks, rest) = (ticks(seed), 6..12);
    let single = |event| Tick { events: [event].into_iter().collect(), ..Tick::default() };
    let singles: Vec<_> = ticks[rest.clone()].iter().flat_map(|tick| tick.events.iter().map(single)).collect();
    ticks.splice(rest.start.., singles);
    ticks
}

#[test]
fn a_follower_scores_its_rows_as_the_first_process_would() {
    let wide = [0, 1].map(|seed| (seed, Detector::Wide, ticks(seed)));
    let refi = [(3, ticks(3)), (0, trickle(0)), (3, trickle(3))].map(|(seed, ticks)| (seed, Detector::Refi, ticks));
    for (seed, detector, ticks) in wide.into_iter().chain(refi) {
        let settings = Settings { detector, ..settings(seed, 0.03) };
        let run = |is_left_to_first: bool| {
            on(3, &settings, |settings| {
                let (mut tracker, mut batch) = (Tracker::new(settings), Batch::default());
                ticks.iter().for_each(|tick| tracker.advance(tick, &mut batch));
                let given = batch.segments.iter().flat_map(|segment| &segment.assessed);
                assert!(given.map(|(_, given)| given.scores.len()).sum::<usize>() > batch.len() / 3);
                batch.segments.iter_mut().filter(|_| is_left_to_first).for_each(|segment| segment.assessed.clear());
                Scorer::new(settings).unwrap().score(batch).unwrap()
            })
        };
        assert!(run(false) == run(true), "seed {seed}");
    }
}

#[test]
fn a_change_of_support_is_recorded_even_if_the_tick_that_first_reads_it_has_no_rows() {
    let settings = settings(0, 0.03);
    let support = on(2, &settings, |settings| {
        let (mut tracker, mut batch, ticks) = (Tracker::new(settings), Batch::default(), ticks(0));
        ticks[..5].iter().for_each(|tick| tracker.apply(tick));
        let mut scorer = Scorer::new(settings).unwrap();
        tracker.advance(&Tick::default(), &mut batch);
        assert!(batch.is_empty() && scorer.score(std::mem::take(&mut batch)).unwrap().support.is_empty());
        tracker.advance(&trickle(0)[6], &mut batch);
        scorer.score(batch).unwrap().support
    });
    assert!(support.iter().any(|change| change.node == "n0" && change.is_added), "{support:?}");
}

#[test]
fn a_snapshot_opens_on_another_number_of_processes_and_so_does_one_with_erasures() {
    for (seed, [before, after]) in
        [[2, 3], [3, 1], [1, 2], [4, 2], [2, 2], [3, 2], [2, 1], [4, 3]].into_iter().enumerate()
    {
        let (ticks, settings) = (ticks(seed as u64), settings(seed as u64, 0.03));
        let erases = seed >= 4;
        let run = |[before, after]: [usize; 2]| {
            let (slices, rest) = on(before, &settings, |settings| {
                let (mut tracker, mut slices) = (Tracker::new(settings), Vec::new());
                for (index, tick) in ticks[..20].iter().enumerate() {
                    tracker.advance(tick, &mut Batch::default());
                    slices.extend((index % 5 == 2 && !erases).then(|| tracker.next_slice()).flatten());
                }
                if erases {
                    tracker.erase(&Forgotten::of(&ERASED));
                }
                let rest = tracker.end_snapshot(|slice| slices.push(slice));
                (slices, rest)
            });
            on(after, &settings, |settings| {
                let mut loading = Loading::new(settings);
                slices.iter().for_each(|slice| loading.load_slice(slice).unwrap());
                outcome(loading.finish(&rest).unwrap(), settings, &ticks[20..], false)
            })
        };
        assert_alike(&run([before, after]), &run([1, 1]), &format!("{before} then {after}"));
    }
}
