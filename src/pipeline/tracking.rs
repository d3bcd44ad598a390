//! The stages that drive the engine: tracking, then scoring.

use std::collections::VecDeque;
use std::sync::Arc;

use super::checkpoint::{Checkpoints, Draft};
use super::journal::Causes;
use super::reading::Item;
use super::stage::{Stage, beside, close_after};
use super::training::Training;
use super::{Error, Summary};
use crate::engine::{Batch, Results, Ruling, Scorer, Stats, Tracker};
use crate::rejection::Rejection;
use crate::source::Delivery;
use crate::verdicts::Verdicts;

/// Small ticks share a batch until it has this many rows, since scoring and writing cost less in bulk.
const BATCH_ROWS: usize = 2048;

/// What passes down the pipeline, with rows as a batch to score or as results to write.
pub enum Parcel<Rows> {
    /// The rows of some ticks.
    Ticks(Box<Rows>),
    /// The end of a delivery, all of whose rows have passed.
    Delivered(Box<News>),
    /// A checkpoint at this point, to which each stage adds its state.
    Checkpoint(Box<Draft>),
    /// Rows for `final.parquet`.
    Final(Box<Rows>),
}

/// What a delivery brought besides rows, and how things stood after it.
pub struct News {
    pub events: usize,
    pub rejections: Vec<Rejection>,
    pub causes: Causes,
    pub waiting: usize,
    pub stats: Stats,
}

/// A service's place in its verdicts.
pub struct Following {
    verdicts: Arc<Verdicts>,
    followed: usize,
    /// Verdicts from before this run wait for its backlog, whose labels would otherwise replace them.
    is_waiting: bool,
}

impl Following {
    /// For a run that has `followed` so many rulings.
    pub fn new(verdicts: Arc<Verdicts>, followed: usize) -> Self {
        let is_waiting = followed == 0 && verdicts.rulings_after(0).is_ok_and(|rulings| !rulings.is_empty());
        Self { verdicts, followed, is_waiting }
    }

    fn rulings_before(&mut self, delivery: &Delivery) -> Result<Vec<Ruling>, Error> {
        let is_waiting = self.is_waiting && !(delivery.drained && delivery.ticks.is_empty());
        self.is_waiting &= !delivery.drained;
        let rulings = if is_waiting { Vec::new() } else { self.verdicts.rulings_after(self.followed)? };
        self.followed += rulings.len();
        Ok(rulings)
    }
}

/// Tracks one batch while the stages after it deal with the batch before.
pub struct Tracking {
    pub tracker: Tracker,
    pub training: Training,
    pub verdicts: Option<Following>,
    pub checkpoints: Checkpoints,
    pub ready: VecDeque<Parcel<Batch>>,
    pub next: Box<dyn Stage<Parcel<Batch>>>,
}

fn hand_on(ready: &mut VecDeque<Parcel<Batch>>, next: &mut dyn Stage<Parcel<Batch>>) -> Result<(), Error> {
    ready.drain(..).try_for_each(|parcel| next.accept(parcel))
}

impl Stage<Item> for Tracking {
    fn accept(&mut self, Item { delivery, intake }: Item) -> Result<(), Error> {
        let Self { tracker, training, verdicts, checkpoints, ready, next } = self;
        let model = training.conclude(tracker)?;
        let rulings = verdicts.as_mut().map_or(Ok(Vec::new()), |verdicts| verdicts.rulings_before(&delivery))?;
        if !rulings.is_empty() {
            let mut batch = Batch::default();
            tracker.rule(&rulings, &mut batch);
            ready.push_back(Parcel::Ticks(batch.into()));
        }
        let events = delivery.ticks.iter().map(|tick| tick.events.len()).sum();
        let mut ticks = delivery.ticks.into_iter();
        while ticks.len() > 0 {
            let track = || {
                let mut batch = Batch::default();
                while batch.len() < BATCH_ROWS
                    && let Some(tick) = ticks.next()
                {
                    tracker.advance(&tick, &mut batch);
                }
                batch
            };
            let (batch, handed_on) = beside(track, || hand_on(ready, &mut **next));
            handed_on?;
            ready.push_back(Parcel::Ticks(batch.into()));
        }
        let Delivery { rejections, progress, waiting, drained, .. } = delivery;
        let causes = Causes { model, rulings, progress };
        let (is_news, is_full) = (causes.is_news(), events > 0 && !drained);
        ready.push_back(Parcel::Delivered(Box::new(News {
            events,
            rejections,
            causes,
            waiting,
            stats: tracker.stats(),
        })));
        // Results wait for the next delivery only if that is sure to come at once.
        if !is_full {
            hand_on(ready, &mut **next)?;
        }
        training.begin(tracker)?;
        let draft = checkpoints.follow(tracker, is_news.then_some(events), intake)?;
        ready.extend(draft.map(|draft| Parcel::Checkpoint(Box::new(draft))));
        Ok(())
    }

    fn close(self: Box<Self>, finished: bool) -> Result<Summary, Error> {
        let Self { mut tracker, mut ready, mut next, .. } = *self;
        let rest = hand_on(&mut ready, &mut *next);
        if !finished && rest.is_ok() {
            return next.close(false);
        }
        let fed = rest.and_then(|()| {
            let mut batches = tracker.finish();
            let mut ready = batches.next();
            while let Some(batch) = ready {
                let (following, accepted) = beside(|| batches.next(), || next.accept(Parcel::Final(batch.into())));
                ready = accepted.map(|()| following)?;
            }
            Ok(())
        });
        close_after(next, fed)
    }
}

pub struct Scoring {
    pub scorer: Scorer,
    pub next: Box<dyn Stage<Parcel<Results>>>,
}

impl Stage<Parcel<Batch>> for Scoring {
    fn accept(&mut self, parcel: Parcel<Batch>) -> Result<(), Error> {
        self.next.accept(match parcel {
            Parcel::Ticks(batch) => Parcel::Ticks(self.scorer.score(*batch)?.into()),
            Parcel::Final(batch) => Parcel::Final(self.scorer.score(*batch)?.into()),
            Parcel::Delivered(news) => Parcel::Delivered(news),
            Parcel::Checkpoint(mut draft) => {
                draft.add(self.scorer.save());
                Parcel::Checkpoint(draft)
            }
        })
    }

    fn close(self: Box<Self>, finished: bool) -> Result<Summary, Error> {
        self.next.close(finished)
    }
}
