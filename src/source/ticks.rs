//! The ticks of a log that has been read.

use std::sync::Arc;

use super::backfill::BackfillFilter;
use super::intake::Step;
use super::log::Drain;
use super::{Delivery, Error, Input, Intake, Progress, Settings, Source};
use crate::event::{Event, Tick, Time, Timed};
use crate::forgotten::Forgotten;
use crate::party::Party;
use crate::rejection::{Place, Rejection};
use crate::time::rfc3339;

/// Small ticks are delivered together until they hold this many events, since each hand-over wakes a thread.
pub(super) const DELIVERY_EVENTS: usize = 4096;

/// The ticks of an [`Input`]. An event with no id of its own gets its number among the log's records.
pub struct Ticks {
    drain: Drain,
    intake: Intake,
    forgotten: Arc<Forgotten>,
    rejections: Vec<Rejection>,
    newest: Time,
    /// Gathered for the intake, which gets it at the end.
    history: Option<BackfillFilter>,
}

impl Ticks {
    pub(super) fn new(mut input: Input, settings: &Settings) -> Self {
        let timed = input.log.is_timed();
        let tick_events = if timed { settings.tick_events } else { usize::MAX };
        let mut intake = Intake::new(&Settings { tick_events, ..settings.clone() });
        intake.ids.suspects = input.log.suspect_ids();
        intake.ledger.wanted = Some(input.log.contents.reversed.clone());
        // Only a sample of a topic can have several currencies and no rates. The service would choose the commonest.
        let currencies = &input.log.contents.currencies;
        if currencies.len() > 1 && settings.rates.is_none() {
            let commonest = currencies.iter().max_by_key(|&(_, count)| count).expect("there are several");
            intake.take(Step::Currency(commonest.0.clone()));
        }
        if !timed {
            clear_times(&mut input.attributes);
            clear_times(&mut input.labels);
        }
        for step in input.attributes.into_iter().map(Step::Attributes).chain(input.labels.into_iter().map(Step::Label))
        {
            intake.take(step);
        }
        let (newest, forgotten) = (input.log.newest().unwrap_or_default(), settings.forgotten.clone());
        Self { drain: input.log.drain(), intake, forgotten, rejections: input.report.rejections, newest, history: None }
    }

    /// The ticks in groups, with the rejections. With `keeps_history`, a live source can carry on from the end.
    pub fn deliveries(mut self, keeps_history: bool) -> Replay {
        // A service may be told of any payment.
        if keeps_history {
            (self.intake.ledger.wanted, self.intake.ids.suspects) = (None, None);
        }
        Replay(Self { history: keeps_history.then(|| BackfillFilter::new(self.newest, self.intake.window)), ..self })
    }

    /// The records rejected so far that no delivery has taken.
    pub fn rejections(&self) -> &[Rejection] {
        &self.rejections
    }
}

/// Makes `records` count from the start, in order of their times, for a log that has no times to compare them with.
fn clear_times<T>(records: &mut [Timed<T>]) {
    records.sort_by_key(|record| record.time);
    records.iter_mut().for_each(|record| record.time = None);
}

impl Iterator for Ticks {
    type Item = Tick;

    fn next(&mut self) -> Option<Tick> {
        let mut digits = itoa::Buffer::new();
        while let Some((event, number)) = self.drain.next() {
            self.history.iter_mut().for_each(|history| history.insert(event));
            let has_id = !event.id.is_empty();
            let admitted = if self.intake.reverses_forgotten_payment(event, &self.forgotten) {
                Err(Forgotten::fault())
            } else {
                self.intake.admit(Event { id: if has_id { event.id } else { digits.format(number) }, ..event }, has_id)
            };
            match admitted {
                Ok(None) => {}
                Ok(tick) => return tick,
                Err(fault) => {
                    let (Event { id, time, amount, .. }, [src, dst]) =
                        (event, [event.src, event.dst].map(|key| Party::of(key).id));
                    let time = rfc3339(time).to_string();
                    let record =
                        serde_json::json!({ "src": src, "dst": dst, "timestamp": time, "amount": amount, "id": id });
                    let (place, bytes) = (Place::Row(number as u64), record.to_string().into());
                    self.rejections.push(Rejection { source: "the log".into(), place, bytes, fault });
                }
            }
        }
        self.intake.history = self.intake.history.take().or(self.history.take().map(BackfillFilter::finish));
        self.intake.take(Step::Close(Time::MIN))
    }
}

/// [`Ticks`] as a source. The same input always gives the same deliveries, so a replay resumes by skipping some.
pub struct Replay(Ticks);

impl Iterator for Replay {
    type Item = Result<Delivery, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut ticks, mut events) = (Vec::new(), 0);
        while events < DELIVERY_EVENTS
            && let Some(tick) = self.0.next()
        {
            events += tick.events.len();
            ticks.push(tick);
        }
        let (rejections, waiting) = (std::mem::take(&mut self.0.rejections), self.0.intake.waiting());
        let (is_over, progress) = (ticks.is_empty() && rejections.is_empty(), Some(Progress::default()));
        (!is_over).then_some(Ok(Delivery { ticks, rejections, waiting, drained: false, progress }))
    }
}

impl Source for Replay {
    fn intake(&self) -> &Intake {
        &self.0.intake
    }
}
