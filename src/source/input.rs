//! Everything that a replay reads.

use std::path::{Path, PathBuf};

use super::layout::Row;
use super::origin::Origin;
use super::record::{Decoder, commonest_width};
use super::table::Table;
use super::{Contents, Error, Field, Kind, KindsMet, Log, Report, Settings, Ticks, as_argument, edges, names};
use crate::event::{Attributes, Events, Label, Timed};
use crate::party::{Party, TRANSACTION};
use crate::rejection::Fault;

/// An edge log with its attributes and labels.
#[derive(Clone, Debug)]
pub struct Input {
    /// The events.
    pub log: Log,
    /// The attribute records, in any order of time.
    pub attributes: Vec<Timed<Attributes>>,
    /// The labels, in any order of time.
    pub labels: Vec<Timed<Label>>,
    /// What reading them turned up.
    pub report: Report,
}

impl Input {
    /// Reads the files. Each path may also be a folder of them, or `-` for standard input.
    pub fn read(
        logs: &[PathBuf],
        nodes: Option<&Path>,
        labels: Option<&Path>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let mut paths = logs.iter().map(PathBuf::as_path).chain(nodes).chain(labels).filter(|path| *path == "-");
        if paths.nth(1).is_some() {
            return Err(Error::StandardInputTwice);
        }
        let input = Self::read_all(
            &Origin::all(logs)?,
            &Origin::all(nodes.as_slice())?,
            &Origin::all(labels.as_slice())?,
            settings,
        )?;
        if !logs.is_empty() {
            input.check(logs, (nodes, labels), settings)?;
        }
        Ok(input)
    }

    /// Fails if the files, each sound in itself, cannot be scored as they stand.
    fn check(
        &self,
        logs: &[PathBuf],
        (nodes, labels): (Option<&Path>, Option<&Path>),
        settings: &Settings,
    ) -> Result<(), Error> {
        let Contents { kinds, excess, currencies, .. } = &self.log.contents;
        let file = logs.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
        if currencies.len() > 1 && settings.rates.is_none() {
            // `generate` leaves its rates there.
            let beside = Some(logs[0].with_file_name("rates.csv")).filter(|rates| rates.is_file());
            let beside = beside.map(|rates| as_argument(&rates.display().to_string()));
            return Err(Error::Currencies {
                file,
                some: Vec::from_iter(currencies.keys().cloned()).join(", "),
                beside,
            });
        }
        let mut all_kinds = kinds.clone();
        let met = self.attributes.iter().try_for_each(|timed| all_kinds.meet(&timed.record.node));
        if let Some(fault) = excess.clone().or(met.err()) {
            return Err(Error::TooManyKinds { file, detail: fault.detail });
        }
        let check = |path: Option<&Path>, known: &KindsMet, keys: Vec<&str>| {
            let is_known = |kind| known.has(kind) || kind == TRANSACTION || settings.sharing.columns.has(kind);
            match path.zip(keys.first()) {
                Some((path, first))
                    if !self.log.is_empty() && !keys.iter().any(|key| is_known(Party::of(key).kind)) =>
                {
                    let (file, kind) = (path.display().to_string(), Party::of(first).kind.into());
                    Err(Error::OtherKind { file, kind, kinds: kinds.to_string() })
                }
                _ => Ok(()),
            }
        };
        check(nodes, kinds, self.attributes.iter().map(|timed| timed.record.node.as_str()).collect())?;
        check(labels, &all_kinds, self.labels.iter().map(|timed| timed.record.node.as_str()).collect())
    }

    /// Reads a file of any one kind of record, which its header tells. With no header it is an edge log.
    pub fn read_any(path: &Path, settings: &Settings) -> Result<(Kind, Self), Error> {
        let origins = Origin::all(&[path])?;
        let kind = kind_of(&origins[0], settings);
        let of = |wanted| if kind == wanted { &origins[..] } else { &[] };
        Ok((kind, Self::read_all(of(Kind::Edge), of(Kind::Attributes), of(Kind::Label), settings)?))
    }

    fn read_all(logs: &[Origin], nodes: &[Origin], labels: &[Origin], settings: &Settings) -> Result<Self, Error> {
        let mut report = Report::default();
        let mut labels = read_labels(labels, settings, &mut report)?;
        let attributes = read_attributes(nodes, settings, &mut report)?;
        let log = edges::read(logs, settings, &mut labels, &mut report)?;
        Ok(Self { log, attributes, labels, report })
    }

    /// Events and labels that are already in memory.
    pub fn from_events(blocks: impl IntoIterator<Item = Events>, labels: Vec<Timed<Label>>) -> Self {
        Self { log: Log::new(blocks), attributes: Vec::new(), labels, report: Report::default() }
    }

    /// Sorts the events by time and cuts them into ticks. A log with no times is one tick, and every label is in it.
    pub fn into_ticks(self, settings: &Settings) -> Ticks {
        Ticks::new(self, settings)
    }
}

fn read_labels(origins: &[Origin], settings: &Settings, report: &mut Report) -> Result<Vec<Timed<Label>>, Error> {
    let labels = read_records(origins, Kind::Label, settings, report, |decoder, row| {
        let is_blank = !row.layout.is_bare_list && row.get(Field::Label).is_missing();
        (!is_blank).then(|| decoder.label(row)).transpose()
    })?;
    if let blanks @ 1.. = labels.iter().filter(|label| label.is_none()).count() {
        report.notices.push(format!("{}: skipped {blanks} rows whose label is blank", origins[0].name));
    }
    // Files that Edgeprint writes for spreadsheets come back this way.
    let unguard = |mut label: Timed<Label>| {
        label.record.node = crate::spreadsheet::unguard(&label.record.node).into();
        label
    };
    Ok(labels.into_iter().flatten().map(unguard).collect())
}

/// Rejects the records that have more or fewer attributes than most of the first.
fn read_attributes(
    origins: &[Origin],
    settings: &Settings,
    report: &mut Report,
) -> Result<Vec<Timed<Attributes>>, Error> {
    let read = |report: &mut Report, width| {
        read_records(origins, Kind::Attributes, settings, report, |decoder, row| decoder.attributes(row, width))
    };
    let before = report.clone();
    let records = read(report, None)?;
    let width = commonest_width(&records);
    if records.iter().all(|timed| Some(timed.record.features.len()) == width) {
        return Ok(records);
    }
    // The odd ones are known only now, and rejecting them needs their bytes.
    drop(records);
    *report = before;
    read(report, width)
}

/// The kind of record that a file's columns suggest.
fn kind_of(origin: &Origin, settings: &Settings) -> Kind {
    let has = |kind: Kind, fields: &[Field]| {
        Table::header(origin, kind, settings).is_ok_and(|header| {
            let is_named = |field| header.names.iter().any(|name| names::serves_as(name, kind, field));
            fields.iter().all(|&field| is_named(field) || settings.needed_choice(kind, field).is_some())
        })
    };
    let is_list = || Table::header(origin, Kind::Label, settings).is_ok_and(|header| header.width == 1);
    if has(Kind::Edge, &[Field::Src]) {
        Kind::Edge
    } else if has(Kind::Label, Kind::Label.required()) || is_list() {
        Kind::Label
    } else if has(Kind::Attributes, Kind::Attributes.required()) {
        Kind::Attributes
    } else {
        Kind::Edge
    }
}

pub(super) fn read_records<T: Send>(
    origins: &[Origin],
    kind: Kind,
    settings: &Settings,
    report: &mut Report,
    decode: impl Fn(&mut Decoder<'_>, Row<'_>) -> Result<T, Fault> + Sync,
) -> Result<Vec<T>, Error> {
    let mut all = Vec::new();
    for origin in origins {
        let Some(table) = report.open(origin, kind, settings)? else { continue };
        let tally = table.read(
            |chunk| {
                let (mut decoder, mut records) = (Decoder::new(settings), Vec::new());
                let tally = chunk.decode(|row| decode(&mut decoder, row).map(|record| records.push(record)));
                (records, tally)
            },
            |(records, tally)| {
                all.extend(records);
                Ok(tally)
            },
        )?;
        report.count(origin, tally)?;
    }
    Ok(all)
}
