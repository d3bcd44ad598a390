//! The offsets whose results have been committed, from which lag is measured.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::monitor::Extents;
use crate::parallel::lock;
use crate::source::intake::Position;

/// For each partition of a topic, the first offset whose results are not committed. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct CommittedOffsets(Arc<Mutex<BTreeMap<i32, Position>>>);

impl CommittedOffsets {
    pub(super) fn get_positions(&self) -> BTreeMap<i32, Position> {
        lock(&self.0).clone()
    }

    pub(super) fn set_positions(&self, positions: BTreeMap<i32, Position>) {
        *lock(&self.0) = positions;
    }

    /// Returns how many offsets of `extents` lie past the committed ones.
    pub(super) fn compute_lag(&self, extents: &Extents) -> i64 {
        let positions = lock(&self.0);
        let get_next = |partition| positions.get(partition).map_or(0, |position| position.next);
        extents.iter().map(|(partition, extent)| (extent.end - get_next(partition).max(extent.start)).max(0)).sum()
    }
}

/// The positions that a delivery has reached in each topic. It passes down the pipeline with the delivery.
#[derive(Debug)]
pub struct OffsetReceipt(pub(super) Vec<(CommittedOffsets, BTreeMap<i32, Position>)>);

impl OffsetReceipt {
    /// Records that the delivery's results are committed.
    pub fn acknowledge(self) {
        self.0.into_iter().for_each(|(committed, positions)| committed.set_positions(positions));
    }
}
