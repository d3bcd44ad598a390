//! How records are read and cut into ticks.

use std::fmt::Debug;
use std::sync::Arc;

use super::columns::Column;
use super::{
    Choice, Clock, Columns, DecimalMark, DefaultKinds, Field, Kind, Rates, Separator, Sharing, StatusOverrides,
};
use crate::cluster::Peers;
use crate::event::{DAY, Event, HOUR, Time};
use crate::forgotten::Forgotten;
use crate::party::ACCOUNT;

/// How records are read and cut into ticks.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The columns that go by other names.
    pub columns: Columns,
    /// How times are written.
    pub clock: Clock,
    /// The separator of edge logs, if their first lines are not to tell.
    pub separator: Option<Separator>,
    /// Whether edge logs have a header, in the same way.
    pub header: Option<bool>,
    /// The decimal mark of delimited text, in the same way.
    pub decimal_mark: Option<DecimalMark>,
    /// A column of the edge log that is true where an event shows a node to be anomalous.
    pub label_column: Option<Choice>,
    /// How long after its event a label of that column becomes known, or one that names the event and has no time.
    pub label_delay: Time,
    /// Which parties are marked by a label on a transaction, or in that column.
    pub label_ends: Ends,
    /// How long after a transaction leaves the window a label can still name it.
    pub label_horizon: Time,
    /// The kinds of nodes whose records name none.
    pub kinds: DefaultKinds,
    /// How shared things are read.
    pub sharing: Sharing,
    /// The parties whose records are rejected, and the things that are left out of events.
    pub forgotten: Arc<Forgotten>,
    /// The user's own values of `status`.
    pub statuses: StatusOverrides,
    /// Whether a rejection holds the whole record, and not only its mapped fields.
    pub keeps_rejected_records: bool,
    /// What converts amounts to one unit.
    pub rates: Option<Rates>,
    /// The bytes of memory past which a log is sorted through disk.
    pub sort_memory: u64,
    /// The engine's window, or `None` for all time.
    pub window: Option<Time>,
    /// The most events in a tick.
    pub tick_events: usize,
    /// No tick crosses a multiple of this. By default an hour, or a tenth of the window if that is less.
    pub tick_span: Option<Time>,
    /// How far past the wall clock a time may be.
    pub max_future: Time,
    /// The processes that share the reading of edges.
    pub peers: Peers,
}

/// The nodes of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum Ends {
    /// The sender
    #[default]
    Src,
    /// The receiver
    Dst,
    /// Both
    Both,
}

impl Ends {
    /// Those nodes of an event.
    pub(super) fn of<'a>(self, event: Event<'a>) -> impl Iterator<Item = &'a str> {
        let nodes = [(event.src, Self::Dst), (event.dst, Self::Src)].into_iter();
        nodes.filter(move |&(node, other)| self != other && !node.is_empty()).map(|(node, _)| node)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            columns: Columns::default(),
            clock: Clock::default(),
            separator: None,
            header: None,
            decimal_mark: None,
            label_column: None,
            label_delay: 0,
            label_ends: Ends::Src,
            label_horizon: 90 * DAY,
            kinds: DefaultKinds::default(),
            sharing: Sharing::default(),
            forgotten: Arc::default(),
            statuses: StatusOverrides::default(),
            keeps_rejected_records: false,
            rates: None,
            sort_memory: 1 << 30,
            window: None,
            tick_events: 2048,
            tick_span: None,
            max_future: HOUR,
            peers: Peers::default(),
        }
    }
}

impl Settings {
    /// The options that decide what a record means, each with its value. They must not change when a run resumes.
    pub fn terms(&self) -> impl Iterator<Item = (String, String)> {
        let lower = |value: &dyn Debug| format!("{value:?}").to_lowercase();
        let others = [
            self.separator.map(|separator| ("--separator", lower(&separator))),
            self.header.map(|header| ("--header", lower(&header))),
            self.decimal_mark.map(|mark| ("--decimal-mark", lower(&mark))),
            self.label_column.as_ref().map(|column| ("--label-column", column.to_string())),
            self.label_column.as_ref().map(|_| ("--label-ends", lower(&self.label_ends))),
        ];
        let given = self.clock.options().chain(others.into_iter().flatten());
        let unless_default = |kind: &str| if kind == ACCOUNT { String::new() } else { kind.into() };
        let always = [
            ("--columns", self.columns.to_string()),
            (
                "--label-delay",
                if self.label_delay > 0 { crate::time::span_text(self.label_delay) } else { String::new() },
            ),
            ("--src-kind", unless_default(&self.kinds.src)),
            ("--dst-kind", unless_default(&self.kinds.dst)),
            ("the columns of --shared", self.sharing.columns.to_string()),
        ];
        always.into_iter().chain(given).map(|(option, value)| (option.into(), value))
    }

    /// The other options that decide how a record is read. They may change between starts, but not among processes.
    pub fn decoding_terms(&self) -> [(String, String); 5] {
        [
            ("--approved".into(), self.statuses.approved.join(",")),
            ("--declined".into(), self.statuses.declined.join(",")),
            ("--keep-rejected-records".into(), self.keeps_rejected_records.to_string()),
            ("--placeholders".into(), self.sharing.placeholders.join(",")),
            ("--max-future".into(), crate::time::span_text(self.max_future)),
        ]
    }

    /// The options that decide where ticks are cut, each with its value.
    pub fn cutting_terms(&self) -> [(String, String); 2] {
        let span = self.tick_span.map(crate::time::span_text).unwrap_or_default();
        [("--tick-events".into(), self.tick_events.to_string()), ("--tick-span".into(), span)]
    }

    /// The user's choice of column for `field`.
    pub(super) fn choice(&self, kind: Kind, field: Field) -> Option<&Choice> {
        match (kind, field) {
            (Kind::Edge, Field::Label) => self.label_column.as_ref(),
            _ => self.columns.given(kind, field),
        }
    }

    /// The same, or the choice for a field that can take its place.
    pub(super) fn needed_choice(&self, kind: Kind, field: Field) -> Option<&Choice> {
        self.choice(kind, field).or_else(|| self.choice(kind, Field::Transaction).filter(|_| field == Field::Node))
    }

    /// Returns the fields of this kind of record whose columns are found by their usual names.
    pub(super) fn list_inferred_fields(&self, kind: Kind) -> impl Iterator<Item = Field> {
        kind.fields().filter(move |&field| self.choice(kind, field).is_none() && !self.columns.is_disabled(kind, field))
    }

    /// The columns of shared things in records of this kind.
    pub(super) fn shared_choices(&self, kind: Kind) -> impl Iterator<Item = &Choice> {
        self.sharing.columns.0.iter().filter(move |_| kind == Kind::Edge).map(|(_, choice)| choice)
    }

    /// Returns each of the user's choices for records of this kind, with its field.
    pub(super) fn list_choices(&self, kind: Kind) -> impl Iterator<Item = (Field, &Choice)> {
        let choices = Field::ALL.into_iter().filter_map(move |field| Some((field, self.choice(kind, field)?)));
        choices.chain(self.shared_choices(kind).map(|choice| (Field::Shared, choice)))
    }

    /// The names among the user's choices.
    pub(super) fn chosen_names(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let columns = self.list_choices(kind).flat_map(|(_, choice)| choice.columns());
        columns.filter_map(|column| if let Column::Name(name) = column { Some(name.as_str()) } else { None })
    }
}
