//! The chosen detector, fitted to the support set.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::gpu::{Accelerator, Resident};
use super::outlier::Outliers;
use super::refi::{Precision, Ranks, Refi, Weights};
use super::wide::Forest;
use super::{Detector, Device, Error, ScoreKind};
use crate::fingerprint::{Columns, Ranking, Rows};

/// The live nodes that stand in for the paper's query batch.
const BACKGROUND: usize = 256;
/// With this many anomalous nodes in the support set, the trees and the outlier score weigh about the same.
const EVEN_LABELS: f32 = 4.0;
/// From this many on, the trees decide alone.
const ENOUGH_LABELS: f32 = 40.0;

/// All that a detector is fitted to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reference {
    /// The `support_version` of scores made with it.
    pub version: u64,
    /// The anomalous support.
    pub anomalous: Rows,
    /// The support that is labelled normal.
    pub normal: Rows,
    /// The names of the normal support, then of the anomalous.
    pub names: [Vec<CompactString>; 2],
    /// Which columns the rows have.
    #[serde(skip)]
    pub columns: Columns,
    /// The amount that the rows' totals and typical amounts are multiples of.
    pub unit: f64,
    /// A sample of live nodes not known to be anomalous, any leading part of which is a sample too.
    pub typical: Drawn,
    /// A sample of those weighted by degree.
    pub active: Drawn,
}

/// Nodes drawn from the population.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Drawn {
    /// Their rows.
    pub rows: Rows,
    /// A number for each that stays with it, so that a refit makes the same random choices about it.
    pub tickets: Vec<u32>,
}

/// What does a model's arithmetic.
pub enum Backend {
    /// The CPU's own kernels.
    Kernel(Precision),
    /// A device, until it fails. The kernels then take over, and no row is lost.
    Preferred(Accelerator),
    /// A device, whose failure is an error.
    Only(Accelerator),
}

impl Backend {
    /// What a user's choices mean here.
    pub fn of(device: Device, precision: Precision) -> Result<Self, Error> {
        Ok(device.accelerator(precision)?.map_or(Self::Kernel(precision.on_cpu()), Self::Preferred))
    }

    /// The arithmetic of a detector's scores. Only `refi` has a choice.
    pub fn precision(&self, detector: Detector) -> Precision {
        match self {
            _ if detector != Detector::Refi => Precision::Full,
            Self::Kernel(precision) => *precision,
            Self::Preferred(accelerator) | Self::Only(accelerator) => accelerator.precision,
        }
    }
}

/// What a detector makes of a [`Reference`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Fit {
    /// Nothing, so that scores are outlier scores.
    #[default]
    None,
    /// The trees, and the outlier score's share of each score.
    Wide(Forest, f32),
    /// The ranks of the normal support, of the anomalous support and of the background.
    Refi([Vec<Ranks>; 3]),
}

impl Fit {
    /// What makes the scores.
    pub fn kind(&self) -> ScoreKind {
        match self {
            Self::None => ScoreKind::Outlier,
            Self::Wide(..) => ScoreKind::Wide,
            Self::Refi(_) => ScoreKind::Refi,
        }
    }

    fn outlier_share(&self) -> f32 {
        match *self {
            Self::None => 1.0,
            Self::Wide(_, share) => share,
            Self::Refi(_) => 0.0,
        }
    }
}

/// Turns fingerprints into scores. DECLARE's come with their rows, since they need the graph.
pub struct Model {
    detector: Detector,
    backend: Backend,
    precision: Precision,
    fit: Fit,
    refi: Option<Refi>,
    /// The fitted model on the device. The kernel is always fitted too.
    resident: Option<Resident>,
    outliers: Outliers,
    width: usize,
    support_size: usize,
    seed: u64,
}

impl Model {
    /// A model that has not been fitted.
    pub fn new(detector: Detector, backend: Backend, support_size: usize, seed: u64) -> Result<Self, Error> {
        let ((fit, outliers), precision) = (Default::default(), backend.precision(detector));
        let build = if matches!(backend, Backend::Kernel(_)) { Refi::new } else { Refi::for_gpu };
        let refi = (detector == Detector::Refi).then(|| build(&Weights::shipped(), precision)).transpose()?;
        Ok(Self { detector, backend, precision, fit, refi, resident: None, outliers, width: 0, support_size, seed })
    }

    /// What the scores are made with now.
    pub fn fitted(&self) -> &Fit {
        &self.fit
    }

    /// The arithmetic that it began with. After its device has failed, other processes of a cluster still use that.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The columns of the rows that it was fitted to.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Fits the detector. `rankings` rank the five keys.
    pub fn fit(&mut self, reference: &Reference, rankings: &[Ranking; 5]) -> Result<(), Error> {
        let Reference { anomalous, normal, typical: Drawn { rows: population, .. }, .. } = reference;
        let fit = match self.detector {
            _ if anomalous.is_empty() || normal.is_empty() && population.is_empty() => Fit::None,
            Detector::Declare => Fit::None,
            Detector::Wide => Fit::Wide(Forest::fit(reference, self.seed), outlier_share(anomalous.len())),
            Detector::Refi => {
                let ranks = |rows: &Rows, most: usize| -> Vec<Ranks> {
                    rows.keys().take(most).map(|keys| std::array::from_fn(|at| rankings[at].rank(keys[at]))).collect()
                };
                // Dismissed alerts are not typical, so drawn nodes always keep a share of the normal class.
                let drawn = (self.support_size - normal.len()).max(self.support_size.div_ceil(5));
                let normals = [ranks(normal, usize::MAX), ranks(population, drawn)].concat();
                Fit::Refi([normals, ranks(anomalous, usize::MAX), ranks(population, BACKGROUND)])
            }
        };
        self.install(fit, reference)
    }

    /// Scores with `fit` from now on. Outliers are those that stand out from the `reference`'s typical nodes.
    pub fn install(&mut self, fit: Fit, reference: &Reference) -> Result<(), Error> {
        let population = &reference.typical.rows;
        if fit.outlier_share() > 0.0 {
            self.outliers = Outliers::fit(population, reference.columns);
        }
        self.resident = match (&fit, &mut self.refi) {
            (Fit::Wide(forest, _), _) => attempt(&mut self.backend, |accelerator| accelerator.load(forest.program()))?,
            (Fit::Refi([normals, anomalous, background]), Some(kernel)) => {
                kernel.fit(normals, anomalous, background)?;
                attempt(&mut self.backend, |accelerator| accelerator.load(kernel.program()?))?
            }
            _ => None,
        };
        (self.fit, self.width) = (fit, population.width());
        Ok(())
    }

    /// Writes a score for each row. `ranks` are the rows' five ranks, by column.
    pub fn score(&mut self, rows: &Rows, ranks: [&[f32]; 5], scores: &mut [f32]) -> Result<(), Error> {
        let (is_refi, share) = (matches!(self.fit, Fit::Refi(_)), self.fit.outlier_share());
        let ranks: Vec<Ranks> =
            (0..if is_refi { rows.len() } else { 0 }).map(|row| ranks.map(|column| column[row])).collect();
        let inputs = if is_refi { ranks.as_flattened() } else { rows.as_flattened() };
        let on_device =
            |resident| attempt(&mut self.backend, |accelerator| accelerator.score(resident, inputs, scores));
        match (self.resident.as_ref().map(on_device).transpose()?.flatten(), &self.fit, &self.refi) {
            (None, Fit::Wide(forest, _), _) => forest.score(rows, scores),
            (None, Fit::Refi(_), Some(kernel)) => kernel.score(&ranks, scores)?,
            _ => {}
        }
        if share > 0.0 {
            let blend = |(score, outlier): (&mut f32, f32)| *score = (1.0 - share) * *score + share * outlier;
            scores.iter_mut().zip(self.outliers.score(rows)).for_each(blend);
        }
        Ok(())
    }

    #[cfg(test)]
    pub(crate) fn operations(&self) -> Option<usize> {
        if let Fit::Wide(forest, _) = &self.fit { Some(forest.operations()) } else { None }
    }

    #[cfg(test)]
    pub(crate) fn is_on_device(&self) -> bool {
        self.resident.is_some() && !matches!(self.backend, Backend::Kernel(_))
    }
}

/// Falls smoothly from 1 with no anomalous labels to 0 with enough.
fn outlier_share(labels: usize) -> f32 {
    EVEN_LABELS / (EVEN_LABELS + labels as f32) * (1.0 - labels as f32 / ENOUGH_LABELS).max(0.0)
}

/// The outcome of `work` on the device, or `None` if the kernels must do it.
fn attempt<T>(
    backend: &mut Backend,
    work: impl FnOnce(&mut Accelerator) -> candle_core::Result<T>,
) -> Result<Option<T>, Error> {
    let (Backend::Preferred(accelerator) | Backend::Only(accelerator)) = backend else { return Ok(None) };
    match work(accelerator).and_then(|outcome| accelerator.check().map(|()| outcome)) {
        Err(error) if matches!(backend, Backend::Preferred(_)) => {
            tracing::error!("the device failed, so scoring carries on on the CPU: {error}");
            *backend = Backend::Kernel(Precision::Full);
            Ok(None)
        }
        outcome => Ok(Some(outcome?)),
    }
}
