//! Redacting a forgotten party's id inside event ids, such as `alice77-100`.
//!
//! A score row or a graph node stores an event id without the event's parties, and a short party id occurs by chance in
//! many event ids. So the stored events are indexed first, and a heuristic decides only for ids that they do not explain.

use std::borrow::Cow;
use std::ops::Range;

use compact_str::CompactString;
use foldhash::HashMap;

use super::search::{replace_spans, splits_word};
use super::{ERASED, Entry, Forgotten};
use crate::event::Event;
use crate::party::Party;

/// A party id of at least this many bytes is unlikely to occur inside an event id by chance.
const MIN_DISTINCTIVE_LENGTH: usize = 6;

/// In the party's own events this many suffice, unless they could be part of a number or a UUID.
const MIN_OWN_LENGTH: usize = 3;

/// Maps an event id to its redacted form, or to `None` if it is another party's and only the heuristic would change it.
pub type EventIdIndex = HashMap<CompactString, Option<CompactString>>;

impl Forgotten {
    /// Records how to redact the `id` and `reverses` of a stored `event`, wherever else they occur.
    pub fn index_event(&mut self, event: Event<'_>) {
        let parties = [event.src, event.dst].into_iter().chain(Party::split(event.shared)).map(Party::of);
        let own_entries: Vec<_> = parties.flat_map(|party| self.find_entries(party)).collect();
        let party_ids = [event.src, event.dst].map(|key| Party::of(key).id);
        let has_known_parties = party_ids.iter().all(|id| !["", ERASED].contains(id));
        // As `alice771` does after `alice77` is forgotten.
        let explains_match =
            |party_id: &&str| event.id.contains(party_id) && self.redact_by_heuristic(party_id, &[]) != *party_id;
        let is_own = !own_entries.is_empty();
        if !is_own && !has_known_parties && !party_ids.iter().any(explains_match) {
            return;
        }
        let replacements = [event.id, event.reverses].map(|id| {
            let replacement =
                is_own.then(|| self.redact_by_heuristic(id, &own_entries)).filter(|redacted| redacted != id);
            let needs_entry = replacement.is_some() || self.redact_by_heuristic(id, &[]) != id;
            needs_entry.then(|| (id, replacement.map(CompactString::from)))
        });
        for (id, replacement) in replacements.into_iter().flatten() {
            let stored = self.event_ids.entry(id.into()).or_default();
            *stored = replacement.or(stored.take());
        }
    }

    /// Returns the event id `id` with [`ERASED`] in place of any forgotten party's id that it was made from.
    pub fn redact_event_id<'a>(&'a self, id: &'a str) -> Cow<'a, str> {
        match self.event_ids.get(id) {
            Some(replacement) => replacement.as_deref().unwrap_or(id).into(),
            None => self.redact_by_heuristic(id, &[]),
        }
    }

    /// Whether the index has `id` as an event id that was made from a forgotten party's id.
    pub(super) fn has_event_id(&self, id: &str) -> bool {
        self.event_ids.get(id).is_some_and(Option::is_some)
    }

    /// Redacts the ids of the event's `own_entries` in the event id `id`, or if it has none, any distinctive listed id.
    fn redact_by_heuristic<'a>(&self, id: &'a str, own_entries: &[&Entry]) -> Cow<'a, str> {
        let has_default_format = is_numeric(id);
        if self.is_empty() || has_default_format && own_entries.is_empty() {
            return id.into();
        }
        let redact_segment = |segment: &str| {
            let is_match = |(span, entry): &(Range<usize>, &Entry)| {
                let (text, bytes) = (&segment[span.clone()], segment.as_bytes());
                let is_long = text.len() >= MIN_DISTINCTIVE_LENGTH;
                let is_word = !splits_word(bytes, span.start) && !splits_word(bytes, span.end);
                if own_entries.is_empty() {
                    let neighbours = [bytes[..span.start].last(), bytes.get(span.end)];
                    let splits_number = neighbours.into_iter().flatten().any(u8::is_ascii_digit);
                    return if is_numeric(text) { is_long && !splits_number } else { is_long || is_word };
                }
                let is_recognisable =
                    text.len() >= MIN_OWN_LENGTH && !text.bytes().all(|byte| byte.is_ascii_hexdigit());
                own_entries.contains(entry) && (is_long || !has_default_format && (is_word || is_recognisable))
            };
            replace_spans(segment, self.finds(segment.as_bytes(), false).filter(is_match).map(|(span, _)| span))
        };
        // A listed id such as `e` must not match inside the marker of an earlier erasure.
        id.split(ERASED).map(redact_segment).collect::<Vec<_>>().join(ERASED).into()
    }
}

/// Whether `id` has the form of a default event id: a record number, or `partition:offset`.
fn is_numeric(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_digit() || byte == b':')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Redacts `id` after `party` is forgotten. The event is indexed with the sender `src`, if there is one.
    fn redact(party: &str, src: Option<&str>, id: &str) -> String {
        let mut forgotten = Forgotten::of(&[party]);
        if let Some(src) = src {
            forgotten.index_event(Event { src, dst: "shop", id, ..Event::default() });
        }
        forgotten.redact_event_id(id).into()
    }

    #[test]
    fn own_event_id_is_redacted_at_any_position() {
        for (party, id, expected) in [
            ("bob", "txbob100", "tx[erased]100"),
            ("7", "7-100", "[erased]-100"),
            ("123456", "123456001", "[erased]001"),
            ("bank:4711", "4711/9", "[erased]/9"),
            ("zoë", "ëzoëë", "ë[erased]ë"),
        ] {
            assert_eq!(redact(party, Some(party), id), expected);
        }
    }

    #[test]
    fn short_id_is_not_redacted_inside_a_number_or_a_uuid() {
        for (party, id) in [("7", "tx-17"), ("7", "3f7a77c2-97b1"), ("abc", "3fabc7c2-97b1"), ("x", "tx-1")] {
            assert_eq!(redact(party, Some(party), id), id);
        }
    }

    #[test]
    fn later_erasure_keeps_event_id_of_party_with_similar_id() {
        for dst in ["carol", ERASED] {
            let mut forgotten = Forgotten::of(&["alice77", "carol"]);
            forgotten.index_event(Event { src: "alice771", dst, id: "alice771-5", ..Event::default() });
            assert_eq!(forgotten.redact_event_id("alice771-5"), "alice771-5", "{dst}");
        }
    }

    #[test]
    fn own_default_event_id_is_kept() {
        for id in ["7", "17", "0:7"] {
            assert_eq!(redact("7", Some("7"), id), id);
        }
    }

    #[test]
    fn event_id_of_another_party_is_kept() {
        assert_eq!(redact("alice77", Some("alice771"), "alice771-100"), "alice771-100");
        assert_eq!(redact("bob", Some(&Party { kind: "shop", id: "bob" }.key()), "bob-100"), "bob-100");
    }

    #[test]
    fn unindexed_event_id_is_redacted_only_for_distinctive_match() {
        for (party, id, expected) in [
            ("alice77", "txalice77100", "tx[erased]100"),
            ("bob", "tx_bob_100", "tx_[erased]_100"),
            ("bob", "bobby-100", "bobby-100"),
            ("7", "tx-7", "tx-7"),
            ("100234", "pay-71002345", "pay-71002345"),
            ("100234", "pay100234-5", "pay[erased]-5"),
            ("123456", "123456", "123456"),
        ] {
            assert_eq!(redact(party, None, id), expected);
        }
    }

    #[test]
    fn marker_of_earlier_erasure_is_kept() {
        assert_eq!(redact("e", Some("e"), "[erased]-e"), "[erased]-[erased]");
    }

    #[test]
    fn buffered_reversal_without_parties_is_redacted() {
        let events = [Event { id: "bob-2", reverses: "bob-1", ..Event::default() }].into_iter().collect();
        let events = Forgotten::of(&["bob"]).without(&events);
        assert_eq!((events.get(0).id, events.get(0).reverses), ("[erased]-2", "[erased]-1"));
    }
}
