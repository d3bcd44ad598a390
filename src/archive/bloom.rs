//! Asking a column's Bloom filter about one value, at the cost of one small read.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use xxhash_rust::xxh64::xxh64;

const BLOCK_BYTES: u64 = 32;

/// Whether the column may hold `value`. The library would read the whole filter, though only one block can tell.
pub fn may_hold(file: &File, column: &ColumnChunkMetaData, value: &str) -> io::Result<bool> {
    let place = column.bloom_filter_offset().zip(column.bloom_filter_length());
    let Some((offset, length @ 32..)) = place else { return Ok(true) };
    // A header that is shorter than a block comes first.
    let (blocks, header) = (length as u64 / BLOCK_BYTES, length as u64 % BLOCK_BYTES);
    let index = ((xxh64(value.as_bytes(), 0) >> 32) * blocks) >> 32;
    let mut block = [0; BLOCK_BYTES as usize];
    file.read_exact_at(&mut block, offset as u64 + header + index * BLOCK_BYTES)?;
    Ok(Sbbf::new(&block).check(value))
}
