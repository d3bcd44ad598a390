//! Nodes scored per second by the ReFi-GAD kernel, against 50 normal and 50 anomalous support nodes.
//!
//! `RAYON_NUM_THREADS=1 cargo bench --bench scorer` gives the rate of one core.

use std::time::{Duration, Instant};

use edgeprint::score::Error;
use edgeprint::score::refi::{Precision, Ranks, Refi, Weights};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Calls per second, in the best of three rounds.
fn rate(mut call: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
    let mut best = 0.0;
    for _ in 0..3 {
        let (start, mut calls) = (Instant::now(), 0.0);
        while start.elapsed() < Duration::from_millis(400) {
            call()?;
            calls += 1.0;
        }
        best = f64::max(best, calls / start.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn main() -> Result<(), Error> {
    let nodes: Vec<Ranks> = Xoshiro256PlusPlus::seed_from_u64(0).random_iter().take(2048).collect();
    let mut scores = vec![0.0; nodes.len()];
    for precision in [Precision::Full, Precision::Fast] {
        let mut refi = Refi::new(&Weights::shipped(), precision)?;
        let fits = rate(|| refi.fit(&nodes[..50], &nodes[50..100], &nodes[100..356]))?;
        println!("{precision:?} precision, fit: {:.2} ms", 1e3 / fits);
        for batch in [1, 128, 512, 2048] {
            let batches = rate(|| refi.score(&nodes[..batch], &mut scores[..batch]))?;
            println!("{precision:?} precision, batch {batch}: {:.0} nodes/s", batches * batch as f64);
        }
    }
    Ok(())
}
