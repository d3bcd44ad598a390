//! A small, repeatable payment log.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

/// The time of the first payment, in Unix seconds.
pub const START: i64 = 1_700_000_000;

#[derive(Clone, Copy)]
pub struct Payment {
    pub src: i64,
    pub dst: i64,
    pub time: i64,
    pub cents: i64,
}

impl Payment {
    pub fn amount(self) -> f64 {
        self.cents as f64 / 100.0
    }

    pub fn json(self) -> Value {
        json!({ "src": self.src, "dst": self.dst, "timestamp": self.time, "amount": self.amount() })
    }
}

/// Payments ten seconds apart, among accounts of which the low-numbered are hubs.
pub fn payments(count: usize) -> Vec<Payment> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let accounts = 20.0 + count as f64 / 8.0;
    let mut payment = |time| {
        let [src, dst] = [1, 3].map(|skew| (rng.random::<f64>().powi(skew) * accounts) as i64);
        Payment { src, dst, time, cents: rng.random_range(100..100_000) }
    };
    (0..count as i64).map(|index| payment(START + 10 * index)).collect()
}

pub fn csv(payments: &[Payment]) -> String {
    payments.iter().fold("src,dst,timestamp,amount\n".into(), |mut text, payment| {
        writeln!(text, "{},{},{},{}", payment.src, payment.dst, payment.time, payment.amount()).unwrap();
        text
    })
}

pub fn json_lines(payments: &[Payment]) -> String {
    payments.iter().map(|payment| format!("{}\n", payment.json())).collect()
}

/// A label file in which the three largest hubs are anomalous.
pub const LABELS: &str = "node,label\n0,1\n1,1\n2,1\n10,0\n11,0\n12,0\n";
