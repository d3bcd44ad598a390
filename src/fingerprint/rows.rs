//! Fingerprints as the detectors take them.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::values::Keys;
use crate::cluster::unaligned;
use crate::parallel;

/// The leading columns of a row, which are its [`Keys`].
pub const KEY_COLUMNS: usize = 5;
/// Their names, in the order of every array that holds them or their values.
pub const KEY_NAMES: [&str; KEY_COLUMNS] = ["np", "nd", "gd", "degree", "clustering"];

/// Fingerprints, one to a row: the five keys, then the wide columns if the detector uses them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    numbers: Vec<f32>,
    width: usize,
}

impl Default for Rows {
    fn default() -> Self {
        Self::new(KEY_COLUMNS)
    }
}

impl Rows {
    /// No rows, of `width` columns.
    pub fn new(width: usize) -> Self {
        Self { numbers: Vec::new(), width }
    }

    /// The rows that stand end to end in `numbers`.
    pub fn of(numbers: Vec<f32>, width: usize) -> Self {
        Self { numbers, width }
    }

    /// Appends a row. One that was read before attributes arrived is short, and gets zeros for them.
    pub fn push(&mut self, row: &[f32]) {
        self.numbers.extend_from_slice(row);
        self.numbers.resize(self.numbers.len() + self.width - row.len(), 0.0);
    }

    /// Appends rows that are given as the bytes of their numbers.
    pub fn append_bytes(&mut self, bytes: &[u8]) {
        self.numbers.extend(unaligned::<f32>(bytes));
    }

    /// Appends `count` rows of zeros, and gives them to be filled, `run` rows at a time.
    pub(super) fn extend(&mut self, count: usize, run: usize) -> std::slice::ChunksMut<'_, f32> {
        let start = self.numbers.len();
        parallel::append_zeros(&mut self.numbers, count * self.width);
        self.numbers[start..].chunks_mut(run * self.width)
    }

    /// The columns in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.numbers.len() / self.width
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The row at `index`.
    #[inline]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.numbers[index * self.width..][..self.width]
    }

    /// Some of the rows. Only all of them come without a copy.
    pub fn part(&self, rows: Range<usize>) -> Cow<'_, Self> {
        match &self.numbers[rows.start * self.width..rows.end * self.width] {
            all if all.len() == self.numbers.len() => Cow::Borrowed(self),
            some => Cow::Owned(Self::of(some.to_vec(), self.width)),
        }
    }

    /// The rows, in order.
    #[inline]
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f32> {
        self.numbers.chunks_exact(self.width)
    }

    /// One column, from top to bottom.
    #[inline]
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = f32> {
        self.iter().map(move |row| row[column])
    }

    /// Each row's keys.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Keys> {
        self.iter().map(|row| std::array::from_fn(|column| row[column]))
    }

    /// The rows, end to end.
    pub fn as_flattened(&self) -> &[f32] {
        &self.numbers
    }

    /// The same, to keep.
    pub fn into_flattened(self) -> Vec<f32> {
        self.numbers
    }
}
