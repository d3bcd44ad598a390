//! The columns of an input, and finding one among them.

use super::cell::{Cell, quote};
use super::columns::Column;
use super::{Error, Field, Kind, Settings, names};

/// The columns of an input, as found in it.
pub struct Header {
    /// Where they were found, for messages.
    pub place: String,
    /// Their names, with no surrounding spaces: first those that records hold, then those that folders give.
    pub names: Vec<String>,
    /// How many columns the records hold.
    pub width: usize,
    /// If not, each column is called by its position.
    pub is_named: bool,
    /// Whether the names are a line that could as well be a record.
    pub may_be_record: bool,
    partition_values: Vec<String>,
}

impl Header {
    pub fn named(place: String, names: Vec<String>) -> Self {
        Self { place, width: names.len(), names, is_named: true, may_be_record: false, partition_values: Vec::new() }
    }

    pub fn unnamed(place: String, width: usize) -> Self {
        Self { is_named: false, ..Self::named(place, (1..=width).map(|position| position.to_string()).collect()) }
    }

    /// Adds a column that records may hold, unless it is there.
    pub fn expect(&mut self, name: &str) {
        if self.called(name).next().is_none() {
            self.names.insert(self.width, name.into());
            self.width += 1;
        }
    }

    /// Adds the columns that the names of folders stand for.
    pub fn add_partition(&mut self, partition: &[(String, String)]) {
        for (name, value) in partition {
            if self.called(name).next().is_none() {
                self.names.push(name.clone());
                self.partition_values.push(value.clone());
            }
        }
    }

    /// The value of each column that a folder gives.
    pub fn constants(&self) -> Vec<Option<Cell<'static>>> {
        let own = if self.partition_values.is_empty() { 0 } else { self.width };
        let values = self.partition_values.iter().map(|value| Some(Cell::unescaped(value.as_bytes())));
        std::iter::repeat_n(None, own).chain(values).collect()
    }

    /// Whether a column is the row numbers that pandas adds.
    pub fn is_index(&self, index: usize) -> bool {
        matches!(self.names[index].as_str(), "" | "Unnamed: 0" | "__index_level_0__")
    }

    fn called(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(move |&index| self.names[index].eq_ignore_ascii_case(name))
    }

    /// The one column called `name`.
    fn find(&self, name: &str) -> Result<Option<usize>, Error> {
        let mut matches = self.called(name);
        match (matches.next(), matches.next()) {
            (_, Some(_)) => Err(Error::RepeatedColumn { place: self.place.clone(), name: name.into() }),
            (found, None) => Ok(found),
        }
    }

    /// Returns whether the user has named a column for `field`, or a column has a usual name for it.
    pub fn has_field(&self, kind: Kind, field: Field, settings: &Settings) -> bool {
        settings.choice(kind, field).is_some() || self.names.iter().any(|name| names::is_usual(name, kind, field))
    }

    /// The free column with the field's own name, or else the only one with another usual name.
    pub fn find_usual(
        &self,
        kind: Kind,
        field: Field,
        is_free: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>, Error> {
        if let Some(own) = self.find(field.name())? {
            return Ok(is_free(own).then_some(own));
        }
        let is_usual = |&index: &usize| is_free(index) && names::is_usual(&self.names[index], kind, field);
        let found: Vec<usize> = (0..self.names.len()).filter(is_usual).collect();
        match found[..] {
            // A folder's `date` gives way to the records' own `time`.
            [one, other, ..] if other < self.width => {
                let [one, other] = [one, other].map(|index| as_argument(&self.names[index]));
                Err(Error::RivalColumns { place: self.place.clone(), kind, field, one, other })
            }
            _ => Ok(found.first().copied()),
        }
    }

    pub fn find_given(&self, field: Field, column: &Column) -> Result<usize, Error> {
        let found = match column {
            Column::Name(name) => {
                let mut spellings = [name.as_str()].into_iter().chain(name.split('|'));
                spellings.find_map(|name| self.find(name).transpose()).transpose()?
            }
            Column::Position(position) => Some(position.get() - 1).filter(|&index| index < self.width),
        };
        found.ok_or_else(|| Error::NoSuchColumn {
            place: self.place.clone(),
            field,
            wanted: column.to_string(),
            among: list(&self.names),
        })
    }

    /// The error of having no column for `field`, with a `spare` one as the example.
    pub fn lacks(&self, field: Field, spare: Option<usize>) -> Error {
        let example = spare.map_or("NAME".into(), |index| as_argument(&self.names[index]));
        let otherwise = if self.may_be_record { ", or add --header no if that line is a record" } else { "" };
        Error::NoColumn { among: list(&self.names), place: self.place.clone(), field, example, otherwise }
    }
}

/// A name as it has to be typed in a shell.
pub fn as_argument(name: &str) -> String {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_-./".contains(letter));
    if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}

/// Quotes the first few names.
pub fn list(names: &[String]) -> String {
    const SHOWN: usize = 20;
    let quoted: Vec<String> = names.iter().take(SHOWN).map(|name| quote(name.as_bytes())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => quoted.join(", "),
        more => format!("{} and {more} more", quoted.join(", ")),
    }
}
