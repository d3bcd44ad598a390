//! The nodes that one task owns. In each phase of a tick a shard changes only its own, so shards need no locks.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::Columns;
use super::behaviour::behaviour;
use super::profile::Profiles;
use super::published::{Change, Outbox, Published, Push, weight};
use super::scales::Scales;
use super::sums::{Sum, Sums, Term};
use super::vector::with_scratch;
use super::visits::TASK_NODES;
use crate::cluster::Share;
use crate::graph::{Changes, EdgeChange, Graph, Node, Touch};
use crate::shards::SHARDS;
use crate::table::{AHEAD, Block, PerNode, fetched, prefetch};

/// The most by which a hub's weight may outdrift the tolerance.
const MOST_SLACK: f64 = 6.0;

/// What every shard reads in a phase.
pub(super) struct Rules<'a> {
    graph: &'a Graph,
    /// Those of the tick that the phase follows, if it follows one.
    changes: Option<&'a Changes>,
    published: &'a Published,
    scales: &'a Scales,
    tolerance: f64,
    is_wide: bool,
    /// False for a graph with attributes and neither times nor amounts, which has only structure.
    has_behaviour: bool,
    /// The weight of a node of mean degree.
    usual_weight: f64,
}

impl<'a> Rules<'a> {
    pub fn new(
        graph: &'a Graph,
        changes: Option<&'a Changes>,
        published: &'a Published,
        scales: &'a Scales,
        tolerance: f64,
        is_wide: bool,
    ) -> Self {
        let has_behaviour = graph.attribute_count() == 0 || graph.totals().has_amounts() || graph.newest() != Some(0);
        let usual_weight = (1.0 + 2.0 * graph.edge_count() as f64 / graph.node_count().max(1) as f64).sqrt().recip();
        Self { graph, changes, published, scales, tolerance, is_wide, has_behaviour, usual_weight }
    }

    /// The nodes of a shard that the tick reached.
    fn touched(&self, shard: usize) -> &'a [(Node, Touch)] {
        self.changes.map_or(&[], |changes| &changes.shards[shard].touched)
    }
}

/// The sizes that describe a node.
type Sizes = [f32; 8];

#[repr(align(128))]
pub(super) struct Shard {
    number: usize,
    share: Share,
    pub sums: Sums,
    pub profiles: Profiles,
    /// Each node's sizes when it last moved; all zeros if it has published since.
    sizes: PerNode<Sizes>,
    is_publishing: Vec<bool>,
    /// The nodes that a sweep has reached, which publish in any case.
    pub swept: Vec<Node>,
    /// Those that the tick reached, and that have moved.
    pub moved: Vec<(Node, Touch)>,
    /// Scratch space for the changed edges that are not those of publishers.
    edges: Vec<EdgeChange>,
    publishers: Vec<Node>,
    /// Scratch space for the pushes that are not to publishers, each with the place of its outbox.
    inbox: Vec<(Push, u32)>,
}

impl Shard {
    pub fn new(number: usize, graph: &Graph) -> Self {
        Self {
            number,
            share: graph.share(),
            sums: Sums::new(graph.share(), 1),
            profiles: Profiles::new(graph.share(), Columns::of(graph)),
            sizes: PerNode::default(),
            is_publishing: Vec::new(),
            moved: Vec::new(),
            swept: Vec::new(),
            edges: Vec::new(),
            publishers: Vec::new(),
            inbox: Vec::new(),
        }
    }

    pub fn grow(&mut self, slots: usize, is_wide: bool) {
        let places = self.share.slots(slots).div_ceil(SHARDS);
        self.sums.grow(places);
        self.profiles.grow(if is_wide { places } else { 0 });
        self.sizes.grow(places);
        self.is_publishing.resize(places, false);
    }

    /// About how many nodes the next phase has to see to.
    pub fn work(&self, rules: &Rules<'_>) -> usize {
        rules.touched(self.number).len() + self.swept.len() + self.publishers.len()
    }

    /// Describes the nodes reached, puts what they publish in `outbox`, and follows the edges of those that do not.
    pub fn review(&mut self, rules: &Rules<'_>, outbox: &mut Outbox) {
        if self.work(rules) > 0 {
            dispatch!(Level::new(), simd => review(simd, self, rules, outbox));
        }
    }

    /// Takes in what every shard has published, and notes which of the nodes touched have moved.
    pub fn catch_up(&mut self, rules: &Rules<'_>, outboxes: &[&Outbox]) {
        if rules.changes.is_some() {
            self.moved.clear();
        }
        if self.work(rules) > 0 || outboxes.iter().any(|outbox| !outbox.pushes[self.number].is_empty()) {
            dispatch!(Level::new(), simd => catch_up(simd, self, rules, outboxes));
        }
    }

    #[inline(always)]
    fn review_node<S: Simd>(&mut self, simd: S, rules: &Rules<'_>, node: Node, is_swept: bool, outbox: &mut Outbox) {
        let Rules { graph, published, scales, tolerance, .. } = *rules;
        let behaviour = behaviour(graph, node, scales.unit);
        if rules.is_wide {
            self.profiles.describe(graph, node, &if rules.has_behaviour { behaviour } else { Block::default() });
        }
        let (standardised, weight) = ([scales.features(&behaviour)], weight(graph, node));
        let features = if graph.attribute_count() > 0 { graph.attributes(node) } else { &standardised };
        // A hub weighs less with its neighbours than other nodes do, so the same error there takes more drift.
        let limits = [tolerance, tolerance * (rules.usual_weight / weight).clamp(1.0, MOST_SLACK)];
        if is_swept || weight == 0.0 || published.has_drifted(simd, node, features, weight, limits) {
            let old = Term::new(simd, published.features.row(node), -published.weights[node]);
            let new = Term::new(simd, features, weight);
            outbox.changes.push(Change { node, weights: [new.weight, old.weight], masses: [new.mass, old.mass] });
            outbox.features.extend_from_slice(features);
            self.publishers.push(node);
            self.is_publishing[self.share.place(node) as usize] = true;
            self.sizes[self.share.place(node)] = Sizes::default();
        }
    }

    #[inline(always)]
    fn take_pushes<S: Simd>(&mut self, simd: S, published: &Published, outboxes: &[&Outbox], width: usize) {
        let lists = || outboxes.iter().map(|outbox| &outbox.pushes[self.number][..]);
        let count = lists().filter(|pushes| !pushes.is_empty()).map(|pushes| fetched(pushes).len()).sum();
        if count > self.inbox.len() {
            self.inbox.resize(count, Default::default());
        }
        let mut kept = 0;
        for (pushes, outbox) in lists().zip(0..) {
            for &push in pushes {
                self.inbox[kept] = (push, outbox);
                // A publisher rebuilds its own sums, so it needs no differences.
                kept += usize::from(!self.is_publishing[self.share.place(push.to) as usize]);
            }
        }
        // Fetching runs ahead of the work from before its start.
        for index in 0..kept + AHEAD.min(kept) {
            if let Some(&(Push { change, .. }, outbox)) = self.inbox[..kept].get(index + AHEAD) {
                prefetch(&outboxes[outbox as usize].changes[change as usize]);
            }
            if let Some(&(Push { to, change }, outbox)) = self.inbox[..kept].get(index) {
                let outbox = outboxes[outbox as usize];
                self.sums.prefetch(to, width);
                prefetch(published.features.row_of(to, width));
                prefetch(&outbox.features[change as usize * width..][..width]);
                prefetch(published.features.row_of(outbox.changes[change as usize].node, width));
            }
            let Some(index) = index.checked_sub(AHEAD.min(kept)) else { continue };
            let (Push { to, change }, outbox) = self.inbox[index];
            let outbox = outboxes[outbox as usize];
            let Change { node, weights, masses } = outbox.changes[change as usize];
            let new = Term { features: published.features.row_of(node, width), weight: weights[0], mass: masses[0] };
            let features = &outbox.features[change as usize * width..][..width];
            let old = Term { features, weight: weights[1], mass: masses[1] };
            self.sums.follow_change(simd, to, published.features.row_of(to, width), [new, old]);
        }
    }

    /// Whether a node has moved, in which case later movement is measured from here.
    #[inline(always)]
    fn note_movement<S: Simd>(&mut self, simd: S, rules: &Rules<'_>, node: Node) -> bool {
        let (vertex, [incoming, outgoing]) = (rules.graph.vertex(node), rules.graph.flows(node));
        let (degree, unit) = (vertex.degree() as f64, rules.scales.unit.size);
        let sizes = [
            // The sizes of a node that has just published differ from these in any case.
            1.0,
            degree,
            // A hub's first few triangles double its count, but hardly move its clustering.
            vertex.triangles as f64 + degree,
            f64::from(incoming.count),
            f64::from(outgoing.count),
            incoming.total / unit,
            outgoing.total / unit,
            self.sums.neighbourhood_size(simd, node),
        ];
        let (now, then, tolerance) =
            (sizes.map(|size| size as f32), &mut self.sizes[self.share.place(node)], rules.tolerance as f32);
        let differs = |any, (now, then): (&f32, &f32)| any | ((now - then).abs() > tolerance * then);
        let has_moved = rules.graph.is_live(node) && now.iter().zip(&*then).fold(tolerance == 0.0, differs);
        *then = if has_moved { now } else { *then };
        has_moved
    }
}

#[simd]
fn review<S: Simd>(simd: S, shard: &mut Shard, rules: &Rules<'_>, outbox: &mut Outbox) {
    let Rules { graph, published, .. } = *rules;
    let (mut swept, touched) = (std::mem::take(&mut shard.swept), rules.touched(shard.number));
    // Swept nodes come first, and have no touch.
    let visit = |index: usize| match index.checked_sub(swept.len()) {
        None => Some((swept[index], None)),
        Some(index) => touched.get(index).map(|&(node, touch)| (node, Some(touch))),
    };
    let count = swept.len() + touched.len();
    let ahead = count.min(AHEAD / 2);
    for index in 0..count + ahead {
        if let Some((later, _)) = visit(index) {
            graph.prefetch(later);
            published.prefetch(later);
            prefetch(&shard.sizes[shard.share.place(later)]);
            rules.is_wide.then(|| shard.profiles.prefetch(later));
        }
        let Some((node, touch)) = index.checked_sub(ahead).and_then(visit) else { continue };
        match touch {
            _ if shard.is_publishing[shard.share.place(node) as usize] => {}
            Some(Touch::Corner) if rules.is_wide => shard.profiles.describe_structure(graph, node),
            Some(Touch::Corner) => {}
            _ => shard.review_node(simd, rules, node, touch.is_none(), outbox),
        }
    }
    swept.clear();
    shard.swept = swept;

    let changed = rules.changes.iter().flat_map(|changes| &changes.shards[shard.number].edges);
    shard.edges.extend(changed.filter(|edge| !shard.is_publishing[shard.share.place(edge.ends[0]) as usize]));
    let fetch = |sums: &Sums, &EdgeChange { ends: [node, peer], .. }: &EdgeChange| {
        sums.prefetch(node, published.features.width());
        published.prefetch(peer);
    };
    shard.edges.iter().take(AHEAD / 2).for_each(|edge| fetch(&shard.sums, edge));
    for (index, &EdgeChange { ends: [node, peer], added }) in shard.edges.iter().enumerate() {
        shard.edges.get(index + AHEAD / 2).inspect(|later| fetch(&shard.sums, later));
        let sign = if added { 1.0 } else { -1.0 };
        let term = Term::new(simd, published.features.row(peer), sign * published.weights[peer]);
        shard.sums.follow_edge(simd, node, published.features.row(node), term, weight(graph, node));
    }
    shard.edges.clear();
}

#[simd]
fn catch_up<S: Simd>(simd: S, shard: &mut Shard, rules: &Rules<'_>, outboxes: &[&Outbox]) {
    let Rules { graph, published, .. } = *rules;
    with_scratch!(scratch: [Sum; published.features.width()], 1 => {
        shard.take_pushes(simd, published, outboxes, scratch.len());
        shard.publishers.extend(shard.sums.drain_worn());
        for nodes in shard.publishers.chunks(4 * TASK_NODES) {
            shard.sums.rebuild(simd, graph, published, nodes, scratch);
        }
    });
    for node in shard.publishers.drain(..) {
        shard.is_publishing[shard.share.place(node) as usize] = false;
    }
    let touched = rules.touched(shard.number);
    for (index, &(node, touch)) in touched.iter().enumerate() {
        if let Some(&(later, _)) = touched.get(index + AHEAD) {
            graph.prefetch(later);
            prefetch(&shard.sums.of(later, published.features.width())[0].aligned);
            prefetch(&shard.sizes[shard.share.place(later)]);
        }
        if shard.note_movement(simd, rules, node) {
            shard.moved.push((node, touch));
        }
    }
}
