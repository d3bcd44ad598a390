use std::collections::{HashMap, HashSet};

use super::*;
use crate::event::{DAY, HOUR};

/// What a simple rule could know about an account.
#[derive(Default)]
struct Profile {
    first_seen: Time,
    /// The payments exchanged with each counterparty.
    peers: HashMap<String, u32>,
    amounts: Vec<f64>,
}

fn profiles(traffic: &Traffic) -> HashMap<String, Profile> {
    let mut profiles = HashMap::new();
    for block in traffic.blocks() {
        for event in block.iter() {
            for (account, peer) in [(event.src, event.dst), (event.dst, event.src)] {
                let new = || Profile { first_seen: event.time, ..Profile::default() };
                let profile = profiles.entry(account.to_owned()).or_insert_with(new);
                *profile.peers.entry(peer.to_owned()).or_default() += 1;
                profile.amounts.push(event.amount);
            }
        }
    }
    profiles
}

fn planted_ids(traffic: &Traffic) -> HashSet<String> {
    traffic.planted().map(|planted| planted.node.into()).collect()
}

fn times(traffic: &Traffic) -> Vec<Time> {
    traffic.blocks().flat_map(|block| block.iter().map(|event| event.time).collect::<Vec<_>>()).collect()
}

#[test]
fn a_log_has_exactly_the_events_asked_for_in_time_order() {
    for (events, seed) in (0..200).map(|seed| (1_000, seed)).chain([(4_096, 0), (50_001, 1)]) {
        for make in [Traffic::new, Traffic::detailed] {
            let times = times(&make(events, seed).unwrap());
            assert_eq!(times.len() as u64, events);
            assert!(times.is_sorted() && times[times.len() - 1] - times[0] < 30 * DAY);
        }
    }
    assert!(Traffic::new(999, 0).is_err());
}

#[test]
fn the_seed_decides_everything() {
    let make = |seed| {
        let traffic = Traffic::new(5_000, seed).unwrap();
        (traffic.blocks().collect::<Vec<_>>(), traffic.labels(5, 5), planted_ids(&traffic))
    };
    assert!(make(1) == make(1));
    assert!(make(1).2.is_disjoint(&make(2).2));
}

#[test]
fn the_smallest_log_has_every_pattern() {
    let patterns = |traffic: Traffic| traffic.planted().map(|planted| planted.pattern).collect::<HashSet<_>>().len();
    assert_eq!([Traffic::new, Traffic::detailed].map(|make| patterns(make(*EVENTS.start(), 0).unwrap())), [4, 5]);
}

#[test]
fn detailed_traffic_has_every_sort_of_record_and_rings_that_no_payment_ties() {
    let traffic = Traffic::detailed(40_000, 0).unwrap();
    let blocks: Vec<_> = traffic.blocks().collect();
    let events: Vec<_> = blocks.iter().flat_map(Events::iter).collect();
    let places: HashMap<_, _> = events.iter().map(|event| event.id).zip(0..).collect();
    let reversals = events.iter().filter(|event| event.is_reversal()).map(|reversal| {
        let payment = events[places[reversal.reverses]];
        assert!(!payment.is_declined && !payment.is_reversal() && reversal.amount <= payment.amount);
        (reversal.amount < payment.amount, places[reversal.id] < places[payment.id])
    });
    assert_eq!((places.len(), reversals.collect::<HashSet<_>>().len()), (events.len(), 4));
    assert_eq!(events.iter().map(|event| (event.currency, event.is_declined)).collect::<HashSet<_>>().len(), 6);

    let ringed = traffic.planted().filter(|planted| planted.pattern == Pattern::DeviceRing);
    let rings: HashMap<String, _> = ringed.map(|planted| (planted.node.into(), planted.group)).collect();
    assert!(events.iter().all(|event| rings.get(event.src).is_none_or(|ring| rings.get(event.dst) != Some(ring))));
    let labels = traffic.labels(20, 20);
    let chargebacks = labels.iter().filter(|(_, label)| Party::of(&label.node).kind == TRANSACTION);
    let charged = chargebacks.map(|(time, label)| (time, label.anomalous, events[places[Party::of(&label.node).id]]));
    let is_true = charged.map(|(&time, anomalous, it)| anomalous && rings.contains_key(it.src) && it.time <= time);
    assert_eq!(is_true.collect::<HashSet<_>>(), HashSet::from([true]));
}

#[test]
fn labels_are_true_distinct_and_known_after_their_accounts() {
    let traffic = Traffic::new(30_000, 3).unwrap();
    let (profiles, planted, labels) = (profiles(&traffic), planted_ids(&traffic), traffic.labels(15, 40));
    assert!(planted.iter().all(|account| profiles.contains_key(account)));
    assert_eq!(labels.iter().filter(|(_, label)| label.anomalous).count(), 15);
    assert_eq!(labels.iter().map(|(_, label)| &label.node).collect::<HashSet<_>>().len(), 55);
    assert!(labels.is_sorted_by_key(|(time, _)| time));
    let end = times(&traffic).pop().unwrap();
    for (time, label) in labels {
        assert_eq!(label.anomalous, planted.contains(label.node.as_str()));
        assert!((profiles[label.node.as_str()].first_seen..=end).contains(&time));
    }
}

#[test]
fn traffic_has_hubs_and_quiet_nights() {
    let traffic = Traffic::new(50_000, 0).unwrap();
    let profiles = profiles(&traffic);
    assert!(profiles.values().any(|profile| profile.peers.len() > profiles.len() / 4));
    assert!(profiles.iter().all(|(account, profile)| !profile.peers.contains_key(account)));
    let times = times(&traffic);
    let in_hour = |hour| times.iter().filter(|&&time| time % DAY / HOUR == hour).count();
    assert!(in_hour(12) > 5 * in_hour(3));
}

#[test]
fn no_simple_rule_finds_the_planted_accounts() {
    type Rule = fn(&str, &Profile) -> f64;
    let rules: [(&str, Rule); 9] = [
        ("id", |id, _| u32::from_str_radix(&id[1..], 16).unwrap().into()),
        ("first seen", |_, profile| profile.first_seen as f64),
        ("degree", |_, profile| profile.peers.len() as f64),
        ("repeats", |_, profile| profile.peers.values().copied().max().unwrap().into()),
        ("mean repeats", |_, profile| profile.amounts.len() as f64 / profile.peers.len() as f64),
        ("total", |_, profile| profile.amounts.iter().sum()),
        ("mean", |_, profile| profile.amounts.iter().sum::<f64>() / profile.amounts.len() as f64),
        ("largest", |_, profile| profile.amounts.iter().copied().fold(0.0, f64::max)),
        ("smallest", |_, profile| profile.amounts.iter().copied().fold(f64::MAX, f64::min)),
    ];
    for seed in 0..3 {
        let traffic = Traffic::new(150_000, seed).unwrap();
        let (profiles, planted) = (profiles(&traffic), planted_ids(&traffic));
        for (name, rule) in rules {
            let mut ranked: Vec<_> = profiles.iter().map(|(id, profile)| (rule(id, profile), id)).collect();
            ranked.sort_by(|left, right| left.partial_cmp(right).unwrap());
            for end in [&ranked[..50], &ranked[ranked.len() - 50..]] {
                let found = end.iter().filter(|(_, id)| planted.contains(*id)).count();
                assert!(found <= 12, "{name} finds {found} of 50 with seed {seed}");
            }
        }
    }
}
