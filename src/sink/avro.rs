//! Alerts as Avro in Confluent's wire format.

use apache_avro::Schema;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, FieldRef, Fields};
use serde_json::json;

use super::tables;
use crate::kafka::{Error, MAGIC, Registry};
use crate::party::ACCOUNT;

/// The schema of alerts, which follows the columns of their table, and its id in a registry.
pub struct AvroAlerts {
    schema: Schema,
    id: u32,
}

impl AvroAlerts {
    /// Registers the schema under the subject that Confluent's clients use for `topic`.
    pub fn register(registry: &Registry, topic: &str) -> Result<Self, Error> {
        let columns = tables::alerts(&[]).schema();
        let schema = json!({ "type": "record", "name": "Alert", "namespace": "edgeprint", "fields": avro_fields(columns.fields()) });
        let id = registry.register(&format!("{topic}-value"), &schema.to_string())?;
        Ok(Self { schema: Schema::parse(schema).expect("the schema is sound"), id })
    }

    /// Appends one row of the table of alerts.
    pub fn write(&self, table: &RecordBatch, row: usize, out: &mut Vec<u8>) {
        let record = record(table.schema_ref().fields(), table.columns(), row);
        out.push(MAGIC);
        out.extend(self.id.to_be_bytes());
        let writer = GenericDatumWriter::builder(&self.schema).build();
        writer.and_then(|writer| writer.write_value(out, record)).expect("a row fits its schema");
    }
}

/// The fields that older schemas lack have defaults, so that a registry finds the new schema compatible.
fn avro_fields(fields: &Fields) -> Vec<serde_json::Value> {
    let field = |field: &FieldRef| {
        let (name, kind) = (field.name().as_str(), avro_type(field.data_type()));
        match name {
            _ if field.is_nullable() => json!({ "name": name, "type": ["null", kind], "default": null }),
            "kind" | "src_kind" | "dst_kind" => json!({ "name": name, "type": kind, "default": ACCOUNT }),
            "tie_kinds" => json!({ "name": name, "type": kind, "default": [] }),
            "declined" => json!({ "name": name, "type": kind, "default": false }),
            _ => json!({ "name": name, "type": kind }),
        }
    };
    fields.iter().map(field).collect()
}

fn record(fields: &Fields, columns: &[ArrayRef], row: usize) -> Value {
    let entries = fields.iter().zip(columns).map(|(field, column)| {
        let value = column.is_valid(row).then(|| value(column, row));
        (field.name().clone(), if field.is_nullable() { value.into() } else { value.unwrap_or(Value::Null) })
    });
    Value::Record(entries.collect())
}

fn avro_type(column: &DataType) -> serde_json::Value {
    match column {
        DataType::Utf8 => json!("string"),
        DataType::Boolean => json!("boolean"),
        DataType::Int64 => json!("long"),
        DataType::Float32 => json!("float"),
        DataType::Float64 => json!("double"),
        DataType::Timestamp(..) => json!({ "type": "long", "logicalType": "timestamp-micros" }),
        DataType::List(item) => json!({ "type": "array", "items": avro_type(item.data_type()) }),
        DataType::Struct(fields) => json!({ "type": "record", "name": "Transaction", "fields": avro_fields(fields) }),
        other => unreachable!("alerts have no column of {other}"),
    }
}

fn value(column: &dyn Array, row: usize) -> Value {
    match column.data_type() {
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::Boolean => column.as_boolean().value(row).into(),
        DataType::Int64 => column.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float32 => column.as_primitive::<Float32Type>().value(row).into(),
        DataType::Float64 => column.as_primitive::<Float64Type>().value(row).into(),
        DataType::Timestamp(..) => Value::TimestampMicros(column.as_primitive::<TimestampMicrosecondType>().value(row)),
        DataType::List(_) => {
            let items = column.as_list::<i32>().value(row);
            Value::Array((0..items.len()).map(|row| value(&items, row)).collect())
        }
        DataType::Struct(fields) => record(fields, column.as_struct().columns(), row),
        other => unreachable!("alerts have no column of {other}"),
    }
}
