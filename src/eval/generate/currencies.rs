//! Three currencies, whose rates change each day.

use std::fmt::Write;

use super::timeline::{Day, clock};
use crate::time::rfc3339;

/// A currency, valued in the first of [`CURRENCIES`].
#[derive(Clone, Copy)]
pub struct Currency {
    pub code: &'static str,
    usual_rate: f64,
    /// The share by which the rate swings about that.
    swing: f64,
    /// How many of its smallest coin make a unit.
    coins: f64,
}

pub const CURRENCIES: [Currency; 3] = [
    Currency { code: "USD", usual_rate: 1.0, swing: 0.0, coins: 100.0 },
    Currency { code: "EUR", usual_rate: 1.08, swing: 0.03, coins: 100.0 },
    Currency { code: "JPY", usual_rate: 0.0066, swing: -0.06, coins: 1.0 },
];

impl Currency {
    fn rate(self, day: Day) -> f64 {
        (self.usual_rate * (1.0 + self.swing * (day.floor() / 4.0).sin()) * 1e7).round() / 1e7
    }

    /// The amount that has about this `value` on a day.
    pub fn price(self, value: f64, day: Day) -> f64 {
        self.rounded(value / self.rate(day))
    }

    /// Up to a whole number of coins.
    pub fn rounded(self, amount: f64) -> f64 {
        (amount * self.coins).ceil() / self.coins
    }
}

/// The rates of so many days as a CSV file.
pub fn rates_csv(days: Day) -> String {
    let mut csv = String::from("currency,rate,timestamp\n");
    for day in (0..days as u32).map(Day::from) {
        for currency in CURRENCIES {
            let _ = writeln!(csv, "{},{},{}", currency.code, currency.rate(day), rfc3339(clock(day)));
        }
    }
    csv
}
