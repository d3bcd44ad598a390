//! The columns of input records, for `generate` and `publish` to write.

use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int8Array, ListArray, RecordBatch, StringArray};
use compact_str::CompactString;

use super::tables::{Table, ends, parties, times};
use crate::event::{Attributes, Event, Events, Label, Timed};
use crate::party::{ACCOUNT, Party};

/// The leading columns of [`events`], which are all that a plain event with no id fills.
pub(super) const PLAIN_COLUMNS: usize = 4;

/// Edge records. What an event lacks is null, and so are the times unless `timed`.
///
/// There is a column for each of the `shared` kinds. One that is listed again gets `_2` after its name, and so on.
pub fn events(events: &Events, timed: bool, shared: &[CompactString]) -> RecordBatch {
    let text = |field: &dyn for<'a> Fn(Event<'a>) -> &'a str| optional(events.iter().map(field));
    let has_kinds = |event: Event<'_>| [event.src, event.dst].iter().any(|key| Party::of(key).kind != ACCOUNT);
    let [(src, _), (dst, _)] = ends(events);
    let mut table = Table::default()
        .with("src", src)
        .with("dst", dst)
        .with_nullable("timestamp", times(events.times().iter().map(|&time| timed.then_some(time)).collect::<Vec<_>>()))
        .with("amount", Arc::new(Float64Array::from_iter_values(events.iter().map(|event| event.amount))))
        .with_nullable("id", text(&|event| event.id))
        .with_nullable("src_kind", text(&|event| if has_kinds(event) { Party::of(event.src).kind } else { "" }))
        .with_nullable("dst_kind", text(&|event| if has_kinds(event) { Party::of(event.dst).kind } else { "" }))
        .with_nullable("currency", text(&|event| event.currency))
        .with_nullable(
            "declined",
            Arc::new(BooleanArray::from_iter(events.iter().map(|it| it.is_declined.then_some(true)))),
        )
        .with_nullable("reverses", text(&|event| event.reverses));
    for (place, kind) in shared.iter().enumerate() {
        let earlier = shared[..place].iter().filter(|&other| other == kind).count();
        let name = if earlier == 0 { kind.to_string() } else { format!("{kind}_{}", earlier + 1) };
        let things = text(&|event| {
            let mut things = Party::split(event.shared).map(Party::of).filter(|thing| thing.kind == kind);
            things.nth(earlier).map_or("", |thing| thing.id)
        });
        table = table.with_nullable(&name, things);
    }
    table.build()
}

/// Label records.
pub fn labels(labels: &[Timed<Label>]) -> RecordBatch {
    let verdicts = Int8Array::from_iter_values(labels.iter().map(|timed| timed.record.anomalous.into()));
    of_nodes(labels, |label| &label.node, ("label", Arc::new(verdicts)))
}

/// Attribute records.
pub fn attributes(records: &[Timed<Attributes>]) -> RecordBatch {
    let features = records.iter().map(|timed| Some(timed.record.features.iter().copied().map(Some)));
    let features = ListArray::from_iter_primitive::<Float32Type, _, _>(features);
    of_nodes(records, |record| &record.node, ("features", Arc::new(features)))
}

/// They have a `kind` unless all are of accounts.
fn of_nodes<T>(records: &[Timed<T>], node: fn(&T) -> &str, (name, values): (&str, ArrayRef)) -> RecordBatch {
    let keys = records.iter().map(|timed| node(&timed.record)).collect();
    let (are_accounts, (ids, kinds)) = (Party::are_accounts(&keys), parties(keys));
    let table = Table::default()
        .with("node", ids)
        .with(name, values)
        .with_nullable("timestamp", times(records.iter().map(|timed| timed.time).collect::<Vec<_>>()));
    if are_accounts { table } else { table.with("kind", kinds) }.build()
}

fn optional<'a>(texts: impl Iterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter(texts.map(|text| Some(text).filter(|text| !text.is_empty()))))
}
