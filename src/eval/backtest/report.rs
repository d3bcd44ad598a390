//! What a backtest found.

use indicatif::HumanFloatCount;
use serde::{Serialize, Serializer};

use super::accounts::Accounts;
use super::{Terms, Unlabelled};
use crate::event::{DAY, Time};
use crate::graph::Totals;
use crate::party::Party;
use crate::time::rfc3339;

/// A way to pick each day's alerts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// The highest scores.
    Edgeprint,
    /// The most counterparties in the window.
    Degree,
    /// The most money in and out in the window.
    Amount,
    /// Chance.
    Random,
    /// The alerts that a replay or the service raises, which cannot wait for the end of the day.
    Live,
}

impl Rule {
    pub(super) const ALL: [Self; 5] = [Self::Edgeprint, Self::Degree, Self::Amount, Self::Random, Self::Live];

    /// What tables call it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Edgeprint => "Edgeprint",
            Self::Degree => "Highest degree",
            Self::Amount => "Highest amount",
            Self::Random => "Random",
            Self::Live => "Live alerts",
        }
    }
}

fn moment<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&rfc3339(*time))
}

/// One day's alerts, by what their nodes turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Day {
    /// When the day began.
    #[serde(serialize_with = "moment")]
    pub start: Time,
    /// Alerts on anomalous nodes.
    pub caught: usize,
    /// Alerts on normal nodes.
    pub false_alarms: usize,
    /// Alerts on nodes with no label.
    pub unknown: usize,
}

impl Day {
    pub(super) fn new(start: Time) -> Self {
        Self { start, caught: 0, false_alarms: 0, unknown: 0 }
    }

    pub(super) fn count(&mut self, truth: Option<bool>) {
        *match truth {
            Some(true) => &mut self.caught,
            Some(false) => &mut self.false_alarms,
            None => &mut self.unknown,
        } += 1;
    }
}

/// An anomalous node that alerted before its label was known.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Catch {
    /// Its id.
    pub node: String,
    /// Its kind.
    pub kind: String,
    /// The end of the day on which it was picked.
    #[serde(serialize_with = "moment")]
    pub alerted_at: Time,
    /// How long before its label that was.
    pub days_ahead: f64,
    /// The money that it sent or received after the alert.
    pub money_after_alert: f64,
}

impl Catch {
    pub(super) fn new(key: &str, alerted_at: Time, labelled_at: Time, money_after_alert: f64) -> Self {
        let Party { kind, id } = Party::of(key);
        Self {
            node: id.into(),
            kind: kind.into(),
            alerted_at,
            days_ahead: (labelled_at - alerted_at) as f64 / DAY as f64,
            money_after_alert,
        }
    }
}

/// How one rule did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The rule.
    pub rule: Rule,
    /// Its alerts: the next three together.
    pub alerts: usize,
    /// Alerts on anomalous nodes.
    pub caught: usize,
    /// Alerts on normal nodes.
    pub false_alarms: usize,
    /// Alerts on nodes with no label.
    pub unknown: usize,
    /// The share of anomalous nodes among the alerts that can be judged, if any can.
    pub precision: Option<f64>,
    /// The share of the log's anomalous nodes that were caught.
    pub recall: f64,
    /// The median of how long before their labels they were.
    pub median_days_ahead: Option<f64>,
    /// The money that caught nodes sent or received after their alerts, each payment counted once.
    pub money_after_alert: f64,
    /// The part of that which moved before their labels were known.
    pub money_before_label: f64,
    /// Each day that had events.
    pub days: Vec<Day>,
    /// Each caught node.
    pub catches: Vec<Catch>,
}

impl Outcome {
    pub(super) fn new(rule: Rule, days: Vec<Day>, catches: Vec<Catch>, money: [f64; 2], anomalous: usize) -> Self {
        let total = |count: fn(&Day) -> usize| days.iter().map(count).sum::<usize>();
        let (caught, false_alarms, unknown) = (catches.len(), total(|day| day.false_alarms), total(|day| day.unknown));
        let mut leads: Vec<_> = catches.iter().map(|catch| catch.days_ahead).collect();
        leads.sort_by(f64::total_cmp);
        Self {
            rule,
            alerts: caught + false_alarms + unknown,
            caught,
            false_alarms,
            unknown,
            precision: (caught + false_alarms > 0).then(|| caught as f64 / (caught + false_alarms) as f64),
            recall: caught as f64 / anomalous as f64,
            median_days_ahead: (caught > 0).then(|| leads[(caught - 1) / 2].midpoint(leads[caught / 2])),
            money_after_alert: money[0],
            money_before_label: money[1],
            days,
            catches,
        }
    }
}

/// The terms of a backtest, and how each rule did under them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// The log's events.
    pub events: u64,
    /// Its nodes.
    pub nodes: usize,
    /// Those of them labelled anomalous.
    pub anomalous: usize,
    /// The budget.
    pub alerts_per_day: usize,
    /// Every alert that the service would have raised, those that the live rule leaves out included.
    pub live_alerts: usize,
    /// What a node with no label was taken to be.
    pub unlabelled: Unlabelled,
    /// How to read the figures, and what was assumed.
    pub notes: Vec<String>,
    /// Edgeprint's outcome, then those of the plain rules.
    pub rules: Vec<Outcome>,
}

impl Report {
    /// The headings of [`Self::table`].
    pub const HEADINGS: [&str; 10] = [
        "Rule",
        "Alerts",
        "Caught",
        "False",
        "Unknown",
        "Precision",
        "Recall",
        "Days ahead",
        "Money after alert",
        "Before label",
    ];

    pub(super) fn new(
        terms: Terms,
        accounts: &Accounts,
        totals: &Totals,
        mut rules: Vec<Outcome>,
        live_alerts: usize,
    ) -> Self {
        let Terms { alerts_per_day, unlabelled, .. } = terms;
        let delay = terms.label_delay as f64 / DAY as f64;
        let notes = [
            (true, format!("Each rule picked up to {alerts_per_day} nodes at the end of each UTC day, none twice and none whose label was known by then.")),
            (true, format!("The service would have raised {live_alerts} alerts as the events came. Their row leaves out any on a node that had alerted or had a known label.")),
            (accounts.delayed_labels > 0, format!("{} labels had no time, so each was revealed {} days after its node's first event.", accounts.delayed_labels, HumanFloatCount(delay))),
            (terms.positives_only, "Only anomalous labels were revealed; normal ones served to judge the alerts.".into()),
            (accounts.unmatched_labels > 0, format!("{} labels matched no node of the log.", accounts.unmatched_labels)),
            (unlabelled == Unlabelled::Unknown, "Nodes with no label are unknown, and left out of precision. If they are normal, say so with --unlabelled normal.".into()),
            (unlabelled == Unlabelled::Normal, "Nodes with no label count as normal.".into()),
            (unlabelled == Unlabelled::Skip, "Nodes with no label could not be picked.".into()),
            (!totals.has_amounts(), "The log has no amounts, so there is no rule for them.".into()),
        ];
        rules.retain(|outcome| outcome.rule != Rule::Amount || totals.has_amounts());
        let notes = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        Self {
            events: totals.events,
            nodes: accounts.len(),
            anomalous: accounts.anomalous(),
            alerts_per_day,
            live_alerts,
            unlabelled,
            notes,
            rules,
        }
    }

    /// A row of text for each rule.
    pub fn table(&self) -> Vec<[String; 10]> {
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let row = |outcome: &Outcome| {
            [
                outcome.rule.title().into(),
                outcome.alerts.to_string(),
                outcome.caught.to_string(),
                outcome.false_alarms.to_string(),
                outcome.unknown.to_string(),
                outcome.precision.map_or("-".into(), percent),
                percent(outcome.recall),
                outcome.median_days_ahead.map_or("-".into(), |days| format!("{days:.1}")),
                HumanFloatCount(outcome.money_after_alert.round()).to_string(),
                HumanFloatCount(outcome.money_before_label.round()).to_string(),
            ]
        };
        self.rules.iter().map(row).collect()
    }
}
