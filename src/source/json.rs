//! JSON objects, as lines of a file or as messages.

use std::fmt;

use foldhash::{HashMap, HashSet};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::cell::Cell;
use super::layout::Layout;
use super::limits::DEEPEST_NESTING;
use crate::rejection::{Fault, Flaw};

/// How many records lend their keys to a header.
pub const KEY_SAMPLE: usize = 1000;

/// Whether `text` starts as an object or a list of them does. An id in braces does not.
pub fn starts(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')))
}

/// The keys of the first records in the order first seen, or the first fault if none of them is an object.
pub fn keys<'a>(records: impl Iterator<Item = &'a [u8]>) -> Result<Vec<String>, Fault> {
    let (mut names, mut seen, mut first_fault) = (Vec::new(), HashSet::default(), None);
    for record in records.take(KEY_SAMPLE) {
        let outcome = for_each_entry(record, |key, _| {
            if seen.insert(key.to_ascii_lowercase()) {
                names.push(String::from_utf8_lossy(key).into_owned());
            }
        });
        first_fault = first_fault.or(outcome.err());
    }
    first_fault.filter(|_| names.is_empty()).map_or(Ok(names), Err)
}

/// Returns whether `record` is an object that holds several values, as every kind of record does.
pub fn has_several_values(record: &[u8]) -> bool {
    let mut value_count = 0;
    let count_values = |_: &[u8], value: &RawValue| value_count += 1 + usize::from(value.get().starts_with(['{', '[']));
    for_each_entry(record, count_values).is_ok() && value_count > 1
}

/// Whether `path` leads to a value in any of the first records.
pub fn any_has<'a>(records: impl Iterator<Item = &'a [u8]>, path: &str) -> bool {
    let (paths, mut cells) = (Paths::of([(0, path)], 1), Vec::new());
    records.take(KEY_SAMPLE).any(|record| paths.split(record, &mut cells).is_ok() && !cells[0].is_missing())
}

/// Where in a record each column lies, as keys and list positions with dots between.
pub struct Paths {
    /// By path, in lower case.
    targets: HashMap<Vec<u8>, Target>,
    /// The column that each of the layout's fallback names fills.
    fallbacks: HashMap<&'static [u8], usize>,
    width: usize,
}

#[derive(Default)]
struct Target {
    columns: Vec<usize>,
    /// Whether other paths go on from here.
    leads_on: bool,
}

impl Paths {
    pub fn new(layout: &Layout) -> Self {
        let names = layout.used().into_iter().map(|column| (column, layout.names[column].as_str()));
        let fallbacks = layout.fallback_names.iter().map(|&(name, column)| (name.as_bytes(), column)).collect();
        Self { fallbacks, ..Self::of(names, layout.names.len()) }
    }

    fn of<'a>(names: impl IntoIterator<Item = (usize, &'a str)>, width: usize) -> Self {
        let mut targets = HashMap::<_, Target>::default();
        for (column, name) in names {
            for path in name.split('|').chain(name.contains('|').then_some(name)).map(str::to_ascii_lowercase) {
                for (dot, _) in path.match_indices('.').take(DEEPEST_NESTING) {
                    targets.entry(path.as_bytes()[..dot].to_vec()).or_default().leads_on = true;
                }
                targets.entry(path.into_bytes()).or_default().columns.push(column);
            }
        }
        Self { targets, fallbacks: HashMap::default(), width }
    }

    /// Splits an object into a cell for each column. Other keys are ignored.
    pub fn split<'a>(&self, record: &'a [u8], cells: &mut Vec<Cell<'a>>) -> Result<(), Fault> {
        if is_too_deep(record) {
            return Err(
                Flaw::Oversized.because(format_args!("over {DEEPEST_NESTING} levels of nesting, which is the limit"))
            );
        }
        cells.clear();
        cells.resize(self.width, Cell::Missing);
        let (mut path, mut fallback_values) = (Vec::with_capacity(64), Vec::new());
        for_each_entry(record, |key, value| {
            if !self.visit(key, value, &mut path, cells) {
                let letters = key.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
                path.extend(letters.map(u8::to_ascii_lowercase));
                fallback_values.extend(self.fallbacks.get(&path[..]).map(|&column| (column, value)));
                path.clear();
            }
        })?;
        fallback_values.retain(|&(column, _)| cells[column].is_missing());
        if !fallback_values.is_empty() {
            // A key that is present and null says that the field has no value.
            for_each_entry(record, |key, _| {
                let columns = self.targets.get(&key.to_ascii_lowercase()).map_or(&[][..], |target| &target.columns);
                fallback_values.retain(|(column, _)| !columns.contains(column));
            })?;
        }
        for (column, value) in fallback_values {
            if cells[column].is_missing() {
                cells[column] = cell(value);
            }
        }
        Ok(())
    }

    /// Returns whether `key` is on the way to any column. `path` leads to what holds it.
    fn visit<'a>(&self, key: &[u8], value: &'a RawValue, path: &mut Vec<u8>, cells: &mut [Cell<'a>]) -> bool {
        let above = path.len();
        path.extend(key.iter().map(u8::to_ascii_lowercase));
        let target = self.targets.get(path);
        if let Some(Target { columns, leads_on }) = target {
            for &column in columns {
                if cells[column].is_missing() {
                    cells[column] = cell(value);
                }
            }
            if *leads_on {
                path.push(b'.');
                // The value has been parsed once, so parsing it again cannot fail.
                if value.get().starts_with('[') {
                    let items: Vec<&RawValue> = serde_json::from_str(value.get()).unwrap_or_default();
                    for (position, item) in (1..).zip(items) {
                        self.visit(itoa::Buffer::new().format::<usize>(position).as_bytes(), item, path, cells);
                    }
                } else if value.get().starts_with('{') {
                    let visit: &mut dyn FnMut(&[u8], &'a RawValue) =
                        &mut |key, value| _ = self.visit(key, value, path, cells);
                    drop(for_each_entry(value.get().as_bytes(), visit));
                }
            }
        }
        path.truncate(above);
        target.is_some()
    }
}

/// The parser passes over what is not asked for without counting its depth.
#[inline]
fn is_too_deep(record: &[u8]) -> bool {
    if record.len() <= 2 * DEEPEST_NESTING || memchr::memchr2_iter(b'[', b'{', record).nth(DEEPEST_NESTING).is_none() {
        return false;
    }
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, record.iter());
    while let Some(byte) = bytes.next().filter(|_| depth <= DEEPEST_NESTING) {
        match (byte, is_quoted) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > DEEPEST_NESTING
}

#[inline]
fn cell(value: &RawValue) -> Cell<'_> {
    match value.get().as_bytes() {
        b"null" => Cell::Missing,
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Cell::text(text),
        raw @ [b'"', ..] => match serde_json::from_slice::<String>(raw) {
            Ok(text) => Cell::unescaped(text.as_bytes()),
            Err(_) => Cell::Nested(raw),
        },
        raw @ [b'[' | b'{', ..] => Cell::Nested(raw),
        raw => Cell::text(raw),
    }
}

fn for_each_entry<'a>(record: &'a [u8], visit: impl FnMut(&[u8], &'a RawValue)) -> Result<(), Fault> {
    let text = str::from_utf8(record).map_err(|_| Flaw::BrokenJson.because("the record is not UTF-8 text"))?;
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(Entries(visit)).and_then(|()| parser.end()).map_err(|error| {
        // The parser's own message would quote the value, which may be personal.
        if error.is_data() {
            return Flaw::BrokenJson.because("broken JSON: expected an object");
        }
        // The parser's line number counts within the record, and would contradict the record's own place.
        let message = error.to_string().replace(" at line 1 column ", " at byte ");
        Flaw::BrokenJson.because(format_args!("broken JSON: {message}"))
    })
}

/// Visits an object's entries without building it.
struct Entries<F>(F);

impl<'a, F: FnMut(&[u8], &'a RawValue)> Visitor<'a> for Entries<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            if let Cell::Text(key) = cell(key) {
                (self.0)(&key, value);
            }
        }
        Ok(())
    }
}
