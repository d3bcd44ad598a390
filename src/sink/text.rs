//! The rows of a table as JSON objects or CSV records.

use std::io::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int8Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use serde::ser::{Serialize, Serializer};

use crate::time;

/// Bytes are cut to this many, so that a rejection fits in a message even if every one needs an escape.
const MOST_BYTES: usize = 64 << 10;

/// Appends one row as a JSON object, leaving out its nulls.
pub fn write_json(table: &RecordBatch, row: usize, out: &mut impl Write) -> io::Result<()> {
    let columns = table.schema_ref().fields().iter().zip(table.columns());
    let present = columns.filter(|(_, column)| column.is_valid(row));
    let entries = present.map(|(field, column)| (field.name(), Value { column, row }));
    Ok(serde_json::Serializer::new(out).collect_map(entries)?)
}

/// Appends one row as a CSV record.
pub fn write_csv(table: &RecordBatch, row: usize, out: &mut csv::Writer<impl Write>) -> io::Result<()> {
    Ok(out.serialize(table.columns().iter().map(|column| Value::of(column, row)).collect::<Vec<_>>())?)
}

struct Value<'a> {
    column: &'a dyn Array,
    row: usize,
}

impl<'a> Value<'a> {
    /// `None` for a null.
    fn of(column: &'a dyn Array, row: usize) -> Option<Self> {
        column.is_valid(row).then_some(Self { column, row })
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { column, row } = *self;
        match column.data_type() {
            DataType::Utf8 => out.serialize_str(column.as_string::<i32>().value(row)),
            DataType::Binary => {
                let bytes = column.as_binary::<i32>().value(row);
                out.serialize_str(&String::from_utf8_lossy(&bytes[..bytes.len().min(MOST_BYTES)]))
            }
            DataType::Boolean => out.serialize_bool(column.as_boolean().value(row)),
            DataType::Int8 => out.serialize_i8(column.as_primitive::<Int8Type>().value(row)),
            DataType::Int64 => out.serialize_i64(column.as_primitive::<Int64Type>().value(row)),
            DataType::Float32 => out.serialize_f32(column.as_primitive::<Float32Type>().value(row)),
            DataType::Float64 => out.serialize_f64(column.as_primitive::<Float64Type>().value(row)),
            DataType::Timestamp(..) => {
                out.collect_str(&time::rfc3339(column.as_primitive::<TimestampMicrosecondType>().value(row)))
            }
            DataType::List(_) => {
                let items = column.as_list::<i32>().value(row);
                out.collect_seq((0..items.len()).map(|row| Value { column: &items, row }))
            }
            DataType::Struct(fields) => {
                let columns = fields.iter().zip(column.as_struct().columns());
                out.collect_map(columns.map(|(field, column)| (field.name(), Value::of(column, row))))
            }
            other => unreachable!("no table that is written as text has a column of {other}"),
        }
    }
}
