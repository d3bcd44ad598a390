//! What stops a sink.

use std::io;
use std::path::{Path, PathBuf};

use crate::format::UnknownFormat;
use crate::kafka;

/// A failure to write results.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{}: cannot write: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Format(#[from] UnknownFormat),
    #[error(
        "{}: another edgeprint command is using this folder{}; stop it, or choose another folder",
        path.display(),
        holder.as_ref().map(|command| format!(" ({command})")).unwrap_or_default()
    )]
    Locked { path: PathBuf, holder: Option<String> },
    #[error("{}: this does not say whose results the folder holds; restore it", .0.display())]
    Unmarked(PathBuf),
    #[error("{}: the folder holds another run's results; choose another --out, or add --overwrite", .0.display())]
    Occupied(PathBuf),
    #[error("{}: this is not Edgeprint's, and is where results go; move it, or choose another --out", .0.display())]
    Foreign(PathBuf),
    #[error("topic {0} holds another run's results; use that run's --out, choose another topic, or add --overwrite")]
    OtherRun(String),
    #[error("another instance has taken over topic {0}, so this one has stopped")]
    Fenced(String),
    #[error("topic {0} does not say which of this run's results were sent; start again with --overwrite")]
    NoMarker(String),
    #[error("{0} holds results that the saved state does not; restore newer state, or start again with --overwrite")]
    StateBehind(String),
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
}

/// Names the file that an operation failed on.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Write { path: path.to_owned(), cause: cause.into() })
    }
}
