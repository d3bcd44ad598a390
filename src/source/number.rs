//! Numbers as people write them: with a decimal point or a decimal comma, and with thousands set apart.

use compact_str::CompactString;

/// What stands before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    #[value(alias = ".")]
    Point,
    /// 1.234,5
    #[value(alias = ",")]
    Comma,
}

impl DecimalMark {
    /// The number that `text` is under this mark.
    #[inline]
    pub(super) fn read(self, text: &[u8]) -> Option<f64> {
        match self {
            Self::Point => fast_float2::parse(text).ok().or_else(|| grouped(text, '.', ',')),
            Self::Comma => grouped(text, ',', '.'),
        }
    }
}

/// What is known of how a file writes numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Numbers {
    /// As programs do, so `1.234` has a fraction. `1,234` could be either.
    #[default]
    Plain,
    /// Nothing, so only a number that can be read in one way is read.
    Unknown,
    Marked(DecimalMark),
}

impl Numbers {
    #[inline]
    pub fn read(self, text: &[u8]) -> Option<f64> {
        match self {
            Self::Marked(mark) => mark.read(text),
            Self::Plain => {
                fast_float2::parse(text).ok().or_else(|| DecimalMark::Point.read(text).filter(|_| !is_ambiguous(text)))
            }
            Self::Unknown => match readings(text) {
                [Some(point), Some(comma)] => (point == comma).then_some(point),
                [point, comma] => point.or(comma),
            },
        }
    }
}

/// `text` with a decimal point, and with a decimal comma.
pub fn readings(text: &[u8]) -> [Option<f64>; 2] {
    [DecimalMark::Point, DecimalMark::Comma].map(|mark| mark.read(text).filter(|number| number.is_finite()))
}

fn is_ambiguous(text: &[u8]) -> bool {
    matches!(readings(text), [Some(point), Some(comma)] if point != comma)
}

/// Reads a number whose thousands may be set apart by `other`, a space or an apostrophe.
fn grouped(text: &[u8], mark: char, other: char) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_at(text.find([mark, 'e', 'E']).unwrap_or(text.len()));
    let digits = whole.trim_start_matches(['-', '+']);
    let mut plain = CompactString::new(&whole[..whole.len() - digits.len()]);
    let mut groups = digits.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).enumerate().peekable();
    while let Some((index, group)) = groups.next() {
        let is_sound = match (index, groups.peek()) {
            (0, None) => true,
            (0, Some(_)) => (1..=3).contains(&group.len()) && !group.starts_with('0'),
            // India sets the higher digits apart in twos.
            (_, Some(_)) => (2..=3).contains(&group.len()),
            (_, None) => group.len() == 3,
        };
        is_sound.then(|| plain.push_str(group))?;
    }
    match fraction.strip_prefix(mark) {
        Some(fraction) => plain.extend([".", fraction]),
        None => plain.push_str(fraction),
    }
    fast_float2::parse(plain.as_bytes()).ok()
}

#[test]
fn a_number_is_read_under_each_mark_that_it_fits() {
    for (text, point, comma) in [
        ("1234", Some(1234.0), Some(1234.0)),
        ("-1,234.5", Some(-1234.5), None),
        ("1.234.567,5", None, Some(1_234_567.5)),
        ("1\u{a0}234,5", None, Some(1234.5)),
        ("12,34,567.5", Some(1_234_567.5), None),
        ("1'234.5", Some(1234.5), None),
        ("1,5E3", None, Some(1500.0)),
        ("0,125", None, Some(0.125)),
        ("1,234", Some(1234.0), Some(1.234)),
        ("1.234", Some(1.234), Some(1234.0)),
        ("1,2,3", None, None),
        ("31.01.2024", None, None),
        ("12 EUR", None, None),
    ] {
        assert_eq!(readings(text.as_bytes()), [point, comma], "{text}");
    }
    assert_eq!([Numbers::Plain.read(b"1.234"), Numbers::Plain.read(b"1,234")], [Some(1.234), None]);
    assert_eq!([Numbers::Unknown.read(b"1,5"), Numbers::Unknown.read(b"1.234")], [Some(1.5), None]);
}
