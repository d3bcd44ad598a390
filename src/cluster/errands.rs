//! Errands: work that the first process hands to one other, which answers it. They pass beside the rounds.

use std::collections::VecDeque;
use std::mem;
use std::sync::mpsc::{Receiver, Sender};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use timely::Bincode;
use timely::communication::{Pull, Push};
use timely::worker::Worker;

/// What an errand is for. A process takes those of one duty in turn, and neither duty waits for the other.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Duty {
    /// Reads its share of the input.
    Reading,
    /// Encodes results.
    Writing,
}

/// One thing for each duty.
pub(super) type ByDuty<T> = [T; 2];

/// The answer to an errand, which may still be on its way. It need not be waited for.
pub struct Answer(pub(super) Receiver<Vec<u8>>);

impl Answer {
    /// Its bytes, once they have come.
    pub fn wait(self) -> Vec<u8> {
        self.0.recv().expect("the worker lives until it is closed")
    }
}

/// A piece of an errand or an answer: its duty, the process that it is from, the size of the whole, and its bytes.
type Note = Bincode<(Duty, usize, usize, ByteBuf)>;

/// Timely's buffers for a link grow to fit its largest message, and never shrink.
const NOTE_BYTES: usize = 128 << 10;

/// What is awaited from one process for one duty.
#[derive(Clone, Default)]
struct Awaited {
    /// Those who have asked, in the order in which they will be answered.
    askers: VecDeque<Sender<Vec<u8>>>,
    begun: Vec<u8>,
}

/// A worker's end of the timely channel that carries them. Nothing waits for all of them, so they have no timestamps.
pub(super) struct Courier {
    own: usize,
    outgoing: Vec<Box<dyn Push<Note>>>,
    incoming: Box<dyn Pull<Note>>,
    /// Where errands go.
    duties: ByDuty<Sender<Vec<u8>>>,
    /// By process.
    awaited: Vec<ByDuty<Awaited>>,
}

impl Courier {
    pub fn new(worker: &Worker, duties: ByDuty<Sender<Vec<u8>>>) -> Self {
        // The address is that of no dataflow, so a note only wakes the worker.
        let (outgoing, incoming) = worker.allocate(worker.new_identifier(), [usize::MAX].into());
        Self { own: worker.index(), outgoing, incoming, duties, awaited: vec![Default::default(); worker.peers()] }
    }

    /// Sends an errand, whose answer will go to `asker`.
    pub fn ask(&mut self, process: usize, duty: Duty, errand: &[u8], asker: Sender<Vec<u8>>) {
        self.awaited[process][duty as usize].askers.push_back(asker);
        self.send(process, duty, errand);
    }

    /// Sends some `bytes`, of which there is at least one.
    pub fn send(&mut self, process: usize, duty: Duty, bytes: &[u8]) {
        for piece in bytes.chunks(NOTE_BYTES) {
            self.outgoing[process].send((duty, self.own, bytes.len(), ByteBuf::from(piece)).into());
        }
    }

    /// Hands on what has come whole.
    pub fn deliver(&mut self) {
        while let Some(Bincode { payload: (duty, from, size, piece) }) = self.incoming.recv() {
            let Awaited { askers, begun } = &mut self.awaited[from][duty as usize];
            begun.reserve_exact(size - begun.len());
            begun.extend_from_slice(&piece);
            if begun.len() == size {
                drop(askers.pop_front().as_ref().unwrap_or(&self.duties[duty as usize]).send(mem::take(begun)));
            }
        }
    }
}
