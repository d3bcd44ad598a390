//! The first stage: deliveries until the source ends or a reason to stop comes, with its state when that is wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Error, Request};
use crate::forgotten::Forgotten;
use crate::source::{Delivery, Source};
use crate::stop::Stop;
use crate::store;

/// A delivery, and the source's state after it if a checkpoint is to be made there.
pub struct Item {
    pub delivery: Delivery,
    pub intake: Option<Vec<u8>>,
}

pub struct Reading<S> {
    pub source: S,
    pub stop: Stop,
    pub memory_limit: Option<u64>,
    /// A service pauses for this. It also takes a stop by signal as the end of the input.
    pub request: Option<Request>,
    /// The parties that no rejection may name.
    pub forgotten: Arc<Forgotten>,
    /// Whether a checkpoint is wanted at the end of the input. One always is at an earlier stop.
    pub checkpoints_at_end: bool,
    /// Set by a checkpoint that is ready for the source's state.
    pub is_state_wanted: Arc<AtomicBool>,
}

impl<S: Source> Reading<S> {
    pub fn items(mut self) -> impl Iterator<Item = Result<Item, Error>> + Send {
        let (mut ending, mut waiting) = (None, 0);
        std::iter::from_fn(move || {
            if let Some(error) = &mut ending {
                return Option::take(error).map(Err);
            }
            let next = self
                .reason_to_stop()
                .map_or_else(|| self.source.next().map(|next| Ok(next?)), |reason| reason.map(Err));
            let (mut delivery, is_wanted) = match next {
                Some(Ok(delivery)) => (delivery, self.is_state_wanted.swap(false, Ordering::Relaxed)),
                // A source that has failed may be half-way through a delivery.
                Some(Err(error @ Error::Source(_))) => {
                    ending = Some(None);
                    return Some(Err(error));
                }
                last => {
                    let error = ending.insert(last.and_then(Result::err));
                    (
                        Delivery { waiting, drained: true, ..Delivery::default() },
                        error.is_some() || self.checkpoints_at_end,
                    )
                }
            };
            waiting = delivery.waiting;
            delivery.rejections.iter_mut().for_each(|rejection| self.forgotten.scrub(rejection));
            Some(Ok(Item { delivery, intake: is_wanted.then(|| store::encode(self.source.intake())) }))
        })
    }

    /// `Some` if reading should stop, with the error to end with, if any.
    fn reason_to_stop(&self) -> Option<Option<Error>> {
        let used = memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem as u64);
        metrics::gauge!("edgeprint_memory_bytes").set(used as f64);
        if let Some(limit) = self.memory_limit.filter(|&limit| used > limit) {
            return Some(Some(Error::MemoryLimit(bytesize::ByteSize(limit))));
        }
        if self.stop.is_requested() {
            return Some(self.request.is_none().then_some(Error::Interrupted));
        }
        self.request.as_ref().is_some_and(Request::is_pending).then_some(Some(Error::Paused))
    }
}
