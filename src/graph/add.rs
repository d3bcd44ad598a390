//! Adding events to the graph. Each shard takes in what they mean for its own nodes.

use std::ops::Range;

use compact_str::CompactString;

use super::adjacency::{Edge, Meeting};
use super::flow::Amount;
use super::window::{Held, History, remember};
use super::{EdgeChange, Flow, Graph, Kinds, Node, ShardChanges, Touch, Vertex};
use crate::cluster::Share;
use crate::event::Events;
use crate::parallel;
use crate::shards::{SHARDS, index_in_shard, shard_of};
use crate::table::{AHEAD, PerNode, prefetch};

/// The events of a long tick are added this many at a time, so that what one phase loads is there for the next.
const EVENTS_AT_ONCE: usize = 4096;

/// Scratch space.
#[derive(Default)]
pub(super) struct Adding {
    /// The node at each of the tick's [ends](Events::party).
    nodes: Vec<Node>,
    amounts: Vec<Amount>,
    lists: [List; SHARDS],
    edges: Vec<Edge>,
}

/// The ends at one shard's nodes, and for each the node's degree before it and what it was to the node.
#[derive(Default)]
#[repr(align(128))]
struct List {
    ends: Vec<usize>,
    met: Vec<(u32, Meeting)>,
}

/// What every shard reads. `amounts` are those of the events from the `first`.
struct Stretch<'a> {
    events: &'a Events,
    nodes: &'a [Node],
    first: usize,
    amounts: &'a [Amount],
    kinds: &'a Kinds,
    share: Share,
}

/// What one shard changes.
struct Shard<'a> {
    vertices: &'a mut PerNode<Vertex>,
    flows: &'a mut PerNode<[Flow; 2]>,
    latest_events: &'a mut PerNode<CompactString>,
    histories: Option<&'a mut PerNode<[History; 2]>>,
    changes: &'a mut ShardChanges,
}

impl Graph {
    pub(super) fn add(&mut self, events: &Events) {
        let (mut adding, known) = (self.adding.take().unwrap_or_default(), self.changes.born.len());
        self.names.intern_all(events, &mut adding.nodes, &mut self.changes.born);
        self.welcome(known);
        for first in (0..events.len()).step_by(EVENTS_AT_ONCE) {
            let stretch = first..events.len().min(first + EVENTS_AT_ONCE);
            self.deal(events, stretch.clone(), &mut adding);
            self.take_ends(events, first, &mut adding);
            self.join_ends(stretch, &mut adding);
            self.adjacency.count_new(&adding.edges, &mut self.changes);
        }
        self.totals.live_events += events.len() as u64;
        self.adding = Some(adding);
    }

    /// Gives the shards their ends, and notes what belongs to no node.
    fn deal(&mut self, events: &Events, stretch: Range<usize>, Adding { nodes, amounts, lists, .. }: &mut Adding) {
        amounts.clear();
        for index in stretch {
            let (event, ends) = (events.get(index), [2 * index, 2 * index + 1]);
            ends.into_iter().for_each(|end| lists[shard_of(nodes[end])].ends.push(end));
            self.totals.count_amount(*amounts.push_mut(Amount::new(event.amount)), 1);
            let [src, dst] = ends.map(|end| nodes[end]);
            self.window.iter_mut().for_each(|window| window.hold(Held { time: event.time, src, dst }));
        }
    }

    fn take_ends(&mut self, events: &Events, first: usize, Adding { nodes, amounts, lists, .. }: &mut Adding) {
        let stretch = Stretch { events, nodes, first, amounts, kinds: &self.kinds, share: self.peers.share };
        let mut histories = self.window.as_mut().map(|window| window.histories.split());
        let tables = self.adjacency.vertices.split().zip(self.flows.split()).zip(self.latest_events.split());
        let shards = tables.zip(&mut self.changes.shards).map(|(((vertices, flows), latest_events), changes)| Shard {
            changes,
            vertices,
            flows,
            latest_events,
            histories: histories.as_mut().and_then(Iterator::next),
        });
        let tasks = shards.zip(lists).filter(|(_, list)| !list.ends.is_empty());
        parallel::each(tasks, 2 * amounts.len(), |(shard, list)| shard.take(&stretch, list));
    }

    /// Puts together what the two ends of each event found, and lists the new edges.
    fn join_ends(&mut self, stretch: Range<usize>, Adding { nodes, lists, edges, .. }: &mut Adding) {
        let (mut met, share, mut own) = (lists.each_ref().map(|list| list.met.iter()), self.share(), Vec::new());
        edges.clear();
        for index in stretch {
            let ends @ [src, dst] = nodes.as_chunks().0[index];
            let [(degree, meeting), (other, _)] = ends.map(|node| *met[shard_of(node)].next().expect("it was dealt"));
            match meeting {
                Meeting::New => self.changes.edges.push(EdgeChange { ends, added: true }),
                Meeting::Reply => self.adjacency.count_peers(src, dst, 1),
                Meeting::Other => {}
            }
            if !share.is_all() && meeting == Meeting::New && share.owns(src) {
                own.push(edges.len() as u32);
            }
            if !share.is_all() || meeting == Meeting::New {
                edges.push(Edge { ends, degrees: [degree, other] });
            }
        }
        if !share.is_all() {
            self.keep_new(edges, &own);
        }
    }
}

impl Shard<'_> {
    fn take(mut self, stretch: &Stretch<'_>, List { ends, met }: &mut List) {
        met.clear();
        // Fetching runs ahead of the work from before its start, and a node's lists are known once it has come.
        let ahead = AHEAD.min(ends.len());
        for turn in 0..ends.len() + ahead {
            let end_at = |lag: usize| turn.checked_sub(lag).and_then(|turn| ends.get(turn));
            end_at(0).inspect(|&&end| self.prefetch(stretch, end));
            end_at(ahead / 2).inspect(|&&end| self.prefetch_lists(stretch, end));
            met.extend(end_at(ahead).map(|&end| self.take_end(stretch, end)));
        }
        ends.clear();
    }

    #[inline(always)]
    fn prefetch(&self, Stretch { nodes, share, .. }: &Stretch<'_>, end: usize) {
        let place = share.place(nodes[end]);
        prefetch(&self.vertices[index_in_shard(nodes[end])]);
        prefetch(&self.flows[place][side(end)]);
        prefetch(&self.latest_events[place]);
        self.changes.prefetch(nodes[end]);
        self.histories.as_ref().inspect(|histories| prefetch(&histories[place][side(end)]));
    }

    #[inline(always)]
    fn prefetch_lists(&self, Stretch { nodes, share, .. }: &Stretch<'_>, end: usize) {
        self.vertices[index_in_shard(nodes[end])].prefetch_links();
        let newest = self.histories.as_ref().and_then(|all| all[share.place(nodes[end])][side(end)].back());
        newest.into_iter().for_each(prefetch);
    }

    #[inline(always)]
    fn take_end(&mut self, stretch: &Stretch<'_>, end: usize) -> (u32, Meeting) {
        let Stretch { events, nodes, first, amounts, kinds, share } = *stretch;
        let (node, peer, is_sender) = (nodes[end], nodes[end ^ 1], end.is_multiple_of(2));
        let vertex = &mut self.vertices[index_in_shard(node)];
        // Using a thing is no payment of the sender's.
        let is_behaviour = !(is_sender && kinds.is_thing(peer));
        vertex.events += u32::from(is_behaviour);
        if is_behaviour && share.owns(node) {
            let (event, place) = (events.get(end / 2), share.place(node));
            self.flows[place][side(end)].add(event.time, amounts[end / 2 - first]);
            self.latest_events[place] = event.id.into();
            if let Some(histories) = &mut self.histories {
                remember(&mut histories[place][side(end)], event.time, event.amount);
            }
        }
        let is_held = node != peer && (share.owns(node) || share.owns(peer));
        let met = (vertex.degree() as u32, if is_held { vertex.meet(peer, is_sender) } else { Meeting::Other });
        if share.owns(node) {
            self.changes.touch(node, Touch::Record);
            self.changes
                .edges
                .extend((met.1 == Meeting::New).then_some(EdgeChange { ends: [node, peer], added: true }));
        }
        met
    }
}

/// An end's index into [`Graph::flows`].
#[inline(always)]
fn side(end: usize) -> usize {
    1 - end % 2
}
