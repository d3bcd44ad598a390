//! The records that the engine reads, and the tick that carries them.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::party::Party;
use crate::text::Texts;

/// Microseconds: since the Unix epoch for a moment, or between two moments for a span.
pub type Time = i64;

/// One second.
pub const SECOND: Time = 1_000_000;
/// One hour.
pub const HOUR: Time = 3600 * SECOND;
/// One day.
pub const DAY: Time = 24 * HOUR;

/// A transaction from `src` to `dst`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event<'a> {
    /// The sender's [key](Party::key).
    pub src: &'a str,
    /// The receiver's.
    pub dst: &'a str,
    /// The record's own id, or its place in the input.
    pub id: &'a str,
    /// When it happened. Every event of a log with no times is at 0.
    pub time: Time,
    /// A finite amount, or 0 where the record has none.
    pub amount: f64,
    /// The amount's currency, if the record names one. The source converts it, and the engine sees none.
    pub currency: &'a str,
    /// Whether it was an attempt that moved no money.
    pub is_declined: bool,
    /// The id of the event that it reverses, if any. Such an event acts only through its tick's [`Amendment`]s.
    pub reverses: &'a str,
    /// The keys of the things that the sender used, such as a device, end to end.
    pub shared: &'a str,
}

impl<'a> Event<'a> {
    /// Whether it reverses another.
    #[inline]
    pub fn is_reversal(&self) -> bool {
        !self.reverses.is_empty()
    }

    /// What it adds to the graph: itself with the money that moved, and then a link to each shared thing.
    pub fn legs(self) -> impl Iterator<Item = Self> + Clone {
        let Self { src, dst, id, time, amount, is_declined, .. } = self;
        let leg = move |(dst, amount)| Self { src, dst, id, time, amount, ..Self::default() };
        let links = Party::split(self.shared).map(|thing| (thing, 0.0));
        let legs = [(dst, if is_declined { 0.0 } else { amount })].into_iter().chain(links);
        legs.filter(move |_| !self.is_reversal()).map(leg)
    }

    #[inline]
    fn has_details(&self) -> bool {
        self.is_declined || self.currency.len() + self.reverses.len() + self.shared.len() > 0
    }
}

/// Events, stored by column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Events {
    /// `src`, `dst` and `id` of each event in turn.
    texts: Texts,
    times: Vec<Time>,
    amounts: Vec<f64>,
    details: Details,
}

/// The columns that plain events do without. They end with the last event that is not plain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Details {
    /// `currency`, `reverses` and `shared` of each event in turn.
    texts: Texts,
    declined: Vec<bool>,
}

impl Details {
    fn put(&mut self, index: usize, event: Event<'_>) {
        let plain = std::iter::repeat_n(Event::default(), index - self.declined.len());
        for event in plain.chain([event]) {
            [event.currency, event.reverses, event.shared].into_iter().for_each(|text| self.texts.push(text));
            self.declined.push(event.is_declined);
        }
    }
}

impl<'a> Extend<Event<'a>> for Events {
    fn extend<I: IntoIterator<Item = Event<'a>>>(&mut self, events: I) {
        events.into_iter().for_each(|event| self.push(event));
    }
}

impl<'a> FromIterator<Event<'a>> for Events {
    fn from_iter<I: IntoIterator<Item = Event<'a>>>(events: I) -> Self {
        let mut all = Self::default();
        all.extend(events);
        all
    }
}

impl Events {
    /// No events, with room for as many as `other` holds.
    pub fn with_room_for(other: &Self) -> Self {
        let (times, amounts) = (Vec::with_capacity(other.len()), Vec::with_capacity(other.len()));
        Self { texts: Texts::with_room_for(&other.texts), times, amounts, details: Details::default() }
    }

    /// Appends an event.
    #[inline]
    pub fn push(&mut self, event: Event<'_>) {
        if event.has_details() {
            self.details.put(self.len(), event);
        }
        self.texts.push(event.src);
        self.texts.push(event.dst);
        self.texts.push(event.id);
        self.times.push(event.time);
        self.amounts.push(event.amount);
    }

    /// Appends all of `others`.
    pub fn append(&mut self, others: &Self) {
        if !others.are_plain() {
            return self.extend(others.iter());
        }
        self.texts.append(&others.texts);
        self.times.extend_from_slice(&others.times);
        self.amounts.extend_from_slice(&others.amounts);
    }

    /// The event at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Event<'_> {
        let plain = Event {
            src: self.texts.get(3 * index),
            dst: self.texts.get(3 * index + 1),
            id: self.texts.get(3 * index + 2),
            time: self.times[index],
            amount: self.amounts[index],
            ..Event::default()
        };
        let Some(&is_declined) = self.details.declined.get(index) else { return plain };
        let [currency, reverses, shared] = [0, 1, 2].map(|place| self.details.texts.get(3 * index + place));
        Event { currency, is_declined, reverses, shared, ..plain }
    }

    /// The key at one of the events' ends, which are the first's sender, its receiver, the second's sender and so on.
    #[inline(always)]
    pub fn party(&self, end: usize) -> &str {
        self.texts.get(end + end / 2)
    }

    /// Whether all are payments with no currency and no shared thing.
    pub fn are_plain(&self) -> bool {
        self.details.declined.is_empty()
    }

    /// True only if every sender and receiver is an account.
    pub fn are_between_accounts(&self) -> bool {
        Party::are_accounts(&self.texts)
    }

    /// The events, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event<'_>> + Clone {
        (0..self.len()).map(
            #[inline(always)]
            |index| self.get(index),
        )
    }

    /// The time of each event, in order.
    pub fn times(&self) -> &[Time] {
        &self.times
    }

    /// The memory that the events take.
    pub fn bytes(&self) -> usize {
        let details = self.details.texts.bytes() + self.details.declined.len();
        self.texts.bytes() + size_of_val(&self.times[..]) + size_of_val(&self.amounts[..]) + details
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }
}

/// What a reversal does to a payment of this tick or an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    /// The reversal's id.
    pub id: CompactString,
    /// The payment, with its amount as it stood.
    pub payment: Payment,
    /// The amount that is left, or `None` if it is reversed in whole.
    pub rest: Option<f64>,
}

/// As much of an [`Event`] as it takes to find it again in the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of `Event`")]
pub struct Payment {
    pub src: CompactString,
    pub dst: CompactString,
    pub shared: Box<str>,
    pub time: Time,
    pub amount: f64,
}

impl From<Event<'_>> for Payment {
    fn from(Event { src, dst, shared, time, amount, .. }: Event<'_>) -> Self {
        Self { src: src.into(), dst: dst.into(), shared: shared.into(), time, amount }
    }
}

impl Payment {
    /// It as an event with no id.
    pub fn event(&self) -> Event<'_> {
        let Self { ref src, ref dst, ref shared, time, amount } = *self;
        Event { src, dst, shared, time, amount, ..Event::default() }
    }
}

/// A node's supplied attributes. Every record of a run has the same number, and all are finite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    /// The node described.
    pub node: CompactString,
    /// The values, which replace any that the node had.
    pub features: Vec<f32>,
}

/// A verdict on a node, which replaces any earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The node judged.
    pub node: CompactString,
    /// Whether it was found anomalous.
    pub anomalous: bool,
}

/// A label or attribute record, with when it became known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timed<T> {
    /// When it starts to count; from the start if `None`.
    pub time: Option<Time>,
    /// The record.
    pub record: T,
}

/// The records that the engine applies in one step.
///
/// Attributes and labels carry no time here: the source puts each into the tick in which it becomes known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    /// The events, each of them inside the window when it arrived.
    pub events: Events,
    /// What reversals do to payments that are inside the window, oldest first.
    pub amendments: Vec<Amendment>,
    /// Attribute records, oldest first.
    pub attributes: Vec<Attributes>,
    /// Labels, oldest first.
    pub labels: Vec<Label>,
}
