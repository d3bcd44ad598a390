//! `edgeprint generate`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use compact_str::CompactString;
use edgeprint::eval::generate::{SHARED, Traffic};
use edgeprint::event::{Events, Label, Timed};
use edgeprint::format::Format;
use edgeprint::sink::{write_events, write_labels, write_payments};
use edgeprint::source::as_argument;
use foldhash::HashMap;

use super::progress;
use super::summary::{Stdout, count};

/// How many planted accounts, and how many honest ones, a team is taken to have looked into.
const KNOWN: usize = 20;

/// Write generated payments and their labels, as a data set for replay, eval and backtest
#[derive(Args)]
pub struct Generate {
    /// How many payments to make
    #[arg(long, value_name = "N")]
    events: u64,
    /// The folder for edges, labels (every account), known_labels (a few, with times), rates.csv and planted.csv
    #[arg(long, value_name = "DIR", default_value = "generated")]
    out: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    overwrite: bool,
    /// The kind of file to write
    #[arg(long, value_enum, ignore_case = true, default_value = "parquet")]
    format: Format,
    #[command(flatten)]
    traffic: TrafficOptions,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

/// Which traffic is made.
#[derive(Args)]
pub struct TrafficOptions {
    /// Make only payments between accounts: no kinds, shared things, currencies, reversals or declines
    #[arg(long)]
    plain: bool,
}

impl TrafficOptions {
    pub fn make(&self, events: u64, seed: u64) -> Result<Traffic> {
        Ok(if self.plain { Traffic::new(events, seed)? } else { Traffic::detailed(events, seed)? })
    }
}

/// The files that a replay of generated traffic reads.
pub struct Files {
    pub edges: PathBuf,
    pub known_labels: PathBuf,
    pub rates: PathBuf,
}

impl Files {
    pub fn new(folder: &Path, format: Format) -> Self {
        let file = |name: &str| folder.join(name).with_extension(format.extension());
        Self { edges: file("edges"), known_labels: file("known_labels"), rates: folder.join("rates.csv") }
    }

    /// Writes them, showing `see` each block of events. Returns whether the traffic is plain, and so has no rates.
    pub fn write(&self, traffic: &Traffic, see: impl FnMut(&Events)) -> Result<bool> {
        let (blocks, rates) = (traffic.blocks().inspect(see), traffic.rates_csv());
        if let Some(rates) = &rates {
            write_payments(&self.edges, blocks, &SHARED.map(CompactString::from))?;
            write_text(&self.rates, rates)?;
        } else {
            write_events(&self.edges, blocks)?;
        }
        let known = traffic.labels(KNOWN, KNOWN).into_iter().map(|(time, record)| Timed { time: Some(time), record });
        write_labels(&self.known_labels, &known.collect::<Vec<_>>())?;
        Ok(rates.is_none())
    }

    fn replay_command(&self, is_plain: bool) -> String {
        let [edges, labels, rates] =
            [&self.edges, &self.known_labels, &self.rates].map(|path| as_argument(&path.display().to_string()));
        let details = if is_plain { String::new() } else { format!(" --rates {rates} --shared {}", SHARED.join(",")) };
        format!("edgeprint replay {edges} --labels {labels}{details} --out results")
    }
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let (traffic, files) = (self.traffic.make(self.events, self.seed)?, Files::new(&self.out, self.format));
        let labels = self.out.join("labels").with_extension(self.format.extension());
        let planted = self.out.join("planted.csv");
        for path in [&files.edges, &labels, &files.known_labels, &files.rates, &planted] {
            if path.exists() && !self.overwrite {
                bail!("{}: the file exists; choose another --out, or add --overwrite", path.display());
            }
        }
        fs::create_dir_all(&self.out).with_context(|| format!("{}: cannot make the folder", self.out.display()))?;

        let mut truth: HashMap<CompactString, bool> = traffic.planted().map(|planted| (planted.node, true)).collect();
        let (schemers, bar) = (truth.len(), progress::bar("Generating", self.events as usize, "events"));
        let is_plain = files.write(&traffic, |events| {
            for name in events.iter().flat_map(|event| [event.src, event.dst]) {
                truth.entry(name.into()).or_default();
            }
            bar.inc(events.len() as u64);
        })?;
        drop(bar);
        if is_plain && files.rates.exists() {
            // `eval` would take the rates of the traffic before for those of this.
            fs::remove_file(&files.rates).with_context(|| format!("{}: cannot delete", files.rates.display()))?;
        }

        let label = |(node, anomalous)| Timed { time: None, record: Label { node, anomalous } };
        let mut truth: Vec<_> = truth.into_iter().map(label).collect();
        truth.sort_unstable_by(|a, b| a.record.node.cmp(&b.record.node));
        write_labels(&labels, &truth)?;
        write_text(&planted, &traffic.planted_csv())?;
        let [events, accounts, schemers] = [self.events as usize, truth.len(), schemers].map(count);
        let (out, folder) = (&mut Stdout, self.out.display());
        writeln!(out, "Wrote {events} payments among {accounts} accounts, {schemers} of them planted, to {folder}")?;
        Ok(writeln!(out, "To score them, run\n\n    {}", files.replay_command(is_plain))?)
    }
}

fn write_text(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("{}: cannot write", path.display()))
}
