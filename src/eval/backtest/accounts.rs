//! The truth about each node of a log, and when it became known.

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Terms, Unlabelled};
use crate::engine;
use crate::eval::Error;
use crate::event::{Event, Label, Time, Timed};
use crate::source::Log;

pub(super) struct Account {
    pub name: CompactString,
    first_event: Time,
    /// Whether its kind alerts.
    pub is_watched: bool,
    /// Whether it is anomalous, by its last label.
    pub truth: Option<bool>,
    /// When its first label is revealed.
    pub labelled_at: Option<Time>,
}

/// The nodes of a log, numbered in order of their first events.
pub(super) struct Accounts {
    accounts: Vec<Account>,
    numbers: HashMap<CompactString, usize>,
    /// Labels that had no time, and were given one by the delay.
    pub delayed_labels: usize,
    /// Labels of nodes that are not in the log.
    pub unmatched_labels: usize,
}

impl Accounts {
    /// Learns the truth from `labels`, and leaves in it those to be revealed, each with a time.
    pub fn new(
        log: &Log,
        labels: &mut Vec<Timed<Label>>,
        terms: Terms,
        engine: &engine::Settings,
    ) -> Result<Self, Error> {
        let (mut accounts, mut numbers) = (Vec::new(), HashMap::<CompactString, usize>::default());
        for events in log.clone().into_sorted_blocks(4096) {
            for (name, first_event) in
                events.iter().flat_map(Event::legs).flat_map(|event| [(event.src, event.time), (event.dst, event.time)])
            {
                if !numbers.contains_key(name) {
                    numbers.insert(name.into(), accounts.len());
                    let truth = (terms.unlabelled == Unlabelled::Normal).then_some(false);
                    let is_watched = engine.watches(name);
                    accounts.push(Account { name: name.into(), first_event, is_watched, truth, labelled_at: None });
                }
            }
        }
        let given = labels.len();
        labels.retain(|label| numbers.contains_key(&label.record.node));
        let (unmatched_labels, mut delayed_labels) = (given - labels.len(), 0);
        for label in labels.iter_mut().filter(|label| label.time.is_none()) {
            label.time = Some(accounts[numbers[&label.record.node]].first_event + terms.label_delay);
            delayed_labels += 1;
        }
        labels.sort_by_key(|label| label.time);
        labels.retain(|Timed { time, record }| {
            let account = &mut accounts[numbers[&record.node]];
            // A normal label that overturns a confirmation is revealed in any case.
            let is_revealed = record.anomalous || !terms.positives_only || account.labelled_at.is_some();
            account.truth = Some(record.anomalous);
            account.labelled_at = account.labelled_at.or(time.filter(|_| is_revealed));
            is_revealed
        });
        let accounts = Self { accounts, numbers, delayed_labels, unmatched_labels };
        if accounts.anomalous() == 0 { Err(Error::NothingToCatch) } else { Ok(accounts) }
    }

    pub fn len(&self) -> usize {
        self.accounts.len()
    }

    pub fn anomalous(&self) -> usize {
        self.accounts.iter().filter(|account| account.is_watched && account.truth == Some(true)).count()
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }
}

impl std::ops::Index<usize> for Accounts {
    type Output = Account;

    fn index(&self, number: usize) -> &Account {
        &self.accounts[number]
    }
}
