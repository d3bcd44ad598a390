//! Few-shot evaluation: label a few nodes, and see how the rest are ranked at the end of the input.

use compact_str::CompactString;
use foldhash::HashMap;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Accuracy, Error};
use crate::engine::{self, Scorer, Tracker};
use crate::event::{Label, Tick};
use crate::score::suggest::{Candidate, suggest};
use crate::source::{self, Input};

/// The labels a class gets where the smaller class has under twice as many as were asked for.
const SCARCE_SHOTS: usize = 10;

/// How nodes are chosen for labelling by someone who does not know their classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Pick {
    /// Those that `suggest` lists.
    Suggested,
    /// Those with the highest scores.
    Top,
    /// Any.
    Random,
}

/// Which labels a trial is given.
#[derive(Clone, Copy, Debug)]
pub struct Protocol {
    /// Labels a class.
    pub shots: usize,
    /// Whether the normal labels are withheld.
    pub positives_only: bool,
    /// The share of each class's labels that is wrong.
    pub flipped: f64,
    /// How many more nodes are labelled once those have been scored with, and how they are chosen.
    pub more: (usize, Pick),
}

/// A data set that has been through the engine, ready to be tried with any labels.
pub struct FewShot {
    tracker: Tracker,
    scorer: Scorer,
    truth: HashMap<CompactString, bool>,
    /// The live nodes that are normal, then those that are anomalous.
    classes: [Vec<CompactString>; 2],
}

impl FewShot {
    /// Runs the events and attributes of `input`, and keeps its labels as the truth.
    pub fn new(mut input: Input, source: &source::Settings, engine: &engine::Settings) -> Result<Self, Error> {
        let mut labels = std::mem::take(&mut input.labels);
        labels.sort_by_key(|label| label.time);
        let truth: HashMap<_, _> =
            labels.into_iter().map(|label| (label.record.node, label.record.anomalous)).collect();
        let (mut tracker, scorer) = (Tracker::new(engine), Scorer::new(engine)?);
        input.into_ticks(source).for_each(|tick| tracker.apply(&tick));

        let mut classes = [Vec::new(), Vec::new()];
        for name in tracker.graph().nodes().map(|node| tracker.graph().name(node)) {
            if let Some(&anomalous) = truth.get(name) {
                classes[usize::from(anomalous)].push(name.into());
            }
        }
        match classes.each_ref().map(Vec::len) {
            [normal, anomalous] if normal.min(anomalous) >= 2 => Ok(Self { tracker, scorer, truth, classes }),
            [normal, anomalous] => Err(Error::TooFewLabels { normal, anomalous }),
        }
    }

    /// The labels a class that a trial gets when `asked` for so many.
    pub fn shots(&self, asked: usize) -> usize {
        let half = self.classes[0].len().min(self.classes[1].len()) / 2;
        if asked <= half { asked } else { half.min(SCARCE_SHOTS) }
    }

    /// Draws labels by `seed`, and measures the final scores of the labelled nodes that were not drawn.
    pub fn trial(&mut self, protocol: Protocol, seed: u64) -> Result<Accuracy, Error> {
        let (mut rng, shots) = (Xoshiro256PlusPlus::seed_from_u64(seed), self.shots(protocol.shots));
        let wrong = (protocol.flipped * shots as f64).round() as usize;
        let mut labels = Vec::new();
        for is_anomalous in [true, false] {
            let drawn = self.classes[usize::from(is_anomalous)].sample(&mut rng, shots).enumerate();
            labels
                .extend(drawn.map(|(at, node)| Label { node: node.clone(), anomalous: is_anomalous != (at < wrong) }));
        }
        self.tracker.forget_labels();
        let mut judged = self.score(labels, protocol)?;

        if let (count @ 1.., pick) = protocol.more {
            let mut open: Vec<_> = (0..judged.len()).filter(|&index| !judged[index].1.is_labelled).collect();
            let picks = match pick {
                Pick::Suggested => suggest(&judged.iter().map(|(_, node)| *node).collect::<Vec<_>>(), count),
                Pick::Random => open.sample(&mut rng, count).copied().collect(),
                Pick::Top => {
                    open.sort_by(|&a, &b| judged[b].1.score.total_cmp(&judged[a].1.score));
                    open.into_iter().take(count).collect()
                }
            };
            judged = self.score(picks.into_iter().map(|index| judged[index].0.clone()).collect(), protocol)?;
        }
        let open = judged.into_iter().filter(|(_, node)| !node.is_labelled);
        let outcomes: Vec<_> = open.map(|(truth, node)| (node.score, truth.anomalous)).collect();
        let anomalous = outcomes.iter().filter(|(_, is_anomalous)| *is_anomalous).count();
        match outcomes.len() - anomalous {
            normal if normal.min(anomalous) == 0 => Err(Error::NothingLeft),
            _ => Ok(Accuracy::of(outcomes)),
        }
    }

    fn score(&mut self, mut labels: Vec<Label>, protocol: Protocol) -> Result<Vec<(Label, Candidate)>, Error> {
        labels.retain(|label| label.anomalous || !protocol.positives_only);
        self.tracker.apply(&Tick { labels, ..Tick::default() });
        Ok(judge(&mut self.tracker, &mut self.scorer, |node| self.truth.get(node).copied())?)
    }
}

/// The final row of each node whose `truth` is known, with that truth.
pub(super) fn judge(
    tracker: &mut Tracker,
    scorer: &mut Scorer,
    truth: impl Fn(&str) -> Option<bool>,
) -> Result<Vec<(Label, Candidate)>, engine::Error> {
    let mut judged = Vec::new();
    for batch in tracker.finish() {
        let scores = scorer.score(batch)?.scores;
        let judge = |(row, node): (usize, &str)| {
            let ranks = scores.ranks.each_ref().map(|ranks| ranks[row]);
            let scored = Candidate { score: scores.score[row], ranks, is_labelled: scores.labelled[row] };
            Some((Label { node: node.into(), anomalous: truth(node)? }, scored))
        };
        judged.extend(scores.node.iter().enumerate().filter_map(judge));
    }
    Ok(judged)
}
