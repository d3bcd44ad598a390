//! The kinds of party that records name.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::limits::{LONGEST_NAME, MOST_KINDS};
use crate::party::{ACCOUNT, Party};
use crate::rejection::{Fault, Flaw};

/// The kinds of the nodes of records that name none.
#[derive(Clone, Debug, PartialEq)]
pub struct DefaultKinds {
    /// Of senders.
    pub src: CompactString,
    /// Of receivers.
    pub dst: CompactString,
    /// Of the nodes of labels and attribute records.
    pub node: CompactString,
}

impl Default for DefaultKinds {
    fn default() -> Self {
        Self { src: ACCOUNT.into(), dst: ACCOUNT.into(), node: ACCOUNT.into() }
    }
}

/// Text that cannot be a kind.
#[derive(Debug, thiserror::Error)]
#[error("a kind is 1 to {LONGEST_NAME} bytes of letters, digits, spaces, `_`, `-` and `.`")]
pub struct BadKind;

/// The kind that `text` names, which is the same in any letter case.
pub fn parse_kind(text: &str) -> Result<CompactString, BadKind> {
    let kind = match CompactString::from_str_to_lowercase(text.trim()) {
        kind if kind.is_ascii() => kind,
        kind => kind.nfc().collect(),
    };
    let is_allowed = |letter: char| letter.is_alphanumeric() || matches!(letter, ' ' | '_' | '-' | '.');
    if (1..=LONGEST_NAME).contains(&kind.len()) && kind.chars().all(is_allowed) { Ok(kind) } else { Err(BadKind) }
}

/// The kinds met so far, up to the limit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KindsMet(pub(super) Vec<CompactString>);

impl KindsMet {
    /// Notes the kind of the node with this key, unless that is one too many.
    #[inline]
    pub(super) fn meet(&mut self, key: &str) -> Result<(), Fault> {
        match Party::of(key).kind {
            kind if self.has(kind) => Ok(()),
            kind if self.0.len() < MOST_KINDS => {
                self.0.push(kind.into());
                Ok(())
            }
            kind => Err(Flaw::BadKind.because(format_args!("{kind:?} is a kind beyond the limit of {MOST_KINDS}"))),
        }
    }

    /// Whether this kind is among them.
    #[inline]
    pub fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|known| known == kind)
    }
}

impl std::fmt::Display for KindsMet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.join(", ").fmt(f)
    }
}

#[test]
fn spellings_of_one_kind_are_the_same() {
    assert_eq!(parse_kind(" Cafe\u{301}").unwrap(), "café");
}
