//! The running fingerprints against the definitions, worked out from scratch after every tick.

use std::collections::BTreeMap;

use super::behaviour::behaviour;
use super::*;
use crate::event::{Event, SECOND, Tick};
use crate::graph::oracle::{Account, WINDOW, accounts, random_ticks};

type Accounts = BTreeMap<String, Account>;
type Vectors<'a> = BTreeMap<&'a String, Vec<f64>>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let lengths = dot(a, a).sqrt() * dot(b, b).sqrt();
    if lengths > 0.0 { dot(a, b) / lengths } else { 0.0 }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// `(Â ⊙ G) Z`, where `gain` gives the entries of `G`.
fn spread<'a>(accounts: &'a Accounts, z: &Vectors<'a>, gain: impl Fn(&String, &String) -> f64) -> Vectors<'a> {
    let weight = |name: &String| ((accounts[name].neighbours.len() + 1) as f64).sqrt().recip();
    let row = |(name, account): (&'a String, &Account)| {
        let mut sum = vec![0.0; z[name].len()];
        for peer in account.neighbours.iter().chain([name]) {
            let factor = weight(name) * weight(peer) * gain(name, peer);
            sum.iter_mut().zip(&z[peer]).for_each(|(sum, value)| *sum += factor * value);
        }
        (name, sum)
    };
    accounts.iter().map(row).collect()
}

/// `ÂÂX`, and the mean of its rows.
fn two_hops<'a>(accounts: &'a Accounts, x: &Vectors<'a>) -> (Vectors<'a>, Vec<f64>) {
    let two_hops = spread(accounts, &spread(accounts, x, |_, _| 1.0), |_, _| 1.0);
    let width = x.values().next().map_or(0, Vec::len);
    let centre = (0..width).map(|column| mean(two_hops.values().map(|row| row[column]))).collect();
    (two_hops, centre)
}

/// Equations 1 to 6, for each account in order.
fn five_values<'a>(accounts: &'a Accounts, x: &Vectors<'a>) -> Vec<Values> {
    let (aligned, (two_hops, centre)) = (spread(accounts, x, |a, b| dot(&x[a], &x[b])), two_hops(accounts, x));
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let values = |(name, account): (&String, &Account)| {
        let over_neighbours = |measure: &dyn Fn(&[f64], &[f64]) -> f64| {
            mean(account.neighbours.iter().map(|peer| measure(&aligned[name], &aligned[peer])))
        };
        let (np, nd) = (over_neighbours(&distance), over_neighbours(&cosine));
        [np, nd, cosine(&two_hops[name], &centre), account.neighbours.len() as f64, account.clustering()]
    };
    accounts.iter().map(values).collect()
}

fn plain_behaviour(account: &Account, unit: f64) -> Vec<f64> {
    let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
    let counts = [0, 1].map(|side| account.events[side].len() as f64);
    let peers = [0, 1].map(|side| account.peers(side).len() as f64);
    let totals = [0, 1].map(|side| account.events[side].iter().map(|event| event.2.abs()).sum::<f64>());
    let mut columns = Vec::new();
    for (side, events) in account.events.iter().enumerate() {
        let times = || events.iter().map(|event| event.1);
        let logs = || events.iter().filter(|event| event.2 != 0.0).map(|event| event.2.abs().ln());
        let sign = mean(events.iter().map(|event| f64::from(i8::from(event.2 > 0.0) - i8::from(event.2 < 0.0))));
        columns.extend([
            counts[side].ln_1p(),
            peers[side].ln_1p(),
            (totals[side] / unit).ln_1p(),
            ((times().max().unwrap_or(0) - times().min().unwrap_or(0)) as f64 / SECOND as f64).ln_1p(),
            sign * (mean(logs()).exp() / unit).ln_1p(),
            mean(logs().map(|log| (log - mean(logs())).powi(2))).sqrt(),
        ]);
    }
    let two_way = account.peers(0).intersection(&account.peers(1)).count() as f64;
    columns.extend([
        share(two_way, account.neighbours.len() as f64),
        share(counts[1], counts[0] + counts[1]),
        share(totals[1], totals[0] + totals[1]),
        share(counts[0] + counts[1], peers[0] + peers[1]).max(1.0).ln(),
    ]);
    columns
}

/// The wide columns of one account, by name.
fn wide_columns(accounts: &Accounts, name: &String, width: usize, unit: f64) -> BTreeMap<String, f64> {
    let own = |account: &Account| {
        let degree = account.neighbours.len() as f64;
        let mut columns = vec![("triangles".to_owned(), (account.triangles as f64 / degree.max(1.0)).ln_1p())];
        columns.extend(behaviour::NAMES.map(String::from).into_iter().zip(plain_behaviour(account, unit)));
        if width > 0 {
            let attributes = attributes(account, width);
            let non_zero = attributes.iter().filter(|&&value| value != 0.0).count() as f64;
            columns.push(("length of attributes".into(), dot(&attributes, &attributes).sqrt().ln_1p()));
            columns.push(("non-zero attributes".into(), non_zero.ln_1p()));
            columns.extend((1..).map(|number| format!("attribute {number}")).zip(attributes));
        }
        columns
    };
    let neighbours = &accounts[name].neighbours;
    let around = |value: &dyn Fn(&Account) -> f64| mean(neighbours.iter().map(|peer| value(&accounts[peer])));
    let confirmed = |names: &mut dyn Iterator<Item = &String>| mean(names.map(|name| f64::from(is_confirmed(name))));
    let beyond = |peer: &Account| confirmed(&mut peer.neighbours.iter().filter(|&other| other != name));
    let mut columns = BTreeMap::from([
        ("neighbours' degree".into(), around(&|peer| (peer.neighbours.len() as f64).ln_1p())),
        ("neighbours' clustering".into(), around(&Account::clustering)),
        ("confirmed neighbours".into(), confirmed(&mut neighbours.iter())),
        ("confirmed nodes two hops away".into(), around(&beyond)),
    ]);
    let theirs: Vec<_> = neighbours.iter().map(|peer| own(&accounts[peer])).collect();
    for (place, (column, value)) in own(&accounts[name]).into_iter().enumerate() {
        columns.insert(format!("neighbours' {column}"), mean(theirs.iter().map(|columns| columns[place].1)));
        columns.insert(column, value);
    }
    columns
}

fn attributes(account: &Account, width: usize) -> Vec<f64> {
    (0..width).map(|column| account.attributes.get(column).map_or(0.0, |&value| value.into())).collect()
}

fn is_confirmed(name: &str) -> bool {
    name.ends_with(['1', '5'])
}

/// Runs random ticks at a tolerance of 0, and calls `check` after each with the features, and the live nodes in
/// the accounts' order.
fn after_every_tick(check: impl for<'a> Fn(&Graph, &Fingerprints, &'a Accounts, &Vectors<'a>, &[Node])) {
    for seed in 0..12 {
        let (ticks, window) = (random_ticks(seed, [0, 3, 20][seed as usize % 3]), (seed % 4 > 0).then_some(WINDOW));
        let mut graph = Graph::new(window);
        let mut fingerprints = Fingerprints::new(&graph, 0.0, seed, true);
        for done in 1..=ticks.len() {
            graph.apply(&ticks[done - 1]);
            fingerprints.update(&graph);
            fingerprints.recentre();
            let accounts = accounts(&ticks[..done], window);
            let nodes: Vec<_> = accounts.keys().map(|name| graph.find(name).unwrap()).collect();
            for &node in &nodes {
                fingerprints.confirm(&graph, node, is_confirmed(graph.name(node)));
            }
            let features = |account: &Account, node: Node| match graph.attribute_count() {
                // The behaviour itself is checked with the wide columns.
                0 => fingerprints
                    .scales
                    .features(&behaviour(&graph, node, fingerprints.scales.unit))
                    .0
                    .map(f64::from)
                    .into(),
                width => attributes(account, width),
            };
            let x =
                accounts.iter().zip(&nodes).map(|((name, account), &node)| (name, features(account, node))).collect();
            check(&graph, &fingerprints, &accounts, &x, &nodes);
        }
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64, size: f64, what: &str) {
    assert!((found - expected).abs() <= 1e-4 * size.max(1.0), "{what} is {found}, not {expected}");
}

#[test]
fn the_five_values_equal_the_equations() {
    after_every_tick(|graph, fingerprints, accounts, x, nodes| {
        for (found, expected) in fingerprints.values(graph, nodes).into_iter().zip(five_values(accounts, x)) {
            for (column, name) in ["np", "nd", "gd", "degree", "clustering"].into_iter().enumerate() {
                assert_close(found[column], expected[column], expected[column], name);
            }
        }
    });
}

#[test]
fn the_wide_columns_equal_their_definitions() {
    after_every_tick(|graph, fingerprints, accounts, x, nodes| {
        let (others, (_, centre)) = (spread(accounts, x, |a, b| f64::from(a != b)), two_hops(accounts, x));
        for (name, row) in accounts.keys().zip(fingerprints.rows(graph, nodes).iter()) {
            let mut expected = wide_columns(accounts, name, graph.attribute_count(), fingerprints.scales.unit.size);
            expected.insert("own likeness to neighbours".into(), cosine(&x[name], &others[name]));
            expected.insert("own likeness to the graph".into(), cosine(&x[name], &centre));
            assert_eq!(row.len(), KEY_COLUMNS + expected.len());
            for (column, &found) in row[KEY_COLUMNS..].iter().enumerate() {
                let column = column_name(Columns::of(graph).at(KEY_COLUMNS + column));
                assert_close(found.into(), expected[&column], expected[&column].abs(), &column);
            }
        }
    });
}

#[test]
fn sums_follow_what_is_published_through_a_sweep_of_many_steps() {
    let mut graph = Graph::new(None);
    let (mut fingerprints, mut sweeping_ticks) = (Fingerprints::new(&graph, 0.05, 0, true), 0);
    for time in 0..2100_i64 {
        let [src, dst] = [time * 7 % 900, time * time % 211].map(|number| number.to_string());
        let event =
            Event { src: &src, dst: &dst, time: time * SECOND, amount: (time * time) as f64, ..Event::default() };
        graph.apply(&Tick { events: [event].into_iter().collect(), ..Tick::default() });
        fingerprints.update(&graph);
        if fingerprints.sweep.is_none_or(|next| next as usize <= REPUBLISHED_AT_ONCE) {
            continue;
        }
        sweeping_ticks += 1;
        let Published { features, weights } = &fingerprints.published;
        for node in graph.nodes() {
            let around = || graph.vertex(node).links().iter().map(|link| link.peer).chain([node]);
            for (column, &found) in fingerprints.sums(node, 1)[0].plain.as_flattened().iter().enumerate() {
                let terms = around().map(|peer| weights[peer] * f64::from(features.row(peer)[0].0[column]));
                assert_close(found, terms.sum::<f64>() / around().count() as f64, 1.0, "a sum");
            }
        }
    }
    assert!(sweeping_ticks > 1);
}
