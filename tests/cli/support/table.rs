//! Parquet read back as JSON, by other code than wrote it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::{Value, json};

/// A JSON object.
pub type Row = Value;

/// The rows of a file, or of the files of a folder that are not hidden.
pub fn read_table(path: &Path) -> Vec<Row> {
    if path.is_dir() {
        let mut parts: Vec<PathBuf> = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
        parts.retain(|part| !part.file_name().unwrap().to_string_lossy().starts_with('.'));
        parts.sort();
        return parts.iter().flat_map(|part| read_table(part)).collect();
    }
    let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    let object = |row: parquet::record::Row| row.get_column_iter().map(|(name, field)| (name, value(field))).collect();
    reader.into_iter().map(|row| object(row.unwrap())).collect()
}

/// One column, as text.
pub fn column(rows: &[Row], name: &str) -> Vec<String> {
    rows.iter().map(|row| row[name].as_str().map_or_else(|| row[name].to_string(), String::from)).collect()
}

/// The given columns of each node's last row.
pub fn by_node(rows: &[Row], names: &[&str]) -> BTreeMap<String, Vec<Value>> {
    let values = rows.iter().map(|row| names.iter().map(|&name| row[name].clone()).collect());
    column(rows, "node").into_iter().zip(values).collect()
}

fn value(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(flag) => json!(flag),
        Field::Byte(number) => json!(number),
        Field::Int(number) => json!(number),
        Field::Long(number) => json!(number),
        // JSON holds the shortest digits that tell an f32 from its neighbours.
        Field::Float(number) => serde_json::from_str(&serde_json::to_string(number).unwrap()).unwrap(),
        Field::Double(number) => json!(number),
        Field::Str(text) => json!(text),
        Field::Bytes(bytes) => json!(String::from_utf8_lossy(bytes.data())),
        Field::TimestampMillis(time) => json!(Timestamp::from_millisecond(*time).unwrap().to_string()),
        Field::TimestampMicros(time) => json!(Timestamp::from_microsecond(*time).unwrap().to_string()),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::Group(row) => row.get_column_iter().map(|(name, field)| (name, value(field))).collect(),
        other => panic!("no output has a column like {other:?}"),
    }
}
