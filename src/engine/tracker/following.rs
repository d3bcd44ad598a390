//! Keeping a cluster's trackers in step: the first tells the others each thing that it is asked to do.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::{Loading, Tracker};
use crate::cluster::Peers;
use crate::engine::{Batch, Ruling, Settings};
use crate::event::Tick;
use crate::forgotten::Forgotten;
use crate::store::{self, Version};

/// A call to a [`Tracker`] or a [`Loading`].
#[derive(Serialize, Deserialize)]
pub(super) enum Command<'a> {
    Advance(Cow<'a, Tick>),
    Rule(Cow<'a, [Ruling]>),
    Redo(Cow<'a, Tick>),
    Apply(Cow<'a, Tick>),
    ForgetLabels,
    /// The list of forgotten parties, as its file has it.
    Erase(String),
    PassVersion(u64),
    NextSlice,
    EndSnapshot,
    Finish,
    LoadSlice(Version, #[serde(with = "serde_bytes")] &'a [u8]),
    EndLoading(Version, #[serde(with = "serde_bytes")] &'a [u8]),
}

/// Which tracker a command is to, with those of its settings that come from the input or from a stored run.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Addressee {
    number: u64,
    is_reversible: bool,
    scores_transactions: bool,
    tolerance: f64,
    seed: u64,
}

pub(super) fn next_number() -> u64 {
    static MADE: AtomicU64 = AtomicU64::new(0);
    MADE.fetch_add(1, Ordering::Relaxed)
}

/// Gives what the first process says, which is nothing when it parts from the others.
fn announcement(peers: &Peers, bytes: &[u8]) -> Vec<u8> {
    peers.exchange(|process| if process > 0 { bytes.to_vec() } else { Vec::new() }).swap_remove(0)
}

impl Tracker {
    /// Has any followers make the call that this one is about to carry out.
    pub(super) fn command<'a>(&self, command: impl FnOnce() -> Command<'a>) {
        let Settings { ref peers, is_reversible, scores_transactions, tolerance, seed, .. } = self.settings;
        if peers.is_first() && !peers.is_alone() {
            let to = Addressee { number: self.number, is_reversible, scores_transactions, tolerance, seed };
            announcement(peers, &store::encode(&(to, command())));
        }
    }

    /// Lets the followers go. The first process calls this once it has no more use for any tracker.
    pub fn dismiss(peers: &Peers) {
        announcement(peers, &[]);
    }

    /// Does this process's part of all that the first one's trackers do, until it is dismissed.
    ///
    /// The first may have several in turn, as when a checkpoint proves to be damaged. A follower keeps only the latest.
    pub fn follow(settings: &Settings) {
        let (mut addressee, mut loading, mut tracker) = (None, None, None);
        while let bytes @ [_, ..] = &announcement(&settings.peers, &[])[..] {
            let (to, command): (Addressee, Command<'_>) = store::decode(bytes).expect("all are of one version");
            let Addressee { is_reversible, scores_transactions, tolerance, seed, .. } = to;
            let settings = || Settings { is_reversible, scores_transactions, tolerance, seed, ..settings.clone() };
            if addressee.replace(to) != Some(to) {
                (loading, tracker) = (None, None);
            }
            // Any damage is met by the first process too, which reports it.
            match command {
                Command::LoadSlice(version, slice) => {
                    drop(
                        version.reading(|| loading.get_or_insert_with(|| Loading::new(&settings())).load_slice(slice)),
                    );
                }
                Command::EndLoading(version, rest) => {
                    let loading = loading.take().unwrap_or_else(|| Loading::new(&settings()));
                    tracker = version.reading(|| loading.finish(rest)).ok();
                }
                command => tracker.get_or_insert_with(|| Self::new(&settings())).obey(command),
            }
        }
    }

    fn obey(&mut self, command: Command<'_>) {
        match command {
            Command::Advance(tick) => self.advance(&tick, &mut Batch::default()),
            Command::Rule(rulings) => self.rule(&rulings, &mut Batch::default()),
            Command::Redo(tick) => self.redo(&tick),
            Command::Apply(tick) => self.apply(&tick),
            Command::ForgetLabels => self.forget_labels(),
            Command::Erase(list) => {
                self.erase(&Forgotten::parse(list.as_bytes()).expect("the first process has read it"))
            }
            Command::PassVersion(version) => self.pass_version(version),
            Command::NextSlice => drop(self.next_slice()),
            Command::EndSnapshot => drop(self.end_snapshot(drop)),
            Command::Finish => self.finish().for_each(drop),
            Command::LoadSlice(..) | Command::EndLoading(..) => unreachable!("those are for a tracker that is loading"),
        }
    }
}
