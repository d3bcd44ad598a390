//! What a series of verdicts means for each node.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::{Order, Ruling};
use crate::event::{DAY, Time};
use crate::forgotten::ERASED;
use crate::party::{ACCOUNT, Party};

/// What a person decided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    /// The nodes are anomalous.
    Confirm,
    /// They are normal.
    Dismiss,
    /// They should not alert for a while.
    Snooze {
        /// For how long.
        days: u16,
    },
    /// An earlier verdict was a mistake.
    Undo {
        /// Its number.
        verdict: usize,
    },
}

/// A line of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// Its number, from 1.
    pub id: usize,
    /// When it was given, by the wall clock.
    pub time: Timestamp,
    /// Who gave it.
    pub by: String,
    /// What it is.
    #[serde(flatten)]
    pub action: Action,
    /// The ids of the nodes that it is on. An undoing has none of its own.
    pub nodes: Vec<CompactString>,
    /// The kind of each. A line from before there were kinds has none.
    #[serde(default)]
    pub kinds: Vec<CompactString>,
    /// The latest alert of each at the time, if it had any.
    pub alerts: Vec<Option<String>>,
    /// Why.
    pub note: String,
}

impl Verdict {
    /// The verdict in a line of the log.
    pub(super) fn read(line: &[u8]) -> Option<Self> {
        let mut verdict: Self = serde_json::from_slice(line).ok()?;
        verdict.kinds.resize(verdict.nodes.len(), ACCOUNT.into());
        Some(verdict)
    }

    pub(super) fn line(&self) -> String {
        serde_json::to_string(self).expect("a verdict is plain data") + "\n"
    }

    /// The keys of its nodes.
    pub fn keys(&self) -> impl Iterator<Item = CompactString> {
        self.nodes.iter().zip(&self.kinds).map(|(id, kind)| Party { kind, id }.key())
    }
}

/// Where a node stands with those who work its alerts. A case stands where its least settled node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each is what its action leaves")]
pub enum Status {
    Open,
    Snoozed,
    Confirmed,
    Dismissed,
}

/// Verdicts in order.
#[derive(Default)]
pub struct Ledger {
    pub(super) verdicts: Vec<Verdict>,
    undone: HashSet<usize>,
    /// Each verdict on a node, and the node's place in it.
    by_node: HashMap<CompactString, Vec<(usize, usize)>>,
}

fn label(verdict: &Verdict) -> Option<bool> {
    matches!(verdict.action, Action::Confirm | Action::Dismiss).then_some(verdict.action == Action::Confirm)
}

fn snoozed_for(verdict: &Verdict) -> Option<Time> {
    if let Action::Snooze { days } = verdict.action { Some(Time::from(days) * DAY) } else { None }
}

impl Ledger {
    pub(super) fn len(&self) -> usize {
        self.verdicts.len()
    }

    pub(super) fn admits(&self, verdict: &Verdict) -> bool {
        let Action::Undo { verdict: id } = verdict.action else { return verdict.nodes.len() == verdict.alerts.len() };
        let undone = id.checked_sub(1).and_then(|index| self.verdicts.get(index));
        undone.is_some_and(|undone| !matches!(undone.action, Action::Undo { .. }) && !self.is_undone(id))
    }

    /// Adds a verdict that it [admits](Self::admits), and says what the engine has to do about it.
    pub(super) fn add(&mut self, verdict: Verdict) -> Vec<Ruling> {
        let (index, action) = (self.verdicts.len(), verdict.action);
        let subject = if let Action::Undo { verdict } = action { verdict - 1 } else { index };
        self.verdicts.push(verdict);
        self.undone.extend((subject != index).then_some(subject + 1));
        // With no verdict in force, an erased node gets rulings that change nothing.
        for (place, node) in self.verdicts[subject].keys().enumerate().filter(|(_, node)| Party::of(node).id != ERASED)
        {
            self.by_node.entry(node).or_default().push((index, place));
        }
        let order = |node: &CompactString| match self.verdicts[subject].action {
            Action::Snooze { .. } => {
                let now = self.verdicts[index].time.as_microsecond();
                let left = |it: &Verdict| Some(it.time.as_microsecond() + snoozed_for(it)? - now);
                Order::Snooze(self.standing(node).find_map(|(it, _)| left(it)).unwrap_or(0))
            }
            _ => self.label_of(node).map_or(Order::Withdraw, Order::Label),
        };
        self.verdicts[subject].keys().map(|node| Ruling { order: order(&node), node }).collect()
    }

    /// Whether the verdict with this number has been undone.
    pub fn is_undone(&self, id: usize) -> bool {
        self.undone.contains(&id)
    }

    /// Every verdict on a node, the newest first.
    pub fn on(&self, node: &str) -> impl Iterator<Item = &Verdict> {
        self.by_node.get(node).into_iter().flatten().rev().map(|&(index, _)| &self.verdicts[index])
    }

    /// The verdicts in force on a node, the newest first, each with the node's place in it.
    fn standing(&self, node: &str) -> impl Iterator<Item = (&Verdict, usize)> {
        let all =
            self.by_node.get(node).into_iter().flatten().rev().map(|&(index, place)| (&self.verdicts[index], place));
        all.filter(|(verdict, _)| !self.is_undone(verdict.id) && !matches!(verdict.action, Action::Undo { .. }))
    }

    fn label_of(&self, node: &str) -> Option<bool> {
        self.standing(node).find_map(|(verdict, _)| label(verdict))
    }

    /// Each node that has a label, by key, with whether it is anomalous.
    pub(super) fn labels(&self) -> Vec<(&str, bool)> {
        let mut labels: Vec<_> =
            self.by_node.keys().filter_map(|node| Some((node.as_str(), self.label_of(node)?))).collect();
        labels.sort_unstable();
        labels
    }

    /// Where a node stands `now`. A dismissal or a snooze does not cover an alert that came after it.
    pub fn status(&self, node: &str, latest_alert: Option<&str>, now: Time) -> Status {
        let status = |(verdict, place): (&Verdict, usize)| match snoozed_for(verdict) {
            _ if verdict.action == Action::Confirm => Some(Status::Confirmed),
            Some(span) if now >= verdict.time.as_microsecond() + span => None,
            _ if verdict.alerts[place].as_deref() != latest_alert => Some(Status::Open),
            snoozed => Some(if snoozed.is_some() { Status::Snoozed } else { Status::Dismissed }),
        };
        self.standing(node).find_map(status).unwrap_or(Status::Open)
    }
}
