//! The graph of the window: node ids, adjacency, triangles and behaviour, all exact after every tick.

mod across;
mod add;
mod adjacency;
mod amend;
mod apply;
mod changes;
mod erase;
mod flow;
mod kinds;
mod links;
mod names;
#[cfg(test)]
pub(crate) mod oracle;
mod saved;
mod window;

pub use adjacency::Vertex;
pub use changes::{Changes, EdgeChange, ShardChanges, Touch};
use compact_str::CompactString;
pub use flow::{CANCELLATION, Flow};
pub use kinds::Kinds;
pub use links::Link;
use serde::{Deserialize, Serialize};

use self::add::Adding;
use self::adjacency::Adjacency;
use self::flow::Amount;
use self::names::Names;
use self::window::{ENDLESS, Window};
use crate::cluster::{Owned, Peers, Share};
use crate::event::Time;
use crate::table::{Block, Table, prefetch};

/// A node's number. It may go to another node once this one has left the window.
pub type Node = u32;

/// The nodes that an event passes through, each with its index into [`Graph::flows`].
fn sides(src: Node, dst: Node) -> [(Node, usize); 2] {
    [(dst, 0), (src, 1)]
}

/// The events of the window, and the attributes supplied.
///
/// A node is live while it has an event in the window, or attributes.
///
/// In a cluster, every process knows which nodes are live and by what numbers. All else it knows only of its own.
pub struct Graph {
    peers: Peers,
    names: Names,
    kinds: Kinds,
    adjacency: Adjacency,
    flows: Owned<[Flow; 2]>,
    latest_events: Owned<CompactString>,
    attributes: Table<Block>,
    attribute_count: usize,
    has_attributes: Vec<bool>,
    window: Option<Window>,
    newest: Option<Time>,
    totals: Totals,
    changes: Changes,
    /// Boxed so that it is cheap to lend out.
    adding: Option<Box<Adding>>,
    /// In a cluster, the edges of its own senders that have lost their last event in this tick.
    spent: Vec<[Node; 2]>,
}

/// Counts over the whole past.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// Events applied.
    pub events: u64,
    /// The payments and the uses of shared things that are in the window.
    pub live_events: u64,
    sized_events: u64,
    log_sizes: f64,
}

impl Totals {
    /// The logarithm of a typical amount: the geometric mean, which a change of unit or order leaves in place.
    pub fn typical_log_size(&self) -> f64 {
        self.log_sizes / self.sized_events.max(1) as f64
    }

    /// Whether any event has had an amount.
    pub fn has_amounts(&self) -> bool {
        self.sized_events > 0
    }

    /// Counts an amount in, for a `step` of 1, or out, for -1.
    #[inline]
    fn count_amount(&mut self, amount: Amount, step: i32) {
        self.sized_events = self.sized_events.saturating_add_signed((step * amount.sign.abs()).into());
        self.log_sizes += f64::from(step) * amount.log_size;
    }
}

impl Graph {
    /// An empty graph that keeps each event for `window`, or for ever.
    pub fn new(window: Option<Time>) -> Self {
        Self::among(Peers::default(), window)
    }

    /// One process's part of such a graph. All must be given the same ticks.
    pub fn among(peers: Peers, window: Option<Time>) -> Self {
        let share = peers.share;
        Self {
            peers,
            names: Names::default(),
            kinds: Kinds::default(),
            adjacency: Adjacency::new(share),
            flows: Owned::new(share),
            latest_events: Owned::new(share),
            attributes: Table::new(0),
            attribute_count: 0,
            has_attributes: Vec::new(),
            window: window.map(|length| Window::new(length, share)),
            newest: None,
            totals: Totals::default(),
            changes: Changes::default(),
            adding: None,
            spent: Vec::new(),
        }
    }

    /// The same, where nodes of these kinds are shared things.
    pub fn sharing(self, kinds: &[CompactString]) -> Self {
        Self { kinds: Kinds::new(kinds), ..self }
    }

    /// The same, keeping the time and amount of each event even with no window, so that any can be taken back exactly.
    pub fn reversible(self) -> Self {
        let endless = Window::new(ENDLESS, self.share());
        Self { window: self.window.or(Some(endless)), ..self }
    }

    /// The processes that have the other parts of the graph.
    pub fn peers(&self) -> &Peers {
        &self.peers
    }

    /// This process's nodes.
    #[inline(always)]
    pub fn share(&self) -> Share {
        self.peers.share
    }

    /// The live nodes by kind.
    #[inline(always)]
    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    /// What the last tick changed.
    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// The live node called `name`.
    pub fn find(&self, name: &str) -> Option<Node> {
        self.names.find(name).filter(|&node| self.is_live(node))
    }

    /// A node's key.
    #[inline]
    pub fn name(&self, node: Node) -> &str {
        self.names.name(node)
    }

    /// Whether the number belongs to a live node.
    #[inline]
    pub fn is_live(&self, node: Node) -> bool {
        self.events(node) > 0 || self.has_attributes[node as usize]
    }

    /// The live nodes, by number.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        (0..self.slots() as Node).filter(|&node| self.is_live(node))
    }

    /// A bound on node numbers: the most nodes that have been held at once.
    pub fn slots(&self) -> usize {
        self.names.slots()
    }

    /// The number of live nodes.
    pub fn node_count(&self) -> usize {
        self.names.len() - self.changes.dead.len()
    }

    /// The number of live nodes or of live events, whichever is more.
    pub fn size(&self) -> usize {
        self.node_count().max(self.totals.live_events as usize)
    }

    /// The number of edges in the simple graph.
    pub fn edge_count(&self) -> usize {
        self.adjacency.edges
    }

    /// The number of triangles.
    pub fn triangle_count(&self) -> u64 {
        self.adjacency.triangles
    }

    /// A node's neighbours and triangles.
    #[inline(always)]
    pub fn vertex(&self, node: Node) -> &Vertex {
        &self.adjacency.vertices[node]
    }

    /// Starts loading a node's vertex and flows.
    #[inline(always)]
    pub fn prefetch(&self, node: Node) {
        prefetch(self.vertex(node));
        prefetch(self.flows(node));
    }

    /// Starts loading a node's id and that of its latest event.
    #[inline(always)]
    pub fn prefetch_texts(&self, node: Node) {
        self.names.prefetch(node);
        prefetch(&self.latest_events[node]);
    }

    /// A node's incoming events, then its outgoing ones.
    #[inline(always)]
    pub fn flows(&self, node: Node) -> &[Flow; 2] {
        &self.flows[node]
    }

    /// A node's events in the window, in and out.
    #[inline]
    pub fn events(&self, node: Node) -> u32 {
        self.vertex(node).events
    }

    /// A node's money in and out within the window, signs ignored.
    pub fn turnover(&self, node: Node) -> f64 {
        self.flows[node][0].total + self.flows[node][1].total
    }

    /// The id of the last event applied to a node; empty if there was none.
    #[inline]
    pub fn latest_event(&self, node: Node) -> &str {
        &self.latest_events[node]
    }

    /// A node's attributes, padded with zeros; all zeros if it has none.
    #[inline]
    pub fn attributes(&self, node: Node) -> &[Block] {
        self.attributes.row(self.share().local(node))
    }

    /// The attributes in a record; 0 until one has come.
    pub fn attribute_count(&self) -> usize {
        self.attribute_count
    }

    /// The newest time of any event.
    pub fn newest(&self) -> Option<Time> {
        self.newest
    }

    /// How long an event is kept.
    pub fn window(&self) -> Option<Time> {
        self.window.as_ref().map(|window| window.length).filter(|&length| length != ENDLESS)
    }

    /// Counts over the whole past.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }
}
