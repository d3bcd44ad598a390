//! Copying the tracker's state while it goes on running.
//!
//! Nodes are copied a slice at a time between ticks, and those that change meanwhile are copied again at the end.
//! Fingerprints are left out: they follow from the graph, and are most of the memory.

use foldhash::HashSet;

use super::{Command, Tracker};
use crate::cluster::Owned;
use crate::engine::Settings;
use crate::engine::labels::Labels;
use crate::graph::{Graph, Node};
use crate::score::Portrait;
use crate::score::declare::Declare;
use crate::store::{Damage, Version, encode_into, take};
use crate::table::{fetching, prefetch};

/// A slice ends at about this size, which takes a few milliseconds to fill.
const SLICE_BYTES: usize = 6 << 20;

#[derive(Default)]
pub(super) struct Snapshot {
    /// Nodes below this number have been copied.
    next: Node,
    /// Those of them that have changed since.
    stale: HashSet<Node>,
}

impl Snapshot {
    pub fn follow(&mut self, graph: &Graph) {
        self.stale.extend(graph.changes().touched().map(|(node, _)| node).filter(|&node| node < self.next));
    }
}

impl Tracker {
    /// The next slice of a snapshot, which this begins if need be, or `None` once every node has been copied.
    pub fn next_slice(&mut self) -> Option<Vec<u8>> {
        self.command(|| Command::NextSlice);
        self.copy_slice()
    }

    fn copy_slice(&mut self) -> Option<Vec<u8>> {
        let (first, mut bytes) = (self.snapshot.get_or_insert_default().next, Vec::new());
        let (peers, mut next) = (self.graph.peers(), first);
        while (next as usize) < self.graph.slots() && peers.gather(bytes.len()).iter().sum::<usize>() < SLICE_BYTES {
            let nodes: Vec<_> = (next..self.graph.slots() as Node).take(128 * peers.share.processes().pow(2)).collect();
            self.save_nodes(&nodes, &mut bytes);
            next += nodes.len() as Node;
        }
        let slice = (next > first).then(|| self.joined(bytes));
        self.snapshot.get_or_insert_default().next = next;
        slice
    }

    /// The first process gets the others' `bytes` after its own. So a checkpoint is the same on any number of them.
    fn joined(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let others = self.graph.peers().report(|| std::mem::take(&mut bytes));
        others.iter().for_each(|others| bytes.extend_from_slice(others));
        bytes
    }

    /// Whether the snapshot has had every node.
    pub fn is_copied(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.next as usize == self.graph.slots())
    }

    /// Ends the snapshot at this tick: gives `keep` its remaining slices, and returns all that belongs to no node.
    pub fn end_snapshot(&mut self, mut keep: impl FnMut(Vec<u8>)) -> Vec<u8> {
        self.command(|| Command::EndSnapshot);
        std::iter::from_fn(|| self.copy_slice()).for_each(&mut keep);
        let stale = Vec::from_iter(self.snapshot.take().unwrap_or_default().stale);
        let mut stale = self.graph.peers().gather(stale).concat();
        stale.sort_unstable();
        for nodes in stale.chunks(1 << 14) {
            let mut bytes = Vec::new();
            self.save_nodes(nodes, &mut bytes);
            keep(self.joined(bytes));
        }
        let ((waiting, next_quiet), mut rest) = (self.schedule.backlog(), Vec::new());
        let backlog = (self.graph.peers().gather(waiting).concat(), next_quiet);
        if !self.graph.peers().is_first() {
            return rest;
        }
        self.graph.save_rest(&mut rest);
        self.fingerprints.save(&mut rest);
        encode_into(&mut rest, &(&self.labels, backlog, self.support_version, self.ticks));
        encode_into(&mut rest, &(self.learning.model.as_ref().map(Declare::save), self.learning.age));
        rest
    }

    fn save_nodes(&self, nodes: &[Node], bytes: &mut Vec<u8>) {
        for &node in fetching(&self.graph.share().among(nodes), |&node| prefetch(self.graph.vertex(node).links())) {
            encode_into(bytes, &(node, self.labels.memory.as_ref().map(|memory| &memory.live[node])));
            self.graph.save_node(node, bytes);
        }
    }

    /// Makes sure that later support sets get versions above `version`, which results already carry.
    pub fn pass_version(&mut self, version: u64) {
        self.command(|| Command::PassVersion(version));
        self.support_version = self.support_version.max(version);
        self.references.clear();
    }
}

/// A tracker on its way back from a snapshot.
pub struct Loading {
    tracker: Tracker,
    portraits: Owned<Portrait>,
}

impl Loading {
    /// The window, the detector, the support size and the label horizon must be those of the snapshot.
    pub fn new(settings: &Settings) -> Self {
        Self { tracker: Tracker::new(settings), portraits: Owned::new(settings.peers.share) }
    }

    /// Takes the next slice.
    pub fn load_slice(&mut self, mut bytes: &[u8]) -> Result<(), Damage> {
        self.tracker.command(|| Command::LoadSlice(Version::being_read(), bytes));
        while !bytes.is_empty() {
            let (node, portrait): (Node, Option<Portrait>) = take(&mut bytes)?;
            self.tracker.graph.load_node(node, &mut bytes)?;
            if let Some(portrait) = portrait {
                self.portraits.grow(self.tracker.graph.slots());
                self.portraits.get_mut(node).into_iter().zip([portrait]).for_each(|(place, it)| *place = it);
            }
        }
        Ok(())
    }

    /// Takes what [`Tracker::end_snapshot`] returned. Every fingerprint starts exact.
    pub fn finish(self, mut rest: &[u8]) -> Result<Tracker, Damage> {
        let Self { mut tracker, portraits } = self;
        tracker.command(|| Command::EndLoading(Version::being_read(), rest));
        let Tracker { graph, fingerprints, labels, schedule, support_version, ticks, learning, settings, .. } =
            &mut tracker;
        graph.load_rest(&mut rest)?;
        fingerprints.load(graph, &mut rest)?;
        let backlog;
        (*labels, backlog, *support_version, *ticks) = take::<(Labels, _, _, _)>(&mut rest)?;
        let model: Option<&[u8]>;
        (model, learning.age) = take(&mut rest)?;
        let model = model.map(|model| Declare::load(model, settings.device)).transpose();
        learning.model = model.map_err(|_| Damage("its model cannot be loaded"))?;
        if let Some(memory) = &mut labels.memory {
            memory.live = portraits;
        }
        labels.attach(graph, fingerprints, settings);
        schedule.resume(graph, backlog);
        tracker.had_labels = tracker.labels.counted > 0;
        tracker.population.update(&tracker.graph, &mut tracker.fingerprints, &tracker.settings, true);
        Ok(tracker)
    }
}
