//! The accounts, and the payments of everyday life.

use std::ops::Range;

use compact_str::{CompactString, format_compact};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::timeline::Day;
use super::{Draw, Payment, Random, Seed};
use crate::party::{ACCOUNT, Party};

/// An account's number: people first, then merchants, employers and exchanges. It never leaves the generator.
pub type Account = u32;

/// The kinds of people and of businesses, where traffic has kinds.
const KINDS: [&str; 2] = ["customer", "merchant"];
/// The size of a circle of acquaintances.
const CIRCLE: u32 = 12;
/// One person in this many lets homes.
const PEOPLE_PER_LANDLORD: u32 = 17;

#[derive(Clone, Debug)]
pub struct Population {
    seed: Seed,
    id_keys: [u32; 3],
    kinds: [&'static str; 2],
    people: u32,
    merchants: Range<Account>,
    employers: Range<Account>,
    exchanges: Range<Account>,
}

/// What makes a person's payments repeat.
struct Habits {
    /// Multiplies every amount.
    wealth: f64,
    /// The roll that stands for the kind of payment that the person makes most.
    routine: u32,
    /// How often they keep to it. At the extreme are day traders and people who only ever pay one shop.
    constancy: f64,
    shops: [Account; 3],
    employer: Account,
    landlord: Account,
    exchange: Account,
}

impl Population {
    pub fn new(people: u32, has_kinds: bool, seed: Seed) -> Self {
        let merchants = people..people + people / 30;
        let employers = merchants.end..merchants.end + 2 + people / 150;
        let exchanges = employers.end..employers.end + 3 + people / 5000;
        let kinds = if has_kinds { KINDS } else { [ACCOUNT; 2] };
        Self { seed, id_keys: seed.rng(Draw::Ids, 0).random(), kinds, people, merchants, employers, exchanges }
    }

    pub fn people(&self) -> u32 {
        self.people
    }

    pub fn is_person(&self, account: Account) -> bool {
        account < self.people
    }

    pub fn is_purchase(&self, payment: Payment) -> bool {
        self.is_person(payment.src) && self.merchants.contains(&payment.dst)
    }

    pub fn key(&self, account: Account) -> CompactString {
        Party { kind: self.kinds[usize::from(!self.is_person(account))], id: &self.id(account) }.key()
    }

    /// Each step can be undone, so ids are distinct, and together the steps hide the account's number.
    fn id(&self, account: Account) -> CompactString {
        let scrambled = self.id_keys.iter().fold(account, |bits, key| {
            let bits = (bits ^ key).wrapping_mul(0x9e37_79b1);
            bits ^ (bits >> 15)
        });
        format_compact!("A{scrambled:08X}")
    }

    pub fn merchant(&self, rng: &mut Random) -> Account {
        popular(&self.merchants, rng)
    }

    /// The exchange at which a person pays in and cashes out.
    pub fn exchange_of(&self, person: Account) -> Account {
        self.habits(person).exchange
    }

    pub fn everyday_payment(&self, day: Day, rng: &mut Random) -> Payment {
        let is_payday = day as u32 % 7 == 2;
        let is_wage = rng.random_bool(if is_payday { 0.3 } else { 0.03 });
        let person = if is_wage { rng.random_range(0..self.people) } else { self.active_person(rng) };
        let Habits { wealth, routine, constancy, shops, employer, landlord, exchange } = self.habits(person);
        let roll = if rng.random_bool(constancy) { routine } else { rng.random_range(0..100) };
        let (src, dst, median, spread) = match roll {
            _ if is_wage => (employer, person, 1200.0, 0.15),
            0..42 => (person, shops[roll as usize % shops.len()], 25.0, 0.9),
            42..62 => (person, self.merchant(rng), 40.0, 1.2),
            62..64 => (self.merchant(rng), person, 40.0, 1.0),
            64..80 => (person, self.acquaintance(person, rng), 40.0, 1.2),
            80..84 => (person, self.other_than(person, rng.random_range(0..self.people)), 150.0, 1.4),
            84..88 => (person, landlord, 600.0, 0.05),
            88..98 if rng.random() => (person, exchange, 500.0, 1.2),
            88..98 => (exchange, person, 500.0, 1.2),
            _ => (self.merchant(rng), popular(&self.employers, rng), 2500.0, 1.0),
        };
        Payment::new(day, src, dst, around(wealth * median, spread, rng))
    }

    /// A purchase like any other of that person's.
    pub fn purchase(&self, person: Account, day: Day, rng: &mut Random) -> Payment {
        let Habits { wealth, shops, .. } = self.habits(person);
        let shop = shops.get(rng.random_range(0..=shops.len())).copied().unwrap_or_else(|| self.merchant(rng));
        Payment::new(day, person, shop, around(wealth * 30.0, 1.0, rng))
    }

    fn habits(&self, person: Account) -> Habits {
        let rng = &mut self.seed.rng(Draw::Habits, person.into());
        let landlord = rng.random_range(0..self.people / PEOPLE_PER_LANDLORD) * PEOPLE_PER_LANDLORD;
        Habits {
            wealth: around(1.0, 0.75, rng),
            routine: rng.random_range(0..98),
            constancy: rng.random::<f64>().powi(4),
            shops: [(); 3].map(|()| self.merchant(rng)),
            employer: popular(&self.employers, rng),
            landlord: self.other_than(person, landlord),
            exchange: popular(&self.exchanges, rng),
        }
    }

    /// The busiest people pay about ten times as often as the quietest.
    fn active_person(&self, rng: &mut Random) -> Account {
        loop {
            let person = rng.random_range(0..self.people);
            let activity: f64 = self.seed.rng(Draw::Activity, person.into()).random();
            if rng.random_bool(0.1 + 0.9 * activity.powi(3)) {
                return person;
            }
        }
    }

    /// Acquaintances are far apart in number, since neighbouring numbers make up the groups.
    fn acquaintance(&self, person: Account, rng: &mut Random) -> Account {
        let steps = popular(&(1..CIRCLE / 2), rng);
        let steps = if rng.random() { steps } else { CIRCLE - steps };
        let stride = self.people / CIRCLE;
        (person + steps * stride) % (CIRCLE * stride)
    }

    fn other_than(&self, person: Account, other: Account) -> Account {
        if other == person { (other + 1) % self.people } else { other }
    }
}

/// A log-normal amount.
pub fn around(median: f64, spread: f64, rng: &mut Random) -> f64 {
    median * (spread * rng.sample::<f64, _>(StandardNormal)).exp()
}

/// Picks the nth about 1/n times as often as the first, which makes hubs.
fn popular(range: &Range<u32>, rng: &mut Random) -> u32 {
    let place = (range.len() as f64 + 1.0).powf(rng.random()) as u32;
    (range.start + place - 1).min(range.end - 1)
}
