//! Seeded payment traffic, with laundering planted among honest groups of the same shapes.
//!
//! Every account, group and everyday payment is a function of the seed and its number, so nothing is stored for each.
//! A planted account is an ordinary person who also takes part in a scheme.

mod currencies;
mod groups;
mod population;
#[cfg(test)]
mod tests;
mod things;
mod till;
mod timeline;

use compact_str::CompactString;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub use self::groups::Pattern;
use self::groups::{Group, LONGEST_DAYS, Purpose, Purposes};
use self::population::{Account, Population};
pub use self::things::SHARED;
use self::till::EVENTS_PER_REVERSAL;
use self::timeline::{Day, Timeline, clock};
use crate::event::{Events, Label, Time};
use crate::party::{Party, TRANSACTION};

/// The sizes of log that can be made.
pub const EVENTS: std::ops::RangeInclusive<u64> = 1_000..=10_000_000_000;

const EVENTS_PER_PERSON: u64 = 12;
const PEOPLE_PER_GROUP: u32 = 100;
/// A larger log lasts longer, which bounds the groups under way at once, and so the memory.
const MOST_EVENTS_A_DAY: u64 = 300_000;
/// How long after the fact a label becomes known.
const LABEL_DELAY: Day = 0.5;

/// A number of events outside [`EVENTS`].
#[derive(Debug, thiserror::Error)]
#[error("cannot generate {0} events; ask for {least} to {most}", least = EVENTS.start(), most = EVENTS.end())]
pub struct SizeError(u64);

/// An account that takes part in a scheme.
#[derive(Clone, Debug, PartialEq)]
pub struct Planted {
    /// Its key.
    pub node: CompactString,
    /// The shape of the scheme.
    pub pattern: Pattern,
    /// A number shared by the scheme's accounts and no others.
    pub group: u32,
}

/// A log of payments and the truth about it. It starts on 1 January 2025 and lasts 30 days, or more above 9M events.
#[derive(Clone, Debug)]
pub struct Traffic {
    seed: Seed,
    population: Population,
    days: Day,
    groups: u32,
    purposes: Purposes,
    /// `None` for plain traffic.
    reversals: Option<u64>,
    /// The payments that belong to no group.
    everyday_payments: u64,
}

impl Traffic {
    /// The plain log of exactly `events` events for a seed: payments between accounts, in one currency.
    pub fn new(events: u64, seed: u64) -> Result<Self, SizeError> {
        Self::with(events, seed, false)
    }

    /// The same with customers and merchants, the raw values of [`SHARED`] things, currencies, reversals and declines.
    pub fn detailed(events: u64, seed: u64) -> Result<Self, SizeError> {
        Self::with(events, seed, true)
    }

    fn with(events: u64, seed: u64, is_detailed: bool) -> Result<Self, SizeError> {
        if !EVENTS.contains(&events) {
            return Err(SizeError(events));
        }
        let (seed, people) = (Seed(seed), (events / EVENTS_PER_PERSON).max(200) as u32);
        let (purposes, reversals) = (Purposes::new(is_detailed), is_detailed.then_some(events / EVENTS_PER_REVERSAL));
        let mut traffic = Self {
            seed,
            population: Population::new(people, is_detailed, seed),
            days: events.div_ceil(MOST_EVENTS_A_DAY).max(30) as Day,
            groups: (people / PEOPLE_PER_GROUP).max(purposes.one_of_each()),
            purposes,
            reversals,
            everyday_payments: events - reversals.unwrap_or(0),
        };
        traffic.everyday_payments -= traffic.all_groups().map(|group| group.payments.len() as u64).sum::<u64>();
        Ok(traffic)
    }

    /// The events in time order, a few thousand to a block.
    pub fn blocks(&self) -> impl Iterator<Item = Events> + Send + use<> {
        Timeline::new(self.clone())
    }

    /// The rates of its currencies as a CSV file, unless it is plain.
    pub fn rates_csv(&self) -> Option<String> {
        self.reversals.map(|_| currencies::rates_csv(self.days))
    }

    /// The planted accounts as a CSV file: `node`, `pattern` and `group`.
    pub fn planted_csv(&self) -> String {
        let line = |Planted { node, pattern, group }| format!("{},{},{group}\n", Party::of(&node).id, pattern.name());
        std::iter::once("node,pattern,group\n".into()).chain(self.planted().map(line)).collect()
    }

    /// Every planted account, about one in fifty. All others are honest.
    pub fn planted(&self) -> impl Iterator<Item = Planted> {
        let schemes = self.all_groups().filter_map(|group| Some((group.purpose.pattern()?, group.members)));
        schemes.zip(0..).flat_map(move |((pattern, members), group)| {
            members.map(move |member| Planted { node: self.population.key(member), pattern, group })
        })
    }

    /// Labels, oldest first, each with the time at which it becomes known: after its account has been seen, and no
    /// later than the last event.
    ///
    /// The planted accounts come from the earliest schemes, one from each before a second from any. Half of the honest
    /// are look-alikes, as dismissed alerts would be. A small log may have fewer of either than were asked for.
    /// A device ring comes to light through chargebacks, so its labels name transactions.
    pub fn labels(&self, planted: usize, honest: usize) -> Vec<(Time, Label)> {
        let look_alikes = self.members(false, honest / 2);
        let bystanders = self.bystanders(honest - look_alikes.len());
        let last_day = self.everyday_payment(self.everyday_payments - 1).day;
        let mut labels = Vec::new();
        for (accounts, anomalous) in [(self.members(true, planted), true), (look_alikes, false), (bystanders, false)] {
            labels.extend(accounts.into_iter().map(|(account, day)| {
                (clock((day + LABEL_DELAY).min(last_day)), Label { node: self.subject(account), anomalous })
            }));
        }
        labels.sort_by_key(|&(time, _)| time);
        labels
    }

    /// What a label on an account names: the account, or if it is in a device ring, its first payment.
    fn subject(&self, account: Account) -> CompactString {
        let key = self.population.key(account);
        let first_payment = |events: Events| {
            let payment = events.iter().find(|event| event.src == key && !event.is_reversal() && !event.is_declined)?;
            Some(Party { kind: TRANSACTION, id: payment.id }.key())
        };
        self.device_ring(account).and_then(|_| self.blocks().find_map(first_payment)).unwrap_or(key)
    }

    /// The device ring in which an account has a seat.
    fn device_ring(&self, account: Account) -> Option<u32> {
        let is_ring = |&group: &u32| self.purposes.of(group) == Purpose::Scheme(Pattern::DeviceRing);
        Some(groups::seating(account)).filter(|&group| group < self.groups).filter(is_ring)
    }

    /// Members of the earliest planted or honest groups, each with the day on which its group finished.
    fn members(&self, planted: bool, count: usize) -> Vec<(Account, Day)> {
        let mut rng = self.seed.rng(Draw::Labels, planted.into());
        let groups = self.all_groups().filter(|group| matches!(group.purpose, Purpose::Scheme(_)) == planted);
        let mut picks = Vec::new();
        for group in groups.take(count) {
            let finish = group.payments.iter().map(|payment| payment.day).fold(0.0, Day::max);
            let mut members: Vec<_> = group.members.collect();
            members.shuffle(&mut rng);
            picks.extend(members.into_iter().enumerate().map(|(turn, member)| (turn, member, finish)));
        }
        picks.sort_by_key(|&(turn, ..)| turn);
        picks.into_iter().take(count).map(|(_, member, finish)| (member, finish)).collect()
    }

    /// The first payers who are in no group, each with the day of a payment.
    fn bystanders(&self, count: usize) -> Vec<(Account, Day)> {
        let outside_groups = groups::seats(self.groups)..self.population.people();
        let mut seen = hashbrown::HashSet::new();
        let payments = (0..self.everyday_payments).map(|number| self.everyday_payment(number));
        let firsts = payments.filter(|payment| outside_groups.contains(&payment.src) && seen.insert(payment.src));
        firsts.take(count).map(|payment| (payment.src, payment.day)).collect()
    }

    fn all_groups(&self) -> impl Iterator<Item = Group> {
        (0..self.groups).map(|number| self.group(number))
    }

    fn group(&self, number: u32) -> Group {
        let rng = self.seed.rng(Draw::Group, number.into());
        Group::new(number, self.purposes.of(number), self.group_start(number), &self.population, rng)
    }

    /// Groups start at an even pace, and all finish before the log does.
    fn group_start(&self, number: u32) -> Day {
        (self.days - LONGEST_DAYS) * Day::from(number) / Day::from(self.groups)
    }

    /// Each falls somewhere in its own equal share of the log, so they come in order.
    fn everyday_payment(&self, number: u64) -> Payment {
        let mut rng = self.seed.rng(Draw::Everyday, number);
        let day = self.days * (number as Day + rng.random::<Day>()) / self.everyday_payments as Day;
        let payment = self.population.everyday_payment(day, &mut rng);
        match self.device_ring(payment.src) {
            ring @ Some(_) if ring == self.device_ring(payment.dst) => {
                self.population.purchase(payment.src, day, &mut rng)
            }
            _ => payment,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Payment {
    day: Day,
    src: Account,
    dst: Account,
    amount: f64,
    /// The number of a group's device, if the sender did not use an everyday one.
    pooled_device: Option<u32>,
}

impl Payment {
    fn new(day: Day, src: Account, dst: Account, amount: f64) -> Self {
        Self { day, src, dst, amount, pooled_device: None }
    }
}

/// What a stream of random numbers decides.
#[derive(Clone, Copy)]
enum Draw {
    Ids,
    Activity,
    Habits,
    Everyday,
    Group,
    Labels,
    Till,
    Currency,
    Households,
    Devices,
    Cards,
}

#[derive(Clone, Copy, Debug)]
struct Seed(u64);

type Random = Xoshiro256PlusPlus;

impl Seed {
    /// A stream of its own for each kind of draw and each number.
    fn rng(self, draw: Draw, number: u64) -> Random {
        // Scrambled first, or nearby seeds would hand the same streams to nearby numbers.
        let key: u64 = Random::seed_from_u64(self.0).random();
        Random::seed_from_u64(key ^ ((draw as u64) << 56) ^ number)
    }
}
