//! Payments in the order in which they came, to be found again by id.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Ends;
use super::repeats::{Digest, digest};
use crate::event::{Event, Events, Payment, Time};

const BLOCK: u64 = 4096;

/// What has become of a payment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fate {
    /// What is left of it, or `None` if it was declined or has been reversed in whole.
    pub left: Option<f64>,
    /// Whether its latest label is anomalous.
    is_flagged: bool,
}

/// Payments with their amounts converted and their currencies kept.
#[derive(Serialize, Deserialize)]
struct Block {
    newest: Time,
    payments: Events,
    /// The rate that each was converted at. They end with the last that is not 1.
    rates: Vec<f64>,
}

/// A payment that has been found.
pub struct Found<'a> {
    /// As it came, but with its amount converted.
    pub payment: Event<'a>,
    /// The rate of that conversion.
    pub rate: f64,
    pub fate: &'a mut Fate,
}

/// Most streams never name a payment, so keeping one costs only a copy, and the index is made when it is first needed.
#[derive(Default, Serialize, Deserialize)]
pub struct Payments {
    /// All but the last are full.
    blocks: VecDeque<Block>,
    /// The numbers of the first that is kept and of the next.
    first: u64,
    end: u64,
    /// Of those that have been named.
    fates: BTreeMap<u64, Fate>,
    /// The latest number of each id, among those before `indexed`. Some may have been dropped since.
    #[serde(skip)]
    index: HashMap<Digest, u64>,
    #[serde(skip)]
    indexed: u64,
    /// Derived from `fates` when it is first needed.
    #[serde(skip)]
    flag_counts: Option<FlagCounts>,
}

/// For each party, the number of flagged payments that it sent and that it received.
#[derive(Default)]
struct FlagCounts(HashMap<Digest, [i32; 2]>);

impl FlagCounts {
    fn add(&mut self, payment: Event<'_>, change: i32) {
        for (endpoint, party) in [payment.src, payment.dst].into_iter().enumerate() {
            let key = digest(party.as_bytes());
            let counts = self.0.entry(key).or_default();
            counts[endpoint] += change;
            if *counts == [0, 0] {
                self.0.remove(&key);
            }
        }
    }
}

/// The payment at a `place` among those that are kept, and its rate.
fn at(blocks: &VecDeque<Block>, place: u64) -> (Event<'_>, f64) {
    let (block, index) = (&blocks[(place / BLOCK) as usize], (place % BLOCK) as usize);
    (block.payments.get(index), block.rates.get(index).copied().unwrap_or(1.0))
}

impl Payments {
    #[inline]
    pub fn push(&mut self, payment: Event<'_>, rate: f64) {
        if self.end.is_multiple_of(BLOCK) {
            let payments = self.blocks.back().map(|last| Events::with_room_for(&last.payments)).unwrap_or_default();
            self.blocks.push_back(Block { newest: payment.time, payments, rates: Vec::new() });
        }
        let block = self.blocks.back_mut().expect("a block is open");
        if rate != 1.0 {
            block.rates.resize(block.payments.len(), 1.0);
            block.rates.push(rate);
        }
        block.payments.push(payment);
        (block.newest, self.end) = (payment.time.max(block.newest), self.end + 1);
    }

    /// Drops the oldest few thousand, if none of them is newer than `time`.
    #[inline]
    pub fn drop_until(&mut self, time: Time) {
        if self.blocks.len() < 2 || self.blocks[0].newest > time {
            return;
        }
        for (number, fate) in self.fates.extract_if(..self.first + BLOCK, |_, _| true) {
            if let Some(counts) = self.flag_counts.as_mut().filter(|_| fate.is_flagged) {
                counts.add(at(&self.blocks, number - self.first).0, -1);
            }
        }
        self.blocks.pop_front();
        self.first += BLOCK;
    }

    /// The latest payment with this id.
    pub fn find(&mut self, id: &str) -> Option<Found<'_>> {
        for number in self.indexed.max(self.first)..self.end {
            if self.index.len() == self.index.capacity() {
                self.index.retain(|_, &mut number| number >= self.first);
                self.index.reserve(self.index.len() / 2);
            }
            self.index.insert(digest(at(&self.blocks, number - self.first).0.id.as_bytes()), number);
        }
        self.indexed = self.end;
        let number = *self.index.get(&digest(id.as_bytes()))?;
        let (payment, rate) = at(&self.blocks, number.checked_sub(self.first)?);
        let untouched = Fate { left: (!payment.is_declined).then_some(payment.amount), is_flagged: false };
        Some(Found { payment, rate, fate: self.fates.entry(number).or_insert(untouched) })
    }

    /// Sets whether the latest label of the payment with this id is anomalous. Returns it and its previous flag.
    pub fn set_flag(&mut self, id: &str, is_flagged: bool) -> Option<(Payment, bool)> {
        let Found { payment, fate, .. } = self.find(id)?;
        let (payment, was_flagged) = (Payment::from(payment), std::mem::replace(&mut fate.is_flagged, is_flagged));
        if let Some(counts) = &mut self.flag_counts {
            counts.add(payment.event(), i32::from(is_flagged) - i32::from(was_flagged));
        }
        Some((payment, was_flagged))
    }

    /// Returns whether `party` is at one of the `ends` of a flagged payment, in amortised constant time.
    pub fn has_flagged(&mut self, party: &str, ends: Ends) -> bool {
        let counts = self.flag_counts.get_or_insert_with(|| {
            let mut counts = FlagCounts::default();
            for (number, _) in self.fates.iter().filter(|(_, fate)| fate.is_flagged) {
                counts.add(at(&self.blocks, number - self.first).0, 1);
            }
            counts
        });
        let [sent, received] = counts.0.get(&digest(party.as_bytes())).copied().unwrap_or_default();
        ends != Ends::Dst && sent > 0 || ends != Ends::Src && received > 0
    }

    /// Keeps only those for which `things` gives the shared things to keep.
    pub fn retain(&mut self, things: impl Fn(Event<'_>) -> Option<String>) {
        let Self { blocks, first, end, fates, .. } = std::mem::take(self);
        for number in first..end {
            let (payment, rate) = at(&blocks, number - first);
            if let Some(shared) = &things(payment) {
                self.fates.extend(fates.get(&number).map(|&fate| (self.end, fate)));
                self.push(Event { shared, ..payment }, rate);
            }
        }
    }
}

#[test]
fn a_payment_and_its_fate_are_found_until_it_is_dropped() {
    let (mut payments, count) = (Payments::default(), 3 * BLOCK as Time);
    let left = |payments: &mut Payments, time: Time| payments.find(&time.to_string()).map(|it| it.fate.left);
    for time in 0..count {
        let rate = if time == 5001 { 2.0 } else { 1.0 };
        payments.push(Event { id: &time.to_string(), time, amount: time as f64, ..Event::default() }, rate);
        if time % 5000 == 0 {
            payments.find(&time.to_string()).unwrap().fate.left = None;
        }
    }
    (0..3).for_each(|_| payments.drop_until(6000));
    let times = [0, 4095, 4096, 5000, 5001, count - 1, count];
    let expected = [None, None, Some(Some(4096.0)), Some(None), Some(Some(5001.0)), Some(Some(12_287.0)), None];
    assert_eq!(times.map(|time| left(&mut payments, time)), expected);
    payments.retain(|payment| (payment.time != 4096).then(String::new));
    assert_eq!(times.map(|time| left(&mut payments, time))[2..], [&[None], &expected[3..]].concat());
    assert_eq!(["5000", "5001", "5002"].map(|id| payments.find(id).unwrap().rate), [1.0, 2.0, 1.0]);
}

#[test]
fn flag_counts_match_a_scan_of_the_retained_payments() {
    use rand::{RngExt, SeedableRng};
    let (mut payments, mut rng) = (Payments::default(), rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1));
    let mut flagged = BTreeMap::new();
    for time in 0..4 * BLOCK as Time {
        let [src, dst, party] = [(); 3].map(|()| rng.random_range(0..150).to_string());
        payments.push(Event { src: &src, dst: &dst, id: &time.to_string(), time, ..Event::default() }, 1.0);
        payments.drop_until(time - 1000);
        let (target, is_flagged) = (rng.random_range(0..=time / 16) * 16, rng.random_bool(0.3));
        if let Some((payment, was_flagged)) = payments.set_flag(&target.to_string(), is_flagged) {
            let previous = if is_flagged { flagged.insert(target, payment) } else { flagged.remove(&target) };
            assert_eq!(was_flagged, previous.is_some());
        }
        let ends = [Ends::Src, Ends::Dst, Ends::Both][rng.random_range(0..3)];
        let mut retained = flagged.range(payments.first as Time..).flat_map(|(_, payment)| ends.of(payment.event()));
        assert_eq!(payments.has_flagged(&party, ends), retained.any(|other| other == party), "at time {time}");
    }
}
