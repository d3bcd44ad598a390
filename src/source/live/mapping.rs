//! Mapping the keys of a topic's first messages to fields, by the rules that apply to a file's header.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::message::{Message, Shape};
use crate::source::header::Header;
use crate::source::intake::{Intake, TopicMapping};
use crate::source::layout::{Layout, Row};
use crate::source::limits::MOST_COLUMNS;
use crate::source::{Error, Field, Kind, Settings, json, names};

/// The fields that must be in the first messages if `--columns` names them. Others may first appear later.
const CHECKED_FIELDS: [Field; 6] = [Field::Src, Field::Dst, Field::Timestamp, Field::Amount, Field::Node, Field::Label];

/// Fewer messages than this may all be test messages, so their having none of the required fields is no error.
const MIN_CONCLUSIVE_MESSAGES: usize = 5;

/// The keys of some messages, and those of the user's paths that lead to a value. It holds no values.
#[derive(Default, Serialize, Deserialize)]
pub struct KeySample {
    pub message_count: usize,
    /// Each key as first spelt, in the order first seen, with the number of messages that have it.
    keys: Vec<(String, usize)>,
    /// The index of each key, in lower case.
    #[serde(skip)]
    indices: HashMap<String, usize>,
}

impl KeySample {
    /// Adds the keys of `message` and returns true, unless it says nothing of where the topic holds its fields.
    ///
    /// That is so if it cannot be a record, or is a reversal with no sender by the `unmapped` shape.
    pub fn add_message(&mut self, message: &Message, unmapped: &Shape, kind: Kind, settings: &Settings) -> bool {
        let is_bare_reversal =
            |row: Row<'_>| Ok(row.get(Field::Src).is_missing() && !row.get(Field::Reverses).is_missing());
        let record = message.json().ok().filter(|record| json::has_several_values(record));
        let Some(record) = record.filter(|_| message.decode(unmapped, is_bare_reversal) == Ok(false)) else {
            return false;
        };
        let keys = json::keys([record].into_iter()).unwrap_or_default();
        let is_new_path = |path: &&str| {
            !keys.iter().any(|key| key.eq_ignore_ascii_case(path)) && json::any_has([record].into_iter(), path)
        };
        let paths: Vec<_> = settings.chosen_names(kind).filter(is_new_path).map(String::from).collect();
        keys.into_iter().chain(paths).for_each(|key| self.add_key(key, 1));
        self.message_count += 1;
        true
    }

    /// Returns whether a mapping, or an error, can be inferred from it after `earlier_count` inconclusive messages.
    pub fn is_conclusive(&self, earlier_count: usize, kind: Kind, settings: &Settings) -> bool {
        let is_present = |&field: &Field| match settings.choice(kind, field) {
            // Nothing is scored before the edges are mapped, so a mistake there is reported at once.
            Some(_) if kind == Kind::Edge => true,
            Some(choice) => {
                choice.columns().any(|column| self.indices.contains_key(&column.to_string().to_ascii_lowercase()))
            }
            None => self.keys.iter().any(|(key, _)| names::is_usual(key, kind, field)),
        };
        let has_enough_messages = earlier_count + self.message_count >= MIN_CONCLUSIVE_MESSAGES;
        self.message_count > 0 && (has_enough_messages || kind.required().iter().any(is_present))
    }

    /// Returns the keys but for those that few messages have: a minority's name for a field, or no attribute.
    fn select_keys(&self, kind: Kind, settings: &Settings) -> Vec<String> {
        let get_max_count = |field| {
            let candidates = self.keys.iter().filter(|(key, _)| names::is_usual(key, kind, field));
            (field, candidates.map(|&(_, count)| count).max().unwrap_or(0))
        };
        let max_counts: Vec<_> = settings.list_inferred_fields(kind).map(get_max_count).collect();
        let is_minority = |(key, count): &(String, usize)| {
            kind == Kind::Attributes && 2 * count <= self.message_count
                || max_counts.iter().any(|&(field, max_count)| {
                    // A rare own name wins in the messages that have both, so the commoner name becomes its fallback.
                    let own_count = self.indices.get(field.name()).map_or(0, |&index| self.keys[index].1);
                    let is_own_name_preferred =
                        2 * own_count <= max_count && own_count + max_count > self.message_count;
                    let is_dropped = if is_own_name_preferred {
                        !key.eq_ignore_ascii_case(field.name())
                    } else {
                        2 * count <= max_count
                    };
                    is_dropped && names::is_usual(key, kind, field)
                })
        };
        self.keys.iter().filter(|entry| !is_minority(entry)).map(|(key, _)| key.clone()).collect()
    }

    pub fn merge(&mut self, other: Self) {
        other.keys.into_iter().for_each(|(key, count)| self.add_key(key, count));
        self.message_count += other.message_count;
    }

    fn add_key(&mut self, key: String, count: usize) {
        let lower_case = key.to_ascii_lowercase();
        if let Some(&index) = self.indices.get(&lower_case) {
            self.keys[index].1 += count;
        } else if self.keys.len() < MOST_COLUMNS {
            self.indices.insert(lower_case, self.keys.len());
            self.keys.push((key, count));
        }
    }

    /// Returns the mapping of `topic`, and what the user should know of it.
    ///
    /// Fails if a required field has no key, a checked one lacks its given key, or two keys could hold one field.
    pub fn infer_mapping(
        &self,
        topic: &str,
        kind: Kind,
        settings: &Settings,
    ) -> Result<(TopicMapping, Vec<String>), Error> {
        let keys = self.select_keys(kind, settings);
        let mut header = Header::named(format!("topic {topic}"), keys.clone());
        let names_transactions = kind == Kind::Label && header.has_field(kind, Field::Transaction, settings);
        let mut notices = Vec::new();
        for (field, choice) in settings.list_choices(kind) {
            let is_optional = !CHECKED_FIELDS.contains(&field) || field == Field::Node && names_transactions;
            for column in choice.columns().filter(|_| is_optional) {
                if header.find_given(field, column).is_err() {
                    notices.push(format!(
                        "the first messages have no {:?} for {}",
                        column.to_string(),
                        field.meaning()
                    ));
                    header.expect(&column.to_string());
                }
            }
        }
        let layout = Layout::new(&header, kind, settings)?;
        if layout.is_bare_list {
            return Err(header.lacks(Field::Label, None));
        }
        notices.extend(layout.notices(kind));
        // A usual name that is not read must not become a fallback. Other names may be data, so they are not stored.
        let (used, is_usual) =
            (layout.used(), |key: &str| kind.fields().any(|field| names::is_usual(key, kind, field)));
        let is_stored = |(index, key): &(usize, String)| {
            used.binary_search(index).is_ok() || is_usual(key) && !key.eq_ignore_ascii_case("id")
        };
        let keys = keys.into_iter().enumerate().filter(is_stored).map(|(_, key)| key).collect();
        Ok((TopicMapping { columns: settings.columns.format_for(kind), keys }, notices))
    }
}

impl Intake {
    /// Returns the keys that `topic` has been mapped by, if any. Fails if `--columns` has changed for it since.
    pub(super) fn get_topic_keys(
        &self,
        topic: &str,
        kind: Kind,
        settings: &Settings,
    ) -> Result<Option<Vec<String>>, Error> {
        let given = settings.columns.format_for(kind);
        match self.mappings.get(topic) {
            Some(TopicMapping { columns, keys }) if *columns == given => Ok(Some(keys.clone())),
            Some(mapping) => Err(Error::MappingChanged { topic: topic.into(), stored: mapping.columns.clone(), given }),
            None => Ok(self.attribute_keys.clone().filter(|_| kind == Kind::Attributes)),
        }
    }
}

/// Logs how the fields of `topic` are mapped.
pub fn log_mapping(topic: &str, layout: &Layout, notices: &[String]) {
    tracing::info!("the fields of {topic} are {}", layout.mapping());
    notices.iter().for_each(|notice| tracing::warn!("topic {topic}: {notice}"));
}
