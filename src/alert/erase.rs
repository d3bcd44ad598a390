//! Erasing parties from budgets, cooldowns, cases and reasons.

use super::{Cases, Rule};
use crate::forgotten::{Forgotten, Mention};
use crate::party::ACCOUNT;

impl Rule {
    pub(crate) fn erase(&mut self, forgotten: &Forgotten) {
        self.last_alerts.retain(|node, _| !forgotten.has(node));
        let budget = &mut self.budget;
        for (_, peak) in budget.peaks.extract_if(|node, _| forgotten.has(node)) {
            budget.sorted.remove(budget.sorted.partition_point(|&other| other >= peak.score) - 1);
        }
    }
}

impl Cases {
    pub(crate) fn erase(&mut self, forgotten: &Forgotten) {
        let members = self.open.values_mut().flat_map(|(_, nodes)| nodes.extract_if(.., |node| forgotten.has(node)));
        for member in members.collect::<Vec<_>>() {
            self.untie(&member);
        }
        self.members.values_mut().for_each(|(_, ties)| ties.retain(|tie| !forgotten.has(tie)));
        self.tied.retain(|tie, _| !forgotten.has(tie));
    }
}

/// A sentence about dealings with confirmed nodes, without the parties' ids.
///
/// Only the words around an id tell it from a count, and from the same id of another kind.
pub fn erase_from_dealings(sentence: &str, forgotten: &Forgotten) -> String {
    forgotten.redact(sentence, |mention: Mention<'_>| {
        let ends_a_name = [", ", " and others", " with the confirmed "].iter().any(|it| mention.after.starts_with(it));
        let openings = ["dealt with ", "the confirmed ", "shares the ", ": ", ", "];
        let named = openings.iter().filter_map(|opening| Some(mention.before.rsplit_once(opening)?.1));
        let kind =
            named.min_by_key(|kind| kind.len()).map(|kind| if kind.is_empty() { ACCOUNT } else { kind.trim_end() });
        (ends_a_name || mention.after.is_empty()) && kind.is_some_and(|kind| mention.is_of(kind))
    })
}

#[test]
fn a_sentence_loses_the_party_and_keeps_counts_and_other_kinds() {
    let sentences = [
        "dealt with 2 confirmed accounts: 2, gift shop 2 and others",
        "dealt with gift shop 2, which dealt with the confirmed account 2",
        "shares the gift shop 2 with the confirmed shop 2",
    ];
    let erased = |kind| {
        let forgotten = Forgotten::of(&[crate::Party { kind, id: "2" }.key()]);
        sentences.map(|sentence| erase_from_dealings(sentence, &forgotten).replace("[erased]", "_"))
    };
    assert_eq!(erased(ACCOUNT)[0], "dealt with 2 confirmed accounts: _, gift shop 2 and others");
    assert_eq!(erased(ACCOUNT)[1], "dealt with gift shop 2, which dealt with the confirmed account _");
    assert_eq!(erased("gift shop"), sentences.map(|sentence| sentence.replace("gift shop 2", "gift shop _")));
}
