//! The last stage. A service's results go to the journal, then to Kafka, then to Parquet; a replay's only to Parquet.

use std::mem;
use std::time::{Duration, Instant};

use super::checkpoint::Sealed;
use super::journal::{Entry, Journal};
use super::stage::Stage;
use super::tracking::{News, Parcel};
use super::{Error, Summary, Watcher, metrics};
use crate::engine::Results;
use crate::event::Time;
use crate::rejection::Rejection;
use crate::sink::{Outbox, Outputs, Tables, Transactions, tables};
use crate::source::OffsetReceipt;
use crate::store::crash_point;
use crate::time;

/// While there is a backlog, deliveries share a commit until they have this many bytes of rows.
const COMMIT_BYTES: usize = 24 << 20;
/// How often parts are checked against their retention.
const EXPIRY_EVERY: Duration = Duration::from_secs(60);

/// Where a service's results go before Parquet.
pub struct Durable {
    pub journal: Journal,
    pub transactions: Transactions,
}

pub struct Writing {
    outputs: Outputs,
    durable: Option<Durable>,
    /// Takes Kafka's place while a journal is folded with no broker.
    pub outbox: Option<Outbox>,
    pub summary: Summary,
    watcher: Watcher,
    /// The results of the delivery that has not ended yet.
    open: Vec<Results>,
    /// Rows that wait for the next commit, and when the earliest of their events was sent.
    pending: Vec<Tables>,
    pending_bytes: usize,
    earliest_sent: Option<Time>,
    /// The offsets that the next commit covers.
    receipt: Option<OffsetReceipt>,
    checkpoint: Option<Sealed>,
    next_expiry: Instant,
    /// After a failure, nothing more may be written.
    is_sound: bool,
}

impl Writing {
    pub fn new(outputs: Outputs, durable: Option<Durable>, summary: Summary, watcher: Watcher) -> Self {
        let (open, pending, next_expiry) = (Vec::new(), Vec::new(), Instant::now());
        Self {
            outputs,
            durable,
            outbox: None,
            summary,
            watcher,
            open,
            pending,
            pending_bytes: 0,
            earliest_sent: None,
            receipt: None,
            checkpoint: None,
            next_expiry,
            is_sound: true,
        }
    }

    /// Takes a delivery that is in the journal already. Whatever of it is out is not sent or written again.
    pub fn redo(&mut self, results: Vec<Results>, rejections: &[Rejection]) -> Result<(), Error> {
        results.into_iter().for_each(|results| self.queue(results, &[]));
        for rejections in rejections.chunks(1 << 10) {
            self.queue(Results::default(), rejections);
        }
        self.summary.deliveries += 1;
        if self.pending_bytes >= COMMIT_BYTES { self.commit() } else { Ok(()) }
    }

    /// Ends a run of [`Self::redo`].
    pub fn catch_up(&mut self) -> Result<(), Error> {
        self.commit()?;
        Ok(self.outputs.check_level()?)
    }

    /// Ends the run unfinished, with every row on disk.
    pub fn put_aside(mut self) -> Result<Summary, Error> {
        self.outputs.settle()?;
        Box::new(self).close(false)
    }

    fn queue(&mut self, results: Results, rejections: &[Rejection]) {
        self.summary.count(&results, rejections);
        let rows = tables::all(results, rejections);
        self.pending_bytes += rows.iter().map(|rows| rows.get_array_memory_size()).sum::<usize>();
        self.pending.push(Tables { delivery: self.summary.deliveries + 1, rows });
    }

    fn end_delivery(&mut self, news: News) -> Result<(), Error> {
        let News { events, rejections, mut causes, waiting, stats } = news;
        (self.summary.events, self.summary.waiting, self.summary.stats) =
            (self.summary.events + events, waiting, stats);
        if !causes.is_news() {
            return Ok(());
        }
        self.summary.rulings += causes.rulings.len();
        if let Some(progress) = &mut causes.progress {
            self.earliest_sent = self.earliest_sent.or(progress.earliest_sent);
            self.receipt = progress.receipt.take();
        }
        let entry = Entry { causes, results: mem::take(&mut self.open), rejections };
        if let Some(durable) = &mut self.durable {
            durable.journal.append(self.summary.deliveries, &entry)?;
        }
        self.redo(entry.results, &entry.rejections)
    }

    fn commit(&mut self) -> Result<(), Error> {
        if let Some(Durable { journal, transactions }) = self.durable.as_mut().filter(|_| !self.pending.is_empty()) {
            crash_point("appended");
            journal.sync()?;
            crash_point("journalled");
            transactions.commit(&self.pending)?;
            if let Some(sent) = self.earliest_sent.take() {
                metrics::record_commit_latency(time::now() - sent);
            }
        }
        if let Some(receipt) = self.receipt.take() {
            receipt.acknowledge();
        }
        self.outbox.iter().try_for_each(|outbox| outbox.put(&self.pending))?;
        self.pending.drain(..).try_for_each(|tables| self.outputs.write(&tables.rows))?;
        self.pending_bytes = 0;
        self.outputs.roll()?;
        self.checkpoint.take_if(|checkpoint| checkpoint.is_done()).map_or(Ok(()), Sealed::wait)?;
        if Instant::now() >= self.next_expiry {
            self.next_expiry = Instant::now() + EXPIRY_EVERY;
            self.outputs.expire()?;
        }
        metrics::publish(&self.summary);
        (self.watcher)(&self.summary);
        Ok(())
    }

    fn take(&mut self, parcel: Parcel<Results>) -> Result<(), Error> {
        match parcel {
            Parcel::Ticks(results) if self.durable.is_some() => self.open.push(*results),
            Parcel::Ticks(results) => {
                self.queue(*results, &[]);
                self.commit()?;
            }
            Parcel::Delivered(news) => self.end_delivery(*news)?,
            Parcel::Checkpoint(draft) => {
                self.commit()?;
                self.outputs.settle()?;
                self.durable
                    .iter_mut()
                    .try_for_each(|durable| durable.journal.sync().map(|()| durable.journal.turn()))?;
                self.checkpoint.take().map_or(Ok(()), Sealed::wait)?;
                self.checkpoint = Some(draft.seal(&self.summary));
            }
            Parcel::Final(results) => {
                self.summary.rank(&results.scores);
                self.outputs.write_final(results.scores)?;
            }
        }
        Ok(())
    }
}

impl Stage<Parcel<Results>> for Writing {
    fn accept(&mut self, parcel: Parcel<Results>) -> Result<(), Error> {
        self.take(parcel).inspect_err(|_| self.is_sound = false)
    }

    fn rest(&mut self) -> Result<(), Error> {
        self.commit().inspect_err(|_| self.is_sound = false)
    }

    fn close(mut self: Box<Self>, finished: bool) -> Result<Summary, Error> {
        let committed = if self.is_sound { self.commit() } else { Ok(()) };
        let saved = committed.and(self.checkpoint.take().map_or(Ok(()), Sealed::wait));
        let Self { outputs, summary, .. } = *self;
        let closed = outputs.close(finished && saved.is_ok(), summary.to_json());
        saved.and(closed.map_err(Error::from)).map(|()| summary)
    }
}
