//! The checks on merged events that need the events after them: wrong times, and the choice of a currency.

use std::time::{Duration, Instant};

use super::Live;
use super::arrival::Arrival;
use super::currency::{CurrencyGuard, Decision};
use super::ordering::GRACE_PERIOD;
use crate::event::Time;
use crate::forgotten::Forgotten;
use crate::source::gate::{self, Gate, Verdict};
use crate::source::intake::Step;
use crate::source::{Delivery, Error, Intake, Settings};
use crate::time;

/// A jump in time that no event follows for this long is a real gap.
const GAP_TIMEOUT: Duration = Duration::from_secs(1);

/// The events between the merge and the intake, which stay in their order.
pub struct Admission {
    gate: Gate<Box<Arrival>>,
    currencies: CurrencyGuard,
}

impl Admission {
    /// Returns empty queues that continue from the state of `intake`.
    pub fn new(intake: &Intake, settings: &Settings) -> Self {
        let mut gate = Gate::new(settings.window);
        if intake.cutter.newest > Time::MIN {
            gate.accept_time(intake.cutter.newest);
        }
        Self { gate, currencies: CurrencyGuard::new(settings.rates.is_some(), intake.money.get_currency()) }
    }

    pub fn push(&mut self, arrival: Box<Arrival>) {
        self.gate.push(arrival.time, arrival.message.time, arrival);
    }

    pub fn iter_held(&self) -> impl Iterator<Item = &Arrival> {
        self.gate.held().map(Box::as_ref).chain(self.currencies.iter_held())
    }
}

impl Live {
    /// Moves the events that both checks can decide on into ticks, or rejects them.
    pub(super) fn admit(&mut self, delivery: &mut Delivery) -> Result<(), Error> {
        self.check_times();
        let mut refused = Vec::new();
        let currencies = &mut self.admission.currencies;
        while let Some(decision) = currencies.pop(&self.live.edges_topic, self.intake.money.get_lead(), !self.ended)? {
            match decision {
                Decision::Choose(currency) => self.progress.apply_step(&mut self.intake, Step::Currency(currency)),
                Decision::Release((arrival, Some(fault))) => refused.push((arrival, fault)),
                Decision::Release((arrival, None))
                    if self.intake.reverses_forgotten_payment(arrival.event(), &self.settings.forgotten) =>
                {
                    refused.push((arrival, Forgotten::fault()));
                }
                Decision::Release((arrival, None)) => {
                    let event = arrival.event();
                    self.progress.earliest_sent = self.progress.earliest_sent.or(arrival.message.time);
                    self.progress.events.push(event);
                    self.progress.steps.push(Step::Event { has_id: arrival.has_id });
                    match self.intake.admit(event, arrival.has_id) {
                        Ok(tick) => delivery.ticks.extend(tick),
                        Err(fault) => refused.push((arrival, fault)),
                    }
                }
            }
        }
        self.merge.edges.reject(refused, &mut delivery.rejections)
    }

    /// Moves the events whose times the gate can decide on to the currency guard.
    fn check_times(&mut self) {
        let (now, wall_clock) = (Instant::now(), time::now());
        let is_active = self.last_arrival.elapsed() < GAP_TIMEOUT;
        let (Admission { gate, currencies }, last_sent) = (&mut self.admission, &mut self.intake.last_sent);
        while let Some((arrival, verdict)) = gate.peek(is_active && !self.ended) {
            let (time, sent) = (arrival.time, arrival.message.time);
            // Merging puts a wrong time last if its partition has no more, and messages sent after it expose it.
            let overtaken_by = last_sent.zip(sent).map_or(0, |(last_sent, sent)| last_sent - sent);
            let is_slip = match verdict {
                Verdict::Unwitnessed if overtaken_by <= 0 => false,
                // Skew between partitions looks the same, so the next event has to decide.
                Verdict::Unwitnessed if overtaken_by <= GRACE_PERIOD.as_micros() as Time && !self.ended => break,
                verdict => matches!(verdict, Verdict::Unwitnessed | Verdict::Slip),
            };
            if !is_slip {
                gate.accept_time(time);
                *last_sent = (*last_sent).max(sent.min(Some(wall_clock)));
            }
            let arrival = gate.remove_front().expect("the gate has a front");
            currencies.push(now, (arrival, is_slip.then(|| gate::slip(time))));
        }
    }
}
