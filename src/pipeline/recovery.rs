//! Getting a run's state back: its newest sound checkpoint, and then its journal.

use std::fs;
use std::path::Path;

use super::checkpoint::{Draft, Header, Terms};
use super::journal::{self, Causes, Entry};
use super::writing::Writing;
use super::{Error, Summary};
use crate::alert::RECENT_EVENTS;
use crate::archive::Archive;
use crate::engine::{self, Batch, Loading, Results, Scorer, Tracker};
use crate::event::Events;
use crate::forgotten::Forgotten;
use crate::sink::unique_name;
use crate::source::{self, Intake};
use crate::store::{self, Damage, Kind, Reader, Series, at};

/// Everything that a run has built up.
pub struct State {
    pub header: Header,
    pub intake: Intake,
    pub tracker: Tracker,
    pub scorer: Scorer,
    pub summary: Summary,
}

impl State {
    /// The state before any input.
    pub fn new(engine: &engine::Settings, source: &source::Settings, terms: &Terms) -> Result<Self, Error> {
        Ok(Self {
            header: Header { run: unique_name(), terms: terms.clone() },
            intake: Intake::new(source),
            tracker: Tracker::new(engine),
            scorer: Scorer::new(engine)?,
            summary: Summary::default(),
        })
    }

    /// Loads the newest checkpoint that is not damaged, if there is any. It must agree with all of `terms`.
    pub fn load(series: &Series, engine: &engine::Settings, terms: &Terms) -> Result<Option<Self>, Error> {
        let mut damage = None;
        for number in series.numbers()?.into_iter().rev() {
            let path = series.path(number);
            let read = |reader: Reader| reader.version.reading(|| Self::read(reader, &path, engine, terms));
            match Reader::open(&path, Kind::Checkpoint).map_err(Error::from).and_then(read) {
                Err(Error::Store(error @ store::Error::Damaged { .. })) => {
                    tracing::warn!("{error}; trying the checkpoint before it");
                    damage = Some(error);
                }
                state => return state.map(Some),
            }
        }
        damage.map_or(Ok(None), |error| Err(error.into()))
    }

    fn read(mut reader: Reader, path: &Path, engine: &engine::Settings, terms: &Terms) -> Result<Self, Error> {
        let damaged = |damage: Damage| damage.at(path);
        let header: Header = store::decode(&reader.frame()?).map_err(damaged)?;
        for (option, now) in terms {
            let then = header.terms.get(option).cloned().unwrap_or_default();
            if then != *now {
                return Err(Error::OtherTerms { path: path.into(), option: option.clone(), then, now: now.clone() });
            }
        }
        let (mut loading, mut scorer) = (Loading::new(engine), Scorer::new(engine)?);
        while let slice @ [_, ..] = &reader.frame()?[..] {
            loading.load_slice(slice).map_err(damaged)?;
        }
        let intake = store::decode(&reader.frame()?).map_err(damaged)?;
        let rest = reader.frame()?;
        scorer.load(&reader.frame()?).map_err(damaged)?;
        let summary = store::decode(&reader.frame()?).map_err(damaged)?;
        Ok(Self { header, intake, tracker: loading.finish(&rest).map_err(damaged)?, scorer, summary })
    }

    /// Takes away the drafts that a crash left, and puts aside any checkpoint that [`Self::load`] passed over.
    pub fn tidy(&self, series: &Series) -> Result<(), store::Error> {
        for path in series
            .numbers()?
            .into_iter()
            .filter(|&number| number > self.summary.deliveries)
            .map(|number| series.path(number))
        {
            fs::rename(&path, path.with_extension("damaged")).map_err(at(&path))?;
        }
        for path in fs::read_dir(&series.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|end| end == "tmp") {
                fs::remove_file(&path).map_err(at(&path))?;
            }
        }
        Ok(())
    }

    /// Makes a checkpoint, and waits for it.
    pub fn save(&mut self, series: &Series) -> Result<(), Error> {
        let mut draft = Draft::begin(series, &self.header)?;
        draft.add_tracker(&mut self.tracker, store::encode(&self.intake));
        draft.add(self.scorer.save());
        draft.seal(&self.summary).wait()
    }

    /// Gives the scorer the last events before the row `end`. `events/` has them, so no checkpoint does.
    pub fn recall_events(&mut self, archive: &Archive, end: u64, forgotten: &Forgotten) -> Result<(), Error> {
        let rows = end.saturating_sub(RECENT_EVENTS as u64)..end;
        Ok(archive.events(rows, |events| self.scorer.remember(&forgotten.without(events)))?)
    }

    /// Runs the journal's ticks again to rebuild the engine, and hands `writing` the results that they gave at the time.
    pub fn redo(&mut self, journal: &Series, writing: &mut Writing) -> Result<(), Error> {
        let mut version = 0;
        journal::read(journal, self.summary.deliveries, |frame| {
            let Entry { causes: Causes { model, rulings, progress }, mut results, rejections } =
                store::decode(frame).map_err(|damage| damage.at(&journal.folder))?;
            model.iter().try_for_each(|model| self.tracker.adopt_saved(model))?;
            if !rulings.is_empty() {
                self.tracker.rule(&rulings, &mut Batch::default());
                writing.summary.rulings += rulings.len();
            }
            let mut events = Events::default();
            for tick in progress.map(|progress| self.intake.redo(progress)).unwrap_or_default() {
                self.tracker.redo(&tick);
                events.append(&tick.events);
            }
            writing.summary.events += events.len();
            results.push(Results::of_events(events));
            for results in &results {
                self.scorer.recall(results);
                version = results.scores.support_version.last().map_or(version, |&last| last);
            }
            writing.redo(results, &rejections)
        })?;
        self.tracker.pass_version(version);
        writing.summary.stats = self.tracker.stats();
        writing.catch_up()
    }
}
