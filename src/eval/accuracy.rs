//! How well scores put anomalous nodes first.

/// Two measures of a ranking, in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Accuracy {
    /// The area under the ROC curve. A tie counts as half.
    pub auroc: f64,
    /// Average precision. Tied nodes are taken together.
    pub auprc: f64,
}

impl Accuracy {
    /// The accuracy of scores, each with whether its node is anomalous. Both classes must be present.
    pub fn of(mut scores: Vec<(f32, bool)>) -> Self {
        scores.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (mut anomalous, mut normal, mut pairs_in_order, mut precisions) = (0.0, 0.0, 0.0, 0.0);
        for ties in scores.chunk_by(|a, b| a.0 == b.0) {
            let hits = ties.iter().filter(|(_, is_anomalous)| *is_anomalous).count() as f64;
            let misses = ties.len() as f64 - hits;
            pairs_in_order += misses * (anomalous + hits / 2.0);
            (anomalous, normal) = (anomalous + hits, normal + misses);
            precisions += hits * anomalous / (anomalous + normal);
        }
        Self { auroc: 100.0 * pairs_in_order / (anomalous * normal), auprc: 100.0 * precisions / anomalous }
    }

    /// The mean of each measure.
    pub fn mean(all: &[Self]) -> Self {
        let mean = |measure: fn(&Self) -> f64| all.iter().map(measure).sum::<f64>() / all.len() as f64;
        Self { auroc: mean(|one| one.auroc), auprc: mean(|one| one.auprc) }
    }
}

#[test]
fn ties_get_no_credit_for_their_order() {
    let accuracy = Accuracy::of(vec![(0.1, false), (0.5, true), (0.5, false), (0.9, true), (0.3, true)]);
    assert!((accuracy.auroc - 100.0 * 4.5 / 6.0).abs() < 1e-9);
    assert!((accuracy.auprc - 100.0 * (1.0 + 2.0 / 3.0 + 3.0 / 4.0) / 3.0).abs() < 1e-9);
}
