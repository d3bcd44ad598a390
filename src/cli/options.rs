//! The options that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::{Args, value_parser};
use compact_str::CompactString;
use edgeprint::alert::{self, Limit};
use edgeprint::engine;
use edgeprint::event::Time;
use edgeprint::pipeline::{Pipeline, Terms};
use edgeprint::score::refi::Precision;
use edgeprint::score::{Detector, Device, declare};
use edgeprint::sink::{Claim, Folder};
use edgeprint::source::{self, Input, parse_kind};
use edgeprint::stop::Stop;
use edgeprint::time::{BadSpan, parse_span};

use super::cluster::{self, ClusterOptions};
use super::output_directory::{add_forgotten_list, claim_output_directory};
use super::reading::ReadOptions;

/// The value of `--window`: a span, or `None` for all time.
#[derive(Clone, Copy)]
pub struct Window(pub Option<Time>);

/// How the engine runs.
#[derive(Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineOptions {
    /// How far back the graph reaches, such as 30d, or all [default: all, but run requires a choice]
    #[arg(long, value_name = "SPAN", value_parser = parse_window)]
    pub window: Option<Window>,
    /// The most events in a tick
    #[arg(long, value_name = "N", default_value_t = at_least_one(source::Settings::default().tick_events))]
    tick_events: NonZeroUsize,
    /// No tick crosses a multiple of this in event time [default: 1h, or a tenth of the window if that is less]
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    tick_span: Option<Time>,
    /// How far a node may drift, as a fraction of its size, before it publishes; 0 is exact
    #[arg(long, value_name = "X", value_parser = parse_fraction, default_value_t = engine::Settings::default().tolerance)]
    tolerance: f64,
    /// The most nodes of each class in the support set
    #[arg(long, value_name = "N", default_value_t = at_least_one(engine::Settings::default().support_size))]
    support_size: NonZeroUsize,
    /// What scores nodes
    #[arg(long, value_enum, ignore_case = true, default_value_t = engine::Settings::default().detector)]
    detector: Detector,
    /// Where the detector runs
    #[arg(long, value_enum, ignore_case = true, default_value_t = engine::Settings::default().device)]
    device: Device,
    /// The arithmetic of the refi detector
    #[arg(long, value_enum, ignore_case = true, default_value_t = engine::Settings::default().precision)]
    precision: Precision,
    /// How long after a node leaves the window a label can still teach what it looked like [default: 90d]
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    label_horizon: Option<Time>,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = engine::Settings::default().seed)]
    pub seed: u64,
    #[command(flatten)]
    declare: DeclareOptions,
}

/// How DECLARE is trained and scored.
#[derive(Args)]
#[command(next_help_heading = "With --detector declare")]
struct DeclareOptions {
    /// The GCN's share of the contrast; the transformer has the rest
    #[arg(long, value_name = "X", value_parser = parse_fraction, default_value_t = declare::Settings::default().balance.alpha)]
    alpha: f64,
    /// Structure's share of the reconstruction; attributes have the rest
    #[arg(long, value_name = "X", value_parser = parse_fraction, default_value_t = declare::Settings::default().balance.beta)]
    beta: f64,
    /// What reconstruction weighs against contrast
    #[arg(long, value_name = "X", value_parser = parse_weight, default_value_t = declare::Settings::default().balance.gamma)]
    gamma: f64,
    /// Passes over the nodes in training [default: 15, within 150 to 600 batches of 300]
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,
    /// The step size in training
    #[arg(long, value_name = "X", value_parser = parse_fraction, default_value_t = declare::Settings::default().learning_rate)]
    learning_rate: f64,
}

impl EngineOptions {
    pub fn engine(&self) -> engine::Settings {
        let defaults = engine::Settings::default();
        let DeclareOptions { alpha, beta, gamma, epochs, learning_rate } = self.declare;
        engine::Settings {
            window: self.window.and_then(|window| window.0),
            tolerance: self.tolerance,
            support_size: self.support_size.get(),
            detector: self.detector,
            declare: declare::Settings {
                balance: declare::Balance { alpha, beta, gamma },
                epochs: epochs.map(NonZeroUsize::get),
                learning_rate,
            },
            device: self.device,
            precision: self.precision,
            seed: self.seed,
            label_horizon: self.label_horizon.unwrap_or(defaults.label_horizon),
            ..defaults
        }
    }

    /// The settings of the source, which reads as `reading` says, and of the engine.
    pub fn settings(&self, reading: source::Settings) -> (source::Settings, engine::Settings) {
        let engine = engine::Settings { shared: reading.sharing.columns.distinct_kinds(), ..self.engine() };
        let (engine::Settings { window, label_horizon, .. }, tick_events) = (&engine, self.tick_events.get());
        let (window, label_horizon) = (*window, *label_horizon);
        (source::Settings { window, label_horizon, tick_events, tick_span: self.tick_span, ..reading }, engine)
    }
}

/// When a node alerts.
#[derive(Args)]
#[command(next_help_heading = "Alerts")]
pub struct AlertOptions {
    /// The budget: the threshold moves so as to give this many alerts in a day of event time
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000), default_value_t = alert::Settings::ALERTS_PER_DAY as u32)]
    pub alerts_per_day: u32,
    /// Alert at this score or above, in place of a budget
    #[arg(long, value_name = "X", value_parser = parse_fraction)]
    threshold: Option<f64>,
    /// How long a node stays quiet after an alert, in event time, unless it gets markedly worse [default: 30d]
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    cooldown: Option<Time>,
    /// A file of nodes that never alert, such as known hubs: one id a line
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// The kinds that alert, each with any daily budget of its own, such as customer,merchant=5 [default: all but shared things]
    #[arg(long, value_name = "KIND[=N],...", value_delimiter = ',', value_parser = parse_alert_kind)]
    alert_kinds: Vec<(CompactString, Option<usize>)>,
}

fn parse_alert_kind(text: &str) -> Result<(CompactString, Option<usize>)> {
    let Some((kind, budget)) = text.split_once('=') else { return Ok((parse_kind(text)?, None)) };
    let budget = budget.trim().parse().ok().filter(|budget| (1..=100_000).contains(budget));
    Ok((parse_kind(kind)?, Some(budget.context("a budget is a number from 1 to 100000")?)))
}

impl AlertOptions {
    /// The same settings, with these among the engine's.
    pub fn added_to(
        &self,
        (source, engine): (source::Settings, engine::Settings),
    ) -> Result<(source::Settings, engine::Settings)> {
        let naming =
            source::Settings { kinds: source.kinds.clone(), sharing: source.sharing.clone(), ..Default::default() };
        let listed = self.allow.as_deref().map(|path| Input::read(&[], None, Some(path), &naming));
        let (listed, report) = listed.transpose()?.map(|input| (input.labels, input.report)).unwrap_or_default();
        if let Some(rejection) = report.rejections.first() {
            bail!("--allow: {rejection}");
        }
        let budget = Limit::AlertsPerDay(self.alerts_per_day as usize);
        let alerts = alert::Settings {
            limit: self.threshold.map_or(budget, |least| Limit::Threshold(least as f32)),
            cooldown: self.cooldown.unwrap_or(engine.alerts.cooldown),
            kinds: Arc::new(self.alert_kinds.iter().cloned().collect()),
            allowed: Arc::new(listed.into_iter().map(|label| label.record.node).collect()),
        };
        Ok((source, engine::Settings { alerts, ..engine }))
    }
}

/// Where results go.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutOptions {
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Delete an earlier run's results from that folder
    #[arg(long)]
    pub overwrite: bool,
}

impl OutOptions {
    pub fn claim(&self, command: &'static str, inputs: Vec<String>) -> Claim {
        Claim { command, inputs, overwrite: self.overwrite, ..Claim::default() }
    }
}

/// The options that `replay`, `run` and `check` share.
#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub resume: ResumeOptions,
    #[command(flatten)]
    pub out: OutOptions,
    /// Also write transactions/: a row for each event, with the scores of both its parties
    #[arg(long, help_heading = "Output")]
    transactions: bool,
    #[command(flatten)]
    pub read: ReadOptions,
    #[command(flatten)]
    alerts: AlertOptions,
    #[command(flatten)]
    pub engine: EngineOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl RunOptions {
    /// Gives [`Self::settings`] to `lead`, unless this process follows another, for which it does a share of `read`.
    ///
    /// All must agree on the command's own `terms`.
    pub fn run(
        &self,
        (source, engine): (source::Settings, engine::Settings),
        terms: &[(&str, &str)],
        read: impl FnOnce(&source::Settings) + Send,
        lead: impl FnOnce(source::Settings, engine::Settings) -> Result<()>,
    ) -> Result<()> {
        let terms = terms.iter().map(|&(option, value)| (option.into(), value.into()));
        let terms = terms.chain(source.terms()).chain(source.decoding_terms()).chain(source.cutting_terms());
        let peers = self.cluster.join(&engine, terms.collect())?;
        let source = source::Settings { peers: peers.clone(), ..source };
        let engine = engine::Settings { peers: peers.clone(), ..engine };
        match peers.is_first() {
            true => lead(source, engine).map(|()| cluster::dismiss(&peers)),
            false => cluster::follow(&engine, || read(&source)),
        }
    }

    /// The settings of the source and of the engine, for a run that may carry on from a `history`.
    pub fn settings(&self, history: Option<&Path>) -> Result<(source::Settings, engine::Settings)> {
        let folders: Vec<_> = history.into_iter().chain([&*self.out.out]).collect();
        let (source, engine) = self.alerts.added_to(self.engine.settings(self.read.source(&folders)?))?;
        let source = add_forgotten_list(source, &self.out.out)?;
        Ok((source, engine::Settings { scores_transactions: self.transactions, ..engine }))
    }

    /// Claims the output directory, and stores any key that was generated for it.
    pub fn claim(&self, claim: Claim, source: &source::Settings) -> Result<Folder> {
        claim_output_directory(&self.out.out, claim, source, &self.read.payments)
    }
}

/// How a run keeps itself able to resume.
#[derive(Args, Default)]
#[command(next_help_heading = "Resuming")]
pub struct ResumeOptions {
    /// The longest that news waits for a checkpoint [default: 5m for run, 1m for replay]
    #[arg(long, value_name = "SPAN", value_parser = parse_duration)]
    checkpoint_every: Option<Duration>,
    /// Stop, ready to resume, at this much resident memory, such as 8GB
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
}

impl ResumeOptions {
    /// A pipeline that a signal stops. It fails now, before anything is written, if the device cannot be used.
    pub fn pipeline(
        &self,
        engine: engine::Settings,
        source: source::Settings,
        terms: Terms,
        every: Duration,
    ) -> Result<Pipeline> {
        choose(engine.device)?;
        let (checkpoint_every, memory_limit) =
            (self.checkpoint_every.unwrap_or(every), self.memory_limit.map(|size| size.0));
        Ok(Pipeline { engine, source, terms, checkpoint_every, memory_limit, stop: Stop::on_signal()? })
    }
}

/// Fails if the device cannot be used, and says which one `auto` means.
pub fn choose(device: Device) -> Result<Device> {
    let chosen = device.resolve()?;
    if device == Device::Auto {
        tracing::info!("computing on the {}", if chosen == Device::Cuda { "GPU" } else { "CPU" });
    }
    Ok(chosen)
}

/// A span of the wall clock.
pub fn parse_duration(text: &str) -> Result<Duration, BadSpan> {
    parse_span(text).map(|span| Duration::from_micros(span.unsigned_abs()))
}

fn parse_window(text: &str) -> Result<Window> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Window(None));
    }
    parse_span(text).map(|span| Window(Some(span))).map_err(|error| anyhow::anyhow!("{error}, or all"))
}

/// A number from 0 to 1.
pub fn parse_fraction(text: &str) -> Result<f64> {
    const EXPECTED: &str = "expected a number from 0 to 1, such as 0.03";
    let fraction = text.trim().parse().context(EXPECTED)?;
    ensure!((0.0..=1.0).contains(&fraction), EXPECTED);
    Ok(fraction)
}

fn parse_weight(text: &str) -> Result<f64> {
    let weight = text.trim().parse().ok().filter(|weight| (0.0..=1e6).contains(weight));
    weight.context("expected a number from 0 to a million, such as 0.7")
}

pub fn at_least_one(count: usize) -> NonZeroUsize {
    NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN)
}
