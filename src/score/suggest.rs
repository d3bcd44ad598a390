//! Which nodes are most worth labelling next.
//!
//! The top of the list is mostly one kind of case, and nodes taken at random are nearly all normal. Labels teach most
//! when they are spread over all the kinds of node that score fairly high.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::refi::Ranks;

/// Picks are made among this many times as many of the highest scores.
const POOL: usize = 10;
/// A node matters by its place in the list, counted from this far before the first, to this power.
const HEAD_START: f32 = 10.0;
const DECAY: f32 = -0.75;
/// Beyond this squared distance between ranks, a label says nothing of a node.
const REACH: f32 = 1.0;

/// A scored node.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// Its latest score.
    pub score: f32,
    /// Its five ranks.
    pub ranks: Ranks,
    /// Whether it has a label already.
    pub is_labelled: bool,
}

/// The places in `nodes` of up to `count` that have no label, the most useful first.
///
/// Each is the node whose label would bring the top of the list closest to some labelled node.
pub fn suggest(nodes: &[Candidate], count: usize) -> Vec<usize> {
    let (labelled, mut pool): (Vec<usize>, Vec<usize>) = (0..nodes.len()).partition(|&index| nodes[index].is_labelled);
    pool.sort_by(|&a, &b| nodes[b].score.total_cmp(&nodes[a].score));
    pool.truncate(POOL * count);

    let distance = |a: usize, b: usize| nodes[a].ranks.iter().zip(nodes[b].ranks).map(|(a, b)| (a - b).powi(2)).sum();
    let weights: Vec<f32> = (0..pool.len()).map(|place| (place as f32 + HEAD_START).powf(DECAY)).collect();
    let mut gaps = vec![REACH; pool.len()];
    let cover = |gaps: &mut [f32], label: usize| {
        gaps.iter_mut().zip(&pool).for_each(|(gap, &index)| *gap = gap.min(distance(index, label)));
    };
    labelled.into_iter().for_each(|index| cover(&mut gaps, index));

    // A node's gain only falls as others are picked, so one that is still ahead once it is worked out again is the best.
    let mut queue: BinaryHeap<_> = (0..pool.len()).map(|place| (u32::MAX, Reverse(place))).collect();
    let mut picks = Vec::new();
    while picks.len() < count
        && let Some((_, Reverse(place))) = queue.pop()
    {
        let closed = pool.iter().zip(&gaps).map(|(&index, gap)| (gap - distance(index, pool[place])).max(0.0));
        let entry =
            (closed.zip(&weights).map(|(closed, weight)| closed * weight).sum::<f32>().to_bits(), Reverse(place));
        if queue.peek().is_some_and(|next| *next > entry) {
            queue.push(entry);
        } else {
            picks.push(pool[place]);
            cover(&mut gaps, pool[place]);
        }
    }
    picks
}

#[test]
fn each_kind_of_case_gets_a_label_before_any_gets_two() {
    let kind = |score, rank| (0..8).map(move |_| Candidate { score, ranks: [rank; 5], is_labelled: false });
    let mut nodes: Vec<_> = kind(0.9, 1.0).chain(kind(0.8, 0.5)).chain(kind(0.7, 0.0)).collect();
    let kinds = |nodes: &[Candidate], count| suggest(nodes, count).iter().map(|index| index / 8).collect::<Vec<_>>();
    assert_eq!(kinds(&nodes, 3), [0, 1, 2]);
    nodes[0].is_labelled = true;
    assert_eq!((kinds(&nodes, 2), suggest(&nodes, 99).len()), (vec![1, 2], 23));
}
