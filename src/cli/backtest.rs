//! `edgeprint backtest`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use edgeprint::eval::backtest::{self, Report, Terms, Unlabelled};
use edgeprint::event::Time;

use super::keys::check_generated_key;
use super::options::{AlertOptions, EngineOptions, OutOptions, choose};
use super::output_directory::{add_forgotten_list, claim_with_current_list};
use super::reading::{LabelColumnOptions, ReadOptions, parse_delay};
use super::replay::{check_rejections, mention_readings, mention_rejections, read, suited_to};
use super::summary::Stdout;
use super::{progress, summary};

/// Replay a log with labels that arrive late, and report what a daily budget of alerts would have caught
#[derive(Args)]
pub struct Backtest {
    /// Edge logs with times, in any form that replay takes
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// A file of labels: node, label (1 anomalous, 0 normal), and optionally when each became known
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    label_column: LabelColumnOptions,
    /// A file of node attributes
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// How long after its node's first event a label with no time becomes known, or one on a transaction after that
    #[arg(long, value_name = "SPAN", value_parser = parse_delay, default_value = "14d")]
    label_delay: Time,
    /// What a node with no label is taken to be
    #[arg(long, value_enum, ignore_case = true, default_value = "unknown")]
    unlabelled: Unlabelled,
    /// Reveal anomalous labels only, and use normal ones just to judge alerts
    #[arg(long)]
    positives_only: bool,
    #[command(flatten)]
    out: OutOptions,
    #[command(flatten)]
    read: ReadOptions,
    #[command(flatten)]
    alerts: AlertOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Backtest {
    pub fn run(self) -> Result<()> {
        let source = add_forgotten_list(self.read.source(&[&self.out.out])?, &self.out.out)?;
        if self.read.payments.lacks_key() {
            check_generated_key(&self.out.out, self.out.overwrite, &source)?;
        }
        let (source, engine) = self.alerts.added_to(self.engine.settings(source))?;
        choose(engine.device)?;
        let source = self.label_column.source(source, self.label_delay);
        ensure!(self.labels.is_some() || source.label_column.is_some(), "backtest needs --labels or --label-column");
        let mut input = read(&self.logs, self.nodes.as_deref(), self.labels.as_deref(), &source)?;
        let engine = suited_to(&input, engine)?;
        let mut reading = std::mem::take(&mut input.report);
        mention_readings(&reading);
        mention_rejections(&reading);
        let Self { label_delay, unlabelled, positives_only, .. } = self;
        let terms =
            Terms { label_delay, alerts_per_day: self.alerts.alerts_per_day as usize, unlabelled, positives_only };
        let bar = progress::bar("Replaying", input.log.len(), "events");
        let (mut backtest, mut ticks) = backtest::Backtest::new(input, &source, &engine, terms)?;

        let files = self.logs.iter().chain(&self.labels).chain(&self.nodes);
        let names: Vec<_> = files.map(|path| path.display().to_string()).collect();
        let title = names[..self.logs.len()].join(", ");
        let folder = claim_with_current_list(&self.out.out, self.out.claim("backtest", names), &source)?;
        for tick in &mut ticks {
            backtest.advance(&tick)?;
            bar.inc(tick.events.len() as u64);
        }
        reading.rejections.extend_from_slice(ticks.rejections());
        reading.rejections.iter_mut().for_each(|rejection| source.forgotten.scrub(rejection));
        let report = backtest.finish()?;
        drop(bar);
        folder.finish_backtest(
            &(serde_json::to_string_pretty(&report)? + "\n"),
            &report.to_html(&title),
            &reading.rejections,
        )?;

        let out = &mut Stdout;
        summary::write_table(out, Report::HEADINGS, &report.table())?;
        writeln!(out, "\n{}", report.notes.join("\n"))?;
        writeln!(out, "\nThe report is {}", self.out.out.join("report.html").display())?;
        check_rejections(&reading)
    }
}
