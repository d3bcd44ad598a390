//! Real graphs and logs, from the folder that `EDGEPRINT_DATA` names. Run with `--nocapture` to see the figures.

mod accuracy;
mod cluster;
mod exactness;
mod published;
mod ranks;

use std::path::PathBuf;
use std::{env, fs};

use edgeprint::event::{Event, Events, HOUR};
use edgeprint::source::{self, Input};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

pub fn path(name: &str) -> PathBuf {
    PathBuf::from(env::var("EDGEPRINT_DATA").unwrap()).join(name)
}

/// The data sets of one kind, in order.
fn sets(kind: &str) -> Vec<PathBuf> {
    let mut sets: Vec<_> = fs::read_dir(path(kind)).unwrap().map(|entry| entry.unwrap().path()).collect();
    sets.sort();
    sets
}

/// A graph's edges in a random order, `ticks` hours long.
fn shuffled(graph: &std::path::Path, ticks: usize) -> Events {
    let input = Input::read(&[graph.join("edges.parquet")], None, None, &source::Settings::default()).unwrap();
    let all = input.log.into_sorted_blocks(usize::MAX).next().unwrap();
    let mut order: Vec<_> = all.iter().collect();
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
    let mut events = Events::default();
    for (index, event) in order.into_iter().enumerate() {
        events.push(Event { time: (1 + index * ticks / all.len()) as i64 * HOUR, ..event });
    }
    events
}
