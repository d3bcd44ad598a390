//! The kinds of file that hold records.

use std::path::{Path, PathBuf};

/// A kind of file, told by the end of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Comma-separated values under a header.
    Csv,
    /// One JSON object a line.
    #[value(name = "jsonl")]
    JsonLines,
    /// Apache Parquet.
    Parquet,
}

/// A file whose name tells no format.
#[derive(Debug, thiserror::Error)]
#[error("{}: the name tells no format; give an uncompressed file ending in .csv, .jsonl or .parquet", .0.display())]
pub struct UnknownFormat(PathBuf);

impl Format {
    /// The format that the end of `path` names.
    pub fn of(path: &Path) -> Result<Self, UnknownFormat> {
        match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "csv" | "txt" => Ok(Self::Csv),
            "jsonl" | "ndjson" | "json" => Ok(Self::JsonLines),
            "parquet" | "pq" => Ok(Self::Parquet),
            _ => Err(UnknownFormat(path.to_owned())),
        }
    }

    /// The usual end of a file's name, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::JsonLines => "jsonl",
            Self::Parquet => "parquet",
        }
    }
}
