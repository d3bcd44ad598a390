//! Starting a service, and starting it again in the same process after each erasure.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::journal::{self, Journal};
use super::recovery::State;
use super::stage::overlap;
use super::writing::{Durable, Writing};
use super::{Error, Pipeline, Request, Run, Summary, Watcher, checkpoint, metrics};
use crate::archive::Archive;
use crate::forgotten::Forgotten;
use crate::health::Concern;
use crate::parallel::lock;
use crate::sink::{Folder, Outbox, TableName, Topics, Transactions, Upkeep, write_whole};
use crate::source::{Intake, Live, LiveSettings};
use crate::store::{Kind, Series};
use crate::verdicts::Verdicts;

/// Parcels that may wait while a commit is under way.
const COMMIT_QUEUE: usize = 96;

/// Where a service's results go, and how it first starts.
pub struct Service<'a> {
    /// The cluster, and the topics that are read.
    pub live: &'a LiveSettings,
    /// The topics for results.
    pub topics: Topics,
    /// Whether they may hold another run's results.
    pub overwrites: bool,
    /// How Parquet files are kept.
    pub upkeep: Upkeep,
    /// The folder of a replay to carry on from, if the service has no state of its own.
    pub history: Option<&'a Path>,
    /// People's verdicts, which become labels.
    pub verdicts: Arc<Verdicts>,
}

impl Pipeline {
    /// Scores what `source` brings, from where the folder's last run stopped, and sends each result out once.
    pub fn serve(
        mut self,
        mut source: Live,
        mut folder: Folder,
        service: Service<'_>,
        watcher: Watcher,
    ) -> Result<Summary, Error> {
        metrics::describe();
        let (request, watcher) = (Request::of(folder.path()), Arc::new(Mutex::new(watcher)));
        service.history.map_or(Ok(()), |history| inherit_list(history, folder.path()))?;
        request.meet(&folder, Some(&service.verdicts), &self.engine.peers)?;
        loop {
            self.source.forgotten = Forgotten::read(folder.path())?.into();
            let watcher = watcher.clone();
            match self.start(source, folder.clone(), &service, Box::new(move |summary| lock(&watcher)(summary))) {
                Err(Error::Paused) => tracing::info!("pausing for `edgeprint forget`"),
                outcome => return outcome,
            }
            service.live.brokers.health.report(Concern::Starting, Some("erasing forgotten parties".into()));
            request.meet(&folder, Some(&service.verdicts), &self.engine.peers)?;
            self.source = self.source.with_latest_rates();
            (source, folder) = (Live::connect(service.live, &self.source)?, folder.reread()?);
        }
    }

    /// Runs the service until it stops or pauses.
    fn start(&self, source: Live, folder: Folder, service: &Service<'_>, watcher: Watcher) -> Result<Summary, Error> {
        let Service { live: LiveSettings { brokers, .. }, ref topics, overwrites, history, .. } = *service;
        let [series, journal] =
            [Kind::Checkpoint, Kind::Journal].map(|kind| Series::new(&Folder::state(folder.path()), kind));
        let mut state = self.resume(&series, history)?;
        source.check_mappings(&state.intake)?;
        checkpoint::show_time(&series.path(state.summary.deliveries));
        let journalled = journal::read(&journal, state.summary.deliveries, |_| Ok::<_, Error>(()))?;
        let mut transactions = Transactions::begin(
            brokers,
            topics.clone(),
            &series.folder,
            &state.header.run,
            journalled,
            overwrites,
            self.stop.clone(),
        )?;
        Outbox(series.folder.clone()).send(&mut transactions)?;
        // The history's folder need not be kept, and then alerts cite only the service's own events.
        if let Some(Ok(history)) = history.filter(|_| state.intake.follows_a_replay()).map(Archive::open) {
            state.recall_events(&history, history[TableName::Events].count()?, &self.source.forgotten)?;
        }
        let request = Request::of(folder.path());
        let outputs = self.open(folder, Some(service), &mut state)?;
        let durable = Durable { journal: Journal::new(journal.clone()), transactions };
        let mut writing = Writing::new(outputs, Some(durable), state.summary.clone(), watcher);
        state.tracker.defer_training();
        state.redo(&journal, &mut writing)?;
        let unsaved = (journalled > state.summary.deliveries).then(|| writing.summary.events - state.summary.events);
        state.summary = writing.summary.clone();

        let intake = std::mem::replace(&mut state.intake, Intake::new(&self.source));
        let source = source.start(intake, self.source.forgotten.clone())?;
        brokers.health.report(Concern::Starting, None);
        let run = Run {
            state,
            series,
            unsaved,
            service: Some((service.verdicts.clone(), request)),
            checkpoints_at_end: true,
        };
        self.run(run, source, overlap("commit", Box::new(writing), COMMIT_QUEUE)?)
    }

    /// The state in the newest checkpoint. A first start makes one.
    fn resume(&self, series: &Series, history: Option<&Path>) -> Result<State, Error> {
        // The source checks `--columns` topic by topic, since a mistake can be corrected until the topic is mapped.
        let mut terms = self.all_terms();
        terms.remove("--columns");
        if let Some(state) = State::load(series, &self.engine, &terms)? {
            state.tidy(series)?;
            return Ok(state);
        }
        let mut state = history.map_or_else(|| self.fresh(), |history| self.warm(history))?;
        state.tidy(series)?;
        if self.source.forgotten.is_empty() {
            return state.save(series).map(|()| state);
        }
        let forgotten = match history.map(Archive::open) {
            Some(Ok(history)) => history.index_events(&self.source.forgotten)?,
            _ => Forgotten::clone(&self.source.forgotten),
        };
        state.save_without(&forgotten, series).and_then(|_| self.resume(series, history))
    }

    /// A new run that starts with the state in which a replay ended.
    fn warm(&self, history: &Path) -> Result<State, Error> {
        let series = Series::new(&Folder::state(history), Kind::Checkpoint);
        let replayed = State::load(&series, &self.engine, &self.engine_terms())?;
        let mut replayed =
            replayed.filter(|state| state.intake.ends_a_replay()).ok_or(Error::NoHistory(history.into()))?;
        replayed.scorer.forget_members();
        let State { header, summary, .. } = self.fresh()?;
        Ok(State { header, summary, ..replayed })
    }
}

/// Gives a new folder its history's list of forgotten parties, since the topic may hold their records too.
fn inherit_list(history: &Path, folder: &Path) -> Result<(), Error> {
    let is_new = !Forgotten::path(folder).exists()
        && Series::new(&Folder::state(folder), Kind::Checkpoint).numbers()?.is_empty();
    if is_new && Forgotten::path(history).exists() {
        write_whole(&Forgotten::path(folder), &Forgotten::read(history)?.to_json())?;
    }
    Ok(())
}
