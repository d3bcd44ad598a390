//! Which column of an input holds which field.

use std::borrow::Cow;

use super::cell::Cell;
use super::clock::Clock;
use super::columns::Column;
use super::header::{Header, as_argument, list};
use super::number::Numbers;
use super::{Choice, Error, Field, Kind, Settings, names};
use crate::event::Time;

/// The column of a field, and the one that goes before it if it is made of two.
#[derive(Clone, Copy)]
struct Slot {
    prefix: Option<usize>,
    column: usize,
}

impl Slot {
    fn columns(self) -> impl Iterator<Item = usize> {
        self.prefix.into_iter().chain([self.column])
    }
}

/// The columns of an input, matched to the fields of one kind of record.
#[derive(Clone)]
pub struct Layout {
    /// The name of each column.
    pub names: Vec<String>,
    /// How many of those the header has. The rest are only expected.
    found: usize,
    fields: [Option<Slot>; Field::ALL.len()],
    /// The columns of shared things.
    shared: Vec<Slot>,
    /// The usual names, simplified, that the header lacks. Each fills its column in a record that lacks that column's key.
    pub fallback_names: Vec<(&'static str, usize)>,
    /// Whether the values of shared identifiers are stored only as hashes.
    hides: bool,
    /// Whether a rejection holds the record as it came.
    pub keeps_rejected_records: bool,
    /// Whether the node of a label or of an attribute record may be a shared thing.
    may_name_things: bool,
    /// Whether every record is a payment between accounts, in no currency and with no shared thing.
    is_plain: bool,
    /// Whether a record is so if it has none of the extra fields.
    may_be_plain: bool,
    /// The value of each column that is the same in every record. Most inputs have none.
    constants: Vec<Option<Cell<'static>>>,
    /// The named columns that hold no field.
    spare: Vec<usize>,
    /// Whether the spare columns hold one attribute each.
    spare_are_attributes: bool,
    /// Whether the header has a column of times.
    pub timed: bool,
    /// Whether it is a list of anomalous nodes, with no column of labels.
    pub is_bare_list: bool,
    pub numbers: Numbers,
    /// The spelling of dates, where the first records have shown it.
    pub dates: Option<&'static str>,
}

impl Layout {
    /// Matches the user's columns, then the usual names, or the usual order where there are no names.
    pub fn new(header: &Header, kind: Kind, settings: &Settings) -> Result<Self, Error> {
        let mut fields = [None; Field::ALL.len()];
        // The user's choices come first, so that `src=id` does not also make that column the event's id.
        let slot = |field, choice: &Choice| {
            let find = |column: &Column| header.find_given(field, column);
            Ok::<_, Error>(Slot {
                prefix: choice.prefix.as_ref().map(find).transpose()?,
                column: find(&choice.column)?,
            })
        };
        for field in Field::ALL {
            fields[field as usize] = settings.choice(kind, field).map(|choice| slot(field, choice)).transpose()?;
        }
        let shared: Vec<_> =
            settings.shared_choices(kind).map(|it| slot(Field::Shared, it)).collect::<Result<_, _>>()?;
        let is_taken = |fields: &[Option<Slot>], index: usize| {
            fields.iter().flatten().chain(&shared).any(|slot| slot.columns().any(|column| column == index))
        };
        let is_in_usual_order = !header.is_named && fields.iter().all(Option::is_none);
        if is_in_usual_order && kind != Kind::Attributes && header.width > kind.usual_order().len() {
            return Err(Error::NoHeader { place: header.place.clone(), width: header.width, kind });
        }
        let names_transactions = kind == Kind::Label && header.has_field(kind, Field::Transaction, settings);
        for field in settings.list_inferred_fields(kind) {
            // Beside a transaction, `id` is the label's own id and not a node's.
            let is_row_id = |index: usize| {
                field == Field::Node && names_transactions && header.names[index].eq_ignore_ascii_case("id")
            };
            let is_free = |index: usize| !is_taken(&fields, index) && !is_row_id(index);
            let column = if header.is_named {
                header.find_usual(kind, field, is_free)?
            } else {
                let position = kind.usual_order().iter().position(|&other| other == field);
                let is_wanted = is_in_usual_order || kind.required().contains(&field);
                position.filter(|&index| is_wanted && index < header.width && is_free(index))
            };
            fields[field as usize] = column.map(|column| Slot { prefix: None, column });
        }

        let is_spare = |&index: &usize| !is_taken(&fields, index) && !header.is_index(index);
        let spare: Vec<usize> = (0..header.width).filter(is_spare).collect();
        let has = |field: Field| fields[field as usize].is_some();
        let is_bare_list = kind == Kind::Label && spare.is_empty() && !has(Field::Label) && !has(Field::Timestamp);
        let is_lacking = |&&field: &&Field| match field {
            Field::Label => !has(field) && !is_bare_list,
            Field::Node => !has(field) && !has(Field::Transaction),
            _ => !has(field),
        };
        if let Some(&field) = kind.required().iter().find(is_lacking) {
            return Err(header.lacks(field, spare.first().copied()));
        }
        let may_be_plain = shared.is_empty() && settings.kinds == Default::default();
        Ok(Self {
            names: header.names.clone(),
            found: header.names.len(),
            constants: header.constants(),
            spare,
            spare_are_attributes: kind == Kind::Attributes && fields[Field::Features as usize].is_none(),
            timed: fields[Field::Timestamp as usize].is_some(),
            is_bare_list,
            fallback_names: Vec::new(),
            hides: settings.sharing.hides(),
            keeps_rejected_records: settings.keeps_rejected_records && !settings.sharing.hides(),
            may_name_things: has(Field::Kind) || settings.sharing.columns.has(&settings.kinds.node),
            is_plain: may_be_plain && !Field::ALL.into_iter().any(|field| field.is_extra() && has(field)),
            may_be_plain,
            shared,
            fields,
            numbers: Numbers::Plain,
            dates: None,
        })
    }

    /// Returns the layout of a topic's messages, the first of which had these `keys`. Any other field may come later.
    pub fn of_messages(topic: &str, keys: Vec<String>, kind: Kind, settings: &Settings) -> Result<Self, Error> {
        let mut header = Header::named(topic.into(), keys);
        for (field, choice) in settings.list_choices(kind) {
            for column in choice.columns() {
                let Column::Name(name) = column else {
                    return Err(Error::PositionInTopic { topic: topic.into(), field });
                };
                header.expect(name);
            }
        }
        for &field in kind.required() {
            if !header.has_field(kind, field, settings) {
                header.expect(field.name());
            }
        }
        let mut layout = Self::new(&header, kind, settings)?;
        layout.expect_every_field(kind, settings);
        Ok(layout)
    }

    /// Adds a column for each optional field that has none, and the fallback names, since a later JSON object may have
    /// other keys than the first.
    pub fn expect_every_field(&mut self, kind: Kind, settings: &Settings) {
        (self.is_plain, self.may_name_things) = (false, true);
        let header_names: Vec<_> = self.names.iter().map(|name| names::simplified(name)).collect();
        for field in settings.list_inferred_fields(kind) {
            let is_there = self.names.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
            if self.fields[field as usize].is_none() && !is_there && kind.optional().contains(&field) {
                self.fields[field as usize] = Some(Slot { prefix: None, column: self.names.len() });
                self.names.push(field.name().into());
            }
            let Some(Slot { column, .. }) = self.fields[field as usize] else { continue };
            // A record's own `id` is too common to be taken for its node without the evidence of a header.
            let aliases = names::list_aliases(kind, field).filter(|&alias| alias != "id");
            let unseen_names =
                aliases.chain([field.name()]).filter(|&name| header_names.iter().all(|seen| seen != name));
            self.fallback_names.extend(unseen_names.map(|name| (name, column)));
        }
    }

    /// The columns that are read from each record, in order.
    pub fn used(&self) -> Vec<usize> {
        let fields = self.fields.iter().flatten().chain(&self.shared).flat_map(|slot| slot.columns());
        let mut used: Vec<usize> = fields.chain(self.attributes().iter().copied()).collect();
        used.retain(|&index| self.constant(index).is_none());
        used.sort_unstable();
        used.dedup();
        used
    }

    /// The name of the column that holds `field`.
    pub fn name(&self, field: Field) -> Option<String> {
        let names = self.fields[field as usize]?.columns().map(|index| self.names[index].as_str());
        Some(names.collect::<Vec<_>>().join("+"))
    }

    /// Each field with its column, as `--columns` would give them.
    pub fn mapping(&self) -> String {
        let pair = |field: Field| Some(format!("{}={}", field.name(), self.name(field)?));
        let is_shown = |&field: &Field| !field.is_extra() || self.is_found(field);
        let mapping = Field::ALL.into_iter().filter(is_shown).filter_map(pair).collect::<Vec<_>>().join(",");
        if self.is_bare_list { mapping + ", every one anomalous" } else { mapping }
    }

    /// Whether the header has a column for `field`.
    pub fn is_found(&self, field: Field) -> bool {
        self.fields[field as usize].is_some_and(|slot| !self.is_expected(slot.column))
    }

    /// Returns whether the column at `index` is not in the header, and only expected in later records.
    pub fn is_expected(&self, index: usize) -> bool {
        index >= self.found
    }

    /// Whether a column may hold the value of a shared thing.
    pub fn is_personal(&self, index: usize) -> bool {
        let node = self.fields[Field::Node as usize].filter(|_| self.may_name_things);
        self.hides && self.shared.iter().chain(&node).any(|slot| slot.columns().any(|column| column == index))
    }

    /// What became of the columns that hold no field, where the user may have meant otherwise.
    pub fn notices(&self, kind: Kind) -> Vec<String> {
        if self.spare.is_empty() {
            return Vec::new();
        }
        let unread: Vec<String> = self.spare.iter().map(|&index| self.names[index].clone()).collect();
        let spare = list(&unread);
        if self.spare_are_attributes {
            return vec![format!("the attributes are {spare}")];
        }
        let is_absent = |&field: &Field| matches!(field, Field::Timestamp | Field::Amount) && !self.is_found(field);
        let absent = kind.fields().filter(is_absent).map(Field::name).collect::<Vec<_>>().join(" or ");
        let remedy = if kind == Kind::Edge { "name it with --columns" } else { "rename it" };
        let absence =
            (!absent.is_empty()).then(|| format!("no {absent} column; if one is among the unread {spare}, {remedy}"));
        let unread_as =
            |field| unread.iter().filter(move |name| kind == Kind::Edge && names::is_usual(name, kind, field));
        let things = unread_as(Field::Shared).map(|name| as_argument(name)).collect::<Vec<_>>().join(",");
        let things = (!things.is_empty() && self.shared.is_empty())
            .then(|| format!("to link senders that use the same thing, add --shared {things}"));
        let labels = unread_as(Field::Label)
            .next()
            .map(|name| format!("{name:?} is not read; to learn from it, add --label-column {}", as_argument(name)));
        absence.into_iter().chain(labels).chain(things).collect()
    }

    /// Leaves out the attributes for which `is_text` holds in turn, and says so.
    pub fn drop_attributes(&mut self, is_text: impl Iterator<Item = bool>) -> Option<String> {
        let mut is_text = is_text.fuse();
        let dropped = self.spare.extract_if(.., |_| is_text.next() == Some(true));
        let names: Vec<String> = dropped.map(|index| self.names[index].clone()).collect();
        (!names.is_empty())
            .then(|| format!("the first records have no numbers in {}, which are not read", list(&names)))
    }

    fn attributes(&self) -> &[usize] {
        if self.spare_are_attributes { &self.spare } else { &[] }
    }

    #[inline]
    fn constant(&self, index: usize) -> Option<&Cell<'static>> {
        self.constants.get(index)?.as_ref()
    }
}

/// One record's cells, a cell for each column of its layout.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub layout: &'a Layout,
    pub cells: &'a [Cell<'a>],
}

impl<'a> Row<'a> {
    /// The cell that holds `field`, or its second part.
    #[inline]
    pub fn get(self, field: Field) -> &'a Cell<'a> {
        self.layout.fields[field as usize].map_or(&Cell::Missing, |slot| self.cell(slot.column))
    }

    /// The first part of a field that is made of two columns.
    #[inline(always)]
    pub fn prefix(self, field: Field) -> Option<&'a Cell<'a>> {
        Some(self.cell(self.layout.fields[field as usize]?.prefix?))
    }

    /// Whether it is a payment between accounts, in no currency and with no shared thing.
    #[inline]
    pub fn is_plain(self) -> bool {
        let is_absent = |&field: &Field| !field.is_extra() || self.get(field).is_missing();
        self.layout.is_plain || self.layout.may_be_plain && Kind::Edge.optional().iter().all(is_absent)
    }

    /// The cell of each shared thing, after its first part if it has two.
    pub fn things(self) -> impl Iterator<Item = (Option<&'a Cell<'a>>, &'a Cell<'a>)> {
        self.layout.shared.iter().map(move |slot| (slot.prefix.map(|index| self.cell(index)), self.cell(slot.column)))
    }

    #[inline]
    fn cell(self, index: usize) -> &'a Cell<'a> {
        self.layout.constant(index).unwrap_or_else(|| &self.cells[index])
    }

    /// The cell of the time, with a date that has a column of its own put before it.
    #[inline(always)]
    pub fn time_cell(self) -> Cow<'a, Cell<'a>> {
        match self.prefix(Field::Timestamp) {
            None => Cow::Borrowed(self.get(Field::Timestamp)),
            Some(date) => Cow::Owned(self.time_on(date)),
        }
    }

    fn time_on(self, date: &Cell<'_>) -> Cell<'a> {
        let text = |cell: &Cell<'_>| match *cell {
            Cell::LocalTime(day) if crate::time::in_range(day) => cell.to_string().chars().take(10).collect(),
            _ => cell.id(&mut itoa::Buffer::new()).unwrap_or_default().to_owned(),
        };
        Cell::unescaped(format!("{} {}", text(date), text(self.get(Field::Timestamp))).as_bytes())
    }

    /// A cell as a time, in the input's spelling.
    #[inline]
    pub fn time(self, cell: &Cell<'_>, clock: &Clock) -> Option<Time> {
        clock.read(cell, self.layout.numbers, self.layout.dates)
    }

    /// The name and cell of each column that holds one attribute.
    pub fn attributes(self) -> impl Iterator<Item = (&'a str, &'a Cell<'a>)> {
        self.layout.attributes().iter().map(move |&index| (self.layout.names[index].as_str(), &self.cells[index]))
    }
}
