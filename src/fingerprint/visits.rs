//! Walking the neighbours of many nodes without waiting for memory.

use crate::cluster::Share;
use crate::graph::{Graph, Link, Node};
use crate::table::{fetching, prefetch};

/// Nodes to a task: enough to outweigh handing them to another thread, and few enough to share out evenly.
pub(super) const TASK_NODES: usize = 128;

/// A visit is brief, so a walk fetches further ahead than other loops do.
const FAR_AHEAD: usize = 32;

/// Each node followed by its neighbours, all end to end, so that a walk can fetch ahead from one node into the next.
#[derive(Default)]
pub(super) struct Visits {
    stops: Vec<Node>,
    /// How many neighbours follow each node.
    pub counts: Vec<usize>,
}

impl Visits {
    /// There must be some `nodes`. One with over `most` neighbours gets an even sample of at most that many.
    pub fn new(graph: &Graph, nodes: &[Node], most: usize) -> Self {
        let vertices = fetching(nodes, |&node| prefetch(graph.vertex(node)));
        let lists: Vec<_> = vertices.map(|&node| (node, graph.vertex(node).links())).collect();
        let mut stops = Vec::with_capacity(lists.iter().map(|(_, links)| 1 + links.len().min(most)).sum());
        let list = |&(node, links): &(Node, &[Link])| {
            stops.push(node);
            if links.len() <= most {
                stops.extend(links.iter().map(|link| link.peer));
            } else {
                let stride = links.len() as f64 / most as f64;
                stops.extend((0..most as u32).map(|turn| links[((f64::from(turn) + 0.5) * stride) as usize].peer));
            }
            links.len().min(most)
        };
        let counts = fetching(&lists, |(_, links)| prefetch(*links)).map(list).collect();
        Self { stops, counts }
    }

    /// How many of its node's neighbours each stop stands for.
    pub fn weights(&self, graph: &Graph, nodes: &[Node]) -> Vec<f64> {
        let weight = |(&node, &count): (&Node, &usize)| graph.vertex(node).degree() as f64 / count.max(1) as f64;
        nodes.iter().zip(&self.counts).map(weight).collect()
    }

    /// Leaves out the stops in other shares than the nodes' own. Gives for each node a bit for each process that had any.
    pub fn keep_within(&mut self, share: Share) -> Vec<u64> {
        let (mut from, mut to) = (0, 0);
        let keep = |count: &mut usize| {
            let (first, end, mut owners) = (to, from + *count + 1, 0);
            for index in from..end {
                let owner = share.owner(self.stops[index]);
                self.stops[to] = self.stops[index];
                to += usize::from(owner == share.process());
                owners |= 1 << owner;
            }
            (from, *count) = (end, to - first - 1);
            owners
        };
        let owners = self.counts.iter_mut().map(keep).collect();
        self.stops.truncate(to);
        owners
    }

    /// What `fetch` finds at each stop in turn. It is called some way ahead, so that it can start loading that.
    #[inline(always)]
    pub fn walk<T: Copy, F: Fn(Node) -> T>(&self, fetch: F) -> Walk<'_, T, F> {
        let mut found = [fetch(self.stops[0]); FAR_AHEAD];
        for (found, &node) in found.iter_mut().zip(&self.stops) {
            *found = fetch(node);
        }
        Walk { stops: &self.stops, at: 0, found, fetch }
    }
}

pub(super) struct Walk<'a, T, F> {
    stops: &'a [Node],
    at: usize,
    found: [T; FAR_AHEAD],
    fetch: F,
}

impl<T: Copy, F: Fn(Node) -> T> Walk<'_, T, F> {
    /// The node at the next stop.
    #[inline(always)]
    pub fn node(&self) -> Node {
        self.stops[self.at]
    }

    /// Passes the next stop, and gives what is there.
    #[inline(always)]
    pub fn step(&mut self) -> T {
        let found = self.found[self.at % FAR_AHEAD];
        if let Some(&later) = self.stops.get(self.at + FAR_AHEAD) {
            self.found[self.at % FAR_AHEAD] = (self.fetch)(later);
        }
        self.at += 1;
        found
    }
}
