//! Which threads do what.
//!
//! On a small machine one pool does everything. On a large one, a thread that took up a long piece of scoring or writing
//! would hold up many others at the end of a phase of tracking, so each stage has a pool of its own. So it has in a
//! cluster, where scoring and writing then fill the time that tracking waits for other processes.

use std::io;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::stage::{Stage, overlap};
use super::tracking::{Parcel, Scoring};
use super::{Error, Summary};
use crate::engine::{Batch, Results, Scorer, Settings};
use crate::score::{Detector, Device};

/// Scoring is about one part in this many of the work, and so is writing.
const PARTS: usize = 8;
/// The parts that scoring takes with `refi` on a CPU.
const REFI_PARTS: usize = 3;
/// The batches that may wait before each of the two, which is enough to cover a refit.
const QUEUE: usize = 16;

/// The threads of each stage. With none to score or write, the stages share the global pool.
pub struct Crews {
    tracking: usize,
    scoring: usize,
    writing: usize,
}

fn pool(threads: usize) -> Result<ThreadPool, Error> {
    ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| Error::Thread(io::Error::other(error)))
}

impl Crews {
    /// Shares out so many `threads`.
    pub fn form(threads: usize, engine: &Settings) -> Self {
        let part = threads / PARTS;
        let [scoring, writing] = match engine.detector {
            // Its network runs in the tracker, and is nearly all the work.
            Detector::Declare => [0, 0],
            Detector::Refi if !matches!(engine.device.resolve(), Ok(Device::Cuda)) => [REFI_PARTS * part, part],
            Detector::Refi | Detector::Wide => [part, part],
        };
        let fewest = usize::from(!engine.peers.is_alone());
        Self { tracking: threads - scoring - writing, scoring: scoring.max(fewest), writing: writing.max(fewest) }
    }

    /// The stage that scores, with `writing` after it.
    pub fn scoring(
        &self,
        scorer: Scorer,
        writing: Box<dyn Stage<Parcel<Results>>>,
    ) -> Result<Box<dyn Stage<Parcel<Batch>>>, Error> {
        let scoring = Scoring { scorer, next: set_apart("write", self.writing, writing)? };
        set_apart("score", self.scoring, Box::new(scoring))
    }

    /// Runs `work` on the threads that are left.
    pub fn track(&self, work: impl FnOnce() -> Result<Summary, Error> + Send) -> Result<Summary, Error> {
        match self.scoring {
            0 => rayon::scope(|_| work()),
            _ => pool(self.tracking)?.install(work),
        }
    }
}

/// Two stages cannot share a pool: a thread of the second could take up work of the first, and so wait for itself.
fn set_apart<T: Send + 'static>(
    name: &str,
    threads: usize,
    stage: Box<dyn Stage<T>>,
) -> Result<Box<dyn Stage<T>>, Error> {
    match threads {
        0 => Ok(stage),
        _ => overlap(name, Box::new(Pooled { stage, pool: pool(threads)? }), QUEUE),
    }
}

/// A stage that shares out its work in a given pool.
struct Pooled<T> {
    stage: Box<dyn Stage<T>>,
    pool: ThreadPool,
}

impl<T: Send> Stage<T> for Pooled<T> {
    fn accept(&mut self, item: T) -> Result<(), Error> {
        self.pool.install(|| self.stage.accept(item))
    }

    fn close(self: Box<Self>, finished: bool) -> Result<Summary, Error> {
        self.stage.close(finished)
    }
}

#[test]
fn each_stage_gets_threads_by_its_share_of_the_work() {
    let form = |threads, detector| {
        let crews = Crews::form(threads, &Settings { detector, device: Device::Cpu, ..Settings::default() });
        [crews.tracking, crews.scoring, crews.writing]
    };
    assert_eq!(form(7, Detector::Refi), [7, 0, 0]);
    assert_eq!(form(16, Detector::Wide), [12, 2, 2]);
    assert_eq!(form(16, Detector::Refi), [8, 6, 2]);
    assert_eq!(form(16, Detector::Declare), [16, 0, 0]);
}
