//! `edgeprint check`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use edgeprint::event::{Attributes, Event, Label, Time, Timed};
use edgeprint::party::Party;
use edgeprint::rejection::Rejection;
use edgeprint::source::{Forecast, Input};
use edgeprint::time::rfc3339;
use foldhash::HashSet;

use super::options::RunOptions;
use super::replay::{Files, causes, check_rejections, suited_to};
use super::run::ServiceOptions;
use super::summary::{Stdout, count, write_table};

/// How many records of each kind are shown.
const SHOWN: usize = 5;

/// How many messages of each topic are read.
const SAMPLE: usize = 100_000;

/// Show how replay or run would read its input, what it would reject and the memory it would take. Writes nothing
#[derive(Args)]
#[command(
    mut_arg("logs", |logs| logs.required(false)),
    mut_arg("out", |out| out.required(false).default_value(".").hide(true)),
    mut_arg("edges_topic", |topic| topic.required(false).default_value("").hide_default_value(true)),
    mut_arg("alerts_topic", |topic| topic.required(false).default_value("").hide(true))
)]
pub struct Check {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    service: ServiceOptions,
    #[command(flatten)]
    options: RunOptions,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let (settings, engine) = self.options.settings(None)?;
        let is_live = self.files.logs.is_empty();
        let settings = self.files.source(settings);
        let mut input = if is_live {
            let live = self.service.live()?;
            ensure!(!live.edges_topic.is_empty(), "check needs a LOG, as replay does, or --edges-topic, as run does");
            Input::sample(&live, &settings, SAMPLE)?
        } else {
            let input = self.files.read(&settings)?;
            suited_to(&input, engine).map(|_| input)?
        };
        let (out, mut report) = (&mut Stdout, std::mem::take(&mut input.report));
        report.readings.iter().try_for_each(|reading| writeln!(out, "Reads     {reading}"))?;
        write_first_records(out, &input.labels, &input.attributes)?;

        let (events, labels, is_timed) = (input.log.len(), input.labels.len(), input.log.is_timed());
        let (is_on_disk, log_bytes) = (input.log.is_on_disk(), input.log.bytes());
        let mut unmatched: HashSet<_> = input.labels.iter().map(|label| label.record.node.clone()).collect();
        for timed in &input.attributes {
            unmatched.remove(&timed.record.node);
        }
        let (mut ticks, mut forecast) = (input.into_ticks(&settings), Forecast::new(settings.window));
        let (mut first, mut span) = (Vec::new(), None);
        for tick in &mut ticks {
            forecast.see(&tick);
            first.extend(tick.events.iter().take(SHOWN - first.len()).map(|event| shown(event, is_timed)));
            for event in tick.events.iter() {
                [event.src, event.dst]
                    .into_iter()
                    .chain(Party::split(event.shared))
                    .for_each(|node| _ = unmatched.remove(node));
                span = Some((span.map_or(event.time, |(start, _)| start), event.time));
            }
        }
        report.rejections.extend_from_slice(ticks.rejections());

        writeln!(out)?;
        write_table(out, ["src", "dst", "timestamp", "amount", "id"], &first)?;
        let scope = if is_live { format!(" in the first {} messages", count(SAMPLE)) } else { String::new() };
        let span = span.filter(|_| is_timed).map(|(start, end)| format!("from {} to {}", rfc3339(start), rfc3339(end)));
        writeln!(out, "\nEvents    {}{scope}, {}", count(events), span.unwrap_or("with no times".into()))?;
        if labels > 0 {
            writeln!(out, "Labels    {}, of which {} matched no node", count(labels), count(unmatched.len()))?;
        }
        write_rejections(out, &report.rejections)?;

        let [nodes, edges, engine_bytes] = forecast.finish();
        writeln!(
            out,
            "Graph     up to about {} nodes and {} edges at once",
            count(nodes as usize),
            count(edges as usize)
        )?;
        let (bytes, remark) = match (is_live, is_on_disk) {
            (true, _) => (engine_bytes, " for these events; a fuller window takes more"),
            (false, true) => (engine_bytes.max(settings.sort_memory), ", with the log sorted through disk"),
            (false, false) => (engine_bytes + log_bytes, ""),
        };
        writeln!(out, "Memory    about {}{remark}", ByteSize(bytes).display().si())?;
        check_rejections(&report)
    }
}

/// The id in quotes, after the kind unless it is an account.
fn named(key: &str) -> String {
    let Party { kind, id } = Party::of(key);
    Party { kind, id: &format!("{id:?}") }.to_string()
}

fn shown(event: Event<'_>, is_timed: bool) -> [String; 5] {
    let time = if is_timed { rfc3339(event.time).to_string() } else { "none".into() };
    [named(event.src), named(event.dst), time, event.amount.to_string(), format!("{:?}", event.id)]
}

fn write_first_records(out: &mut Stdout, labels: &[Timed<Label>], attributes: &[Timed<Attributes>]) -> io::Result<()> {
    let mut write = |heading, rows: Vec<(&str, String, Option<Time>)>| {
        let from = |time: Option<Time>| time.map_or("the start".into(), |time| rfc3339(time).to_string());
        let rows: Vec<_> = rows.into_iter().map(|(node, value, time)| [named(node), value, from(time)]).collect();
        if rows.is_empty() {
            Ok(())
        } else {
            writeln!(out).and_then(|()| write_table(out, ["node", heading, "from"], &rows))
        }
    };
    let verdict = |label: &Label| if label.anomalous { "anomalous" } else { "normal" }.to_string();
    write(
        "label",
        labels.iter().take(SHOWN).map(|it| (it.record.node.as_str(), verdict(&it.record), it.time)).collect(),
    )?;
    let values = |all: &[f32]| format!("{:?} of {}", &all[..all.len().min(SHOWN)], all.len());
    let rows = attributes.iter().take(SHOWN).map(|it| (it.record.node.as_str(), values(&it.record.features), it.time));
    write("attributes", rows.collect())
}

fn write_rejections(out: &mut Stdout, rejections: &[Rejection]) -> io::Result<()> {
    writeln!(out, "Rejected  {}", count(rejections.len()))?;
    for (flaw, (number, first)) in causes(rejections) {
        writeln!(out, "          {} {}, first at {first}", count(number), flaw.name())?;
    }
    Ok(())
}
