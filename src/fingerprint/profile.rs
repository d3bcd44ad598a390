//! The wide columns: what each node is like, what its neighbours are like, and how near it is to confirmed nodes.

use fearless_simd::prelude::*;

use super::behaviour::{self, damp};
use super::column::{Columns, SHARING};
use super::rows::KEY_NAMES;
use super::vector::{Halves, load, store, widen};
use crate::cluster::Share;
use crate::graph::{Graph, Node};
use crate::table::{Block, LANES, PerNode, Table, numbers, numbers_mut, prefetch};

/// With more attributes than this, single ones count only through their summaries and through `np`, `nd` and `gd`.
const MOST_LISTED_ATTRIBUTES: usize = 128;

/// A thing with more users than this is public, and says the less of each the more it has.
pub const CROWD: usize = 16;

// The places in a profile.
const DEGREE: usize = 0;
const CLUSTERING: usize = 1;
const CONFIRMED_NEIGHBOURS: usize = 2;
const CONFIRMED: usize = 3;
/// The share of confirmed nodes among all neighbours but one, where that one is not confirmed and where it is.
const EXPOSURE: [usize; 2] = [4, 5];
/// From here on, a row holds both the node's own value and its neighbours' mean.
const TRIANGLES: usize = 6;
const BEHAVIOUR: usize = 7;
const ATTRIBUTES: usize = BEHAVIOUR + LANES;
/// With shared things, the last places are what a thing says of each user: the others, and the confirmed among them
/// where that user is not confirmed and where it is.
const THING_PLACES: usize = 3;

/// The columns of a row between the five keys and the pairs. The first [`LIKENESSES`] come from the running sums.
const SINGLES: [&str; 6] = [
    "own likeness to neighbours",
    "own likeness to the graph",
    "neighbours' degree",
    "neighbours' clustering",
    "confirmed neighbours",
    "confirmed nodes two hops away",
];
pub(super) const LIKENESSES: usize = 2;
const SHARING_NAMES: [&str; SHARING.end - SHARING.start] =
    ["shared things", "others on its things", "confirmed others on its things", "others on each thing"];

/// The name of a column of a row.
pub fn column_name(column: usize) -> String {
    let column = match column {
        _ if SHARING.contains(&column) => return SHARING_NAMES[column - SHARING.start].into(),
        _ if column >= SHARING.end => column - SHARING.len(),
        _ => column,
    };
    let Some(column) = column.checked_sub(KEY_NAMES.len()) else { return KEY_NAMES[column].into() };
    let Some(paired) = column.checked_sub(SINGLES.len()) else { return SINGLES[column].into() };
    let name = match TRIANGLES + paired / 2 {
        TRIANGLES => "triangles".into(),
        place @ BEHAVIOUR..ATTRIBUTES => behaviour::NAMES[place - BEHAVIOUR].into(),
        ATTRIBUTES => "length of attributes".into(),
        place if place == ATTRIBUTES + 1 => "non-zero attributes".into(),
        place => format!("attribute {}", place - ATTRIBUTES - 1),
    };
    if paired % 2 == 0 { name } else { format!("neighbours' {name}") }
}

#[derive(Clone, Copy, Default)]
struct Standing {
    is_confirmed: bool,
    confirmed_neighbours: u32,
}

/// The own columns of one shard's nodes, kept current, from which a node's row is read at the cost of its degree.
///
/// Attributes come last in a row, so a row made before any had arrived is completed by zeros.
pub(super) struct Profiles {
    share: Share,
    profiles: Table<Block>,
    /// The places in use, but for those of things.
    places: usize,
    columns: Columns,
    standings: PerNode<Standing>,
}

impl Profiles {
    pub fn new(share: Share, columns: Columns) -> Self {
        Self {
            share,
            profiles: Self::table(ATTRIBUTES, columns),
            places: ATTRIBUTES,
            columns,
            standings: PerNode::default(),
        }
    }

    fn table(places: usize, columns: Columns) -> Table<Block> {
        Table::new((places + if columns.has_sharing { THING_PLACES } else { 0 }).div_ceil(LANES))
    }

    /// Widens every profile to hold `count` attributes. The caller then describes every node again.
    pub fn admit_attributes(&mut self, count: usize) {
        self.places = ATTRIBUTES + 2 + if count <= MOST_LISTED_ATTRIBUTES { count } else { 0 };
        self.profiles = Self::table(self.places, self.columns);
    }

    pub fn grow(&mut self, places: usize) {
        self.profiles.grow(places);
        self.standings.grow(places);
    }

    /// The blocks in a profile.
    pub fn width(&self) -> usize {
        self.profiles.width()
    }

    /// The number of wide columns.
    pub fn columns(&self) -> usize {
        SINGLES.len() + 2 * (self.places - TRIANGLES) + if self.columns.has_sharing { SHARING.len() } else { 0 }
    }

    #[inline(always)]
    pub fn of(&self, node: Node, width: usize) -> &[Block] {
        self.profiles.row_of(self.share.place(node), width)
    }

    #[inline(always)]
    pub fn prefetch(&self, node: Node) {
        prefetch(self.profiles.row(self.share.place(node)));
        prefetch(&self.standings[self.share.place(node)]);
    }

    /// Notes whether a node is confirmed as anomalous.
    pub fn confirm(&mut self, node: Node, is_confirmed: bool) {
        self.standings[self.share.place(node)].is_confirmed = is_confirmed;
    }

    /// Counts one confirmed neighbour more, or one fewer.
    pub fn count_confirmed(&mut self, node: Node, more: bool) {
        let count = &mut self.standings[self.share.place(node)].confirmed_neighbours;
        *count = if more { *count + 1 } else { *count - 1 };
    }

    /// Updates the columns that depend on a node's edges alone.
    #[inline(always)]
    pub fn describe_structure(&mut self, graph: &Graph, node: Node) {
        let (vertex, standing) = (graph.vertex(node), self.standings[self.share.place(node)]);
        let (degree, confirmed) = (vertex.degree() as f32, standing.confirmed_neighbours as f32);
        let profile = &mut self.profiles.row_mut(self.share.place(node))[0].0;
        profile[DEGREE] = damp(degree.into()) as f32;
        profile[CLUSTERING] = vertex.clustering() as f32;
        profile[CONFIRMED_NEIGHBOURS] = confirmed / degree.max(1.0);
        profile[CONFIRMED] = f32::from(standing.is_confirmed);
        profile[EXPOSURE[0]] = confirmed / (degree - 1.0).max(1.0);
        profile[EXPOSURE[1]] = (confirmed - 1.0) / (degree - 1.0).max(1.0);
        profile[TRIANGLES] = damp(vertex.triangles as f64 / f64::from(degree.max(1.0))) as f32;
        if self.columns.has_sharing {
            let privacy = if graph.kinds().is_thing(node) { (CROWD as f32 / degree).min(1.0).powi(3) } else { 0.0 };
            let others = [degree - 1.0, confirmed, confirmed - 1.0].map(|count| count * privacy);
            numbers_mut(self.profiles.row_mut(self.share.place(node)))[self.places..][..THING_PLACES]
                .copy_from_slice(&others);
        }
    }

    /// Updates all of a node's columns.
    #[inline(always)]
    pub fn describe(&mut self, graph: &Graph, node: Node, behaviour: &Block) {
        self.describe_structure(graph, node);
        let profile = &mut numbers_mut(self.profiles.row_mut(self.share.place(node)))[..self.places];
        profile[BEHAVIOUR..ATTRIBUTES].copy_from_slice(&behaviour.0);
        if let [length, non_zero, listed @ ..] = &mut profile[ATTRIBUTES..] {
            let attributes = numbers(graph.attributes(node));
            *length = damp(attributes.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt()) as f32;
            *non_zero = damp(attributes.iter().filter(|&&value| value != 0.0).count() as f64) as f32;
            listed.copy_from_slice(&attributes[..listed.len()]);
        }
    }

    /// Writes a node's wide columns after the likenesses, given the `sums` of `count` of its neighbours' profiles.
    ///
    /// Its own label enters none of them.
    #[inline(always)]
    pub fn write_columns(
        &self,
        own: &[Block],
        sums: &[Halves],
        (count, graph, node): (f64, &Graph, Node),
        columns: &mut [f32],
    ) {
        let (own, sums, share) = (numbers(own), sums.as_flattened().as_flattened(), count.max(1.0).recip());
        let (mean, is_confirmed) = (|sum: f64| (sum * share) as f32, usize::from(own[CONFIRMED] > 0.0));
        let (singles, pairs) = columns.split_at_mut(SINGLES.len() - LIKENESSES);
        let exposure = mean(sums[EXPOSURE[is_confirmed]]);
        singles.copy_from_slice(&[mean(sums[DEGREE]), mean(sums[CLUSTERING]), own[CONFIRMED_NEIGHBOURS], exposure]);
        for (place, pair) in (TRIANGLES..own.len()).zip(pairs.as_chunks_mut().0) {
            *pair = [own[place], mean(sums[place])];
        }
        if self.columns.has_sharing {
            let (vertex, later) = (graph.vertex(node), &mut pairs[2 * (ATTRIBUTES - TRIANGLES)..]);
            // Or the sliver that a public terminal adds would rank its users above all who share nothing.
            let total = |place: usize| (sums[self.places + place] * share * vertex.degree() as f64).round();
            let (things, others, confirmed) = (f64::from(vertex.things), total(0), total(1 + is_confirmed));
            later.rotate_right(SHARING.len());
            let sharing = [things, others, confirmed, others / things.max(1.0)];
            later[..SHARING.len()].copy_from_slice(&sharing.map(|count| damp(count) as f32));
        }
    }
}

/// Adds a neighbour's profile to `sums`.
#[inline(always)]
pub(super) fn accumulate<S: Simd>(simd: S, profile: &[Block], sums: &mut [Halves]) {
    for (sum, block) in sums.iter_mut().zip(profile) {
        let (before, values) = (load(simd, sum), widen(simd, block));
        store([before[0] + values[0], before[1] + values[1]], sum);
    }
}
