//! Features as sparse rows, since wide attributes are nearly all zeros.

use std::sync::Arc;

use candle_core::{CpuStorage, CustomOp1, DType, Layout, Result, Shape, Tensor};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

/// With more of its entries filled than one in this many, a matrix is faster to multiply whole.
const DENSE: usize = 6;
/// No feature lies further out than this many deviations, so that none overflows the network.
const FURTHEST: f32 = 100.0;

/// Rows of the columns that are not zero, each with its value.
#[derive(Clone)]
pub(super) struct Sparse {
    width: usize,
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
}

impl Sparse {
    pub fn new(width: usize) -> Self {
        Self { width, starts: vec![0], entries: Vec::new() }
    }

    pub fn push(&mut self, row: impl Iterator<Item = (u32, f32)>) {
        self.entries.extend(row);
        self.starts.push(self.entries.len());
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn row(&self, index: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    /// A copy that has lost each entry by `chance`.
    pub fn thinned(&self, chance: f64, rng: &mut impl Rng) -> Self {
        let mut thinned = Self::new(self.width);
        (0..self.len())
            .for_each(|index| thinned.push(self.row(index).iter().copied().filter(|_| !rng.random_bool(chance))));
        thinned
    }

    /// The rows at `indices`.
    pub fn select(&self, indices: &[u32]) -> Arc<Self> {
        let mut selected = Self::new(self.width);
        indices.iter().for_each(|&index| selected.push(self.row(index as usize).iter().copied()));
        selected.into()
    }

    /// Each row's squared length.
    pub fn squares(&self) -> impl Iterator<Item = f32> {
        (0..self.len()).map(|index| self.row(index).iter().map(|(_, value)| value * value).sum())
    }

    /// These rows times `weights`, differentiably.
    pub fn times(self: &Arc<Self>, weights: &Tensor) -> Result<Tensor> {
        let is_sparse = DENSE * self.entries.len() < self.len() * self.width;
        if is_sparse && weights.device().is_cpu() && weights.dtype() == DType::F32 {
            return weights.contiguous()?.apply_op1(Product { rows: self.clone(), is_transposed: false });
        }
        let mut dense = vec![0.0; self.len() * self.width];
        for (index, row) in dense.chunks_exact_mut(self.width).enumerate() {
            self.row(index).iter().for_each(|&(column, value)| row[column as usize] = value);
        }
        Tensor::from_vec(dense, (self.len(), self.width), weights.device())?.to_dtype(weights.dtype())?.matmul(weights)
    }
}

/// Sparse rows, or their transpose, times a matrix.
struct Product {
    rows: Arc<Sparse>,
    is_transposed: bool,
}

impl CustomOp1 for Product {
    fn name(&self) -> &'static str {
        "sparse product"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (matrix, width) = (&storage.as_slice::<f32>()?[layout.start_offset()..], layout.shape().dims2()?.1);
        let height = if self.is_transposed { self.rows.width } else { self.rows.len() };
        let mut product = vec![0.0; height * width];
        for row in 0..self.rows.len() {
            for &(column, value) in self.rows.row(row) {
                let (to, from) = if self.is_transposed { (column as usize, row) } else { (row, column as usize) };
                let pairs = product[to * width..][..width].iter_mut().zip(&matrix[from * width..][..width]);
                pairs.for_each(|(sum, factor)| *sum += value * factor);
            }
        }
        Ok((CpuStorage::F32(product), (height, width).into()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let transposed = Self { rows: self.rows.clone(), is_transposed: !self.is_transposed };
        gradient.contiguous()?.apply_op1_no_bwd(&transposed).map(Some)
    }
}

/// Brings columns to one scale, and rows to a mean squared length of 1.
///
/// Only columns that are mostly filled are centred, so that sparse ones stay sparse.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Standardiser {
    centres: Vec<f32>,
    gains: Vec<f32>,
    shrink: f32,
}

/// The rows seen, and for each column how many are not zero, their sum and the sum of their squares.
pub(super) struct Fitter(f64, Vec<[f64; 3]>);

impl Standardiser {
    pub fn fitter(width: usize) -> Fitter {
        Fitter(0.0, vec![[0.0; 3]; width])
    }

    pub fn append(&self, raw: &[f32], rows: &mut Sparse) {
        let filled = raw.iter().zip(&self.centres).zip(0..).filter(|((value, centre), _)| value != centre);
        rows.push(filled.map(|((value, centre), column)| {
            let deviations = (f64::from(*value) - f64::from(*centre)) * f64::from(self.gains[column as usize]);
            (column, (deviations as f32).clamp(-FURTHEST, FURTHEST) * self.shrink)
        }));
    }
}

impl Fitter {
    pub fn see(&mut self, raw: &[f32]) {
        self.0 += 1.0;
        for (sums, value) in self.1.iter_mut().zip(raw).filter(|(_, value)| **value != 0.0) {
            let value = f64::from(*value);
            *sums = [sums[0] + 1.0, sums[1] + value, sums[2] + value * value];
        }
    }

    pub fn finish(self) -> Standardiser {
        let (Self(rows, columns), mut mean_square) = (self, 0.0);
        let fit = |[filled, sum, squares]: [f64; 3]| {
            let (centre, count) = if 2.0 * filled > rows { (sum / rows, rows) } else { (0.0, filled) };
            let variance = squares / count - centre * centre;
            let varies = variance > 1e-10 * centre * centre && (variance.sqrt().recip() as f32).is_finite();
            mean_square += if varies { count / rows } else { 0.0 };
            (centre as f32, if varies { variance.sqrt().recip() as f32 } else { 0.0 })
        };
        let (centres, gains) = columns.into_iter().map(fit).unzip();
        Standardiser { centres, gains, shrink: mean_square.max(1.0).sqrt().recip() as f32 }
    }
}
