//! Taking nodes out as if they had never had a neighbour. The neighbours keep their own totals until those expire.

use std::cmp::Reverse;

use compact_str::CompactString;
use foldhash::HashSet;

use super::window::{Held, Window};
use super::{Graph, Node, Touch};
use crate::event::Time;
use crate::table::Block;

/// An event whose other end is nobody: its time, and the node and the side that still count it.
pub(super) type Stray = Reverse<(Time, Node, usize)>;

impl Graph {
    /// Erases the live nodes whose keys are chosen, and the things that only they used. This visits the whole window.
    ///
    /// It stands for a tick, whose [`Self::changes`] list those nodes as dead.
    pub fn erase(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.apply(&Default::default());
        let mut erased: Vec<_> = self.nodes().filter(|&node| is_chosen(self.name(node))).collect();
        self.isolate(&erased);
        let is_unused = |&node: &Node| self.kinds.is_thing(node) && self.vertex(node).degree() == 0;
        let unused: Vec<_> = self.changes.touched().map(|(node, _)| node).filter(is_unused).collect();
        erased.extend(self.peers.gather(unused).concat());
        erased.sort_unstable();
        erased.dedup();

        if let Some(window) = &mut self.window {
            let erased = HashSet::from_iter(erased.iter().copied());
            window.strays.retain(|Reverse((_, node, _))| !erased.contains(node));
            for Held { time, src, dst } in window.release(|node| erased.contains(&node)) {
                let others = self.kinds.sides(src, dst).filter(|(node, _)| !erased.contains(node));
                window.strays.extend(others.map(|(node, side)| Reverse((time, node, side))));
                self.totals.live_events -= u64::from(src == dst);
            }
        }
        for node in self.share().among(&erased) {
            self.window.iter_mut().for_each(|window| window.histories[node] = Default::default());
            self.attributes.row_mut(self.peers.share.local(node)).fill(Block::default());
            self.flows[node] = Default::default();
            self.changes.touch(node, Touch::Expiry);
        }
        for node in erased {
            (self.adjacency.vertices[node].events, self.has_attributes[node as usize]) = (0, false);
            self.changes.dead.push(node);
        }
        self.conclude();
    }

    /// Passes the latest event id of each live node that this process owns through `replace`.
    pub fn replace_latest_events(&mut self, replace: impl Fn(&str) -> CompactString) {
        for node in self.share().among(&Vec::from_iter(self.nodes())) {
            self.latest_events[node] = replace(&self.latest_events[node]);
        }
    }

    /// Takes out every edge of the `nodes`, which are in order.
    fn isolate(&mut self, nodes: &[Node]) {
        let (triangles, mut edges) = (self.adjacency.triangles, Vec::new());
        for node in self.share().among(nodes) {
            let links = self.vertex(node).links().to_vec();
            for link in links.into_iter().filter(|link| link.peer > node || nodes.binary_search(&link.peer).is_err()) {
                let received = *self.adjacency.vertices[link.peer].links.sent(node);
                edges.push(if link.sent > 0 {
                    [node, link.peer, link.sent, received]
                } else {
                    [link.peer, node, received, 0]
                });
            }
        }
        for [src, dst, there, back] in self.peers.gather(edges).concat() {
            if self.adjacency.holds(src, dst) {
                (0..there).for_each(|_| _ = self.adjacency.take_back(src, dst));
                (0..back).for_each(|_| _ = self.adjacency.take_back(dst, src));
            }
            self.adjacency.cut(src, dst, &mut self.changes);
            self.totals.live_events -= u64::from(there + back);
            [src, dst].into_iter().for_each(|end| self.touch(end, Touch::Expiry));
        }
        self.settle_triangles(triangles);
    }

    /// Expires the events whose other end has been erased.
    pub(super) fn expire_strays(&mut self) {
        while let (Some(window), Some(newest)) = (&mut self.window, self.newest)
            && let Some(&Reverse((time, node, side))) = window.strays.peek()
            && time <= newest.saturating_sub(window.length)
        {
            window.strays.pop();
            self.expire_oldest(node, side);
        }
    }
}

impl Window {
    /// Stops holding the events that have an erased end, and gives those of them that were still to expire.
    fn release(&mut self, is_erased: impl Fn(Node) -> bool) -> Vec<Held> {
        let mut released = Vec::new();
        let mut is_kept = |event: &Held| {
            let is_kept = !is_erased(event.src) && !is_erased(event.dst);
            match self.cancelled.get_mut(event) {
                _ if is_kept => {}
                Some(count @ 1..) => *count -= 1,
                _ => released.push(*event),
            }
            is_kept
        };
        self.in_order.retain(&mut is_kept);
        self.late.retain(|late| is_kept(&late.0));
        self.cancelled.retain(|_, count| *count > 0);
        released
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::super::oracle::{WINDOW, accounts, random_ticks};
    use super::*;
    use crate::event::{Amendment, Event, Tick};
    use crate::forgotten::Forgotten;
    use crate::party::Party;

    fn without(forgotten: &Forgotten, ticks: &[Tick]) -> Vec<Tick> {
        let others = |tick: &Tick| Tick {
            events: forgotten.without(&tick.events),
            attributes: tick.attributes.iter().filter(|it| !forgotten.has(&it.node)).cloned().collect(),
            ..Tick::default()
        };
        ticks.iter().map(others).collect()
    }

    #[test]
    fn edges_are_as_if_the_erased_had_never_been_and_totals_as_if_they_were_still_there() {
        for seed in 0..24 {
            let (mut ticks, window) = (random_ticks(seed, seed as usize % 3), (seed % 4 > 0).then_some(WINDOW));
            let (mut graph, mut erased) = (Graph::new(window), Vec::new());
            for done in 1..=ticks.len() {
                graph.apply(&ticks[done - 1]);
                if done % 6 == 0 {
                    erased.extend([done / 6, done].map(|number| format!("n{}", number - 1)));
                    let forgotten = Forgotten::of(&erased);
                    graph.erase(|key| forgotten.has(key));
                    let later = without(&forgotten, &ticks.split_off(done));
                    ticks.extend(later);
                }
                let mut whole = accounts(&ticks[..done], window);
                whole.retain(|name, _| !erased.contains(name));
                let neighbours = |name: &String| -> BTreeSet<_> {
                    whole[name].neighbours.iter().filter(|&peer| whole.contains_key(peer)).collect()
                };
                let neighbours: BTreeMap<_, _> = whole.keys().map(|name| (name, neighbours(name))).collect();
                assert_eq!((graph.node_count(), graph.nodes().count()), (whole.len(), whole.len()), "seed {seed}");
                assert_eq!(2 * graph.edge_count(), neighbours.values().map(BTreeSet::len).sum::<usize>());
                for (name, account) in &whole {
                    let (node, own) = (graph.find(name).unwrap(), &neighbours[name]);
                    let vertex = graph.vertex(node);
                    let closed: usize = own.iter().map(|peer| neighbours[peer].intersection(own).count()).sum();
                    let linked = vertex.links().iter().map(|link| graph.name(link.peer));
                    assert!(BTreeSet::from_iter(linked).into_iter().eq(own.iter().map(|peer| peer.as_str())));
                    assert_eq!(2 * vertex.triangles, closed as u64, "seed {seed}, {name}");
                    let peers = [0, 1].map(|side| account.peers(side).intersection(own).count() as u32);
                    assert_eq!([vertex.payers, vertex.payees], peers);
                    assert_eq!(
                        graph.flows(node).map(|flow| flow.count as usize),
                        account.events.each_ref().map(Vec::len)
                    );
                }
            }
        }
    }

    #[test]
    fn a_thing_goes_with_its_only_user_and_a_reversed_payment_leaves_nothing_to_expire() {
        let [own, common] = ["own", "common"].map(|id| Party { kind: "device", id }.key());
        let event = |src, shared, time| Event { src, dst: "shop", time, amount: 1.0, shared, ..Event::default() };
        let events = [event("a", &*own, 1), event("a", &*common, 2), event("b", &*common, 3), event("a", "", 4)];
        let amendments = vec![Amendment { id: "".into(), payment: events[3].into(), rest: None }];
        let mut graph = Graph::new(Some(100)).sharing(&["device".into()]);
        graph.apply(&Tick { events: events.into_iter().collect(), amendments, ..Tick::default() });
        let live =
            |graph: &Graph| Vec::from_iter(graph.nodes().map(|it| (graph.name(it).to_owned(), graph.events(it))));

        graph.erase(|key| key == "a");
        assert_eq!(live(&graph), [("shop".into(), 3), (common.to_string(), 2), ("b".into(), 1)]);
        graph.erase(|key| key == common);
        assert_eq!(graph.vertex(graph.find("b").unwrap()).things, 0);
        graph.apply(&Tick { events: [event("c", "", 200)].into_iter().collect(), ..Tick::default() });
        assert_eq!(BTreeSet::from_iter(live(&graph)), [("c".into(), 1), ("shop".into(), 1)].into());
        assert_eq!(graph.totals().live_events, 1);
    }
}
