//! `edgeprint check-device`.

use std::io::Write;

use anyhow::{Result, ensure};
use clap::Args;
use edgeprint::eval::device::{self, Findings};
use edgeprint::eval::generate::Traffic;
use edgeprint::score::refi::Precision;
use edgeprint::score::{Detector, Device};

use super::summary::{Stdout, count, write_table};

const EVENTS: u64 = 200_000;
/// The most points of AUROC by which half precision may differ from the CPU.
const MOST_AUROC_GAP: f64 = 0.1;

/// Check the GPU's scores against the CPU's, and time both
#[derive(Args)]
pub struct CheckDevice {}

impl CheckDevice {
    pub fn run(self) -> Result<()> {
        Device::Cuda.resolve()?;
        let (traffic, out) = (Traffic::new(EVENTS, 0)?, &mut Stdout);
        for (detector, name) in [(Detector::Wide, "wide"), (Detector::Refi, "refi")] {
            let Findings { differences, auroc, rates } = device::check(&traffic, detector)?;
            let line = |title: String, [cpu, full, half]: [String; 3]| [title, cpu, full, half];
            let mut lines = vec![
                line("Largest difference".into(), differences.map(|difference| format!("{difference:.1e}"))),
                line("AUROC".into(), auroc.map(|auroc| format!("{auroc:.3}"))),
            ];
            lines.extend(rates.iter().map(|&(batch, rates)| {
                line(format!("Nodes/s, {} at once", count(batch)), rates.map(|rate| count(rate as usize).to_string()))
            }));
            write_table(out, [name, "CPU", "GPU", "GPU, half"], &lines)?;
            match rates.iter().find(|(_, [cpu, gpu, _])| gpu > cpu) {
                Some((batch, _)) => writeln!(out, "The GPU overtakes the CPU at a batch of {}\n", count(*batch))?,
                None => writeln!(out, "The GPU does not overtake the CPU\n")?,
            }
            let is_right = differences[1] <= Precision::Full.leeway()
                && differences[2] <= Precision::Half.leeway()
                && (auroc[2] - auroc[0]).abs() <= MOST_AUROC_GAP;
            ensure!(is_right, "the GPU's {name} scores are wrong; use --device cpu");
        }
        Ok(())
    }
}
