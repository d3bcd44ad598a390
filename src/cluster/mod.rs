//! The processes of a cluster, and the rounds in which they exchange what each has worked out.
//!
//! Every process runs the same code in the same order, so each round is met by the same round of all the others.

mod connect;
mod dataflow;
mod errands;
mod link;
mod share;

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::channel;

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::connect::{Error, Membership};
use self::dataflow::{Dataflow, Order};
pub use self::errands::{Answer, Duty};
pub use self::link::Loss;
pub use self::share::{Owned, RUN, Share};
use crate::store::{self, Version};

/// This process among the others. By default it is alone, and a round costs nothing.
#[derive(Clone, Default)]
pub struct Peers {
    /// The nodes that it owns.
    pub share: Share,
    dataflow: Option<Arc<Dataflow>>,
}

impl Peers {
    /// Waits for all the processes, and fails if any differs from this one.
    ///
    /// No round can end without all of them, so from then on the loss of one is given to `on_loss`, which ends this one.
    pub fn join(membership: &Membership, on_loss: fn(Loss) -> !) -> Result<Self, Error> {
        let share = Share::new(membership.process, membership.addresses.len());
        if share.is_all() {
            return Ok(Self::default());
        }
        let dataflow = Dataflow::start(membership.connect()?, membership, on_loss)?;
        Ok(Self { share, dataflow: Some(dataflow.into()) })
    }

    /// Whether there are no others.
    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.share.is_all()
    }

    /// Whether this is process 0, which gives the orders.
    pub fn is_first(&self) -> bool {
        self.share.process() == 0
    }

    /// Sends each process what `message` makes for it, and gives what each has made for this one, in their order.
    pub fn exchange(&self, message: impl FnMut(usize) -> Vec<u8>) -> Vec<Vec<u8>> {
        let messages = (0..self.share.processes()).map(message).collect();
        match &self.dataflow {
            Some(dataflow) => dataflow.round(messages),
            None => messages,
        }
    }

    /// The `own` value of every process.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Vec<T> {
        if self.is_alone() {
            return vec![own];
        }
        let bytes = store::encode(&own);
        self.exchange(|_| bytes.clone()).iter().map(|bytes| decoded(bytes)).collect()
    }

    /// The same for numbers, which need no encoding.
    pub fn gather_numbers<T: Pod>(&self, own: &[T]) -> Vec<Vec<T>> {
        let all = self.exchange(|_| bytemuck::cast_slice(own).to_vec());
        all.iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect()
    }

    /// The `own` bytes of every other process, for the first alone.
    pub fn report(&self, own: impl FnOnce() -> Vec<u8>) -> Vec<Vec<u8>> {
        let mut own = (!self.is_first()).then(own);
        let all = self.exchange(|process| own.take_if(|_| process == 0).unwrap_or_default());
        all.into_iter().skip(1).filter(|_| self.is_first()).collect()
    }

    /// `width` numbers for each of `nodes`, which all processes list alike. `read` gives those of this one's own.
    pub fn collect<T: Pod>(&self, nodes: &[u32], width: usize, read: impl FnOnce(&[u32]) -> Vec<T>) -> Vec<T> {
        if self.is_alone() {
            return read(nodes);
        }
        let parts = self.gather_numbers(&read(&self.share.among(nodes)));
        let mut parts: Vec<_> = parts.iter().map(|part| part.chunks_exact(width)).collect();
        let mut all = Vec::with_capacity(nodes.len() * width);
        for &node in nodes {
            all.extend_from_slice(parts[self.share.owner(node)].next().expect("each process has read its own"));
        }
        all
    }

    /// Gives another process an errand. Only the first does this, from any thread.
    pub fn ask(&self, process: usize, duty: Duty, errand: Vec<u8>) -> Answer {
        let (asker, answer) = channel();
        self.dataflow.as_ref().expect("there is another process").order(Order::Ask(process, duty, errand, asker));
        Answer(answer)
    }

    /// Waits for an errand, and answers it with what `work` makes. Says whether one came before the processes parted.
    pub fn answer(&self, duty: Duty, work: impl FnOnce(Vec<u8>) -> Vec<u8>) -> bool {
        let Some(dataflow) = &self.dataflow else { return false };
        dataflow.errand(duty).map(|errand| dataflow.order(Order::Answer(duty, work(errand)))).is_some()
    }

    /// The bytes that this process has sent to the others.
    pub fn bytes_sent(&self) -> u64 {
        self.dataflow.as_ref().map_or(0, |dataflow| dataflow.bytes_sent())
    }

    /// Parts from the others, each of which must do the same.
    pub fn leave(&self) {
        self.dataflow.iter().for_each(|dataflow| dataflow.close());
    }
}

/// A value that another process has encoded.
pub fn decoded<T: DeserializeOwned>(bytes: &[u8]) -> T {
    Version::LATEST.reading(|| store::decode(bytes)).expect("all processes are of one version")
}

/// The numbers in a part of a message, which may start at any byte.
#[inline(always)]
pub fn unaligned<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.share.fmt(f)
    }
}

impl PartialEq for Peers {
    fn eq(&self, other: &Self) -> bool {
        self.share == other.share
    }
}

/// Runs `work` on each process of a cluster of `count` threads, and gives what it returned on the first.
#[cfg(test)]
pub(crate) fn on_threads<T: Send>(count: usize, work: impl Fn(Peers) -> T + Sync) -> T {
    let bind = |_| std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ports: Vec<_> = (0..count).map(bind).collect();
    let addresses: Vec<_> = ports.into_iter().map(|port| port.local_addr().unwrap().to_string()).collect();
    let run = |process| {
        let patience = std::time::Duration::from_secs(60);
        let membership = Membership { addresses: addresses.clone(), process, terms: Default::default(), patience };
        let peers = Peers::join(&membership, |loss| panic!("{loss}")).unwrap();
        // A pool's threads wait for rounds, so no two processes may share one.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pool.install(|| work(peers.clone()))));
        // The others would wait for ever. `--nocapture` shows the panic.
        let outcome = outcome.unwrap_or_else(|_| std::process::abort());
        peers.leave();
        outcome
    };
    std::thread::scope(|scope| {
        (1..count).for_each(|process| drop(scope.spawn(move || run(process))));
        run(0)
    })
}
