//! A step of the pipeline, and the means to run it beside the others.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::mpsc::{RecvError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle, Scope};
use std::time::{Duration, Instant};

use super::{Error, Summary};

/// How many items may wait before a stage. Enough to even out their costs, and few enough to bound memory and delay.
const QUEUE: usize = 4;

/// A waiting helper looks for work every few microseconds, and in between leaves its core to any sibling thread.
const PAUSES: usize = 50;
/// It gives up after this long with none.
const PATIENCE: Duration = Duration::from_millis(2);

/// A step that takes items in order, and owns the steps after it.
pub trait Stage<T>: Send {
    fn accept(&mut self, item: T) -> Result<(), Error>;

    /// Finishes whatever it has been holding back for company.
    fn rest(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Ends this stage and those after it. `finished` says whether the input was read to its end with no error.
    fn close(self: Box<Self>, finished: bool) -> Result<Summary, Error>;
}

/// Gives `stage` all of `items` and closes it, even after an error, so that what was done is kept.
pub fn feed<T>(
    mut stage: Box<dyn Stage<T>>,
    mut items: impl Iterator<Item = Result<T, Error>>,
) -> Result<Summary, Error> {
    let fed = items.try_for_each(|item| stage.accept(item?));
    close_after(stage, fed)
}

/// Closes a stage whose input ended as `fed` says.
pub fn close_after<T>(stage: Box<dyn Stage<T>>, fed: Result<(), Error>) -> Result<Summary, Error> {
    match (stage.close(fed.is_ok()), fed) {
        // The stage that gave up first knows why, and a stop that could not be completed is not a clean one.
        (Err(cause), Err(Error::Abandoned | Error::Interrupted | Error::Paused)) => Err(cause),
        (closed, fed) => fed.and(closed),
    }
}

/// Runs `main` here and `side` on another thread of the pool, whose threads help with `main` until that is done.
///
/// They do not sleep between the phases of `main`: on a virtual machine, waking them can take longer than one.
pub fn beside<A: Send, B: Send>(main: impl FnOnce() -> A + Send, side: impl FnOnce() -> B + Send) -> (A, B) {
    let (running, caller) = (Arc::new(()), rayon::current_thread_index());
    let is_running = Arc::downgrade(&running);
    rayon::spawn_broadcast(move |helper| {
        let mut last_work = Instant::now();
        // Its patience also frees a helper that took up this call while `main` was waiting for it.
        while Some(helper.index()) != caller && is_running.strong_count() > 0 && last_work.elapsed() < PATIENCE {
            if rayon::yield_now() == Some(rayon::Yield::Executed) {
                last_work = Instant::now();
            } else {
                (0..PAUSES).for_each(|_| std::hint::spin_loop());
                thread::yield_now();
            }
        }
    });
    let main = move || {
        // Dropped even by a panic.
        let _running = running;
        main()
    };
    let outcomes = rayon::join(main, side);
    // The call went to this thread too, which takes it up only when it has nothing else to do.
    rayon::yield_local();
    outcomes
}

/// The same items, made on a thread of their own behind a bounded queue, unless only one thread is wanted.
pub fn read_ahead<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    mut items: impl Iterator<Item = T> + Send + 'scope,
) -> Result<Box<dyn Iterator<Item = T> + Send + 'scope>, Error> {
    if rayon::current_num_threads() == 1 {
        return Ok(Box::new(items));
    }
    let (queue, made) = sync_channel(QUEUE);
    // A send fails only if the pipeline has stopped, and the pipeline knows why.
    let read = move || drop(items.try_for_each(|item| queue.send(item)));
    thread::Builder::new().name("read".into()).spawn_scoped(scope, read).map_err(Error::Thread)?;
    Ok(Box::new(made.into_iter()))
}

/// Puts `stage` on a thread of its own behind a queue of `length`.
///
/// It is told to [`Stage::rest`] whenever the queue is empty. It must not use a pool all of whose
/// threads may wait for it.
pub fn overlap<T: Send + 'static>(
    name: &str,
    mut stage: Box<dyn Stage<T>>,
    length: usize,
) -> Result<Box<dyn Stage<T>>, Error> {
    let (queue, items) = sync_channel(length);
    let work = move || {
        // The items end with whether the input was finished.
        let mut take = || loop {
            match items.try_recv().map(Ok).or_else(|_| stage.rest().map(|()| items.recv()))? {
                Ok(Continue(item)) => stage.accept(item)?,
                Ok(Break(finished)) => return Ok(finished),
                Err(RecvError) => return Ok(false),
            }
        };
        match take() {
            Ok(finished) => stage.close(finished),
            Err(error) => close_after(stage, Err(error)),
        }
    };
    let worker = thread::Builder::new().name(name.into()).spawn(work).map_err(Error::Thread)?;
    Ok(Box::new(Overlapped { queue, worker }))
}

struct Overlapped<T> {
    queue: SyncSender<ControlFlow<bool, T>>,
    worker: JoinHandle<Result<Summary, Error>>,
}

impl<T: Send> Stage<T> for Overlapped<T> {
    fn accept(&mut self, item: T) -> Result<(), Error> {
        self.queue.send(Continue(item)).map_err(|_| Error::Abandoned)
    }

    fn close(self: Box<Self>, finished: bool) -> Result<Summary, Error> {
        // A worker that has already failed cannot take this, and has its own error to give.
        drop(self.queue.send(Break(finished)));
        self.worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[test]
fn working_beside_leaves_no_job_behind() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        assert_eq!(beside(|| 1, || 2), (1, 2));
        assert_eq!(rayon::yield_local(), Some(rayon::Yield::Idle));
    });
}
