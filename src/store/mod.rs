//! The files from which a run resumes. `docs/operations.md` describes their format.

mod frames;
pub(crate) mod permissions;
mod series;
mod version;

use std::io;
use std::path::{Path, PathBuf};

pub use frames::{Kind, Reader, Writer};
use serde::{Deserialize, Serialize};
pub use series::Series;
pub use version::{Version, since_4, skip_before_4};

/// A failure to keep state, or to get it back.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{}: {cause}; mend that, and the same command resumes", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: the file is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: Damage },
    #[error("{}: the file has format version {version}, which this Edgeprint cannot read", path.display())]
    OtherVersion { path: PathBuf, version: u32 },
}

/// What is wrong with stored bytes.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Damage(pub &'static str);

impl Damage {
    /// The error of the file that has this damage.
    pub fn at(self, path: &Path) -> Error {
        Error::Damaged { path: path.into(), cause: self }
    }
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

/// Appends a value to `bytes`. A change to any type that passes through here is a new format version.
pub fn encode_into(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_extend(value, bytes).expect("every stored type can be encoded");
}

/// A value as bytes.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(&mut bytes, value);
    bytes
}

/// Takes a value from the front of `bytes`.
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Damage> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| Damage("its contents cannot be decoded"))?;
    *bytes = rest;
    Ok(value)
}

/// The value that `bytes` hold.
pub fn decode<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> Result<T, Damage> {
    take(&mut bytes)
}

/// Makes a file's contents, or a folder's list of files, outlast a loss of power.
pub fn sync(path: &Path) -> io::Result<()> {
    std::fs::File::open(path)?.sync_all()
}

/// In a build for tests, dies as if killed when `EDGEPRINT_TEST_CRASH` is `name:N` and this is the point's Nth visit.
pub fn crash_point(name: &str) {
    static VISITS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(1);
    if cfg!(debug_assertions)
        && let Ok(wanted) = std::env::var("EDGEPRINT_TEST_CRASH")
        && let Some((_, visit)) = wanted.split_once(':').filter(|&(point, _)| point == name)
        && visit.parse() == Ok(VISITS.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
    {
        std::process::abort();
    }
}
