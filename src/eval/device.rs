//! Checking a GPU against the CPU's own kernels, and timing both.

use std::time::{Duration, Instant};

use compact_str::CompactString;
use foldhash::HashSet;

use super::Accuracy;
use super::few_shot::judge;
use super::generate::Traffic;
use crate::engine::{Error, Scorer, Settings, Tracker};
use crate::event::Timed;
use crate::fingerprint::{KEY_COLUMNS, Rows};
use crate::score::refi::Precision;
use crate::score::{Backend, Detector, Device, Model};
use crate::source::{self, Input};

/// The labels of each class that scores are compared with. The last is the default, and is also timed.
const SUPPORT_SIZES: [usize; 3] = [1, 170, 50];
const BATCHES: [usize; 8] = [16, 64, 256, 1024, 4096, 16_384, 65_536, 262_144];
const TIMED_FOR: Duration = Duration::from_millis(150);

/// How one detector does on a GPU. Arrays have the CPU, the GPU in full precision, and the GPU in half.
#[derive(Default)]
pub struct Findings {
    /// The largest difference from a score that the CPU makes in full precision.
    pub differences: [f32; 3],
    /// AUROC on generated traffic.
    pub auroc: [f64; 3],
    /// For each size of batch, nodes a second, transfers included.
    pub rates: Vec<(usize, [f64; 3])>,
}

/// Runs `traffic` through the engine, and scores its nodes in each way.
pub fn check(traffic: &Traffic, detector: Detector) -> Result<Findings, Error> {
    let planted: HashSet<CompactString> = traffic.planted().map(|planted| planted.node).collect();
    let on_gpu = |precision| Device::Cuda.accelerator(precision).map(|gpu| Backend::Only(gpu.expect("CUDA is a GPU")));
    let mut findings = Findings::default();
    let (mut scorers, mut samples) = (Vec::new(), Default::default());
    for support_size in SUPPORT_SIZES {
        let settings = Settings { detector, support_size, ..Settings::default() };
        let mut tracker = track(traffic, &settings);
        let mut outcomes = |scorer: &mut Scorer| -> Result<Vec<(f32, bool)>, Error> {
            let judged = judge(&mut tracker, scorer, |node| Some(planted.contains(node)))?.into_iter();
            let open = judged.filter(|(_, node)| !node.is_labelled);
            Ok(open.map(|(truth, node)| (node.score, truth.anomalous)).collect())
        };
        let exact = outcomes(&mut Scorer::on(&settings, Backend::Kernel(Precision::Full))?)?;
        let backends = [Backend::Kernel(Precision::Fast), on_gpu(Precision::Full)?, on_gpu(Precision::Half)?];
        scorers = backends.into_iter().map(|backend| Scorer::on(&settings, backend)).collect::<Result<_, _>>()?;
        for (way, scorer) in scorers.iter_mut().enumerate() {
            let found = outcomes(scorer)?;
            let differences = exact.iter().zip(&found).map(|(exact, found)| (exact.0 - found.0).abs());
            let largest = &mut findings.differences[way];
            // By this order, a score that is not a number differs most.
            *largest = differences.fold(*largest, |a, b| std::cmp::max_by(a, b, f32::total_cmp));
            findings.auroc[way] = Accuracy::of(found).auroc;
        }
        samples = tracker.finish().next().map(|batch| batch.into_rows()).unwrap_or_default();
    }
    for batch in BATCHES {
        let mut rate = |way: usize| rate(scorers[way].model(), &samples, batch);
        findings.rates.push((batch, [rate(0)?, rate(1)?, rate(2)?]));
    }
    Ok(findings)
}

fn track(traffic: &Traffic, settings: &Settings) -> Tracker {
    let labels = traffic.labels(settings.support_size, settings.support_size);
    let labels = labels.into_iter().map(|(_, record)| Timed { time: None, record }).collect();
    let mut tracker = Tracker::new(settings);
    let ticks = Input::from_events(traffic.blocks(), labels).into_ticks(&source::Settings::default());
    ticks.for_each(|tick| tracker.apply(&tick));
    tracker
}

/// A GPU's time in the trees depends on the paths taken, so the rows are real ones, from `samples`.
fn rate(model: &mut Model, samples: &Rows, batch: usize) -> Result<f64, Error> {
    let (mut rows, mut scores) = (Rows::new(samples.width()), vec![0.0; batch]);
    samples.iter().cycle().take(batch).for_each(|row| rows.push(row));
    let ranks: [Vec<f32>; KEY_COLUMNS] =
        std::array::from_fn(|key| (0..batch).map(|row| (row * (2 * key + 7) % 101) as f32 / 100.0).collect());
    let mut score = || model.score(&rows, ranks.each_ref().map(Vec::as_slice), &mut scores);
    score()?;
    let (started, mut scored) = (Instant::now(), 0);
    while started.elapsed() < TIMED_FOR {
        score()?;
        scored += batch;
    }
    Ok(scored as f64 / started.elapsed().as_secs_f64())
}
