//! The graph as bytes: node by node, then all that belongs to no node.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::window::{History, Window};
use super::{Flow, Graph, Link, Node, Totals};
use crate::event::Time;
use crate::store::{Damage, encode_into, take};
use crate::table::{LANES, Table, numbers, numbers_mut};

#[derive(Serialize, Deserialize)]
struct SavedNode<'a> {
    name: &'a str,
    latest_event: &'a str,
    flows: [Flow; 2],
    links: Cow<'a, [Link]>,
    triangles: u64,
    peers: [u32; 2],
    /// Empty if it has none.
    attributes: Cow<'a, [f32]>,
    histories: Option<Cow<'a, [History; 2]>>,
}

/// The processes of a cluster save a stretch of numbers together, and none is longer than this.
const FURTHEST_AHEAD: usize = 1 << 20;

/// The free numbers, the window, the newest time, the totals and the count of triangles.
type Rest = (Vec<Node>, Option<Window>, Option<Time>, Totals, u64);

impl Graph {
    /// Appends all that is known of one of its own node numbers, whether or not it is live.
    pub fn save_node(&self, node: Node, bytes: &mut Vec<u8>) {
        let (vertex, is_live) = (self.vertex(node), self.is_live(node));
        let attribute_count = if self.has_attributes[node as usize] { self.attribute_count } else { 0 };
        let saved = SavedNode {
            name: if is_live { self.name(node) } else { "" },
            latest_event: if is_live { self.latest_event(node) } else { "" },
            flows: *self.flows(node),
            links: vertex.links().into(),
            triangles: vertex.triangles,
            peers: [vertex.payers, vertex.payees],
            attributes: numbers(self.attributes(node))[..attribute_count].into(),
            histories: self.window.as_ref().map(|window| Cow::Borrowed(&window.histories[node])),
        };
        encode_into(bytes, &saved);
    }

    /// Appends the rest.
    pub fn save_rest(&self, bytes: &mut Vec<u8>) {
        let free = [self.names.free(), &self.changes.dead].concat();
        encode_into(bytes, &(free, &self.window, self.newest, self.totals, self.adjacency.triangles));
    }

    /// Takes what [`Self::save_node`] wrote, in place of any earlier copy. Every process takes every node.
    pub fn load_node(&mut self, node: Node, bytes: &mut &[u8]) -> Result<(), Damage> {
        let saved: SavedNode<'_> = take(bytes)?;
        if self.attribute_count == 0 && !saved.attributes.is_empty() {
            self.attribute_count = saved.attributes.len();
            self.attributes = Table::new(self.attribute_count.div_ceil(LANES));
        }
        if node as usize > self.slots() + FURTHEST_AHEAD || ![0, self.attribute_count].contains(&saved.attributes.len())
        {
            return Err(Damage("a node is out of place"));
        }
        self.names.restore(node, saved.name);
        self.grow();
        self.has_attributes[node as usize] = !saved.attributes.is_empty();
        let (share, vertex) = (self.peers.share, &mut self.adjacency.vertices[node]);
        vertex.events = saved.flows[0].count + saved.flows[1].count;
        if !share.owns(node) {
            vertex.links = Vec::from_iter(saved.links.iter().copied().filter(|link| share.owns(link.peer))).into();
            return Ok(());
        }
        (vertex.links, vertex.triangles) = (saved.links.into_owned().into(), saved.triangles);
        [vertex.payers, vertex.payees] = saved.peers;
        self.latest_events[node] = saved.latest_event.into();
        self.flows[node] = saved.flows;
        let attributes = numbers_mut(self.attributes.row_mut(share.local(node)));
        attributes[..saved.attributes.len()].copy_from_slice(&saved.attributes);
        if let Some((window, histories)) = self.window.as_mut().zip(saved.histories) {
            window.histories[node] = histories.into_owned();
        }
        Ok(())
    }

    /// Takes what [`Self::save_rest`] wrote, once every node is loaded.
    pub fn load_rest(&mut self, bytes: &mut &[u8]) -> Result<(), Damage> {
        let (free, window, newest, totals, triangles): Rest = take(bytes)?;
        if let Some((loading, mut window)) = self.window.take().zip(window) {
            window.histories = loading.histories;
            self.window = Some(window);
        }
        let live: Vec<_> = self.nodes().collect();
        let mut links = live.iter().flat_map(|&node| self.vertex(node).links());
        let is_sound = live.len() + free.len() == self.slots() && links.all(|link| (link.peer as usize) < self.slots());
        let ends: usize = self.share().among(&live).into_iter().map(|node| self.vertex(node).degree()).sum();
        let Some(ends) = self.peers.gather(is_sound.then_some(ends)).into_iter().sum::<Option<usize>>() else {
            return Err(Damage("its nodes do not make a graph"));
        };
        self.adjacency.edges = ends / 2;
        (self.newest, self.totals, self.adjacency.triangles) = (newest, totals, triangles);
        self.names.index(&live, free);
        self.assign_kinds(live.iter().copied());
        for &node in live.iter().take_while(|_| self.kinds.has_shared()) {
            let is_used = |link: &&Link| link.sent > 0 && self.kinds.is_thing(link.peer);
            self.adjacency.vertices[node].things = self.vertex(node).links().iter().filter(is_used).count() as u32;
        }
        Ok(())
    }
}
