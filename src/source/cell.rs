//! One value of a record, from any format, and the ways to read it.

use std::borrow::Cow;
use std::fmt;

use super::limits::LONGEST_ID;
use super::number::Numbers;
use crate::event::Time;
use crate::time;

/// The largest whole number up to which an `f64` holds every other.
const EXACT_IN_F64: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// A value as its format gives it. Each reading is `None` where the value is not of that kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Absent, null or blank.
    Missing,
    /// Text with no surrounding spaces. Numbers in CSV and JSON stay text, so that `007` can be an id.
    Text(Cow<'a, [u8]>),
    Integer(i64),
    Float(f64),
    Time(Time),
    /// A time that names no zone, counted as if it were in UTC.
    LocalTime(Time),
    List(&'a [f32]),
    /// A JSON list or object, as written.
    Nested(&'a [u8]),
}

impl<'a> Cell<'a> {
    /// Text without its surrounding spaces.
    #[inline]
    pub fn text(text: &'a [u8]) -> Self {
        match text.trim_ascii() {
            [] => Self::Missing,
            text => Self::Text(Cow::Borrowed(text)),
        }
    }

    /// The same for text that had to be unescaped.
    pub fn unescaped(text: &[u8]) -> Self {
        match text.trim_ascii() {
            [] => Self::Missing,
            text => Self::Text(Cow::Owned(text.to_vec())),
        }
    }

    /// A copy that outlives its record. A list is not kept.
    pub fn detached(&self) -> Cell<'static> {
        match *self {
            Self::Text(ref text) => Cell::unescaped(&text[..text.len().min(LONGEST_ID)]),
            Self::Integer(number) => Cell::Integer(number),
            Self::Float(number) => Cell::Float(number),
            Self::Time(time) => Cell::Time(time),
            Self::LocalTime(time) => Cell::LocalTime(time),
            Self::Missing | Self::List(_) | Self::Nested(_) => Cell::Missing,
        }
    }

    #[inline]
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }

    /// Text as it is, or a whole number in decimal. pandas makes floats of whole numbers beside a null.
    #[inline]
    pub fn id<'s>(&'s self, digits: &'s mut itoa::Buffer) -> Option<&'s str> {
        match *self {
            Self::Text(ref text) => str::from_utf8(text).ok(),
            Self::Integer(number) => Some(digits.format(number)),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < EXACT_IN_F64 => {
                Some(digits.format(number as i64))
            }
            _ => None,
        }
    }

    /// A finite number.
    #[inline]
    pub fn number(&self, numbers: Numbers) -> Option<f64> {
        match *self {
            Self::Text(ref text) => numbers.read(text),
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
        .filter(|number: &f64| number.is_finite())
    }

    /// 1, true or yes, or 0, false or no.
    pub fn flag(&self) -> Option<bool> {
        let is_any =
            |text: &[u8], words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
        match (self, self.number(Numbers::Unknown)) {
            (_, Some(1.0)) => Some(true),
            (_, Some(0.0)) => Some(false),
            (Self::Text(text), _) if is_any(text, ["true", "t", "yes"]) => Some(true),
            (Self::Text(text), _) if is_any(text, ["false", "f", "no"]) => Some(false),
            _ => None,
        }
    }

    /// A list of numbers, which a text format gives in brackets.
    pub fn list(&self) -> Option<Vec<f32>> {
        match self {
            Self::List(numbers) => Some(numbers.to_vec()),
            Self::Text(text) => serde_json::from_slice(text).ok(),
            Self::Nested(text) => serde_json::from_slice(text).ok(),
            _ => None,
        }
    }
}

/// The start of `text` in quotes, for a message.
pub fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let more = if text.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(SHOWN)]))
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("nothing"),
            Self::Text(text) => f.write_str(&quote(text)),
            // The entries of an object are not mapped fields, so they must not reach a rejection.
            Self::Nested(text) if text.contains(&b'{') => f.write_str("a nested object"),
            Self::Nested(text) => f.write_str(&quote(text)),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Time(moment) if time::in_range(*moment) => time::rfc3339(*moment).fmt(f),
            Self::LocalTime(moment) if time::in_range(*moment) => {
                f.write_str(time::rfc3339(*moment).to_string().trim_end_matches('Z'))
            }
            Self::Time(_) | Self::LocalTime(_) => f.write_str("a time out of range"),
            Self::List(numbers) => write!(f, "a list of {}", numbers.len()),
        }
    }
}
