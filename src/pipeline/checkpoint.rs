//! Making checkpoints while the engine runs.
//!
//! A checkpoint's frames are its [`Header`], the tracker's slices, an empty frame, and then the state of the source,
//! the tracker, the scorer and the totals.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Error, Summary};
use crate::engine::Tracker;
use crate::store::{self, Kind, Series, Writer, at, crash_point};

/// Slices that may wait for the disk. While there are more, copying pauses.
const QUEUED_SLICES: usize = 4;

/// The settings that give a run's state its meaning, by the names of their options.
pub type Terms = BTreeMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// Tells this run's results in Kafka from another's.
    pub run: String,
    pub terms: Terms,
}

enum Order {
    Frame(Vec<u8>),
    Name(u64),
}

/// A checkpoint that a thread of its own is writing. If it is dropped before it is sealed, nothing is left of it.
pub struct Draft {
    orders: mpsc::Sender<Order>,
    queued: Arc<AtomicUsize>,
    writer: JoinHandle<Result<(), store::Error>>,
}

impl Draft {
    pub fn begin(series: &Series, header: &Header) -> Result<Self, Error> {
        let ((orders, received), queued) = (mpsc::channel(), Arc::new(AtomicUsize::new(0)));
        let (series, unwritten) = (series.clone(), queued.clone());
        let write = move || write(&series, received, &unwritten);
        let writer = thread::Builder::new().name("checkpoint".into()).spawn(write).map_err(Error::Thread)?;
        let mut draft = Self { orders, queued, writer };
        draft.add(store::encode(header));
        Ok(draft)
    }

    pub fn add(&mut self, frame: Vec<u8>) {
        self.queued.fetch_add(1, Ordering::Relaxed);
        // If the writer has failed, sealing says why.
        drop(self.orders.send(Order::Frame(frame)));
    }

    fn has_room(&self) -> bool {
        self.queued.load(Ordering::Relaxed) < QUEUED_SLICES || self.writer.is_finished()
    }

    /// Adds all that is left of the tracker, as it stands, and the source's state at the same point.
    pub fn add_tracker(&mut self, tracker: &mut Tracker, intake: Vec<u8>) {
        let rest = tracker.end_snapshot(|slice| {
            while !self.has_room() {
                thread::sleep(Duration::from_millis(1));
            }
            self.add(slice);
        });
        [Vec::new(), intake, rest].into_iter().for_each(|frame| self.add(frame));
    }

    /// Adds the totals. Every result that they count must be out for good.
    pub fn seal(mut self, summary: &Summary) -> Sealed {
        self.add(store::encode(summary));
        drop(self.orders.send(Order::Name(summary.deliveries)));
        Sealed(self.writer)
    }
}

/// A checkpoint that has all its frames.
pub struct Sealed(JoinHandle<Result<(), store::Error>>);

impl Sealed {
    pub fn is_done(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits until it is on disk.
    pub fn wait(self) -> Result<(), Error> {
        Ok(self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    }
}

fn write(series: &Series, orders: mpsc::Receiver<Order>, unwritten: &AtomicUsize) -> Result<(), store::Error> {
    let folder = &series.folder;
    fs::create_dir_all(folder).map_err(at(folder))?;
    let unnamed = tempfile::Builder::new().suffix(".tmp").tempfile_in(folder).map_err(at(folder))?.into_temp_path();
    let mut writer = Writer::create(&unnamed, Kind::Checkpoint)?;
    for order in orders {
        match order {
            Order::Frame(frame) => {
                writer.append(&frame)?;
                // Little is then left for the end, which keeps the journal's own syncs short.
                if frame.len() > 1 << 20 {
                    writer.sync()?;
                }
                unwritten.fetch_sub(1, Ordering::Relaxed);
            }
            Order::Name(deliveries) => {
                writer.sync()?;
                crash_point("checkpoint-written");
                return name(series, unnamed, series.path(deliveries));
            }
        }
    }
    Ok(())
}

/// Names a finished checkpoint, and deletes what neither it nor the one before needs.
fn name(series: &Series, unnamed: tempfile::TempPath, path: PathBuf) -> Result<(), store::Error> {
    unnamed
        .persist(&path)
        .map_err(|failure| failure.error)
        .and_then(|()| store::sync(&series.folder))
        .map_err(at(&path))?;
    show_time(&path);
    crash_point("checkpoint-named");
    let fallback = series.numbers()?.into_iter().rev().nth(1).unwrap_or(0);
    series.delete_before(fallback)?;
    Series::new(&series.folder, Kind::Journal).delete_before(fallback)
}

/// Gives the metrics the time at which a checkpoint was made.
pub fn show_time(checkpoint: &Path) {
    let made = fs::metadata(checkpoint).and_then(|file| file.modified()).ok();
    let seconds = made.and_then(|made| made.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    metrics::gauge!("edgeprint_checkpoint_time_seconds").set(seconds.as_secs() as f64);
}

/// Decides when a checkpoint is due, and copies the tracker into it a slice at a time.
pub struct Checkpoints {
    pub series: Series,
    pub header: Header,
    pub every: Duration,
    /// The fewest events after which one is due anyway, which bounds the time that a restart takes.
    pub every_events: usize,
    pub is_state_wanted: Arc<AtomicBool>,
    pub last: Instant,
    /// The events since the last, or `None` if nothing at all has happened.
    pub unsaved: Option<usize>,
    pub draft: Option<Draft>,
    pub has_asked: bool,
}

impl Checkpoints {
    /// Follows a delivery, which had so many `events` or no news. Given the source's state, it ends a checkpoint.
    pub fn follow(
        &mut self,
        tracker: &mut Tracker,
        events: Option<usize>,
        intake: Option<Vec<u8>>,
    ) -> Result<Option<Draft>, Error> {
        self.unsaved = events.map(|events| events + self.unsaved.unwrap_or(0)).or(self.unsaved);
        let Some(unsaved) = self.unsaved else { return Ok(None) };
        // A larger graph takes longer to copy, and is copied less often.
        let is_due = self.last.elapsed() >= self.every || unsaved >= self.every_events.max(tracker.stats().nodes / 2);
        let mut draft = match self.draft.take() {
            Some(draft) => draft,
            None if is_due || intake.is_some() => Draft::begin(&self.series, &self.header)?,
            None => return Ok(None),
        };
        if let Some(intake) = intake {
            draft.add_tracker(tracker, intake);
            (self.last, self.unsaved, self.has_asked) = (Instant::now(), None, false);
            return Ok(Some(draft));
        }
        if draft.has_room() && !self.has_asked {
            tracker.next_slice().into_iter().for_each(|slice| draft.add(slice));
            self.has_asked = tracker.is_copied();
            self.is_state_wanted.store(self.has_asked, Ordering::Relaxed);
        }
        self.draft = Some(draft);
        Ok(None)
    }
}
