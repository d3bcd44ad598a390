//! Laundering schemes, and for each an honest group of the same shape.
//!
//! What sets a scheme apart is conduct: its members pass on nearly all that they receive, within hours, again and again.
//! A device ring passes on nothing, and only its members' devices give it away.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use self::Pattern::{Chain, DeviceRing, FanIn, FanOut, Ring};
use self::Purpose::{Collection, Friends, Office, Payroll, Scheme, Suppliers};
use super::population::{Account, Population, around};
use super::timeline::Day;
use super::{Payment, Random};

/// No group lasts longer.
pub const LONGEST_DAYS: Day = 9.0;
const MOST_MEMBERS: u32 = 11;

/// The purposes that groups take in turn.
#[rustfmt::skip]
const PURPOSES: [Purpose; 19] = [
    Office, Scheme(DeviceRing), Office,
    Scheme(Ring), Friends, Scheme(FanIn), Collection, Scheme(FanOut), Payroll, Scheme(Chain), Suppliers,
    Friends, Collection, Payroll, Suppliers, Friends, Collection, Payroll, Friends,
];
/// So many at their start need devices, and so many at their end only repeat earlier ones.
const WITH_DEVICES: usize = 3;
const REPEATED: usize = 8;

/// The purposes of the groups of one log.
#[derive(Clone, Copy, Debug)]
pub struct Purposes(&'static [Purpose]);

impl Purposes {
    pub fn new(has_devices: bool) -> Self {
        Self(&PURPOSES[if has_devices { 0 } else { WITH_DEVICES }..])
    }

    /// This many groups, from the first, include every purpose.
    pub fn one_of_each(self) -> u32 {
        (self.0.len() - REPEATED) as u32
    }

    pub fn of(self, group: u32) -> Purpose {
        self.0[group as usize % self.0.len()]
    }
}

/// The shape of a laundering scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Money goes round a closed set of accounts, by a different route each time.
    Ring,
    /// Several accounts draw money and forward it to one, which cashes out.
    FanIn,
    /// One account splits money among several, which cash out.
    FanOut,
    /// Money passes down a line of mules.
    Chain,
    /// Accounts that never pay each other shop from the same few devices.
    DeviceRing,
}

impl Pattern {
    /// The word that outputs use.
    pub fn name(self) -> &'static str {
        match self {
            Ring => "ring",
            FanIn => "fan-in",
            FanOut => "fan-out",
            Chain => "chain",
            DeviceRing => "device-ring",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Scheme(Pattern),
    /// They share costs: as dense as a ring.
    Friends,
    /// A club's treasurer gathers dues: a fan in.
    Collection,
    /// A small employer pays wages: a fan out.
    Payroll,
    /// Each trader settles bills with the next: a chain.
    Suppliers,
    /// Colleagues shop from one computer: a device with as many users as a ring's.
    Office,
}

impl Purpose {
    pub fn pattern(self) -> Option<Pattern> {
        if let Scheme(pattern) = self { Some(pattern) } else { None }
    }
}

/// People who pay each other for some days, beside their everyday payments.
pub struct Group {
    pub purpose: Purpose,
    pub members: Range<Account>,
    /// In no order.
    pub payments: Vec<Payment>,
}

/// How many people, from the first, are set aside for this many groups.
pub fn seats(groups: u32) -> u32 {
    groups * MOST_MEMBERS
}

/// The group that a person's seat belongs to, if there are that many.
pub fn seating(person: Account) -> u32 {
    person / MOST_MEMBERS
}

impl Group {
    pub fn new(number: u32, purpose: Purpose, start: Day, population: &Population, mut rng: Random) -> Self {
        let members = seats(number)..seats(number) + rng.random_range(6..=MOST_MEMBERS);
        let mut script = Script { population, members: members.clone(), start, payments: Vec::new(), rng };
        match purpose {
            Scheme(Ring) => script.launder(Script::ring),
            Scheme(FanIn) => script.launder(Script::fan_in),
            Scheme(FanOut) => script.launder(Script::fan_out),
            Scheme(Chain) => script.launder(Script::chain),
            Scheme(DeviceRing) => script.shop(2..5),
            Office => script.shop(1..2),
            Friends => script.friends(),
            Collection => script.collection(),
            Payroll => script.payroll(),
            Suppliers => script.suppliers(),
        }
        Self { purpose, members, payments: script.payments }
    }
}

/// Writes one group's payments. The first member is the centre of a fan.
struct Script<'a> {
    population: &'a Population,
    members: Range<Account>,
    start: Day,
    payments: Vec<Payment>,
    rng: Random,
}

impl Script<'_> {
    fn launder(&mut self, round: fn(&mut Self, Day, f64)) {
        let usual = around(1100.0, 0.25, &mut self.rng);
        for _ in 0..self.rng.random_range(7..=9) {
            let (day, amount) = (self.some_day(), around(usual, 0.25, &mut self.rng));
            round(self, day, amount);
        }
    }

    fn ring(&mut self, day: Day, amount: f64) {
        let mut route: Vec<_> = self.members.clone().collect();
        route.shuffle(&mut self.rng);
        route.push(route[0]);
        self.relay(&route, day, amount);
    }

    fn fan_in(&mut self, day: Day, amount: f64) {
        let centre = self.members.start;
        let (mut last_day, mut total) = (day, 0.0);
        for mule in self.members.clone().skip(1) {
            let share = around(amount, 0.2, &mut self.rng);
            let arrived = self.relay(&[self.population.exchange_of(mule), mule, centre], day, share);
            (last_day, total) = (last_day.max(arrived.day), total + arrived.amount);
        }
        self.relay(&[centre, self.population.exchange_of(centre)], last_day, total);
    }

    fn fan_out(&mut self, day: Day, amount: f64) {
        let (centre, mules) = (self.members.start, self.members.clone().skip(1));
        let funds = self.relay(&[self.population.exchange_of(centre), centre], day, amount * mules.len() as f64);
        for mule in mules {
            let share = around(0.95 * amount, 0.2, &mut self.rng);
            self.relay(&[centre, mule, self.population.exchange_of(mule)], funds.day, share);
        }
    }

    fn chain(&mut self, day: Day, amount: f64) {
        let [entry, exit] = [self.members.start, self.members.end - 1].map(|end| self.population.exchange_of(end));
        let route: Vec<_> = [entry].into_iter().chain(self.members.clone()).chain([exit]).collect();
        self.relay(&route, day, amount);
    }

    /// Each member makes a few ordinary purchases, from any of a number of `devices`.
    fn shop(&mut self, devices: Range<u32>) {
        let devices = self.rng.random_range(devices);
        for member in self.members.clone() {
            for _ in 0..self.rng.random_range(3..=6) {
                let (day, device) = (self.some_day(), self.members.start + self.rng.random_range(0..devices));
                let purchase = self.population.purchase(member, day, &mut self.rng);
                self.payments.push(Payment { pooled_device: Some(device), ..purchase });
            }
        }
    }

    fn friends(&mut self) {
        let usual = around(60.0, 0.7, &mut self.rng);
        for src in self.members.clone() {
            for _ in 0..self.rng.random_range(3..=7) {
                let (size, day) = (self.members.len() as u32, self.some_day());
                let dst = self.members.start + (src - self.members.start + self.rng.random_range(1..size)) % size;
                self.pay(src, dst, day, usual, 1.0);
            }
        }
    }

    fn collection(&mut self) {
        let (centre, dues) = (self.members.start, around(200.0, 1.0, &mut self.rng));
        for member in self.members.clone().skip(1) {
            for _ in 0..self.rng.random_range(1..=4) {
                let day = self.some_day();
                self.pay(member, centre, day, dues, 0.1);
            }
        }
        let merchant = self.population.merchant(&mut self.rng);
        self.pay(centre, merchant, self.start + LONGEST_DAYS - 1.0, dues * self.members.len() as f64, 0.4);
    }

    fn payroll(&mut self) {
        let (centre, wage) = (self.members.start, around(700.0, 0.5, &mut self.rng));
        for payday in [0.5, 7.5].map(|day| self.start + day) {
            let (client, day) = (self.population.merchant(&mut self.rng), self.some_day());
            self.pay(client, centre, day, wage * self.members.len() as f64, 0.5);
            for worker in self.members.clone().skip(1) {
                self.pay(centre, worker, payday, wage, 0.2);
            }
        }
    }

    fn suppliers(&mut self) {
        for buyer in self.members.start..self.members.end - 1 {
            let bill = around(700.0, 1.0, &mut self.rng);
            for _ in 0..self.rng.random_range(1..=3) {
                let day = self.some_day();
                self.pay(buyer, buyer + 1, day, bill, 0.7);
            }
        }
    }

    /// Moves money along a route, each account soon passing on all but a cut, and returns the last payment.
    fn relay(&mut self, route: &[Account], mut day: Day, mut amount: f64) -> Payment {
        for &[src, dst] in route.array_windows() {
            day += self.rng.random_range(0.005..0.07);
            self.payments.push(Payment::new(day, src, dst, amount));
            amount *= self.rng.random_range(0.96..1.0);
        }
        self.payments[self.payments.len() - 1]
    }

    fn pay(&mut self, src: Account, dst: Account, day: Day, median: f64, spread: f64) {
        self.payments.push(Payment::new(day, src, dst, around(median, spread, &mut self.rng)));
    }

    /// Leaves a day for the longest relay to finish.
    fn some_day(&mut self) -> Day {
        self.start + self.rng.random_range(0.0..LONGEST_DAYS - 1.0)
    }
}
