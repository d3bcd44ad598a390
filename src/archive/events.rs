//! The rows of `events/` as events again.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};

use crate::event::{Event, Events};
use crate::party::Party;
use crate::sink::tables::parties_in;

/// Files from before there were kinds end with the column `id`.
pub(super) fn read(batch: &RecordBatch) -> Events {
    let (id, reverses) =
        (batch["id"].as_string::<i32>(), batch.column_by_name("reverses").map(AsArray::as_string::<i32>));
    let times = batch["timestamp"].as_primitive::<TimestampMicrosecondType>();
    let amounts = batch["amount"].as_primitive::<Float64Type>();
    let declined = batch.column_by_name("declined").map(AsArray::as_boolean);
    let shared = batch.column_by_name("shared").map(AsArray::as_list::<i32>);
    let mut events = Events::default();
    for (row, (src, dst)) in parties_in(batch, "src").zip(parties_in(batch, "dst")).enumerate() {
        let things = shared.filter(|shared| shared.is_valid(row)).map(|shared| shared.value(row));
        let things = things.iter().flat_map(|things| things.as_string::<i32>()).flatten();
        let things = things.filter_map(|thing| thing.split_once(':')).map(|(kind, id)| Party { kind, id }.key());
        events.push(Event {
            src: &src.key(),
            dst: &dst.key(),
            id: id.value(row),
            time: times.value(row),
            amount: amounts.value(row),
            currency: "",
            is_declined: declined.is_some_and(|declined| declined.value(row)),
            reverses: reverses.map_or("", |reverses| reverses.value(row)),
            shared: &things.collect::<String>(),
        });
    }
    events
}
