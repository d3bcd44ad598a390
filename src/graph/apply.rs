//! Applying a tick to the graph, and expiring what it pushes out of the window.

use compact_str::CompactString;

use super::flow::Amount;
use super::window::Held;
use super::{Graph, Node, Touch};
use crate::event::{Attributes, Event, Tick};
use crate::table::{AHEAD, LANES, Table, numbers_mut, prefetch};

impl Graph {
    /// Applies a tick's attributes, events and amendments, then expires what they push out of the window.
    pub fn apply(&mut self, tick: &Tick) {
        for &node in &self.changes.dead {
            self.names.release(node);
            if self.peers.share.owns(node) {
                self.latest_events[node] = CompactString::default();
            }
        }
        self.changes.clear();
        let triangles = self.adjacency.triangles;
        self.changes.records = tick.attributes.len() + tick.events.len();
        tick.attributes.iter().for_each(|attributes| self.describe(attributes));
        if tick.events.are_plain() {
            self.add(&tick.events);
        } else {
            self.add(&tick.events.iter().flat_map(Event::legs).collect());
        }
        self.totals.events += tick.events.len() as u64;
        self.newest = self.newest.max(tick.events.times().iter().copied().max());
        tick.amendments.iter().for_each(|amendment| self.amend(amendment));
        self.expire();
        self.expire_strays();
        if !self.peers.is_alone() && !tick.events.is_empty() {
            if self.changes.expired + tick.amendments.len() > 0 {
                self.cut_spent_edges();
            }
            self.settle_triangles(triangles);
        }
        self.conclude();
    }

    /// Brings what follows from the tick's changes up to date.
    pub(super) fn conclude(&mut self) {
        self.changes.dead.iter().for_each(|&node| self.kinds.leave(node));
        for change in self.changes.edges.iter().take_while(|_| self.kinds.has_shared()) {
            if self.kinds.is_thing(change.ends[1]) {
                let things = &mut self.adjacency.vertices[change.ends[0]].things;
                *things = things.saturating_add_signed(if change.added { 1 } else { -1 });
            }
        }
    }

    /// Makes room for the nodes born after the tick's first `known`.
    pub(super) fn welcome(&mut self, known: usize) {
        self.grow();
        let born = std::mem::take(&mut self.changes.born);
        self.assign_kinds(born[known..].iter().copied());
        self.changes.born = born;
    }

    pub(super) fn grow(&mut self) {
        let slots = self.slots();
        self.adjacency.grow(slots);
        self.flows.grow(slots);
        self.latest_events.grow(slots);
        self.attributes.grow(self.peers.share.slots(slots));
        self.has_attributes.resize(slots, false);
        self.changes.grow(slots);
        self.window.iter_mut().for_each(|window| window.histories.grow(slots));
    }

    fn describe(&mut self, Attributes { node, features }: &Attributes) {
        if self.attribute_count == 0 {
            self.attribute_count = features.len();
            self.attributes = Table::new(features.len().div_ceil(LANES));
        }
        let known = self.changes.born.len();
        let node = self.names.intern(node, &mut self.changes.born);
        self.welcome(known);
        self.has_attributes[node as usize] = true;
        if self.share().owns(node) {
            numbers_mut(self.attributes.row_mut(self.peers.share.local(node)))[..features.len()]
                .copy_from_slice(features);
            self.changes.touch(node, Touch::Record);
        }
    }

    fn expire(&mut self) {
        while let (Some(window), Some(newest)) = (&mut self.window, self.newest)
            && let Some(Held { src, dst, .. }) = window.expire(newest)
        {
            for (node, side) in window.upcoming(AHEAD) {
                prefetch(&self.flows[node][side]);
                prefetch(&self.adjacency.vertices[node]);
                prefetch(&window.histories[node][side]);
            }
            for (node, side) in window.upcoming(AHEAD / 2) {
                self.adjacency.vertices[node].prefetch_links();
                window.histories[node][side].front().inspect(|&oldest| prefetch(oldest));
            }
            self.kinds.sides(src, dst).for_each(|(node, side)| self.expire_oldest(node, side));
            self.unlink(src, dst);
            self.changes.expired += 1;
        }
    }

    /// This may be another of the node's events than the one that expires, but one that is no newer, so it expires too.
    #[inline(always)]
    pub(super) fn expire_oldest(&mut self, node: Node, side: usize) {
        self.note_loss(node, Touch::Expiry);
        if !self.share().owns(node) {
            return;
        }
        let history = &mut self.window.as_mut().expect("only a window expires events").histories[node][side];
        let (_, amount) = history.pop_front().expect("a held event is in the history of both its ends");
        self.flows[node][side].remove_oldest(Amount::new(amount), history);
        if history.capacity() > 4 * history.len() + 8 {
            history.shrink_to(2 * history.len());
        }
    }

    #[inline(always)]
    pub(super) fn touch(&mut self, node: Node, touch: Touch) {
        if self.share().owns(node) {
            self.changes.touch(node, touch);
        }
    }

    /// Notes that a node has lost an event, which may have been its last.
    #[inline(always)]
    pub(super) fn note_loss(&mut self, node: Node, touch: Touch) {
        self.touch(node, touch);
        self.adjacency.vertices[node].events -= 1;
        if self.events(node) == 0 && !self.has_attributes[node as usize] {
            self.changes.dead.push(node);
        }
    }

    /// Takes an event out of the edge between its ends.
    #[inline(always)]
    pub(super) fn unlink(&mut self, src: Node, dst: Node) {
        if src != dst && self.adjacency.holds(src, dst) && self.adjacency.take_back(src, dst) {
            match self.share() {
                share if share.is_all() => self.adjacency.cut(src, dst, &mut self.changes),
                share => self.spent.extend(share.owns(src).then_some([src, dst])),
            }
        }
        self.totals.live_events -= 1;
    }
}
