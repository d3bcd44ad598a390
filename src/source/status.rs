//! Classifying a record's `status` as approved or declined.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::cell::Cell;
use super::names::simplified;

/// Statuses of payments that moved money, [`simplified`]. `00` is the approval code of ISO 8583.
const APPROVED: &str = "00 accepted approved authorised authorized booked captured cleared complete completed \
    confirmed done executed ok paid posted processed settled succeeded success successful";
/// Statuses of attempts that moved none.
const DECLINED: &str = "abandoned aborted blocked canceled cancelled decline declined denied donothonor donothonour \
    error errored expired fail failed failure insufficientbalance insufficientfunds nsf refused rejected reverted \
    timedout timeout unsuccessful void voided";

/// Whether each of those is declined.
static BUILT_IN: LazyLock<HashMap<&str, bool>> = LazyLock::new(|| {
    APPROVED.split(' ').map(|word| (word, false)).chain(DECLINED.split(' ').map(|word| (word, true))).collect()
});

/// The user's own statuses of each class. They take precedence over the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct StatusOverrides {
    /// Statuses of payments that moved money.
    pub approved: Vec<String>,
    /// Statuses of attempts that moved none.
    pub declined: Vec<String>,
}

impl StatusOverrides {
    /// Returns whether `status` means a declined attempt, or `None` if it is in neither class.
    pub(super) fn is_declined(&self, status: &Cell<'_>) -> Option<bool> {
        if status.is_missing() {
            return Some(false);
        }
        let mut digits = itoa::Buffer::new();
        let status = status.id(&mut digits)?;
        let is_listed = |values: &[String]| values.iter().any(|value| equals_ignoring_case(value, status));
        if is_listed(&self.declined) || is_listed(&self.approved) {
            return Some(is_listed(&self.declined));
        }
        // A reason may follow a declined status, as in `Error(0)`. After an approved one it could reverse the meaning.
        let (word, has_reason) = status.split_once('(').map_or((status, false), |(word, _)| (word, true));
        BUILT_IN.get(simplified(word).as_str()).copied().filter(|&is_declined| is_declined || !has_reason)
    }

    /// Returns a status that is listed in both classes, if there is one.
    pub fn find_conflict(&self) -> Option<&String> {
        self.approved.iter().find(|approved| self.declined.iter().any(|value| equals_ignoring_case(value, approved)))
    }
}

fn equals_ignoring_case(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_statuses_match_in_any_case_and_spacing() {
        let classify = |status: &str| StatusOverrides::default().is_declined(&Cell::text(status.as_bytes()));
        assert_eq!(["Insufficient Funds", "TIMED-OUT", "Error(0)"].map(classify), [Some(true); 3]);
        assert_eq!(["Paid", "00", ""].map(classify), [Some(false); 3]);
        assert_eq!(["0", "pending", "not paid", "Paid (returned)", "?"].map(classify), [None; 5]);
    }

    #[test]
    fn overrides_take_precedence_over_built_in_statuses() {
        let overrides = StatusOverrides { approved: vec!["expired".into()], declined: vec!["ÉCHEC".into()] };
        let classify = |status: &str| overrides.is_declined(&Cell::text(status.as_bytes()));
        assert_eq!(["Expired", "échec", "failed"].map(classify), [Some(false), Some(true), Some(true)]);
    }
}
