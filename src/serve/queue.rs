//! The cases of a run, kept in memory so that they can be sorted and filtered.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type, TimestampMicrosecondType};
use compact_str::CompactString;
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::archive::{Error, Table};
use crate::event::Time;
use crate::party::Party;
use crate::sink::tables::parties_in;
use crate::time;
use crate::verdicts::{Ledger, Status};

const COLUMNS: [&str; 8] = ["alert_id", "timestamp", "node", "kind", "score", "reasons", "case_id", "merged_cases"];

/// As much of an alert as a list needs.
pub struct Entry {
    /// Its number in `alerts/`.
    pub row: u64,
    pub alert_id: String,
    /// Its node's key.
    pub node: CompactString,
    pub score: f32,
    time: Time,
    case: u64,
    reason: String,
    /// Its node and all its reasons, in lower case.
    text: String,
}

/// What the cases are sorted by.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    #[default]
    Score,
    Time,
    Nodes,
    Case,
}

/// Which cases are wanted, and in what order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    status: Option<Status>,
    /// Part of a node's kind and id, or of a reason.
    #[serde(default)]
    text: String,
    #[serde(default)]
    sort: Sort,
    #[serde(default)]
    ascending: bool,
    #[serde(default)]
    pub offset: usize,
}

/// A line of the queue. Its node and reason are those of its highest alert.
#[derive(Serialize)]
pub struct Case<'a> {
    pub case_id: u64,
    pub status: Status,
    pub score: f32,
    pub timestamp: Timestamp,
    pub nodes: usize,
    pub node: &'a str,
    pub kind: &'a str,
    pub reason: &'a str,
}

/// Every alert so far, by case and by node.
#[derive(Default)]
pub struct Queue {
    /// That of the table, when its rows were read.
    revision: u64,
    entries: Vec<Entry>,
    /// Each case's latest entry for each of its nodes.
    cases: BTreeMap<u64, Vec<usize>>,
    merged: HashMap<u64, u64>,
    by_node: HashMap<CompactString, Vec<usize>>,
}

impl Queue {
    /// Takes in the alerts that have been written since the last call.
    pub fn follow(&mut self, alerts: &Table) -> Result<(), Error> {
        if self.revision != alerts.revision() {
            *self = Self { revision: alerts.revision(), ..Self::default() };
        }
        let next = self.entries.last().map_or(0, |last| last.row + 1);
        alerts.scan(next..u64::MAX, &COLUMNS, |first, batch| {
            parties_in(batch, "node").enumerate().for_each(|(row, party)| self.add(first, batch, row, party))
        })
    }

    fn add(&mut self, first: u64, batch: &RecordBatch, row: usize, party: Party<'_>) {
        let (alert_id, node) = (batch["alert_id"].as_string::<i32>().value(row), party.key());
        let [reasons, merged] = ["reasons", "merged_cases"].map(|name| batch[name].as_list::<i32>().value(row));
        let reasons: Vec<_> = reasons.as_string::<i32>().iter().flatten().collect();
        let case = batch["case_id"].as_primitive::<Int64Type>().value(row) as u64;

        let mut members = self.cases.remove(&case).unwrap_or_default();
        for &younger in merged.as_primitive::<Int64Type>().values() {
            self.merged.insert(younger as u64, case);
            members.extend(self.cases.remove(&(younger as u64)).unwrap_or_default());
        }
        let own = self.by_node.entry(node.clone()).or_default();
        if !own.is_empty() {
            members.retain(|&member| self.entries[member].node != node);
        }
        own.push(self.entries.len());
        members.push(self.entries.len());
        self.cases.insert(case, members);
        self.entries.push(Entry {
            row: first + row as u64,
            alert_id: alert_id.into(),
            node,
            score: batch["score"].as_primitive::<Float32Type>().value(row),
            time: batch["timestamp"].as_primitive::<TimestampMicrosecondType>().value(row),
            case,
            reason: reasons.first().copied().unwrap_or_default().into(),
            text: format!("{party}\n{}", reasons.join("\n")).to_lowercase(),
        });
    }

    /// A node's alerts, the oldest first.
    pub fn alerts_of(&self, node: &str) -> impl DoubleEndedIterator<Item = &Entry> {
        self.by_node.get(node).into_iter().flatten().map(|&index| &self.entries[index])
    }

    /// The case that an alert is now part of.
    pub fn case_of(&self, entry: &Entry) -> u64 {
        self.resolve(entry.case)
    }

    fn resolve(&self, case: u64) -> u64 {
        std::iter::successors(Some(case), |case| self.merged.get(case).copied()).last().unwrap_or(case)
    }

    pub fn status(&self, node: &str, ledger: &Ledger) -> Status {
        // Most nodes have no verdict, and need no more look-ups.
        if ledger.on(node).next().is_none() {
            return Status::Open;
        }
        ledger.status(node, self.alerts_of(node).next_back().map(|entry| entry.alert_id.as_str()), time::now())
    }

    /// A case, or the one that it was merged into, and its nodes' latest alerts, the highest first.
    pub fn case(&self, case: u64, ledger: &Ledger) -> Option<(Case<'_>, Vec<&Entry>)> {
        let (&case, members) = self.cases.get_key_value(&self.resolve(case))?;
        let mut entries: Vec<_> = members.iter().map(|&index| &self.entries[index]).collect();
        entries.sort_by(|a, b| b.score.total_cmp(&a.score));
        Some((self.summarise(case, members, ledger)?, entries))
    }

    fn summarise(&self, case_id: u64, members: &[usize], ledger: &Ledger) -> Option<Case<'_>> {
        let entries = || members.iter().map(|&index| &self.entries[index]);
        let highest = entries().max_by(|a, b| a.score.total_cmp(&b.score))?;
        Some(Case {
            case_id,
            status: entries().map(|entry| self.status(&entry.node, ledger)).min()?,
            score: highest.score,
            timestamp: Timestamp::from_microsecond(entries().map(|entry| entry.time).max()?).ok()?,
            nodes: members.len(),
            node: Party::of(&highest.node).id,
            kind: Party::of(&highest.node).kind,
            reason: &highest.reason,
        })
    }

    /// All the cases that `selection` asks for, in its order.
    pub fn select(&self, selection: &Selection, ledger: &Ledger) -> Vec<Case<'_>> {
        let text = selection.text.trim().to_lowercase();
        let finder = memchr::memmem::Finder::new(&text);
        let mentions = |&index: &usize| finder.find(self.entries[index].text.as_bytes()).is_some();
        let wanted = self.cases.iter().filter(|(_, members)| text.is_empty() || members.iter().any(mentions));
        let mut cases: Vec<_> = wanted.filter_map(|(&case, members)| self.summarise(case, members, ledger)).collect();
        cases.retain(|case| selection.status.is_none_or(|status| status == case.status));
        cases.sort_by_cached_key(|case| match selection.sort {
            Sort::Score => i64::from(case.score.to_bits()),
            Sort::Time => case.timestamp.as_microsecond(),
            Sort::Nodes => case.nodes as i64,
            Sort::Case => 0,
        });
        if !selection.ascending {
            cases.reverse();
        }
        cases
    }
}
