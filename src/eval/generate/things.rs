//! The devices and cards that people pay with.

use compact_str::{CompactString, format_compact};
use rand::RngExt;

use super::population::Account;
use super::{Draw, Random, Seed};

/// The kinds of thing, which are also the names of their columns.
pub const SHARED: [&str; 2] = ["device", "card"];

/// The sizes of household, each as often as it occurs.
const HOUSEHOLDS: [u32; 16] = [1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5];
const LARGEST_HOUSEHOLD: u32 = 5;
const PEOPLE_PER_TERMINAL: u32 = 400;

/// Whose a thing is.
#[derive(Clone, Copy)]
enum Owner {
    Person,
    Household,
    Public,
    Group,
}

/// Gives the raw values, which are made up and tell nothing of their owners.
pub struct Things {
    pub seed: Seed,
    pub people: u32,
}

impl Things {
    /// The device of an everyday payment.
    pub fn device(&self, person: Account, rng: &mut Random) -> CompactString {
        match rng.random_range(0..100) {
            0..4 => "unknown".into(),
            4..6 => "N/A".into(),
            6..10 => self.device_of(Owner::Public, rng.random_range(0..=self.people / PEOPLE_PER_TERMINAL)),
            10..40 if let Some(household) = self.household(person) => self.device_of(Owner::Household, household),
            _ => self.device_of(Owner::Person, person),
        }
    }

    /// One of a group's devices.
    pub fn pooled_device(&self, number: u32) -> CompactString {
        self.device_of(Owner::Group, number)
    }

    /// The card of a purchase. No real one starts with four nines.
    pub fn card(&self, person: Account, rng: &mut Random) -> CompactString {
        let (owner, number) = match rng.random_range(0..100) {
            0..5 => return "0000000000000000".into(),
            5..25 if let Some(household) = self.household(person) => (Owner::Household, household),
            _ => (Owner::Person, person),
        };
        format_compact!("9999{:012}", self.bits(Draw::Cards, owner, number) % 10_u64.pow(12))
    }

    fn device_of(&self, owner: Owner, number: u32) -> CompactString {
        format_compact!("dev-{:016x}", self.bits(Draw::Devices, owner, number))
    }

    fn bits(&self, draw: Draw, owner: Owner, number: u32) -> u64 {
        self.seed.rng(draw, ((owner as u64) << 32) | u64::from(number)).random()
    }

    /// People who live together are far apart in number, since neighbouring numbers make up the groups.
    fn household(&self, person: Account) -> Option<u32> {
        let households = self.people.div_ceil(LARGEST_HOUSEHOLD);
        let (number, seat) = (person % households, person / households);
        let rng = &mut self.seed.rng(Draw::Households, number.into());
        let (size, first) = (HOUSEHOLDS[rng.random_range(0..HOUSEHOLDS.len())], rng.random_range(0..LARGEST_HOUSEHOLD));
        ((first + seat) % LARGEST_HOUSEHOLD < size).then_some(number)
    }
}
