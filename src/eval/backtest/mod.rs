//! Replays history with labels that arrive late, and counts what a team with a daily budget would have caught.

mod accounts;
mod desk;
mod page;
mod report;

pub use report::{Catch, Day, Outcome, Report, Rule};
use serde::Serialize;

use self::accounts::Accounts;
use self::desk::Desk;
use super::Error;
use crate::engine::{self, Batch, Results, Scorer, Tracker};
use crate::event::{DAY, Tick, Time};
use crate::source::{self, Input, Ticks};

/// Small ticks are scored together until they have this many rows.
const BATCH_ROWS: usize = 4096;

/// What a node with no label is taken to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Unlabelled {
    /// It can alert, and counts as neither right nor wrong.
    Unknown,
    /// It can alert, and counts as a false alarm.
    Normal,
    /// It cannot alert, so the whole budget goes to nodes that can be judged.
    Skip,
}

/// The terms of a backtest.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// How long after its node's first event a label with no time becomes known.
    pub label_delay: Time,
    /// How many nodes each rule picks at the end of a day.
    pub alerts_per_day: usize,
    /// What a node with no label is taken to be.
    pub unlabelled: Unlabelled,
    /// Whether normal labels are only used for judging, and never revealed.
    pub positives_only: bool,
}

/// A log on its way through the engine, with a desk for each rule.
pub struct Backtest {
    tracker: Tracker,
    scorer: Scorer,
    batch: Batch,
    accounts: Accounts,
    desks: [Desk; Rule::ALL.len()],
    terms: Terms,
    day: Option<i64>,
    live_alerts: usize,
}

impl Backtest {
    /// Prepares for `input`, and returns its ticks, in which each label comes when it would have been known.
    pub fn new(
        mut input: Input,
        source: &source::Settings,
        engine: &engine::Settings,
        terms: Terms,
    ) -> Result<(Self, Ticks), Error> {
        if !input.log.is_timed() {
            return Err(Error::Untimed);
        }
        let accounts = Accounts::new(&input.log, &mut input.labels, terms, engine)?;
        let backtest = Self {
            tracker: Tracker::new(engine),
            scorer: Scorer::new(engine)?,
            batch: Batch::default(),
            desks: Rule::ALL.map(|rule| Desk::new(rule, accounts.len(), engine.seed)),
            accounts,
            terms,
            day: None,
            live_alerts: 0,
        };
        Ok((backtest, input.into_ticks(source)))
    }

    /// Takes the next tick, which belongs to the day of its newest event.
    pub fn advance(&mut self, tick: &Tick) -> Result<(), Error> {
        let day = tick.events.iter().map(|event| event.time.div_euclid(DAY)).max().or(self.day);
        if day != self.day {
            self.close_day()?;
            self.day = day;
        }
        for event in tick.events.iter().filter_map(|event| event.legs().next()) {
            let ends = [event.src, event.dst].map(|name| self.accounts.number(name).expect("the log was read before"));
            self.desks.iter_mut().for_each(|desk| desk.see_event(&self.accounts, ends, event));
        }
        self.tracker.advance(tick, &mut self.batch);
        if self.batch.len() >= BATCH_ROWS { self.score() } else { Ok(()) }
    }

    fn score(&mut self) -> Result<(), Error> {
        let Results { scores, alerts, .. } = self.scorer.score(std::mem::take(&mut self.batch))?;
        self.live_alerts += alerts.len();
        for alert in alerts {
            if let Some(account) = self.accounts.number(&alert.node) {
                self.desks[Rule::Live as usize].see_score(account, alert.score);
            }
        }
        for (name, &score) in scores.node.iter().zip(&scores.score) {
            if let Some(account) = self.accounts.number(name) {
                self.desks[Rule::Edgeprint as usize].see_score(account, score);
            }
        }
        Ok(())
    }

    fn close_day(&mut self) -> Result<(), Error> {
        self.score()?;
        let Some(day) = self.day else { return Ok(()) };
        self.desks.iter_mut().for_each(|desk| desk.close_day(day, self.tracker.graph(), &self.accounts, self.terms));
        Ok(())
    }

    /// Ends the last day, and reports on all of them.
    pub fn finish(mut self) -> Result<Report, Error> {
        self.close_day()?;
        let outcomes = self.desks.into_iter().map(|desk| desk.outcome(&self.accounts)).collect();
        Ok(Report::new(self.terms, &self.accounts, self.tracker.graph().totals(), outcomes, self.live_alerts))
    }
}
