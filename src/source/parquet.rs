//! Parquet files, whose many types come down to a few kinds of cell.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, Float32Array, Float64Array, Int64Array, ListArray, RecordBatch};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::schema::types::TypePtr;
use uuid::Uuid;

use super::cell::Cell;
use super::limits;
use crate::event::{DAY, SECOND, Time};

/// Roughly how many values a batch holds, so that wide rows come in short batches.
const BATCH_VALUES: i64 = 1 << 16;

pub type Reader = ParquetRecordBatchReaderBuilder<File>;

pub fn open(file: File) -> Result<Reader, ParquetError> {
    // Without the writer's Arrow schema, dictionaries and large or fixed-size types all read as the plain ones.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let found = ArrowReaderMetadata::load(&file, options.clone())?;
    let columns = found.metadata().row_groups().iter().flat_map(|group| group.columns());
    // A run of equal values takes no room even before compression, so each counts for a byte.
    let sizes = columns.map(|column| column.uncompressed_size().max(column.num_values()).unsigned_abs());
    limits::check_expansion(file.metadata()?.len(), sizes.fold(0, u64::saturating_add))?;

    let stored = found.parquet_schema().root_schema().get_fields();
    let schema = Schema::new(found.schema().fields().iter().zip(stored).map(wanted_type).collect::<Vec<_>>());
    let metadata = ArrowReaderMetadata::try_new(found.metadata().clone(), options.with_schema(schema.into()))?;
    Ok(Reader::new_with_metadata(file, metadata))
}

fn wanted_type((field, stored): (&FieldRef, &TypePtr)) -> FieldRef {
    let wanted = match field.data_type() {
        // Spark's INT96 is in UTC, and in nanoseconds its far dates would wrap round.
        _ if stored.is_primitive() && stored.get_physical_type() == Physical::INT96 => {
            DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        // A view does not copy a dictionary's text for every row.
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(wanted))
}

/// The `used` columns of some rows.
pub struct Batch {
    /// Each column with its number in the file.
    columns: Vec<(usize, Column)>,
    /// The number of the first row, from 1.
    pub first_row: u64,
    pub rows: usize,
}

/// Reads the `used` columns, which are in rising order.
pub fn batches(
    reader: Reader,
    used: Vec<usize>,
) -> Result<impl Iterator<Item = Result<Batch, ParquetError>>, ParquetError> {
    let values_per_row = reader.metadata().row_groups().first().map_or(1, |group| {
        group.columns().iter().map(|column| column.num_values() / group.num_rows().max(1)).max().unwrap_or(1)
    });
    let rows = (BATCH_VALUES / values_per_row.max(used.len() as i64).max(1)).max(1);
    let projection = ProjectionMask::roots(reader.parquet_schema(), used.iter().copied());
    let mut next_row = 1;
    Ok(reader.with_projection(projection).with_batch_size(rows as usize).build()?.map(move |batch| {
        let batch: RecordBatch = batch?;
        let convert = |(&index, array): (&usize, &ArrayRef)| Ok((index, Column::new(array)?));
        let columns = used.iter().zip(batch.columns()).map(convert).collect::<Result<_, ArrowError>>()?;
        let first_row = next_row;
        next_row += batch.num_rows() as u64;
        Ok(Batch { columns, first_row, rows: batch.num_rows() })
    }))
}

impl Batch {
    /// Sets the cells of the columns that were read.
    #[inline]
    pub fn fill<'a>(&'a self, row: usize, cells: &mut [Cell<'a>]) {
        for (index, column) in &self.columns {
            cells[*index] = column.cell(row);
        }
    }
}

enum Column {
    Text(BinaryViewArray),
    Integer(Int64Array),
    Float(Float64Array),
    /// Counts, and the microseconds in each as a fraction.
    Time(Int64Array, (i64, i64), fn(Time) -> Cell<'static>),
    List(ListArray, Float32Array),
}

impl Column {
    fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        let integers = || Ok::<Int64Array, ArrowError>(cast(array, &DataType::Int64)?.as_primitive().clone());
        let is_zoned = matches!(array.data_type(), DataType::Timestamp(_, Some(_)));
        let times = |scale| {
            Ok::<_, ArrowError>(Self::Time(integers()?, scale, if is_zoned { Cell::Time } else { Cell::LocalTime }))
        };
        Ok(match array.data_type() {
            DataType::Timestamp(TimeUnit::Second, _) => times((SECOND, 1))?,
            DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => times((1000, 1))?,
            DataType::Timestamp(TimeUnit::Microsecond, _) => times((1, 1))?,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => times((1, 1000))?,
            DataType::Date32 => times((DAY, 1))?,
            DataType::BinaryView => Self::Text(array.as_binary_view().clone()),
            DataType::FixedSizeBinary(16) => {
                let text = |bytes: Option<&[u8]>| Some(Uuid::from_slice(bytes?).ok()?.to_string());
                Self::Text(array.as_fixed_size_binary().iter().map(text).collect())
            }
            DataType::List(_) => {
                let list: &ListArray = array.as_list();
                let numbers: Float32Array = cast(list.values(), &DataType::Float32)?.as_primitive().clone();
                let nulls_as_nan = || numbers.iter().map(|number| number.unwrap_or(f32::NAN)).collect();
                Self::List(list.clone(), if numbers.null_count() > 0 { nulls_as_nan() } else { numbers })
            }
            kind if kind.is_floating() => Self::Float(cast(array, &DataType::Float64)?.as_primitive().clone()),
            kind if kind.is_integer() && *kind != DataType::UInt64 => Self::Integer(integers()?),
            // Decimals and the largest integers keep every digit as text.
            _ => Self::Text(cast(array, &DataType::Utf8View)?.as_string_view().clone().to_binary_view()),
        })
    }

    #[inline]
    fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Text(array) if array.is_valid(row) => Cell::text(array.value(row)),
            Self::Integer(array) if array.is_valid(row) => Cell::Integer(array.value(row)),
            Self::Float(array) if array.is_valid(row) => Cell::Float(array.value(row)),
            Self::Time(array, (times, over), cell) if array.is_valid(row) => {
                cell(array.value(row).saturating_mul(*times).div_euclid(*over))
            }
            Self::List(list, numbers) if list.is_valid(row) => {
                let offsets = list.value_offsets();
                Cell::List(&numbers.values()[offsets[row] as usize..offsets[row + 1] as usize])
            }
            _ => Cell::Missing,
        }
    }
}
