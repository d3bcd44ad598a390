//! Which nodes a tick scores.

use std::collections::VecDeque;

use super::Cause;
use crate::cluster::{RUN, Share};
use crate::fingerprint::{CROWD, Fingerprints};
use crate::graph::{Graph, Node, Touch};
use crate::table::{AHEAD, prefetch};

/// What each record adds to the budget for nodes that wait, and to the budget for quiet nodes.
const WAITING_PER_RECORD: f64 = 1.0 / 8.0;
const QUIET_PER_RECORD: f64 = 1.0 / 64.0;
/// What each new label adds to the budget for nodes that wait, since its neighbours do.
const WAITING_PER_LABEL: f64 = 64.0;
/// A node takes one from a budget, and one more for this many neighbours.
const NEIGHBOURS_PER_ROW: f64 = 32.0;

#[derive(Clone, Copy, Default)]
struct Turn {
    /// Why the node waits, if it still does.
    waiting: Option<Cause>,
    is_queued: bool,
    is_chosen: bool,
}

/// Nodes that records named are scored at once. Others wait, so that a tick's cost follows its records.
#[derive(Default)]
pub(super) struct Schedule {
    share: Share,
    /// Kind by kind.
    pub nodes: Vec<Node>,
    pub causes: Vec<Cause>,
    turns: Vec<Turn>,
    queue: VecDeque<Node>,
    waiting_budget: f64,
    quiet_budget: f64,
    next_quiet: usize,
}

impl Schedule {
    /// A schedule for the nodes of one share.
    pub fn new(share: Share) -> Self {
        Self { share, ..Self::default() }
    }

    /// Chooses the nodes of the graph's last tick. `labelled` are those whose label changed in it.
    ///
    /// With `takes_all`, a node that a record names is chosen even if it has not moved.
    pub fn choose(&mut self, graph: &Graph, fingerprints: &Fingerprints, labelled: &[Node], takes_all: bool) {
        self.nodes.clear();
        self.causes.clear();
        self.turns.resize(graph.slots(), Turn::default());
        if takes_all {
            let named =
                graph.changes().touched().filter(|&(node, touch)| touch == Touch::Record && graph.is_live(node));
            named.for_each(|(node, _)| self.add(node, Cause::Event));
        }
        let moved: Vec<_> = fingerprints.moved().collect();
        for (index, &(node, touch)) in moved.iter().enumerate() {
            moved.get(index + 2 * AHEAD).inspect(|&&(later, _)| prefetch(&self.turns[later as usize]));
            match touch {
                Touch::Record => self.add(node, Cause::Event),
                Touch::Expiry => self.defer(node, Cause::Expiry),
                Touch::Corner => self.defer(node, Cause::Neighbour),
            }
        }
        graph.changes().dead.iter().for_each(|&node| self.turns[node as usize].waiting = None);
        let mut things = Vec::new();
        for &node in labelled {
            self.add(node, Cause::Event);
            for link in graph.vertex(node).links() {
                self.defer(link.peer, Cause::Neighbour);
                things.extend(graph.kinds().is_thing(link.peer).then_some(link.peer));
            }
        }
        if graph.kinds().has_shared() {
            things.extend(graph.changes().edges.iter().map(|it| it.ends[1]).filter(|&it| graph.kinds().is_thing(it)));
            self.defer_users(graph, things);
        }
        let records = graph.changes().records as f64;
        self.add_waiting(graph, records * WAITING_PER_RECORD + labelled.len() as f64 * WAITING_PER_LABEL);
        self.add_quiet(graph, records * QUIET_PER_RECORD);
        self.nodes.iter().for_each(|&node| self.turns[node as usize].is_chosen = false);
        if graph.kinds().all().len() > 1 {
            let mut chosen: Vec<_> = self.nodes.drain(..).zip(self.causes.drain(..)).collect();
            chosen.sort_by_key(|&(node, _)| graph.kinds().of(node));
            (self.nodes, self.causes) = chosen.into_iter().unzip();
        }
    }

    /// A change to a thing that a few share is news of each of them, whichever process owns them.
    fn defer_users(&mut self, graph: &Graph, things: Vec<Node>) {
        let things = graph.peers().gather(things).concat();
        for (&thing, _) in things.iter().zip(graph.degrees(&things)).filter(|&(_, users)| users as usize <= CROWD) {
            graph.vertex(thing).links().iter().for_each(|link| self.defer(link.peer, Cause::Neighbour));
        }
    }

    /// The nodes that wait, in order, and where the quiet ones' turns have got to.
    pub fn backlog(&self) -> (Vec<(Node, Cause)>, usize) {
        let waiting = self.queue.iter().filter_map(|&node| Some((node, self.turns[node as usize].waiting?)));
        (waiting.collect(), self.next_quiet)
    }

    /// Takes up a [`Self::backlog`].
    pub fn resume(&mut self, graph: &Graph, (waiting, next_quiet): (Vec<(Node, Cause)>, usize)) {
        self.turns.resize(graph.slots(), Turn::default());
        waiting.into_iter().for_each(|(node, cause)| self.defer(node, cause));
        self.next_quiet = next_quiet;
    }

    fn add(&mut self, node: Node, cause: Cause) {
        let turn = &mut self.turns[node as usize];
        if !turn.is_chosen && self.share.owns(node) {
            (turn.is_chosen, turn.waiting) = (true, None);
            self.nodes.push(node);
            self.causes.push(cause);
        }
    }

    fn defer(&mut self, node: Node, cause: Cause) {
        let turn = &mut self.turns[node as usize];
        if !turn.is_chosen && self.share.owns(node) {
            turn.waiting = Some(cause);
            if !std::mem::replace(&mut turn.is_queued, true) {
                self.queue.push_back(node);
            }
        }
    }

    fn cost(graph: &Graph, node: Node) -> f64 {
        1.0 + graph.vertex(node).degree() as f64 / NEIGHBOURS_PER_ROW
    }

    /// A debt carries over to the next tick, but savings do not.
    fn add_waiting(&mut self, graph: &Graph, earned: f64) {
        self.waiting_budget = self.waiting_budget.min(0.0) + earned / self.share.processes() as f64;
        while let Some(node) = self.queue.pop_front_if(|_| self.waiting_budget > 0.0) {
            self.turns[node as usize].is_queued = false;
            if let Some(cause) = self.turns[node as usize].waiting {
                self.add(node, cause);
                self.waiting_budget -= Self::cost(graph, node);
            }
        }
    }

    fn add_quiet(&mut self, graph: &Graph, earned: f64) {
        self.quiet_budget = self.quiet_budget.min(1.0) + earned / self.share.processes() as f64;
        // A graph may be empty, and a small one may have no node in this share.
        let fewest = if self.share.is_all() { 1 } else { self.share.processes() * RUN as usize };
        while self.quiet_budget >= 1.0 && graph.slots() >= fewest {
            self.next_quiet = (self.next_quiet + 1) % graph.slots();
            let node = self.next_quiet as Node;
            if graph.is_live(node) {
                self.add(node, self.turns[node as usize].waiting.unwrap_or(Cause::Refresh));
            }
            self.quiet_budget -= if self.share.owns(node) { Self::cost(graph, node) } else { 0.0 };
        }
    }
}
