//! Where each column is in a row. Pairs are for incoming events, then outgoing ones.
//!
//! From [`TRIANGLES`] on, each column but those of [`SHARING`] is followed by the neighbours' mean of it.
#![allow(missing_docs, reason = "`column_name` gives each in words")]

use std::ops::Range;

use crate::graph::Graph;

pub const NP: usize = 0;
pub const ND: usize = 1;
pub const GD: usize = 2;
pub const DEGREE: usize = 3;
pub const CLUSTERING: usize = 4;

pub const LIKENESS_TO_NEIGHBOURS: usize = 5;
pub const LIKENESS_TO_GRAPH: usize = 6;
pub const NEIGHBOURS_DEGREE: usize = 7;
pub const NEIGHBOURS_CLUSTERING: usize = 8;
pub const CONFIRMED_NEIGHBOURS: usize = 9;
pub const CONFIRMED_TWO_HOPS_AWAY: usize = 10;

pub const TRIANGLES: usize = 11;
pub const PAYMENTS: [usize; 2] = [13, 25];
pub const COUNTERPARTIES: [usize; 2] = [15, 27];
pub const TOTAL: [usize; 2] = [17, 29];
pub const SPAN: [usize; 2] = [19, 31];
pub const TYPICAL_AMOUNT: [usize; 2] = [21, 33];
pub const SPREAD: [usize; 2] = [23, 35];
pub const TWO_WAY: usize = 37;
pub const OUTGOING_PAYMENTS: usize = 39;
pub const OUTGOING_MONEY: usize = 41;
pub const REPEATS: usize = 43;

pub const SHARED_THINGS: usize = 45;
pub const SHARERS: usize = 46;
pub const CONFIRMED_SHARERS: usize = 47;
pub const SHARERS_A_THING: usize = 48;

pub const ATTRIBUTES_LENGTH: usize = 49;
pub const NON_ZERO_ATTRIBUTES: usize = 51;
pub const FIRST_ATTRIBUTE: usize = 53;

/// The columns about shared things.
pub const SHARING: Range<usize> = SHARED_THINGS..ATTRIBUTES_LENGTH;

/// Which columns the rows of a run have. Without shared things, later columns move up into the place of [`SHARING`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns {
    /// Whether the run has shared things.
    pub has_sharing: bool,
}

impl Columns {
    /// Those of a graph's rows.
    pub fn of(graph: &Graph) -> Self {
        Self { has_sharing: graph.kinds().has_shared() }
    }

    /// The column at a place in a row.
    pub fn at(self, place: usize) -> usize {
        if self.has_sharing || place < SHARING.start { place } else { place + SHARING.len() }
    }

    /// The place of a column in a row of `width`, if it has one.
    pub fn place(self, column: usize, width: usize) -> Option<usize> {
        let place = match column {
            _ if self.has_sharing || column < SHARING.start => Some(column),
            _ => (column >= SHARING.end).then(|| column - SHARING.len()),
        };
        place.filter(|&place| place < width)
    }

    /// The places of the node's own single attributes.
    pub fn attributes(self, width: usize) -> impl Iterator<Item = usize> {
        (self.place(FIRST_ATTRIBUTE, width).unwrap_or(width)..width).step_by(2)
    }
}
