//! Writing a closed Parquet file again, while others read it and a service writes beside it.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use tempfile::TempPath;

use super::Error;
use super::error::At;
use super::parquet::{hidden, writer};
use crate::store;
use crate::store::permissions::{PRIVATE_MODE, create_file};

/// The key in the footer of a file that has been written again. It tells readers that rows may have moved.
pub const REWRITTEN: &str = "edgeprint.rewritten";

/// A file that will take another's place. If it is dropped before that, nothing is left of it.
pub struct Rewrite {
    writer: ArrowWriter<File>,
    draft: TempPath,
    path: PathBuf,
    original: Metadata,
}

impl Rewrite {
    /// Begins one for the file at `path`.
    pub fn begin(path: &Path, schema: SchemaRef) -> Result<Self, Error> {
        let (original, draft) = (fs::metadata(path).at(path)?, TempPath::try_from_path(Self::draft(path)).at(path)?);
        let file = create_file(&draft, PRIVATE_MODE).at(path)?;
        let mut writer = writer(file, &schema).at(path)?;
        writer.append_key_value_metadata(KeyValue::new(REWRITTEN.into(), None));
        Ok(Self { writer, draft, path: path.into(), original })
    }

    /// Where it is meanwhile. That is not a part's hidden name, which a service deletes as it starts.
    pub(super) fn draft(path: &Path) -> PathBuf {
        hidden(path).with_extension("rewrite")
    }

    /// Appends rows.
    pub fn write(&mut self, rows: &RecordBatch) -> Result<(), Error> {
        self.writer.write(rows).at(&self.path)
    }

    /// Puts it in place, with the permissions of the original and with its time of change, which retention goes by.
    pub fn finish(self) -> Result<(), Error> {
        let Self { writer, draft, path, original } = self;
        let replace = || {
            let file = writer.into_inner()?;
            file.set_permissions(original.permissions())?;
            // Only root may give a file away, and only then does it need to.
            drop(std::os::unix::fs::fchown(&file, Some(original.uid()), Some(original.gid())));
            file.set_modified(original.modified()?).and_then(|()| file.sync_all())?;
            if fs::metadata(&path)?.ino() != original.ino() {
                return Err(io::Error::other("another command has replaced the file; run this one again"));
            }
            draft.persist(&path)?;
            path.parent().map_or(Ok(()), store::sync)
        };
        replace().at(&path)
    }
}
