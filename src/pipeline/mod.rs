//! The loop that joins a source, the engine and the sinks, and what lets it resume.
//!
//! Reading has a thread of its own, and so has a service's committing. The rest shares the other threads: while one
//! batch is tracked, those before it are scored and written.

mod checkpoint;
mod crews;
mod erasure;
mod folding;
mod forgetting;
#[cfg(test)]
mod formats;
mod journal;
mod metrics;
mod reading;
mod recovery;
mod service;
mod stage;
mod summary;
mod tracking;
mod training;
mod writing;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use bytesize::ByteSize;
pub use checkpoint::Terms;
pub use forgetting::Forgetting;
use serde_json::json;
pub use service::Service;
pub use summary::{Rejected, Summary, TopNode};

use self::checkpoint::Checkpoints;
use self::crews::Crews;
use self::erasure::Request;
use self::reading::Reading;
use self::recovery::State;
use self::stage::{Stage, feed, read_ahead};
use self::tracking::{Following, Parcel, Tracking};
use self::training::Training;
use self::writing::Writing;
use crate::archive::{self, Archive};
use crate::engine::{self, Results};
use crate::score::Detector;
use crate::score::refi::Weights;
use crate::sink::{self, Folder, Outputs};
use crate::source::{self, Input, Source};
use crate::stop::Stop;
use crate::store::{self, Kind, Series};
use crate::verdicts::{self, Verdicts};

/// A service makes a checkpoint after this many events, so that a restart has few to run again.
const CHECKPOINT_EVENTS: usize = 1_000_000;

/// What ends a run early.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Sink(#[from] sink::Error),
    #[error(transparent)]
    Archive(#[from] archive::Error),
    #[error(transparent)]
    Verdicts(#[from] verdicts::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(
        "{}: this state was built with {option} {then:?}, not {now:?}; go back to that, or start again with --overwrite",
        path.display()
    )]
    OtherTerms { path: PathBuf, option: String, then: String, now: String },
    #[error("{}: no finished replay left a checkpoint here; run it with --checkpoint", .0.display())]
    NoHistory(PathBuf),
    #[error("stopped by a signal before the end of the input; the same command resumes")]
    Interrupted,
    #[error("stopped at the memory limit of {0}; raise --memory-limit, and the same command resumes")]
    MemoryLimit(ByteSize),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// Passes between stages only. The caller gets the other stage's own error.
    #[error("another stage of the pipeline stopped")]
    Abandoned,
    /// Passes only to the loop that meets the request and starts the service again.
    #[error("paused for an erasure")]
    Paused,
}

/// Is shown the totals whenever results have been written.
pub type Watcher = Box<dyn FnMut(&Summary) + Send>;

/// How a replay or a service runs.
pub struct Pipeline {
    /// The engine's settings.
    pub engine: engine::Settings,
    /// The source's settings.
    pub source: source::Settings,
    /// What must not change when the run resumes, besides the engine's own terms.
    pub terms: Terms,
    /// The longest that news waits for a checkpoint.
    pub checkpoint_every: Duration,
    /// The resident bytes at which the run stops.
    pub memory_limit: Option<u64>,
    /// Asks the run to stop.
    pub stop: Stop,
}

impl Pipeline {
    /// Scores `input`, or the rest of it. With `leaves_checkpoint`, a service can carry on from its end.
    ///
    /// After an error the results so far are kept, but there is no `final.parquet`.
    pub fn replay(
        self,
        input: Input,
        folder: Folder,
        leaves_checkpoint: bool,
        watcher: Watcher,
    ) -> Result<Summary, Error> {
        let series = Series::new(&Folder::state(folder.path()), Kind::Checkpoint);
        Request::of(folder.path()).meet(&folder, Verdicts::if_any(folder.path())?.as_ref(), &self.engine.peers)?;
        let mut state = State::load(&series, &self.engine, &self.all_terms())?.map_or_else(|| self.fresh(), Ok)?;
        state.tidy(&series)?;
        let mut source = input.into_ticks(&self.source).deliveries(leaves_checkpoint);
        source.by_ref().take(state.summary.deliveries as usize).for_each(drop);
        let outputs = self.open(folder, None, &mut state)?;
        let writing = Writing::new(outputs, None, state.summary.clone(), watcher);
        let run = Run {
            state,
            series: series.clone(),
            unsaved: Some(0),
            service: None,
            checkpoints_at_end: leaves_checkpoint,
        };
        let summary = self.run(run, source, Box::new(writing))?;
        if !leaves_checkpoint {
            series.delete_before(u64::MAX)?;
            drop(fs::remove_dir(&series.folder));
        }
        Ok(summary)
    }

    /// Opens the tables where `state` left them, and records what this start runs with.
    fn open(&self, mut folder: Folder, service: Option<&Service<'_>>, state: &mut State) -> Result<Outputs, Error> {
        let mut start = json!({
            "edgeprint": env!("CARGO_PKG_VERSION"),
            "time": jiff::Timestamp::now(),
            "first_tick": state.tracker.stats().ticks,
            "settings": self.engine,
            "weights": (self.engine.detector == Detector::Refi).then(Weights::shipped_id),
            "terms": self.all_terms(),
        });
        if let Some(Service { topics, history, .. }) = service {
            start["outputs"] = topics.all().collect();
            start["history"] = history.map(|history| history.to_string_lossy()).into();
        }
        folder.note_start(start);
        folder.erase_from_starts(&self.source.forgotten);
        let upkeep = service.map(|service| service.upkeep);
        state.summary.settings = self.engine.clone();
        let archive = Archive::of(&folder);
        let outputs = Outputs::open(folder, upkeep, state.summary.table_rows(), self.engine.scores_transactions)?;
        let outputs = outputs.among(&self.engine.peers);
        state.recall_events(&archive, state.summary.events as u64, &self.source.forgotten).map(|()| outputs)
    }

    /// The settings that any state of the engine depends on.
    fn engine_terms(&self) -> Terms {
        self.engine.terms().chain([("--shared-key".into(), self.source.sharing.key_digest())]).collect()
    }

    fn all_terms(&self) -> Terms {
        self.engine_terms().into_iter().chain(self.terms.clone()).collect()
    }

    fn fresh(&self) -> Result<State, Error> {
        State::new(&self.engine, &self.source, &self.all_terms())
    }

    fn run(&self, run: Run, source: impl Source, writing: Box<dyn Stage<Parcel<Results>>>) -> Result<Summary, Error> {
        let Run { state: State { header, tracker, scorer, summary, .. }, series, unsaved, service, checkpoints_at_end } =
            run;
        let (verdicts, request) = service.unzip();
        let verdicts = verdicts.map(|verdicts| Following::new(verdicts, summary.rulings));
        let (started, is_state_wanted) = (Instant::now(), Arc::new(AtomicBool::new(false)));
        if summary.events > 0 {
            tracing::info!(events = summary.events, ticks = summary.stats.ticks, "resuming");
        }
        let checkpoints = Checkpoints {
            series,
            header,
            every: self.checkpoint_every,
            every_events: if request.is_some() { CHECKPOINT_EVENTS } else { usize::MAX },
            is_state_wanted: is_state_wanted.clone(),
            last: started,
            unsaved,
            draft: None,
            has_asked: false,
        };
        let crews = Crews::form(rayon::current_num_threads(), &self.engine);
        let next = crews.scoring(scorer, writing)?;
        let tracking = Box::new(Tracking {
            tracker,
            training: Training::default(),
            verdicts,
            checkpoints,
            ready: VecDeque::new(),
            next,
        });
        let (stop, memory_limit, forgotten) = (self.stop.clone(), self.memory_limit, self.source.forgotten.clone());
        let reading = Reading { source, stop, memory_limit, request, forgotten, checkpoints_at_end, is_state_wanted };
        let totals = thread::scope(|scope| {
            let items = read_ahead(scope, reading.items())?;
            crews.track(|| feed(tracking, items))
        })?;
        Ok(Summary { elapsed: started.elapsed(), resumed_events: summary.events, ..totals })
    }
}

/// A run that is ready to go on.
struct Run {
    state: State,
    series: Series,
    /// The events that no checkpoint has, or `None` if the newest has everything.
    unsaved: Option<usize>,
    /// What a service heeds besides its source.
    service: Option<(Arc<Verdicts>, Request)>,
    checkpoints_at_end: bool,
}
