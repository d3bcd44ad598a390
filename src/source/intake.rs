//! All that a source must remember, and the steps that change it.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::backfill::BackfillFilter;
use super::cutter::{Cuts, Cutter};
use super::ledger::{Early, Ledger, Reach, transaction};
use super::money::Money;
use super::payments::Found;
use super::repeats::Ids;
use super::{Ends, KindsMet, OffsetReceipt, Rates, Settings};
use crate::event::{Amendment, Attributes, Event, Events, Label, Payment, Tick, Time, Timed};
use crate::rejection::{Fault, Flaw};
use crate::store::since_4;
use crate::time::rfc3339;

/// How far one partition has been dealt with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// The first offset that has not.
    pub next: i64,
    /// Later offsets that have been rejected already.
    pub rejected: Vec<i64>,
    /// The offset and the hash of the last message read, which a topic that was made anew will not have.
    pub anchor: Option<(i64, u64)>,
}

/// By topic, then by partition.
pub(super) type Positions = BTreeMap<String, BTreeMap<i32, Position>>;

/// The keys that the first messages of a topic were found to hold its fields under.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TopicMapping {
    /// The part of `--columns` that applied to the topic.
    pub columns: String,
    pub keys: Vec<String>,
}

/// One change to an [`Intake`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Step {
    /// The next event of the progress, whose id is its own or else its place.
    Event {
        has_id: bool,
    },
    Label(Timed<Label>),
    Attributes(Timed<Attributes>),
    /// What format 3 has in place of a [`Self::Mapping`] for attributes.
    AttributeKeys(Vec<String>),
    Close(Time),
    /// The settings of a start, or rates that have changed.
    Settings(LabelRules, Option<Rates>),
    /// The mapping of the topic with this name.
    Mapping(String, TopicMapping),
    /// The one currency of a run with no rates.
    Currency(CompactString),
}

impl Step {
    pub fn settings(settings: &Settings) -> Self {
        Self::Settings(
            LabelRules { ends: settings.label_ends, horizon: settings.label_horizon },
            settings.rates.clone(),
        )
    }
}

/// What becomes of a label that names a transaction.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct LabelRules {
    ends: Ends,
    horizon: Time,
}

/// What a live source did in one delivery. Doing it again needs no broker, and gives the same ticks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub(super) cuts: Cuts,
    pub(super) steps: Vec<Step>,
    pub(super) events: Events,
    pub(super) positions: Positions,
    pub(super) last_sent: Option<Time>,
    /// When the earliest of its messages was sent.
    pub earliest_sent: Option<Time>,
    /// To be acknowledged once its results are committed.
    #[serde(skip)]
    pub receipt: Option<OffsetReceipt>,
}

impl Progress {
    /// Applies a step that closes no tick to `intake`, and records it.
    pub(super) fn apply_step(&mut self, intake: &mut Intake, step: Step) {
        intake.take(step.clone());
        self.steps.push(step);
    }
}

/// Turns records into ticks, counting each event once. It reads no clock.
#[derive(Serialize, Deserialize)]
pub struct Intake {
    pub(super) cutter: Cutter,
    pub(super) window: Option<Time>,
    pub(super) ids: Ids,
    pub(super) history: Option<BackfillFilter>,
    /// Events left out because a replay had counted them.
    pub(super) replayed: usize,
    /// When the latest of the accepted messages was sent.
    pub(super) last_sent: Option<Time>,
    pub(super) attribute_keys: Option<Vec<String>>,
    pub(super) attribute_count: Option<usize>,
    pub(super) positions: Positions,
    pub(super) ledger: Ledger,
    rules: LabelRules,
    pub(super) money: Money,
    kinds: KindsMet,
    /// By topic.
    #[serde(deserialize_with = "since_4")]
    pub(super) mappings: BTreeMap<String, TopicMapping>,
}

impl Intake {
    /// An intake that has seen nothing.
    pub fn new(settings: &Settings) -> Self {
        let mut intake = Self {
            cutter: Cutter::new(settings),
            window: settings.window,
            ids: Ids::default(),
            history: None,
            replayed: 0,
            last_sent: None,
            attribute_keys: None,
            attribute_count: None,
            positions: Positions::new(),
            ledger: Ledger::default(),
            rules: LabelRules::default(),
            money: Money::default(),
            kinds: KindsMet::default(),
            mappings: BTreeMap::new(),
        };
        intake.take(Step::settings(settings));
        intake
    }

    /// Takes an event, and gives the tick that had to close before it.
    #[inline]
    pub(super) fn admit(&mut self, event: Event<'_>, has_id: bool) -> Result<Option<Tick>, Fault> {
        let expired = self.window.map_or(Time::MIN, |window| self.cutter.newest.max(event.time) - window);
        if self.is_replayed(event, has_id, expired) {
            return Ok(None);
        }
        if event.time <= expired {
            return Err(
                Flaw::Late.because(format_args!("the time {} had already left the window", rfc3339(event.time)))
            );
        }
        let amount = self.money.convert_event(event)?;
        self.kinds.meet(event.src).and_then(|()| self.kinds.meet(event.dst))?;
        if has_id && !self.ids.insert(event, expired) {
            return Err(
                Flaw::RepeatedId.because(format_args!("an event in the window already has the id {:?}", event.id))
            );
        }
        let converted = Event { amount, currency: "", ..event };
        if event.is_reversal() {
            return Ok(self.admit_reversal(event, converted, expired));
        }
        let closed = self.cut(converted);
        if has_id {
            let rate =
                if event.currency.is_empty() { 1.0 } else { self.money.value(1.0, event.currency, event.time)? };
            self.ledger.make_room(self.reach());
            self.ledger
                .note(Event { amount, ..event }, rate)
                .into_iter()
                .for_each(|early| self.follow_up(event.id, early));
        }
        Ok(closed)
    }

    fn reach(&self) -> Reach {
        Reach { now: self.cutter.newest, window: self.window, horizon: self.rules.horizon }
    }

    #[inline]
    fn cut(&mut self, event: Event<'_>) -> Option<Tick> {
        self.cutter.push(event).map(|tick| self.name_parties(tick))
    }

    /// The event that stands for a reversal has the parties of its payment, and the amount that it took back.
    fn admit_reversal(&mut self, reversal: Event<'_>, converted: Event<'_>, expired: Time) -> Option<Tick> {
        let Some(payment) = self.ledger.find(reversal.reverses).map(Payment::from) else {
            if !reversal.is_declined {
                let early = Early::Reversal(reversal.id.into(), reversal.amount, reversal.currency.into());
                self.ledger.wait(reversal.reverses, early, self.cutter.newest.max(reversal.time));
            }
            return self.cut(Event { amount: converted.amount.abs(), ..converted });
        };
        let amendment = (!reversal.is_declined).then(|| self.reverse(reversal)).flatten();
        let amount = match &amendment {
            Some(amendment) => (payment.amount - amendment.rest.unwrap_or(0.0)).abs(),
            None => {
                if reversal.is_declined {
                    converted.amount.abs()
                } else {
                    0.0
                }
            }
        };
        let closed = self.cut(Event { src: &payment.src, dst: &payment.dst, amount, ..converted });
        self.cutter.amendments.extend(amendment.filter(|_| payment.time > expired));
        closed
    }

    /// Converts at the payment's rate, or reversing all of it would leave what the rate has moved since.
    fn reverse(&mut self, Event { id, amount, currency, reverses, time, .. }: Event<'_>) -> Option<Amendment> {
        let Found { payment, rate, .. } = self.ledger.payments.find(reverses)?;
        let amount = match payment.currency {
            own if own == currency => Ok(amount * rate),
            _ => self.money.value(amount, currency, payment.time).or_else(|_| self.money.value(amount, currency, time)),
        };
        self.ledger.reverse(reverses, id, amount.ok()?)
    }

    /// Acts on a record that has waited for the payment with this id.
    fn follow_up(&mut self, reverses: &str, early: Early) {
        match early {
            Early::Reversal(id, amount, currency) => {
                let reversal = Event {
                    id: &id,
                    amount,
                    currency: &currency,
                    reverses,
                    time: self.cutter.newest,
                    ..Event::default()
                };
                let amendment = self.reverse(reversal);
                self.cutter.amendments.extend(amendment);
            }
            Early::Label(anomalous) => self.label_transaction(reverses, anomalous),
        }
    }

    /// Turns a tick's labels on transactions into labels on their parties.
    fn name_parties(&mut self, mut tick: Tick) -> Tick {
        self.ledger.stop_waiting(self.reach());
        for label in std::mem::take(&mut tick.labels) {
            match transaction(&label) {
                Some(id) => self.label_transaction(id, label.anomalous),
                None => self.cutter.resolved_labels.push_back((Time::MIN, label)),
            }
        }
        self.cutter.release_resolved_labels(&mut tick);
        tick
    }

    /// Queues the labels that a verdict on a transaction gives its parties, or keeps it until the transaction comes.
    fn label_transaction(&mut self, id: &str, anomalous: bool) {
        match self.ledger.label(id, anomalous, self.rules.ends) {
            Some((time, labels)) => self.cutter.resolved_labels.extend(labels.into_iter().map(|label| (time, label))),
            None => self.ledger.wait(id, Early::Label(anomalous), self.cutter.newest),
        }
    }

    /// How many records wait for their time or for their transaction.
    pub(super) fn waiting(&self) -> usize {
        self.cutter.waiting() + self.ledger.waiting
    }

    #[inline]
    fn is_replayed(&mut self, event: Event<'_>, has_id: bool, expired: Time) -> bool {
        let Some(history) = &mut self.history else { return false };
        let is_replayed = history.match_event(event, || has_id.then(|| self.ids.contains(event.id)));
        history.evict_expired(expired);
        self.replayed += usize::from(is_replayed);
        is_replayed
    }

    /// Takes any step but an event.
    pub(super) fn take(&mut self, step: Step) -> Option<Tick> {
        match step {
            Step::Event { .. } => {}
            Step::Label(label) => self.cutter.labels.push(label),
            Step::Attributes(attributes) => {
                self.attribute_count = Some(attributes.record.features.len());
                self.cutter.attributes.push(attributes);
            }
            Step::AttributeKeys(keys) => self.attribute_keys = Some(keys),
            Step::Mapping(topic, mapping) => drop(self.mappings.insert(topic, mapping)),
            Step::Currency(currency) => self.money.set_currency(currency),
            Step::Close(known) => return self.cutter.close(known).map(|tick| self.name_parties(tick)),
            Step::Settings(rules, rates) => (self.rules, self.money.rates) = (rules, rates),
        }
        None
    }

    /// Does again what a source did, and gives the ticks that it cut.
    pub fn redo(&mut self, progress: Progress) -> Vec<Tick> {
        let Progress { cuts, steps, events, positions, last_sent, .. } = progress;
        (self.cutter.cuts, self.positions, self.last_sent) = (cuts, positions, last_sent);
        let mut events = events.iter();
        let redo = |step| match step {
            Step::Event { has_id } => self.admit(events.next()?, has_id).ok()?,
            step => self.take(step),
        };
        steps.into_iter().filter_map(redo).collect()
    }

    /// Whether a replay's events came before its own.
    pub fn follows_a_replay(&self) -> bool {
        self.history.is_some()
    }

    /// Whether this is the state of a replay that reached the end of its log and kept its history.
    pub fn ends_a_replay(&self) -> bool {
        self.history.is_some() && self.positions.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::party::{Party, TRANSACTION};

    fn payment(id: &str, time: Time) -> Event<'_> {
        Event { src: "ann", dst: "shop", id, time, amount: 100.0, ..Event::default() }
    }

    fn label(intake: &mut Intake, id: &str, anomalous: bool) -> Vec<Label> {
        let record = Label { node: Party { kind: TRANSACTION, id }.key(), anomalous };
        intake.take(Step::Label(Timed { time: None, record }));
        std::iter::from_fn(|| intake.take(Step::Close(Time::MIN))).flat_map(|tick| tick.labels).collect()
    }

    #[test]
    fn a_refund_is_whole_though_the_rates_have_been_replaced() {
        let rates = |rate: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, format!("currency,rate\nEUR,{rate}\n")).unwrap();
            Settings { rates: Some(Rates::read(file.path(), &Settings::default()).unwrap()), ..Settings::default() }
        };
        let mut intake = Intake::new(&rates("1.10"));
        intake.admit(Event { currency: "EUR", ..payment("p", 1) }, true).unwrap();
        intake.take(Step::settings(&rates("1.08")));
        intake.admit(Event { currency: "EUR", reverses: "p", ..payment("r", 2) }, true).unwrap();
        let amendments = intake.take(Step::Close(Time::MIN)).unwrap().amendments;
        assert_eq!((amendments[0].payment.amount, amendments[0].rest), (100.0 * 1.10, None));
    }

    #[test]
    fn a_party_is_cleared_only_with_its_last_chargeback() {
        let mut intake = Intake::new(&Settings::default());
        ["p", "q"].into_iter().for_each(|id| drop(intake.admit(payment(id, 1), true)));
        let verdicts = [("p", true), ("q", true), ("p", false), ("q", false)];
        let given = verdicts.map(|(id, verdict)| label(&mut intake, id, verdict).first().map(|it| it.anomalous));
        assert_eq!(given, [Some(true), Some(true), None, Some(false)]);
    }

    #[test]
    fn verdicts_on_a_transaction_follow_its_tick_in_order() {
        let mut intake = Intake::new(&Settings { tick_events: 1, ..Settings::default() });
        let mut ticks = Vec::new();
        for (id, time, verdict) in [("p", 1, Some(true)), ("q", 1, Some(false)), ("r", 2, None)] {
            ticks.extend(intake.admit(payment(id, time), true).unwrap());
            if let Some(anomalous) = verdict {
                let record = Label { node: Party { kind: TRANSACTION, id: "p" }.key(), anomalous };
                intake.take(Step::Label(Timed { time: None, record }));
            }
        }
        ticks.extend(intake.take(Step::Close(Time::MIN)));
        let verdicts = ticks.iter().map(|tick| Vec::from_iter(tick.labels.iter().map(|label| label.anomalous)));
        assert_eq!(Vec::from_iter(verdicts), [vec![], vec![], vec![true, false]]);
    }

    #[test]
    fn a_label_does_not_wait_for_ever_even_among_events_with_no_ids() {
        let mut intake = Intake::new(&Settings { window: Some(100), label_horizon: 100, ..Settings::default() });
        label(&mut intake, "never", true);
        let waiting =
            [1, 100, 200, 300, 400].map(|time| intake.admit(payment("", time), false).map(|_| intake.waiting()));
        assert_eq!(waiting.map(Result::unwrap), [1, 1, 1, 1, 0]);
    }
}
