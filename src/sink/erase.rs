//! Erasing parties from the rows of each table.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, ListArray, RecordBatch, StringArray, StructArray};
use arrow_select::filter::filter_record_batch;
use arrow_select::nullif::nullif;

use super::TableName;
use super::tables::parties_in;
use crate::alert::erase_from_dealings;
use crate::engine::Grounds;
use crate::forgotten::{ERASED, Forgotten};
use crate::party::{ACCOUNT, Party};
use crate::store::Damage;

impl TableName {
    /// The columns by which [`erase`] tells whether a row holds a party. Older files lack some.
    pub fn naming_columns(self) -> &'static [&'static str] {
        match self {
            Self::Scores | Self::Support => &["node", "kind", "event_id"],
            Self::Alerts => &[
                "node",
                "kind",
                "event_id",
                "reasons",
                "reason_columns",
                "ties",
                "tie_kinds",
                "similar",
                "transactions",
            ],
            Self::Rejected => &["detail", "bytes"],
            Self::Transactions | Self::Events => &["id", "reverses", "src", "dst", "src_kind", "dst_kind", "shared"],
            Self::Models => &["model_id", "bytes"],
        }
    }
}

/// A table's `rows` without those of the parties, and with [`ERASED`] where the others name them.
pub fn erase(table: TableName, rows: &RecordBatch, forgotten: &Forgotten) -> Result<RecordBatch, Damage> {
    let others = || {
        let is_other = parties_in(rows, "node").map(|party| !forgotten.lists(party));
        let rows = filter_record_batch(rows, &BooleanArray::new(is_other.collect(), None));
        redact_event_ids(&rows.expect("each row has a flag"), "event_id", forgotten)
    };
    Ok(match table {
        TableName::Scores | TableName::Support => others(),
        TableName::Alerts => alerts(&others(), forgotten),
        TableName::Rejected => rejections(rows, forgotten),
        TableName::Transactions | TableName::Events => events(rows, forgotten),
        TableName::Models => models(rows, forgotten)?,
    })
}

fn events(rows: &RecordBatch, forgotten: &Forgotten) -> RecordBatch {
    let mut erased = redact_event_ids(&redact_event_ids(rows, "id", forgotten), "reverses", forgotten);
    for (end, score) in [("src", "src_score"), ("dst", "dst_score")] {
        let ids = StringArray::from_iter_values(parties_in(rows, end).map(|party| id(party, forgotten)));
        let is_erased = BooleanArray::from_unary(&ids, |id| id == ERASED);
        let blank = |column: &ArrayRef| nullif(column, &is_erased).expect("each row has a flag");
        // The things that a sender used would tell who it was.
        for name in [score].into_iter().chain((end == "src").then_some("shared")) {
            erased = with(&erased, name, blank);
        }
        erased = with(&erased, end, |_| Arc::new(ids));
    }
    with(&erased, "shared", |shared| {
        map_items(shared, |_, _, thing| match thing.split_once(':') {
            Some((kind, id)) if forgotten.lists(Party { kind, id }) => format!("{kind}:{ERASED}"),
            _ => thing.into(),
        })
    })
}

/// Returns `rows` with the event ids in `column` redacted, if they have that column.
fn redact_event_ids(rows: &RecordBatch, column: &str, forgotten: &Forgotten) -> RecordBatch {
    with(rows, column, |ids| {
        let ids = ids.as_string::<i32>().iter().map(|id| Some(forgotten.redact_event_id(id?)));
        Arc::new(StringArray::from_iter(ids))
    })
}

fn alerts(rows: &RecordBatch, forgotten: &Forgotten) -> RecordBatch {
    let own: Vec<_> = parties_in(rows, "node").collect();
    let tie = |row: usize, place: usize, tie: &str| {
        let kinds = rows.column_by_name("tie_kinds").map(|kinds| kinds.as_list::<i32>().value(row));
        let kind = kinds.as_ref().map_or(ACCOUNT, |kinds| kinds.as_string::<i32>().value(place));
        id(Party { kind, id: tie }, forgotten).into()
    };
    let similar = |row: usize, _, similar: &str| id(Party { id: similar, ..own[row] }, forgotten).into();
    let reason = |row: usize, place: usize, reason: &str| {
        let is_of_column = place < rows["reason_columns"].as_list::<i32>().value_length(row) as usize;
        if is_of_column { reason.into() } else { erase_from_dealings(reason, forgotten) }
    };
    let rows = with(rows, "ties", |ties| map_items(ties, tie));
    let rows = with(&rows, "similar", |lists| map_items(lists, similar));
    let rows = with(&rows, "reasons", |reasons| map_items(reasons, reason));
    with(&rows, "transactions", |cited| {
        let (field, offsets, items, nulls) = cited.as_list::<i32>().clone().into_parts();
        let items = StructArray::from(events(&items.as_struct().into(), forgotten));
        Arc::new(ListArray::new(field, offsets, Arc::new(items), nulls))
    })
}

fn rejections(rows: &RecordBatch, forgotten: &Forgotten) -> RecordBatch {
    let (details, bytes) = (rows["detail"].as_string::<i32>(), rows["bytes"].as_binary::<i32>());
    let scrub = |row| match (details.value(row), bytes.value(row)) {
        (detail, bytes) if forgotten.is_named_in(bytes) || forgotten.is_named_in(detail.as_bytes()) => {
            (ERASED, &[][..])
        }
        kept => kept,
    };
    let (details, bytes): (Vec<_>, Vec<_>) = (0..rows.num_rows()).map(scrub).unzip();
    let rows = with(rows, "detail", |_| Arc::new(StringArray::from(details)));
    with(&rows, "bytes", |_| Arc::new(BinaryArray::from(bytes)))
}

fn models(rows: &RecordBatch, forgotten: &Forgotten) -> Result<RecordBatch, Damage> {
    let (ids, stored) = (rows["model_id"].as_string::<i32>(), rows["bytes"].as_binary::<i32>());
    let erase = |row| {
        let erased = Grounds::erase(ids.value(row), stored.value(row), forgotten)?;
        Ok(erased.unwrap_or_else(|| stored.value(row).into()))
    };
    let bytes = (0..rows.num_rows()).map(erase).collect::<Result<Vec<_>, _>>()?;
    Ok(with(rows, "bytes", |_| Arc::new(BinaryArray::from_iter_values(bytes))))
}

fn id<'a>(party: Party<'a>, forgotten: &Forgotten) -> &'a str {
    if forgotten.lists(party) { ERASED } else { party.id }
}

/// `rows` with a `change` to the column of this name, if they have one.
fn with(rows: &RecordBatch, name: &str, change: impl FnOnce(&ArrayRef) -> ArrayRef) -> RecordBatch {
    let mut columns = rows.columns().to_vec();
    if let Ok(place) = rows.schema().index_of(name) {
        columns[place] = change(&columns[place]);
    }
    RecordBatch::try_new(rows.schema(), columns).expect("a column keeps its type and its length")
}

/// Lists of text with a `change` to each item, which is told its row and its place there.
fn map_items(lists: &ArrayRef, change: impl Fn(usize, usize, &str) -> String) -> ArrayRef {
    let (field, offsets, items, _) = lists.as_list::<i32>().clone().into_parts();
    let (items, mut changed) = (items.as_string::<i32>(), ListBuilder::new(StringBuilder::new()).with_field(field));
    for row in 0..lists.len() {
        let own = (offsets[row] as usize..offsets[row + 1] as usize).map(|index| items.value(index));
        let own = own.enumerate().map(|(place, item)| Some(change(row, place, item)));
        changed.append_option(lists.is_valid(row).then_some(own));
    }
    Arc::new(changed.finish())
}
