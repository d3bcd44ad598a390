//! What is kept so that an alert can be justified later: the support set's changes, and the model behind each alert.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Error;
use super::batch::Basis;
use super::erase::unsealed;
use crate::event::Time;
use crate::fingerprint::{Columns, Rows};
use crate::party::Party;
use crate::score::declare::{self, Balance};
use crate::score::refi::Precision;
use crate::score::{Backend, Detector, Fit, Model, Reference, ScoreKind};
use crate::store::{self, Damage};

/// The first byte of a stored model: without the columns about shared things, and with them.
const FORMATS: [u8; 2] = [1, 2];

/// A node's joining or leaving the support set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SupportChange {
    /// The first tick that was scored after it.
    pub tick: u64,
    /// That tick's time.
    pub timestamp: Time,
    /// The version that it led to.
    pub support_version: u64,
    /// The node.
    pub node: CompactString,
    /// Its class.
    pub anomalous: bool,
    /// Whether it joined.
    pub is_added: bool,
}

/// The members of the support set, each with whether it is anomalous.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Members(pub BTreeMap<CompactString, bool>);

impl Members {
    /// What sets a basis that a tick used apart from those of these that are of its kind.
    pub fn changes(&self, Basis { kind, reference, .. }: &Basis, tick: u64, timestamp: Time) -> Vec<SupportChange> {
        let classes = reference.names.iter().zip([false, true]);
        let now: BTreeMap<_, _> =
            classes.flat_map(|(names, class)| names.iter().map(move |name| (name, class))).collect();
        let left = self.0.iter().filter(|&(node, class)| Party::of(node).kind == kind && now.get(node) != Some(class));
        let joined = now.iter().filter(|&(&node, class)| self.0.get(node) != Some(class));
        let change = |(node, &anomalous, is_added): (&CompactString, &bool, bool)| SupportChange {
            tick,
            timestamp,
            support_version: reference.version,
            node: node.clone(),
            anomalous,
            is_added,
        };
        let left = left.map(|(node, class)| (node, class, false));
        left.chain(joined.map(|(&node, class)| (node, class, true))).map(change).collect()
    }

    pub fn apply(&mut self, changes: &[SupportChange]) {
        for SupportChange { node, anomalous, is_added, .. } in changes {
            let _ = if *is_added { self.0.insert(node.clone(), *anomalous) } else { self.0.remove(node) };
        }
    }
}

/// A row of `models/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredModel {
    /// A hash of its bytes.
    pub model_id: String,
    /// The time of the first alert that it made.
    pub timestamp: Time,
    /// A [`Grounds`].
    pub bytes: Vec<u8>,
}

/// All that a score was made from, besides the node's own numbers.
#[derive(Serialize, Deserialize)]
pub struct Grounds {
    /// The detector.
    pub detector: Detector,
    /// The arithmetic of its kernel.
    pub precision: Precision,
    /// What the parts of DECLARE's score weigh.
    pub balance: Balance,
    /// The support set, and the nodes drawn from the population.
    pub reference: Arc<Reference>,
    /// What the detector made of them.
    pub fit: Fit,
}

impl Grounds {
    pub(super) fn store(&self, timestamp: Time) -> StoredModel {
        let bytes = store::encode(&(FORMATS[usize::from(self.reference.columns.has_sharing)], self));
        StoredModel { model_id: format!("{:032x}", xxh3_128(&bytes)), timestamp, bytes }
    }

    /// Reads the bytes of the model called `model_id`.
    pub fn load(model_id: &str, bytes: &[u8]) -> Result<Self, Damage> {
        let whole = unsealed(model_id, bytes).or((format!("{:032x}", xxh3_128(bytes)) == model_id).then_some(bytes));
        match whole.ok_or(Damage("it does not have the hash that names it"))? {
            [format, rest @ ..] if FORMATS.contains(format) => {
                let mut grounds: Self = store::decode(rest)?;
                let reference = Arc::get_mut(&mut grounds.reference).expect("it has just been decoded");
                reference.columns = Columns { has_sharing: *format == FORMATS[1] };
                Ok(grounds)
            }
            _ => Err(Damage("it is in a format that this Edgeprint cannot read")),
        }
    }

    /// The model behind a score of this `kind`, in words.
    pub fn describe(&self, kind: ScoreKind) -> String {
        let Balance { alpha, beta, gamma } = self.balance;
        match &self.fit {
            _ if kind == ScoreKind::Declare => format!("DECLARE, with alpha {alpha}, beta {beta} and gamma {gamma}"),
            Fit::None => format!("the outlier score, against {} nodes", self.reference.typical.rows.len()),
            Fit::Wide(forest, share) => {
                let [trees, splits] = forest.size();
                format!("{trees} trees with {splits} splits, and {:.0}% of the outlier score", 100.0 * share)
            }
            Fit::Refi(_) => "ReFi-GAD".into(),
        }
    }

    /// Computes an alert's score again, from its `fingerprint` and its `model_inputs`.
    pub fn score(self, kind: ScoreKind, fingerprint: &[f32], inputs: &[f32]) -> Result<f32, Error> {
        if kind == ScoreKind::Declare {
            return Ok(declare::combine(inputs, self.balance));
        }
        if fingerprint.len() != self.reference.anomalous.width() || inputs.len() != 5 {
            return Err(Error::OtherColumns);
        }
        let mut model = Model::new(self.detector, Backend::Kernel(self.precision), 1, 0)?;
        model.install(self.fit, &self.reference)?;
        let (mut rows, mut score) = (Rows::new(fingerprint.len()), [0.0]);
        rows.push(fingerprint);
        model.score(&rows, std::array::from_fn(|key| &inputs[key..=key]), &mut score)?;
        Ok(score[0])
    }
}
