//! `edgeprint eval`.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use edgeprint::eval::{Accuracy, FewShot, Pick, Protocol};
use edgeprint::format::Format;
use edgeprint::source::Rates;
use serde::Serialize;
use serde_json::json;

use super::options::{EngineOptions, choose, parse_fraction};
use super::reading::ReadOptions;
use super::replay::{check_rejections, mention_rejections, read, suited_to};
use super::summary::Stdout;
use super::{progress, summary};

/// Measure few-shot AUROC and AUPRC on labelled data sets
#[derive(Args)]
pub struct Eval {
    /// Folders that each hold edges and labels, and optionally nodes and rates, as .parquet, .csv or .jsonl
    #[arg(required = true, value_name = "DATASET_DIR")]
    folders: Vec<PathBuf>,
    /// Labels a class in each trial; 10 where a class has under twice as many. The support set grows to hold them
    #[arg(long, value_name = "N", default_value_t = 50)]
    shots: usize,
    /// How many draws of labels to average, with seeds that count up from --seed
    #[arg(long, value_name = "N", default_value = "5")]
    trials: NonZeroU32,
    /// Give anomalous labels only
    #[arg(long)]
    positives_only: bool,
    /// The share of each class's labels to make wrong
    #[arg(long, value_name = "X", value_parser = parse_fraction, default_value_t = 0.0)]
    flipped: f64,
    /// How many more nodes to label, of either class, after scoring with the first labels
    #[arg(long, value_name = "N", default_value_t = 0)]
    more: usize,
    /// How those are chosen
    #[arg(long, value_enum, ignore_case = true, default_value = "suggested")]
    pick: Pick,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Serialize)]
struct Measured {
    name: String,
    shots: usize,
    #[serde(flatten)]
    mean: Accuracy,
    trials: Vec<Accuracy>,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        choose(self.engine.engine().device)?;
        let measure = |folder: &PathBuf| self.measure(folder).with_context(|| folder.display().to_string());
        let datasets = self.folders.iter().map(measure).collect::<Result<Vec<_>>>()?;
        let mean = Accuracy::mean(&datasets.iter().map(|dataset| dataset.mean).collect::<Vec<_>>());
        let out = &mut Stdout;
        if self.json {
            return Ok(writeln!(out, "{:#}", json!({ "datasets": datasets, "mean": mean }))?);
        }
        let row = |name: &str, shots: String, Accuracy { auroc, auprc }| {
            [name.into(), shots, format!("{auroc:.1}"), format!("{auprc:.1}")]
        };
        let mut rows: Vec<_> = datasets.iter().map(|one| row(&one.name, one.shots.to_string(), one.mean)).collect();
        rows.push(row("mean", String::new(), mean));
        Ok(summary::write_table(out, ["Data set", "Shots", "AUROC", "AUPRC"], &rows)?)
    }

    fn measure(&self, folder: &Path) -> Result<Measured> {
        let (mut source, mut engine) = self.engine.settings(self.read.source(&[])?);
        if source.rates.is_none() {
            source.rates = find(folder, "rates")?.map(|path| Rates::read(&path, &source)).transpose()?;
        }
        engine.support_size = engine.support_size.max(self.shots + self.more);
        let needed = |name| {
            find(folder, name)?.with_context(|| format!("no {name}.parquet, {name}.csv or {name}.jsonl is there"))
        };
        let input = read(&[needed("edges")?], find(folder, "nodes")?.as_deref(), Some(&needed("labels")?), &source)?;
        let engine = suited_to(&input, engine)?;
        mention_rejections(&input.report);
        check_rejections(&input.report)?;

        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned();
        let bar = progress::bar("Evaluating", self.trials.get() as usize, "trials").with_message(name.clone());
        let mut few_shot = FewShot::new(input, &source, &engine)?;
        let protocol = Protocol {
            shots: self.shots,
            positives_only: self.positives_only,
            flipped: self.flipped,
            more: (self.more, self.pick),
        };
        let seeds = (0..self.trials.get()).map(|trial| engine.seed.wrapping_add(trial.into()));
        let trials: Vec<_> =
            bar.wrap_iter(seeds).map(|seed| few_shot.trial(protocol, seed)).collect::<Result<_, _>>()?;
        Ok(Measured { name, shots: few_shot.shots(self.shots), mean: Accuracy::mean(&trials), trials })
    }
}

/// The file called `name` in any format.
fn find(folder: &Path, name: &str) -> Result<Option<PathBuf>> {
    let paths = Format::value_variants().iter().map(|format| folder.join(name).with_extension(format.extension()));
    match &paths.filter(|path| path.exists()).collect::<Vec<_>>()[..] {
        [one, other, ..] => bail!("both {} and {} are there; keep one", one.display(), other.display()),
        found => Ok(found.first().cloned()),
    }
}
