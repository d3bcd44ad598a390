//! The closing summary.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;

use edgeprint::party::Party;
use edgeprint::pipeline::Summary;
use edgeprint::score::ScoreKind;
use indicatif::HumanCount;

/// How many of the top nodes are listed.
const TOP_SHOWN: usize = 10;

/// Standard output. Its reader may stop early, as `head` does, without changing how the command ends.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match io::stdout().write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Prints the totals, the top nodes and where the results are.
pub fn print(summary: &Summary, folder: &Path) -> io::Result<()> {
    let out = &mut Stdout;
    write_totals(out, summary)?;
    write_top(out, summary)?;
    writeln!(out, "\nResults are in {}", folder.display())
}

pub fn write_totals(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let Summary { events, rows, alerts, stats, .. } = *summary;
    let (seconds, rate) = (summary.elapsed.as_secs_f64(), HumanCount(summary.rate() as u64));
    writeln!(out, "Events    {} in {seconds:.2} s, {rate} a second", count(events))?;
    let (nodes, edges, ticks) = (count(stats.nodes), count(stats.edges), HumanCount(stats.ticks));
    writeln!(out, "Graph     {nodes} nodes and {edges} edges after {ticks} ticks")?;
    writeln!(out, "Scores    {} rows, {:.2} an event; {}", count(rows), summary.rows_per_event(), scored_by(summary))?;
    if stats.labels > 0 {
        let unmatched = count(summary.unmatched_labels());
        writeln!(out, "Labels    {}, of which {unmatched} matched no node", count(stats.labels))?;
    }
    if summary.waiting > 0 {
        let waiting = count(summary.waiting);
        writeln!(
            out,
            "Unused    {waiting} records did not count: they are dated after the last event, or name a transaction that never came"
        )?;
    }
    let causes = summary.suppressed.by_cause().into_iter().filter(|&(_, number)| number > 0);
    let causes: Vec<_> = causes.map(|(cause, number)| format!("{} {cause}", count(number))).collect();
    writeln!(
        out,
        "Alerts    {}{}{}",
        count(alerts),
        if causes.is_empty() { "" } else { "; suppressed: " },
        causes.join(", ")
    )?;
    writeln!(out, "Rejected  {}", count(summary.rejected()))?;
    let mut causes: Vec<_> = summary.rejections.iter().collect();
    causes.sort_by_key(|(_, rejected)| Reverse(rejected.count));
    for (flaw, rejected) in causes {
        writeln!(out, "          {} {}, first at {}", count(rejected.count), flaw.name(), rejected.first)?;
    }
    Ok(())
}

fn write_top(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    if !summary.top.is_empty() {
        writeln!(out, "\nHighest final scores among unlabelled nodes")?;
    }
    summary.top.iter().take(TOP_SHOWN).try_for_each(|top| writeln!(out, "  {:.4}  {}", top.score, Party::of(&top.node)))
}

fn scored_by(summary: &Summary) -> String {
    match summary.score_kind {
        Some(kind) if kind != ScoreKind::Outlier => {
            let share = 100.0 * summary.detector_rows as f64 / summary.rows.max(1) as f64;
            format!("{share:.1}% by the {} detector", kind.name())
        }
        _ => "outlier scores, as the detector has had no anomalous label or no model".into(),
    }
}

/// Writes rows of text under headings: the first column to the left, the others to the right.
pub fn write_table<const N: usize>(out: &mut impl Write, headings: [&str; N], rows: &[[String; N]]) -> io::Result<()> {
    let lines = || std::iter::once(headings).chain(rows.iter().map(|row| row.each_ref().map(String::as_str)));
    let width = |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or_default();
    for line in lines() {
        write!(out, "{:<1$}", line[0], width(0))?;
        (1..N).try_for_each(|column| write!(out, "  {:>1$}", line[column], width(column)))?;
        writeln!(out)?;
    }
    Ok(())
}

pub fn count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}
