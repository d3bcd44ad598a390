//! Scores a log with the library, and prints its alerts: `cargo run --release --example embed LOG LABELS`.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};
use edgeprint::{Engine, Input, Party, Settings, source};

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [log, labels] = &paths[..] else { bail!("expected two arguments: LOG LABELS") };

    let source_settings = source::Settings::default();
    let input = Input::read(std::slice::from_ref(log), None, Some(labels), &source_settings)?;
    let mut engine = Engine::new(&Settings::default())?;
    for tick in input.into_ticks(&source_settings) {
        for alert in engine.advance(&tick)?.alerts {
            println!("{:.4} {}: {}", alert.score, Party::of(&alert.node), alert.reasons.join("; "));
        }
    }
    Ok(())
}
