//! `edgeprint train`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use edgeprint::score::Device;
use edgeprint::score::refi::{self, TrainOptions};

use super::options::{at_least_one, choose};
use super::progress;
use super::summary::Stdout;

/// Make the refi detector's weights from generated tasks. A build takes them from models/refi.safetensors
#[derive(Args)]
pub struct Train {
    /// The file for the weights
    #[arg(long, value_name = "FILE", default_value = "refi.safetensors")]
    weights: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,
    /// How many tasks to learn from
    #[arg(long, value_name = "N", default_value_t = at_least_one(TrainOptions::default().steps))]
    steps: NonZeroUsize,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = TrainOptions::default().seed)]
    seed: u64,
    /// Where to train
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    device: Device,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let path = self.weights.display();
        ensure!(
            self.overwrite || !self.weights.exists(),
            "{path}: the file exists; choose other --weights, or add --overwrite"
        );
        // Minutes of training must not end in a file that cannot be written.
        let has_folder = std::path::absolute(&self.weights)?.parent().is_some_and(|folder| folder.is_dir());
        ensure!(has_folder, "{path}: its folder does not exist");
        let device = choose(self.device)?;
        let bar = progress::bar("Training", self.steps.get(), "steps");
        let weights = refi::train(TrainOptions { steps: self.steps.get(), seed: self.seed, device }, |steps, loss| {
            bar.set_position(steps as u64);
            bar.set_message(format!("(loss {loss:.3})"));
        })?;
        weights.save(&self.weights)?;
        drop(bar);
        Ok(writeln!(Stdout, "Wrote the weights to {path}")?)
    }
}
