//! Erasing parties from the tracker.

use super::{Command, Tracker};
use crate::engine::schedule::Schedule;
use crate::forgotten::Forgotten;

impl Tracker {
    /// Erases the parties from all that a snapshot holds. Fingerprints follow only once that has been loaded again.
    pub(crate) fn erase(&mut self, forgotten: &Forgotten) {
        self.command(|| Command::Erase(forgotten.to_json()));
        self.graph.erase(|key| forgotten.has(key));
        // The command carries only the stored list, so the first process sends its index of event ids separately.
        let mut indexed = forgotten.clone();
        indexed.event_ids = self.graph.peers().gather(indexed.event_ids).swap_remove(0);
        self.graph.replace_latest_events(|id| indexed.redact_event_id(id).into());
        self.labels.erase(forgotten, &self.graph.changes().dead);
        let (mut waiting, next_quiet) = self.schedule.backlog();
        waiting.retain(|&(node, _)| self.graph.is_live(node));
        self.schedule = Schedule::new(self.graph.share());
        self.schedule.resume(&self.graph, (waiting, next_quiet));
    }
}
