//! `edgeprint demo`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use compact_str::CompactString;
use edgeprint::engine;
use edgeprint::eval::generate::{Planted, SHARED};
use edgeprint::format::Format;
use edgeprint::graph::{Graph, Node};
use edgeprint::party::Party;
use edgeprint::pipeline::{Summary, TopNode};
use edgeprint::sink::Claim;
use edgeprint::source::{self, Input, Ticks, as_argument};
use foldhash::{HashMap, HashSet};
use tempfile::TempDir;

use super::generate::{Files, TrafficOptions};
use super::options::{AlertOptions, EngineOptions, ResumeOptions};
use super::output_directory::{add_forgotten_list, claim_output_directory};
use super::payments::PaymentOptions;
use super::replay;
use super::summary::{Stdout, write_table, write_totals};

const EVENTS: u64 = 200_000;
/// How many of the top nodes are listed.
const LISTED: usize = 15;

/// Score generated payments with planted laundering schemes, given labels for a few accounts. Needs no broker
#[derive(Args)]
pub struct Demo {
    /// The folder for the results [default: a new temporary one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Delete an earlier run's results from that folder
    #[arg(long)]
    overwrite: bool,
    /// A file that holds the key under which devices and cards are hashed [default: generated, as for replay]
    #[arg(long, value_name = "FILE")]
    shared_key: Option<PathBuf>,
    #[command(flatten)]
    traffic: TrafficOptions,
    #[command(flatten)]
    alerts: AlertOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let temporary = || TempDir::with_prefix("edgeprint-demo-").context("cannot make a temporary folder");
        let folder = self.out.map_or_else(|| temporary().map(TempDir::keep), Ok)?;
        // The log is read from files as a user's would be, and they do not outlast the demo, as they hold raw values.
        let (traffic, scratch) = (self.traffic.make(EVENTS, self.engine.seed)?, temporary()?);
        let files = Files::new(scratch.path(), Format::Parquet);
        let payments = match files.write(&traffic, |_| {})? {
            true => PaymentOptions::default(),
            false => PaymentOptions::of(SHARED.join(",").parse()?, self.shared_key, files.rates.clone()),
        };
        let reading = add_forgotten_list(payments.added_to(source::Settings::default(), &[&folder])?, &folder)?;
        let (source, engine) = self.alerts.added_to(self.engine.settings(reading))?;
        let read = || Input::read(std::slice::from_ref(&files.edges), None, Some(&files.known_labels), &source);
        let input = read()?;
        let engine =
            engine::Settings { scores_transactions: payments.shared.is_some(), ..replay::suited_to(&input, engine)? };

        let graph = Graph::new(None).sharing(&engine.shared);
        let pipeline = ResumeOptions::default().pipeline(engine, source.clone(), Default::default(), Duration::MAX)?;
        let claim = Claim { command: "demo", overwrite: self.overwrite, ..Claim::default() };
        let claimed = claim_output_directory(&folder, claim, &source, &payments)?;
        claimed.write_planted(&traffic.planted_csv(), &source.forgotten)?;
        let summary = replay::score(pipeline, input, claimed, false)?;

        let planted: HashMap<_, _> = traffic.planted().map(|planted| (planted.node.clone(), planted)).collect();
        let row = |top: &TopNode| {
            let truth = planted.get(&top.node).map(|it| format!("{} {}", it.pattern.name(), it.group));
            [Party::of(&top.node).to_string(), format!("{:.4}", top.score), truth.unwrap_or("honest".into())]
        };
        let (out, rows) = (&mut Stdout, Vec::from_iter(summary.top.iter().take(LISTED).map(row)));
        write_totals(out, &summary)?;
        writeln!(out)?;
        write_table(out, ["Unlabelled node", "Score", "Planted as"], &rows)?;

        let (top, hits) = (summary.top.len(), summary.top.iter().filter(|top| planted.contains_key(&top.node)).count());
        let [degree, amount] = plain_rules(graph, read()?.into_ticks(&source), top, &planted);
        writeln!(
            out,
            "\nPlanted accounts among the top {top} unlabelled: {hits} by score, {degree} by degree, {amount} by amount"
        )?;
        Ok(write_next_steps(out, &folder, &summary)?)
    }
}

/// How many of the `top` unlabelled nodes of the planted kind are planted, by degree and by the money in and out.
fn plain_rules(mut graph: Graph, ticks: Ticks, top: usize, planted: &HashMap<CompactString, Planted>) -> [usize; 2] {
    let mut labelled = HashSet::default();
    for tick in ticks {
        graph.apply(&tick);
        labelled.extend(tick.labels.into_iter().map(|label| label.node));
    }
    let kind = planted.keys().next().map(|key| Party::of(key).kind);
    let is_open = |key| Some(Party::of(key).kind) == kind && !labelled.contains(key);
    let mut nodes: Vec<_> = graph.nodes().filter(|&node| is_open(graph.name(node))).collect();
    let merits: [&dyn Fn(Node) -> f64; 2] = [&|node| graph.vertex(node).degree() as f64, &|node| graph.turnover(node)];
    merits.map(|merit| {
        nodes.sort_by(|&a, &b| merit(b).total_cmp(&merit(a)));
        nodes.iter().take(top).filter(|&&node| planted.contains_key(graph.name(node))).count()
    })
}

fn write_next_steps(out: &mut Stdout, folder: &Path, summary: &Summary) -> io::Result<()> {
    let folder = as_argument(&folder.display().to_string());
    let rows = if summary.transactions > 0 { ", with a row for each payment in transactions/" } else { "" };
    writeln!(out, "Results are in {folder}{rows}. To open their cases in a browser, run\n")?;
    writeln!(out, "    edgeprint serve {folder}")?;
    let Some(Party { kind, id }) = summary.top.first().map(|top| Party::of(&top.node)) else { return Ok(()) };
    writeln!(out, "\nTo erase the first of those nodes from them, run\n")?;
    writeln!(out, "    edgeprint forget {id} --kind {kind} --out {folder}")
}
