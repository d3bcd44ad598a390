//! DECLARE against its definitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use candle_core::{DType, Tensor, Var};
use rand::RngExt;

use super::diffusion::{Pusher, TELEPORT};
use super::features::Sparse;
use super::network::Network;
use super::*;
use crate::event::{Attributes, Event, Tick};
use crate::graph::oracle::random_ticks;
use crate::score::parameters::{Start, new_parameter};

const CPU: candle_core::Device = candle_core::Device::Cpu;

fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn random_graph(seed: u64, width: usize) -> Graph {
    let mut graph = Graph::new(None);
    random_ticks(seed, width)[..8].iter().for_each(|tick| graph.apply(tick));
    graph
}

#[test]
fn pushing_gives_the_rows_of_the_dense_diffusion() {
    for seed in 0..6 {
        let snapshot = Snapshot::of(&random_graph(seed, 0)).sorted();
        let (nodes, ways) = (&snapshot.nodes, |node| snapshot.degree(node) as f64 + 1.0);
        let entry = |a, b| f64::from(a == b || snapshot.are_linked(a, b)) / (ways(a) * ways(b)).sqrt();
        let entries = nodes.iter().flat_map(|&a| nodes.iter().map(move |&b| entry(a, b)));
        let normalised = Tensor::from_iter(entries, &CPU).unwrap().reshape((nodes.len(), ())).unwrap();
        // The inverse, as the product of I + M^(2^k).
        let (mut power, teleport) = ((normalised * f64::from(1.0 - TELEPORT)).unwrap(), f64::from(TELEPORT));
        let mut dense = (Tensor::eye(nodes.len(), DType::F64, &CPU).unwrap() * teleport).unwrap();
        for _ in 0..8 {
            (dense, power) = ((&dense + dense.matmul(&power).unwrap()).unwrap(), power.matmul(&power).unwrap());
        }
        for (&source, expected) in nodes.iter().zip(dense.to_vec2::<f64>().unwrap()).step_by(7) {
            for cut_off in [1e-7, 2e-3] {
                let row: BTreeMap<_, _> = Pusher::default().row(&snapshot, source, cut_off).into_iter().collect();
                for (&node, expected) in nodes.iter().zip(&expected) {
                    let found = f64::from(row.get(&node).copied().unwrap_or(0.0));
                    let bound = f64::from(cut_off) * (ways(source) * ways(node)).sqrt() + 1e-5;
                    assert!((found - expected).abs() <= bound, "seed {seed}: {found} for {expected}");
                }
            }
        }
    }
}

#[test]
fn every_gradient_is_the_slope_of_the_loss() {
    let (snapshot, mut random) = (Snapshot::of(&random_graph(3, 0)).sorted(), rng(0));
    let width = snapshot.reading.width();
    let subgraphs = Sampler::new(&snapshot, width).draw(snapshot.nodes[..12].iter().map(|&node| (node, rng(1))), 1);
    let mut draw = |shape: &[usize]| {
        new_parameter(shape, Start::Within(0.25), &CPU, &mut random).unwrap().to_dtype(DType::F64).unwrap()
    };
    let mut parameters = BTreeMap::new();
    let model = Model::new(width, &mut |name, shape, _| {
        Ok(parameters.entry(name.to_owned()).or_insert(Var::from_tensor(&draw(shape))?).as_tensor().clone())
    });
    let model = model.unwrap();
    let loss = || model.loss(&subgraphs, Settings::default().balance).unwrap();
    let gradients = loss().backward().unwrap();
    for (name, parameter) in &parameters {
        let (start, direction) = (parameter.copy().unwrap().detach(), draw(parameter.dims()));
        let [above, below, _] = [1e-6, -1e-6, 0.0].map(|step| {
            parameter.set(&(&start + (&direction * step).unwrap()).unwrap()).unwrap();
            loss().to_scalar::<f64>().unwrap()
        });
        let found: f64 =
            (gradients.get(parameter).unwrap() * direction).unwrap().sum_all().unwrap().to_scalar().unwrap();
        let slope = (above - below) / 2e-6;
        assert!(slope != 0.0 && (found - slope).abs() < 1e-3 * slope.abs() + 1e-9, "{name}: {found} for {slope}");
    }
}

#[test]
fn the_sparse_product_and_its_gradient_are_the_dense_ones() {
    let (mut rows, mut random) = (Sparse::new(200), rng(2));
    for _ in 0..30 {
        let row: Vec<_> =
            (0..200).filter(|_| random.random_bool(0.03)).map(|at| (at, at as f32 / 99.0 - 1.0)).collect();
        rows.push(row.into_iter());
    }
    let (rows, weights) = (Arc::new(rows), new_parameter(&[200, 5], Start::Normal, &CPU, &mut random).unwrap());
    // Only 32-bit floats take the sparse way.
    let [sparse, dense] = [DType::F32, DType::F64].map(|dtype| {
        let product = rows.times(&weights.to_dtype(dtype).unwrap()).unwrap().to_dtype(DType::F32).unwrap();
        let gradients = product.sqr().unwrap().sum_all().unwrap().backward().unwrap();
        Tensor::cat(&[&product, gradients.get(&weights).unwrap()], 0).unwrap()
    });
    assert!((sparse - dense).unwrap().abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap() < 1e-4);
}

/// Six communities with words of their own. Nodes 0 to 5 form a clique across them, and 6 to 11 have the wrong words.
fn communities() -> Graph {
    let (mut tick, mut random) = (Tick::default(), rng(4));
    let mut link = |a: usize, b: usize| {
        tick.events.push(Event {
            src: &a.to_string(),
            dst: &b.to_string(),
            id: "",
            time: 0,
            amount: 0.0,
            ..Event::default()
        });
    };
    (0..1200).for_each(|turn| link(turn % 600, turn % 6 + 6 * random.random_range(0..100)));
    (0..36).for_each(|pair| link(pair / 6, pair % 6));
    for node in 0..600 {
        let topic = (node + usize::from((6..12).contains(&node))) % 6;
        let features = (0..120).map(|word| f32::from(word % 6 == topic && random.random_bool(0.4))).collect();
        tick.attributes.push(Attributes { node: node.to_string().into(), features });
    }
    let mut graph = Graph::new(None);
    graph.apply(&tick);
    graph
}

#[test]
fn planted_anomalies_rank_high_and_a_score_depends_on_its_node_alone() {
    let (graph, settings) = (communities(), Settings { epochs: Some(40), ..Settings::default() });
    let declare = Declare::train(Snapshot::of(&graph), &settings, 0, Device::Cpu).unwrap();
    let nodes: Vec<_> = graph.nodes().collect();
    let score = |model: &Declare, nodes: &[Node]| -> Vec<f32> {
        let rounds = model.assess(&graph, nodes, 8, 0).unwrap();
        rounds.chunks(8 * PARTS).map(|rounds| combine(rounds, settings.balance)).collect()
    };
    let scores = score(&declare, &nodes);
    let is_planted = |&node: &Node| graph.name(node).parse::<u32>().unwrap() < 12;
    let accuracy = crate::eval::Accuracy::of(scores.iter().copied().zip(nodes.iter().map(is_planted)).collect());
    assert!(accuracy.auroc > 90.0, "{accuracy:?}");

    let loaded = Declare::load(&declare.save(), Device::Cpu).unwrap();
    for (node, expected) in nodes.iter().zip(scores).step_by(40) {
        assert!((score(&loaded, &[*node])[0] - expected).abs() < 1e-3);
    }
}
