//! The views of a run's results, as JSON. `schemas/api.json` describes each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use compact_str::CompactString;
use serde_json::{Value, json};

use super::queue::{Queue, Selection};
use crate::archive::{Archive, Error, Reach, Wanted, to_json};
use crate::parallel::lock;
use crate::party::Party;
use crate::sink::TableName;
use crate::spreadsheet::guard;
use crate::verdicts::{Ledger, Verdict, Verdicts};

/// The most cases or verdicts in one answer.
const PAGE: usize = 100;
/// The most alerts that are given whole, and the most transactions and scores of a node.
const WHOLE_ALERTS: usize = 24;
const NODE_ROWS: usize = 500;
const CHANGES: usize = 100;
/// An id's kinds are looked for in this many row groups of each table.
const LATEST_PIECES: usize = 40;

/// The support set, as its changes have left it.
#[derive(Default)]
struct Support {
    revision: u64,
    rows_read: u64,
    /// By kind and id.
    members: BTreeMap<[String; 2], Value>,
    latest_changes: Vec<Value>,
}

/// What people need to work a run's alerts. It shares no lock with the engine that is held while anything is read.
pub struct Desk {
    archive: Archive,
    /// The verdicts, which a service's engine also reads.
    pub verdicts: Arc<Verdicts>,
    queue: Mutex<Queue>,
    support: Mutex<Support>,
    /// A service's totals so far.
    totals: Mutex<Option<Value>>,
}

impl Desk {
    /// A desk that has read nothing yet.
    pub fn new(archive: Archive, verdicts: Verdicts) -> Self {
        Self {
            archive,
            verdicts: verdicts.into(),
            queue: Mutex::default(),
            support: Mutex::default(),
            totals: Mutex::default(),
        }
    }

    /// Takes a service's totals, in the form that `run.json` has.
    pub fn show_totals(&self, totals: Value) {
        *lock(&self.totals) = Some(totals);
    }

    /// Reads the alerts and the files' footers now, so that the first view need not.
    pub fn warm(&self) -> Result<(), Error> {
        [TableName::Scores, TableName::Events].into_iter().try_for_each(|name| self.archive[name].count().map(drop))?;
        self.archive.last.count().and_then(|_| self.queue().map(drop))
    }

    /// A `view` that no erasure has changed half-way.
    pub(super) fn steadily<T>(&self, view: impl Fn(&Self) -> Result<T, Error>) -> Result<T, Error> {
        self.archive.steadily(|| view(self))
    }

    fn queue(&self) -> Result<MutexGuard<'_, Queue>, Error> {
        let mut queue = lock(&self.queue);
        queue.follow(&self.archive[TableName::Alerts])?;
        Ok(queue)
    }

    pub(super) fn status(&self, user: &str) -> Result<Value, Error> {
        let (marker, totals) = (self.archive.marker()?, lock(&self.totals).clone());
        let (is_live, totals) = (totals.is_some(), totals.unwrap_or_else(|| marker["summary"].clone()));
        Ok(json!({ "user": user, "live": is_live, "inputs": marker["inputs"], "summary": totals }))
    }

    pub(super) fn cases(&self, selection: &Selection) -> Result<Value, Error> {
        let queue = self.queue()?;
        let cases = queue.select(selection, &self.verdicts.ledger());
        Ok(json!({ "total": cases.len(), "cases": cases.iter().skip(selection.offset).take(PAGE).collect::<Vec<_>>() }))
    }

    pub(super) fn cases_as_csv(&self, selection: &Selection) -> Result<Vec<u8>, Error> {
        let queue = self.queue()?;
        let cases = queue.select(selection, &self.verdicts.ledger());
        let mut file = csv::Writer::from_writer(b"case_id,status,score,timestamp,nodes,node,reason,kind\n".to_vec());
        for case in cases {
            let row = (
                case.case_id,
                case.status,
                case.score,
                case.timestamp,
                case.nodes,
                guard(case.node),
                guard(case.reason),
                guard(case.kind),
            );
            file.serialize(row).expect("memory can be written");
        }
        Ok(file.into_inner().expect("memory can be written"))
    }

    pub(super) fn case(&self, case: u64) -> Result<Option<Value>, Error> {
        let (queue, ledger) = (self.queue()?, self.verdicts.ledger());
        let Some((case, entries)) = queue.case(case, &ledger) else { return Ok(None) };
        let members = entries.iter().map(|entry| {
            let Party { kind, id } = Party::of(&entry.node);
            json!({ "node": id, "kind": kind, "score": entry.score, "status": queue.status(&entry.node, &ledger) })
        });
        let verdicts = verdicts(&ledger, entries.iter().map(|entry| entry.node.as_str()));
        let mut view = json!({ "case": case, "members": members.collect::<Vec<_>>(), "verdicts": verdicts });
        let rows: Vec<_> = entries.iter().take(WHOLE_ALERTS).map(|entry| entry.row).collect();
        drop((ledger, queue));
        view["alerts"] = to_json(&self.archive[TableName::Alerts].at(&rows)?).into();
        Ok(Some(view))
    }

    /// The kinds of the nodes that have this id.
    pub(super) fn kinds_of(&self, id: &str) -> Result<BTreeSet<CompactString>, Error> {
        self.archive.kinds_of(id, LATEST_PIECES)
    }

    /// Whether nodes of this kind are shared things.
    fn is_shared(&self, kind: &str) -> Result<bool, Error> {
        let marker = self.archive.marker()?;
        let mut starts = marker["starts"].as_array().into_iter().flatten();
        Ok(starts.any(|start| start["settings"]["shared"].as_array().is_some_and(|kinds| kinds.contains(&kind.into()))))
    }

    pub(super) fn node(&self, party: Party<'_>) -> Result<Option<Value>, Error> {
        let (archive, newest, node) = (&self.archive, (Reach::Newest, NODE_ROWS), &*party.key());
        let (own, is_shared) = (Wanted::Party(&["node"], party), self.is_shared(party.kind)?);
        let dealings = if is_shared { Wanted::Use(party) } else { Wanted::Party(&["src", "dst"], party) };
        let mut tables = [&archive.last, &archive[TableName::Scores]].into_iter();
        let latest = tables.find_map(|table| table.newest(own).transpose()).transpose()?;
        let (events, has_all_events) = archive[TableName::Events].find(dealings, &[], newest)?;
        let (latest, transactions) = (to_json(&latest).pop(), to_json(&events));
        if latest.is_none() && transactions.is_empty() {
            return Ok(None);
        }
        let spread = (Reach::Spread, NODE_ROWS);
        let (scores, _) = archive[TableName::Scores].find(own, &["timestamp", "score"], spread)?;
        let point = |row: Value| json!({ "timestamp": row["timestamp"], "score": row["score"] });

        let (queue, ledger) = (self.queue()?, self.verdicts.ledger());
        let rows: Vec<_> = queue.alerts_of(node).rev().take(WHOLE_ALERTS).map(|entry| entry.row).collect();
        let mut view = json!({
            "node": party.id,
            "kind": party.kind,
            "is_shared": is_shared,
            "status": queue.status(node, &ledger),
            "case_id": queue.alerts_of(node).next_back().map(|entry| queue.case_of(entry)),
            "latest": latest,
            "scores": to_json(&scores).into_iter().map(point).collect::<Vec<_>>(),
            "transactions": transactions,
            "has_all_transactions": has_all_events,
            "verdicts": verdicts(&ledger, [node].into_iter()),
        });
        drop((ledger, queue));
        view["alerts"] = to_json(&archive[TableName::Alerts].at(&rows)?).into();
        Ok(Some(view))
    }

    pub(super) fn support(&self) -> Result<Value, Error> {
        let (table, mut support) = (&self.archive[TableName::Support], lock(&self.support));
        if support.revision != table.revision() {
            *support = Support { revision: table.revision(), ..Support::default() };
        }
        let Support { rows_read, members, latest_changes, .. } = &mut *support;
        table.scan(*rows_read..u64::MAX, &[], |first, batch| {
            for change in to_json([batch]) {
                let node = ["kind", "node"].map(|column| change[column].to_string());
                let _ = if change["change"] == "added" {
                    members.insert(node, change.clone())
                } else {
                    members.remove(&node)
                };
                latest_changes.push(change);
            }
            latest_changes.drain(..latest_changes.len().saturating_sub(CHANGES));
            *rows_read = first + batch.num_rows() as u64;
        })?;
        let changes: Vec<_> = latest_changes.iter().rev().collect();
        Ok(json!({ "members": members.values().collect::<Vec<_>>(), "changes": changes }))
    }

    /// The id of the latest alert of the node with each key.
    pub(super) fn latest_alerts(
        &self,
        nodes: impl Iterator<Item = CompactString>,
    ) -> Result<Vec<Option<String>>, Error> {
        let queue = self.queue()?;
        Ok(nodes.map(|node| queue.alerts_of(&node).next_back().map(|entry| entry.alert_id.clone())).collect())
    }
}

/// The latest verdicts on any of `nodes`, the newest first.
fn verdicts<'a>(ledger: &Ledger, nodes: impl Iterator<Item = &'a str>) -> Vec<Value> {
    let all: BTreeMap<_, _> = nodes.flat_map(|node| ledger.on(node)).map(|verdict| (verdict.id, verdict)).collect();
    all.into_values().rev().take(PAGE).map(|verdict| show(verdict, ledger)).collect()
}

/// A verdict, with whether it has been undone.
pub(super) fn show(verdict: &Verdict, ledger: &Ledger) -> Value {
    let mut view = json!(verdict);
    view["undone"] = ledger.is_undone(verdict.id).into();
    view
}
