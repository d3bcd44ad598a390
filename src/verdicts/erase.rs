//! Erasing parties from the log of verdicts.

use std::fs::OpenOptions;

use super::{Error, Ledger, Verdict, Verdicts};
use crate::forgotten::{ERASED, Forgotten};
use crate::parallel::lock;
use crate::party::Party;
use crate::sink;

impl Verdict {
    /// A party keeps its place, since a service knows how far it has got by counting those.
    pub(super) fn erase(&mut self, forgotten: &Forgotten) {
        for ((node, kind), alert) in self.nodes.iter_mut().zip(&self.kinds).zip(&mut self.alerts) {
            if forgotten.lists(Party { kind, id: node }) {
                (*node, *alert) = (ERASED.into(), None);
            }
        }
        self.note = forgotten.redact(&self.note, |_| true);
    }
}

impl Verdicts {
    /// Erases the parties from the log, from the label file, and from every verdict that is given from now on.
    pub fn erase(&self, forgotten: &Forgotten) -> Result<(), Error> {
        let mut log = lock(&self.log);
        let mut verdicts = self.ledger().verdicts.clone();
        verdicts.iter_mut().for_each(|verdict| verdict.erase(forgotten));
        let text: String = verdicts.iter().map(Verdict::line).collect();
        let failed = |cause| Error::Io { path: self.path.clone(), cause };
        sink::write_whole(&self.path, &text)?;
        log.file = OpenOptions::new().write(true).open(&self.path).map_err(failed)?;
        (log.length, log.forgotten) = (text.len() as u64, forgotten.clone());

        let mut ledger = Ledger::default();
        *lock(&self.rulings) = verdicts.into_iter().flat_map(|verdict| ledger.add(verdict)).collect();
        *self.ledger() = ledger;
        if text.is_empty() { Ok(()) } else { Ok(self.write_labels()?) }
    }
}
