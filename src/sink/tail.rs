//! The rows of a service's open part, which other threads may read before the part closes.

use std::sync::{Arc, Mutex, MutexGuard};

use arrow_array::RecordBatch;

use super::TableName;
use crate::parallel::lock;

/// A tail for each table.
pub type Tails = [Tail; TableName::ALL.len()];

/// The number of its first row, from 0, and its batches. All clones share them.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<(u64, Vec<Arc<RecordBatch>>)>>);

impl Tail {
    fn state(&self) -> MutexGuard<'_, (u64, Vec<Arc<RecordBatch>>)> {
        lock(&self.0)
    }

    /// The rows as they stand. The writer waits only while pointers are copied.
    pub fn rows(&self) -> (u64, Vec<Arc<RecordBatch>>) {
        self.state().clone()
    }

    /// Adds rows, the first of which has this number.
    pub(super) fn push(&self, first: u64, rows: RecordBatch) {
        let mut state = self.state();
        state.0 = if state.1.is_empty() { first } else { state.0 };
        state.1.push(rows.into());
    }

    pub(super) fn clear(&self) {
        let _freed_once_unlocked = std::mem::take(&mut self.state().1);
    }
}
