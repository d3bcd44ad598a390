//! Getting a folder's state back with no broker, and without the options that its run was given.

use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use serde_json::{Value, from_value};

use super::checkpoint::{Header, Terms};
use super::recovery::State;
use super::writing::Writing;
use super::{Error, journal};
use crate::cluster::Peers;
use crate::forgotten::readings;
use crate::party::Party;
use crate::score::{Detector, Device};
use crate::sink::{Folder, Outbox, Outputs, Upkeep};
use crate::store::{self, Damage, Kind, Reader, Series};
use crate::time::parse_span;
use crate::{alert, engine};

/// The state that a service or a finished replay has left, if any, with the whole journal folded into it.
///
/// The journal's results go to Parquet, and to the outbox, since only Kafka knows which of them it has.
pub fn state(folder: Folder, checkpoints: &Series, journal: &Series, peers: &Peers) -> Result<Option<State>, Error> {
    if !folder.is_a_service() && !folder.is_finished() {
        return Ok(None);
    }
    let Some(terms) = terms(checkpoints)? else { return Ok(None) };
    let settings = settings(&terms, &folder.last_start()["settings"]);
    let settings = settings.ok_or_else(|| Damage("its settings cannot be read").at(&checkpoints.folder))?;
    let settings = engine::Settings { peers: peers.clone(), ..settings };
    let Some(mut state) = State::load(checkpoints, &settings, &terms)? else { return Ok(None) };
    let journalled = journal::read(journal, state.summary.deliveries, |_| Ok::<_, Error>(()))?;
    if journalled > state.summary.deliveries || !folder.is_finished() {
        let upkeep = Upkeep { part_age: Duration::MAX, retention: None };
        let outputs = Outputs::open(folder, Some(upkeep), state.summary.table_rows(), false)?;
        let mut writing = Writing::new(outputs, None, state.summary.clone(), Box::new(|_| {}));
        writing.outbox = Some(Outbox(journal.folder.clone()));
        state.tracker.defer_training();
        state.redo(journal, &mut writing)?;
        state.summary = writing.put_aside()?;
    }
    Ok(Some(state))
}

/// The terms of the newest checkpoint whose header is whole.
fn terms(checkpoints: &Series) -> Result<Option<Terms>, store::Error> {
    let read = |number| {
        let path = checkpoints.path(number);
        let frame = Reader::open(&path, Kind::Checkpoint)?.frame()?;
        store::decode(&frame).map(|header: Header| header.terms).map_err(|damage| damage.at(&path))
    };
    checkpoints.numbers()?.into_iter().rev().map(read).reduce(Result::or).transpose()
}

/// The settings that give the state its meaning, and those of the last `start` that shaped its journal.
fn settings(terms: &Terms, start: &Value) -> Option<engine::Settings> {
    let (term, defaults) = (|option| terms.get(option).map_or("", String::as_str), engine::Settings::default());
    let alerts = &start["alerts"];
    let allowed = alerts["allowed"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Some(engine::Settings {
        window: if term("--window") == "all" { None } else { Some(parse_span(term("--window")).ok()?) },
        detector: Detector::from_str(term("--detector"), true).ok()?,
        support_size: term("--support-size").parse().ok()?,
        label_horizon: parse_span(term("--label-horizon")).ok()?,
        shared: term("--shared").split_terminator(',').map(Into::into).collect(),
        is_reversible: true,
        device: Device::Cpu,
        tolerance: start["tolerance"].as_f64().unwrap_or(defaults.tolerance),
        seed: start["seed"].as_u64().unwrap_or(defaults.seed),
        scores_transactions: start["scores_transactions"] == true,
        alerts: alert::Settings {
            limit: from_value(alerts["limit"].clone()).unwrap_or(defaults.alerts.limit),
            cooldown: alerts["cooldown"].as_i64().unwrap_or(defaults.alerts.cooldown),
            allowed: Arc::new(allowed.flat_map(readings).map(Party::key).collect()),
            ..defaults.alerts
        },
        ..defaults
    })
}
