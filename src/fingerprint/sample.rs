//! A seeded sample of live nodes.

use rayon::slice::ParallelSliceMut;

use super::Keys;
use crate::graph::{Graph, Node};

/// 2⁶⁴ over the golden ratio: its multiples spread more evenly than random numbers do.
const GOLDEN_STEP: u64 = 0x9E37_79B9_7F4A_7C15;

/// When the thing numbered `index` is picked: the lower, the sooner.
fn turn(index: u32, seed: u64) -> u64 {
    u64::from(index).wrapping_mul(GOLDEN_STEP).wrapping_add(seed.wrapping_mul(0xD1B5_4A32_D192_ED03))
}

/// A test that about `size` of the `available` numbers pass.
fn is_picked(available: usize, size: usize, seed: u64) -> impl Fn(u32) -> bool + Copy + Sync {
    let last_turn = (size as f64 / available.max(1) as f64 * u64::MAX as f64) as u64;
    move |number| turn(number, seed) <= last_turn
}

/// About `size` live nodes, or all if there are no more.
///
/// Nodes are picked evenly by order of arrival, never by name, and a node keeps its turn as others come and go.
pub fn sample(graph: &Graph, size: usize, seed: u64) -> Vec<Node> {
    let is_picked = is_picked(graph.node_count(), size, seed);
    let mut nodes: Vec<_> = graph.kinds().all().flat_map(|kind| graph.members(kind, is_picked)).collect();
    nodes.sort_unstable();
    nodes
}

/// The same for the nodes of one kind.
pub fn sample_of_kind(graph: &Graph, kind: usize, size: usize, seed: u64) -> Vec<Node> {
    graph.members(kind, is_picked(graph.kinds().count(kind), size, seed))
}

/// A sample in the order of its turns, so that any leading part of it is a sample too.
pub fn in_turn(mut sample: Vec<Node>, seed: u64) -> Vec<Node> {
    sample.sort_unstable_by_key(|&node| turn(node, seed));
    sample
}

/// A sample [`in_turn`], but picked evenly by the nodes' `keys`, so that not even their order of arrival matters.
pub fn sample_by_value(nodes: &[Node], keys: &[Keys], size: usize, seed: u64) -> Vec<Node> {
    let order = |&[np, nd, gd, degree, clustering]: &Keys| [degree, np, nd, gd, clustering].map(f32::to_bits);
    let mut sorted: Vec<u32> = (0..nodes.len() as u32).collect();
    sorted.par_sort_unstable_by_key(|&index| (order(&keys[index as usize]), index));
    let is_picked = is_picked(nodes.len(), size, seed);
    let places = in_turn((0..nodes.len() as u32).filter(|&place| is_picked(place)).collect(), seed);
    places.into_iter().map(|place| nodes[sorted[place as usize] as usize]).collect()
}
