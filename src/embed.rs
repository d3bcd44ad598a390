//! The engine as one object, for programs that embed it.

use crate::engine::{Batch, Error, Results, Scorer, Scores, Settings, Tracker};
use crate::event::Tick;

/// Ticks in, scores and alerts out. It reads no clock and does no I/O, so the same ticks give the same results.
pub struct Engine {
    tracker: Tracker,
    scorer: Scorer,
}

impl Engine {
    /// An engine that has seen nothing. Fails if the device that `settings` asks for cannot be used.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self { tracker: Tracker::new(settings), scorer: Scorer::new(settings)? })
    }

    /// Applies a tick, and gives the nodes that it scored and the alerts that it raised.
    pub fn advance(&mut self, tick: &Tick) -> Result<Results, Error> {
        let mut batch = Batch::default();
        self.tracker.advance(tick, &mut batch);
        self.scorer.score(batch)
    }

    /// The exact score of every live node, in parts. This visits the whole graph.
    pub fn final_scores(&mut self) -> impl Iterator<Item = Result<Scores, Error>> {
        let Self { tracker, scorer } = self;
        tracker.finish().map(|batch| Ok(scorer.score(batch)?.scores))
    }
}
