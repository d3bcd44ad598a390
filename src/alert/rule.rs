//! Which of a tick's scores raise an alert.

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::{Limit, Settings};
use crate::event::Time;

/// A node is markedly worse once it has gained this much since its alert, and half of what it could.
const MARKEDLY: f32 = 0.1;

/// Whether people's verdicts let a node alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    /// It can.
    Open,
    /// Not for now.
    Snoozed,
    /// It is known to be anomalous.
    Confirmed,
}

/// Scores that were high enough and raised no alert, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppressed {
    /// The node had alerted lately, and was not markedly worse.
    pub cooldown: usize,
    /// It is on the allow-list.
    pub allowed: usize,
    /// It was snoozed.
    pub snoozed: usize,
    /// A burst had overspent the budget. Each node counts once.
    pub over_budget: usize,
}

impl Suppressed {
    /// Each count, with the word that outputs use.
    pub fn by_cause(self) -> [(&'static str, usize); 4] {
        let Self { cooldown, allowed, snoozed, over_budget } = self;
        [("cooldown", cooldown), ("allowed", allowed), ("snoozed", snoozed), ("over_budget", over_budget)]
    }
}

impl std::ops::AddAssign for Suppressed {
    fn add_assign(&mut self, more: Self) {
        self.cooldown += more.cooldown;
        self.allowed += more.allowed;
        self.snoozed += more.snoozed;
        self.over_budget += more.over_budget;
    }
}

/// One tick's rows.
pub struct Scored<'a, Names> {
    /// The tick's time.
    pub now: Time,
    /// Each row's score.
    pub scores: &'a [f32],
    /// Its node's standing.
    pub standings: &'a [Standing],
    /// Gives its node's id.
    pub node: Names,
}

/// A node alerts when its score is high enough, and then only after a cooldown or when it gets markedly worse.
#[derive(Default, Serialize, Deserialize)]
pub struct Rule {
    pub(super) budget: Budget,
    /// By name, so that leaving the window and coming back does not end a cooldown.
    pub(super) last_alerts: HashMap<CompactString, (Time, f32)>,
    /// The budget at the latest tick.
    per_day: usize,
}

/// The budget that scores are gathered for. Under a fixed threshold they still tell which nodes are suspects.
fn per_day(settings: &Settings) -> usize {
    if let Limit::AlertsPerDay(count) = settings.limit { count } else { Settings::ALERTS_PER_DAY }
}

impl Rule {
    /// The rows that alert, the highest first, each with the threshold that it met.
    pub fn decide<'a>(
        &mut self,
        tick: &Scored<'_, impl Fn(usize) -> &'a str>,
        settings: &Settings,
        suppressed: &mut Suppressed,
    ) -> Vec<(usize, f32)> {
        let per_day = per_day(settings);
        let threshold = |budget: &Budget| match settings.limit {
            Limit::AlertsPerDay(_) => [budget.threshold(per_day), budget.threshold_without_burst(per_day)],
            Limit::Threshold(least) => [least; 2],
        };
        let mut rows = self.observe(tick, settings);
        let least =
            if let Limit::Threshold(least) = settings.limit { least } else { self.budget.lowest_threshold(per_day) };
        rows.retain(|&row| tick.scores[row] >= least);
        rows.sort_by(|&a, &b| tick.scores[b].total_cmp(&tick.scores[a]));

        let mut raised = Vec::new();
        for row in rows {
            let (node, score, [least, but_for_burst]) = ((tick.node)(row), tick.scores[row], threshold(&self.budget));
            match self.obstacle(tick, row, settings) {
                Some(count) => *count(suppressed) += usize::from(score >= least),
                None if score >= least => {
                    self.raise(node, score, tick.now, settings);
                    raised.push((row, least));
                }
                None => suppressed.over_budget += usize::from(score >= but_for_burst && self.budget.hold_back(node)),
            }
        }
        raised
    }

    /// Learns from a tick's scores, and gives the rows that could be high enough.
    pub fn observe<'a>(&mut self, tick: &Scored<'_, impl Fn(usize) -> &'a str>, settings: &Settings) -> Vec<usize> {
        self.per_day = per_day(settings);
        self.budget.advance(tick.now, self.per_day, matches!(settings.limit, Limit::AlertsPerDay(_)));
        let fixed = if let Limit::Threshold(least) = settings.limit { least } else { f32::INFINITY };
        let mut rows = Vec::new();
        for (row, &score) in tick.scores.iter().enumerate() {
            if score >= self.budget.floor.min(fixed) && tick.standings[row] != Standing::Confirmed {
                rows.push(row);
                if score >= self.budget.floor && self.obstacle(tick, row, settings).is_none() {
                    self.budget.enter((tick.node)(row), score, self.per_day);
                }
            }
        }
        rows
    }

    /// What keeps a row from alerting at any score, as the count that it adds to.
    fn obstacle<'a>(
        &self,
        tick: &Scored<'_, impl Fn(usize) -> &'a str>,
        row: usize,
        settings: &Settings,
    ) -> Option<fn(&mut Suppressed) -> &mut usize> {
        let is_cooling = |&(time, score): &(Time, f32)| {
            tick.now - time < settings.cooldown && tick.scores[row] - score < MARKEDLY.max((1.0 - score) / 2.0)
        };
        match (tick.node)(row) {
            node if settings.allowed.contains(node) => Some(|counts| &mut counts.allowed),
            _ if tick.standings[row] == Standing::Snoozed => Some(|counts| &mut counts.snoozed),
            node if self.last_alerts.get(node).is_some_and(is_cooling) => Some(|counts| &mut counts.cooldown),
            _ => None,
        }
    }

    /// Notes an alert.
    pub fn raise(&mut self, node: &str, score: f32, now: Time, settings: &Settings) {
        if self.last_alerts.len() == self.last_alerts.capacity() {
            self.last_alerts.retain(|_, (time, _)| now - *time < settings.cooldown);
            self.last_alerts.reserve(self.last_alerts.len());
        }
        self.last_alerts.insert(node.into(), (now, score));
        if let Limit::AlertsPerDay(per_day) = settings.limit {
            self.budget.spend(per_day);
        }
    }

    /// Whether the node has lately scored within reach of an alert.
    pub fn is_suspect(&self, node: &str) -> bool {
        self.budget.is_suspect(node, self.per_day)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::event::{DAY, HOUR};

    /// The alerts of each day, when each hour brings so many new nodes, whose scores `shape` makes from even ones.
    fn alerts_by_day(nodes: impl Fn(i64) -> usize, shape: impl Fn(i64, f32) -> f32) -> (Vec<usize>, Suppressed) {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let tick =
            |hour| (DAY + hour * HOUR + 1, (0..nodes(hour / 24)).map(|_| shape(hour / 24, rng.random())).collect());
        let (ticks, suppressed) = alerts_by_tick((0..30 * 24).map(tick));
        (ticks.chunks(24).map(|day| day.iter().sum()).collect(), suppressed)
    }

    #[test]
    fn the_budget_holds_from_the_start_and_when_scores_or_traffic_shift() {
        for (nodes, scales) in [([300, 600], [1.0, 1.0]), ([300, 300], [0.5, 1.0]), ([300, 300], [1.0, 0.5])] {
            let half = |day| usize::from(day >= 15);
            let (days, _) = alerts_by_day(|day| nodes[half(day)], |day, even| even * scales[half(day)]);
            assert!(days.iter().all(|&alerts| alerts <= 50), "{days:?}");
            for days in days.chunks(10) {
                assert!((170..=230).contains(&days.iter().sum::<usize>()), "{days:?}");
            }
        }
    }

    #[test]
    fn a_burst_borrows_from_later_days_and_what_it_leaves_out_is_counted() {
        let (days, suppressed) =
            alerts_by_day(|_| 300, |day, even| if day == 9 && even > 0.95 { even } else { even / 2.0 });
        assert!(days[9] >= 30 && suppressed.over_budget >= 30, "{days:?}, {suppressed:?}");
    }

    /// The alerts of each tick, which has its time and the scores of so many new nodes.
    fn alerts_by_tick(ticks: impl Iterator<Item = (Time, Vec<f32>)>) -> (Vec<usize>, Suppressed) {
        let (mut rule, mut suppressed) = (Rule::default(), Suppressed::default());
        let decide = |(now, scores): (Time, Vec<f32>)| {
            let names: Vec<_> = (0..scores.len()).map(|index| format!("{now} {index}")).collect();
            let standings = vec![Standing::Open; names.len()];
            let tick = Scored { now, scores: &scores, standings: &standings, node: |row: usize| names[row].as_str() };
            rule.decide(&tick, &Settings::default(), &mut suppressed).len()
        };
        (ticks.map(decide).collect(), suppressed)
    }

    #[test]
    fn a_long_gap_brings_neither_a_flood_nor_silence() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(2);
        for gap in [2 * DAY, 9 * DAY] {
            let times = (1..=288).map(|step| step * DAY / 144 + if step > 144 { gap } else { 0 });
            let (ticks, _) = alerts_by_tick(times.map(|now| (now, (0..2500).map(|_| rng.random()).collect())));
            assert!(ticks[144] <= 3 && (12..=30).contains(&ticks[144..].iter().sum::<usize>()), "{ticks:?}");
        }
    }

    #[test]
    fn a_short_log_alerts_and_one_with_a_single_date_or_none_gets_a_days_budget() {
        let rising = || (0..1000).map(|index| index as f32 / 1000.0).collect();
        assert_eq!(
            [7 * DAY + HOUR, 7 * DAY, 0].map(|now| alerts_by_tick([(now, rising())].into_iter()).0[0]),
            [4, 20, 20]
        );
        let (ticks, suppressed) = alerts_by_tick([(0, [vec![0.9; 65], vec![0.1; 900]].concat())].into_iter());
        assert_eq!((ticks[0], suppressed.over_budget), (20, 45));
    }

    #[test]
    fn a_node_alerts_again_only_after_the_cooldown_or_when_markedly_worse() {
        let allowed = std::collections::BTreeSet::from(["bank".into()]).into();
        let settings = Settings { limit: Limit::Threshold(0.5), cooldown: 100, allowed, ..Settings::default() };
        let (mut rule, mut suppressed) = (Rule::default(), Suppressed::default());
        let standings = [Standing::Open, Standing::Open, Standing::Snoozed, Standing::Confirmed];
        let mut alerts = |(now, score)| {
            let tick =
                Scored { now, scores: &[score; 4], standings: &standings, node: |row| ["a", "bank", "b", "c"][row] };
            rule.decide(&tick, &settings, &mut suppressed).len()
        };
        let ticks = [(1, 0.4), (2, 0.6), (3, 0.75), (4, 0.85), (5, 0.9), (103, 0.6), (104, 0.6)];
        assert_eq!(ticks.map(&mut alerts), [0, 1, 0, 1, 0, 0, 1]);
        assert_eq!(suppressed, Suppressed { cooldown: 3, allowed: 6, snoozed: 6, over_budget: 0 });
    }
}
