//! A checkpoint and a journal of each stored format keep opening.

use std::path::Path;

use super::recovery::State;
use super::writing::Writing;
use super::{Summary, Terms};
use crate::engine::{self, Stats};
use crate::event::HOUR;
use crate::party::Party;
use crate::sink::{Claim, Folder, Outputs};
use crate::store::{Kind, Series};

/// A fixture's events and sizes at its checkpoint, and then its state and its totals after its journal.
fn open(name: &str, engine: engine::Settings) -> ((usize, Stats), State, Summary) {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    let engine = engine::Settings { window: Some(HOUR), ..engine };
    let mut state = State::load(&Series::new(&fixture, Kind::Checkpoint), &engine, &Terms::new()).unwrap().unwrap();
    let at_checkpoint = (state.summary.events, state.tracker.stats());

    let out = tempfile::tempdir().unwrap();
    let outputs = Outputs::open(Folder::claim(out.path(), Claim::default()).unwrap(), None, [0; 7], false).unwrap();
    let mut writing = Writing::new(outputs, None, state.summary.clone(), Box::new(|_| {}));
    state.redo(&Series::new(&fixture, Kind::Journal), &mut writing).unwrap();
    (at_checkpoint, state, writing.summary)
}

/// Its journal reverses payments of the checkpoint, at its rates, and brings one whose reversal has waited there.
#[test]
fn format_3_still_opens() {
    let engine = engine::Settings { shared: vec!["device".into()], ..Default::default() };
    let ((events, stats), state, summary) = open("state-3", engine);
    assert_eq!((events, stats.nodes, stats.edges, stats.anomalous_support), (5, 4, 4, 1));
    assert_eq!((summary.events, summary.transactions, summary.stats.nodes, summary.stats.edges), (8, 8, 3, 2));
    let graph = state.tracker.graph();
    assert_eq!(graph.turnover(graph.find(&Party { kind: "customer", id: "a" }.key()).unwrap()), 12.0);
}
