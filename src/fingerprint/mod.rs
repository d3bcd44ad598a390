//! Fingerprints of nodes, kept within a tolerance of exact by publishing on drift.

mod across;
mod behaviour;
pub mod column;
mod profile;
mod published;
mod rank;
mod read;
mod rows;
mod sample;
mod scales;
mod shard;
mod sums;
#[cfg(test)]
mod tests;
mod values;
mod vector;
mod visits;

pub(crate) use behaviour::{Unit, behaviour};
pub use column::Columns;
pub use profile::{CROWD, column_name};
pub use rank::Ranking;
pub use rows::{KEY_COLUMNS, KEY_NAMES, Rows};
pub use sample::{in_turn, sample, sample_by_value, sample_of_kind};
pub use values::{Keys, Values, keys};

use self::published::{Outbox, Published, swap_news};
use self::scales::Scales;
use self::shard::{Rules, Shard};
use self::sums::{Sum, Sums};
use self::vector::Halves;
use crate::event::Time;
use crate::graph::{CANCELLATION, Changes, EdgeChange, Graph, Node, Touch};
use crate::parallel;
use crate::shards::{SHARDS, room_for, shard_of};
use crate::store::{self, Damage};
use crate::table::{Block, LANES};

/// The fewest nodes that scales are fitted to, where there are as many.
const SCALE_SAMPLE: usize = 4096;
/// Neighbour visits that each record pays towards republishing every node under new scales.
const SWEEP_VISITS_PER_RECORD: usize = 1024;
/// When many nodes must publish, this many do at a time, which bounds the memory taken. Tests have small graphs.
const REPUBLISHED_AT_ONCE: usize = if cfg!(test) { 24 } else { 1 << 13 };

/// The fingerprint of every live node.
pub struct Fingerprints {
    tolerance: f64,
    seed: u64,
    is_wide: bool,
    attribute_count: usize,
    scales: Scales,
    /// The count of events and the time at which the scales were last checked.
    fitted_at: (u64, Time),
    /// The next node to bring under the current scales, until all have been.
    sweep: Option<Node>,
    /// Whether nothing has changed since [`Self::settle`].
    is_settled: bool,
    published: Published,
    shards: [Shard; SHARDS],
    outboxes: [Outbox; SHARDS],
    is_confirmed: Vec<bool>,
    /// The direction that `gd` is measured against.
    centre: Vec<Halves>,
    /// The direction of the centre as it now stands.
    latest_centre: Vec<Halves>,
    peak_centre: f64,
}

impl Fingerprints {
    /// Fingerprints for an empty `graph`, with the wide columns or without.
    pub fn new(graph: &Graph, tolerance: f64, seed: u64, is_wide: bool) -> Self {
        Self {
            tolerance,
            seed,
            is_wide,
            attribute_count: 0,
            scales: Scales::of(Unit::from_log(graph.totals().typical_log_size()), &[]),
            fitted_at: (0, 0),
            sweep: None,
            is_settled: false,
            published: Published::new(1),
            shards: std::array::from_fn(|number| Shard::new(number, graph)),
            outboxes: Default::default(),
            is_confirmed: Vec::new(),
            centre: values::zeros(1),
            latest_centre: values::zeros(1),
            peak_centre: 0.0,
        }
    }

    /// Follows the graph's last tick. Returns whether every node has just come under new scales or features, which
    /// makes values read before it incomparable with those read after.
    pub fn update(&mut self, graph: &Graph) -> bool {
        let (changes, has_new_features) = (graph.changes(), graph.attribute_count() != self.attribute_count);
        if has_new_features {
            self.adopt_attributes(graph);
        }
        if has_new_features || graph.slots() > self.is_confirmed.len() {
            let room = room_for(graph.slots());
            self.is_confirmed.resize(room, false);
            self.published.grow(room);
            parallel::each(self.shards.iter_mut(), graph.slots(), |shard| shard.grow(room, self.is_wide));
        }
        self.is_settled &= changes.records == 0;
        self.refit_scales_if_due(graph);
        self.count_confirmed(graph);
        let mut budget = SWEEP_VISITS_PER_RECORD * changes.records;
        let is_at_once = has_new_features || self.tolerance == 0.0 || budget >= graph.slots() + 2 * graph.edge_count();
        let was_sweeping = self.sweep.is_some();
        if was_sweeping && is_at_once {
            self.republish_all(graph);
        } else {
            self.sweep_on(graph, &mut budget);
            self.review(graph, Some(changes), true);
        }
        self.catch_up(graph, Some(changes));
        while budget > 0 && self.sweep.is_some() {
            self.sweep_on(graph, &mut budget);
            self.review(graph, None, true);
            self.catch_up(graph, None);
        }
        was_sweeping && self.sweep.is_none()
    }

    /// Makes every fingerprint exact. This visits the whole graph.
    pub fn settle(&mut self, graph: &Graph) {
        self.republish_all(graph);
        self.catch_up(graph, None);
        self.recentre();
        self.is_settled = true;
    }

    /// Appends the scales. All else follows from the graph.
    pub fn save(&self, bytes: &mut Vec<u8>) {
        store::encode_into(bytes, &(&self.scales, self.fitted_at));
    }

    /// Takes what [`Self::save`] wrote, and works out the fingerprints of a graph that has just been loaded.
    pub fn load(&mut self, graph: &Graph, bytes: &mut &[u8]) -> Result<(), Damage> {
        (self.scales, self.fitted_at) = store::take(bytes)?;
        if !self.update(graph) {
            self.settle(graph);
        }
        self.is_settled = false;
        Ok(())
    }

    /// The amount that the rows' totals and typical amounts are multiples of.
    pub fn unit(&self) -> f64 {
        self.scales.unit.size
    }

    /// Measures `gd` against the centre as it now stands. Holding the centre in between keeps values comparable.
    pub fn recentre(&mut self) {
        self.centre = self.latest_centre.clone();
    }

    /// The angle by which the centre has turned since [`Self::recentre`], while that is small.
    pub fn centre_drift(&self) -> f64 {
        let now = &self.latest_centre;
        let pairs = now.as_flattened().as_flattened().iter().zip(self.centre.as_flattened().as_flattened());
        pairs.map(|(now, then)| (now - then).powi(2)).sum::<f64>().sqrt()
    }

    /// Says whether a node is confirmed as anomalous.
    pub fn confirm(&mut self, graph: &Graph, node: Node, is_confirmed: bool) {
        if self.is_wide && std::mem::replace(&mut self.is_confirmed[node as usize], is_confirmed) != is_confirmed {
            if graph.share().owns(node) {
                let profiles = &mut self.shards[shard_of(node)].profiles;
                profiles.confirm(node, is_confirmed);
                profiles.describe_structure(graph, node);
            }
            for link in graph.vertex(node).links().iter().filter(|link| graph.share().owns(link.peer)) {
                let profiles = &mut self.shards[shard_of(link.peer)].profiles;
                profiles.count_confirmed(link.peer, is_confirmed);
                profiles.describe_structure(graph, link.peer);
            }
        }
    }

    /// The nodes that the last tick touched and that are new, or have moved by more than the tolerance since they last had.
    pub fn moved(&self) -> impl Iterator<Item = (Node, Touch)> {
        self.shards.iter().flat_map(|shard| &shard.moved).copied()
    }

    #[inline(always)]
    fn sums(&self, node: Node, width: usize) -> &[Sum] {
        self.shards[shard_of(node)].sums.of(node, width)
    }

    #[inline(always)]
    fn profile(&self, node: Node, width: usize) -> &[Block] {
        self.shards[shard_of(node)].profiles.of(node, width)
    }

    /// Takes attributes as the features from now on, in place of behaviour.
    fn adopt_attributes(&mut self, graph: &Graph) {
        let count = graph.attribute_count();
        self.attribute_count = count;
        self.published = Published::new(count.div_ceil(LANES));
        for shard in &mut self.shards {
            shard.sums = Sums::new(graph.share(), count.div_ceil(LANES));
            shard.profiles.admit_attributes(count);
        }
        self.sweep = Some(0);
    }

    /// Refits each time the count of events doubles, and at least once a window.
    fn refit_scales_if_due(&mut self, graph: &Graph) {
        let (events, now) = (graph.totals().events, graph.newest().unwrap_or_default());
        let (events_then, then) = self.fitted_at;
        let is_old = graph.window().is_some_and(|window| now.saturating_sub(then) >= window);
        if events > events_then && (events >= 2 * events_then || is_old) {
            let size = SCALE_SAMPLE.max(2 * graph.changes().records);
            let scales = Scales::fit(graph, &sample(graph, size, self.seed));
            if !self.scales.resembles(&scales) {
                (self.scales, self.sweep) = (scales, Some(0));
            }
            self.fitted_at = (events, now);
        }
    }

    /// Counts the edges to confirmed nodes that the last tick made and broke.
    fn count_confirmed(&mut self, graph: &Graph) {
        for &EdgeChange { ends: [a, b], added } in &graph.changes().edges {
            for (node, peer) in [(a, b), (b, a)] {
                if self.is_confirmed[peer as usize] && graph.share().owns(node) {
                    self.shards[shard_of(node)].profiles.count_confirmed(node, added);
                }
            }
        }
        graph.changes().dead.iter().for_each(|&node| self.confirm(graph, node, false));
    }

    /// Carries any sweep on by one step, and takes about the neighbour visits that it costs from `visits`.
    fn sweep_on(&mut self, graph: &Graph, visits: &mut usize) {
        let Some(next) = self.sweep.take() else { return };
        let usual = 2 * graph.edge_count() / graph.slots().max(1);
        for node in next..graph.slots() as Node {
            if *visits == 0 || (node - next) as usize == REPUBLISHED_AT_ONCE {
                self.sweep = Some(node);
                break;
            }
            self.sweep_node(graph, node);
            // Only its owner knows a node's degree, and all processes must stop at the same one.
            *visits =
                visits.saturating_sub(1 + if graph.peers().is_alone() { graph.vertex(node).degree() } else { usual });
        }
    }

    fn sweep_node(&mut self, graph: &Graph, node: Node) {
        self.shards[shard_of(node)].swept.extend(graph.share().owns(node).then_some(node));
    }

    /// Has every node publish. All will then rebuild their sums, so none needs to be told of differences.
    fn republish_all(&mut self, graph: &Graph) {
        for first in (0..graph.slots()).step_by(REPUBLISHED_AT_ONCE) {
            for node in first as Node..graph.slots().min(first + REPUBLISHED_AT_ONCE) as Node {
                self.sweep_node(graph, node);
            }
            self.review(graph, None, false);
            self.outboxes.iter_mut().for_each(Outbox::clear);
        }
        self.sweep = None;
    }

    /// The first phase of a tick: nodes are described afresh, and those that have drifted publish.
    ///
    /// With no `changes` only swept nodes are.
    fn review(&mut self, graph: &Graph, changes: Option<&Changes>, tells_neighbours: bool) {
        let Self { shards, outboxes, published, scales, .. } = self;
        let rules = Rules::new(graph, changes, published, scales, self.tolerance, self.is_wide);
        let work = shards.iter().map(|shard| shard.work(&rules)).sum();
        parallel::each(shards.iter_mut().zip(&mut *outboxes), work, |(shard, outbox)| {
            shard.review(&rules, outbox);
        });
        if !graph.peers().is_alone() {
            swap_news(outboxes, graph.peers(), published.features.width());
        }
        published.exchange(outboxes, tells_neighbours.then_some(graph));
    }

    /// The second phase: sums take in what was published.
    fn catch_up(&mut self, graph: &Graph, changes: Option<&Changes>) {
        let Self { shards, outboxes, published, scales, .. } = self;
        let rules = Rules::new(graph, changes, published, scales, self.tolerance, self.is_wide);
        let work = shards.iter().map(|shard| shard.work(&rules)).sum();
        let news: Vec<_> = outboxes.iter().filter(|outbox| !outbox.changes.is_empty()).collect();
        parallel::each(shards.iter_mut(), work, |shard| shard.catch_up(&rules, &news));
        outboxes.iter_mut().for_each(Outbox::clear);

        // The centre is summed afresh if what has been taken from it dwarfs what is left.
        let size = |shards: &[Shard]| shards.iter().map(|shard| shard.sums.centre_size()).sum();
        if size(shards) < CANCELLATION * self.peak_centre {
            shards.iter_mut().for_each(|shard| shard.sums.centre.fill(Halves::default()));
            graph
                .nodes()
                .filter(|&node| graph.share().owns(node))
                .for_each(|node| shards[shard_of(node)].sums.add_to_centre(node));
            self.peak_centre = 0.0;
        }
        self.peak_centre = self.peak_centre.max(size(shards));
        self.latest_centre = values::direction(shards, graph.peers());
    }
}
