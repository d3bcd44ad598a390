//! One rule's daily picks.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::accounts::Accounts;
use super::{Catch, Day, Outcome, Rule, Terms, Unlabelled};
use crate::event::{DAY, Event, Time};
use crate::graph::Graph;

#[derive(Clone, Copy, Default)]
struct File {
    /// Its latest score today, or 0 under a plain rule if it had an event today.
    merit: Option<f64>,
    alerted_at: Option<Time>,
    money_after_alert: f64,
}

/// At the end of each UTC day, alerts on the best of that day's nodes that have neither alerted nor a known label.
pub(super) struct Desk {
    rule: Rule,
    files: Vec<File>,
    today: Vec<usize>,
    days: Vec<Day>,
    caught: Vec<usize>,
    /// Money that caught accounts sent or received after their alerts: in all, and before their labels.
    money: [f64; 2],
    rng: Xoshiro256PlusPlus,
}

impl Desk {
    pub fn new(rule: Rule, accounts: usize, seed: u64) -> Self {
        let (files, rng) = (vec![File::default(); accounts], Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { rule, files, today: Vec::new(), days: Vec::new(), caught: Vec::new(), money: [0.0; 2], rng }
    }

    pub fn see_score(&mut self, account: usize, score: f32) {
        if self.files[account].merit.replace(score.into()).is_none() {
            self.today.push(account);
        }
    }

    pub fn see_event(&mut self, accounts: &Accounts, [src, dst]: [usize; 2], event: Event<'_>) {
        let (size, mut counts) = (event.amount.abs(), [false; 2]);
        for account in std::iter::once(src).chain((dst != src).then_some(dst)) {
            if ![Rule::Edgeprint, Rule::Live].contains(&self.rule) {
                self.see_score(account, 0.0);
            }
            if self.files[account].alerted_at.is_some() && accounts[account].truth == Some(true) {
                self.files[account].money_after_alert += size;
                counts = [true, counts[1] || accounts[account].labelled_at > Some(event.time)];
            }
        }
        self.money.iter_mut().zip(counts).filter(|(_, counts)| *counts).for_each(|(money, _)| *money += size);
    }

    pub fn close_day(&mut self, day: i64, graph: &Graph, accounts: &Accounts, terms: Terms) {
        let now = (day + 1) * DAY - 1;
        let mut candidates = Vec::new();
        for number in self.today.drain(..) {
            let (account, score) = (&accounts[number], self.files[number].merit.take().unwrap_or_default());
            let is_settled = self.files[number].alerted_at.is_some() || account.labelled_at.is_some_and(|at| at <= now);
            if is_settled || !account.is_watched || terms.unlabelled == Unlabelled::Skip && account.truth.is_none() {
                continue;
            }
            let merit = match (self.rule, graph.find(&account.name)) {
                (Rule::Degree, Some(node)) => graph.vertex(node).degree() as f64,
                (Rule::Amount, Some(node)) => graph.turnover(node),
                _ => score,
            };
            // Chance breaks ties, and is all that the random rule has.
            candidates.push((merit, self.rng.random::<u64>(), number));
        }
        candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let mut tally = Day::new(day * DAY);
        let most = if self.rule == Rule::Live { usize::MAX } else { terms.alerts_per_day };
        for &(.., number) in candidates.iter().take(most) {
            self.files[number].alerted_at = Some(now);
            tally.count(accounts[number].truth);
            self.caught.extend((accounts[number].truth == Some(true)).then_some(number));
        }
        self.days.push(tally);
    }

    pub fn outcome(self, accounts: &Accounts) -> Outcome {
        let catch = |&number: &usize| {
            let (account, file) = (&accounts[number], self.files[number]);
            Some(Catch::new(&account.name, file.alerted_at?, account.labelled_at?, file.money_after_alert))
        };
        let catches = self.caught.iter().filter_map(catch).collect();
        Outcome::new(self.rule, self.days, catches, self.money, accounts.anomalous())
    }
}
