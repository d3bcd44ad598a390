//! Columns that link the sender to a thing, such as a device or a card, whose value is personal data.

use std::fmt;
use std::str::FromStr;

use compact_str::{CompactString, format_compact};
use unicode_normalization::UnicodeNormalization;

use super::limits::MOST_SHARED;
use super::{BadColumns, Choice, Field, parse_kind};
use crate::party::{ACCOUNT, Party, TRANSACTION};
use crate::secret::Secret;

/// What a hash starts with, before its 32 digits.
const HASHED: &str = "h_";
/// What people and programs write for no value, without its punctuation.
const PLACEHOLDERS: [&str; 15] = [
    "na",
    "nan",
    "nil",
    "none",
    "null",
    "undefined",
    "unknown",
    "unavailable",
    "missing",
    "empty",
    "notavailable",
    "notset",
    "notprovided",
    "redacted",
    "tbd",
];

/// The value of `--shared`, such as `device,card=pan`: each kind of thing, with its column.
#[derive(Clone, Debug, Default)]
pub struct SharedColumns(pub(super) Vec<(CompactString, Choice)>);

impl FromStr for SharedColumns {
    type Err = BadColumns;

    fn from_str(text: &str) -> Result<Self, BadColumns> {
        let parse = |item: &str| {
            let (kind, column) = item.split_once('=').unwrap_or((item, item));
            match parse_kind(kind)? {
                kind if [ACCOUNT, TRANSACTION].contains(&kind.as_str()) => Err(BadColumns::NotAThing(kind.into())),
                kind if Field::ALL.iter().any(|field| field.name() == kind) => Err(BadColumns::NotAThing(kind.into())),
                kind => Ok((kind, Choice::parse(column, Field::Shared)?)),
            }
        };
        let columns: Vec<_> = text.split(',').map(parse).collect::<Result<_, _>>()?;
        if columns.len() <= MOST_SHARED { Ok(Self(columns)) } else { Err(BadColumns::TooManyShared) }
    }
}

impl fmt::Display for SharedColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().map(|(kind, column)| format!("{kind}={column}")).collect::<Vec<_>>().join(",").fmt(f)
    }
}

impl SharedColumns {
    /// The kind of each column.
    pub fn kinds(&self) -> Vec<CompactString> {
        self.0.iter().map(|(kind, _)| kind.clone()).collect()
    }

    /// Those kinds in order of name, once each.
    pub fn distinct_kinds(&self) -> Vec<CompactString> {
        std::collections::BTreeSet::from_iter(self.kinds()).into_iter().collect()
    }

    pub(super) fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|(own, _)| own == kind)
    }
}

/// How shared things are read.
#[derive(Clone, Debug, Default)]
pub struct Sharing {
    /// Their columns.
    pub columns: SharedColumns,
    /// The key of their hashes, or `None` to keep their values in the clear.
    pub key: Option<Secret>,
    /// Values that link nobody, besides the usual ones.
    pub placeholders: Vec<String>,
}

impl Sharing {
    /// Whether there are values that must not be shown.
    pub fn hides(&self) -> bool {
        self.key.is_some() && !self.columns.0.is_empty()
    }

    /// Text that changes when the key does, and tells nothing of it.
    pub fn key_digest(&self) -> String {
        self.key.iter().filter(|_| self.hides()).map(Secret::digest).collect()
    }

    /// Whether `value` stands for no thing at all.
    pub(super) fn is_placeholder(&self, value: &str) -> bool {
        let bare = |text: &str| text.chars().filter(|letter| letter.is_alphanumeric()).collect::<CompactString>();
        let value = bare(value).to_lowercase();
        let is_all = |filler| value.bytes().all(|byte| byte == filler);
        is_all(b'0')
            || is_all(b'x')
            || PLACEHOLDERS.contains(&value.as_str())
            || self.placeholders.iter().any(|own| bare(own).to_lowercase() == value)
    }

    /// Whether `value` is the hash of one.
    pub fn is_hash(value: &str) -> bool {
        value.strip_prefix(HASHED).is_some_and(|it| it.len() == 32 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    /// The key of the thing of this `kind` that has `value`, or whose hash that is.
    pub fn thing(&self, kind: &str, value: &str) -> CompactString {
        let id = match (normalised(value), &self.key) {
            (value, Some(key)) if !Self::is_hash(&value) => {
                format_compact!("{HASHED}{:032x}", key.hash(&[kind.as_bytes(), b":", value.as_bytes()]))
            }
            (value, _) => value,
        };
        Party { kind, id: &id }.key()
    }
}

/// In lower case with single spaces, and with neither spaces nor hyphens if it is a number such as a card's.
fn normalised(value: &str) -> CompactString {
    if value.chars().all(|it| it.is_ascii_digit() || it.is_whitespace() || it == '-') {
        return value.chars().filter(char::is_ascii_digit).collect();
    }
    let words: Vec<_> =
        value.split(|it: char| it.is_whitespace() || it == '\0').filter(|word| !word.is_empty()).collect();
    match words.join(" ").to_lowercase() {
        text if text.is_ascii() => text.into(),
        text => text.nfc().collect(),
    }
}

#[test]
fn spellings_of_one_value_are_one_thing_and_placeholders_are_none() {
    let sharing = Sharing { key: Some(Secret::new(b"key")), placeholders: vec!["Guest".into()], ..Sharing::default() };
    let card = sharing.thing("card", "4111 1111-1111\u{a0}1111");
    assert_eq!([sharing.thing("card", "4111111111111111"), sharing.thing("card", Party::of(&card).id)], [&card; 2]);
    assert_eq!(sharing.thing("address", "1  Rue Zoe\u{308}"), sharing.thing("address", "1 rue zoë"));
    assert_ne!(Party::of(&sharing.thing("device", "4111111111111111")).id, Party::of(&card).id);
    for value in ["N/A", "-", "?", "0.0.0.0", "00000000-0000-0000", "XXXX", "****", "(not set)", "Unknown", "guest"] {
        assert!(sharing.is_placeholder(value), "{value}");
    }
    assert!(!["10", "x1", "nana"].iter().any(|value| sharing.is_placeholder(value)));
}
