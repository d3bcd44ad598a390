//! Mutated input gives a result or an error, and never a panic or a hang. `EDGEPRINT_TEST_FUZZ` sets the rounds.

use std::path::Path;
use std::{env, fs};

use edgeprint::event::{DAY, Event, Events};
use edgeprint::source::{self, Input};
use edgeprint::store::{Kind, Reader, Series};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::support::Sandbox;
use crate::support::traffic::{self, payments};

const SPLICES: [&str; 16] = [
    "\"",
    ",",
    "\n",
    "\r",
    "{",
    "[",
    "]",
    "\\u",
    "\0",
    "-",
    "e308",
    "9223372036854775807",
    "NaN",
    "null",
    ".",
    "-9999-01-01",
];

/// Copies of `sample`, each with a few bytes changed, cut, repeated or spliced in.
fn mutants(sample: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let rounds = env::var("EDGEPRINT_TEST_FUZZ").map_or(500, |rounds| rounds.parse().unwrap());
    (0..rounds).map(Xoshiro256PlusPlus::seed_from_u64).map(|mut rng| {
        let mut bytes = sample.to_vec();
        for _ in 0..rng.random_range(1..5) {
            let start = rng.random_range(0..=bytes.len());
            let end = bytes.len().min(start + rng.random_range(0..12));
            let (range, new) = match rng.random_range(0..4) {
                0 => (start..end, (start..end).map(|_| rng.random()).collect()),
                1 => (start..end, Vec::new()),
                2 => (start..start, bytes[start..end].to_vec()),
                _ => (start..start, SPLICES.choose(&mut rng).unwrap().as_bytes().to_vec()),
            };
            bytes.splice(range, new);
        }
        bytes
    })
}

#[test]
fn the_decoders_survive() {
    let (sandbox, log) = (Sandbox::new(), payments(12));
    let mut events = Events::default();
    (0..12).for_each(|time| events.push(Event { src: "a", dst: "b", id: "i", time, amount: 1.0, ..Event::default() }));
    edgeprint::sink::write_events(&sandbox.path("clean.parquet"), [events]).unwrap();
    let samples = [
        ("log.csv", (traffic::csv(&log) + "\"a,\"\"b\",c,2023-11-14T22:30:00+01:00,1e3\n").into_bytes()),
        ("log.txt", "# from to\nTitle\n1 2 14.11.2023 1.234,5\n\"a b\"\t3 15.11.2023 7\n".into()),
        ("log.gz", crate::saved::gzip(traffic::csv(&log).as_bytes())),
        ("log.jsonl", traffic::json_lines(&log).into_bytes()),
        ("log.parquet", fs::read(sandbox.path("clean.parquet")).unwrap()),
        ("side.csv", b"node,label,timestamp,features\na,1,1700000000,\"[1, 2.5]\"\nb,false,,\"[0,0]\"\n".to_vec()),
        (
            "side.jsonl",
            br#"{"node": "\u00e9", "label": true, "features": [1, 2e-3], "timestamp": "2024-01-31"}"#.to_vec(),
        ),
    ];
    let settings = source::Settings { window: Some(DAY), ..Default::default() };
    for (name, sample) in samples {
        let (path, mut read) = (sandbox.path(name), 0);
        for mutant in mutants(&sample) {
            fs::write(&path, mutant).unwrap();
            let input = match name.starts_with("side") {
                true => Input::read(&[], Some(&path), Some(&path), &settings),
                false => Input::read(std::slice::from_ref(&path), None, None, &settings),
            };
            read += input.map_or(0, |input| input.into_ticks(&settings).count());
        }
        assert!(read > 0, "no mutant of {name} got past the header");
    }
}

#[test]
fn the_reader_of_stored_files_lets_no_damage_through() {
    let sandbox = Sandbox::new();
    for (name, kind) in [("checkpoint", Kind::Checkpoint), ("journal", Kind::Journal)] {
        let series = Series::new(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-3"), kind);
        let sample = fs::read(series.path(series.numbers().unwrap()[0])).unwrap();
        let frames = |bytes: &[u8]| {
            sandbox.write(name, bytes);
            let mut reader = Reader::open(&sandbox.path(name), kind).ok();
            std::iter::from_fn(|| reader.as_mut()?.frame().ok()).collect::<Vec<_>>()
        };
        let whole = frames(&sample);
        assert!(!whole.is_empty() && mutants(&sample).all(|mutant| whole.starts_with(&frames(&mutant))));
    }
}
