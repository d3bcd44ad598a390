//! A log's chunks, which the processes of a cluster decode in turn, each from the file as it finds it.

use std::path::PathBuf;
use std::{io, mem};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::across::{Invitation, Outcome, Readers, answer, turn};
use super::chunk::{Chunk, Tally};
use super::edges::{Decoded, read_chunk};
use super::origin::Origin;
use super::table::Table;
use super::{Error, Kind, Rates, Settings};
use crate::cluster::{Duty, decoded};

const CHANGED: &str = "the file changed while it was read";

#[derive(Serialize, Deserialize)]
enum Errand {
    Open {
        file: String,
        likeness: Option<Likeness>,
        invitation: Invitation,
    },
    /// Asks for the process's next chunk, which should have this size.
    Next(usize),
}

/// The stamp of a file, and the digest of any rates, by which records are rejected too.
type Likeness = (String, Option<String>);

fn likeness(origin: &Origin, settings: &Settings) -> Option<Likeness> {
    Some((origin.stamp().ok()?, settings.rates.as_ref().map(Rates::digest)))
}

/// A chunk, as the first process has it before its turn to be kept.
pub enum Turn {
    Own(Box<(Decoded, Tally)>),
    Other { process: usize, size: usize },
}

impl Readers {
    /// Has the others begin a file.
    pub fn open(&mut self, origin: &Origin, settings: &Settings) {
        if !self.others.is_empty() {
            let (file, likeness) = (origin.name.clone(), likeness(origin, settings));
            self.invite(&origin.name, &Errand::Open { file, likeness, invitation: Invitation::of(settings) });
        }
    }

    /// Decodes a chunk, unless another process does.
    pub fn begin(&self, chunk: &Chunk<'_>, settings: &Settings) -> Turn {
        match self.other(chunk.number) {
            Some(process) => Turn::Other { process, size: chunk.records.size() },
            None => Turn::Own(read_chunk(chunk, settings, &[]).into()),
        }
    }

    /// What has been made of a chunk. They must come in their order.
    pub fn end(&self, turn: Turn) -> Result<(Decoded, Tally), Error> {
        match turn {
            Turn::Own(read) => Ok(*read),
            Turn::Other { process, size } => self.ask(process, &Errand::Next(size)),
        }
    }
}

/// Decodes this process's chunks of `logs` for the first, until the processes part.
pub fn read_share(logs: &[PathBuf], settings: &Settings) {
    // Whatever this process took from a pipe, the first would lack.
    let lasting = logs.iter().filter(|&path| path != "-" && (path.is_file() || path.is_dir()));
    let found = lasting.flat_map(|path| Origin::all(&[path]).unwrap_or_default());
    let origins: HashMap<_, _> = found.map(|origin| (origin.name.clone(), origin)).collect();
    let (mut opened, mut failure, mut events) = (None, CHANGED.to_owned(), 0);
    while settings.peers.answer(Duty::Reading, |errand| match decoded(&errand) {
        Errand::Open { file, likeness, invitation } => {
            answer(open(origins.get(&file), likeness, &invitation, settings).map(|found| opened = Some(found)))
        }
        Errand::Next(_) => answer::<()>(Err(mem::replace(&mut failure, CHANGED.into()))),
    }) {
        match opened.take().map(|(table, settings)| read_turns(table, &settings)) {
            Some(Ok(tally)) => events += tally.accepted,
            Some(Err(error)) => failure = error.to_string(),
            None => {}
        }
    }
    tracing::info!(events, "read its share");
}

fn open<'a>(
    origin: Option<&'a Origin>,
    wanted: Option<Likeness>,
    invitation: &Invitation,
    settings: &Settings,
) -> Outcome<(Table<'a>, Settings)> {
    let (origin, settings) = (origin.ok_or("it has no such file")?, invitation.accept(settings)?);
    if wanted.is_none() || likeness(origin, &settings) != wanted {
        return Err("its file has another size or time of change, or it has other rates".into());
    }
    Ok((Table::open(origin, Kind::Edge, &settings).map_err(|error| error.to_string())?, settings))
}

fn read_turns(table: Table<'_>, settings: &Settings) -> Result<Tally, Error> {
    let (peers, origin) = (&settings.peers, table.origin);
    let decode = |chunk: &Chunk<'_>| {
        let is_own = turn(peers, chunk.number) == peers.share.process();
        is_own.then(|| (chunk.records.size(), read_chunk(chunk, settings, &[])))
    };
    // A chunk waits here until it is asked for, which holds this process to the pace of the first.
    let hand_over = |(size, read): (_, (Decoded, Tally))| {
        let (accepted, mut is_handed) = (read.1.accepted, false);
        peers.answer(Duty::Reading, |errand| {
            is_handed = matches!(decoded(&errand), Errand::Next(wanted) if wanted == size);
            answer(if is_handed { Ok(read) } else { Err(CHANGED) })
        });
        let handed = is_handed.then(|| Tally { accepted, ..Tally::default() });
        handed.ok_or_else(|| origin.failed(io::Error::other(CHANGED)))
    };
    table.read(decode, |own| own.map_or(Ok(Tally::default()), hand_over))
}
