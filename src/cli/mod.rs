//! Arguments in, one command run.

mod backtest;
mod check;
mod check_device;
mod cluster;
mod completions;
mod demo;
mod eval;
mod explain;
mod forget;
mod generate;
mod kafka;
mod keys;
mod logging;
mod options;
mod output_directory;
mod payments;
mod progress;
mod publish;
mod reading;
mod replay;
mod run;
mod serve;
mod settings;
mod suggest;
mod summary;
mod train;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::logging::{LogFormat, notice};

/// Streaming graph anomaly detection for transaction logs and Kafka topics.
#[derive(Parser)]
#[command(name = "edgeprint", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A TOML file whose keys are options. Flags and EDGEPRINT_ variables override it
    #[arg(long, global = true, value_name = "FILE", help_heading = "General")]
    config: Option<PathBuf>,
    /// Threads to compute on. Results are the same on any number [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<NonZeroUsize>,
    /// How the log on standard error is written
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "text", help_heading = "General")]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Check(Box<check::Check>),
    Replay(Box<replay::Replay>),
    Run(Box<run::Run>),
    Serve(serve::Serve),
    Explain(explain::Explain),
    Suggest(suggest::Suggest),
    Forget(forget::Forget),
    Publish(publish::Publish),
    Generate(generate::Generate),
    Eval(eval::Eval),
    Backtest(backtest::Backtest),
    Train(train::Train),
    CheckDevice(check_device::CheckDevice),
    Completions(completions::Completions),
}

pub fn main() -> ExitCode {
    let cli = settings::parse::<Cli>();
    let format = cli.as_ref().map(|cli| cli.log_format).unwrap_or_default();
    format.install();
    let Err(error) = cli.and_then(run) else { return ExitCode::SUCCESS };
    match format {
        LogFormat::Text => eprintln!("error: {error:#}"),
        LogFormat::Json => tracing::error!("{error:#}"),
    }
    ExitCode::FAILURE
}

fn run(cli: Cli) -> Result<()> {
    start_threads(cli.threads)?;
    match cli.command {
        Command::Demo(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Suggest(command) => command.run(),
        Command::Forget(command) => command.run(),
        Command::Publish(command) => command.run(),
        Command::Generate(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Backtest(command) => command.run(),
        Command::Train(command) => command.run(),
        Command::CheckDevice(command) => command.run(),
        Command::Completions(command) => command.run(),
    }
}

fn start_threads(threads: Option<NonZeroUsize>) -> Result<()> {
    let threads = threads.map_or_else(thread::available_parallelism, Ok)?.get();
    // This thread is one of them, so that work is shared and never handed over.
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?)
}
