//! What the first lines of delimited text show: its separator, its header and where its records start.

use std::cmp::Reverse;
use std::ops::Range;

use clap::ValueEnum;
use foldhash::HashMap;

use super::cell::Cell;
use super::clock::{Clock, DayOrMonth};
use super::columns::Column;
use super::csv::{self, Dialect, Separator};
use super::header::Header;
use super::limits::MOST_COLUMNS;
use super::lines::count_lines;
use super::number::Numbers;
use super::redaction::mask_text;
use super::{Error, Field, Kind, Settings, names};
use crate::rejection::Place;

/// How many records are looked at.
const SAMPLE: usize = 200;

/// How many of them may stand above the header, beside comments.
const MOST_ABOVE: usize = 30;

/// The top of a file.
pub struct Preamble {
    pub dialect: Dialect,
    pub header: Header,
    /// Where the records start.
    pub end: usize,
    /// All this in words.
    pub description: String,
}

/// A record, a title or a header that is not blank.
struct Line<'a> {
    span: Range<usize>,
    /// None if it cannot be split.
    cells: Vec<Cell<'a>>,
}

impl Line<'_> {
    /// The cells up to the last that holds anything.
    fn filled(&self) -> &[Cell<'_>] {
        &self.cells[..self.cells.iter().rposition(|cell| !cell.is_missing()).map_or(0, |last| last + 1)]
    }

    /// How many cells hold a number or a time, as no name is likely to.
    fn values(&self) -> usize {
        let is_value = |cell: &&Cell<'_>| {
            cell.number(Numbers::Unknown).is_some()
                || Clock::default().read(cell, Numbers::Plain, None).is_some()
                || matches!(cell, Cell::Text(text) if DayOrMonth::of(text).is_some())
        };
        self.cells.iter().take(20).filter(is_value).count()
    }

    fn names(&self) -> Vec<String> {
        self.filled().iter().map(|cell| cell.id(&mut itoa::Buffer::new()).unwrap_or_default().to_owned()).collect()
    }
}

/// The first lines, split by one separator.
struct Sample<'a> {
    separator: Separator,
    /// The comment just above the first line, without its mark. SNAP's headers are written so.
    comment: Option<Line<'a>>,
    lines: Vec<Line<'a>>,
}

impl<'a> Sample<'a> {
    fn new(text: &'a [u8], separator: Separator) -> Self {
        let (mut sample, mut start) = (Self { separator, comment: None, lines: Vec::new() }, 0);
        while start < text.len() && sample.lines.len() < SAMPLE {
            let mark = usize::from(csv::has_comment_mark(&text[start..]));
            let mut cells = Vec::new();
            let (length, is_whole) = separator.split_record(&text[start + mark..], &mut cells, |_| mark == 0);
            let line = Line { span: start..start + mark + length, cells: if is_whole { cells } else { Vec::new() } };
            start = line.span.end;
            if mark == 0 && (!is_whole || !line.filled().is_empty()) {
                sample.lines.push(line);
            } else if sample.lines.is_empty() && !line.filled().is_empty() {
                sample.comment = Some(line);
            }
        }
        sample
    }

    /// The commonest number of cells, and how many lines have it.
    fn shape(&self) -> (usize, usize) {
        let mut counts = HashMap::<usize, usize>::default();
        self.lines.iter().for_each(|line| *counts.entry(line.cells.len()).or_default() += 1);
        counts.into_iter().max_by_key(|&(width, count)| (count, width)).unwrap_or_default()
    }

    /// The lines that name every required field, each with whether most lines below it are as wide.
    fn headers(&self, kind: Kind, settings: &Settings) -> impl Iterator<Item = (&Line<'a>, bool)> {
        let is_header = move |line: &&Line<'_>| {
            let names = line.names();
            let has = |&field: &Field| match settings.needed_choice(kind, field).map(|choice| &choice.column) {
                Some(Column::Name(given)) => {
                    names.iter().any(|name| given.split('|').any(|given| given.eq_ignore_ascii_case(name)))
                }
                _ => names.iter().any(|name| names::serves_as(name, kind, field)),
            };
            // pandas numbers the columns of a matrix.
            names.len() > 1 && kind.required().iter().all(has) && (kind == Kind::Attributes || line.values() == 0)
        };
        self.comment.iter().chain(self.lines.iter().take(MOST_ABOVE)).filter(is_header).map(|header| {
            let (below, width) = (self.below(header), header.filled().len());
            (header, 2 * below.clone().filter(|line| csv::fits(&line.cells, width)).count() >= below.count())
        })
    }

    fn below(&self, line: &Line<'_>) -> impl Iterator<Item = &Line<'a>> + Clone {
        self.lines.iter().filter(|other| other.span.start >= line.span.end)
    }

    fn first_of_width(&self, width: usize) -> &Line<'a> {
        self.lines.iter().find(|line| line.cells.len() == width).expect("the width is that of some line")
    }

    /// Whether a line that has no known name is a record. Ids come again further down, and names do not.
    fn is_record(&self, line: &Line<'_>, kind: Kind) -> bool {
        let shares_an_id = |other: &Line<'_>| {
            other.cells != line.cells
                && line.cells.iter().take(2).any(|id| !id.is_missing() && other.cells.contains(id))
        };
        let starts_with_number =
            |line: &Line<'_>| line.cells.first().and_then(|id| id.number(Numbers::Plain)).is_some();
        let heads_numbers =
            !starts_with_number(line) && self.below(line).nth(1).is_some() && self.below(line).all(starts_with_number);
        let is_label = kind == Kind::Label && line.cells.get(1).and_then(Cell::flag).is_some();
        is_label || !heads_numbers && (line.values() > 0 || self.below(line).any(shares_an_id))
    }
}

/// Reads the top of `text`, which should hold records of `kind`.
pub fn read(text: &[u8], file: &str, kind: Kind, settings: &Settings) -> Result<Preamble, Error> {
    let (separator, has_header) = if kind == Kind::Edge { (settings.separator, settings.header) } else { (None, None) };
    let separators = separator.as_ref().map_or(Separator::value_variants(), std::slice::from_ref);
    let samples: Vec<_> = separators.iter().map(|&separator| Sample::new(text, separator)).collect();
    let place = |line: &Line<'_>| format!("{file}, {}", Place::Line(1 + count_lines(&text[..line.span.start])));
    let Some(top) = samples[0].lines.first() else { return Err(Error::Empty { file: file.into() }) };
    if text[top.span.clone()].contains(&0) {
        return Err(Error::NotText { file: file.into() });
    }

    let known = known_header(&samples, kind, settings).filter(|_| has_header != Some(false));
    let (sample, line, is_header) = match (known, known.is_none().then(|| most_regular(&samples, kind)).flatten()) {
        (Some((sample, header)), _) => (sample, header, true),
        _ if samples.iter().all(|sample| sample.lines[0].cells.is_empty()) => {
            return Err(Error::BrokenHeader { place: place(top) });
        }
        (None, Some(sample)) => {
            let line = sample.first_of_width(sample.shape().0);
            (sample, line, has_header.unwrap_or_else(|| !sample.is_record(line, kind)))
        }
        (None, None) if kind == Kind::Label => {
            let is_named = |line: &&Line<'_>| line.names().iter().any(|name| names::serves_as(name, kind, Field::Node));
            let header = samples[0].lines.iter().take(MOST_ABOVE).find(is_named);
            (
                &samples[0],
                header.unwrap_or(top),
                header.is_some() || settings.needed_choice(kind, Field::Node).is_some(),
            )
        }
        (None, None) => {
            let line = text[top.span.clone()].trim_ascii();
            let line = if settings.sharing.hides() { mask_text(line) } else { line.into() };
            let line = String::from_utf8_lossy(&line).chars().take(200).collect();
            return Err(Error::OneColumn { place: place(top), line });
        }
    };
    if line.cells.len() > MOST_COLUMNS {
        return Err(Error::TooManyColumns { place: place(line) });
    }

    let (header, start, end) = if is_header {
        str::from_utf8(&text[line.span.clone()]).map_err(|_| Error::NotText { file: place(line) })?;
        let may_be_record = kind == Kind::Edge && known.is_none() && has_header.is_none();
        // Messages list the names. If they are really a record, those with digits may be devices or cards.
        let is_risky = |name: &str| {
            name.contains(char::is_numeric) && !settings.chosen_names(kind).any(|it| it.eq_ignore_ascii_case(name))
        };
        let shown = |name: String| {
            if may_be_record && settings.sharing.hides() && is_risky(&name) { "***".into() } else { name }
        };
        let mut header = Header::named(place(line), line.names().into_iter().map(shown).collect());
        header.may_be_record = may_be_record;
        (header, line.span.start, line.span.end)
    } else {
        let alike = sample.lines.iter().filter(|other| other.cells.len() == line.cells.len());
        let width = alike.map(|line| line.filled().len()).max().unwrap_or_default();
        // Only words are taken for a title. Anything else is offered as a record, so that it is not lost.
        let is_title = |above: &&Line<'_>| above.span.end <= line.span.start && above.values() == 0;
        let end = sample.lines.iter().take_while(is_title).last().map_or(0, |title| title.span.end);
        (Header::unnamed(place(line), width), end, end)
    };
    let header_line = text[start..end].trim_ascii_end().to_vec();
    let description = match (is_header, count_lines(&text[..start])) {
        (true, above) => format!("a header on line {}", above + 1),
        (false, 0) => "no header".into(),
        (false, above) => format!("no header, from line {}", above + 1),
    };
    let separated = if header.width > 1 { sample.separator.description() } else { "a list" };
    let dialect = Dialect { separator: sample.separator, width: header.width, header_line };
    Ok(Preamble { dialect, header, end, description: format!("{separated} with {description}") })
}

/// The first line that names the required fields. A title in prose may hold `from` and `to`, so spaces come last.
fn known_header<'s, 'a>(
    samples: &'s [Sample<'a>],
    kind: Kind,
    settings: &'s Settings,
) -> Option<(&'s Sample<'a>, &'s Line<'a>)> {
    let candidates = samples.iter().flat_map(|sample| {
        let is_spaced = sample.separator == Separator::Space;
        let likely = sample.headers(kind, settings).filter(move |&(_, is_as_wide)| is_as_wide || !is_spaced);
        likely.map(move |(line, is_as_wide)| {
            let is_comment = line.span.end <= sample.lines.first().map_or(0, |first| first.span.start);
            ((!is_as_wide, is_spaced, is_comment, line.span.start), (sample, line))
        })
    });
    candidates.filter(|&((is_odd, _, is_comment, _), _)| !(is_odd && is_comment)).min_by_key(|it| it.0).map(|it| it.1)
}

/// The separator that splits nearly the most lines alike, and of several, into the most values.
fn most_regular<'s, 'a>(samples: &'s [Sample<'a>], kind: Kind) -> Option<&'s Sample<'a>> {
    let splits = |sample: &&Sample<'_>| {
        // The ids of a bare list may have spaces in them.
        let has_labels = || sample.lines.iter().any(|line| line.cells.get(1).and_then(Cell::flag).is_some());
        sample.shape().0 > 1 && (kind != Kind::Label || sample.separator != Separator::Space || has_labels())
    };
    let most = samples.iter().filter(splits).map(|sample| sample.shape().1).max()?;
    let values = |sample: &Sample<'_>| sample.lines.iter().take(MOST_ABOVE).map(Line::values).sum::<usize>();
    let regular = samples.iter().filter(splits).filter(|sample| 5 * sample.shape().1 >= 4 * most);
    regular.min_by_key(|sample| Reverse(values(sample)))
}
