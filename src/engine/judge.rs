//! The scores of one kind of node, and the reasons for them.

use std::sync::Arc;

use super::audit::Grounds;
use super::batch::{Assessment, Basis, Segment};
use super::{Error, Scores, Settings, StoredModel};
use crate::alert::{Alert, Typical, declared_reasons, describe, weigh_columns};
use crate::fingerprint::{Ranking, Rows, column_name};
use crate::parallel;
use crate::party::{ACCOUNT, Party};
use crate::score::declare::{self, Balance};
use crate::score::{Backend, Detector, Model, ScoreKind};

/// A judge for each kind of node that has been met.
#[derive(Default)]
pub(super) struct Judges(pub Vec<Judge>);

impl Judges {
    pub fn of(&mut self, kind: &str, settings: &Settings) -> Result<&mut Judge, Error> {
        if let Some(place) = self.0.iter().position(|judge| judge.takes(kind)) {
            return Ok(&mut self.0[place]);
        }
        Ok(self.0.push_mut(Judge::new(settings, Backend::of(settings.device, settings.precision)?)?))
    }

    /// Ranks and scores a segment's rows for another process.
    pub fn assess(&mut self, Segment { basis, rows, .. }: &Segment, settings: &Settings) -> Result<Assessment, Error> {
        let (judge, mut assessment) = (self.of(&basis.kind, settings)?, Assessment::default());
        judge.adopt(basis)?;
        judge.assess(rows, &mut assessment.ranks, &mut assessment.scores).map(|()| assessment)
    }
}

/// A model and rankings, kept in step with the bases that its kind's rows come with.
pub(super) struct Judge {
    pub model: Model,
    detector: Detector,
    balance: Balance,
    rankings: [Ranking; 5],
    /// What the model and the rankings were made from.
    basis: Option<Basis>,
    /// Whether the support set has been read again since its changes were last recorded.
    pub has_new_support: bool,
    /// The model's id and its population's typical values, once an alert has needed them.
    explained: Option<(String, Typical)>,
}

impl Judge {
    pub fn new(settings: &Settings, backend: Backend) -> Result<Self, Error> {
        Ok(Self {
            model: Model::new(settings.detector, backend, settings.support_size, settings.seed)?,
            detector: settings.detector,
            balance: settings.declare.balance,
            rankings: std::array::from_fn(|_| Ranking::new(std::iter::empty())),
            basis: None,
            has_new_support: false,
            explained: None,
        })
    }

    /// Whether it has scored nodes of this kind, or of none yet.
    fn takes(&self, kind: &str) -> bool {
        self.basis.as_ref().is_none_or(|basis| basis.kind == kind)
    }

    /// Remakes whatever was made from another basis.
    pub fn adopt(&mut self, basis: &Basis) -> Result<(), Error> {
        if !self.basis.as_ref().is_some_and(|old| Arc::ptr_eq(&old.ranked, &basis.ranked)) {
            self.rankings = std::array::from_fn(|column| Ranking::new(basis.ranked.iter().map(|keys| keys[column])));
        }
        if !self.basis.as_ref().is_some_and(|old| Arc::ptr_eq(&old.reference, &basis.reference)) {
            self.model.fit(&basis.reference, &self.rankings)?;
            (self.explained, self.has_new_support) = (None, true);
        }
        self.basis = Some(basis.clone());
        Ok(())
    }

    /// Appends the ranks and scores of a segment whose basis has been adopted.
    pub fn score(&mut self, segment: &Segment, scores: &mut Scores) -> Result<(), Error> {
        let (Segment { basis, rows, declared, assessed, .. }, start) = (segment, scores.score.len());
        let Scores { score, ranks, score_kind, support_version, .. } = scores;
        support_version.resize(start + rows.len(), basis.reference.version);
        let kind = if declared.is_empty() { self.model.fitted().kind() } else { ScoreKind::Declare };
        score_kind.resize(start + rows.len(), kind);
        if kind == ScoreKind::Declare {
            self.rank(rows, ranks);
            let rounds = declared.chunks(declared.len() / rows.len());
            score.extend(rounds.map(|rounds| declare::combine(rounds, self.balance)));
            return Ok(());
        }
        for (first, given) in assessed {
            self.assess(&rows.part(score.len() - start..*first), ranks, score)?;
            ranks.iter_mut().zip(&given.ranks).for_each(|(ranks, given)| ranks.extend(given));
            score.extend(&given.scores);
        }
        self.assess(&rows.part(score.len() - start..rows.len()), ranks, score)
    }

    fn rank(&self, rows: &Rows, ranks: &mut [Vec<f32>; 5]) {
        let columns = ranks.iter_mut().zip(&self.rankings).enumerate();
        parallel::each(columns, rows.len(), |(column, (ranks, ranking))| {
            let start = ranks.len();
            ranks.extend(rows.column(column));
            ranking.rank_all(&mut ranks[start..]);
        });
    }

    fn assess(&mut self, rows: &Rows, ranks: &mut [Vec<f32>; 5], scores: &mut Vec<f32>) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let start = scores.len();
        self.rank(rows, ranks);
        scores.resize(start + rows.len(), 0.0);
        self.model.score(rows, ranks.each_ref().map(|ranks| &ranks[start..]), &mut scores[start..])
    }

    /// The alert for the row at `index` of that segment, which is `row` of `scores`. A new model is added to `models`.
    pub fn explain(
        &mut self,
        (segment, index): (&Segment, usize),
        (scores, row): (&Scores, usize),
        models: &mut Vec<StoredModel>,
    ) -> Result<Alert, Error> {
        let (Self { detector, balance, .. }, reference) = (&*self, &segment.basis.reference);
        let (detector, balance, timestamp) = (*detector, *balance, scores.timestamp[row]);
        let (model_id, typical) = self.explained.get_or_insert_with(|| {
            let (precision, fit) = (self.model.precision(), self.model.fitted().clone());
            let grounds = Grounds { detector, precision, balance, reference: reference.clone(), fit };
            (models.push_mut(grounds.store(timestamp)).model_id.clone(), Typical::of(&reference.typical.rows))
        });
        let (fingerprint, ranks) = (segment.rows.row(index), scores.ranks.each_ref().map(|ranks| ranks[row]));
        let (tick, Party { kind, id }) = (scores.tick[row], Party::of(scores.node.get(row)));
        let (model_inputs, reasons) = match segment.declared.len() / segment.rows.len() {
            0 => {
                let places = weigh_columns(&mut self.model, fingerprint, ranks, typical)?.into_iter();
                let reason = |(place, _)| {
                    (column_name(reference.columns.at(place)), describe(place, fingerprint, kind, typical, reference))
                };
                (&ranks[..], places.map(reason).collect())
            }
            width => {
                let rounds = &segment.declared[index * width..][..width];
                (rounds, declared_reasons(rounds, balance, kind))
            }
        };
        let (reason_columns, mut reasons): (_, Vec<_>) = reasons.into_iter().unzip();
        if reasons.is_empty() {
            reasons.push("no single measure raised its score".into());
        }
        Ok(Alert {
            alert_id: if kind == ACCOUNT { format!("{tick}:{id}") } else { format!("{tick}-{kind}:{id}") },
            tick,
            timestamp,
            node: scores.node.get(row).into(),
            score: scores.score[row],
            event_id: scores.event_id.get(row).into(),
            reasons,
            reason_columns,
            similar: typical.similar(fingerprint, reference),
            score_kind: scores.score_kind[row],
            support_version: reference.version,
            model_id: model_id.clone(),
            fingerprint: fingerprint.to_vec(),
            model_inputs: model_inputs.to_vec(),
            ..Alert::default()
        })
    }
}
