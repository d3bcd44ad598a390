//! The fields of each kind of record, and the user's names for them.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use super::BadKind;
use super::limits::MOST_SHARED;

/// A kind of record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An event.
    Edge,
    /// A node's attributes.
    Attributes,
    /// A verdict on a node.
    Label,
    /// The value of a currency.
    Rate,
}

impl Kind {
    pub(super) fn required(self) -> &'static [Field] {
        match self {
            Self::Edge => &[Field::Src, Field::Dst],
            Self::Attributes => &[Field::Node],
            Self::Label => &[Field::Node, Field::Label],
            Self::Rate => &[Field::Currency, Field::Rate],
        }
    }

    pub(super) fn optional(self) -> &'static [Field] {
        match self {
            Self::Edge => &[
                Field::Timestamp,
                Field::Amount,
                Field::Id,
                Field::SrcKind,
                Field::DstKind,
                Field::Currency,
                Field::Status,
                Field::Declined,
                Field::Reverses,
            ],
            Self::Attributes => &[Field::Timestamp, Field::Features, Field::Kind],
            Self::Label => &[Field::Timestamp, Field::Kind, Field::Transaction],
            Self::Rate => &[Field::Timestamp],
        }
    }

    /// The columns of a file that has no header. For edges the order is SNAP's.
    pub(super) fn usual_order(self) -> &'static [Field] {
        match self {
            Self::Edge => &[Field::Src, Field::Dst, Field::Timestamp, Field::Amount],
            Self::Attributes => &[Field::Node],
            Self::Label => &[Field::Node, Field::Label, Field::Timestamp],
            Self::Rate => &[Field::Currency, Field::Rate, Field::Timestamp],
        }
    }

    pub(super) fn fields(self) -> impl Iterator<Item = Field> {
        self.required().iter().chain(self.optional()).copied()
    }
}

/// A part of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`meaning` describes each")]
pub enum Field {
    Src,
    Dst,
    Timestamp,
    Amount,
    Id,
    Node,
    Label,
    Features,
    SrcKind,
    DstKind,
    Currency,
    Status,
    Declined,
    Reverses,
    Kind,
    Transaction,
    Rate,
    /// Any of the columns of `--shared`, and so not among [`Self::ALL`].
    Shared,
}

impl Field {
    /// Every field, in the order of its number.
    #[rustfmt::skip]
    pub const ALL: [Self; 17] = [
        Self::Src, Self::Dst, Self::Timestamp, Self::Amount, Self::Id, Self::Node, Self::Label, Self::Features,
        Self::SrcKind, Self::DstKind, Self::Currency, Self::Status, Self::Declined, Self::Reverses, Self::Kind,
        Self::Transaction, Self::Rate,
    ];

    /// The name of its column, unless the user gives another.
    #[rustfmt::skip]
    pub fn name(self) -> &'static str {
        [
            "src", "dst", "timestamp", "amount", "id", "node", "label", "features", "src_kind", "dst_kind", "currency",
            "status", "declined", "reverses", "kind", "transaction", "rate", "shared",
        ][self as usize]
    }

    /// Whether a plain log, and its labels and attributes, do without it.
    pub(super) fn is_extra(self) -> bool {
        self as usize > Self::Features as usize
    }

    /// What it holds, for messages.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Src => "the sender",
            Self::Dst => "the receiver",
            Self::Timestamp => "the time",
            Self::Amount => "the amount",
            Self::Id => "the event's id",
            Self::Node => "the node",
            Self::Label => "the label",
            Self::Features => "the attributes",
            Self::SrcKind => "the sender's kind",
            Self::DstKind => "the receiver's kind",
            Self::Currency => "the currency",
            Self::Status => "the status",
            Self::Declined => "whether it was declined",
            Self::Reverses => "the id that it reverses",
            Self::Kind => "the node's kind",
            Self::Transaction => "the transaction",
            Self::Rate => "the rate",
            Self::Shared => "a shared thing",
        }
    }
}

/// One way to point at a column.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Column {
    Name(String),
    Position(NonZeroUsize),
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Position(position) => position.fmt(f),
        }
    }
}

impl FromStr for Column {
    type Err = BadColumns;

    fn from_str(text: &str) -> Result<Self, BadColumns> {
        Ok(match text.trim().parse() {
            Ok(position) => Self::Position(NonZeroUsize::new(position).ok_or(BadColumns::PositionZero)?),
            Err(_) => Self::Name(text.trim().into()),
        })
    }
}

/// The user's column for a field, or two joined by `+`, such as a bank and an account.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub(super) prefix: Option<Column>,
    pub(super) column: Column,
}

impl Choice {
    pub(super) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.prefix.iter().chain([&self.column])
    }

    /// One column, whatever its name holds.
    pub fn single(text: &str) -> Result<Self, BadColumns> {
        Ok(Self { prefix: None, column: text.parse()? })
    }

    pub(super) fn parse(text: &str, field: Field) -> Result<Self, BadColumns> {
        match text.split_once('+').filter(|_| !matches!(field, Field::Amount | Field::Label | Field::Features)) {
            Some((prefix, column)) => Ok(Self { prefix: Some(prefix.parse()?), column: column.parse()? }),
            None => Self::single(text),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.columns().map(Column::to_string).collect::<Vec<_>>().join("+").fmt(f)
    }
}

/// The value of `--columns`, such as `src=payer,dst=2`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns([Option<Choice>; Field::ALL.len()]);

impl Columns {
    /// The user's choice for `field`. Those for `timestamp` and `currency` are the edge log's alone.
    pub(super) fn given(&self, kind: Kind, field: Field) -> Option<&Choice> {
        self.get_entry(kind, field).filter(|_| !self.is_disabled(kind, field))
    }

    /// Returns whether the user has said that no column holds the optional `field`, as with `status=`.
    pub(super) fn is_disabled(&self, kind: Kind, field: Field) -> bool {
        let is_empty = |choice: &Choice| choice.prefix.is_none() && choice.column == Column::Name(String::new());
        kind.optional().contains(&field) && self.get_entry(kind, field).is_some_and(is_empty)
    }

    fn get_entry(&self, kind: Kind, field: Field) -> Option<&Choice> {
        let applies = kind.fields().any(|own| own == field)
            && (!matches!(field, Field::Timestamp | Field::Currency) || kind == Kind::Edge);
        self.0[field as usize].as_ref().filter(|_| applies)
    }

    /// Returns the part that applies to records of this kind, as it would be written.
    pub(super) fn format_for(&self, kind: Kind) -> String {
        Self(Field::ALL.map(|field| self.get_entry(kind, field).cloned())).to_string()
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |(field, column): (Field, &Option<Choice>)| Some(format!("{}={}", field.name(), column.as_ref()?));
        Field::ALL.into_iter().zip(&self.0).filter_map(pair).collect::<Vec<_>>().join(",").fmt(f)
    }
}

/// A value of `--columns` that cannot be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum BadColumns {
    #[error("{0:?} is not FIELD=COLUMN; write pairs such as src=payer,dst=2")]
    NotAPair(String),
    #[error("{0:?} is not a field; choose from {fields}", fields = Field::ALL.map(Field::name).join(", "))]
    UnknownField(String),
    #[error("{0} is given twice")]
    Repeated(&'static str),
    #[error("positions count from 1")]
    PositionZero,
    #[error(transparent)]
    Kind(#[from] BadKind),
    #[error("{0:?} cannot be a kind of shared thing; call it something else, as in thing={0}")]
    NotAThing(String),
    #[error("there may be up to {MOST_SHARED} columns of shared things")]
    TooManyShared,
}

impl FromStr for Columns {
    type Err = BadColumns;

    fn from_str(text: &str) -> Result<Self, BadColumns> {
        let mut columns = Self::default();
        for pair in text.split(',') {
            let (name, column) = pair.split_once('=').ok_or_else(|| BadColumns::NotAPair(pair.into()))?;
            let field = Field::ALL.into_iter().find(|field| field.name().eq_ignore_ascii_case(name.trim()));
            let field = field.ok_or_else(|| BadColumns::UnknownField(name.into()))?;
            if columns.0[field as usize].replace(Choice::parse(column, field)?).is_some() {
                return Err(BadColumns::Repeated(field.name()));
            }
        }
        Ok(columns)
    }
}
