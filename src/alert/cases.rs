//! Connected alerts, as one case.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Alert;
use crate::event::{DAY, Time};

/// A case takes alerts for this long after its first, and up to this many nodes. Chance ties would otherwise chain
/// unrelated alerts without end.
const OPEN_FOR: Time = 30 * DAY;
const MOST_NODES: usize = 100;

/// What sharing a tie says of two alerts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Nothing: it is a hub.
    Nothing,
    /// That they are connected, if they share another too. It may be a shop or a landlord.
    Little,
    /// That they are connected: it is confirmed, a suspect, or a thing that few use.
    Much,
}

/// The open cases.
///
/// An alert joins a case if its node is a member or a member's tie, if a tie of its own is a member, or if it shares
/// enough ties with a member.
#[derive(Default, Serialize, Deserialize)]
pub struct Cases {
    count: u64,
    /// When each was opened, and its nodes.
    pub(super) open: BTreeMap<u64, (Time, Vec<CompactString>)>,
    /// Each of those nodes' case and ties.
    pub(super) members: HashMap<CompactString, (u64, Vec<CompactString>)>,
    /// The members that each node is a tie of.
    pub(super) tied: HashMap<CompactString, BTreeSet<CompactString>>,
}

impl Cases {
    /// The case for an alert, and the younger ones that it joins to that.
    pub fn find(&mut self, alert: &Alert, sharing: impl Fn(&str) -> Sharing) -> (u64, Vec<u64>) {
        self.close_old(alert.timestamp);
        let tied_to = |node| self.tied.get(node).into_iter().flatten().take(MOST_NODES);
        let mut connected = Vec::from_iter([&alert.node].into_iter().chain(&alert.ties).chain(tied_to(&alert.node)));
        let mut met = BTreeSet::new();
        for tie in alert.ties.iter().filter(|&tie| self.tied.contains_key(tie)) {
            match sharing(tie) {
                Sharing::Nothing => {}
                says => connected.extend(tied_to(tie).filter(|&member| !met.insert(member) || says == Sharing::Much)),
            }
        }
        let (mut cases, mut nodes) = (BTreeSet::new(), usize::from(!self.members.contains_key(&alert.node)));
        for &(case, _) in connected.into_iter().filter_map(|node| self.members.get(node)) {
            let size = self.open[&case].1.len();
            if nodes + size <= MOST_NODES && cases.insert(case) {
                nodes += size;
            }
        }
        (cases.pop_first().unwrap_or(self.count + 1), cases.into_iter().collect())
    }

    /// Notes an alert, which has been given its case.
    pub fn add(&mut self, alert: &Alert) {
        self.close_old(alert.timestamp);
        self.count = self.count.max(alert.case_id);
        let merged = alert.merged_cases.iter().filter_map(|younger| self.open.remove(younger));
        let mut joining: Vec<_> = merged.flat_map(|(_, nodes)| nodes).collect();
        for node in &joining {
            self.members.entry(node.clone()).and_modify(|(case, _)| *case = alert.case_id);
        }
        joining.extend((!self.untie(&alert.node)).then(|| alert.node.clone()));
        self.open.entry(alert.case_id).or_insert((alert.timestamp, Vec::new())).1.extend(joining);
        self.members.insert(alert.node.clone(), (alert.case_id, alert.ties.clone()));
        for tie in &alert.ties {
            self.tied.entry(tie.clone()).or_default().insert(alert.node.clone());
        }
    }

    fn close_old(&mut self, now: Time) {
        while let Some(oldest) = self.open.first_entry().filter(|oldest| now - oldest.get().0 >= OPEN_FOR) {
            for node in oldest.remove().1 {
                self.untie(&node);
            }
        }
    }

    /// Forgets a node's case and ties, and returns whether it had any.
    pub(super) fn untie(&mut self, node: &str) -> bool {
        let Some((_, ties)) = self.members.remove(node) else { return false };
        for tie in ties {
            if self.tied.get_mut(&tie).is_some_and(|members| members.remove(node) && members.is_empty()) {
                self.tied.remove(&tie);
            }
        }
        true
    }
}
