//! The undirected simple graph under the events, with its triangles.

use std::cell::RefCell;

use super::Node;
use super::changes::{Changes, EdgeChange, Touch};
use super::links::{Link, Links};
use crate::cluster::Share;
use crate::parallel;
use crate::shards::{Sharded, shard_of};
use crate::table::{fetching, prefetch};

/// Between two nodes above this degree, marking the neighbours of one beats looking up those of the other, unless it
/// has many times more.
const DENSE: usize = 8;
const MARKS_PER_LOOK_UP: usize = 8;
/// The edges whose triangles one task finds, and the most corners that all tasks together may come to hold.
const TASK_EDGES: usize = 32;
const CORNERS_AT_ONCE: usize = 1 << 20;

thread_local! {
    /// By node, and all false between uses.
    static MARKS: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
}

/// What an event was to one of its ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meeting {
    /// The first between the two.
    New,
    /// The sender's first to a neighbour.
    Reply,
    Other,
}

/// An edge that comes or goes, with how many of each end's links were there beside it.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [Node; 2],
    pub degrees: [u32; 2],
}

/// A node's place in the graph. That of another process's node has only its events, and its links to this one's.
#[derive(Default)]
#[repr(align(64))]
pub struct Vertex {
    pub(super) links: Links,
    /// Triangles through the node.
    pub triangles: u64,
    /// Neighbours that have paid it.
    pub payers: u32,
    /// Neighbours that it has paid, or used.
    pub payees: u32,
    /// Of those, the shared things.
    pub things: u32,
    /// Its events in the window, in and out.
    pub(super) events: u32,
}

impl Vertex {
    /// Its neighbours, in an order that depends only on the order of events.
    #[inline(always)]
    pub fn links(&self) -> &[Link] {
        self.links.as_slice()
    }

    /// Whether `peer` is one of them.
    pub fn is_linked_to(&self, peer: Node) -> bool {
        self.links.contains(peer)
    }

    /// The number of its neighbours.
    #[inline(always)]
    pub fn degree(&self) -> usize {
        self.links().len()
    }

    /// The share of pairs of its neighbours that are neighbours too; 0 below degree 2.
    #[inline]
    pub fn clustering(&self) -> f64 {
        let degree = self.degree() as f64;
        2.0 * self.triangles as f64 / (degree * (degree - 1.0)).max(1.0)
    }

    /// Starts loading the ends of its list of links, which is all of a short one.
    #[inline(always)]
    pub(super) fn prefetch_links(&self) {
        self.links().first().into_iter().chain(self.links().last()).for_each(prefetch);
    }

    /// Counts an event with another node. The receiver cannot tell a reply, so the caller counts that for both.
    #[inline(always)]
    pub(super) fn meet(&mut self, peer: Node, is_sender: bool) -> Meeting {
        if !self.links.contains(peer) {
            self.links.add(Link { peer, sent: is_sender.into() });
            let peers = if is_sender { &mut self.payees } else { &mut self.payers };
            *peers = peers.wrapping_add(1);
            return Meeting::New;
        }
        if !is_sender {
            return Meeting::Other;
        }
        let sent = self.links.sent(peer);
        *sent += 1;
        if *sent == 1 { Meeting::Reply } else { Meeting::Other }
    }
}

/// Exact degrees and triangle counts. An edge that appears or goes costs the smaller degree of its ends.
///
/// It holds the edges of one share's nodes, and counts each triangle whose third corner is among them.
#[derive(Default)]
pub(super) struct Adjacency {
    share: Share,
    /// The triangles counted for other processes' nodes in this tick.
    pub owed: Vec<(Node, i64)>,
    pub vertices: Sharded<Vertex>,
    pub edges: usize,
    pub triangles: u64,
    slots: usize,
}

impl Adjacency {
    pub fn new(share: Share) -> Self {
        Self { share, ..Self::default() }
    }

    pub fn grow(&mut self, slots: usize) {
        self.vertices.grow(slots);
        self.slots = slots;
    }

    /// Takes back an event that [`Vertex::meet`] counted, and returns whether its edge has none left.
    #[inline]
    pub fn take_back(&mut self, src: Node, dst: Node) -> bool {
        let sent = self.vertices[src].links.sent(dst);
        *sent -= 1;
        if *sent > 0 {
            return false;
        }
        self.count_peers(src, dst, -1);
        *self.vertices[dst].links.sent(src) == 0
    }

    /// The counts of another process's node mean nothing here, and may wrap.
    #[inline(always)]
    pub fn count_peers(&mut self, src: Node, dst: Node, step: i32) {
        self.vertices[src].payees = self.vertices[src].payees.wrapping_add_signed(step);
        self.vertices[dst].payers = self.vertices[dst].payers.wrapping_add_signed(step);
    }

    /// Removes an edge that has no event left, which may be between other processes' nodes.
    pub fn cut(&mut self, src: Node, dst: Node, changes: &mut Changes) {
        if self.holds(src, dst) {
            self.vertices[src].links.remove(dst);
            self.vertices[dst].links.remove(src);
            changes.edges.push(EdgeChange { ends: [src, dst], added: false });
            for ends in [[src, dst], [dst, src]].into_iter().filter(|ends| self.share.owns(ends[0])) {
                changes.shards[shard_of(ends[0])].edges.push(EdgeChange { ends, added: false });
            }
        }
        let edge = Edge { ends: [src, dst], degrees: [src, dst].map(|end| self.vertices[end].degree() as u32) };
        let mut corners = Vec::new();
        self.find_corners(edge, &mut corners);
        self.count_edge(edge, &corners, -1, changes);
    }

    /// Whether an edge between the two nodes is kept here.
    #[inline(always)]
    pub fn holds(&self, src: Node, dst: Node) -> bool {
        self.share.owns(src) || self.share.owns(dst)
    }

    /// Counts edges that have been linked, and the triangles that each closed.
    ///
    /// Links are in order of arrival, so what an edge found at its ends can be seen afterwards, on any thread.
    pub fn count_new(&mut self, mut edges: &[Edge], changes: &mut Changes) {
        while !edges.is_empty() {
            let mut most = 0;
            let fits = |edge: &&Edge| {
                let before = most;
                most += edge.degrees[0].min(edge.degrees[1]) as usize;
                before < CORNERS_AT_ONCE
            };
            let (now, later) = edges.split_at(edges.iter().take_while(fits).count());
            let mut found = vec![(Vec::new(), [0; TASK_EDGES]); now.len().div_ceil(TASK_EDGES)];
            parallel::each(now.chunks(TASK_EDGES).zip(&mut found), now.len(), |(edges, (corners, counts))| {
                edges.iter().flat_map(|edge| edge.ends).for_each(|end| prefetch(&self.vertices[end]));
                let fetch = |edge: &Edge| edge.ends.iter().for_each(|&end| self.vertices[end].prefetch_links());
                for (&edge, count) in fetching(edges, fetch).zip(counts) {
                    *count = self.find_corners(edge, corners);
                }
            });
            for (edges, (corners, counts)) in now.chunks(TASK_EDGES).zip(&found) {
                let mut corners = &corners[..];
                for (&edge, &count) in edges.iter().zip(counts) {
                    self.count_edge(edge, corners.split_off(..count).unwrap_or_default(), 1, changes);
                }
            }
            edges = later;
        }
    }

    /// Appends the nodes that were neighbours of both ends, and says how many.
    #[inline]
    fn find_corners(&self, Edge { ends, degrees }: Edge, corners: &mut Vec<Node>) -> usize {
        let (small, before) = (usize::from(degrees[0] > degrees[1]), corners.len());
        let links = |end: usize| &self.vertices[ends[end]].links()[..degrees[end] as usize];
        let (peers, many) = (links(small).iter().map(|link| link.peer), links(1 - small));
        corners.reserve(peers.len());
        if peers.len() > DENSE && many.len() < MARKS_PER_LOOK_UP * peers.len() {
            MARKS.with_borrow_mut(|marks| {
                marks.resize(marks.len().max(self.slots), false);
                many.iter().for_each(|link| marks[link.peer as usize] = true);
                corners.extend(peers.filter(|&peer| marks[peer as usize]));
                many.iter().for_each(|link| marks[link.peer as usize] = false);
            });
        } else {
            let large = &self.vertices[ends[1 - small]].links;
            corners.extend(peers.filter(|&peer| large.is_among_first(many.len(), peer)));
        }
        corners.len() - before
    }

    /// Adds `step` for an edge, and for the triangle at each of `corners`.
    #[inline]
    fn count_edge(&mut self, Edge { ends, .. }: Edge, corners: &[Node], step: i64, changes: &mut Changes) {
        self.edges = self.edges.wrapping_add_signed(step as isize);
        let (share, mut closed) = (self.share, 0);
        for &corner in corners.iter().filter(|&&corner| share.owns(corner)) {
            self.count_triangles(corner, step);
            changes.touch(corner, Touch::Corner);
            closed += step;
        }
        if closed != 0 {
            ends.into_iter().for_each(|end| self.count_triangles(end, closed));
            self.triangles = self.triangles.wrapping_add_signed(closed);
        }
    }

    #[inline]
    pub fn count_triangles(&mut self, node: Node, more: i64) {
        if self.share.owns(node) {
            self.vertices[node].triangles = self.vertices[node].triangles.wrapping_add_signed(more);
        } else {
            self.owed.push((node, more));
        }
    }
}
