//! What the first records show of how a file writes numbers and dates. Where they leave it open, the user is asked.

use super::cell::{Cell, quote};
use super::chunk::Chunk;
use super::clock::{self, Clock, DayOrMonth, PLAIN_DATES, RIVAL_DATES};
use super::layout::{Layout, Row};
use super::number::{self, DecimalMark, Numbers};
use super::{Error, Field, Settings};
use crate::event::{SECOND, Time};

/// How many numbers that fit one decimal mark alone settle the matter.
const VOTES: usize = 1000;

/// From 1990 to 2040, in seconds, which few ids and amounts are.
const LIKELY_SECONDS: std::ops::Range<Time> = 631_152_000..2_208_988_800;

/// The first records' evidence.
#[derive(Default)]
pub struct Evidence {
    /// The numbers that fit only a decimal point, and only a decimal comma.
    marks: [usize; 2],
    times: Vec<Cell<'static>>,
    /// Whether each attribute has held a number, and whether anything at all.
    attributes: Vec<[bool; 2]>,
    /// The cells of the first records of a log with no header.
    unnamed: Vec<Vec<Cell<'static>>>,
}

impl Evidence {
    /// `is_in_usual_order` says that nothing but their order tells what the columns of a log hold.
    pub fn gather(chunk: &Chunk<'_>, is_in_usual_order: bool) -> Self {
        let mut evidence = Self::default();
        chunk.decode(|row| {
            evidence.see(row, is_in_usual_order);
            Ok(())
        });
        evidence
    }

    fn see(&mut self, row: Row<'_>, is_in_usual_order: bool) {
        let attributes = row.attributes().map(|(_, cell)| cell);
        for cell in
            [Field::Amount, Field::Rate, Field::Timestamp].map(|field| row.get(field)).into_iter().chain(attributes)
        {
            if self.marks.iter().sum::<usize>() < VOTES
                && let Cell::Text(text) = cell
                && text.iter().any(|byte| matches!(byte, b'.' | b','))
                && let [point, comma] = number::readings(text).map(|reading| reading.is_some())
                && point != comma
            {
                self.marks[usize::from(comma)] += 1;
            }
        }
        self.attributes.resize(row.attributes().count(), [false; 2]);
        for ([number, anything], (_, cell)) in self.attributes.iter_mut().zip(row.attributes()) {
            *number = *number
                || cell.flag().is_some()
                || matches!(cell, Cell::Integer(_) | Cell::Float(_))
                || matches!(cell, Cell::Text(text) if number::readings(text) != [None, None]);
            *anything |= !cell.is_missing();
        }
        let time = row.time_cell();
        if !time.is_missing() && self.times.last() != Some(&time) {
            self.times.push(time.detached());
        }
        if is_in_usual_order && self.unnamed.len() < VOTES {
            self.unnamed.push(row.cells.iter().map(Cell::detached).collect());
        }
    }

    /// Whether each attribute is a column of names or notes, which holds something but never a number.
    pub fn text_attributes(&self) -> impl Iterator<Item = bool> {
        self.attributes.iter().map(|&seen| seen == [false, true])
    }

    /// How delimited text writes numbers. Semicolons hint at decimal commas, so there `1.234` needs evidence too.
    pub fn numbers(&self, settings: &Settings, has_semicolons: bool) -> Numbers {
        match (settings.decimal_mark, self.marks) {
            (Some(mark), _) => Numbers::Marked(mark),
            (None, [points, commas]) if points > commas => Numbers::Marked(DecimalMark::Point),
            (None, [points, commas]) if points < commas => Numbers::Marked(DecimalMark::Comma),
            _ if has_semicolons => Numbers::Unknown,
            _ => Numbers::Plain,
        }
    }

    /// How dates are spelt, unless times are numbers or RFC 3339. Fails if they could be meant in two ways.
    pub fn dates(&self, file: &str, layout: &Layout, clock: &Clock) -> Result<Option<&'static str>, Error> {
        let Some(first) = self.times.first().filter(|_| clock.format.is_none()) else { return Ok(None) };
        let unclear = |value: &dyn ToString, remedy: &dyn ToString| Error::UnclearTimes {
            file: file.into(),
            value: value.to_string(),
            remedy: remedy.to_string(),
        };
        if clock.unit.is_none() {
            if layout.name(Field::Timestamp).is_some_and(|name| name.eq_ignore_ascii_case("step")) {
                return Err(unclear(first, &"they count steps, so give the length of one, such as --time-unit 1h"));
            }
            if self.are_serial_days(layout) {
                return Err(unclear(
                    first,
                    &"if they are a spreadsheet's days, save them as dates, and if not, add --time-unit s",
                ));
            }
            if let Some(format) = self.digits_as_date() {
                let remedy = format!("add --time-format {format} if they are dates, or --time-unit s or ms if not");
                return Err(unclear(first, &remedy));
            }
        }
        let texts = self.times.iter().filter_map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None });
        let commonest = |is_such: &dyn Fn(&[u8]) -> bool| {
            2 * texts.clone().take(20).filter(|text| is_such(text)).count() > texts.clone().take(20).count()
        };
        for rivals in RIVAL_DATES {
            if commonest(&|text| rivals.iter().any(|format| clock::date(text, format).is_some())) {
                let fits = |text: &[u8]| rivals.map(|format| clock::date(text, format).is_some());
                let shows = |only: [bool; 2]| texts.clone().any(|text| fits(text) == only);
                return match [shows([true, false]), shows([false, true])] {
                    [true, false] => Ok(Some(rivals[0])),
                    [false, true] => Ok(Some(rivals[1])),
                    _ => texts
                        .clone()
                        .find_map(|text| Some(unclear(&quote(text), &DayOrMonth::of(text)?)))
                        .map_or(Ok(None), Err),
                };
            }
        }
        Ok(PLAIN_DATES[1..].iter().copied().find(|format| commonest(&|text| clock::date(text, format).is_some())))
    }

    /// Whether the times look like the numbers that a spreadsheet keeps for the days from 1982 to 2064.
    fn are_serial_days(&self, layout: &Layout) -> bool {
        let days = || self.times.iter().map(|cell| cell.number(layout.numbers).filter(|day| (3e4..6e4).contains(day)));
        let is_called_date = layout.name(Field::Timestamp).is_some_and(|name| name.to_lowercase().contains("date"));
        days().all(|day| day.is_some()) && (is_called_date || days().flatten().any(|day| day.fract() != 0.0))
    }

    /// The format under which every time is a date such as 20240131, which would pass for a Unix time.
    fn digits_as_date(&self) -> Option<&'static str> {
        let fits = |&(format, length): &(&str, usize)| {
            let clock = Clock { format: Some(format.into()), ..Clock::default() };
            self.times.iter().all(|cell| {
                let is_digits = |text: &str| text.len() == length && text.bytes().all(|byte| byte.is_ascii_digit());
                cell.id(&mut itoa::Buffer::new()).is_some_and(is_digits)
                    && clock.read(cell, Numbers::Plain, None).is_some_and(is_likely)
            })
        };
        [("%Y%m%d", 8), ("%Y%m%d%H%M", 12), ("%Y%m%d%H%M%S", 14)].into_iter().find(fits).map(|(format, _)| format)
    }

    /// Fails if the columns of a log with no header do not look like `src dst time amount`.
    pub fn check_usual_order(&self, file: &str, layout: &Layout, clock: &Clock) -> Result<(), Error> {
        let mostly = |column: usize, is_such: &dyn Fn(&Cell<'_>) -> bool| {
            let count = self.unnamed.iter().filter(|cells| cells.get(column).is_some_and(is_such)).count();
            10 * count > 9 * self.unnamed.len()
        };
        let time = |cell: &Cell<'_>| clock.read(cell, layout.numbers, layout.dates);
        let is_date = |cell: &Cell<'_>| matches!(cell, Cell::Text(text) if DayOrMonth::of(text).is_some());
        let timelike =
            [0, 1, 2, 3].map(|column| mostly(column, &|cell| time(cell).is_some_and(is_likely) || is_date(cell)));
        let is_count = |cell: &Cell<'_>| {
            time(cell).is_some() && cell.number(layout.numbers).is_none_or(|count| count >= 0.0 && count.fract() == 0.0)
        };
        let (found, columns) = match timelike {
            [_, _, true, _] => return Ok(()),
            [_, _, _, true] => ("column 4 looks like the time", "src=1,dst=2,amount=3,timestamp=4"),
            [true, false, ..] if layout.timed => ("column 1 looks like the time", "timestamp=1,src=2,dst=3"),
            _ if !layout.timed || clock.unit.is_some() || self.unnamed.is_empty() || mostly(2, &is_count) => {
                return Ok(());
            }
            _ => ("column 3 does not look like a time", "src=1,dst=2,amount=3"),
        };
        let mut columns = String::from(columns);
        if timelike[0] && !timelike[3] && layout.name(Field::Amount).is_some() {
            columns += ",amount=4";
        }
        Err(Error::NotUsualOrder { file: file.into(), found, columns })
    }

    /// The first time as it is written and as it is read.
    pub fn example(&self, layout: &Layout, clock: &Clock) -> Option<String> {
        self.times.iter().take(20).filter(|cell| !matches!(cell, Cell::Time(_))).find_map(|cell| {
            let time = clock.read(cell, layout.numbers, layout.dates)?;
            Some(format!("the time {cell} is {}", crate::time::rfc3339(time)))
        })
    }
}

fn is_likely(time: Time) -> bool {
    LIKELY_SECONDS.contains(&(time / SECOND))
}
