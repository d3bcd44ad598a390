//! Fingerprints on their way from the tracker to the scorer.

use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::judge::Judges;
use super::labels::Labels;
use super::{Cause, Error, Scores, Settings};
use crate::alert::{Limit, Standing};
use crate::cluster::unaligned;
use crate::event::Events;
use crate::fingerprint::{Keys, Rows, Values};
use crate::graph::{Graph, Node};
use crate::score::Reference;
use crate::table::fetching;
use crate::{parallel, store};

/// The nodes that one task identifies.
const TASK_SUBJECTS: usize = 512;

/// What rows are measured against.
#[derive(Clone)]
pub(super) struct Basis {
    /// The kind of their nodes.
    pub kind: CompactString,
    /// The keys that ranks are taken among.
    pub ranked: Arc<[Keys]>,
    pub reference: Arc<Reference>,
}

/// Rows in a row that share a basis.
pub(super) struct Segment {
    pub basis: Basis,
    pub rows: Rows,
    /// The parts of their scores, if DECLARE has made them.
    pub declared: Vec<f32>,
    /// What other processes have made of the rows that they read, each with the place of its first.
    pub assessed: Vec<(usize, Assessment)>,
    /// Where each tick's rows end, and which of them may alert. Final rows are in no tick, and raise no alerts.
    pub ticks: Vec<(Mark, Option<Limit>)>,
}

/// The ranks and scores of some rows.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Assessment {
    pub ranks: [Vec<f32>; 5],
    pub scores: Vec<f32>,
}

/// How many of each thing a batch had at some point.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub rows: usize,
    pub events: usize,
    pub confirmations: usize,
}

/// Who each row is about.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Subjects {
    /// The columns that come from neither the fingerprint nor the scorer.
    pub scores: Scores,
    pub standings: Vec<Standing>,
}

impl Subjects {
    /// Appends who each node is, and why it is scored in the tick numbered `tick`.
    pub fn push(&mut self, graph: &Graph, labels: &Labels, tick: u64, nodes: &[Node], causes: &[Cause]) {
        if nodes.len() <= TASK_SUBJECTS {
            return self.push_few(graph, labels, tick, nodes, causes);
        }
        let mut parts: Vec<_> = nodes.chunks(TASK_SUBJECTS).map(|_| Self::default()).collect();
        let tasks = parts.iter_mut().zip(nodes.chunks(TASK_SUBJECTS).zip(causes.chunks(TASK_SUBJECTS)));
        parallel::each(tasks, nodes.len(), |(part, (nodes, causes))| part.push_few(graph, labels, tick, nodes, causes));
        parts.into_iter().for_each(|part| self.append(part));
    }

    fn push_few(&mut self, graph: &Graph, labels: &Labels, tick: u64, nodes: &[Node], causes: &[Cause]) {
        let scores = &mut self.scores;
        let rows = scores.len() + nodes.len();
        scores.tick.resize(rows, tick);
        scores.timestamp.resize(rows, graph.newest().unwrap_or_default());
        scores.cause.extend(causes);
        scores.labelled.extend(nodes.iter().map(|&node| labels.of(node).is_some()));
        self.standings.extend(nodes.iter().map(|&node| labels.standing(graph, node)));
        for &node in fetching(nodes, |&node| graph.prefetch_texts(node)) {
            scores.node.push(graph.name(node));
            scores.event_id.push(graph.latest_event(node));
        }
    }

    fn append(&mut self, Self { scores: more, standings }: Self) {
        let scores = &mut self.scores;
        scores.tick.extend(more.tick);
        scores.timestamp.extend(more.timestamp);
        scores.cause.extend(more.cause);
        scores.labelled.extend(more.labelled);
        scores.node.append(&more.node);
        scores.event_id.append(&more.event_id);
        self.standings.extend(standings);
    }
}

/// The nodes to score from one tick or more. How ticks are grouped into batches changes no result.
#[derive(Default)]
pub struct Batch {
    pub(super) subjects: Subjects,
    pub(super) values: Vec<Values>,
    pub(super) segments: Vec<Segment>,
    pub(super) events: Events,
    pub(super) confirmations: Vec<(CompactString, bool)>,
    /// Each tick whose events get their parties' scores, and those events.
    pub(super) transactions: Vec<(u64, Range<usize>)>,
    /// What went wrong in making it, for the scorer to report.
    pub(super) failure: Option<Error>,
}

impl Batch {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The fingerprints of the last nodes that have one basis.
    pub fn into_rows(mut self) -> Rows {
        self.segments.pop().map(|segment| segment.rows).unwrap_or_default()
    }

    /// Has every other process score the rows of its open segment, and moves them to the first.
    pub(super) fn gather(&mut self, judges: &mut Judges, settings: &Settings) {
        let report = || {
            let Self { subjects, values, mut segments, .. } = std::mem::take(self);
            // One with no rows is assessed too, so that a model is fitted under the same ranks in every process.
            let segment = segments.pop().expect("a segment is open");
            store::encode(&(
                subjects,
                Bytes::new(bytemuck::cast_slice(&values)),
                Bytes::new(bytemuck::cast_slice(segment.rows.as_flattened())),
                judges.assess(&segment, settings).map_err(|error| error.to_string()),
            ))
        };
        let reports = if settings.peers.is_alone() { Vec::new() } else { settings.peers.report(report) };
        for (report, process) in reports.iter().zip(1..) {
            let (subjects, values, rows, assessment): (_, &[u8], &[u8], Result<_, _>) =
                store::decode(report).expect("all are of one version");
            self.subjects.append(subjects);
            self.values.extend(unaligned::<Values>(values));
            let segment = self.segments.last_mut().expect("a segment is open");
            match assessment {
                Ok(_) if rows.is_empty() => {}
                Ok(assessment) => segment.assessed.push((segment.rows.len(), assessment)),
                Err(cause) => self.failure = Some(Error::Elsewhere { process, cause }),
            }
            segment.rows.append_bytes(rows);
        }
    }

    /// Says that the rows appended last were those of one tick and one kind.
    pub(super) fn end_tick(&mut self, limit: Option<Limit>) {
        let mark = Mark { rows: self.len(), events: self.events.len(), confirmations: self.confirmations.len() };
        self.segments.last_mut().into_iter().for_each(|segment| segment.ticks.push((mark, limit)));
    }

    /// Takes DECLARE's parts of scores for the rows that were appended last.
    pub(super) fn declare(&mut self, scores: Result<Vec<f32>, Error>) {
        match (scores, self.segments.last_mut()) {
            (Ok(scores), Some(segment)) => segment.declared.extend(scores),
            (scores, _) => self.failure = self.failure.take().or(scores.err()),
        }
    }

    /// Where to append nodes, their values, and their rows that are measured against `basis`.
    pub(super) fn open(&mut self, basis: &Basis) -> (&mut Subjects, &mut Vec<Values>, &mut Rows) {
        let is_same = |last: &Segment| {
            Arc::ptr_eq(&last.basis.ranked, &basis.ranked) && Arc::ptr_eq(&last.basis.reference, &basis.reference)
        };
        if !self.segments.last().is_some_and(is_same) {
            self.segments.push(Segment {
                basis: basis.clone(),
                rows: Rows::new(basis.reference.anomalous.width()),
                declared: Vec::new(),
                assessed: Vec::new(),
                ticks: Vec::new(),
            });
        }
        (&mut self.subjects, &mut self.values, &mut self.segments.last_mut().expect("a segment is open").rows)
    }
}
