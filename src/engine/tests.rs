//! What holds of the engine's results, whatever the traffic.

use std::collections::BTreeMap;

use super::*;
use crate::eval::generate::Traffic;
use crate::event::{Event, Events, Label, Tick, Timed};
use crate::source::{self, Input};

/// Generated payments with labels that come in mid-stream, cut into ticks of half a day.
fn traffic(seed: u64) -> (Traffic, Vec<Tick>) {
    let traffic = Traffic::new(20_000, seed).unwrap();
    let labels = traffic.labels(10, 10).into_iter().map(|(time, record)| Timed { time: Some(time), record }).collect();
    let cutting = source::Settings { tick_span: Some(DAY / 2), ..Default::default() };
    let ticks = Input::from_events(traffic.blocks(), labels).into_ticks(&cutting).collect();
    (traffic, ticks)
}

fn windowed(detector: Detector) -> Settings {
    Settings { window: Some(10 * DAY), detector, ..Settings::default() }
}

/// The results of `ticks`, scored `group` ticks at a time.
fn run(settings: &Settings, ticks: &[Tick], group: usize) -> Vec<Results> {
    let (mut tracker, mut scorer) = (Tracker::new(settings), Scorer::new(settings).unwrap());
    let score = |ticks: &[Tick]| {
        let mut batch = Batch::default();
        ticks.iter().for_each(|tick| tracker.advance(tick, &mut batch));
        scorer.score(batch).unwrap()
    };
    ticks.chunks(group).map(score).collect()
}

fn scores(results: &[Results]) -> Vec<f32> {
    results.iter().flat_map(|results| results.scores.score.clone()).collect()
}

fn final_scores(tracker: &mut Tracker, scorer: &mut Scorer) -> BTreeMap<String, f32> {
    let batches = tracker.finish().map(|batch| scorer.score(batch).unwrap().scores);
    batches.flat_map(|scores| scores.node.iter().map(String::from).zip(scores.score).collect::<Vec<_>>()).collect()
}

fn rewrite(ticks: &[Tick], name: impl Fn(&str) -> String, amount: impl Fn(f64) -> f64) -> Vec<Tick> {
    let rewrite = |tick: &Tick| {
        let mut events = Events::default();
        for event in tick.events.iter() {
            events.push(Event { src: &name(event.src), dst: &name(event.dst), amount: amount(event.amount), ..event });
        }
        let labels = tick.labels.iter().map(|label| Label { node: name(&label.node).into(), ..*label }).collect();
        Tick { events, labels, ..Tick::default() }
    };
    ticks.iter().map(rewrite).collect()
}

#[test]
fn how_ticks_are_batched_changes_nothing() {
    let (_, ticks) = traffic(1);
    for settings in [Detector::Wide, Detector::Refi].map(windowed) {
        let (apart, together) = (run(&settings, &ticks, 1), run(&settings, &ticks, ticks.len()));
        assert_eq!(scores(&apart), scores(&together));
        let alerts: Vec<_> = apart.into_iter().flat_map(|results| results.alerts).collect();
        assert!(!alerts.is_empty());
        assert_eq!(alerts, together[0].alerts);
    }
}

#[test]
fn neither_names_nor_the_unit_of_money_matter() {
    let (ticks, settings) = (traffic(2).1, windowed(Detector::Wide));
    let plain = scores(&run(&settings, &ticks, 8));
    let renamed =
        rewrite(&ticks, |name| name.chars().rev().chain("-of-some-length".chars()).collect(), |amount| amount);
    assert_eq!(scores(&run(&settings, &renamed, 8)), plain);
    let in_cents = scores(&run(&settings, &rewrite(&ticks, str::to_owned, |amount| amount * 100.0), 8));
    assert_eq!(in_cents.len(), plain.len());
    let moved = plain.iter().zip(&in_cents).filter(|(a, b)| (*a - *b).abs() > 1e-3).count();
    assert!(moved * 100 < plain.len(), "{moved} of {} scores moved", plain.len());
}

#[test]
fn a_label_counts_in_its_own_tick_and_moves_other_scores_little() {
    let (traffic, ticks) = traffic(3);
    let settings = Settings::default();
    let (mut tracker, mut scorer) = (Tracker::new(&settings), Scorer::new(&settings).unwrap());
    ticks.iter().for_each(|tick| tracker.apply(tick));
    let before = final_scores(&mut tracker, &mut scorer);
    assert_eq!(final_scores(&mut tracker, &mut scorer), before);

    let node = traffic.planted().last().unwrap().node;
    let (labels, mut batch) = (vec![Label { node: node.clone(), anomalous: true }], Batch::default());
    tracker.advance(&Tick { labels, ..Tick::default() }, &mut batch);
    let rows = scorer.score(batch).unwrap().scores;
    assert_eq!((rows.node.get(0), rows.labelled[0]), (node.as_str(), true));
    let after = final_scores(&mut tracker, &mut scorer);
    let shift = before.values().zip(after.values()).map(|(a, b)| (a - b).abs()).sum::<f32>() / before.len() as f32;
    assert!(0.0 < shift && shift < 0.02, "scores moved by {shift} on average");
}

#[test]
fn a_label_weeks_after_its_node_left_teaches_what_it_looked_like_until_the_horizon() {
    let (traffic, mut ticks) = traffic(4);
    let start = traffic.blocks().next().unwrap().times()[0];
    // Accounts that do the same unusual thing: enough on the first day to outweigh the outlier score, and one on the last.
    let early: Vec<_> = (0..6).map(|number| format!("early {number}")).collect();
    for (name, tick) in early.iter().map(|name| (name.as_str(), 1)).chain([("late", ticks.len() - 1)]) {
        let time = ticks[tick].events.times()[0];
        for payee in (0..40).map(|number| format!("{name} {number}")) {
            ticks[tick].events.push(Event {
                src: name,
                dst: &payee,
                id: "",
                time,
                amount: 9_999.0,
                ..Event::default()
            });
        }
    }
    ticks.iter_mut().for_each(|tick| tick.labels.clear());
    ticks.last_mut().unwrap().labels.extend(early.iter().map(|name| Label { node: name.into(), anomalous: true }));
    assert!(ticks.last().unwrap().events.times()[0] - start > 28 * DAY);

    for (label_horizon, is_taught) in [(90 * DAY, true), (7 * DAY, false)] {
        let settings = Settings { window: Some(3 * DAY), label_horizon, ..Settings::default() };
        let (mut tracker, mut scorer) = (Tracker::new(&settings), Scorer::new(&settings).unwrap());
        ticks.iter().for_each(|tick| tracker.advance(tick, &mut Batch::default()));
        assert_eq!(
            (tracker.graph().find(&early[0]), tracker.stats().anomalous_support),
            (None, early.len() * usize::from(is_taught))
        );
        let scores = final_scores(&mut tracker, &mut scorer);
        let higher = scores.values().filter(|&&score| score > scores["late"]).count();
        assert!(!is_taught || higher == 0, "{higher} nodes score above the look-alike");
    }
}

#[test]
fn a_snapshot_taken_while_ticks_run_leads_to_the_same_final_rows() {
    use crate::graph::oracle::{WINDOW, random_ticks};
    for seed in 0..12 {
        let mut ticks = random_ticks(seed, seed as usize % 3);
        ticks[4].labels.extend(["n0", "n1", "n7"].map(|node| Label { node: node.into(), anomalous: node != "n1" }));
        let settings = Settings { window: (seed % 4 > 0).then_some(WINDOW), ..Settings::default() };
        let (mut straight, mut loading) = (Tracker::new(&settings), Loading::new(&settings));
        for (index, tick) in ticks[..20].iter().enumerate() {
            straight.advance(tick, &mut Batch::default());
            if index >= 2 && index % 5 == 2 {
                straight.next_slice().iter().for_each(|slice| loading.load_slice(slice).unwrap());
            }
        }
        let rest = straight.end_snapshot(|slice| loading.load_slice(&slice).unwrap());
        let [straight, resumed] = [straight, loading.finish(&rest).unwrap()].map(|mut tracker| {
            ticks[20..].iter().for_each(|tick| tracker.advance(tick, &mut Batch::default()));
            let (stats, mut scorer) = (tracker.stats(), Scorer::new(&settings).unwrap());
            let rows = tracker.finish().map(|batch| scorer.score(batch).unwrap().scores).next().unwrap_or_default();
            (
                stats,
                rows.node,
                rows.event_id,
                rows.labelled,
                rows.values.map(|column| column.iter().map(|value| format!("{value:.5e}")).collect::<Vec<_>>()),
            )
        });
        assert_eq!(straight, resumed, "seed {seed}");
    }
}

#[test]
fn a_gpu_gives_the_scores_of_the_cpu_and_loses_none_when_it_fails() {
    use crate::score::refi::Precision;
    use crate::score::{Accelerator, Backend};
    let ticks = &traffic(5).1[..24];
    // The emulated kernel of `refi` is slow, so that one fails before it scores.
    for (detector, failures) in [(Detector::Wide, &[None, Some(0), Some(1), Some(4)][..]), (Detector::Refi, &[Some(0)])]
    {
        let settings = windowed(detector);
        let run = |backend| {
            let (mut tracker, mut scorer) = (Tracker::new(&settings), Scorer::on(&settings, backend).unwrap());
            let mut batch = Batch::default();
            ticks.iter().for_each(|tick| tracker.advance(tick, &mut batch));
            scorer.score(batch).map(|results| (results.scores.score, scorer.model().is_on_device()))
        };
        let gpu = |fails_after| {
            let mut accelerator = Accelerator::new(candle_core::Device::Cpu, Precision::Full);
            accelerator.fails_after = fails_after;
            accelerator
        };
        let (expected, _) = run(Backend::Kernel(Precision::Full)).unwrap();
        // The first use of the device is a fit, and the second scores.
        for &fails_after in failures {
            assert_eq!(run(Backend::Preferred(gpu(fails_after))).unwrap(), (expected.clone(), fails_after.is_none()));
        }
        assert!(run(Backend::Only(gpu(Some(0)))).is_err());
    }
}

#[test]
fn the_wide_detector_stays_within_its_budget_when_labels_mean_nothing() {
    let (mut ticks, settings) = (traffic(6).1, Settings::default());
    let label = |(event, index): (Event<'_>, u32)| Label { node: event.src.into(), anomalous: index % 2 == 0 };
    ticks[0].labels = ticks[0].events.iter().zip(0..150).map(label).collect();
    let (mut tracker, mut scorer) = (Tracker::new(&settings), Scorer::new(&settings).unwrap());
    ticks.iter().for_each(|tick| tracker.apply(tick));
    final_scores(&mut tracker, &mut scorer);
    let operations = scorer.model().operations().unwrap();
    println!("{operations} operations a node");
    assert!((1..10_000).contains(&operations));
}

#[test]
fn typical_values_in_the_columns_named_as_reasons_lower_a_score_more_than_in_any_others() {
    use rand::SeedableRng;
    use rand::seq::IteratorRandom;

    use crate::fingerprint::column_name;

    let results = run(&Settings::default(), &traffic(7).1, usize::MAX).remove(0);
    let (mut rng, mut falls, mut wins) = (rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0), [0.0; 3], 0);
    let alerts: Vec<_> = results.alerts.iter().step_by(3).collect();
    for alert in &alerts {
        let stored = results.models.iter().find(|model| model.model_id == alert.model_id).unwrap();
        let grounds = || Grounds::load(&stored.model_id, &stored.bytes).unwrap();
        let typical = alert::Typical::of(&grounds().reference.typical.rows);
        let fall = |columns: &Vec<usize>| {
            let mut row = alert.fingerprint.clone();
            columns.iter().for_each(|&column| row[column] = typical.row[column]);
            alert.score - grounds().score(alert.score_kind, &row, &alert.model_inputs).unwrap()
        };
        let (named, mut others): (Vec<_>, Vec<_>) =
            (0..typical.row.len()).partition(|&column| alert.reason_columns.contains(&column_name(column)));
        let random = others.iter().copied().sample(&mut rng, named.len());
        others.sort_by(|&a, &b| {
            let extremity = |column| typical.shares(column, alert.fingerprint[column]).into_iter().fold(0.0, f32::max);
            extremity(b).total_cmp(&extremity(a))
        });
        let found = [named.clone(), random, others[..named.len()].to_vec()].each_ref().map(fall);
        wins += usize::from(found[0] > found[1].max(found[2]));
        falls.iter_mut().zip(found).for_each(|(sum, fall)| *sum += fall / alerts.len() as f32);
    }
    println!("named, random and most extreme others: {falls:?}; {wins} of {}", alerts.len());
    assert!(alerts.len() > 100 && 100 * wins >= 95 * alerts.len() && falls[0] > 2.0 * falls[1].max(falls[2]));
}
