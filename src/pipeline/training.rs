//! Training DECLARE beside a service, which goes on scoring with the model that it has.

use std::io;
use std::thread::{self, JoinHandle};

use super::Error;
use crate::engine::{self, Tracker};
use crate::score::declare::Declare;

/// The training that is under way, if any. A stop abandons it, and the next start begins it again.
#[derive(Default)]
pub struct Training(Option<JoinHandle<Result<Declare, engine::Error>>>);

impl Training {
    /// Starts training if that is due.
    pub fn begin(&mut self, tracker: &Tracker) -> Result<(), Error> {
        if self.0.is_none()
            && let Some(lesson) = tracker.lesson()
        {
            tracing::info!(nodes = tracker.stats().nodes, "training a model");
            // A pool of its own keeps its matrix products off the threads that score.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
            let pool = pool.map_err(|cause| Error::Thread(io::Error::other(cause)))?;
            let learn = move || pool.install(|| lesson.learn());
            self.0 = Some(thread::Builder::new().name("train".into()).spawn(learn).map_err(Error::Thread)?);
        }
        Ok(())
    }

    /// Puts a model that is ready in force from the next tick, and gives it as bytes for the journal.
    pub fn conclude(&mut self, tracker: &mut Tracker) -> Result<Option<Vec<u8>>, Error> {
        let Some(done) = self.0.take_if(|training| training.is_finished()) else { return Ok(None) };
        let model = done.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let bytes = model.save();
        tracker.adopt(model);
        tracing::info!(tick = tracker.stats().ticks, "changing to a new model");
        Ok(Some(bytes))
    }
}
