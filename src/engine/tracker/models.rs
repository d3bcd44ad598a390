//! Changing the tracker's DECLARE model.

use super::Tracker;
use crate::engine::learning::Learning;
use crate::engine::{Error, Lesson};
use crate::score::declare::Declare;

impl Tracker {
    /// Leaves training to the caller, who asks for each [`Self::lesson`] and has the tracker [`Self::adopt`] the outcome.
    pub fn defer_training(&mut self) {
        self.learning.is_deferred = true;
    }

    /// A copy of the graph to train on, if training is deferred and a new model is due.
    pub fn lesson(&self) -> Option<Lesson> {
        let is_due = self.learning.is_deferred && self.learning.is_due(&self.graph);
        is_due.then(|| Learning::lesson(&self.graph, &self.settings))?
    }

    /// Scores with `model` from the next tick on, under a new support version.
    pub fn adopt(&mut self, model: Declare) {
        self.learning.adopt(model, &self.graph);
        self.pass_version(self.support_version + 1);
    }

    /// The same for a model that was saved.
    pub fn adopt_saved(&mut self, model: &[u8]) -> Result<(), Error> {
        Declare::load(model, self.settings.device).map(|model| self.adopt(model))
    }

    pub(super) fn learn_now(&mut self) -> Result<(), Error> {
        if let Some(lesson) = Learning::lesson(&self.graph, &self.settings) {
            self.adopt(lesson.learn()?);
        }
        Ok(())
    }
}
