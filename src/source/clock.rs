//! Times as files and messages write them.

use std::fmt;

use jiff::civil::{self, Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::cell::Cell;
use super::number::Numbers;
use crate::event::Time;
use crate::time;

/// Spellings of a date that mean one thing only.
pub const PLAIN_DATES: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
];

/// Pairs of spellings that only a day above 12 tells apart.
pub const RIVAL_DATES: [[&str; 2]; 3] = [["%d/%m/%Y", "%m/%d/%Y"], ["%d.%m.%Y", "%m.%d.%Y"], ["%d-%m-%Y", "%m-%d-%Y"]];

/// `%Y` takes `24` for a year too.
const FIRST_YEAR: i16 = 1000;

/// What the user has said of how times are written.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// A format as `strptime` takes it.
    pub format: Option<String>,
    /// The zone of times that name none; UTC if `None`.
    pub zone: Option<TimeZone>,
    /// What a time that is a number counts. If `None`, its size tells.
    pub unit: Option<SignedDuration>,
}

/// A setting of a [`Clock`] that cannot be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum BadClock {
    #[error("expected a format with a year, a month and a day, such as \"%d/%m/%Y %H:%M:%S\"")]
    Format,
    #[error(
        "expected a zone such as Europe/Berlin that this machine's time zone data has, or an offset such as +02:00"
    )]
    Zone,
    #[error("expected s, ms, us or ns, or the length of a step, such as 1h")]
    Unit,
}

impl Clock {
    /// Checks that a format can give a moment.
    pub fn parse_format(format: &str) -> Result<String, BadClock> {
        let example = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
        let written = jiff::fmt::strtime::format(format, &example).map_err(|_| BadClock::Format)?;
        Self::default().formatted(written.as_bytes(), format).map(|_| format.into()).ok_or(BadClock::Format)
    }

    /// Reads a zone's name or an offset.
    pub fn parse_zone(text: &str) -> Result<TimeZone, BadClock> {
        DateTimeParser::new().parse_time_zone(text.trim()).map_err(|_| BadClock::Zone)
    }

    /// Reads a unit such as `ms`, or a step such as `15m`.
    pub fn parse_unit(text: &str) -> Result<SignedDuration, BadClock> {
        let span = text.trim().parse::<Span>().or_else(|_| format!("1{}", text.trim()).parse());
        let unit = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        unit.ok().filter(SignedDuration::is_positive).ok_or(BadClock::Unit)
    }

    /// The options that are set, each with its value.
    pub fn options(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let zone_name = |zone: &TimeZone| {
            zone.iana_name().map_or_else(|| zone.to_offset(Timestamp::UNIX_EPOCH).to_string(), String::from)
        };
        let values =
            [self.format.clone(), self.zone.as_ref().map(zone_name), self.unit.map(|unit| format!("{unit:#}"))];
        let options = ["--time-format", "--time-zone", "--time-unit"].into_iter().zip(values);
        options.filter_map(|(option, value)| Some((option, value?)))
    }

    /// The moment that a cell stands for, in a file that writes numbers and dates so.
    #[inline(always)]
    pub(super) fn read(&self, cell: &Cell<'_>, numbers: Numbers, dates: Option<&str>) -> Option<Time> {
        match (cell, &self.format) {
            (Cell::Text(text), None) if let Some(count) = whole_number(text) => self.count(count),
            _ => self.read_other(cell, numbers, dates),
        }
        .filter(|&time| time::in_range(time))
    }

    fn read_other(&self, cell: &Cell<'_>, numbers: Numbers, dates: Option<&str>) -> Option<Time> {
        match (cell, &self.format) {
            (&Cell::Time(time), _) => Some(time),
            (&Cell::LocalTime(time), _) => {
                self.moment(Offset::UTC.to_datetime(Timestamp::from_microsecond(time).ok()?), None)
            }
            (_, Some(format)) => {
                let mut digits = itoa::Buffer::new();
                let text = cell.id(&mut digits)?.as_bytes();
                // A label file beside the log may spell its dates plainly.
                self.formatted(text, format)
                    .or_else(|| cell.number(numbers).is_none().then(|| self.spelt(text, None))?)
            }
            (Cell::Text(text), None) => match numbers.read(text) {
                Some(count) => self.fractional_count(count),
                None => self.spelt(text, dates),
            },
            (&Cell::Integer(count), None) => self.count(count),
            (&Cell::Float(count), None) => self.fractional_count(count),
            _ => None,
        }
    }

    #[inline]
    fn count(&self, count: i64) -> Option<Time> {
        match self.unit {
            Some(unit) => unit.as_nanos().checked_mul(count.into())?.div_euclid(1000).try_into().ok(),
            None => Some(time::from_unix(count)),
        }
    }

    fn fractional_count(&self, count: f64) -> Option<Time> {
        match self.unit {
            Some(unit) => count.is_finite().then(|| (count * (unit.as_nanos() as f64 / 1e3)).round() as Time),
            None => time::from_fractional_unix(count),
        }
    }

    fn formatted(&self, text: &[u8], format: &str) -> Option<Time> {
        let parts = BrokenDownTime::parse(format, text).ok()?;
        if parts.timestamp().is_some() {
            return Some(parts.to_timestamp().ok()?.as_microsecond());
        }
        if parts.iana_time_zone().is_some() {
            return Some(parts.to_zoned_datetime().ok()?.timestamp().as_microsecond());
        }
        self.moment(parts.to_datetime().ok().filter(|local| local.year() >= FIRST_YEAR)?, parts.offset())
    }

    /// RFC 3339, or a date in the file's spelling or a plain one, with any time of day and offset.
    fn spelt(&self, text: &[u8], dates: Option<&str>) -> Option<Time> {
        let as_date = |format: &str| {
            let (date, rest) = date(text, format)?;
            let (_, time, offset) = time_of_day(rest)?;
            self.moment(date.to_datetime(time), offset)
        };
        let as_rfc3339 = || {
            let pieces = Pieces::parse(text).ok()?;
            let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            let is_named_only = pieces.offset().is_none() && pieces.time_zone_annotation().is_some();
            self.moment(local, pieces.to_numeric_offset()).filter(|_| !is_named_only)
        };
        dates.and_then(as_date).or_else(as_rfc3339).or_else(|| PLAIN_DATES.into_iter().find_map(as_date))
    }

    fn moment(&self, local: DateTime, offset: Option<Offset>) -> Option<Time> {
        let moment = match (offset, &self.zone) {
            (None, Some(zone)) => zone.to_timestamp(local),
            _ => offset.unwrap_or(Offset::UTC).to_timestamp(local),
        };
        Some(moment.ok()?.as_microsecond())
    }
}

/// The date that `text` starts with, and the rest.
pub fn date<'a>(text: &'a [u8], format: &str) -> Option<(Date, &'a [u8])> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    Some((parts.to_date().ok().filter(|date| date.year() >= FIRST_YEAR)?, &text[length..]))
}

/// Reads what follows a date, and gives its format too.
fn time_of_day(rest: &[u8]) -> Option<(&'static str, civil::Time, Option<Offset>)> {
    let text = match rest {
        [] => return Some(("", civil::Time::midnight(), None)),
        [b' ' | b'T' | b',' | b':', text @ ..] => text.trim_ascii_start(),
        _ => return None,
    };
    let has_meridiem = text.windows(2).any(|pair| matches!(pair, b"AM" | b"PM" | b"am" | b"pm"));
    let format = match (has_meridiem, text.iter().take(6).filter(|&&byte| byte == b':').count()) {
        (true, 2) => " %I:%M:%S%.f %p",
        (true, _) => " %I:%M %p",
        (false, 2) => " %H:%M:%S%.f",
        (false, _) => " %H:%M",
    };
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let offset = match text[length..].trim_ascii_start() {
        b"" => None,
        b"Z" | b"UTC" | b"GMT" => Some(Offset::UTC),
        zone => Some(["%z", "%:z"].into_iter().find_map(|format| BrokenDownTime::parse(format, zone).ok()?.offset())?),
    };
    Some((format, parts.to_time().ok()?, offset))
}

/// What to do about a time whose day and month could be either way round.
pub struct DayOrMonth([&'static str; 2], &'static str);

impl DayOrMonth {
    /// `None` unless `text` is such a time.
    pub fn of(text: &[u8]) -> Option<Self> {
        RIVAL_DATES.into_iter().find_map(|rivals| {
            let (_, rest) = rivals.iter().find_map(|format| date(text, format))?;
            Some(Self(rivals, time_of_day(rest)?.0))
        })
    }
}

impl fmt::Display for DayOrMonth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self([day_first, month_first], time) = self;
        write!(f, "say whether the day or the month comes first, with --time-format '{day_first}{time}'")?;
        write!(f, " or --time-format '{month_first}{time}'")
    }
}

/// Digits alone, if they fit.
#[inline]
fn whole_number(text: &[u8]) -> Option<i64> {
    if text.len() > 19 {
        return None;
    }
    let append = |number: u64, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0'));
    text.iter().try_fold(0, append)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{HOUR, SECOND};

    const MOMENT: Time = 1_700_000_000 * SECOND;

    fn read(clock: &Clock, text: &str) -> Option<Time> {
        clock.read(&Cell::text(text.as_bytes()), Numbers::Plain, None)
    }

    #[test]
    fn the_usual_spellings_need_no_format() {
        for text in [
            "2023-11-14T22:13:20Z",
            "2023-11-14 22:13:20",
            "2023-11-15T00:13:20.000+02:00",
            "2023-11-14 22:13:20 UTC",
            "2023-11-14 23:13:20 +0100",
            "2023/11/14 22:13:20",
            "14 November 2023 22:13:20",
            "Nov 14, 2023, 10:13:20 PM",
            "14-NOV-2023 22:13:20",
            "Tue, 14 Nov 2023 22:13:20 GMT",
            "14/Nov/2023:17:13:20 -0500",
        ] {
            assert_eq!(read(&Clock::default(), text), Some(MOMENT), "{text}");
        }
        for text in ["01/02/2024", "01/02/24", "01-02-03", "2023-11-14 22:13:20 EST", "2023-11-14 13:00 PM"] {
            assert_eq!(read(&Clock::default(), text), None, "{text}");
        }
    }

    #[test]
    fn a_zone_applies_only_to_times_that_name_none() {
        let clock = Clock { zone: Clock::parse_zone("+01:00").ok(), ..Clock::default() };
        for text in ["2023-11-14 23:13:20", "2023-11-14T22:13:20Z", "1700000000"] {
            assert_eq!(read(&clock, text), Some(MOMENT), "{text}");
        }
        assert_eq!(clock.read(&Cell::LocalTime(MOMENT), Numbers::Plain, None), Some(MOMENT - HOUR));
    }

    #[test]
    fn a_number_that_misses_the_format_is_not_a_unix_time() {
        let clock = Clock { format: Clock::parse_format("%Y%m%d").ok(), ..Clock::default() };
        assert_eq!([read(&clock, "19700102"), read(&clock, "19701301")], [Some(24 * HOUR), None]);
        assert!(Clock::parse_format("dd/MM/yyyy").is_err());
    }

    #[test]
    fn a_unit_turns_counts_into_times() {
        for (unit, text, time) in [("1h", "3", 3 * HOUR), ("ms", "1.5", 1500), ("ns", "2999", 2)] {
            assert_eq!(read(&Clock { unit: Clock::parse_unit(unit).ok(), ..Clock::default() }, text), Some(time));
        }
    }
}
