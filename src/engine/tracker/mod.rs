//! The first half of the engine: the graph, its fingerprints and the support set.

mod erase;
mod exact;
mod following;
mod models;
mod snapshot;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::exact::Exact;
use self::following::Command;
pub use self::snapshot::Loading;
use self::snapshot::Snapshot;
use super::batch::{Basis, Batch};
use super::judge::Judges;
use super::labels::Labels;
use super::learning::Learning;
use super::population::{Population, draw};
use super::schedule::Schedule;
use super::{Cause, Ruling, Settings};
use crate::event::Tick;
use crate::fingerprint::{Columns, Fingerprints, in_turn};
use crate::graph::{Graph, Node};
use crate::parallel;
use crate::score::{Detector, Drawn, Reference};
use crate::table::{AHEAD, prefetch};

/// Without a new label, the support set is read again once this share of the graph has changed, or this many records.
const REFIT_SHARE: usize = 4;
const REFIT_RECORDS: usize = 1 << 16;

/// The size of the tracker's state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    /// Ticks applied.
    pub ticks: u64,
    /// Live nodes.
    pub nodes: usize,
    /// Edges of the simple graph.
    pub edges: usize,
    /// Nodes with a label, seen or not.
    pub labels: usize,
    /// Of those, the nodes that have been seen.
    pub labels_matched: usize,
    /// Anomalous nodes in the support set.
    pub anomalous_support: usize,
    /// Labelled normal nodes in the support set.
    pub normal_support: usize,
}

/// Applies ticks, and reads the fingerprints of the nodes that each should score.
///
/// In a cluster, the first process's tracker has the others [follow](Self::follow) it, and gets all the rows.
pub struct Tracker {
    /// Tells it from the process's other trackers.
    number: u64,
    settings: Settings,
    graph: Graph,
    fingerprints: Fingerprints,
    labels: Labels,
    learning: Learning,
    population: Population,
    schedule: Schedule,
    /// A follower scores its own rows. The first process leaves that to its scorer.
    judges: Judges,
    /// By kind, for those that have been read since the last change.
    references: BTreeMap<usize, Arc<Reference>>,
    records_since_reference: usize,
    support_version: u64,
    /// Whether any label counted when the support set was last read.
    had_labels: bool,
    ticks: u64,
    /// Kept from [`Self::finish`] until the graph changes.
    exact: Option<Vec<Exact>>,
    snapshot: Option<Snapshot>,
}

impl Tracker {
    /// A tracker that has seen nothing.
    pub fn new(settings: &Settings) -> Self {
        let graph = Graph::among(settings.peers.clone(), settings.window).sharing(&settings.shared);
        let graph = if settings.is_reversible { graph.reversible() } else { graph };
        Self {
            number: following::next_number(),
            fingerprints: Fingerprints::new(
                &graph,
                settings.tolerance,
                settings.seed,
                settings.detector == Detector::Wide,
            ),
            graph,
            labels: Labels::new(settings),
            learning: Learning::default(),
            population: Population::default(),
            schedule: Schedule::new(settings.peers.share),
            judges: Judges::default(),
            references: BTreeMap::new(),
            records_since_reference: 0,
            support_version: 0,
            had_labels: false,
            ticks: 0,
            exact: None,
            snapshot: None,
            settings: settings.clone(),
        }
    }

    /// Applies a tick, and appends the nodes that it scores to `batch`.
    pub fn advance(&mut self, tick: &Tick, batch: &mut Batch) {
        self.command(|| Command::Advance(Cow::Borrowed(tick)));
        self.take(tick, &[]);
        let first = batch.events.len();
        batch.events.append(&tick.events);
        if self.settings.scores_transactions {
            batch.transactions.push((self.ticks - 1, first..batch.events.len()));
        }
        self.score(batch);
    }

    /// The same for a tick that brings people's verdicts, and nothing else.
    pub fn rule(&mut self, rulings: &[Ruling], batch: &mut Batch) {
        self.command(|| Command::Rule(rulings.into()));
        self.take(&Tick::default(), rulings);
        self.score(batch);
    }

    fn score(&mut self, batch: &mut Batch) {
        if !self.learning.is_deferred && self.learning.is_due(&self.graph) {
            batch.failure = batch.failure.take().or(self.learn_now().err());
        }
        for (kind, turns) in self.choose(batch) {
            let rows = batch.len();
            self.read(kind, turns.clone(), batch);
            batch.gather(&mut self.judges, &self.settings);
            if batch.len() > rows {
                batch.end_tick(self.settings.alerts.limit_of(self.graph.kinds(), kind));
            }
            let nodes = &self.schedule.nodes[turns];
            batch.declare(self.learning.assess(&self.graph, nodes, self.settings.seed, Some(self.ticks)));
        }
    }

    /// Applies a tick whose results are known, leaving the state as [`Self::advance`] did.
    pub fn redo(&mut self, tick: &Tick) {
        self.command(|| Command::Redo(Cow::Borrowed(tick)));
        self.take(tick, &[]);
        let batch = &mut Batch::default();
        self.choose(batch).into_iter().for_each(|(kind, turns)| self.read(kind, turns, batch));
    }

    /// Chooses the last tick's nodes. Gives each kind among them, with its nodes' places in the schedule.
    fn choose(&mut self, batch: &mut Batch) -> Vec<(usize, Range<usize>)> {
        let Self { graph, schedule, labels, .. } = self;
        batch.confirmations.append(&mut labels.confirmations);
        schedule.choose(graph, &self.fingerprints, &labels.changed, self.settings.scores_transactions);
        let before = |kind| schedule.nodes.partition_point(|&node| graph.kinds().of(node) < kind);
        let turns = graph.kinds().all().map(|kind| (kind, before(kind)..before(kind + 1)));
        // No process can read alone.
        let is_read = |kind| !graph.peers().is_alone() && graph.kinds().count(kind) > 0;
        turns.filter(|(kind, turns)| !turns.is_empty() || is_read(*kind)).collect()
    }

    /// Appends the rows of the scheduled nodes of one kind.
    fn read(&mut self, kind: usize, turns: Range<usize>, batch: &mut Batch) {
        let (ranked, reference) = (self.population.samples[kind].keys.clone(), self.current_reference(kind));
        let (graph, nodes, causes) = (&self.graph, &self.schedule.nodes[turns.clone()], &self.schedule.causes[turns]);
        let (subjects, values, rows) = batch.open(&Basis { kind: graph.kinds().name(kind).into(), ranked, reference });
        let (fingerprints, labels, first_row) = (&self.fingerprints, &self.labels, rows.len());
        let identify = || subjects.push(graph, labels, self.ticks - 1, nodes, causes);
        parallel::both(nodes.len(), || fingerprints.read(graph, nodes, values, rows), identify);
        if let Some(memory) = &mut self.labels.memory {
            let active = nodes.iter().zip(causes).zip(rows.iter().skip(first_row)).enumerate();
            for (index, ((&node, _), row)) in active.filter(|(_, ((_, cause), _))| **cause == Cause::Event) {
                memory.prefetch(nodes.get(index + AHEAD / 2), nodes.get(index + AHEAD));
                nodes.get(index + AHEAD).inspect(|&&later| prefetch(graph.vertex(later)));
                memory.observe(node, row, graph.events(node), graph.newest().unwrap_or_default());
            }
        }
    }

    /// Applies a tick without scoring it, for callers that want only the final rows.
    pub fn apply(&mut self, tick: &Tick) {
        self.command(|| Command::Apply(Cow::Borrowed(tick)));
        self.take(tick, &[]);
    }

    fn take(&mut self, tick: &Tick, rulings: &[Ruling]) {
        let Self { graph, fingerprints, labels, settings, .. } = self;
        graph.apply(tick);
        // The rounds of a cluster come one at a time.
        let is_rescaled = parallel::both(
            if graph.peers().is_alone() { graph.changes().dead.len() } else { 0 },
            || fingerprints.update(graph),
            || labels.follow_departures(graph),
        );
        self.population.update(graph, fingerprints, settings, is_rescaled);
        let has_new_support = labels.update(graph, fingerprints, &tick.labels, rulings);
        self.records_since_reference += graph.changes().records;
        if has_new_support
            || is_rescaled
            || self.records_since_reference > REFIT_RECORDS.min(graph.size() / REFIT_SHARE)
        {
            self.references.clear();
        }
        if settings.detector == Detector::Declare && self.learning.follow(graph) {
            self.references.clear();
        }
        self.exact.take_if(|_| graph.changes().records > 0);
        self.snapshot.iter_mut().for_each(|snapshot| snapshot.follow(graph));
        self.ticks += 1;
    }

    fn current_reference(&mut self, kind: usize) -> Arc<Reference> {
        self.references.get(&kind).cloned().unwrap_or_else(|| {
            let sample = in_turn(self.population.samples[kind].nodes.clone(), self.settings.seed);
            let reference = self.read_reference(kind, sample.into_iter().map(|node| (node, node)));
            self.references.entry(kind).or_insert(reference).clone()
        })
    }

    /// Reads a kind's support set as it stands, and the first suitable nodes of `sample`, each of which has a ticket.
    fn read_reference(&mut self, kind: usize, sample: impl Iterator<Item = (Node, u32)>) -> Arc<Reference> {
        let (graph, kinds) = (&self.graph, self.graph.kinds());
        let [(normal, normal_names), (anomalous, anomalous_names)] =
            self.labels.rows(graph, &self.fingerprints, kinds.name(kind));
        let is_suitable = |&(node, _): &(Node, u32)| {
            graph.is_live(node) && kinds.of(node) == kind && self.labels.of(node) != Some(true)
        };
        let sample: Vec<_> = sample.filter(is_suitable).collect();
        let [typical, active] = draw(&self.graph, &sample).map(|drawn| {
            let (nodes, tickets): (Vec<_>, _) = drawn.into_iter().unzip();
            Drawn { rows: self.fingerprints.rows(&self.graph, &nodes), tickets }
        });
        // Withdrawing the last label is a change too.
        let has_labels = self.labels.counted > 0;
        self.support_version += u64::from(std::mem::replace(&mut self.had_labels, has_labels) || has_labels);
        self.records_since_reference = 0;
        Arc::new(Reference {
            version: self.support_version,
            anomalous,
            normal,
            names: [normal_names, anomalous_names],
            columns: Columns::of(graph),
            unit: self.fingerprints.unit(),
            typical,
            active,
        })
    }

    /// Takes back every label, so that one graph can be tried with several sets of them.
    pub fn forget_labels(&mut self) {
        self.command(|| Command::ForgetLabels);
        self.labels.clear(&self.graph, &mut self.fingerprints);
        self.references.clear();
    }

    /// The graph of the window.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The size of the state.
    pub fn stats(&self) -> Stats {
        let [normal_support, anomalous_support] = self.labels.support_sizes();
        Stats {
            ticks: self.ticks,
            nodes: self.graph.node_count(),
            edges: self.graph.edge_count(),
            labels: self.labels.len(),
            labels_matched: self.labels.counted,
            anomalous_support,
            normal_support,
        }
    }
}
