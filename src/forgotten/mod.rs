//! The parties that a folder has forgotten, known only by keyed hashes of their ids. All erasure works from this list.

mod event_ids;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::event_ids::EventIdIndex;
pub use self::search::Mention;
use crate::event::{Event, Events};
use crate::party::{ACCOUNT, Party, TRANSACTION};
use crate::rejection::{Fault, Flaw, Rejection};
use crate::secret::Secret;
use crate::store::{self, Damage, at};

/// What stands where an id was.
pub const ERASED: &str = "[erased]";

/// Enough to know a text again, and not to read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Trace {
    length: usize,
    /// A cheap hash, which spares nearly every other text the keyed one.
    hint: u16,
    hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    /// `None` for every kind.
    kind: Option<CompactString>,
    id: Trace,
    /// What else stands for it in free text.
    spellings: Vec<Trace>,
}

impl Entry {
    fn covers(&self, kind: &str) -> bool {
        self.kind.as_ref().is_none_or(|own| own == kind)
    }

    fn traces(&self) -> impl Iterator<Item = &Trace> {
        std::iter::once(&self.id).chain(&self.spellings)
    }
}

/// The contents of the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct List {
    salt: String,
    /// For each shared kind, the digest of the key that its values are hashed under. It is empty for values in the clear.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    key_digests: BTreeMap<CompactString, String>,
    parties: Vec<Entry>,
}

/// The list. Asking it about an id that is not on it nearly always costs one cheap hash.
#[derive(Clone, Debug)]
pub struct Forgotten {
    list: List,
    secret: Secret,
    seed: u64,
    /// The places of the entries that have a trace of each length and hint.
    places: HashMap<(usize, u16), BTreeSet<usize>>,
    lengths: BTreeSet<usize>,
    /// Filled by [`Self::index_event`] for one erasure. It holds ids in the clear, so it is never stored.
    pub(crate) event_ids: EventIdIndex,
}

impl Default for Forgotten {
    fn default() -> Self {
        Self::from(List::default())
    }
}

impl From<List> for Forgotten {
    fn from(List { salt, key_digests, parties }: List) -> Self {
        let (secret, seed) = (Secret::new(salt.as_bytes()), xxh3_64(salt.as_bytes()));
        let (list, places, lengths) =
            (List { salt, key_digests, parties: Vec::new() }, HashMap::default(), BTreeSet::new());
        let mut forgotten = Self { list, secret, seed, places, lengths, event_ids: EventIdIndex::default() };
        parties.into_iter().for_each(|entry| forgotten.push(entry));
        forgotten
    }
}

impl Forgotten {
    /// Where an output folder keeps its list.
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("forgotten.json")
    }

    /// The list of an output folder, which is empty if there is none.
    pub fn read(folder: &Path) -> Result<Self, store::Error> {
        let path = Self::path(folder);
        match fs::read(&path) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Self::default())
            }
            json => Self::parse(&json.map_err(at(&path))?).map_err(|damage| damage.at(&path)),
        }
    }

    /// The list that such a file holds.
    pub fn parse(json: &[u8]) -> Result<Self, Damage> {
        let list = serde_json::from_slice::<List>(json);
        list.map(Self::from).map_err(|_| Damage("it is not a list of forgotten parties; restore it"))
    }

    /// What [`Self::read`] reads.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.list).expect("the list is plain data") + "\n"
    }

    /// Lists the party with this `id`, of one `kind` or of any. Free text may also name it as `given`.
    pub fn add(&mut self, kind: Option<&str>, id: &str, given: &str) {
        if self.is_empty() {
            let salt = format!("{:032x}", Secret::random().hash(&[]));
            *self = Self::from(List { salt, ..List::default() });
        }
        // A record holds the two columns of an id apart, and the first is only a bank or the like.
        let second_column = id.split_once(':').map(|(_, second)| second);
        let spellings = second_column.into_iter().chain([given]).filter(|&text| text != id && !text.is_empty());
        let spellings = spellings.map(|text| self.trace(text.as_bytes())).collect();
        let entry = Entry { kind: kind.map(Into::into), id: self.trace(id.as_bytes()), spellings };
        if !self.list.parties.contains(&entry) {
            self.push(entry);
        }
    }

    /// Takes the party with this `id`, of one `kind` or of any, off the list. Returns whether it was on it.
    pub fn remove(&mut self, kind: Option<&str>, id: &str) -> bool {
        let (trace, mut list) = (self.trace(id.as_bytes()), self.list.clone());
        list.parties.retain(|entry| entry.id != trace || kind.is_some_and(|kind| !entry.covers(kind)));
        let was_listed = list.parties.len() < self.list.parties.len();
        *self = list.into();
        was_listed
    }

    /// Removes the spellings of the parties of these `kinds`, whose ids are keyed hashes.
    ///
    /// The list's salt is stored with it, so a spelling such as a card number could be recovered by brute force.
    pub fn remove_spellings(&mut self, kinds: &[CompactString]) {
        let mut list = self.list.clone();
        for entry in
            list.parties.iter_mut().filter(|entry| entry.kind.as_ref().is_some_and(|kind| kinds.contains(kind)))
        {
            entry.spellings.clear();
        }
        list.parties.dedup();
        *self = list.into();
    }

    /// Returns the digest of the key that the values of `kind` are hashed under, if that has been recorded.
    pub fn get_key_digest(&self, kind: &str) -> Option<&str> {
        self.list.key_digests.get(kind).map(String::as_str)
    }

    /// Records that digest for each of `kinds`. It is empty for values in the clear.
    pub fn set_key_digest(&mut self, kinds: &[CompactString], digest: &str) {
        self.list.key_digests.extend(kinds.iter().map(|kind| (kind.clone(), digest.into())));
    }

    /// Returns whether any party is listed under exactly this kind.
    pub fn has_kind(&self, kind: &str) -> bool {
        self.list.parties.iter().any(|entry| entry.kind.as_deref() == Some(kind))
    }

    fn push(&mut self, entry: Entry) {
        for trace in entry.traces() {
            self.places.entry((trace.length, trace.hint)).or_default().insert(self.list.parties.len());
            self.lengths.insert(trace.length);
        }
        self.list.parties.push(entry);
    }

    fn hint(&self, text: &[u8]) -> u16 {
        xxh3_64_with_seed(text, self.seed) as u16
    }

    fn trace(&self, text: &[u8]) -> Trace {
        Trace { length: text.len(), hint: self.hint(text), hash: format!("{:032x}", self.secret.hash(&[text])) }
    }

    /// The entries that have a trace of `text`, each with whether that is of its id.
    fn entries(&self, text: &[u8]) -> impl Iterator<Item = (&Entry, bool)> {
        let entries = self.places.get(&(text.len(), self.hint(text))).into_iter().flatten();
        entries.map(|&place| &self.list.parties[place]).filter_map(move |entry| {
            let trace = self.trace(text);
            entry.traces().position(|own| *own == trace).map(|place| (entry, place == 0))
        })
    }

    /// Whether nobody is listed.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.parties.is_empty()
    }

    /// The kinds under which an id is listed. `None` stands for every kind.
    pub fn kinds_of(&self, id: &str) -> impl Iterator<Item = Option<&str>> {
        self.entries(id.as_bytes()).filter(|&(_, is_id)| is_id).map(|(entry, _)| entry.kind.as_deref())
    }

    /// Returns the entries that list a party.
    fn find_entries(&self, Party { kind, id }: Party<'_>) -> impl Iterator<Item = &Entry> {
        self.entries(id.as_bytes()).filter(move |(entry, is_id)| *is_id && entry.covers(kind)).map(|(entry, _)| entry)
    }

    /// Whether a party is listed. So is an indexed transaction whose id was made from that of a listed party.
    pub fn lists(&self, party: Party<'_>) -> bool {
        self.find_entries(party).next().is_some() || party.kind == TRANSACTION && self.has_event_id(party.id)
    }

    /// Whether the party with this key is.
    #[inline]
    pub fn has(&self, key: &str) -> bool {
        !self.is_empty() && self.lists(Party::of(key))
    }

    /// Whether an event's sender or receiver is.
    #[inline]
    pub fn has_end_of(&self, event: Event<'_>) -> bool {
        self.has(event.src) || self.has(event.dst)
    }

    /// The keys in an event's `shared` that are not listed.
    pub fn other_things(&self, shared: &str) -> String {
        Party::split(shared).filter(|thing| !self.is_gone(thing)).collect()
    }

    /// The `events` but for those of parties that are listed or have been erased, and without any such thing.
    ///
    /// A reversal that names no sender may be a listed party's, so its ids are redacted.
    pub fn without(&self, events: &Events) -> Events {
        let mut others = Events::with_room_for(events);
        for event in events.iter().filter(|event| !self.is_gone(event.src) && !self.is_gone(event.dst)) {
            let [id, reverses] = [event.id, event.reverses]
                .map(|id| if event.src.is_empty() { self.redact_event_id(id) } else { id.into() });
            others.push(Event { id: &id, reverses: &reverses, shared: &self.other_things(event.shared), ..event });
        }
        others
    }

    fn is_gone(&self, key: &str) -> bool {
        Party::of(key).id == ERASED || self.has(key)
    }

    /// Whether `shown` may be how a listed party is displayed.
    pub fn is_shown_as(&self, shown: &str) -> bool {
        readings(shown).any(|party| self.lists(party))
    }

    /// Why a record that names a listed party is rejected.
    #[cold]
    pub fn fault() -> Fault {
        Flaw::Erased.because("the record names a party that has been forgotten")
    }

    /// Takes from a rejection its bytes and its detail, if either names a listed party.
    pub fn scrub(&self, Rejection { bytes, fault, .. }: &mut Rejection) {
        if fault.flaw == Flaw::Erased {
            *bytes = Vec::new();
        } else if self.is_named_in(bytes) || self.is_named_in(fault.detail.as_bytes()) {
            (*bytes, fault.detail) = (Vec::new(), ERASED.into());
        }
    }
}

/// The parties that are displayed as `shown`. There may be several, since kinds and ids can hold spaces.
pub fn readings(shown: &str) -> impl Iterator<Item = Party<'_>> {
    let split = |(space, _)| Party { kind: &shown[..space], id: &shown[space + 1..] };
    std::iter::once(Party { kind: ACCOUNT, id: shown }).chain(shown.match_indices(' ').map(split))
}

#[cfg(test)]
impl Forgotten {
    /// A list of the parties with these keys.
    pub(crate) fn of(keys: &[impl AsRef<str>]) -> Self {
        let mut forgotten = Self::default();
        keys.iter().map(|key| Party::of(key.as_ref())).for_each(|it| forgotten.add(Some(it.kind), it.id, it.id));
        forgotten
    }
}

#[test]
fn the_list_knows_its_parties_by_kind_and_does_not_hold_their_ids() {
    let shop = Party { kind: "shop", id: "corner store" };
    let mut forgotten = Forgotten::of(&[shop.key()]);
    forgotten.add(None, "bank:ghost", "bank:ghost");
    let json = forgotten.to_json();
    assert!(!json.contains("corner") && !json.contains("ghost"));
    let mut forgotten = Forgotten::from(serde_json::from_str::<List>(&json).unwrap());
    let keys = [&shop.key(), "corner store", "bank:ghost", &Party { kind: "shop", id: "bank:ghost" }.key(), "ghost"];
    assert_eq!(keys.map(|key| forgotten.has(key)), [true, false, true, true, false]);
    assert!(forgotten.is_shown_as(&shop.to_string()) && !forgotten.is_shown_as(shop.id));
    assert_eq!([Some(ACCOUNT), None, None].map(|kind| forgotten.remove(kind, shop.id)), [false, true, false]);
}
