//! From a tick's scores to its alerts, each with its case and its evidence.

use std::collections::BTreeSet;
use std::ops::Range;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Results, Scores};
use crate::alert::{self, Alert, Cases, Limit, Recent, Rule, Scored, Sharing, Standing};
use crate::party::{ByKind, Party};

/// The events that an alert cites, and the confirmed nodes that a sentence names.
const TRANSACTIONS: usize = 10;
const NAMED: usize = 3;
/// The most bytes of ids in its events, and in its ties, so that it fits in a message even if each needs an escape.
const CITED_BYTES: usize = 16 << 10;

/// What later alerts depend on, besides recent events.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Alerting {
    pub(super) rules: ByKind<Rule>,
    pub(super) cases: Cases,
    pub(super) confirmed: BTreeSet<CompactString>,
}

/// Some `rows` of one tick, as the rule takes them.
fn tick<'a>(
    scores: &'a Scores,
    standings: &'a [Standing],
    rows: Range<usize>,
) -> Scored<'a, impl Fn(usize) -> &'a str> {
    let first = rows.start;
    let node = move |row| scores.node.get(first + row);
    Scored { now: scores.timestamp[first], scores: &scores.score[rows.clone()], standings: &standings[rows], node }
}

fn confirmed(key: &str) -> String {
    let Party { kind, id } = Party::of(key);
    format!("the confirmed {kind} {id}")
}

fn shorten<T>(cited: &mut Vec<T>, bytes: impl Fn(&T) -> usize) {
    let mut total = 0;
    cited.retain(|item| {
        total += bytes(item);
        total <= CITED_BYTES
    });
}

impl Alerting {
    /// Which of some `rows`, all of one tick and one kind, alert under a `limit`, each with the threshold that it met.
    pub fn decide(
        &mut self,
        rows: Range<usize>,
        limit: Option<Limit>,
        settings: &alert::Settings,
        Results { scores, standings, suppressed, limits, .. }: &mut Results,
    ) -> Vec<(usize, f32)> {
        limits.push(limit);
        let Some(limit) = limit else { return Vec::new() };
        let (first, settings) = (rows.start, alert::Settings { limit, ..settings.clone() });
        let rule = self.rules.of(Party::of(scores.node.get(first)).kind);
        let raised = rule.decide(&tick(scores, standings, rows), &settings, suppressed);
        raised.into_iter().map(|(row, threshold)| (first + row, threshold)).collect()
    }

    /// Notes which nodes have been confirmed as anomalous, and which no longer are.
    pub fn confirm(&mut self, changes: &[(CompactString, bool)]) {
        for (node, is_confirmed) in changes {
            let _ = if *is_confirmed { self.confirmed.insert(node.clone()) } else { self.confirmed.remove(node) };
        }
    }

    /// Gives an alert its transactions, its dealings with confirmed nodes and its case.
    pub fn connect(&mut self, alert: &mut Alert, recent: &Recent, settings: &alert::Settings) {
        alert.transactions = recent.events(&alert.node).take(TRANSACTIONS).map(Into::into).collect();
        shorten(&mut alert.transactions, |cited| {
            cited.src.len() + cited.dst.len() + cited.id.len() + cited.reverses.len() + cited.shared.len()
        });
        alert.reasons.extend(self.dealings(&alert.node, recent));
        alert.ties = recent.ties(&alert.node);
        alert.ties.retain(|tie| !settings.allowed.contains(tie));
        shorten(&mut alert.ties, |tie| tie.len());
        let is_suspect = |tie: &str| self.rules.get(Party::of(tie).kind).is_some_and(|rule| rule.is_suspect(tie));
        let sharing = |tie: &str| match self.confirmed.contains(tie) {
            false if recent.ordinary(tie).is_none() => Sharing::Nothing,
            false if !is_suspect(tie) && !recent.is_thing(tie) => Sharing::Little,
            _ => Sharing::Much,
        };
        (alert.case_id, alert.merged_cases) = self.cases.find(alert, sharing);
        self.cases.add(alert);
    }

    /// Names the confirmed nodes that `node` has lately dealt with, directly or through one ordinary node.
    fn dealings(&self, node: &str, recent: &Recent) -> Vec<String> {
        if self.confirmed.is_empty() {
            return Vec::new();
        }
        let peers = recent.counterparties(node).into_iter().map(|(peer, _)| peer);
        let (direct, others): (Vec<_>, Vec<_>) = peers.partition(|&peer| self.confirmed.contains(peer));
        let confirmed_among = |peers: Vec<(&str, f64)>| {
            let is_news = |peer: &&str| self.confirmed.contains(*peer) && !direct.contains(peer);
            peers.into_iter().map(|(peer, _)| peer).find(is_news).map(confirmed)
        };
        let onward = |via| {
            let confirmed = confirmed_among(recent.ordinary(via)?)?;
            Some(format!("dealt with {}, which dealt with {confirmed}", Party::of(via)))
        };
        let shares = |(thing, users)| Some(format!("shares the {} with {}", Party::of(thing), confirmed_among(users)?));
        let directly = match direct[..] {
            [] => None,
            [one] => Some(format!("dealt with {}", confirmed(one))),
            _ => {
                let more = if direct.len() > NAMED { " and others" } else { "" };
                let names: Vec<_> = direct.iter().take(NAMED).map(|key| Party::of(key).to_string()).collect();
                Some(format!("dealt with {} confirmed accounts: {}{more}", direct.len(), names.join(", ")))
            }
        };
        let (onward, shared) = (others.into_iter().find_map(onward), recent.things(node).find_map(shares));
        [directly, onward, shared].into_iter().flatten().collect()
    }

    /// Comes to the state that making `results` led to, whatever the rule would decide now.
    pub fn recall(&mut self, results: &Results, settings: &alert::Settings) {
        let Results { scores, standings, .. } = results;
        self.confirm(&results.confirmations);
        let (mut alerts, mut limits) = (results.alerts.iter().peekable(), results.limits.iter());
        let groups: Vec<_> = scores.tick.iter().zip(scores.node.iter().map(|node| Party::of(node).kind)).collect();
        let mut rows = 0..0;
        for group in groups.chunk_by(|a, b| a == b) {
            rows = rows.end..rows.end + group.len();
            let Some(&Some(limit)) = limits.next() else { continue };
            let (rule, settings) = (self.rules.of(group[0].1), &alert::Settings { limit, ..settings.clone() });
            rule.observe(&tick(scores, standings, rows.clone()), settings);
            while let Some(alert) = alerts.next_if(|alert| (&alert.tick, Party::of(&alert.node).kind) == group[0]) {
                rule.raise(&alert.node, alert.score, alert.timestamp, settings);
                self.cases.add(alert);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{DAY, Event};

    /// The case and the merged cases of each of `alerts` in turn, `pace` apart, after a payment for each of `pairs`.
    fn cases(pairs: &[[String; 2]], alerts: &[String], pace: i64) -> Vec<(u64, usize)> {
        let (mut alerting, mut recent) = (Alerting::default(), Recent::default());
        recent.extend(pairs.iter().map(|[src, dst]| Event {
            src,
            dst,
            id: "",
            time: 0,
            amount: 100.0,
            ..Event::default()
        }));
        let raise = |(node, turn): (&String, i64)| {
            let mut alert = Alert { node: node.into(), timestamp: turn * pace, ..Alert::default() };
            alerting.connect(&mut alert, &recent, &alert::Settings::default());
            (alert.case_id, alert.merged_cases.len())
        };
        alerts.iter().zip(0..).map(raise).collect()
    }

    #[test]
    fn a_shop_of_any_size_joins_nobody_but_a_collector_that_alerts_joins_its_payers() {
        for count in [3, 41] {
            let payers: Vec<_> = (0..count).map(|number| number.to_string()).collect();
            let pairs: Vec<_> = payers.iter().map(|payer| [payer.clone(), "hub".into()]).collect();
            let found = cases(&pairs, &[&payers[..], &["hub".into()]].concat(), 1);
            assert!(found[..count].iter().zip(1..).all(|(&case, number)| case == (number, 0)), "{found:?}");
            assert_eq!(found[count], (1, count - 1));
        }
    }

    #[test]
    fn an_exchange_joins_nobody_even_if_it_alerts() {
        let nodes: Vec<_> = (0..80).map(|number| number.to_string()).collect();
        let pairs: Vec<_> = nodes[1..].iter().map(|payer| [payer.clone(), nodes[0].clone()]).collect();
        assert_eq!(cases(&pairs, &nodes, 1), Vec::from_iter((1..=80).map(|case| (case, 0))));
    }

    #[test]
    fn an_alert_among_the_longest_ids_cites_only_a_few() {
        let ids: Vec<_> = (0..20).map(|number| format!("{number:04096}")).collect();
        let (mut alerting, mut recent) = (Alerting::default(), Recent::default());
        recent.extend(ids[1..].iter().map(|id| Event {
            src: &ids[0],
            dst: id,
            id,
            time: 0,
            amount: 1.0,
            ..Event::default()
        }));
        let mut alert = Alert { node: ids[0].as_str().into(), ..Alert::default() };
        alerting.connect(&mut alert, &recent, &alert::Settings::default());
        assert_eq!((alert.transactions.len(), alert.ties.len()), (1, 4));
    }

    #[test]
    fn an_endless_chain_is_cut_by_size_and_by_age() {
        let nodes: Vec<_> = (0..250).map(|number| number.to_string()).collect();
        let pairs: Vec<_> = nodes.windows(2).map(|pair| [pair[0].clone(), pair[1].clone()]).collect();
        let sizes = |pace| cases(&pairs, &nodes, pace).chunk_by(|a, b| a == b).map(<[_]>::len).collect::<Vec<_>>();
        assert_eq!((sizes(1), sizes(DAY / 2)), (vec![100, 100, 50], vec![60, 60, 60, 60, 10]));
    }
}
