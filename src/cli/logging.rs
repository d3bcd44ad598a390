//! The log on standard error.

use std::fmt::Display;
use std::io;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use edgeprint::health::{Concern, Health};
use edgeprint::pipeline::Summary;

/// How the log is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    /// Lines to read.
    #[default]
    Text,
    /// One JSON object a line.
    Json,
}

static INSTALLED: OnceLock<LogFormat> = OnceLock::new();

impl LogFormat {
    pub fn install(self) {
        INSTALLED.get_or_init(|| self);
        let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
        match self {
            Self::Text => log.init(),
            Self::Json => log.json().flatten_event(true).init(),
        }
    }
}

/// Tells the user something that does not stop the command.
pub fn notice(text: impl Display) {
    if INSTALLED.get() == Some(&LogFormat::Json) { tracing::info!("{text}") } else { eprintln!("note: {text}") }
}

/// Rejections are judged over the last one to two of these.
const REJECTION_SPAN: Duration = Duration::from_secs(30);
/// Fewer rejections than this are not sustained, whatever their share.
const SUSTAINED: usize = 20;

/// Logs the first rejection of each cause and any burst of alerts, and tells `health` of progress and of sustained rejections.
pub fn watcher(health: Health) -> impl FnMut(&Summary) {
    let (mut reported, mut marks, mut held_back) = (Vec::new(), None, None);
    move |summary| {
        for (&flaw, rejected) in &summary.rejections {
            if !reported.contains(&flaw) {
                reported.push(flaw);
                tracing::warn!(cause = flaw.name(), "first rejection: {}", rejected.first);
            }
        }
        let (told_at, told) = held_back.get_or_insert((Instant::now(), summary.suppressed.over_budget));
        if summary.suppressed.over_budget > *told && told_at.elapsed() >= REJECTION_SPAN {
            let nodes = summary.suppressed.over_budget - *told;
            tracing::warn!(nodes, "a burst has overspent --alerts-per-day, so high scores are not raising alerts");
            (*told_at, *told) = (Instant::now(), summary.suppressed.over_budget);
        }
        let now = (Instant::now(), summary.events, summary.flawed());
        let [older, newer] = marks.get_or_insert([now; 2]);
        if newer.0.elapsed() >= REJECTION_SPAN {
            *older = std::mem::replace(newer, now);
        }
        let (events, rejected) = (now.1 - older.1, now.2 - older.2);
        let is_sustained =
            rejected >= SUSTAINED && rejected * 100 > (events + rejected) * super::replay::MAX_REJECTED_PERCENT;
        let trouble =
            is_sustained.then(|| format!("{rejected} of the last {} records were rejected", events + rejected));
        health.report(Concern::Rejecting, trouble);
        health.beat();
    }
}
