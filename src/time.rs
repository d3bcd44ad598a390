//! Moments and spans as people and files write them.

use std::fmt::Display;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::event::{DAY, SECOND, Time};

/// Unix times below this many seconds reach the year 5138, and as many milliseconds only 1973, so size tells the unit.
const UNIX_SECONDS_LIMIT: i64 = 100_000_000_000;

/// The wall clock.
pub fn now() -> Time {
    Timestamp::now().as_microsecond()
}

/// Whether `time` lies in the years that the rest of this module can write.
pub fn in_range(time: Time) -> bool {
    time.unsigned_abs() < (UNIX_SECONDS_LIMIT * SECOND).unsigned_abs()
}

/// A whole Unix time in seconds, milliseconds, microseconds or nanoseconds.
#[inline]
pub fn from_unix(count: i64) -> Time {
    match count.unsigned_abs() / UNIX_SECONDS_LIMIT.unsigned_abs() {
        0 => count * SECOND,
        1..1000 => count * 1000,
        1000..1_000_000 => count,
        _ => count.div_euclid(1000),
    }
}

/// A Unix time that may have a fraction, in any of the units of [`from_unix`].
pub fn from_fractional_unix(count: f64) -> Option<Time> {
    let micros_per_unit = [1e6, 1e3, 1.0, 1e-3];
    let limit = (UNIX_SECONDS_LIMIT * SECOND) as f64;
    let micros = micros_per_unit.into_iter().map(|scale| count * scale).find(|micros| micros.abs() < limit)?;
    Some(micros.round() as Time)
}

/// Writes a time in RFC 3339, in UTC.
pub fn rfc3339(time: Time) -> impl Display {
    Timestamp::from_microsecond(time).expect("sources accept only times that are in range")
}

/// Writes a time's date in UTC.
pub fn date(time: Time) -> String {
    rfc3339(time).to_string().split('T').take(1).collect()
}

/// Writes a span as [`parse_span`] reads it.
pub fn span_text(span: Time) -> String {
    if span % DAY == 0 { format!("{}d", span / DAY) } else { format!("{:#}", SignedDuration::from_micros(span)) }
}

/// Text that is not a span of time.
#[derive(Debug, thiserror::Error)]
#[error("expected a positive span of time with its unit, such as 250ms, 90s, 15m, 12h or 30d")]
pub struct BadSpan;

/// Reads a positive span such as `30d` or `1h 30m`. A day is 24 hours.
pub fn parse_span(text: &str) -> Result<Time, BadSpan> {
    let span: Span = text.trim().parse().map_err(|_| BadSpan)?;
    let duration: SignedDuration = span.to_duration(SpanRelativeTo::days_are_24_hours()).map_err(|_| BadSpan)?;
    Time::try_from(duration.as_micros()).ok().filter(|&span| span > 0 && in_range(span)).ok_or(BadSpan)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::HOUR;

    const MOMENT: Time = 1_700_000_000 * SECOND;

    #[test]
    fn the_size_of_a_unix_time_tells_its_unit() {
        for scale in [1, 1000, 1_000_000, 1_000_000_000] {
            assert_eq!(from_unix(1_700_000_000 * scale), MOMENT);
            assert_eq!(from_fractional_unix(1.7e9 * scale as f64), Some(MOMENT));
        }
        assert_eq!(from_fractional_unix(1_700_000_000.123_456), Some(MOMENT + 123_456));
        assert_eq!(from_fractional_unix(1e30), None);
        assert_eq!(from_fractional_unix(f64::NAN), None);
        assert!(in_range(from_unix(i64::MIN)) && in_range(from_unix(i64::MAX)));
    }

    #[test]
    fn a_time_is_written_in_utc() {
        assert_eq!(rfc3339(MOMENT + 500_000).to_string(), "2023-11-14T22:13:20.5Z");
    }

    #[test]
    fn a_span_needs_a_unit_of_fixed_length() {
        assert_eq!(parse_span("30d").unwrap(), 30 * DAY);
        assert_eq!(parse_span("1h 30m").unwrap(), HOUR + HOUR / 2);
        for text in ["30", "0s", "-1h", "1 month"] {
            assert!(parse_span(text).is_err(), "{text}");
        }
    }
}
