//! Erasing parties from what a source remembers.

use super::Intake;
use crate::event::Event;
use crate::forgotten::Forgotten;

impl Intake {
    /// Whether `event` names no sender, and reverses an unknown payment whose id was made from a forgotten party's.
    #[inline]
    pub(super) fn reverses_forgotten_payment(&mut self, event: Event<'_>, forgotten: &Forgotten) -> bool {
        event.src.is_empty()
            && [event.id, event.reverses].into_iter().any(|id| forgotten.redact_event_id(id) != id)
            && self.ledger.find(event.reverses).is_none()
    }

    pub(crate) fn erase(&mut self, forgotten: &Forgotten) {
        let cutter = &mut self.cutter;
        cutter.events = forgotten.without(&cutter.events);
        cutter.labels.records.retain(|_, label| !forgotten.has(&label.node));
        cutter.resolved_labels.retain(|(_, label)| !forgotten.has(&label.node));
        cutter.attributes.records.retain(|_, attributes| !forgotten.has(&attributes.node));
        cutter.amendments.retain_mut(|amendment| {
            amendment.payment.shared = forgotten.other_things(&amendment.payment.shared).into();
            !forgotten.has_end_of(amendment.payment.event())
        });
        self.ledger.replace_waiting_reversal_ids(|id| forgotten.redact_event_id(id).into());
        self.ledger
            .payments
            .retain(|payment| (!forgotten.has_end_of(payment)).then(|| forgotten.other_things(payment.shared)));
    }
}
