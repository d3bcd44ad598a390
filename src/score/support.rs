//! The labelled nodes that others are compared with.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Portrait;
use crate::fingerprint::Rows;

/// Up to `size` nodes of one class: the most recently labelled half, and the most varied of the rest.
#[derive(Default, Serialize, Deserialize)]
pub struct SupportSet {
    size: usize,
    /// Oldest first.
    pub(super) entries: Vec<(CompactString, Portrait)>,
}

impl SupportSet {
    /// Adds a node that is not in the set, which may hold up to `size`.
    pub fn admit(&mut self, name: &str, portrait: Portrait, size: usize) {
        self.size = size;
        self.entries.push((name.into(), portrait));
        if self.entries.len() > self.size {
            self.entries.remove(self.most_redundant());
        }
    }

    /// The older of the two most alike entries outside the recent half, so that a campaign pushes out its own cases.
    fn most_redundant(&self) -> usize {
        let older = &self.entries[..self.entries.len() - self.size.div_ceil(2)];
        let width = older.iter().map(|(_, portrait)| portrait.row.len()).min().unwrap_or(0);
        let gains: Vec<f32> = (0..width)
            .map(|column| {
                let values = older.iter().map(|(_, portrait)| portrait.row[column]);
                let range = values.clone().fold(f32::MIN, f32::max) - values.fold(f32::MAX, f32::min);
                if range.is_normal() { range.recip() } else { 0.0 }
            })
            .collect();
        let distance = |&(a, b): &(usize, usize)| -> u32 {
            let pairs = older[a].1.row.iter().zip(&older[b].1.row);
            pairs.zip(&gains).map(|((a, b), gain)| ((a - b).abs() * gain).min(1.0)).sum::<f32>().to_bits()
        };
        (0..older.len())
            .flat_map(|a| (a + 1..older.len()).map(move |b| (a, b)))
            .min_by_key(distance)
            .map_or(0, |(a, _)| a)
    }

    /// Takes a node out, and returns its portrait if it was in.
    pub fn dismiss(&mut self, name: &str) -> Option<Portrait> {
        let place = self.entries.iter().position(|(other, _)| other == name)?;
        Some(self.entries.remove(place).1)
    }

    /// Each node's name, and its portrait to update.
    pub fn entries_mut(&mut self) -> impl Iterator<Item = (&str, &mut Portrait)> {
        self.entries.iter_mut().map(|(name, portrait)| (name.as_str(), portrait))
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The nodes' rows and names, in an order that depends on neither those names nor the order of their labels.
    pub fn rows(&self, width: usize) -> (Rows, Vec<CompactString>) {
        let mut sorted: Vec<_> = self.entries.iter().map(|(name, portrait)| (&portrait.row, name)).collect();
        sorted.sort_by(|a, b| a.0.iter().map(|value| value.to_bits()).cmp(b.0.iter().map(|value| value.to_bits())));
        let mut rows = Rows::new(width);
        sorted.iter().for_each(|(row, _)| rows.push(row));
        (rows, sorted.into_iter().map(|(_, name)| name.clone()).collect())
    }
}

#[test]
fn a_long_campaign_leaves_older_kinds_of_case_in_place() {
    let mut support = SupportSet::default();
    let older = [[0.0, 9.0], [9.0, 0.0], [9.0, 9.0]];
    let campaign = (0..200).map(|index| [1.0 + index as f32 * 1e-3, 1.0]);
    for (index, row) in older.into_iter().chain(campaign).enumerate() {
        let mut portrait = Portrait::default();
        portrait.follow(&row, 1);
        support.admit(&index.to_string(), portrait, 10);
    }
    assert_eq!(support.len(), 10);
    for kept in [0, 1, 2, 198, 199, 200, 201, 202] {
        assert!(support.dismiss(&kept.to_string()).is_some(), "{kept} is gone");
    }
}
