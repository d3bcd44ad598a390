//! `edgeprint explain`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use arrow_array::cast::AsArray;
use clap::Args;
use edgeprint::alert::{Typical, real_value};
use edgeprint::archive::{Archive, Wanted, to_json};
use edgeprint::engine::Grounds;
use edgeprint::fingerprint::column_name;
use edgeprint::forgotten::{ERASED, Forgotten};
use edgeprint::party::{ACCOUNT, Party};
use edgeprint::score::{Reference, ScoreKind};
use edgeprint::sink::TableName;
use serde::Deserialize;
use serde_json::Value;

use super::summary::{Stdout, write_table};

/// Show what is behind an alert, and compute its score again from that
#[derive(Args)]
pub struct Explain {
    /// One alert's id, or several
    #[arg(required = true, value_name = "ALERT_ID")]
    ids: Vec<String>,
    /// The folder of the run's results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

/// The columns of `alerts/` that are shown.
#[derive(Deserialize)]
struct Stored {
    tick: u64,
    timestamp: String,
    node: String,
    kind: String,
    score: f32,
    threshold: f32,
    case_id: u64,
    reasons: Vec<String>,
    score_kind: ScoreKind,
    support_version: u64,
    model_id: String,
    fingerprint: Vec<f32>,
    model_inputs: Vec<f32>,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let (archive, forgotten) = (Archive::open(&self.out)?, Forgotten::read(&self.out)?);
        self.ids.iter().try_for_each(|id| explain(&archive, &forgotten, id).with_context(|| format!("alert {id}")))
    }
}

/// The party that an alert's id names.
fn subject(alert_id: &str) -> Option<Party<'_>> {
    let (tick, id) = alert_id.split_once(':')?;
    Some(Party { kind: tick.split_once('-').map_or(ACCOUNT, |(_, kind)| kind), id })
}

/// The parts of an alert and of its model from which a party has been erased.
fn erased_parts(alert: &Value, reference: &Reference) -> Vec<&'static str> {
    let columns =
        [("reasons", "reasons"), ("transactions", "transactions"), ("ties", "ties"), ("similar", "similar nodes")];
    let in_alert = columns.map(|(column, part)| alert[column].to_string().contains(ERASED).then_some(part));
    let in_model = reference.names.iter().flatten().any(|name| name == ERASED).then_some("support set");
    in_alert.into_iter().chain([in_model]).flatten().collect()
}

fn explain(archive: &Archive, forgotten: &Forgotten, id: &str) -> Result<()> {
    let find = |table, key, value| archive.steadily(|| archive[table].newest(Wanted::Value(key, value)));
    let absent = "is not among the closed files; a running service closes each within --part-age";
    let row = to_json(&find(TableName::Alerts, "alert_id", id)?).pop().ok_or_else(|| match subject(id) {
        Some(party) if forgotten.lists(party) => anyhow!("its node has been forgotten, and its alerts erased"),
        _ => anyhow!("it {absent}"),
    })?;
    let alert = Stored::deserialize(&row)?;
    let models = find(TableName::Models, "model_id", &alert.model_id)?;
    let bytes = models.as_ref().and_then(|batch| batch["bytes"].as_binary::<i32>().iter().next().flatten());
    let grounds = Grounds::load(&alert.model_id, bytes.ok_or_else(|| anyhow!("its model {absent}"))?);
    let grounds = grounds.context("its model is damaged")?;
    let (reference, model) = (grounds.reference.clone(), grounds.describe(alert.score_kind));
    let leeway = grounds.precision.leeway();
    let score = grounds.score(alert.score_kind, &alert.fingerprint, &alert.model_inputs)?;

    let marker = archive.marker()?;
    let is_before = |start: &&Value| start["first_tick"].as_u64() <= Some(alert.tick);
    let start = marker["starts"].as_array().and_then(|starts| starts.iter().rfind(is_before)).unwrap_or(&Value::Null);

    let out = &mut Stdout;
    writeln!(
        out,
        "Alert        {id}, of {} {} at {}, in case {}",
        alert.kind, alert.node, alert.timestamp, alert.case_id
    )?;
    writeln!(out, "Reasons      {}", alert.reasons.join("\n             "))?;
    if let parts @ [_, ..] = &erased_parts(&row, &reference)[..] {
        writeln!(out, "Erased       a forgotten party was in its {}, where {ERASED} now stands", parts.join(", "))?;
    }
    writeln!(out, "Score        {:.6}, against a threshold of {:.6}", alert.score, alert.threshold)?;
    writeln!(out, "Recomputed   {score:.6}")?;
    writeln!(out, "Model        {}: {model}", alert.model_id)?;
    writeln!(out, "Support set  version {}", alert.support_version)?;
    for (class, names) in ["normal", "anomalous"].iter().zip(&reference.names).rev() {
        let names: Vec<_> = names.iter().map(|name| Party::of(name).id).collect();
        writeln!(out, "             {} {class}: {}", names.len(), names.join(", "))?;
    }
    writeln!(out, "Run          Edgeprint {}, with {}", start["edgeprint"].as_str().unwrap_or("?"), start["settings"])?;
    writeln!(out, "Inputs       {}\n", start["inputs"])?;

    let typical = Typical::of(&reference.typical.rows);
    let line = |(place, (&own, &usual)): (usize, (&f32, &f32))| {
        let column = reference.columns.at(place);
        let [own_text, usual] = [own, usual].map(|value| format!("{:.3}", real_value(column, value, reference.unit)));
        [column_name(column), own_text, usual, format!("{:.1}%", 100.0 * typical.shares(place, own)[0])]
    };
    let lines: Vec<_> = alert.fingerprint.iter().zip(&typical.row).enumerate().map(line).collect();
    write_table(out, ["Fingerprint", "Value", "Typical", "Nodes below"], &lines)?;
    writeln!(out)?;
    ensure!((score - alert.score).abs() <= leeway, "its score does not follow from what is stored");
    Ok(())
}
