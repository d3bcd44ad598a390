//! `edgeprint replay`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use edgeprint::engine;
use edgeprint::event::Time;
use edgeprint::pipeline::{Pipeline, Rejected, Summary, Terms};
use edgeprint::rejection::{Flaw, Rejection};
use edgeprint::sink::{Claim, Folder, Resumes};
use edgeprint::source::{self, Input, Rates, Report};

use super::options::RunOptions;
use super::reading::{LabelColumnOptions, parse_delay};
use super::summary::count;
use super::{notice, progress, summary};

/// A command that rejects more than this percentage of its records fails.
pub const MAX_REJECTED_PERCENT: usize = 5;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(60);

/// The options that only a replay has.
#[derive(Args)]
pub struct Files {
    /// Edge logs in any order of time: delimited text, JSON Lines or Parquet, a folder of them, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    pub logs: Vec<PathBuf>,
    /// A file of labels: node, label (1 anomalous, 0 normal), and optionally timestamp; or a list of bad ids
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    label_column: LabelColumnOptions,
    /// How long after its event a label of --label-column, or one on a transaction that has no time, becomes known
    #[arg(long, value_name = "SPAN", value_parser = parse_delay, default_value = "0")]
    label_delay: Time,
    /// A file of node attributes, to use in place of behaviour
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// Leave a checkpoint at the end, for run --from to carry on from
    #[arg(long)]
    checkpoint: bool,
}

impl Files {
    pub fn source(&self, reading: source::Settings) -> source::Settings {
        self.label_column.source(reading, self.label_delay)
    }

    pub fn read(&self, settings: &source::Settings) -> Result<Input> {
        read(&self.logs, self.nodes.as_deref(), self.labels.as_deref(), settings)
    }
}

/// Score a historical log
#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    options: RunOptions,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let (settings, engine) = self.options.settings(None)?;
        let read = |settings: &_| source::read_share(&self.files.logs, settings);
        let settings = (self.files.source(settings), engine);
        self.options.run(settings, &[("the command", "replay")], read, |settings, engine| self.lead(settings, engine))
    }

    fn lead(&self, settings: source::Settings, engine: engine::Settings) -> Result<()> {
        let (options, started) = (&self.options, Instant::now());
        let input = self.files.read(&settings)?;
        let mut engine = suited_to(&input, engine)?;
        // A service that carries on from here may meet the first reversal.
        engine.is_reversible |= self.files.checkpoint;
        mention_readings(&input.report);
        let verdict = check_rejections(&input.report);

        let Files { ref logs, ref nodes, ref labels, checkpoint, .. } = self.files;
        let files = logs.iter().chain(nodes).chain(labels);
        let claim = options.out.claim("replay", files.map(|path| path.display().to_string()).collect());
        let terms = terms(&settings, &engine, &input.report);
        let pipeline = options.resume.pipeline(engine, settings.clone(), terms, CHECKPOINT_EVERY)?;
        let (folder, records) =
            (options.claim(Claim { resumes: Resumes::Unfinished, ..claim }, &settings)?, input.report.records);
        let summary = score(pipeline, input, folder, checkpoint)?;
        summary::print(&Summary { elapsed: started.elapsed(), ..summary.clone() }, &options.out.out)?;
        verdict?;
        // These show only once the events are in order.
        let repeats = summary
            .rejections
            .get(&Flaw::RepeatedId)
            .filter(|repeats| repeats.count * 100 > records * MAX_REJECTED_PERCENT);
        repeats.map_or(Ok(()), |Rejected { count: repeats, first }| {
            bail!(
                "{} of {} records repeat an id, as at {first}; if that column is not the event's id, rename it",
                count(*repeats),
                count(records)
            )
        })
    }
}

/// The `engine`'s settings for a log that has been read. Fails if they name a kind that it lacks.
pub fn suited_to(input: &Input, engine: engine::Settings) -> Result<engine::Settings> {
    let (contents, shared) = (&input.log.contents, &engine.shared);
    if let Some(kind) = engine.alerts.kinds.keys().find(|&kind| !contents.kinds.has(kind) && !shared.contains(kind)) {
        bail!("--alert-kinds names {kind}, but the log's parties are of the kinds {}", contents.kinds);
    }
    Ok(engine::Settings { is_reversible: contents.has_reversals(), ..engine })
}

/// What decides which ticks and rows a replay has, and so where it resumes.
fn terms(settings: &source::Settings, engine: &engine::Settings, report: &Report) -> Terms {
    let mut terms = Terms::from([
        // A time that was too far ahead may no longer be.
        ("a count of rejections of".into(), report.rejections.len().to_string()),
        ("--transactions".into(), if engine.scores_transactions { "on" } else { "" }.into()),
        ("--rates".into(), settings.rates.as_ref().map(Rates::digest).unwrap_or_default()),
    ]);
    terms.extend(settings.terms().chain(settings.cutting_terms()));
    terms.extend(report.stamps.iter().map(|(file, stamp)| (format!("{file} at"), stamp.clone())));
    terms
}

/// Says how each file was read.
pub fn mention_readings(report: &Report) {
    report.readings.iter().for_each(|reading| notice(format_args!("read {reading}")));
}

/// Reads the files, and passes on what the user should know of them.
pub fn read(
    logs: &[PathBuf],
    nodes: Option<&Path>,
    labels: Option<&Path>,
    settings: &source::Settings,
) -> Result<Input> {
    let reading = progress::spinner("Reading");
    let input = Input::read(logs, nodes, labels, settings)?;
    drop(reading);
    input.report.notices.iter().for_each(notice);
    Ok(input)
}

/// Scores `input` into `folder`, with a progress bar.
pub fn score(pipeline: Pipeline, input: Input, folder: Folder, leaves_checkpoint: bool) -> Result<Summary> {
    let bar = progress::bar("Scoring", input.log.len(), "events");
    let watcher = Box::new(move |summary: &Summary| bar.set_position(summary.events as u64));
    Ok(pipeline.replay(input, folder, leaves_checkpoint, watcher)?)
}

/// For commands with no `rejected/` folder: says how many records are left out, and why the first is.
pub fn mention_rejections(report: &Report) {
    if let Some(first) = report.rejections.first() {
        notice(format_args!("{} records cannot be used; the first is at {first}", count(report.rejections.len())));
    }
}

/// Fails if too many records were rejected, or all of one file, and names the commonest cause.
pub fn check_rejections(report: &Report) -> Result<()> {
    let flawed = || report.rejections.iter().filter(|rejection| rejection.is_flawed());
    let (rejected, records) = (flawed().count(), report.records);
    if rejected * 100 > records * MAX_REJECTED_PERCENT {
        let (rejected, records, cause) = (count(rejected), count(records), commonest_cause(flawed()));
        bail!("{rejected} of {records} records were rejected, which is over {MAX_REJECTED_PERCENT}%; {cause}");
    }
    if let Some(file) = report.unusable_files.first() {
        let cause = commonest_cause(report.rejections.iter().filter(|rejection| rejection.source == *file));
        bail!("every record of {file} was rejected; {cause}");
    }
    Ok(())
}

/// How many rejections have each flaw, and the first of them.
pub fn causes<'a>(rejections: impl IntoIterator<Item = &'a Rejection>) -> BTreeMap<Flaw, (usize, &'a Rejection)> {
    let mut causes = BTreeMap::new();
    for rejection in rejections {
        causes.entry(rejection.fault.flaw).or_insert((0, rejection)).0 += 1;
    }
    causes
}

fn commonest_cause<'a>(rejections: impl IntoIterator<Item = &'a Rejection>) -> String {
    let commonest = causes(rejections).into_iter().max_by_key(|&(_, (count, _))| count);
    commonest
        .map_or(String::new(), |(flaw, (_, first))| format!("the commonest cause is {}, as at {first}", flaw.name()))
}
