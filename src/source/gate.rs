//! The guard on event time. One wrong time far ahead would empty the window and make all that follows late.

use std::collections::VecDeque;

use crate::event::Time;
use crate::rejection::{Fault, Flaw};
use crate::time::rfc3339;

/// How many later events vote on a jump in time.
pub const WITNESSES: usize = 5;

/// What the gate makes of an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// In order, or nearly.
    Timely,
    /// Inside the window, but over a tenth of it behind the newest time.
    Straggling,
    /// Already outside the window.
    Late,
    /// Ahead of the events after it, but by no more than a producer may lag.
    Leading,
    /// Further ahead than earlier gaps explain, with no event after it to say whether the gap is real.
    Unwitnessed,
    /// Far ahead, while the events after it carry on as before.
    Slip,
}

/// Passes events on in the order given, holding back one that would move time on by over a tenth of the window.
pub struct Gate<T> {
    window: Option<Time>,
    newest: Option<Time>,
    /// The most that one accepted event has moved time on.
    max_gap: Time,
    held: VecDeque<Entry<T>>,
}

struct Entry<T> {
    time: Time,
    /// When its message was sent, if it came in one.
    sent: Option<Time>,
    event: T,
}

impl<T> Gate<T> {
    /// With no window nothing expires, and every event is timely.
    pub fn new(window: Option<Time>) -> Self {
        Self { window, newest: None, max_gap: 0, held: VecDeque::new() }
    }

    pub fn push(&mut self, time: Time, sent: Option<Time>, event: T) {
        self.held.push_back(Entry { time, sent, event });
    }

    /// Moves time on to `time`, if that is later.
    pub fn accept_time(&mut self, time: Time) {
        self.max_gap = self.max_gap.max(self.newest.map_or(0, |newest| time - newest));
        self.newest = self.newest.max(Some(time));
    }

    pub fn held(&self) -> impl Iterator<Item = &T> {
        self.held.iter().map(|entry| &entry.event)
    }

    /// Returns the next event if its verdict is known. Unless `more_may_come`, every verdict is.
    pub fn peek(&self, more_may_come: bool) -> Option<(&T, Verdict)> {
        let &Entry { time, sent, ref event } = self.held.front()?;
        let verdict = match self.window {
            Some(window) => self.classify(time, sent, window, more_may_come)?,
            None => Verdict::Timely,
        };
        Some((event, verdict))
    }

    /// Takes the next event, and leaves time where it is.
    pub fn remove_front(&mut self) -> Option<T> {
        self.held.pop_front().map(|entry| entry.event)
    }

    /// Takes the event that [`Self::peek`] returns, and moves time on if it is timely.
    pub fn pop(&mut self, more_may_come: bool) -> Option<(T, Verdict)> {
        let (_, verdict) = self.peek(more_may_come)?;
        let Entry { time, event, .. } = self.held.pop_front()?;
        if verdict == Verdict::Timely {
            self.accept_time(time);
        }
        Some((event, verdict))
    }

    fn classify(&self, time: Time, sent: Option<Time>, window: Time, more_may_come: bool) -> Option<Verdict> {
        let step = window / 10;
        let is_late = |time: Time| self.newest.is_some_and(|newest| time <= newest - window);
        match self.newest {
            _ if is_late(time) => return Some(Verdict::Late),
            Some(newest) if time < newest - step => return Some(Verdict::Straggling),
            Some(newest) if time <= newest + step => return Some(Verdict::Timely),
            _ => {}
        }
        let witnesses = self.held.iter().skip(1).take(WITNESSES).map(|entry| entry.time);
        let is_behind =
            |other: Time| other < time - step && self.newest.is_none_or(|newest| other - newest < time - other);
        let following = witnesses.clone().filter(|&other| !is_behind(other)).count();
        let as_before = witnesses.clone().filter(|&other| is_behind(other) && !is_late(other)).count();
        if more_may_come && witnesses.len() < WITNESSES && following.max(as_before) <= WITNESSES / 2 {
            return None;
        }
        // An event that is stamped as it is sent, beside older ones sent with it, has the right time. It may lead
        // them by as much as the window holds.
        let is_recent =
            |other_sent: Option<Time>| other_sent.is_some_and(|other_sent| (time - other_sent).abs() <= step);
        let outpaced = self.held.iter().skip(1).take(WITNESSES).filter(|other| {
            let max_lead = if is_recent(sent) && is_recent(other.sent) { window - 1 } else { window / 2 };
            is_behind(other.time) && !is_late(other.time) && time - other.time > max_lead
        });
        let is_unusual_gap = self.newest.is_some_and(|newest| time - newest > (window / 2).max(4 * self.max_gap));
        Some(match (following, as_before) {
            (0, 0) if witnesses.len() == 0 && is_unusual_gap => Verdict::Unwitnessed,
            _ if outpaced.count() > following => Verdict::Slip,
            _ if as_before > following => Verdict::Leading,
            _ => Verdict::Timely,
        })
    }
}

/// Why the event at `time` was rejected as a slip.
pub fn slip(time: Time) -> Fault {
    let time = rfc3339(time);
    Flaw::TimeSlip.because(format_args!("the time {time} is over half the window ahead of the records around it"))
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn gate(times: &[Time]) -> Gate<Time> {
        let mut gate = Gate::new(Some(100));
        times.iter().for_each(|&time| gate.push(time, None, time));
        gate
    }

    fn untimely(times: &[Time]) -> Vec<(Time, Verdict)> {
        let mut gate = gate(times);
        std::iter::from_fn(|| gate.pop(false)).filter(|&(_, verdict)| verdict != Timely).collect()
    }

    #[test]
    fn a_jump_is_a_slip_if_the_next_events_carry_on_as_before() {
        assert_eq!(untimely(&[1, 2, 900, 3, 4]), [(900, Slip)]);
        assert_eq!(untimely(&[900, 1, 2]), [(900, Slip)]);
        assert_eq!(untimely(&[1, 2, 900, 901, 3, 4, 5, 6]), [(900, Slip), (901, Slip)]);
    }

    #[test]
    fn a_jump_is_a_gap_if_the_next_events_follow_or_none_comes() {
        assert_eq!(untimely(&[1, 2, 900]), [(900, Unwitnessed)]);
        assert_eq!(untimely(&[1, 2, 900, 3, 901, 902, 850, 802]), [(3, Late), (850, Straggling), (802, Late)]);
    }

    #[test]
    fn lead_of_up_to_half_the_window_is_accepted() {
        assert_eq!(untimely(&[1, 2, 52, 3, 4, 5, 57, 6, 6]), [(52, Leading), (57, Slip)]);
    }

    #[test]
    fn punctual_event_may_lead_by_less_than_the_window() {
        let classify = |time: Time| {
            let mut gate = Gate { newest: Some(0), ..Gate::new(Some(100)) };
            [time, 1, 1, 1].into_iter().for_each(|event_time| gate.push(event_time, Some(time), ()));
            gate.pop(false).unwrap().1
        };
        assert_eq!([100, 101].map(classify), [Leading, Slip]);
    }

    #[test]
    fn message_time_that_copies_the_event_time_excuses_no_slip() {
        let mut gate = Gate { newest: Some(0), ..Gate::new(Some(100)) };
        [90, 1, 2, 3].into_iter().for_each(|time| gate.push(time, Some(time), ()));
        assert_eq!(gate.pop(false), Some(((), Slip)));
    }

    #[test]
    fn last_event_of_a_sparse_stream_needs_no_witness() {
        assert_eq!(untimely(&[0, 300, 500, 1500]), []);
        assert_eq!(untimely(&[0, 300, 500, 2000]), [(2000, Unwitnessed)]);
    }

    #[test]
    fn a_jump_waits_for_its_witnesses() {
        let mut gate = gate(&[1, 2, 3, 4, 900, 5]);
        assert_eq!(std::iter::from_fn(|| gate.pop(true)).count(), 4);
        assert_eq!(gate.pop(false), Some((900, Slip)));
    }
}
