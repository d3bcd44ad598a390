//! The options that spread a replay or a service over several processes.

use std::time::Duration;
use std::{panic, process, thread};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use edgeprint::cluster::{Loss, Membership, Peers};
use edgeprint::engine::{self, Tracker};
use edgeprint::pipeline::Terms;
use edgeprint::score::{Backend, Detector};
use edgeprint::sink;
use edgeprint::time::span_text;
use rayon::ThreadPoolBuilder;

use super::options::parse_duration;

/// Every process exchanges with every other in each round.
const MOST_PROCESSES: usize = 64;

/// This process's place among several.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// Share the graph among processes that listen at these addresses. Their ports trust whoever can reach them
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', value_parser = parse_address)]
    cluster: Vec<String>,
    /// Which of them this one is, from 0
    #[arg(long, value_name = "I")]
    process: Option<usize>,
    /// How long to wait for the others at the start, and for a link that has gone silent
    #[arg(long, value_name = "SPAN", value_parser = parse_duration, default_value = "1m")]
    cluster_timeout: Duration,
}

fn parse_address(text: &str) -> Result<String, &'static str> {
    let is_address = |(host, port): (&str, &str)| !host.is_empty() && port.parse().is_ok_and(|port: u16| port > 0);
    let address = Some(text.trim()).filter(|text| text.rsplit_once(':').is_some_and(is_address));
    address.map(String::from).ok_or("expected HOST:PORT, such as 10.0.0.1:2101")
}

fn stop(loss: Loss) -> ! {
    tracing::error!("{loss}");
    process::exit(1)
}

/// Does this process's share of all that the first does, until it is dismissed. `read` does its share of the input.
pub fn follow(engine: &engine::Settings, read: impl FnOnce() + Send) -> Result<()> {
    // The first would wait for ever on a thread that had panicked.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1)
    }));
    // The global pool's only thread may be this one, which waits for rounds.
    let readers = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build()?;
    thread::scope(|scope| {
        scope.spawn(|| readers.install(read));
        scope.spawn(|| sink::encode_share(&engine.peers));
        Tracker::follow(engine);
        leave(&engine.peers);
    });
    Ok(())
}

/// Lets any followers go.
pub fn dismiss(peers: &Peers) {
    Tracker::dismiss(peers);
    leave(peers);
}

fn leave(peers: &Peers) {
    if !peers.is_alone() {
        let bytes = peers.bytes_sent();
        tracing::info!(bytes, "sent {} to the other processes", ByteSize(bytes).display().si());
    }
    peers.leave();
}

impl ClusterOptions {
    /// Waits for any other processes, which must agree on the `engine`'s settings and on `terms`.
    pub fn join(&self, engine: &engine::Settings, mut terms: Terms) -> Result<Peers> {
        let (addresses, count) = (self.cluster.clone(), self.cluster.len());
        ensure!(count > 0 || self.process.is_none(), "--process needs --cluster, with the address of each process");
        if count == 0 {
            return Ok(Peers::default());
        }
        ensure!(count <= MOST_PROCESSES, "--cluster has {count} addresses, and the limit is {MOST_PROCESSES}");
        let repeated = (1..count).find(|&place| addresses[..place].contains(&addresses[place]));
        repeated.map_or(Ok(()), |place| Err(anyhow::anyhow!("--cluster has {} twice", addresses[place])))?;
        let process = self.process.or((count == 1).then_some(0)).filter(|&process| process < count);
        let process = process.ok_or_else(|| anyhow::anyhow!("--cluster needs --process, from 0 to {}", count - 1))?;
        ensure!(
            count == 1 || engine.detector != Detector::Declare,
            "--detector declare trains on the whole graph, so it cannot have --cluster"
        );

        // An alert records the arithmetic of the first process, whichever made its score.
        let arithmetic = Backend::of(engine.device, engine.precision)?.precision(engine.detector);
        terms.extend(engine.terms());
        let others = [
            ("--tolerance", engine.tolerance.to_string()),
            ("an effective --precision of", format!("{arithmetic:?}").to_lowercase()),
            ("--seed", engine.seed.to_string()),
            ("--alerts-per-day or --threshold", serde_json::to_string(&engine.alerts.limit)?),
            ("--alert-kinds", serde_json::to_string(&engine.alerts.kinds)?),
            ("--cooldown", span_text(engine.alerts.cooldown)),
            ("--transactions", engine.scores_transactions.to_string()),
        ];
        terms.extend(others.map(|(option, value)| (option.into(), value)));
        if count > 1 {
            tracing::info!("process {process} of {count} is waiting for the others");
        }
        Ok(Peers::join(&Membership { addresses, process, terms, patience: self.cluster_timeout }, stop)?)
    }
}
