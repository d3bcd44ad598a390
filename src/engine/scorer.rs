//! The second half of the engine: ranks, scores and alerts.

use super::alerting::Alerting;
use super::audit::Members;
use super::batch::{Batch, Mark, Subjects};
use super::judge::{Judge, Judges};
use super::{Error, Results, Settings};
use crate::alert::{Alert, Recent};
use crate::event::Events;
use crate::score::{Backend, Model};
use crate::store::{self, Damage};

/// Scores batches, which must come in the order in which the tracker made them.
pub struct Scorer {
    settings: Settings,
    /// At least one.
    judges: Judges,
    pub(super) alerting: Alerting,
    pub(super) members: Members,
    recent: Recent,
}

impl Scorer {
    /// Fails if the device asked for cannot be used.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Self::on(settings, Backend::of(settings.device, settings.precision)?)
    }

    /// A scorer whose first kind of node is scored on `backend`, whatever device the settings name.
    pub fn on(settings: &Settings, backend: Backend) -> Result<Self, Error> {
        let (alerting, members, recent) = Default::default();
        Ok(Self {
            settings: settings.clone(),
            judges: Judges(vec![Judge::new(settings, backend)?]),
            alerting,
            members,
            recent,
        })
    }

    /// The model of that kind, as fitted for the last batch.
    pub fn model(&mut self) -> &mut Model {
        &mut self.judges.0[0].model
    }

    /// Ranks and scores every row, and raises the alerts.
    pub fn score(&mut self, batch: Batch) -> Result<Results, Error> {
        let Batch { subjects, values, segments, events, confirmations, transactions, failure } = batch;
        failure.map_or(Ok(()), Err)?;
        let Subjects { mut scores, standings } = subjects;
        scores.values = std::array::from_fn(|column| values.iter().map(|values| values[column]).collect());
        let mut results = Results { scores, events, standings, confirmations, ..Results::default() };

        let mut passed = Mark::default();
        for segment in &segments {
            let (judge, first) = (self.judges.of(&segment.basis.kind, &self.settings)?, results.scores.score.len());
            judge.adopt(&segment.basis)?;
            judge.score(segment, &mut results.scores)?;
            if !segment.ticks.is_empty() && std::mem::take(&mut judge.has_new_support) {
                let (tick, time) = (results.scores.tick[first], results.scores.timestamp[first]);
                let changes = self.members.changes(&segment.basis, tick, time);
                self.members.apply(&changes);
                results.support.extend(changes);
            }
            for &(mark, limit) in &segment.ticks {
                self.pass(passed, mark, &results);
                let alerts = &self.settings.alerts;
                for (row, threshold) in self.alerting.decide(passed.rows..mark.rows, limit, alerts, &mut results) {
                    let Results { scores, models, .. } = &mut results;
                    let judge = self.judges.of(&segment.basis.kind, &self.settings)?;
                    let explained = judge.explain((segment, row - first), (scores, row), models)?;
                    let alert = results.alerts.push_mut(Alert { threshold, ..explained });
                    self.alerting.connect(alert, &self.recent, alerts);
                }
                passed = mark;
            }
        }
        let end = Mark { events: results.events.len(), confirmations: results.confirmations.len(), ..passed };
        self.pass(passed, end, &results);
        for (tick, events) in transactions {
            results.transactions.add(tick, events.map(|index| results.events.get(index)), &results.scores);
        }
        Ok(results)
    }

    /// Takes in the events and labels between two marks, so that no alert cites what came after its tick.
    fn pass(&mut self, from: Mark, to: Mark, results: &Results) {
        self.recent.extend((from.events..to.events).map(|index| results.events.get(index)));
        self.alerting.confirm(&results.confirmations[from.confirmations..to.confirmations]);
    }

    /// Comes past `results` that were made before, without scoring them again.
    pub fn recall(&mut self, results: &Results) {
        self.remember(&results.events);
        self.alerting.recall(results, &self.settings.alerts);
        self.members.apply(&results.support);
    }

    /// Takes events from before a checkpoint, for alerts to cite.
    pub fn remember(&mut self, events: &Events) {
        self.recent.extend(events.iter());
    }

    /// Has the next results list the whole support set as added, for a new run that starts from another's state.
    pub fn forget_members(&mut self) {
        self.members = Members::default();
    }

    /// What later alerts depend on, but for recent events. All else comes with each batch.
    pub fn save(&self) -> Vec<u8> {
        store::encode(&(&self.alerting, &self.members))
    }

    /// Takes what [`Self::save`] gave.
    pub fn load(&mut self, bytes: &[u8]) -> Result<(), Damage> {
        store::decode(bytes).map(|state| (self.alerting, self.members) = state)
    }
}
