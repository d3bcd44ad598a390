//! What labelled nodes look like.

use crate::fingerprint::{Fingerprints, Rows};
use crate::graph::{Graph, Node};
use crate::score::Memory;

/// A node's row, and how many events it had then.
pub(super) type Sighting = (Vec<f32>, u32);

/// A sighting of each node that anything is known of: from the graph, or from memory if it has faded since it was active.
pub(super) fn sight(
    graph: &Graph,
    fingerprints: &Fingerprints,
    memory: Option<&Memory>,
    names: &[&str],
) -> Vec<Option<Sighting>> {
    if names.is_empty() {
        return Vec::new();
    }
    let (share, now) = (graph.share(), graph.newest().unwrap_or_default());
    let nodes: Vec<_> = names.iter().map(|name| graph.find(name)).collect();
    let (own, mut rows): (Vec<Node>, _) =
        (share.among(&Vec::from_iter(nodes.iter().flatten().copied())), Rows::new(fingerprints.width()));
    fingerprints.read(graph, &own, &mut Vec::new(), &mut rows);

    // Every process remembers the nodes that have left, and the first speaks for them.
    let speaker = |node: &Option<Node>| node.map_or(0, |node| share.owner(node));
    let mut rows = rows.iter();
    let sighting = |(name, &node): (&&str, &Option<Node>)| {
        let seen = node.and_then(|node| Some((rows.next()?, graph.events(node))));
        let recalled = memory.and_then(|memory| memory.recall(name, node, now)).map(|it| (&it.row[..], it.events));
        let is_fresh = |&(_, events): &(_, u32)| recalled.is_none_or(|(_, then)| events >= then);
        seen.filter(is_fresh).or(recalled).map(|(row, events)| (row.to_vec(), events))
    };
    let own: Vec<_> =
        names.iter().zip(&nodes).filter(|(_, node)| speaker(node) == share.process()).map(sighting).collect();
    let mut all: Vec<_> = graph.peers().gather(own).into_iter().map(Vec::into_iter).collect();
    nodes.iter().map(|node| all[speaker(node)].next().flatten()).collect()
}
