//! Random ticks, and the graph that they make worked out from scratch, for property tests.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::event::{Attributes, Event, SECOND, Tick, Time};

/// A window that holds a few of [`random_ticks`].
pub const WINDOW: Time = 150 * SECOND;

/// Ticks with hubs, repeats, self-loops, late events, gaps and wild amounts, and changing attributes if `width` > 0.
pub fn random_ticks(seed: u64, width: usize) -> Vec<Tick> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let accounts: f64 = rng.random_range(4.0..400.0);
    let account = |rng: &mut Xoshiro256PlusPlus| format!("n{}", (rng.random::<f64>().powi(4) * accounts) as u32);
    let (mut now, mut ticks) = (0, vec![Tick::default(); 30]);
    for (index, tick) in ticks.iter_mut().enumerate() {
        now += if rng.random_bool(0.05) { 2 * WINDOW } else { rng.random_range(0..40) * SECOND };
        for _ in 0..rng.random_range(0..150) {
            let time = now - if rng.random_bool(0.2) { rng.random_range(0..100) * SECOND } else { 0 };
            let amounts = [0.0, 25.0, -3.5, 1e24, rng.random_range(1.0..500.0), rng.random_range(1.0..500.0)];
            let (src, dst, amount) = (account(&mut rng), account(&mut rng), amounts[rng.random_range(0..6)]);
            tick.events.push(Event { src: &src, dst: &dst, id: &index.to_string(), time, amount, ..Event::default() });
        }
        for _ in 0..if width > 0 && index > 2 { rng.random_range(0..12) } else { 0 } {
            let size = [0.0, 1.0, 1.0, 1.0, 1e7][rng.random_range(0..5)];
            let features = (0..width).map(|_| size * rng.random_range(-0.5..1.0)).collect();
            tick.attributes.push(Attributes { node: account(&mut rng).into(), features });
        }
    }
    ticks
}

/// One live node, as the definitions give it.
#[derive(Default)]
pub struct Account {
    /// Peer, time and amount of each incoming event, then of each outgoing one.
    pub events: [Vec<(String, Time, f64)>; 2],
    pub neighbours: BTreeSet<String>,
    pub triangles: u64,
    pub attributes: Vec<f32>,
}

impl Account {
    pub fn clustering(&self) -> f64 {
        let degree = self.neighbours.len() as f64;
        if degree < 2.0 { 0.0 } else { self.triangles as f64 / (degree * (degree - 1.0) / 2.0) }
    }

    /// The neighbours met in one direction.
    pub fn peers(&self, side: usize) -> BTreeSet<&String> {
        self.events[side].iter().map(|(peer, ..)| peer).filter(|peer| self.neighbours.contains(*peer)).collect()
    }
}

/// The live nodes after `ticks`.
pub fn accounts(ticks: &[Tick], window: Option<Time>) -> BTreeMap<String, Account> {
    let events = || ticks.iter().flat_map(|tick| tick.events.iter());
    let newest = events().map(|event| event.time).max().unwrap_or(0);
    let mut accounts = BTreeMap::<String, Account>::new();
    for event in events().filter(|event| window.is_none_or(|window| event.time > newest - window)) {
        for (side, (node, peer)) in [(event.dst, event.src), (event.src, event.dst)].into_iter().enumerate() {
            let account = accounts.entry(node.into()).or_default();
            account.events[side].push((peer.into(), event.time, event.amount));
            account.neighbours.extend((node != peer).then(|| peer.to_owned()));
        }
    }
    for record in ticks.iter().flat_map(|tick| &tick.attributes) {
        accounts.entry(record.node.to_string()).or_default().attributes = record.features.clone();
    }
    let closed = |account: &Account| -> usize {
        account.neighbours.iter().map(|peer| accounts[peer].neighbours.intersection(&account.neighbours).count()).sum()
    };
    let triangles: Vec<_> = accounts.values().map(|account| closed(account) as u64 / 2).collect();
    accounts.values_mut().zip(triangles).for_each(|(account, triangles)| account.triangles = triangles);
    accounts
}

#[test]
fn the_graph_equals_one_built_from_scratch() {
    for seed in 0..24 {
        let (ticks, window) = (random_ticks(seed, seed as usize % 3), (seed % 4 > 0).then_some(WINDOW));
        let mut graph = super::Graph::new(window);
        for done in 1..=ticks.len() {
            graph.apply(&ticks[done - 1]);
            let accounts = accounts(&ticks[..done], window);
            assert_eq!((graph.node_count(), graph.nodes().count()), (accounts.len(), accounts.len()));
            assert_eq!(
                2 * graph.edge_count(),
                accounts.values().map(|account| account.neighbours.len()).sum::<usize>()
            );
            assert_eq!(3 * graph.triangle_count(), accounts.values().map(|account| account.triangles).sum::<u64>());
            for (name, account) in &accounts {
                let vertex = graph.vertex(graph.find(name).unwrap());
                let neighbours: BTreeSet<_> = vertex.links().iter().map(|link| graph.name(link.peer).into()).collect();
                assert_eq!((&neighbours, vertex.degree()), (&account.neighbours, neighbours.len()));
                assert_eq!(vertex.triangles, account.triangles, "seed {seed}, {name}");
                assert_eq!([vertex.payers, vertex.payees], [0, 1].map(|side| account.peers(side).len() as u32));
            }
        }
    }
}

#[test]
fn numbers_are_reused_under_an_endless_stream_of_new_nodes() {
    let mut graph = super::Graph::new(Some(10 * SECOND));
    for second in 0..1000 {
        let mut tick = Tick::default();
        let (src, dst) = (format!("a{second}"), format!("b{second}"));
        tick.events.push(Event {
            src: &src,
            dst: &dst,
            id: "",
            time: second * SECOND,
            amount: 1.0,
            ..Event::default()
        });
        graph.apply(&tick);
    }
    assert_eq!((graph.node_count(), graph.slots()), (20, 22));
}
