//! Reading in a cluster: which process reads what, and what it must have in common with the first.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Settings};
use crate::cluster::{Answer, Duty, Peers, decoded};
use crate::forgotten::Forgotten;
use crate::store;

/// What another process has made of an errand, or in words why it has made nothing.
pub type Outcome<T> = Result<T, String>;

/// What decides how records are read, and is in no option that the processes agree on.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    /// The key itself is never sent.
    key_digest: String,
    forgotten: String,
}

impl Invitation {
    pub fn of(settings: &Settings) -> Self {
        Self { key_digest: settings.sharing.key_digest(), forgotten: settings.forgotten.to_json() }
    }

    /// The settings under which this process reads as the first does.
    pub fn accept(&self, own: &Settings) -> Outcome<Settings> {
        if own.sharing.key_digest() != self.key_digest {
            return Err("it lacks the key of shared things; give every process the same --shared-key".into());
        }
        let forgotten = Forgotten::parse(self.forgotten.as_bytes()).expect("the first process has read it");
        Ok(Settings { forgotten: Arc::new(forgotten), ..own.clone() })
    }
}

/// The processes that read besides the first, which takes the turns of any that cannot.
#[derive(Default)]
pub struct Readers {
    peers: Peers,
    pub others: Vec<usize>,
}

impl Readers {
    pub fn among(peers: &Peers) -> Self {
        Self { peers: peers.clone(), others: (1..peers.share.processes()).collect() }
    }

    /// Gives each an errand that begins its reading of `source`, and from then on leaves out any that refuses.
    pub fn invite(&mut self, source: &str, errand: &impl Serialize) {
        let answers: Vec<_> = self.others.iter().map(|&process| (process, self.send(process, errand))).collect();
        let accepted = |(process, answer)| {
            let refused = |error: &Error| tracing::warn!("{source}: process 0 also reads the share of {error}");
            outcome(process, answer).inspect_err(refused).ok().map(|()| process)
        };
        self.others = answers.into_iter().filter_map(accepted).collect();
    }

    /// The other process that reads the chunk or partition with this number, if any.
    pub fn other(&self, number: usize) -> Option<usize> {
        Some(turn(&self.peers, number)).filter(|process| self.others.contains(process))
    }

    pub fn ask<T: DeserializeOwned>(&self, process: usize, errand: &impl Serialize) -> Result<T, Error> {
        outcome(process, self.send(process, errand))
    }

    /// Gives several processes an `errand` at once, each made of its own `tasks`.
    pub fn ask_each<Task, Errand: Serialize, T: DeserializeOwned>(
        &self,
        tasks: BTreeMap<usize, Task>,
        errand: fn(Task) -> Errand,
    ) -> Result<Vec<T>, Error> {
        let send = |(process, task)| (process, self.send(process, &errand(task)));
        let answers: Vec<_> = tasks.into_iter().map(send).collect();
        answers.into_iter().map(|(process, answer)| outcome(process, answer)).collect()
    }

    fn send(&self, process: usize, errand: &impl Serialize) -> Answer {
        self.peers.ask(process, Duty::Reading, store::encode(errand))
    }
}

/// The process whose turn it is to read the chunk or partition with this number.
pub fn turn(peers: &Peers, number: usize) -> usize {
    number % peers.share.processes()
}

/// The answer to an errand of [`Readers`].
pub fn answer<T: Serialize>(outcome: Result<T, impl ToString>) -> Vec<u8> {
    store::encode(&outcome.map_err(|cause| cause.to_string()))
}

fn outcome<T: DeserializeOwned>(process: usize, answer: Answer) -> Result<T, Error> {
    decoded::<Outcome<T>>(&answer.wait()).map_err(|cause| Error::Elsewhere { process, cause })
}
