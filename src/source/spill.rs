//! Sorted runs of events on disk, and their merging.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::held::Sorted;
use crate::event::{Event, Events, Time};
use crate::store;

/// Merging holds this many events of each run.
const PAGE_EVENTS: usize = 2048;

/// Events in order, each with its number among the log's records.
#[derive(Default, Serialize, Deserialize)]
struct Page {
    events: Events,
    numbers: Vec<usize>,
}

/// Runs in a file that has no name, and so goes with the process however that ends.
#[derive(Clone, Debug)]
pub struct Spill {
    file: Arc<Mutex<File>>,
    /// Where each page of each run lies.
    runs: Vec<Vec<Range<u64>>>,
}

impl Spill {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: Arc::new(Mutex::new(tempfile::tempfile()?)), runs: Vec::new() })
    }

    pub fn add_run(&mut self, mut sorted: Sorted) -> io::Result<()> {
        let (mut file, mut run) = (self.file.lock().expect("no user of the file has panicked"), Vec::new());
        loop {
            let mut page = Page::default();
            while page.numbers.len() < PAGE_EVENTS
                && let Some(number) = sorted.advance()
            {
                page.events.push(sorted.event());
                page.numbers.push(number);
            }
            if page.numbers.is_empty() {
                self.runs.push(run);
                return Ok(());
            }
            let (start, bytes) = (file.seek(SeekFrom::End(0))?, store::encode(&page));
            file.write_all(&bytes)?;
            run.push(start..start + bytes.len() as u64);
        }
    }

    pub fn merge(self) -> Merged {
        let cursor = |pages: Vec<_>| Cursor { pages: pages.into_iter(), page: Page::default(), index: 0 };
        let mut cursors: Vec<Cursor> = self.runs.into_iter().map(cursor).collect();
        let fronts = cursors.iter_mut().enumerate().filter_map(|(run, cursor)| cursor.front(run, &self.file)).collect();
        Merged { file: self.file, cursors, fronts, has_started: false }
    }
}

/// A run's next time and number, and the run.
type Front = Reverse<(Time, usize, usize)>;

struct Cursor {
    pages: std::vec::IntoIter<Range<u64>>,
    page: Page,
    index: usize,
}

impl Cursor {
    fn front(&mut self, run: usize, file: &Mutex<File>) -> Option<Front> {
        if self.index == self.page.numbers.len() {
            let page = read_page(file, self.pages.next()?).expect("the disk gives back the log that was sorted on it");
            (self.page, self.index) = (page, 0);
        }
        Some(Reverse((self.page.events.times()[self.index], self.page.numbers[self.index], run)))
    }
}

fn read_page(file: &Mutex<File>, place: Range<u64>) -> io::Result<Page> {
    let mut file = file.lock().expect("no user of the file has panicked");
    let mut bytes = vec![0; (place.end - place.start) as usize];
    file.seek(SeekFrom::Start(place.start))?;
    file.read_exact(&mut bytes)?;
    store::decode(&bytes).map_err(io::Error::other)
}

/// The events of all runs in order of time, then of number.
pub struct Merged {
    file: Arc<Mutex<File>>,
    cursors: Vec<Cursor>,
    /// Once started, its top is the event last handed out, which has to stay in memory until the next is asked for.
    fronts: BinaryHeap<Front>,
    has_started: bool,
}

impl Merged {
    /// Moves on to the next event, and gives its number.
    pub fn advance(&mut self) -> Option<usize> {
        if std::mem::replace(&mut self.has_started, true) {
            let mut top = self.fronts.peek_mut()?;
            let Reverse((_, _, run)) = *top;
            self.cursors[run].index += 1;
            match self.cursors[run].front(run, &self.file) {
                Some(front) => *top = front,
                None => drop(PeekMut::pop(top)),
            }
        }
        self.fronts.peek().map(|&Reverse((_, number, _))| number)
    }

    /// The event that has been moved on to.
    pub fn event(&self) -> Event<'_> {
        let &Reverse((_, _, run)) = self.fronts.peek().expect("there is an event");
        self.cursors[run].page.events.get(self.cursors[run].index)
    }
}
