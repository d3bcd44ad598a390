//! What a whole log turns out to hold, beyond plain payments.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashSet;

use super::KindsMet;
use super::repeats::{Digest, digest};
use crate::event::Events;
use crate::rejection::Fault;

/// Enough currencies to show that there are several.
const NAMED_CURRENCIES: usize = 4;

/// The kinds, currencies and reversals of a log.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The kinds of its parties.
    pub kinds: KindsMet,
    /// Why not all of them are there.
    pub(super) excess: Option<Fault>,
    /// The first few currencies, each with its number of events.
    pub(super) currencies: BTreeMap<CompactString, usize>,
    /// The ids that its reversals name.
    pub(super) reversed: HashSet<Digest>,
}

impl Contents {
    pub(super) fn see(&mut self, events: &Events) {
        for event in events.iter().take(if events.are_between_accounts() { 1 } else { usize::MAX }) {
            let met = [event.src, event.dst]
                .into_iter()
                .filter(|key| !key.is_empty())
                .try_for_each(|key| self.kinds.meet(key));
            self.excess = self.excess.take().or(met.err());
        }
        for event in events.iter().take(if events.are_plain() { 0 } else { usize::MAX }) {
            if let Some(count) = self.currencies.get_mut(event.currency) {
                *count += 1;
            } else if !event.currency.is_empty() && self.currencies.len() < NAMED_CURRENCIES {
                self.currencies.insert(event.currency.into(), 1);
            }
            self.reversed.extend(event.is_reversal().then(|| digest(event.reverses.as_bytes())));
        }
    }

    /// Whether any event reverses another.
    pub fn has_reversals(&self) -> bool {
        !self.reversed.is_empty()
    }
}
