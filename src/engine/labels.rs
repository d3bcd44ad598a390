//! Labels, from their arrival to their place in the support set.

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::sighting::{Sighting, sight};
use crate::alert::Standing;
use crate::event::{Label, Time};
use crate::fingerprint::{Fingerprints, Rows};
use crate::graph::{Graph, Node};
use crate::party::{ByKind, Party};
use crate::score::{Memory, SupportSet};

/// This bounds the memory that a flood of labels takes.
const SIGHTED_AT_ONCE: usize = 4096;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Verdict {
    anomalous: bool,
    /// Whether its node has been seen, and so offered to the support set.
    pub(super) is_counted: bool,
    /// If it is a [`Ruling`], the label that it overruled, which counts again if it is withdrawn.
    overruled: Option<Option<bool>>,
}

/// What a person's verdict has the engine do about one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// The node.
    pub node: CompactString,
    /// What to do.
    pub order: Order,
}

/// The orders that a [`Ruling`] can give.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Label it as anomalous, or as normal.
    Label(bool),
    /// Take that back, unless a label from the input has replaced it.
    Withdraw,
    /// Keep it from alerting for this long in event time, in place of any earlier snooze.
    Snooze(Time),
}

/// Every label, whether or not its node has been seen, and the support set drawn from them.
#[derive(Serialize, Deserialize)]
pub(super) struct Labels {
    pub(super) verdicts: HashMap<CompactString, Verdict>,
    /// For each live node with a label, whether it is anomalous.
    #[serde(skip)]
    by_node: Vec<Option<bool>>,
    /// Normal, then anomalous.
    pub(super) support: ByKind<[SupportSet; 2]>,
    #[serde(skip)]
    support_size: usize,
    /// Kept only where nodes can fade: with a window.
    pub memory: Option<Memory>,
    /// Live nodes whose label changed in the last tick.
    #[serde(skip)]
    pub changed: Vec<Node>,
    /// Every node whose label did, with whether it is now confirmed.
    #[serde(skip)]
    pub confirmations: Vec<(CompactString, bool)>,
    pub counted: usize,
    /// When each snooze ends.
    pub(super) snoozes: HashMap<CompactString, Time>,
}

impl Labels {
    pub fn new(settings: &Settings) -> Self {
        Self {
            verdicts: HashMap::default(),
            by_node: Vec::new(),
            support: ByKind::default(),
            support_size: settings.support_size,
            memory: settings.window.map(|_| Memory::new(settings.label_horizon, settings.peers.share)),
            changed: Vec::new(),
            confirmations: Vec::new(),
            counted: 0,
            snoozes: HashMap::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.verdicts.len()
    }

    /// The normal nodes in the support sets of all kinds, and the anomalous.
    pub fn support_sizes(&self) -> [usize; 2] {
        [0, 1].map(|class| self.support.values().map(|classes| classes[class].len()).sum())
    }

    /// Whether a live node is anomalous, if it has a label.
    #[inline]
    pub fn of(&self, node: Node) -> Option<bool> {
        self.by_node[node as usize]
    }

    /// Whether verdicts let a live node alert.
    #[inline]
    pub fn standing(&self, graph: &Graph, node: Node) -> Standing {
        match self.of(node) {
            Some(true) => Standing::Confirmed,
            _ if self.snoozes.is_empty() => Standing::Open,
            _ if self.snoozes.get(graph.name(node)).copied() > graph.newest() => Standing::Snoozed,
            _ => Standing::Open,
        }
    }

    /// Takes a tick's labels and rulings, after [`Self::follow_departures`].
    ///
    /// Returns whether the support set's members may have changed.
    pub fn update(
        &mut self,
        graph: &Graph,
        fingerprints: &mut Fingerprints,
        labels: &[Label],
        rulings: &[Ruling],
    ) -> bool {
        self.changed.clear();
        self.confirmations.clear();
        let mut uncounted = Vec::new();
        for &node in graph.changes().born.iter().filter(|_| !self.verdicts.is_empty()) {
            if let Some(verdict) = self.verdicts.get(graph.name(node)).filter(|_| graph.is_live(node)) {
                self.by_node[node as usize] = Some(verdict.anomalous);
                fingerprints.confirm(graph, node, verdict.anomalous);
                uncounted.extend((!verdict.is_counted).then(|| graph.name(node)));
            }
        }
        for &Label { node: ref name, anomalous } in labels {
            self.set(graph, fingerprints, name, Some(anomalous), None);
            uncounted.push(name);
        }
        for &Ruling { node: ref name, order } in rulings {
            let (before, now) = (self.verdicts.get(name).copied(), graph.newest().unwrap_or_default());
            match (order, before.and_then(|before| before.overruled)) {
                (Order::Snooze(span), _) => {
                    self.snoozes.insert(name.clone(), now + span);
                    self.snoozes.retain(|_, until| *until > now);
                    continue;
                }
                (Order::Label(anomalous), overruled) => {
                    let overruled = overruled.unwrap_or(before.map(|before| before.anomalous));
                    self.set(graph, fingerprints, name, Some(anomalous), Some(overruled));
                }
                (Order::Withdraw, Some(overruled)) => self.set(graph, fingerprints, name, overruled, None),
                (Order::Withdraw, None) => continue,
            }
            uncounted.push(name);
        }
        let mut is_changed = false;
        for names in uncounted.chunks(SIGHTED_AT_ONCE) {
            let sightings = sight(graph, fingerprints, self.memory.as_ref(), names);
            names.iter().zip(sightings).for_each(|(name, sighting)| is_changed |= self.count(name, sighting));
        }
        is_changed
    }

    /// Gives a node a label, or none.
    fn set(
        &mut self,
        graph: &Graph,
        fingerprints: &mut Fingerprints,
        name: &str,
        label: Option<bool>,
        overruled: Option<Option<bool>>,
    ) {
        let before = match label {
            Some(anomalous) => self.verdicts.insert(name.into(), Verdict { anomalous, is_counted: false, overruled }),
            None => self.verdicts.remove(name),
        };
        self.counted -= usize::from(before.is_some_and(|before| before.is_counted));
        self.confirmations.push((name.into(), label == Some(true)));
        if let Some(node) = graph.find(name) {
            self.by_node[node as usize] = label;
            fingerprints.confirm(graph, node, label == Some(true));
            self.changed.push(node);
        }
    }

    /// Remembers the nodes that left in the graph's last tick.
    pub fn follow_departures(&mut self, graph: &Graph) {
        self.by_node.resize(graph.slots(), None);
        let Some(memory) = &mut self.memory else { return };
        let now = graph.newest().unwrap_or_default();
        memory.grow(graph.slots());
        graph.changes().dead.iter().for_each(|&node| self.by_node[node as usize] = None);
        memory.depart_all(&graph.changes().dead, |node| graph.name(node), now, graph.peers());
        memory.forget(now);
    }

    /// Puts a node in the support set if it has a label and anything is known of it. Returns whether the set changed.
    fn count(&mut self, name: &str, sighting: Option<Sighting>) -> bool {
        let support = self.support.of(Party::of(name).kind);
        let portrait = support.iter_mut().find_map(|class| class.dismiss(name));
        let (was_in, mut portrait) = (portrait.is_some(), portrait.unwrap_or_default());
        sighting.inspect(|(row, events)| portrait.follow(row, *events));
        let Some(verdict) = self.verdicts.get_mut(name).filter(|_| !portrait.row.is_empty()) else { return was_in };
        self.counted += usize::from(!std::mem::replace(&mut verdict.is_counted, true));
        support[usize::from(verdict.anomalous)].admit(name, portrait, self.support_size);
        true
    }

    /// The normal and the anomalous support of a kind, as their nodes now stand.
    pub fn rows(&mut self, graph: &Graph, fingerprints: &Fingerprints, kind: &str) -> [(Rows, Vec<CompactString>); 2] {
        let classes = self.support.of(kind);
        let (names, portraits): (Vec<_>, Vec<_>) = classes.iter_mut().flat_map(SupportSet::entries_mut).unzip();
        for (portrait, sighting) in portraits.into_iter().zip(sight(graph, fingerprints, self.memory.as_ref(), &names))
        {
            sighting.inspect(|(row, events)| portrait.follow(row, *events));
        }
        classes.each_ref().map(|class| class.rows(fingerprints.width()))
    }

    /// Ties labels that have just been loaded to the graph's nodes.
    pub fn attach(&mut self, graph: &Graph, fingerprints: &mut Fingerprints, settings: &Settings) {
        self.support_size = settings.support_size;
        self.by_node.resize(graph.slots(), None);
        for (name, verdict) in &self.verdicts {
            if let Some(node) = graph.find(name) {
                self.by_node[node as usize] = Some(verdict.anomalous);
                fingerprints.confirm(graph, node, verdict.anomalous);
            }
        }
    }

    /// Takes back every label.
    pub fn clear(&mut self, graph: &Graph, fingerprints: &mut Fingerprints) {
        for (name, _) in self.verdicts.drain() {
            if let Some(node) = graph.find(&name) {
                self.by_node[node as usize] = None;
                fingerprints.confirm(graph, node, false);
            }
        }
        (self.support, self.counted) = Default::default();
    }
}
