//! Cutting a run of events into ticks, and giving each label and attribute record to the tick in which it is known.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::event::{Amendment, Attributes, Event, Events, HOUR, Label, Tick, Time, Timed};

/// The most events in a tick, and the span whose multiples no tick crosses.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cuts {
    events: usize,
    span: Time,
}

impl Cuts {
    pub fn of(settings: &Settings) -> Self {
        let default_span = settings.window.map_or(HOUR, |window| (window / 10).clamp(1, HOUR));
        Self { events: settings.tick_events, span: settings.tick_span.unwrap_or(default_span) }
    }
}

/// Gathers events into ticks. Where it cuts depends on the events alone, so a label changes nothing before its time.
#[derive(Serialize, Deserialize)]
pub struct Cutter {
    pub cuts: Cuts,
    pub events: Events,
    /// The newest time seen, and the first multiple of the span after it.
    pub newest: Time,
    boundary: Time,
    pub attributes: Waiting<Attributes>,
    pub labels: Waiting<Label>,
    /// Those of the open tick.
    pub amendments: Vec<Amendment>,
    /// Labels on nodes that are due, each with the time of any transaction that it came from.
    ///
    /// They wait until a tick's events are all later than that, and stay in order, since a label replaces the last.
    #[serde(deserialize_with = "crate::store::since_4")]
    pub resolved_labels: VecDeque<(Time, Label)>,
}

impl Cutter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            cuts: Cuts::of(settings),
            events: Events::default(),
            newest: Time::MIN,
            boundary: Time::MIN,
            attributes: Waiting::default(),
            labels: Waiting::default(),
            amendments: Vec::new(),
            resolved_labels: VecDeque::new(),
        }
    }

    /// Adds an event, and gives the tick that had to close before it.
    #[inline]
    pub fn push(&mut self, event: Event<'_>) -> Option<Tick> {
        let crosses = event.time >= self.boundary;
        let is_full = self.events.len() >= self.cuts.events;
        let closed = if (crosses || is_full) && !self.events.is_empty() { self.close(Time::MIN) } else { None };
        if crosses {
            self.boundary = (event.time.div_euclid(self.cuts.span) + 1) * self.cuts.span;
        }
        self.newest = self.newest.max(event.time);
        self.events.push(event);
        closed
    }

    /// Closes the open tick, unless it would be empty. Attributes dated up to its newest time, or to `known`, join it.
    ///
    /// A label joins only if it is dated before every event of the tick, so that it cannot affect their scores. The
    /// labels that are left, up to that same time, form a tick of their own if this is called again.
    pub fn close(&mut self, known: Time) -> Option<Tick> {
        let due = self.newest.max(known);
        let label_cutoff = self.events.times().iter().min().map_or(due, |oldest| oldest - 1);
        let (attributes, labels) = (self.attributes.take(due), self.labels.take(label_cutoff));
        if self.events.is_empty() && attributes.is_empty() && labels.is_empty() && self.resolved_labels.is_empty() {
            return None;
        }
        let (room, amendments) = (Events::with_room_for(&self.events), std::mem::take(&mut self.amendments));
        Some(Tick { events: std::mem::replace(&mut self.events, room), amendments, attributes, labels })
    }

    /// Moves the resolved labels that are dated before every event of `tick` into it.
    pub fn release_resolved_labels(&mut self, tick: &mut Tick) {
        let oldest = tick.events.times().iter().min().copied().unwrap_or(Time::MAX);
        while let Some((_, label)) = self.resolved_labels.pop_front_if(|(time, _)| *time < oldest) {
            tick.labels.push(label);
        }
    }

    /// How many labels and attribute records are in no tick yet.
    pub fn waiting(&self) -> usize {
        self.attributes.records.len() + self.labels.records.len() + self.resolved_labels.len()
    }
}

/// Records in order of time, then of arrival.
#[derive(Serialize, Deserialize)]
pub struct Waiting<T> {
    pub records: BTreeMap<(Time, u64), T>,
    arrivals: u64,
}

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), arrivals: 0 }
    }
}

impl<T> Waiting<T> {
    pub fn push(&mut self, timed: Timed<T>) {
        self.records.insert((timed.time.unwrap_or(Time::MIN), self.arrivals), timed.record);
        self.arrivals += 1;
    }

    fn take(&mut self, due: Time) -> Vec<T> {
        let next = || self.records.first_entry().filter(|entry| entry.key().0 <= due).map(|entry| entry.remove());
        std::iter::from_fn(next).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times and the labelled nodes of each tick.
    fn cut(settings: &Settings, times: &[Time], labels: &[(&str, Option<Time>)]) -> Vec<(Vec<Time>, String)> {
        let mut cutter = Cutter::new(settings);
        for &(node, time) in labels {
            cutter.labels.push(Timed { time, record: Label { node: node.into(), anomalous: true } });
        }
        let event = |&time: &Time| Event { src: "a", dst: "b", id: "", time, amount: 1.0, ..Event::default() };
        let mut ticks: Vec<Tick> = times.iter().filter_map(|time| cutter.push(event(time))).collect();
        ticks.extend(std::iter::from_fn(|| cutter.close(Time::MIN)));
        let nodes = |tick: &Tick| tick.labels.iter().map(|label| label.node.as_str()).collect();
        ticks.iter().map(|tick| (tick.events.times().to_vec(), nodes(tick))).collect()
    }

    #[test]
    fn a_tick_closes_when_full_or_before_a_multiple_of_its_span() {
        let settings = Settings { tick_events: 3, window: Some(100), ..Settings::default() };
        let ticks = cut(&settings, &[-1, 1, 2, 3, 4, 9, 10, 8, 35], &[]);
        let times: Vec<&[Time]> = ticks.iter().map(|(times, _)| &times[..]).collect();
        assert_eq!(times, [&[-1][..], &[1, 2, 3], &[4, 9], &[10, 8], &[35]]);
    }

    #[test]
    fn label_joins_the_first_tick_whose_events_are_all_later() {
        let settings = Settings { tick_span: Some(10), ..Settings::default() };
        let labels = [("d", Some(25)), ("c", Some(6)), ("b", Some(4)), ("a", None), ("e", Some(26))];
        let ticks = cut(&settings, &[5, 7, 15, 25], &labels);
        assert_eq!(Vec::from_iter(ticks.iter().map(|(_, nodes)| nodes)), ["ab", "c", "", "d"]);
    }
}
