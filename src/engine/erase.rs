//! Erasing parties from labels, from what alerts depend on, and from stored models.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::labels::Labels;
use super::{Grounds, Scorer};
use crate::fingerprint::Rows;
use crate::forgotten::{ERASED, Forgotten};
use crate::graph::Node;
use crate::store::Damage;

/// The first byte of a stored model that has been changed since it was named. A [`seal`] and its bytes follow.
const CHANGED: u8 = 0xff;

impl Labels {
    /// `dead` are the nodes that the graph has lost by it.
    pub(super) fn erase(&mut self, forgotten: &Forgotten, dead: &[Node]) {
        let erased = self.verdicts.extract_if(|node, _| forgotten.has(node));
        self.counted -= erased.filter(|(_, verdict)| verdict.is_counted).count();
        self.snoozes.retain(|node, _| !forgotten.has(node));
        self.support.values_mut().flatten().for_each(|class| class.erase(forgotten));
        self.memory.iter_mut().for_each(|memory| memory.erase(forgotten, dead));
    }
}

impl Scorer {
    /// Erases the parties from all that [`Self::save`] gives.
    pub(crate) fn erase(&mut self, forgotten: &Forgotten) {
        self.alerting.rules.values_mut().for_each(|rule| rule.erase(forgotten));
        self.alerting.cases.erase(forgotten);
        self.alerting.confirmed.retain(|node| !forgotten.has(node));
        self.members.0.retain(|node, _| !forgotten.has(node));
    }
}

/// Binds changed bytes to the name that alerts know their model by.
fn seal(model_id: &str, bytes: &[u8]) -> [u8; 16] {
    xxh3_128(&[model_id.as_bytes(), bytes].concat()).to_le_bytes()
}

/// The bytes of a model that has been changed, if that is what `stored` is and its seal is whole.
pub(super) fn unsealed<'a>(model_id: &str, stored: &'a [u8]) -> Option<&'a [u8]> {
    let (found, bytes) = stored.strip_prefix(&[CHANGED])?.split_first_chunk()?;
    (*found == seal(model_id, bytes)).then_some(bytes)
}

impl Grounds {
    /// A stored model without the parties' names and rows, if its support set had any of them.
    ///
    /// Scores come from the fit alone, so they stay as they were.
    pub fn erase(model_id: &str, stored: &[u8], forgotten: &Forgotten) -> Result<Option<Vec<u8>>, Damage> {
        let mut grounds = Self::load(model_id, stored)?;
        let reference = Arc::get_mut(&mut grounds.reference).expect("it has just been decoded");
        if !reference.names.iter().flatten().any(|name| forgotten.has(name)) {
            return Ok(None);
        }
        for (names, rows) in reference.names.iter_mut().zip([&mut reference.normal, &mut reference.anomalous]) {
            let before = std::mem::replace(rows, Rows::new(rows.width()));
            for (name, row) in names.iter_mut().zip(before.iter()) {
                if forgotten.has(name) {
                    *name = ERASED.into();
                }
                rows.push(if name == ERASED { &[] } else { row });
            }
        }
        let bytes = grounds.store(0).bytes;
        Ok(Some([&[CHANGED], &seal(model_id, &bytes)[..], &bytes].concat()))
    }
}
