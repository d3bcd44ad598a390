//! Finding listed ids in free text, by hashing each stretch of it that is as long as one of them.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::{ERASED, Entry, Forgotten};

/// A listed id in some text.
pub struct Mention<'a> {
    /// The text before it.
    pub before: &'a str,
    /// The text after it.
    pub after: &'a str,
    entry: &'a Entry,
}

impl Mention<'_> {
    /// Whether the id is listed under this kind.
    pub fn is_of(&self, kind: &str) -> bool {
        self.entry.covers(kind)
    }
}

impl Forgotten {
    /// Each place in `text` that holds a listed id, in order and the longest first. With `as_words`, none splits a word.
    pub(super) fn finds<'a>(
        &'a self,
        text: &'a [u8],
        as_words: bool,
    ) -> impl Iterator<Item = (Range<usize>, &'a Entry)> {
        let is_edge = move |at: usize| at == text.len() || at < text.len() && !(as_words && splits_word(text, at));
        let starts = (0..text.len()).filter(move |&start| is_edge(start));
        let spans = starts.flat_map(|start| self.lengths.iter().rev().map(move |length| start..start + length));
        spans
            .filter(move |span| is_edge(span.end))
            .flat_map(|span| self.entries(&text[span.clone()]).map(move |(entry, _)| (span.clone(), entry)))
    }

    /// Whether a record holds a listed id of any kind, however its format spells that.
    pub fn is_named_in(&self, record: &[u8]) -> bool {
        let holds = |text: &[u8], as_words| self.finds(text, as_words).next().is_some();
        if self.is_empty() {
            return false;
        }
        // Avro and Protobuf start with a zero. They put no marks between values, and write numbers in base 128.
        let is_binary = record.first() == Some(&0);
        let text: String = unescaped(&String::from_utf8_lossy(record)).nfc().collect();
        holds(record, !is_binary)
            || text.split(|letter: char| !letter.is_alphanumeric()).any(|word| self.has_event_id(word))
            || text.split(['"', ',', ';', '\t', '|']).any(|value| self.has_event_id(value))
            || [text.to_lowercase(), text].iter().any(|text| holds(text.as_bytes(), true))
            || is_binary && numbers(record).any(|number| self.entries(number.to_string().as_bytes()).next().is_some())
    }

    /// `text` with [`ERASED`] in the place of each listed id that `is_meant` there.
    pub fn redact(&self, text: &str, is_meant: impl Fn(Mention<'_>) -> bool) -> String {
        let mentions = self
            .finds(text.as_bytes(), true)
            .filter(|(span, entry)| is_meant(Mention { before: &text[..span.start], after: &text[span.end..], entry }));
        replace_spans(text, mentions.map(|(span, _)| span))
    }
}

/// Whether the bytes on both sides of `index` in `text` are ASCII letters or digits.
pub(super) fn splits_word(text: &[u8], index: usize) -> bool {
    (1..text.len()).contains(&index) && text[index - 1..=index].iter().all(u8::is_ascii_alphanumeric)
}

/// Returns `text` with [`ERASED`] in place of `spans`, which are ordered by start. One that overlaps an earlier is skipped.
pub(super) fn replace_spans(text: &str, spans: impl Iterator<Item = Range<usize>>) -> String {
    let (mut redacted, mut copied) = (String::new(), 0);
    for Range { start, end } in spans {
        if start >= copied {
            redacted.extend([&text[copied..start], ERASED]);
            copied = end;
        }
    }
    redacted + &text[copied..]
}

/// Text without the escapes of JSON, and with CSV's doubled quotes single.
fn unescaped(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('\\') {
        let escape = &rest[start..];
        let read = |length| Some((length, serde_json::from_str(&format!("\"{}\"", escape.get(..length)?)).ok()?));
        // A letter, one unit of UTF-16, or two.
        let (length, letter) = [2, 6, 12].into_iter().find_map(read).unwrap_or((1, String::from('\\')));
        plain.extend([&rest[..start].replace("\"\"", "\""), &letter].map(String::as_str));
        rest = &escape[length..];
    }
    plain + &rest.replace("\"\"", "\"")
}

/// Each number that may start at each byte, as Protobuf writes it and as Avro does.
fn numbers(bytes: &[u8]) -> impl Iterator<Item = i64> {
    let varint = |start: usize| {
        let last = bytes[start..].iter().take(10).position(|&byte| byte < 0x80)?;
        Some(bytes[start..=start + last].iter().rfold(0, |number: u64, &byte| number << 7 | u64::from(byte & 0x7f)))
    };
    (0..bytes.len()).filter_map(varint).flat_map(|raw| [raw as i64, (raw >> 1) as i64 ^ -((raw & 1) as i64)])
}

#[test]
fn an_id_is_found_however_a_record_spells_it_and_not_inside_another() {
    let forgotten = Forgotten::of(&["zoë \"z\"", "bank:4711", "70000", "🦀/1"]);
    let named: [&[u8]; 8] = [
        br#"{"src": "zo\u00eb \"z\"", "dst"#,
        "a,\"zoe\u{308} \"\"z\"\"\",oops".as_bytes(),
        br#"{"src": "\ud83e\udd80\/1"}"#,
        b"bank,4711,b",
        b"a;70000.0;b",
        b"\0\0\0\0\x01A70000B",
        b"\0\0\0\0\x01\xe0\xc5\x08",
        b"\0\0\0\0\x01\x08\xf0\xa2\x04",
    ];
    assert_eq!(named.map(|record| forgotten.is_named_in(record)), [true; 8]);
    let others: [&[u8]; 4] = [b"bank,47110,b", b"a70000", b"\0\0\0\0\x01\xe2\xc5\x08", br"\u12 \"];
    assert_eq!(others.map(|record| forgotten.is_named_in(record)), [false; 4]);
    assert_eq!(forgotten.redact("bank:4711 paid 700001, “70000”", |_| true), "[erased] paid 700001, “[erased]”");
}
