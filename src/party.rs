//! A node's kind and id, and the one string that stands for both.

use std::collections::BTreeMap;
use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::text::Texts;

/// The kind of a node that is given no other.
pub const ACCOUNT: &str = "account";
/// The kind of a label that names a transaction.
pub const TRANSACTION: &str = "transaction";

/// No id ends with this, and no kind holds it.
const MARK: char = '\0';

/// A node, as users know it. Two nodes of different kinds may have the same id.
///
/// The engine knows it by its [key](Self::key), and every `node`, `src` and `dst` there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Party<'a> {
    /// Its kind, such as `merchant`.
    pub kind: &'a str,
    /// Its id, which must not end with a NUL.
    pub id: &'a str,
}

impl<'a> Party<'a> {
    /// The party that `key` stands for.
    #[inline]
    pub fn of(key: &'a str) -> Self {
        match key.strip_suffix(MARK).and_then(|marked| marked.rsplit_once(MARK)) {
            Some((id, kind)) => Self { kind, id },
            None => Self { kind: ACCOUNT, id: key },
        }
    }

    /// Its key. That of an [`ACCOUNT`] is its id.
    pub fn key(self) -> CompactString {
        let mut key = CompactString::new(self.id);
        if self.kind != ACCOUNT {
            key.push(MARK);
            key.push_str(self.kind);
            key.push(MARK);
        }
        key
    }

    /// True only if all these keys are those of accounts, and so are their ids.
    pub fn are_accounts(keys: &Texts) -> bool {
        memchr::memchr(MARK as u8, keys.as_joined().as_bytes()).is_none()
    }

    /// The keys in `joined`, where they stand end to end. None may be an account's, or have a NUL in its id.
    pub fn split(mut joined: &'a str) -> impl Iterator<Item = &'a str> + Clone {
        std::iter::from_fn(move || {
            let key;
            (key, joined) = joined.split_at(joined.match_indices(MARK).nth(1)?.0 + 1);
            Some(key)
        })
    }
}

/// The id, after its kind unless it is an account.
impl fmt::Display for Party<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind == ACCOUNT { f.write_str(self.id) } else { write!(f, "{} {}", self.kind, self.id) }
    }
}

/// One of something for each kind.
#[derive(Default, Serialize, Deserialize)]
pub struct ByKind<T> {
    account: T,
    others: BTreeMap<CompactString, T>,
}

impl<T: Default> ByKind<T> {
    /// That of `kind`, if it has been made.
    pub fn get(&self, kind: &str) -> Option<&T> {
        if kind == ACCOUNT { Some(&self.account) } else { self.others.get(kind) }
    }

    /// That of `kind`, which is made if need be.
    pub fn of(&mut self, kind: &str) -> &mut T {
        if kind == ACCOUNT { &mut self.account } else { self.others.entry(kind.into()).or_default() }
    }

    /// Those of all kinds.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.account).chain(self.others.values())
    }

    /// The same, to change.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        std::iter::once(&mut self.account).chain(self.others.values_mut())
    }
}

#[test]
fn a_key_gives_back_its_kind_and_id() {
    let parties = [(ACCOUNT, "7"), (ACCOUNT, "7\0shop"), ("shop", "7"), ("shop", "a\0b"), ("card", "")];
    for party in parties.map(|(kind, id)| Party { kind, id }) {
        assert_eq!(Party::of(&party.key()), party);
    }
    let keys = [Party { kind: "card", id: "1" }.key(), Party { kind: "device", id: "2" }.key()];
    assert_eq!(Party::split(&keys.concat()).collect::<Vec<_>>(), keys);
}
