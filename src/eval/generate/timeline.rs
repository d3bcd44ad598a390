//! Merges everyday payments with those of the groups under way, and gives them times of day.

use std::collections::BTreeMap;

use super::till::{Till, event_id};
use super::{Payment, Traffic};
use crate::event::{DAY, Event, Events, HOUR, SECOND, Time};

/// Days since the start, on a clock that runs with the traffic, so that payments are spread evenly over it.
pub type Day = f64;

/// 2025-01-01T00:00:00Z, a Wednesday.
const START: Time = 1_735_689_600 * SECOND;
/// How busy each hour of the day is.
const RHYTHM: [u8; 24] = [2, 1, 1, 1, 1, 2, 3, 6, 9, 11, 12, 13, 14, 13, 12, 12, 13, 14, 13, 11, 9, 7, 5, 3];
const BLOCK: usize = 4096;

/// The time, in whole seconds. Schemes keep the same hours as everyone else, since all go through this.
pub fn clock(day: Day) -> Time {
    let mut left = day.fract() * RHYTHM.into_iter().map(f64::from).sum::<f64>();
    let mut hours = 0.0;
    for busyness in RHYTHM.map(f64::from) {
        hours += (left / busyness).clamp(0.0, 1.0);
        left -= busyness;
    }
    START + day as Time * DAY + (hours * HOUR as f64) as Time / SECOND * SECOND
}

pub struct Timeline {
    traffic: Traffic,
    /// Plain traffic has none.
    till: Option<Till>,
    /// Payments made up but not yet sent, by time and then by the order in which they were made up.
    waiting: BTreeMap<(Time, u64), Payment>,
    queued: u64,
    sent: u64,
    next_group: u32,
    next_everyday: u64,
    /// Nothing still to be made up comes before this time.
    horizon: Time,
}

impl Timeline {
    pub fn new(traffic: Traffic) -> Self {
        let till = traffic.reversals.map(|reversals| Till::new(traffic.population.clone(), traffic.seed, reversals));
        Self {
            traffic,
            till,
            waiting: BTreeMap::new(),
            queued: 0,
            sent: 0,
            next_group: 0,
            next_everyday: 0,
            horizon: 0,
        }
    }

    fn next_payment(&mut self) -> Option<(Time, Payment)> {
        while self.next_everyday < self.traffic.everyday_payments
            && self.waiting.first_key_value().is_none_or(|(&(time, _), _)| time > self.horizon)
        {
            self.advance();
        }
        self.waiting.pop_first().map(|((time, _), payment)| (time, payment))
    }

    /// Makes up the next everyday payment, and every group that starts before it.
    fn advance(&mut self) {
        let everyday = self.traffic.everyday_payment(self.next_everyday);
        self.next_everyday += 1;
        while self.next_group < self.traffic.groups && self.traffic.group_start(self.next_group) <= everyday.day {
            for payment in self.traffic.group(self.next_group).payments {
                self.queue(payment);
            }
            self.next_group += 1;
        }
        self.horizon = self.queue(everyday);
    }

    fn queue(&mut self, payment: Payment) -> Time {
        let time = clock(payment.day);
        self.waiting.insert((time, self.queued), payment);
        self.queued += 1;
        time
    }
}

impl Iterator for Timeline {
    type Item = Events;

    fn next(&mut self) -> Option<Events> {
        let mut events = Events::default();
        while events.len() < BLOCK
            && let Some((time, payment)) = self.next_payment()
        {
            if let Some(till) = &mut self.till {
                till.record(time, payment, &mut events);
                continue;
            }
            self.sent += 1;
            events.push(Event {
                src: &self.traffic.population.key(payment.src),
                dst: &self.traffic.population.key(payment.dst),
                id: &event_id(self.sent),
                time,
                amount: (payment.amount * 100.0).ceil() / 100.0,
                ..Event::default()
            });
        }
        (!events.is_empty()).then_some(events)
    }
}
