//! The events that will one day expire.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Node;
use super::erase::Stray;
use crate::cluster::{Owned, Share};
use crate::event::Time;

/// The length of a window from which nothing expires, and which is kept only for its histories.
pub(super) const ENDLESS: Time = Time::MAX;

/// An event, as far as the edge that it keeps alive needs it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Held {
    pub time: Time,
    pub src: Node,
    pub dst: Node,
}

/// The times and amounts of a node's events in one direction, oldest first.
pub(super) type History = VecDeque<(Time, f64)>;

/// Adds an event to a history.
#[inline]
pub(super) fn remember(history: &mut History, time: Time, amount: f64) {
    if history.back().is_none_or(|&(newest, _)| newest <= time) {
        history.push_back((time, amount));
    } else {
        history.insert(history.partition_point(|&(other, _)| other <= time), (time, amount));
    }
}

/// Gives events back oldest first: in constant time each, or logarithmic for those that came late.
#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    pub length: Time,
    pub in_order: VecDeque<Held>,
    pub late: BinaryHeap<Reverse<Held>>,
    /// How many of each held event have been reversed, and so have nothing left to expire.
    pub cancelled: HashMap<Held, u32>,
    pub strays: BinaryHeap<Stray>,
    /// Incoming, then outgoing.
    #[serde(skip)]
    pub histories: Owned<[History; 2]>,
}

impl Window {
    pub fn new(length: Time, share: Share) -> Self {
        let (in_order, late, cancelled, strays) = Default::default();
        Self { length, in_order, late, cancelled, strays, histories: Owned::new(share) }
    }

    /// The sides of the event that is likely to expire after `skipped` others.
    #[inline]
    pub fn upcoming(&self, skipped: usize) -> impl Iterator<Item = (Node, usize)> + use<> {
        self.in_order.get(skipped).map(|event| super::sides(event.src, event.dst)).into_iter().flatten()
    }

    /// Keeps an event until it expires. The caller has each of its ends [`remember`] it.
    #[inline]
    pub fn hold(&mut self, event: Held) {
        match self.in_order.back() {
            _ if self.length == ENDLESS => {}
            Some(newest) if newest.time > event.time => self.late.push(Reverse(event)),
            _ => self.in_order.push_back(event),
        }
    }

    /// Where in a node's history there is an event of this time and amount.
    pub fn place(&self, node: Node, side: usize, time: Time, amount: f64) -> Option<usize> {
        let history = &self.histories[node][side];
        let places = (0..history.partition_point(|&(other, _)| other <= time)).rev();
        places.take_while(|&place| history[place].0 == time).find(|&place| history[place].1 == amount)
    }

    /// Changes the amount of such an event to `rest`, or takes it out, and gives the history.
    pub fn amend(&mut self, node: Node, side: usize, time: Time, amount: f64, rest: Option<f64>) -> &History {
        let (place, history) = (self.place(node, side, time, amount), &mut self.histories[node][side]);
        match (place, rest) {
            (Some(place), Some(rest)) => history[place].1 = rest,
            (place, _) => _ = place.and_then(|place| history.remove(place)),
        }
        history
    }

    /// Keeps a held event from ever being given back.
    pub fn cancel(&mut self, event: Held) {
        if self.length != ENDLESS {
            *self.cancelled.entry(event).or_default() += 1;
        }
    }

    /// Takes an event that is outside the window ending at `newest`. The caller shortens the histories of its ends.
    pub fn expire(&mut self, newest: Time) -> Option<Held> {
        loop {
            let event = self.pop_expired(newest)?;
            match self.cancelled.get_mut(&event) {
                None => return Some(event),
                Some(1) => _ = self.cancelled.remove(&event),
                Some(count) => *count -= 1,
            }
        }
    }

    fn pop_expired(&mut self, newest: Time) -> Option<Held> {
        let has_expired = |event: &Held| event.time <= newest.saturating_sub(self.length);
        if self.late.peek().is_some_and(|late| has_expired(&late.0)) {
            return self.late.pop().map(|late| late.0);
        }
        self.in_order.pop_front_if(|event| has_expired(event))
    }
}
